/**
 * A lane's commits, in order.
 *
 * - Entries are numbered from 1 with no holes, and never change.
 * - An entry that a cursor names and that is missing is either trimmed or not visible yet. It is never taken as empty.
 */

import { pMapIterable } from 'p-map';
import { UnavailableError } from '../../define/errors.ts';
import { padded } from '../../define/keys.ts';
import { ROWS_PER_COMMIT_CALL } from '../../define/limits/protocol.ts';
import type { Counts } from '../ports/report.ts';
import type { Item, Key, Write } from '../ports/store.ts';
import { type Chunks, readChunks } from '../storage/chunks.ts';
import { AGAIN, retryUntil } from '../storage/retry.ts';
import type { Table } from '../storage/table.ts';
import { insertOf } from '../storage/table.ts';
import { type Batch, batchPrefix, ENTRY_CHUNKS } from './batch.ts';
import { COUNTED, countsOf } from './counts.ts';
import { anyBody } from './format.ts';
import { loadCursor } from './lanes.ts';
import type { Deltas } from './packed-deltas.ts';
import { unpackDeltas } from './packed-deltas.ts';

/** What a commit put in the archive. */
export interface Archived {
  /** Of its object. It is empty if the commit counted no event. */
  hash: string;
  /** The times of those events. */
  earliest: number;
  latest: number;
}

/** The body of a journal entry. Its deltas are the item's bytes, or its chunks. */
export interface EntryHeader extends Batch {
  commit: number;
  at: number;

  /** Windows that end by this took the batch's events as late. */
  watermark: number | null;
  /** Once this entry is trimmed, so may be all that belongs to batches of the stream below this number. */
  floor: number;
  definition: string;
  counts: Counts;
  /** Records that Kinesis no longer had. */
  lost: number;
  cells: number;
  /** The cursor's `cells` and `reach` after this commit. */
  totalCells: number;
  reach: number | null;
  replayed: boolean;
  /** The rows in each call of `onCommit`, or 0 if the code that committed it did not have that hook. */
  feedRows: number;
  /** In a lane of work on the past: it changes what the shards' commits added, as a sink has had it. Any other counts as a backfill's copies. */
  direct?: true;
  chunks?: Chunks;
  archived?: Archived;
  /** By series: the events or pairs that it counts, and that had no value for the series. */
  unvalued?: Record<string, number>;
}

export interface Entry extends EntryHeader {
  deltas: Deltas;
}

/** Something that was needed has been trimmed, or has moved on. Whoever needed it starts over. */
export class TrimmedError extends Error {
  override name = 'TrimmedError';
}

const REPLAYED = 1;
const DIRECT = 8;
/** `feedRows`, by the two flags between those. Only entries from before an upgrade have the second. */
const FEED_ROWS = [0, 1000, ROWS_PER_COMMIT_CALL];
const ENTRIES_AHEAD = 8;
const ENTRIES_PER_READ = 500;

/** In place of a definition's hash, in the entry of a discard. */
export const DISCARD = 'discard';

export const JOURNAL_PREFIX = 'journal#';

export const isEntry = ({ pk }: Key) => pk.startsWith(JOURNAL_PREFIX);

export function entryKey(lane: string, commit: number): Key {
  return { pk: JOURNAL_PREFIX + lane, sk: padded(commit) };
}

/** A list and not an object, since every byte of an entry is paid for three times. */
type StoredHeader = [
  number: number,
  hash: string,
  at: number,
  watermark: number | null,
  floor: number,
  definition: string,
  /** As `COUNTED` lists them, without zeros at the end. */
  counts: number[],
  lost: number,
  cells: number,
  totalCells: number,
  reach: number | null,
  flags: number,
  chunks?: [hash: string, count: number] | null,
  archived?: [hash: string, earliest: number, length: number] | null,
  unvalued?: Record<string, number>,
];

export function entryWrite(header: EntryHeader, bytes: Uint8Array | undefined): Write {
  const { number, hash, at, watermark, floor, definition, counts, lost, cells, totalCells, reach, chunks } = header;
  const tally = COUNTED.map((name) => counts[name]);
  while (tally.at(-1) === 0) tally.pop();
  const stored: StoredHeader = [
    number,
    hash,
    at,
    watermark,
    floor,
    definition,
    tally,
    lost,
    cells,
    totalCells,
    reach,
    (header.replayed ? REPLAYED : 0) | (FEED_ROWS.indexOf(header.feedRows) << 1) | (header.direct ? DIRECT : 0),
  ];
  if (chunks) stored[12] = [chunks.hash, chunks.count];
  const { archived, unvalued = {} } = header;
  if (archived) stored[13] = [archived.hash, archived.earliest, archived.latest - archived.earliest];
  if (Object.keys(unvalued).length > 0) stored[14] = unvalued;
  return insertOf(entryKey(header.lane, header.commit), stored, bytes);
}

