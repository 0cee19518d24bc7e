import { messageOf, UsageError } from '../errors.ts';
import { HOUR, MINUTE } from '../limits.ts';
import { AGAIN, persist } from '../ports/retry.ts';
import type { Stream } from '../ports/stream.ts';
import { compareSequences, type StreamRecord } from '../records/record.ts';
import { commit } from './commit.ts';
import { arrivedBefore, type Cursor, mayHaveLost } from './cursor.ts';
import { defer } from './defer.ts';
import { adoptEpoch, laneOf, notePossibleLoss, openLane, reopenLane } from './lanes.ts';
import { describe, type Ledger, registered } from './ledger.ts';
import {
  hasRecords,
  loadManifest,
  manifestWrite,
  matches,
  type RangeManifest,
  type Records,
  streamManifest,
} from './manifest.ts';
import { rangeInput } from './plan/pieces.ts';
import { parkAll, plan } from './plan/plan.ts';

/** Consecutive records of one shard, in order. */
export interface Delivery {
  source: string;
  shard: string;
  records: readonly StreamRecord[];
}

/** How far this process's clock may be from Kinesis's. */
const CLOCK_SKEW = MINUTE;

/**
 * Sequence numbers mean nothing across a stream that was made anew. So before a record is dropped, or
 * taken after a younger one, the stream's creation time is checked. A healthy lane never gets here.
 */
async function checkEpoch(ledger: Ledger, stream: Stream, cursor: Cursor, records: Records): Promise<Cursor> {
  const { through } = cursor;
  const [first] = records;
  const suspect =
    through &&
    (compareSequences(first.sequence, through.sequence) <= 0 || arrivedBefore(first.arrivedAt, through.arrivedAt));
  if (!suspect) return cursor;
  const youngest = Math.max((records.at(-1) ?? first).arrivedAt, through?.arrivedAt ?? 0);
  return adoptEpoch(
    ledger.table,
    ledger.report,
    cursor,
    (await describe(ledger, stream, youngest + CLOCK_SKEW)).createdAt,
  );
}

function beyond({ through }: Cursor, records: readonly StreamRecord[]): readonly StreamRecord[] {
  const start = through ? records.findIndex(({ sequence }) => compareSequences(sequence, through.sequence) > 0) : 0;
  return start === 0 ? records : start < 0 ? [] : records.slice(start);
}

async function retentionOf(ledger: Ledger, stream: Stream): Promise<number> {
  return (await describe(ledger, stream, ledger.clock.now() - HOUR)).retention;
}

/** No stream keeps less than an hour, so a lane that is nearly caught up costs no call. */
async function checkRetention(ledger: Ledger, stream: Stream, cursor: Cursor): Promise<Cursor> {
  const now = ledger.clock.now();
  if (!mayHaveLost(cursor, HOUR, now) || !mayHaveLost(cursor, await retentionOf(ledger, stream), now)) return cursor;
  return notePossibleLoss(
    ledger.table,
    ledger.report,
    cursor,
    "the lane was behind for longer than the stream's retention",
  );
}

/** A replay needs Kinesis to still have the range. If it may soon not, the records in hand are parked instead. */
async function setAside(
  ledger: Ledger,
  stream: Stream,
  cursor: Cursor,
  manifest: RangeManifest,
  records: Records,
  cause: string,
) {
  const age = ledger.clock.now() - manifest.first.arrivedAt;
  const inHand = records.slice(0, manifest.count);
  if (age > (await retentionOf(ledger, stream)) / 2 && matches(manifest, inHand)) {
    const reason = `its batch failed with over half of the stream's retention used up: ${cause}`;
    return commit(ledger, cursor, manifest, await parkAll(ledger, manifest, rangeInput(manifest, inHand), reason));
  }
  return defer(ledger, cursor, manifest, cause);
}

/** Gets the lane past its next batch: these records, unless an earlier try has locked others. */
async function advance(
  ledger: Ledger,
  stream: Stream,
  known: Cursor,
  records: Records,
  play: boolean,
): Promise<Cursor> {
  const { table } = ledger;
  const manifest = streamManifest(known, records, ledger.clock);
  let cursor = known;
  if (!(await table.put(manifestWrite(manifest)))) {
    const locked = await loadManifest<RangeManifest>(table, known.lane, known.next);
    cursor = await reopenLane(table, known.lane);
    if (!locked || cursor.next !== known.next) return cursor;
    if (locked.hash !== manifest.hash) return setAside(ledger, stream, cursor, locked, records, 'an earlier try died');
  }
  if (!play) return defer(ledger, cursor, manifest, 'Lambda skipped it');
  try {
    return await commit(
      ledger,
      cursor,
      manifest,
      await plan(ledger, manifest, rangeInput(manifest, records), { play: 'first' }),
    );
  } catch (error) {
    return setAside(ledger, stream, await reopenLane(table, known.lane), manifest, records, messageOf(error));
  }
}

/**
 * Resolves only when every record is at or below a stored `through`: counted, or locked and left to a replay.
 * With `play: false` it runs none of the user's code, and leaves every batch to a replay.
 */
export async function ingest(
  ledger: Ledger,
  { source, shard, records }: Delivery,
  { play = true } = {},
): Promise<void> {
  const { table, clock, report } = ledger;
  const stream = ledger.streams[source];
  if (!stream) throw new UsageError(`the pipeline has no stream for the source "${source}"`);
  if (!hasRecords(records)) return;
  const lane = laneOf(stream, shard);
  await registered(ledger);
  let cursor =
    ledger.cursors.get(lane) ??
    (await openLane(table, lane, async () => (await describe(ledger, stream, clock.now())).createdAt));
  // If this call fails, the next one must not fail again on what this one believed.
  ledger.cursors.delete(lane);

  const last = records.at(-1) ?? records[0];
  let advanced = false;
  await persist(clock, `get past the delivered records of ${lane}`, async () => {
    if (!cursor.listed) cursor = await reopenLane(table, lane);
    // Records are judged only by a cursor that has passed this check, so whatever reads it afresh starts a new round.
    const believed = cursor;
    cursor = await checkEpoch(ledger, stream, cursor, records);
    // A cursor that was read again can be younger than what the stream was last heard to be.
    if (cursor !== believed) return AGAIN;
    if (arrivedBefore(last.arrivedAt, cursor.epoch)) {
      cursor = await notePossibleLoss(
        table,
        report,
        cursor,
        'records came from a stream that has since been made anew',
      );
      return;
    }
    const fresh = beyond(cursor, records);
    if (!hasRecords(fresh)) return;
    const checked = cursor;
    cursor = await checkRetention(ledger, stream, cursor);
    if (cursor !== checked) return AGAIN;
    cursor = await advance(ledger, stream, cursor, fresh, play);
    advanced = true;
    return cursor.through?.sequence === last.sequence && cursor.through.arrivedAt === last.arrivedAt
      ? undefined
      : AGAIN;
  });
  if (!advanced) report({ type: 'redelivered', lane, records: records.length });
  ledger.cursors.set(lane, cursor);
}
