import { padded } from '../pipeline/keys.ts';
import type { Key } from '../ports/store.ts';

/** A batch's ID, in parts. Batches from the stream count up from 1; redrives and parts of gaps count down from -1. */
export interface Batch {
  lane: string;
  number: number;
  hash: string;
}

/**
 * `first`: nothing of this batch is stored yet, most likely, so write without looking.
 * `later`: look first, since a read costs a fifth of a failed write.
 * `check`: only look. A fact that is not there throws `MissingFactError`.
 */
export type Play = 'first' | 'later' | 'check';

export class MissingFactError extends Error {
  override name = 'MissingFactError';
}

export function batchId({ lane, number, hash }: Batch): string {
  return `${lane}/${number}/${hash}`;
}

/** Sorts the two kinds of batch apart, each in its order. */
export function numberKey(number: number): string {
  return number < 0 ? `x${padded(-number)}` : padded(number);
}

/** The partitions of a lane whose sort keys start with the owning batch, so that trimming finds orphans too. */
export type Shelf = 'pin' | 'journalpage' | 'parcelpage';

export function shelfOf(shelf: Shelf, { lane, number, hash }: Batch): Key {
  return { pk: `${shelf}#${lane}`, sk: `${numberKey(number)}#${hash}` };
}
