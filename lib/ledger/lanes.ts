import { UnavailableError } from '../errors.ts';
import { HOUR, MAX_LANES } from '../limits.ts';
import { shortHash } from '../pipeline/keys.ts';
import type { Ports } from '../ports/ports.ts';
import { AGAIN, persist } from '../ports/retry.ts';
import type { Item, Key, Write } from '../ports/store.ts';
import type { Stream } from '../ports/stream.ts';
import { swapped, type Table } from '../ports/table.ts';
import { type Cursor, changed, type Deferred, END_OF_TIME, newCursor, withEpoch } from './cursor.ts';
import { type PipelineItem, pipelineWrite, requirePipelineItem } from './pipeline-item.ts';

export function streamTag(stream: Stream): string {
  return shortHash(stream.id, 8);
}

/** The stream is part of the name, so that another stream's sequence numbers are never compared with this one's. */
export function laneOf(stream: Stream, shard: string): string {
  return `${shard}@${streamTag(stream)}`;
}

export function tagOf(lane: string): string {
  return lane.slice(lane.lastIndexOf('@') + 1);
}

export function shardOf(lane: string): string {
  return lane.slice(0, lane.lastIndexOf('@'));
}

/** Undefined if the lane's stream is no longer one of the pipeline's. */
export function originOf(streams: Ports['streams'], lane: string): { source: string; stream: Stream } | undefined {
  const found = Object.entries(streams).find(([, stream]) => streamTag(stream) === tagOf(lane));
  return found && { source: found[0], stream: found[1] };
}

const cursorKey = (lane: string): Key => ({ pk: `cursor#${lane}`, sk: 'cursor' });

type StoredDeferred = [number: number, hash: string, watermark: number | null, attempt: number];

/** The compare-and-swap to this cursor from the version before it. */
export function cursorWrite({ lane, version, deferred, ...rest }: Cursor): Write {
  const stored = deferred.map((entry): StoredDeferred => [entry.number, entry.hash, entry.watermark, entry.attempt]);
  return swapped(cursorKey(lane), version, { ...rest, deferred: stored });
}

function decodeCursor(item: Item): Cursor {
  const body = JSON.parse(item.body);
  const deferred = body.deferred.map(
    ([number, hash, watermark, attempt]: StoredDeferred): Deferred => ({ number, hash, watermark, attempt }),
  );
  return { ...body, deferred, lane: item.pk.slice(cursorKey('').pk.length), version: item.version };
}

/** For lanes that are known to exist. A cursor is never deleted, so one that is missing is not visible yet. */
export function loadCursors(table: Table, lanes: string[]): Promise<Cursor[]> {
  return persist(table.clock, 'read the cursors', async () => {
    const items = await table.getAll(lanes.map(cursorKey));
    return items.every((item) => item !== undefined) ? items.map(decodeCursor) : AGAIN;
  });
}

export function loadCursor(table: Table, lane: string): Promise<Cursor> {
  return persist(table.clock, `read the cursor of ${lane}`, async () => {
    const item = await table.get(cursorKey(lane));
    return item ? decodeCursor(item) : AGAIN;
  });
}

/**
 * Lists a lane and sets its watermark to `published`, in one transaction. A sweep that is about to
 * publish without knowing of the lane then loses its swap.
 */
async function list(table: Table, stored: PipelineItem, cursor: Cursor): Promise<Cursor | typeof AGAIN> {
  const lanes = [...new Set([...stored.lanes, cursor.lane])];
  if (lanes.length > MAX_LANES) throw new UnavailableError(`a pipeline has at most ${MAX_LANES} live shards`);
  const listed = changed(cursor, { listed: true, watermark: stored.published, movedAt: table.clock.now() });
  const writes = [pipelineWrite(stored, { lanes, generation: stored.generation + 1 }), cursorWrite(listed)];
  return (await table.transact(writes)) ? listed : AGAIN;
}

/** The cursor of a lane that is about to get work: made, or listed again, if need be. */
export function openLane(table: Table, lane: string, epoch: () => Promise<number>, wake = false): Promise<Cursor> {
  return persist(table.clock, `list the lane ${lane}`, async () => {
    const stored = await requirePipelineItem(table);
    const item = await table.get(cursorKey(lane));
    const cursor = item ? decodeCursor(item) : newCursor(lane, await epoch(), table.clock.now());
    // Listed on one side only: half of a transaction, or one that came between the two reads.
    if (cursor.listed !== stored.lanes.includes(lane)) return AGAIN;
    const asleep = wake && cursor.watermark === END_OF_TIME && stored.published !== END_OF_TIME;
    return cursor.listed && !asleep ? cursor : list(table, stored, cursor);
  });
}

/** Gives a lane that had ended a watermark again, because it has records after all. Else they would all be late. */
export async function wakeLane(table: Table, cursor: Cursor): Promise<Cursor> {
  return cursor.watermark === END_OF_TIME ? openLane(table, cursor.lane, async () => cursor.epoch, true) : cursor;
}

/** A fresh cursor, for a writer whose swap was lost. */
export async function reopenLane(table: Table, lane: string): Promise<Cursor> {
  const cursor = await loadCursor(table, lane);
  return cursor.listed ? cursor : openLane(table, lane, async () => cursor.epoch);
}

/** Swaps in what `change` makes of the cursor, reading it afresh after each loss, until `change` asks for nothing. */
export function changeCursor(
  table: Table,
  known: Cursor,
  change: (cursor: Cursor) => Cursor | undefined,
): Promise<Cursor> {
  let cursor = known;
  return persist(table.clock, `update the cursor of ${known.lane}`, async () => {
    const next = change(cursor);
    if (!next) return cursor;
    if (await table.put(cursorWrite(next))) return next;
    cursor = await loadCursor(table, known.lane);
    return AGAIN;
  });
}

/** Takes note if the stream was made anew. Nobody can tell any more whether the old one had been read to its end. */
export async function adoptEpoch(
  table: Table,
  report: Ports['report'],
  known: Cursor,
  createdAt: number,
): Promise<Cursor> {
  if (createdAt <= known.epoch) return known;
  const cause = 'its stream was deleted and made anew';
  const noted = known.watermark === END_OF_TIME ? known : await notePossibleLoss(table, report, known, cause);
  return changeCursor(table, noted, (cursor) => (createdAt > cursor.epoch ? withEpoch(cursor, createdAt) : undefined));
}

/** Stores the doubt, which the sweep's alarm reads, and logs its cause. Once an hour is enough for both. */
export async function notePossibleLoss(
  table: Table,
  report: Ports['report'],
  known: Cursor,
  cause: string,
): Promise<Cursor> {
  const now = table.clock.now();
  const noted = ({ lostAt }: Cursor) => lostAt !== null && now - lostAt < HOUR;
  if (!noted(known)) report({ type: 'lost', lane: known.lane, cause });
  return changeCursor(table, known, (cursor) => (noted(cursor) ? undefined : changed(cursor, { lostAt: now })));
}

/** The partition that names every lane that was ever retired, so that a snapshot finds their cursors. */
export const RETIRED = 'retired';

/** Takes a lane off the list, unless it has changed since `cursor` was read. */
export async function retireLane(table: Table, cursor: Cursor): Promise<void> {
  const stored = await requirePipelineItem(table);
  await table.put({ item: { pk: RETIRED, sk: cursor.lane, version: 0, body: 'null' }, expect: 'absent' });
  const lanes = stored.lanes.filter((lane) => lane !== cursor.lane);
  await table.transact([
    pipelineWrite(stored, { lanes, generation: stored.generation + 1 }),
    cursorWrite(changed(cursor, { listed: false })),
  ]);
}
