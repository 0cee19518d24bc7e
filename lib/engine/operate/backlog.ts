/**
 * How far a lane is behind its shard, learnt without writing anything. The sweep and `status` share it.
 *
 * - A look gives a lag of 0 only if it reached the shard's tip.
 * - A lag that could not be measured is marked as unknown, and is the most that it can be.
 */

import { ARRIVAL_MARGIN, LOOK_TIME } from '../../define/limits/protocol.ts';
import type { Cursor } from '../log/cursor.ts';
import { hasEnded } from '../log/cursor.ts';
import { originOf, shardOf } from '../log/lane-names.ts';
import type { Position } from '../ports/stream.ts';
import { peek } from '../process/replay/shard-reader.ts';
import type { Services } from '../process/runtime.ts';
import { isEarly, startOfShard } from '../process/start-at.ts';

export interface Lag {
  /** Milliseconds that the oldest unread record has waited. */
  lag: number;
  lagUnknown?: boolean;
}

export interface Backlog extends Lag {
  /** The shard was seen to hold nothing beyond the cursor that arrived before this. */
  caughtUpAt?: number;
  /** Whether that was its tip. Kinesis goes through a long silence slowly, and the next look goes on from there. */
  atTip?: boolean;
}

/** How far behind a lane was at its last batch, which costs no read of the shard. */
export function lagAtLastBatch({ activeAt, through }: Cursor): number {
  return activeAt !== null && through ? Math.max(0, activeAt - through.arrivedAt) : 0;
}

/** For a shard that was not read to a record or its tip: one may have come just after the lane was last caught up. */
export function unknownLag(cursor: Cursor, now: number, reached = Number.NEGATIVE_INFINITY): Lag {
  if (hasEnded(cursor)) return { lag: 0 };
  return { lag: Math.max(0, now - Math.max(reached, cursor.caughtUpAt ?? cursor.epoch)), lagUnknown: true };
}

export async function backlogOf(services: Services, cursor: Cursor): Promise<Backlog> {
  const { clock, startAt } = services;
  const { lane, through, caughtUpAt } = cursor;
  const stream = originOf(services.streams, lane)?.stream;
  if (!stream || hasEnded(cursor)) return { lag: 0 };
  const read = () => ({ clock, stream, shard: shardOf(lane), limit: 100, patience: 1, until: clock.now() + LOOK_TIME });
  const after: Position = through ? { after: through.sequence } : startOfShard(services);
  // The mapping may have started beyond an early record, and would then never deliver it.
  const wanted = startAt === undefined || (through && !isEarly(services, through)) ? after : { time: startAt };
  const time = caughtUpAt === null ? undefined : caughtUpAt - ARRIVAL_MARGIN;
  // From the last record of a long-idle shard, Kinesis would go through all of the time since.
  const from = time !== undefined && time > (through?.arrivedAt ?? cursor.epoch) ? { time } : after;
  const now = clock.now();
  let found = await peek(read(), from, wanted);
  // Kinesis may refuse a record that it has trimmed, or stay silent after it.
  if ('at' in found && found.at !== 'tip' && from === after && through) {
    const again = await peek(read(), 'oldest', wanted);
    if (found.at === 'unknown' || !('at' in again) || again.at === 'tip') found = again;
  }
  if (!('at' in found)) {
    // The lane has nothing to lose until this record expires.
    return { lag: Math.max(0, now - found.arrivedAt), caughtUpAt: found.arrivedAt };
  }
  if (found.at === 'tip') return { lag: 0, caughtUpAt: now, atTip: true };
  return { ...unknownLag(cursor, now, found.reached), caughtUpAt: found.reached };
}
