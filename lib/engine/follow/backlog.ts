import { INDEX_EVERY, MOST_KEYS_ASIDE, SEGMENT_COMMITS } from '../../define/limits/protocol.ts';
import { isSink } from '../../define/pipeline/hooks.ts';
import { lacksIn } from '../log/coverage.ts';
import type { Cursor } from '../log/cursor.ts';
import { foldedCommits } from '../log/head.ts';
import { entryKey, headerOf } from '../log/journal.ts';
import { beforeWindow } from '../log/owed.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import { isClosedByJob } from '../log/pipeline-item.ts';
import { followsJournal, loadPositions, type Position, placeIn } from '../log/positions.ts';
import { finalBefore, isBeingFilled, scanOf } from '../log/sums.ts';
import type { Table } from '../storage/table.ts';
import { concurrently } from '../storage/table.ts';
import { owedSeries } from './finals.ts';
import type { Scene } from './run.ts';

// What a follower has yet to do. It needs none of the pipeline's code.

export interface Backlog {
  /** Commits that wait for it. `onFinal` has none. */
  commits: number;
  /** When the oldest work that waits for it was committed, or for `onFinal` was found due. */
  oldestAt: number | null;
}

/** An alert looks at no row while a backfill is changing those of its metric. Nor does a sink, or while a job is. */
export function mustWait(stored: PipelineItem, { name }: Position): boolean {
  const metric = stored.watched[name] ?? '';
  // Code that is no longer deployed may ask after a sink whose metric has gone.
  if (isSink(name)) return !stored.followers.includes(name) || stored.jobs.length > 0 || isBeingFilled(stored, metric);
  return stored.series.some((one) => one.metric === metric && lacksIn(one, 'filling').length > 0);
}

/** A sink gets only final rows, and so has no need of commits before they are folded. */
export const lastToFollow = ({ head }: Scene, { name }: Position, { lane, commits }: Cursor) =>
  isSink(name) ? foldedCommits(head, lane) : commits;

function waitingIn(scene: Scene, position: Position, cursor: Cursor): number {
  if (mustWait(scene.stored, position)) return 0;
  return Math.max(0, lastToFollow(scene, position, cursor) - placeIn(position, cursor)[0]);
}

/** Whether it has final windows to go through. */
function owesWindows({ stored }: Scene, position: Position): boolean {
  if (!followsJournal(position)) return owedSeries(stored, position).length > 0;
  const sink = stored.sinks?.[position.name];
  if (!sink || mustWait(stored, position)) return false;
  return scanOf(stored, position).after < beforeWindow(finalBefore(stored, sink));
}

/** How long work may wait for a follower. The archive's index is in no hurry, and costs a put for each lane and run. */
function allowanceOf({ stored }: Scene, { name }: Position): number {
  return name === 'archive' ? INDEX_EVERY : stored.freshness;
}

export function isDue(scene: Scene, position: Position, now: number): boolean {
  if (isClosedByJob(scene.stored)) return false;
  if (!followsJournal(position) || mustWait(scene.stored, position)) return owesWindows(scene, position);
  if (position.aside.some(({ retryAt }) => retryAt <= now)) return true;
  if (position.aside.length >= MOST_KEYS_ASIDE) return false;
  if (owesWindows(scene, position)) return true;
  const early = position.name === 'archive' && now - (position.caughtUpAt ?? 0) < INDEX_EVERY;
  return scene.cursors.some((cursor) => waitingIn(scene, position, cursor) >= (early ? SEGMENT_COMMITS : 1));
}

/** The entry that comes next for a follower in each lane. It is undefined if it is not visible yet, or has just been trimmed. */
function nextEntries(table: Table, position: Position, cursors: Cursor[]) {
  return table.getAll(cursors.map((cursor) => entryKey(cursor.lane, placeIn(position, cursor)[0] + 1)));
}

/** The cursors of all lanes, and a time before any of them or their list was read. */
export interface Sighted {
  cursors: Cursor[];
  at: number;
}

/** The follower has had every commit from before this time. Those that have yet to be folded hold it back too. */
export async function seenUntil(table: Table, { cursors, at }: Sighted, position: Position): Promise<number> {
  const behind = cursors.filter((cursor) => placeIn(position, cursor)[0] < cursor.commits);
  const entries = await nextEntries(table, position, behind);
  return Math.min(at, ...entries.map((item) => (item ? headerOf(item).at : Number.NEGATIVE_INFINITY)));
}

async function followerBacklog(table: Table, scene: Scene, position: Position): Promise<Backlog> {
  if (!followsJournal(position))
    return { commits: 0, oldestAt: isDue(scene, position, table.clock.now()) ? position.dueSince : null };
  const behind = scene.cursors.filter((cursor) => waitingIn(scene, position, cursor) > 0);
  const oldest = await nextEntries(table, position, behind);
  const times = [
    // A run that has stalled leaves earlier commits, and the archive's index takes its time over those too.
    ...oldest.flatMap((item) => (item ? Math.max(headerOf(item).at, position.caughtUpAt ?? 0) : [])),
    ...position.aside.map(({ since }) => since),
    ...(owesWindows(scene, position) ? [position.dueSince ?? table.clock.now()] : []),
  ];
  return {
    commits: behind.reduce((sum, cursor) => sum + waitingIn(scene, position, cursor), 0),
    oldestAt: times.length > 0 ? Math.min(...times) : null,
  };
}

/** Milliseconds by which it is further behind than `freshness` allows. */
export function followerLagOf(scene: Scene, follower: Followed, now: number): number {
  const { oldestAt } = follower.backlog;
  return oldestAt === null ? 0 : Math.max(0, now - oldestAt - allowanceOf(scene, follower));
}

/** A follower's position, and how far behind it is. */
export type Followed = Position & { backlog: Backlog };

export async function followedNow(table: Table, scene: Scene, names: string[]): Promise<Followed[]> {
  return concurrently(await loadPositions(table, names), async (position) => ({
    ...position,
    backlog: await followerBacklog(table, scene, position),
  }));
}
