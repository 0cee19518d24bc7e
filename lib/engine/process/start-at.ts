/**
 * `startAt`: the records that arrived before a time are none of the pipeline's.
 *
 * - Whether a record is early depends on its own arrival time and the table's `startAt` alone, so every play agrees.
 * - Where a read starts only saves reading. Arrival times can go backwards, and a search by time can land at any place
 *   where they pass it. So the mapping and our own reads start a margin sooner, and need not start at the same record.
 */

import { ARRIVAL_MARGIN } from '../../define/limits/protocol.ts';
import { SECOND } from '../../define/limits/units.ts';
import type { StreamRecord } from '../../define/records/record.ts';
import type { Ports } from '../ports/ports.ts';
import type { Position } from '../ports/stream.ts';

type Start = Pick<Ports, 'startAt'>;

/** Where the mapping starts. It takes whole seconds. */
export function startingSecond(startAt: number): number {
  return Math.floor((startAt - ARRIVAL_MARGIN) / SECOND);
}

export function isEarly({ startAt }: Start, { arrivedAt }: Pick<StreamRecord, 'arrivedAt'>): boolean {
  return startAt !== undefined && arrivedAt < startAt;
}

/** A place in any shard that comes before every record that counts, and before one that arrived at `including`. */
export function startOfShard({ startAt }: Start, including = Number.POSITIVE_INFINITY): Position {
  return startAt === undefined ? 'oldest' : { time: startingSecond(Math.min(startAt, including)) * SECOND };
}
