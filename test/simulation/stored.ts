import { gunzipSync, inflateRawSync } from 'node:zlib';
import type { Item } from '../../lib/engine/ports/store.ts';
import type { MemoryArchive } from '../../lib/hosts/memory/archive.ts';
import type { MemoryStore } from '../../lib/hosts/memory/store.ts';
import { unpack } from './packed.ts';

// The oracle's own reading of the table, in all formats. It shares no code with the product's.

export interface BatchName {
  lane: string;
  number: number;
  hash: string;
}

export interface StoredManifest extends BatchName {
  /** The entry of a backfill or a void has none, and the oracle makes one up. */
  kind: 'stream' | 'gap' | 'redrive' | 'backfill';
  first: { sequence: string; arrivedAt?: number };
  last: { sequence: string };
  parcel: number;
}

interface Chunks {
  hash: string;
  count: number;
}

export interface StoredEntry extends BatchName {
  commit: number;
  watermark: number | null;
  definition: string;
  lost: number;
  counts: { counted: number; duplicates: number; pairs: number; skipped?: number };
  pages?: Chunks;
  /** A sink hears of this entry of a void in any window. Any other counts as a backfill's copies. */
  direct?: boolean;
}

/** What a void's step says of one commit. */
export interface StoredNote {
  commit: number;
  places: number[];
  held: [series: string, range: [number, number], undone: boolean][];
}

export interface StoredParcel {
  records: { sequence: string; data: string; events: [payload: number, index: number, reason: string][] }[];
  pairs: { key: string; left: number; right: number; rows?: string }[];
}

export interface StoredCursor {
  hours?: number;
  next: number;
  through: { sequence: string } | null;
  deferred: [number: number, hash: string, watermark: number | null, attempt: number][];
  commits: number;
  /** Only in format 1. */
  checkpointed?: number;
  trimmed: number;
  floor: number;
  epoch: number;
  listed: boolean;
  watermark: number | null;
  parked: number;
  lostAt: number | null;
  caughtUpAt: number | null;
  /** In the lane of a backfill: how far each has got in the commits of the shard's lane. Format 2 has it by series. */
  backfill?: { covered: Record<string, { through: number }> };
  covered?: Record<string, { through: number }>;
  /** In the voids' lane: its steps. */
  notes?: number;
}

export interface StoredHead {
  done: number;
  opened: number;
  attempt: number;
  noted: number | null;
  parkedInRetired: number;
  /** The commits of each listed lane that are folded. */
  lanes: Map<string, number>;
  /** Whether `noted` waits for commits that are not. */
  waits: boolean;
}

export interface StoredPipeline {
  format?: number;
  deployment?: { number: number; hash: string };
  next?: string;
  /** Set from when the format is raised until the old cells are deleted. */
  upgrade?: object | null;
  published: number | null;
  followers?: string[];
  series: StoredSeries[];
  /** In format 3. The two after it are of format 2. */
  jobs?: { id: string; type: string; at: [part: number, from: string]; task: { cells?: object[] } }[];
  erasing?: { id: string };
  dropping?: object[];
  dropped?: string[];
}

export interface StoredSeries {
  id: string;
  metric: string;
  type: string;
  version: number;
  current: boolean;
  expired: number | null;
  keyNames?: (string | null)[];
  memberName?: string | null;
  backfill?: { partial: boolean };
  owed?: number[][];
  lacks?: { id?: string; state?: string; range: number[]; deployments: number[] }[];
}

/** A watermark at or past this stands for infinity. */
export const ENDED = 9e15;

export const kindOf = ({ pk }: Pick<Item, 'pk'>) => (pk.includes('#') ? pk.slice(0, pk.indexOf('#')) : pk);
export const laneIn = ({ pk }: Pick<Item, 'pk'>) => pk.slice(pk.indexOf('#') + 1);

export const BACKFILL = 'backfill:';
export const isBackfillLane = (lane: string) => lane.startsWith(BACKFILL);
export const VOID_LANE = 'void:all';

const padded = (number: number) => String(number).padStart(12, '0');
export const numberKey = (number: number) => (number < 0 ? `x${padded(-number)}` : padded(number));

function jsonOf(bytes: Uint8Array = new Uint8Array()) {
  return JSON.parse((bytes[0] === 0x1f ? gunzipSync(bytes) : Buffer.from(bytes)).toString());
}