function archivedOf([hash, earliest, length]: NonNullable<StoredHeader[13]>): Archived {
  return { hash, earliest, latest: earliest + length };
}

export function headerOf(item: Item): EntryHeader {
  const stored: StoredHeader = anyBody(item);
  if (!Array.isArray(stored)) throw new UnavailableError('the journal is being upgraded. Try again soon.');
  const [number, hash, at, watermark, floor, definition, tally, lost, cells, totalCells, reach, flags, chunks] = stored;
  return {
    lane: item.pk.slice(JOURNAL_PREFIX.length),
    commit: Number(item.sk),
    number,
    hash,
    at,
    watermark,
    floor,
    definition,
    lost,
    cells,
    totalCells,
    reach,
    replayed: (flags & REPLAYED) !== 0,
    feedRows: FEED_ROWS[(flags >> 1) & 3] as number,
    ...((flags & DIRECT) !== 0 && { direct: true }),
    chunks: chunks ? { hash: chunks[0], count: chunks[1] } : undefined,
    archived: stored[13] ? archivedOf(stored[13]) : undefined,
    unvalued: stored[14],
    counts: countsOf(Object.fromEntries(COUNTED.map((name, at) => [name, tally[at]]))),
  };
}

/** The items of the entries after `after` up to `upTo`. A cursor says that they exist, so none is ever skipped. */
export async function* entryItems(table: Table, lane: string, after: number, upTo: number): AsyncGenerator<Item> {
  for (let next = after + 1; next <= upTo; ) {
    const items = await retryUntil(table.clock, `read entry ${next} of the journal of ${lane}`, async () => {
      const { pk, sk } = entryKey(lane, next);
      const run: Item[] = [];
      for await (const item of table.query(pk, { from: sk, to: padded(Math.min(upTo, next + ENTRIES_PER_READ - 1)) })) {
        if (item.sk !== padded(next + run.length)) break;
        run.push(item);
      }
      if (run.length > 0) return run;
      if ((await loadCursor(table, lane)).trimmed >= next) throw new TrimmedError();
      return AGAIN;
    });
    yield* items;
    next += items.length;
  }
}

export async function loadEntryHeader(table: Table, lane: string, commit: number): Promise<EntryHeader> {
  return headerOf((await entryItems(table, lane, commit - 1, commit).next()).value);
}

export async function entryOf(table: Table, item: Item): Promise<Entry> {
  const header = headerOf(item);
  const what = `entry ${header.commit} of the journal of ${header.lane}`;
  const bytes = await readChunks(table, batchPrefix(ENTRY_CHUNKS, header), {
    chunks: header.chunks,
    bytes: item.bytes,
  });
  if (!bytes && header.chunks) throw new TrimmedError();
  return { ...header, deltas: unpackDeltas(bytes, what) };
}

export function readJournal(table: Table, lane: string, after: number, upTo: number): AsyncIterable<Entry> {
  const items = entryItems(table, lane, after, upTo);
  return pMapIterable(items, (item) => entryOf(table, item), { concurrency: ENTRIES_AHEAD });
}

/** Runs `work` from its start whenever it meets a trimmed entry, or asks to. */
export function restartIfTrimmed<T>(table: Table, goal: string, work: () => Promise<T | typeof AGAIN>): Promise<T> {
  return retryUntil(table.clock, goal, () =>
    work().catch((error) => {
      if (error instanceof TrimmedError) return AGAIN;
      throw error;
    }),
  );
}

/** In the order of `commits`, with undefined for one that is not there. */
export function loadEntryItems(table: Table, lane: string, commits: number[]): Promise<(Item | undefined)[]> {
  return table.getAll(commits.map((commit) => entryKey(lane, commit)));
}

/** The headers of those entries after `after` up to `upTo` that are there now. */
export async function presentHeaders(table: Table, lane: string, after: number, upTo: number): Promise<EntryHeader[]> {
  const headers: EntryHeader[] = [];
  for await (const item of table.query(JOURNAL_PREFIX + lane, { from: padded(after + 1), to: padded(upTo) }))
    headers.push(headerOf(item));
  return headers;
}
