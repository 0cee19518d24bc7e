import { DAY, MINUTE } from '../limits.ts';
import type { Health } from '../ports/report.ts';
import type { Position } from '../ports/stream.ts';
import type { Cursor } from './cursor.ts';
import { END_OF_TIME } from './cursor.ts';
import { originOf, shardOf } from './lanes.ts';
import type { Services } from './ledger.ts';
import { type Manifest, manifestKey } from './manifest.ts';
import { peek } from './shard-reader.ts';

// What can be learnt of a lane without writing anything. The sweep and `status` share it.

/** Arrival times are approximate, and can go backwards within a shard. */
const ARRIVAL_MARGIN = 5 * MINUTE;

export interface Backlog {
  /** Milliseconds that the oldest unread record has waited. */
  lag: number;
  /** Set only if the shard was read to its tip, and held nothing beyond the cursor at this time. */
  caughtUpAt?: number;
}

/** How far behind a lane was at its last batch, which costs no read of the shard. */
export function lagAtLastBatch({ activeAt, through }: Cursor): number {
  return activeAt !== null && through ? Math.max(0, activeAt - through.arrivedAt) : 0;
}

export async function backlogOf(services: Services, cursor: Cursor): Promise<Backlog> {
  const { clock } = services;
  const { lane, through, caughtUpAt } = cursor;
  const stream = originOf(services.streams, lane)?.stream;
  if (!stream || cursor.watermark === END_OF_TIME) return { lag: 0 };
  const read = { clock, stream, shard: shardOf(lane), limit: 100, patience: 1 };
  const after: Position = through ? { after: through.sequence } : 'oldest';
  const since = caughtUpAt === null ? undefined : caughtUpAt - ARRIVAL_MARGIN;
  // From the last record of a long-idle shard, Kinesis would page through all of the time since.
  const from = since !== undefined && since > (through?.arrivedAt ?? cursor.epoch) ? { since } : after;
  const now = clock.now();
  let found = await peek(read, from, after);
  if (found === 'unsure' && from !== 'oldest') found = await peek(read, 'oldest', after);
  if (found === 'none') return { lag: 0, caughtUpAt: now };
  return { lag: Math.max(0, now - (found === 'unsure' ? (caughtUpAt ?? cursor.movedAt) : found.arrivedAt)) };
}

/** The manifests of a lane's deferred batches, and of the one at `next` if it is locked. */
export async function openManifests(
  { table }: Pick<Services, 'table'>,
  { lane, deferred, next }: Cursor,
): Promise<Manifest[]> {
  const items = await table.getAll(
    [...deferred.map(({ number }) => number), next].map((number) => manifestKey(lane, number)),
  );
  return items.flatMap((item) => (item ? [JSON.parse(item.body)] : []));
}

export interface LaneHealth {
  cursor: Cursor;
  lag: number;
  open: Manifest[];
}

export function healthOf(lanes: LaneHealth[], postponed: number, now: number): Health {
  return {
    lag: Math.max(0, ...lanes.map(({ lag }) => lag)),
    oldestOpen: Math.max(0, ...lanes.flatMap(({ open }) => open.map(({ lockedAt }) => now - lockedAt))),
    parked: lanes.reduce((sum, { cursor }) => sum + cursor.parked, 0),
    lossyLanes: lanes.filter(({ cursor }) => cursor.lostAt !== null && now - cursor.lostAt < DAY).length,
    postponed,
  };
}
