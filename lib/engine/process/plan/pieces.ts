/**
 * What a batch is made of, wherever it came from: its pieces are records, or pairs of a join.
 *
 * - A parked event keeps its whole record and its position in it, so a redrive counts it and none of its neighbours.
 */

import { messageOf } from '../../../define/errors.ts';
import { shortHash } from '../../../define/keys.ts';
import { MAX_REASON_LENGTH } from '../../../define/limits/events.ts';
import type { PairAddress } from '../../../define/pipeline/join.ts';
import { type Decode, decodeRecord, type Payload, Undecodable } from '../../../define/records/decode.ts';
import type { StreamRecord } from '../../../define/records/record.ts';
import type { RangeManifest } from '../../log/manifest.ts';
import { type ParcelContent, type ParkedEvent, type ParkedPair, type ParkedRecord, WHOLE } from '../../log/parcel.ts';
import { encodeValue } from '../../state/values.ts';

export interface RecordPiece {
  record: StreamRecord;
  /** In a redrive: the events that are still to count. The record's others have counted already. */
  remaining?: Pick<ParkedRecord, 'events' | 'shape' | 'hashes'>;
}

export type Piece = RecordPiece | { pair: PairAddress };

export interface Input {
  epoch: number;
  processedAt: number;
  pieces: Piece[];
}

export interface DecodedEvent {
  piece: RecordPiece;
  payloads: Payload[];
  payload: number;
  index: number;
  event: unknown;
}

/** The parcel of a batch that is being planned. */
export interface Parking {
  records: Map<RecordPiece, ParkedRecord>;
  pairs: ParkedPair[];
  events: number;
}

export function rangeInput({ epoch, lockedAt }: RangeManifest, records: readonly StreamRecord[]): Input {
  return { epoch, processedAt: lockedAt, pieces: records.map((record) => ({ record })) };
}

export function parcelInput({ epoch, processedAt, records, pairs }: ParcelContent): Input {
  const pieces: Piece[] = records.map(({ events, shape, hashes, data, ...record }) => ({
    record: { ...record, data: Buffer.from(data, 'base64') },
    remaining: { events, shape, hashes },
  }));
  return { epoch, processedAt, pieces: pieces.concat(pairs.map(({ reason, ...pair }) => ({ pair }))) };
}

const shortened = (reason: string) =>
  reason.length > MAX_REASON_LENGTH ? `${reason.slice(0, MAX_REASON_LENGTH)}…` : reason;

function hashOf(event: unknown): string {
  try {
    return shortHash(encodeValue(event, 'an event', Number.POSITIVE_INFINITY), 8);
  } catch {
    return '';
  }
}

function park(
  parking: Parking,
  piece: RecordPiece,
  payloads: Payload[] | undefined,
  [payload, index, reason]: ParkedEvent,
) {
  let parked = parking.records.get(piece);
  if (!parked) {
    const { sequence, arrivedAt, partitionKey, data } = piece.record;
    const shape = payloads?.map(({ events }) => events.length) ?? [];
    // Where some of a payload's events have counted, the numbering of that play must stay.
    for (const [at, position] of piece.remaining?.events ?? [])
      if (position !== WHOLE) shape[at] = piece.remaining?.shape[at] ?? 0;
    parked = { sequence, arrivedAt, partitionKey, data: Buffer.from(data).toString('base64'), shape, events: [] };
    parking.records.set(piece, parked);
  }
  if (index !== WHOLE && parked.shape[payload] !== 1) {
    parked.hashes ??= {};
    parked.hashes[payload] ??= payloads?.[payload]?.events.map(hashOf) ?? piece.remaining?.hashes?.[payload];
  }
  parked.events.push([payload, index, shortened(reason)]);
  parking.events++;
}

export function parkEvent(parking: Parking, { piece, payloads, payload, index }: DecodedEvent, reason: string): void {
  park(parking, piece, payloads, [payload, index, reason]);
}

/** Parks all of a piece that is still to count, without decoding it. */
export function parkPiece(parking: Parking, piece: Piece, reason: string): void {
  if ('pair' in piece) parking.pairs.push({ ...piece.pair, reason: shortened(reason) });
  else
    for (const [payload, index] of piece.remaining?.events ?? [[WHOLE, WHOLE]])
      park(parking, piece, undefined, [payload, index, reason]);
}

/** Tells whether a position is among `events`, or inside one of them. */
export function positionsOf(events: ParkedEvent[]): (payload: number, index: number) => boolean {
  const names = new Set(events.map(([payload, index]) => `${payload} ${index}`));
  return (payload, index) =>
    names.has(`${WHOLE} ${WHOLE}`) || names.has(`${payload} ${WHOLE}`) || names.has(`${payload} ${index}`);
}

/** Whether an event has left its position for another. One that a new decoder has only mended has not. */
function hasMoved(before: string[], events: unknown[]): boolean {
  const now = events.map(hashOf);
  const gone = new Set(before.filter((hash, at) => hash !== now[at]));
  return now.some((hash, at) => hash !== before[at] && gone.has(hash));
}

/** Why the positions in a partly counted record can no longer be trusted, if they cannot. */
function shifted({ remaining }: RecordPiece, payloads: Payload[]): string | undefined {
  if (!remaining) return undefined;
  for (const [payload, index] of remaining.events) {
    if (payload === WHOLE) continue;
    const now = payloads[payload];
    if (now && (index === WHOLE || now.events.length === remaining.shape[payload])) continue;
    return now?.error ?? 'the decoder now finds another number of events in this partly counted record';
  }
  const partly = new Set(remaining.events.flatMap(([payload, index]) => (index === WHOLE ? [] : payload)));
  return [...partly].some((at) => hasMoved(remaining.hashes?.[at] ?? [], payloads[at]?.events ?? []))
    ? 'the decoder now finds the events of this partly counted record in another order'
    : undefined;
}

/** Adds to `into` the events of a record that are still to count, parks what cannot be read, and returns the bytes read. */
export function decodePiece(
  piece: RecordPiece,
  decode: Decode | undefined,
  parking: Parking,
  into: DecodedEvent[],
): number {
  let payloads: Payload[];
  let fault: string | undefined;
  try {
    payloads = decodeRecord(piece.record, decode);
    fault = shifted(piece, payloads);
  } catch (error) {
    payloads = [];
    fault = messageOf(error);
  }
  if (fault !== undefined) {
    parkPiece(parking, piece, fault);
    return 0;
  }
  const wanted = piece.remaining && positionsOf(piece.remaining.events);
  let bytes = 0;
  for (let payload = 0; payload < payloads.length; payload++) {
    const { events, error, size } = payloads[payload] as Payload;
    bytes += size;
    if (error !== undefined && (!wanted || wanted(payload, WHOLE)))
      park(parking, piece, payloads, [payload, WHOLE, error]);
    for (let index = 0; index < events.length; index++) {
      if (wanted && !wanted(payload, index)) continue;
      const event = events[index];
      if (event instanceof Undecodable) park(parking, piece, payloads, [payload, index, event.reason]);
      else into.push({ piece, payloads, payload, index, event });
    }
  }
  return bytes;
}

export function recordsOf({ pieces }: Input): StreamRecord[] {
  return pieces.filter((piece) => 'record' in piece).map(({ record }) => record);
}
