/**
 * A parcel holds the events and pairs that one commit parked.
 *
 * - It is written in that commit's transaction.
 * - One redrive claims it, and it is closed when that redrive commits.
 */

import type { PairAddress } from '../../define/pipeline/join.ts';
import type { Item, Key, Write } from '../ports/store.ts';
import type { Chunks } from '../storage/chunks.ts';
import { bodyFor, readJsonChunks } from '../storage/chunks.ts';
import { swapOf, type Table } from '../storage/table.ts';
import { type Batch, batchPrefix, numberKey, PARCEL_CHUNKS } from './batch.ts';
import { type Cursor, isClosed } from './cursor.ts';

/** In a position: the whole record, or the whole payload. */
export const WHOLE = -1;

/** A KPL aggregate has a payload for each user record; any other record has one. */
export type ParkedEvent = [payload: number, index: number, reason: string];

export interface ParkedRecord {
  sequence: string;
  arrivedAt: number;
  partitionKey: string;
  /** The whole record, in base64. */
  data: string;
  /** How many events each payload held, so that a redrive notices if a new decoder has shifted the positions. */
  shape: number[];
  /** For a payload of several events, a hash of each, so that it notices another order too. */
  hashes?: Record<number, string[] | undefined>;
  events: ParkedEvent[];
}

/** Rows never change, so a pair is parked by its address unless they expire. */
export interface ParkedPair extends PairAddress {
  reason: string;
}

export interface ParcelContent {
  /** As at the first play, so that a redriven event keeps its identity and its context. */
  epoch: number;
  processedAt: number;
  records: ParkedRecord[];
  pairs: ParkedPair[];
}

/** The body of a parcel. Its content is the item's bytes, or its chunks. */
export interface Parcel extends Batch {
  commit: number;
  at: number;
  /** Its events and pairs. */
  count: number;
  /** The number of the redrive that has claimed it. The parcel is closed once that batch is. */
  redrive: number | null;
  chunks?: Chunks;
}

export interface StoredParcel {
  parcel: Parcel;
  item: Item;
}

export function parcelKey(lane: string, number: number): Key {
  return { pk: `parcel#${lane}`, sk: numberKey(number) };
}

export function parcelWrite({ chunks, ...parcel }: Parcel, bytes: Uint8Array | undefined): Write {
  const body = { ...parcel, ...bodyFor(chunks) };
  return swapOf(parcelKey(parcel.lane, parcel.number), parcel.redrive === null ? 1 : 2, body, bytes);
}

function parcelOf(item: Item): Parcel {
  const { pages: chunks, ...parcel } = JSON.parse(item.body);
  return { ...parcel, chunks };
}

export async function loadParcel(table: Table, lane: string, number: number): Promise<StoredParcel | undefined> {
  const item = await table.get(parcelKey(lane, number));
  return item && { parcel: parcelOf(item), item };
}

/** Undefined if the parcel has been closed and trimmed meanwhile. */
export function contentOf(table: Table, { parcel, item }: StoredParcel): Promise<ParcelContent | undefined> {
  return readJsonChunks(table, batchPrefix(PARCEL_CHUNKS, parcel), { chunks: parcel.chunks, bytes: item.bytes });
}

/** A payload of which nothing has counted is wanted whole, however a new decoder divides it. */
export function withWholePayloads(record: ParkedRecord): ParkedRecord {
  const parked = new Map<number, number>();
  for (const [payload] of record.events) parked.set(payload, (parked.get(payload) ?? 0) + 1);
  const events = record.events.flatMap(([payload, index, reason]): ParkedEvent[] => {
    if (parked.get(payload) !== record.shape[payload]) return [[payload, index, reason]];
    return index <= 0 ? [[payload, WHOLE, reason]] : [];
  });
  return { ...record, events };
}

/** The parcels that were open at this cursor, whatever has become of them since. */
export async function* openParcels(table: Table, cursor: Cursor): AsyncGenerator<StoredParcel> {
  if (cursor.parked === 0) return;
  for await (const item of table.query(parcelKey(cursor.lane, 0).pk)) {
    const parcel = parcelOf(item);
    const closed = parcel.redrive !== null && isClosed(cursor, parcel.redrive);
    if (parcel.commit <= cursor.commits && !closed) yield { parcel, item };
  }
}

export function isParcel({ pk }: Key): boolean {
  return pk.startsWith(parcelKey('', 0).pk);
}
