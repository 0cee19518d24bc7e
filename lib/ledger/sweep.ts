import { messageOf } from '../errors.ts';
import { DAY, SECOND, TRIM_MARGIN } from '../limits.ts';
import type { Health } from '../ports/report.ts';
import { concurrently } from '../ports/table.ts';
import { type Cursor, END_OF_TIME } from './cursor.ts';
import { expire } from './expire.ts';
import { sendFinals } from './finals.ts';
import { loadCursors, originOf, retireLane, shardOf } from './lanes.ts';
import type { Ledger } from './ledger.ts';
import { healthOf, type LaneHealth } from './look.ts';
import { loadPipelineItem, type PipelineItem, register, requirePipelineItem } from './pipeline-item.ts';
import { followHints } from './skipped.ts';
import { lookAtLanes, restartReplays, type Survey, survey, type Tended, tendLane } from './tend.ts';
import { trim } from './trim.ts';
import { publish, raiseIdle } from './watermarks.ts';

export interface SweepOptions {
  /** Only look, and write nothing, so that a paused table stays fit for a restore. */
  paused?: boolean;
  /** Milliseconds after which long steps stop, and leave the rest to the next sweep. */
  budget?: number;
  /**
   * The input is a file: it is read in no real time and has no outages. So no lane is idle,
   * no window expires, and a closed batch is trimmed at once.
   */
  offline?: boolean;
}

/** Runs a step, and reports its failure in place of throwing, so that one stuck thing does not stop the others. */
type Attempt = <T>(step: string, work: () => Promise<T>) => Promise<T | undefined>;

/** The longest that Kinesis can keep a record, for a stream that can no longer be asked. */
const LONGEST_RETENTION = 365 * DAY;

function isSpent(cursor: Cursor, now: number): boolean {
  const { watermark, deferred, parked, trimmed, commits, lostAt } = cursor;
  const alarming = lostAt !== null && now - lostAt < DAY;
  return watermark === END_OF_TIME && deferred.length === 0 && parked === 0 && trimmed === commits && !alarming;
}

async function trimLane(
  ledger: Ledger,
  found: Survey,
  known: Cursor,
  offline: boolean,
  deadline: number,
): Promise<void> {
  const { table, clock } = ledger;
  const stream = originOf(ledger.streams, known.lane)?.stream;
  const summary = stream && found.get(stream);
  const keep = offline ? 0 : (summary?.retention ?? LONGEST_RETENTION) + TRIM_MARGIN;
  const cursor = await trim(table, known, clock.now() - keep, deadline);
  const listed = summary?.shards.some(({ id }) => id === shardOf(cursor.lane));
  if (!listed && isSpent(cursor, clock.now())) await retireLane(table, cursor);
}

async function closeWindows(
  ledger: Ledger,
  stored: PipelineItem,
  parked: number,
  offline: boolean,
  deadline: number,
  attempt: Attempt,
) {
  const { table, pipeline } = ledger;
  for (const series of stored.series.filter(({ window }) => window)) {
    const { onFinal } = pipeline;
    // A series that the definition has dropped gets no more events, so its open windows would be sent short.
    const owed =
      onFinal !== undefined &&
      series.current &&
      !(await attempt(`onFinal for ${series.metric}`, () =>
        sendFinals({ table, onFinal, parked, deadline }, stored, series),
      ));
    if (!offline) await attempt(`expire ${series.metric}`, () => expire(table, stored, series, owed, deadline));
  }
}

async function sweepLanes(ledger: Ledger, { budget = 45 * SECOND, offline = false }: SweepOptions, attempt: Attempt) {
  const { table, clock, pipeline, failures } = ledger;
  const start = clock.now();
  const by = (share: number) => start + budget * share;

  const before = await register(table, pipeline);
  ledger.registered = before;
  const found = await survey(ledger, before);
  if (failures) await attempt('read the on-failure queue', () => followHints(ledger, failures, by(0.2), attempt));

  const { lanes } = await requirePipelineItem(table);
  const surveyed = new Set(before.lanes);
  const tended = await concurrently(await loadCursors(table, lanes), async (cursor): Promise<Tended> => {
    const lane = await attempt(`tend ${cursor.lane}`, () => tendLane(ledger, found, cursor, surveyed.has(cursor.lane)));
    return lane ?? { cursor, open: [], lag: 0, caughtUp: false };
  });
  const { lateness } = pipeline;
  if (lateness !== undefined && !offline)
    await attempt('raise idle watermarks', () => raiseIdle(table, tended, lateness));
  await attempt('restart replays', () => restartReplays(ledger, tended, clock.now() + budget * 0.25));
  const stored = await attempt('checkpoint and publish', () => publish(table));

  const cursors = await loadCursors(table, lanes);
  const trimBy = Math.max(by(0.6), clock.now() + budget * 0.1);
  await concurrently(cursors, (cursor) =>
    attempt(`trim ${cursor.lane}`, () => trimLane(ledger, found, cursor, offline, trimBy)),
  );
  const parked = cursors.reduce((sum, cursor) => sum + cursor.parked, 0);
  if (stored) await closeWindows(ledger, stored, parked, offline, by(1), attempt);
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
