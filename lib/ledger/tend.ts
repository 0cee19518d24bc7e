import { HOUR, MAX_DEFERRED, SECOND, STALLED_AFTER } from '../limits.ts';
import { retry } from '../ports/retry.ts';
import type { Shard, Stream, StreamSummary } from '../ports/stream.ts';
import { concurrently } from '../ports/table.ts';
import { type Cursor, changed, deferredEntry, END_OF_TIME, mayHaveLost, withAttempt } from './cursor.ts';
import { defer, executionName, startReplay } from './defer.ts';
import {
  adoptEpoch,
  changeCursor,
  cursorWrite,
  laneOf,
  notePossibleLoss,
  openLane,
  originOf,
  shardOf,
  wakeLane,
} from './lanes.ts';
import { describe, type Ledger } from './ledger.ts';
import { backlogOf, type LaneHealth, lagAtLastBatch, openManifests } from './look.ts';
import type { PipelineItem } from './pipeline-item.ts';
import { isQuiet, type Watched } from './watermarks.ts';

// The sweep's care for each lane: its shard, its stalled work, and whether it has anything left to read.

export type Survey = Map<Stream, StreamSummary & { shards: Shard[] }>;

export type Tended = LaneHealth & Watched;

/** DescribeExecution allows an account about ten calls a second. */
const EXECUTION_PAUSE = SECOND / 5;

/** Asks Kinesis for every shard, and gives each a lane, so that no watermark is published without it. */
export async function survey(ledger: Ledger, stored: PipelineItem): Promise<Survey> {
  const { clock, table } = ledger;
  const found: Survey = new Map();
  const listed = new Set(stored.lanes);
  for (const stream of Object.values(ledger.streams)) {
    const summary = await describe(ledger, stream, clock.now());
    const shards = await retry(clock, () => stream.shards());
    found.set(stream, { ...summary, shards });
    for (const lane of shards.map(({ id }) => laneOf(stream, id))) {
      if (!listed.has(lane)) await openLane(table, lane, async () => summary.createdAt);
    }
  }
  return found;
}

/** `surveyed` says that the lane was listed before the survey, which must then know its shard unless it has expired. */
export async function tendLane(ledger: Ledger, found: Survey, known: Cursor, surveyed: boolean): Promise<Tended> {
  const { table, clock } = ledger;
  const stream = originOf(ledger.streams, known.lane)?.stream;
  const summary = stream && found.get(stream);
  const shard = summary?.shards.find(({ id }) => id === shardOf(known.lane));
  let cursor = summary ? await adoptEpoch(table, known, summary.createdAt) : known;
  if (shard && !shard.closed && cursor.watermark === END_OF_TIME) cursor = await wakeLane(table, cursor);

  const open = await openManifests(ledger, cursor);
  const locked = open.find(({ number }) => number === cursor.next);
  if (
    locked?.kind === 'stream' &&
    clock.now() - locked.lockedAt > STALLED_AFTER &&
    cursor.deferred.length < MAX_DEFERRED
  ) {
    cursor = await defer(ledger, cursor, locked, 'it stalled');
  }
  const tended = (lag: number, caughtUp: boolean) => ({ cursor, open, lag, caughtUp });
  if (cursor.watermark === END_OF_TIME) return tended(0, true);
  if (!isQuiet(cursor, clock.now())) return tended(lagAtLastBatch(cursor), false);

  const gone = !shard && surveyed;
  const { lag, caughtUpAt } = shard ? await backlogOf(ledger, cursor) : { lag: 0, caughtUpAt: undefined };
  if (summary && (gone || mayHaveLost(cursor, summary.retention, clock.now()))) {
    const cause = gone
      ? 'its shard went before it was read to its end'
      : "it was behind for longer than the stream's retention";
    cursor = await notePossibleLoss(table, ledger.report, cursor, cause);
  }
  if (caughtUpAt === undefined && !gone) return tended(lag, false);

  const drained = shard?.closed && summary?.shards.some(({ parents }) => parents.includes(shard.id));
  const ended = gone || drained;
  if (ended || (caughtUpAt !== undefined && caughtUpAt - (cursor.caughtUpAt ?? 0) > HOUR)) {
    const next = changed(cursor, {
      caughtUpAt: caughtUpAt ?? cursor.caughtUpAt,
      ...(ended && { watermark: END_OF_TIME }),
    });
    if (!(await table.put(cursorWrite(next)))) return tended(lag, false);
    cursor = next;
  }
  return tended(lag, true);
}

/** Starts a new attempt at each deferred batch that has no execution running. */
export async function restartReplays(ledger: Ledger, lanes: Tended[], deadline: number): Promise<void> {
  const { table, clock } = ledger;
  const work = lanes.flatMap(({ cursor, open }) => open.map((manifest) => ({ cursor, manifest })));
  // In a random order, so that the same ones are not left out by the deadline each time.
  const shuffled = work.map((one) => ({ ...one, rank: clock.random() })).sort((a, b) => a.rank - b.rank);
  for (const { cursor, manifest } of shuffled) {
    const attempt = deferredEntry(cursor, manifest)?.attempt;
    if (attempt === undefined) continue;
    if (clock.now() > deadline) return;
    await clock.sleep(EXECUTION_PAUSE);
    if (await retry(clock, () => ledger.replays.isRunning(executionName(ledger, manifest, attempt)))) continue;
    const raised = await changeCursor(table, cursor, (now) =>
      deferredEntry(now, manifest)?.attempt === attempt ? withAttempt(now, manifest.number) : undefined,
    );
    const next = deferredEntry(raised, manifest)?.attempt;
    if (next !== undefined) await startReplay(ledger, manifest, next);
  }
}

/** As `tendLane`, for a pipeline that is paused: it only looks. */
export function lookAtLanes(ledger: Ledger, cursors: Cursor[]): Promise<LaneHealth[]> {
  return concurrently(cursors, async (cursor) => ({
    cursor,
    open: await openManifests(ledger, cursor),
    lag: (await backlogOf(ledger, cursor)).lag,
  }));
}
