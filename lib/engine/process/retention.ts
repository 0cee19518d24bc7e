/**
 * Tells whether records expired unread. Kinesis does not say, and a retention that is raised brings none back.
 *
 * - A cursor keeps the retention that was last seen. A change may have come at any time since, so the lane is
 *   judged by the shorter of the two.
 * - The doubt is stored before the retention that it rests on is replaced.
 * - A restored lane counts as behind from its `reread` on, until Lambda has delivered those records again.
 */

import { HOUR } from '../../define/limits/units.ts';
import { compareSequences } from '../../define/records/record.ts';
import { type Cursor, hasEnded, mayHaveLost, withReread, withRetention } from '../log/cursor.ts';
import { shardOf } from '../log/lane-names.ts';
import { changeCursor, loadCursor, notePossibleLoss } from '../log/lanes.ts';
import type { RecordPosition } from '../log/manifest.ts';
import type { Stream } from '../ports/stream.ts';
import { stillHas } from './replay/shard-reader.ts';
import { describe, type Runtime, type Services, streamOf } from './runtime.ts';

/** The stream's retention, as it was at some time in the last hour. */
export async function retentionOf(runtime: Runtime, stream: Stream): Promise<number> {
  return (await describe(runtime, stream, runtime.clock.now() - HOUR)).retention;
}

/** `retention` is the stream's present one. */
export async function mayHaveExpired(services: Services, cursor: Cursor, retention: number): Promise<boolean> {
  const { clock } = services;
  const { lane, hours, through, madeAt, lostAt } = cursor;
  const isStarting = clock.now() - madeAt <= HOUR && lostAt === null;
  if (!mayHaveLost(cursor, Math.min(retention, hours * HOUR), clock.now())) return false;
  if (mayHaveLost(cursor, retention, clock.now()) && !isStarting) return true;
  // The retention may have been raised in time, and a new lane may be among records that Kinesis is late to trim.
  // Nothing is lost if it still has the last record that was passed, and so all after that.
  return !through || !(await stillHas(clock, streamOf(services, lane), shardOf(lane), through.sequence));
}

/** Raises the alarm if need be, and brings the cursor's retention up to date. Mostly it has nothing to write. */
export async function checkRetention(services: Services, known: Cursor, retention: number): Promise<Cursor> {
  const { table, report } = services;
  let cursor = known;
  const isInDoubt = (one: Cursor) => mayHaveExpired(services, one, retention);
  // The lane may have gone on while this process stood still.
  if ((await isInDoubt(known)) && (await isInDoubt(await loadCursor(table, known.lane)))) {
    cursor = await notePossibleLoss(table, report, known, "the lane was behind for longer than the stream's retention");
    // Records that are gone never come again, and would keep the alarm on for good.
    cursor = await changeCursor(table, cursor, (now) =>
      now.reread === undefined ? undefined : withReread(now, undefined),
    );
  }
  return changeCursor(table, cursor, (now) =>
    now.hours === retention / HOUR || hasEnded(now) ? undefined : withRetention(now, retention),
  );
}

/** Lambda has delivered a restored lane's records up to `last`, and work is open for each that it had skipped. */
export async function noteReread(
  runtime: Runtime,
  stream: Stream,
  known: Cursor,
  last: RecordPosition,
): Promise<Cursor> {
  if (known.reread === undefined) return known;
  const cursor = await checkRetention(runtime, known, await retentionOf(runtime, stream));
  return changeCursor(runtime.table, cursor, (now) => {
    if (now.reread === undefined) return undefined;
    if (!now.through || compareSequences(last.sequence, now.through.sequence) >= 0) return withReread(now, undefined);
    return last.arrivedAt > now.reread ? withReread(now, last.arrivedAt) : undefined;
  });
}