/** What rides in an entry or a parcel, or lies in its chunks. */
function bytesOf(store: MemoryStore, item: Item, { lane, number, hash, pages }: BatchName & { pages?: Chunks }) {
  if (!pages) return item.bytes ?? new Uint8Array();
  const chunkAt = (at: number) =>
    store.peek({ pk: `${kindOf(item)}page#${lane}`, sk: `${numberKey(number)}#${hash}#${pages.hash}#${padded(at)}` });
  return Buffer.concat(Array.from({ length: pages.count }, (_, at) => chunkAt(at)?.bytes ?? new Uint8Array()));
}

export function parcelOf(store: MemoryStore, item: Item): StoredParcel {
  return jsonOf(bytesOf(store, item, JSON.parse(item.body)));
}

export function entryOf(item: Item): StoredEntry {
  const body = JSON.parse(item.body.replace(/^3:/, ''));
  if (!Array.isArray(body)) return body;
  const [number, hash, , watermark, , definition, [counted = 0, duplicates = 0, , pairs = 0, , skipped = 0], lost] =
    body;
  const pages = body[12] && { hash: body[12][0], count: body[12][1] };
  const counts = { counted, duplicates, pairs, skipped };
  const direct = (body[11] & 8) !== 0;
  return {
    lane: laneIn(item),
    commit: Number(item.sk),
    number,
    hash,
    watermark,
    definition,
    counts,
    lost,
    pages,
    direct,
  };
}

/** Each state in an entry, with its series and the second part of its key. */
export function* statesIn(store: MemoryStore, item: Item): Generator<[series: string, part: string, state: string]> {
  const bytes = bytesOf(store, item, entryOf(item));
  for (const { series, states } of item.body.startsWith('[') ? unpack(bytes) : jsonOf(bytes)) {
    for (const [key, state] of states) yield [series, (Array.isArray(key) ? key : key.split('#'))[1], String(state)];
  }
}

export function headOf({ body, bytes }: Item): StoredHead {
  const lanes: [lane: string, folded: number, cells: number, awaited: number][] = jsonOf(bytes);
  const waits = lanes.some(([, , , awaited]) => awaited > 0);
  return {
    ...JSON.parse(body.slice(body.indexOf('{'))),
    lanes: new Map(lanes.map(([lane, folded]) => [lane, folded])),
    waits,
  };
}

/** The last commit of each lane that a generation lists. */
export function vectorOf({ bytes }: Item): [lane: string, to: number][] {
  return jsonOf(bytes).map(([lane, from, count]: [string, number, number]) => [lane, from + count]);
}

export const isInMidRound = (position: Item) => jsonOf(position.bytes)[1] !== null;

/** Whether the results are still in the cells of format 1. */
export function isImporting({ pipeline, head }: { pipeline: StoredPipeline; head?: StoredHead }): boolean {
  return pipeline.format === 1 || (Boolean(pipeline.upgrade || pipeline.jobs?.[0]?.task.cells?.length) && !head?.done);
}

/** The number of the event in a row of the join, which is in its key's head or has an item of its own. */
export function eventInRow(store: MemoryStore, key: string, side: string, index: number): number {
  const head = store.peek({ pk: `head#j#${key}`, sk: 'head' });
  if (head?.bytes) {
    const text = (head.body.includes('"zipped"') ? inflateRawSync(head.bytes) : Buffer.from(head.bytes)).toString();
    const line = text.split('\n').filter((row) => row.startsWith(side))[index] ?? '';
    return JSON.parse(line.slice(line.indexOf('{'))).event.n;
  }
  const row = store.peek({ pk: `row#j#${key}`, sk: `${side}#${padded(index)}` });
  return JSON.parse(Buffer.from(row?.bytes ?? []).toString()).event.n;
}

export function cursorOf({ body }: Item): StoredCursor {
  return JSON.parse(body.slice(body.indexOf('{')));
}

/** The IDs of the erasures that have not ended. */
export function erasuresIn({ erasing, jobs = [] }: StoredPipeline): string[] {
  return erasing ? [erasing.id] : jobs.flatMap(({ id, type }) => (type === 'erase' ? id : []));
}

/** The record of a job. */
export function recordOf(
  store: MemoryStore,
  id: string,
): { events: number; stopped?: string; cut: Map<string, number> } {
  const item = store.items().find(({ pk, sk }) => pk === 'action' && sk.endsWith(`#${id}`)) as Item;
  const stored = jsonOf(item.bytes);
  return { ...JSON.parse(item.body), cut: new Map(stored.cut ?? stored) };
}

export function notesIn(bucket: MemoryArchive, { body }: Item): [lane: string, notes: StoredNote[]] {
  const { lane, hash } = JSON.parse(body);
  return [lane, jsonOf(bucket.objects.get(`notes/${lane}/${hash}.json.gz`))];
}
