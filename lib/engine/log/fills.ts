// The lane in which the backfills of a shard's lane commit. Its cursor says how far they have got.

import { DAY } from '../../define/limits/units.ts';
import type { Cursor } from './cursor.ts';
import { newCursor, withFence } from './cursor.ts';
import type { Times } from './times.ts';
import { END_OF_TIME } from './watermark.ts';

export interface BackfillCursor extends Cursor {
  backfill?: BackfillProgress;
}

export interface BackfillProgress {
  /** By the ID of a lack. */
  covered: Record<string, Covered>;
  /** Why the last try failed, and when the first did. */
  trouble?: { cause: string; at: number };
}

export interface Covered {
  /** The source lane's commits that it has been through, and the commits of its own lane that hold them. */
  through: number;
  commits: number;
  /** Archived commits that it has read, and the milliseconds that those took. */
  read: number;
  spent: number;
  /** It has met bare dates. */
  dated?: true;
  /** What it could not count: events that the code threw on, and commits that are not in the archive. */
  failed?: Times & { events: number; reason: string };
}

export const backfillLaneOf = (lane: string) => `backfill:${lane}`;

/** A part of a lack that was split goes on from where the whole had got. */
export function coveredIn(own: BackfillCursor | undefined, id: string): Covered {
  const covered = own?.backfill?.covered ?? {};
  const nearest = Object.keys(covered)
    .filter((key) => id.startsWith(key))
    .sort()
    .at(-1);
  return covered[nearest ?? ''] ?? { through: 0, commits: 0, read: 0, spent: 0 };
}

/** The lane has no shard, so it has ended from the start and holds no window open. */
export function newPastCursor(lane: string, epoch: number, now: number): Cursor {
  return { ...newCursor(lane, { createdAt: epoch, retention: DAY }, now), watermark: END_OF_TIME };
}

export function withCovered(cursor: Cursor, covered: BackfillProgress['covered']): BackfillCursor {
  return { ...withFence(cursor), backfill: { covered } };
}

export function withTrouble(cursor: BackfillCursor, cause: string, now: number): BackfillCursor {
  const { covered = {}, trouble } = cursor.backfill ?? {};
  return { ...withFence(cursor), backfill: { covered, trouble: { cause, at: trouble?.at ?? now } } };
}
