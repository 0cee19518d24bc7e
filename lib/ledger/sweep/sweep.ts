import { messageOf } from '../../errors.ts';
import { DAY, SECOND, TRIM_MARGIN } from '../../limits.ts';
import type { Health } from '../../ports/report.ts';
import { concurrently } from '../../ports/table.ts';
import { type Cursor, END_OF_TIME } from '../cursor.ts';
import { loadCursors, retireLane } from '../lanes.ts';
import { type Ledger, registerAgain } from '../ledger.ts';
import { loadPipelineItem, type PipelineItem, requirePipelineItem } from '../pipeline-item.ts';
import { expire } from './expire.ts';
import { sendFinals } from './finals.ts';
import { healthOf, type LaneHealth } from './look.ts';
import { followHints } from './skipped.ts';
import { type Survey, surveyed, surveyStream } from './survey.ts';
import { lookAtLanes, restartReplays, type Tended, tendLane } from './tend.ts';
import { trim } from './trim.ts';
import { publish, raiseIdle } from './watermarks.ts';

export interface SweepOptions {
  /** Only look, and write nothing, so that a paused table stays fit for a restore. */
  paused?: boolean;
  /** Milliseconds. Each long step stops after its share of it, and the shares come to under three times as much. */
  budget?: number;
  /**
   * The input is a file: it is read in no real time and has no outages. So no lane is idle,
   * no window expires, and only the latest batches are kept.
   */
  offline?: boolean;
}

/** Runs a step, and reports its failure in place of throwing, so that one stuck thing does not stop the others. */
type Attempt = <T>(step: string, work: () => Promise<T>) => Promise<T | undefined>;

/** The longest that Kinesis can keep a record, for a stream that can no longer be asked. */
const LONGEST_RETENTION = 365 * DAY;

/** Commits that an offline lane keeps, for the live page's timeline. */
const OFFLINE_COMMITS = 100;

function isSpent(cursor: Cursor, now: number): boolean {
  const { watermark, deferred, parked, trimmed, commits, lostAt } = cursor;
  const alarming = lostAt !== null && now - lostAt < DAY;
  return watermark === END_OF_TIME && deferred.length === 0 && parked === 0 && trimmed === commits && !alarming;
}

async function trimLane(ledger: Ledger, survey: Survey, known: Cursor, offline: boolean, deadline: number) {
  const { table, clock } = ledger;
  const { summary, gone } = surveyed(ledger, survey, known.lane);
  const keep = offline ? 0 : (summary?.retention ?? LONGEST_RETENTION) + TRIM_MARGIN;
  const cursor = await trim(
    table,
    known,
    { before: clock.now() - keep, spare: offline ? OFFLINE_COMMITS : 0 },
    deadline,
  );
  if (!gone || !isSpent(cursor, clock.now())) return;
  // Only the lane knows how far its events got. Until that is published, idle lanes need it to move on.
  const { lateness, published } = await requirePipelineItem(table);
  const owed =
    lateness !== null && (cursor.endedAt ?? Number.NEGATIVE_INFINITY) > (published ?? Number.NEGATIVE_INFINITY);
  if (!owed) await retireLane(table, cursor);
}

/** A series that the definition has dropped is sent too: its windows hold events that no other series has. */
async function closeWindows(
  ledger: Ledger,
  stored: PipelineItem,
  parked: number,
  offline: boolean,
  deadline: number,
  attempt: Attempt,
) {
  const { table } = ledger;
  const { onFinal } = ledger.pipeline;
  const sender = onFinal && { table, onFinal, parked, deadline };
  for (const series of stored.series.filter(({ window }) => window)) {
    const sent = !sender || (await attempt(`onFinal for ${series.metric}`, () => sendFinals(sender, stored, series)));
    if (!offline) await attempt(`expire ${series.metric}`, () => expire(table, stored, series, !sent, deadline));
  }
}

async function sweepLanes(ledger: Ledger, { budget = 45 * SECOND, offline = false }: SweepOptions, attempt: Attempt) {
  const { table, clock, failures } = ledger;
  const { lateness } = ledger.pipeline;
  /** Each step has a share of the budget to itself, so that a slow one starves none after it. */
  const after = (share: number) => clock.now() + budget * share;

  const survey: Survey = { lanes: new Set((await registerAgain(ledger)).lanes), streams: new Map(), whole: true };
  for (const [source, stream] of Object.entries(ledger.streams)) {
    if (!(await attempt(`list the shards of ${source}`, () => surveyStream(ledger, survey, stream))))
      survey.whole = false;
  }
  if (failures) {
    await attempt('read the on-failure queue', () =>
      clock.within(budget, followHints(ledger, failures, after(0.2), attempt)),
    );
  }

  const { lanes } = await requirePipelineItem(table);
  const [tendedAt, tendBy] = [clock.now(), after(0.4)];
  const tended = await concurrently(await loadCursors(table, lanes), async (cursor): Promise<Tended> => {
    const lane = await attempt(`tend ${cursor.lane}`, () => tendLane(ledger, survey, cursor, tendBy));
    return lane ?? { cursor, open: [], lag: 0, caughtUp: false };
  });
  if (lateness !== undefined && survey.whole && !offline) {
    await attempt('raise idle watermarks', () => raiseIdle(table, tended, lateness, tendedAt));
  }
  await attempt('restart replays', () => restartReplays(ledger, tended, after(0.25)));
  const stored = await attempt('checkpoint and publish', () => publish(table, { foldOnly: !survey.whole }));

  const cursors = await loadCursors(table, lanes);
  const trimBy = after(0.2);
  await concurrently(cursors, (cursor) =>
    attempt(`trim ${cursor.lane}`, () => trimLane(ledger, survey, cursor, offline, trimBy)),
  );
  const parked = cursors.reduce((sum, cursor) => sum + cursor.parked, 0);
  if (stored) await closeWindows(ledger, stored, parked, offline, after(0.8), attempt);
  return tended.map((lane, at): LaneHealth => ({ ...lane, cursor: cursors[at] ?? lane.cursor }));
}

/** Everything that no record sets off. Each step is safe to repeat, to race and to cut short. */
export async function sweep(ledger: Ledger, options: SweepOptions = {}): Promise<Health> {
  const { table, clock, report } = ledger;
  let postponed = 0;
  const attempt: Attempt = (step, work) =>
    work().catch((error) => {
      postponed++;
      report({ type: 'postponed', step, cause: messageOf(error) });
      return undefined;
    });
  const look = async () => lookAtLanes(ledger, await loadCursors(table, (await loadPipelineItem(table))?.lanes ?? []));
  const lanes = options.paused ? await attempt('look at the lanes', look) : await sweepLanes(ledger, options, attempt);
  const health = healthOf(lanes ?? [], postponed, clock.now());
  report({ type: 'swept', ...health });
  return health;
}
