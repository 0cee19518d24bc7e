/**
 * Inner joins.
 *
 * - A pair belongs to the later of its two rows, so exactly one batch counts it.
 * - With `within`, time is cut into spans. A left row goes in its own span, and a right row in each that it can reach,
 *   so a pair meets in exactly one.
 */

import { murmur3 } from '../../../define/aggregates/murmur.ts';
import { JOIN_SPAN_WITHINS } from '../../../define/limits/protocol.ts';
import { SECOND } from '../../../define/limits/units.ts';
import type { PairAddress, Side } from '../../../define/pipeline/join.ts';
import type { Table } from '../../storage/table.ts';
import { concurrently, groupedBy } from '../../storage/table.ts';
import { decodeValue } from '../values.ts';
import type { Arrival, KeyWork, Placement } from './places.ts';
import { findPlaces, OPPOSITE } from './places.ts';
import type { Placer } from './placing.ts';
import { placeAll } from './placing.ts';
import { firstLiveRow, joinRootKey, joinRootOf, rowsKeyOf } from './roots.ts';
import type { JoinRow, RowCache } from './rows.ts';
import { loadRow, visitRows } from './rows.ts';

export type OnPair = (address: PairAddress, left: JoinRow, right: JoinRow) => void;

/** The keys under which a row goes: its own, or with `within`, one for each span. */
export function keysFor(key: string, side: Side, time: number, within: number | undefined): string[] {
  if (within === undefined) return [key];
  const length = Math.max(SECOND, JOIN_SPAN_WITHINS * within);
  // Each key's spans start at another time, or all right rows near a round hour would be written twice at once.
  const spanOf = (at: number) => Math.floor((at + (murmur3(key, 0) / 2 ** 32) * length) / length);
  const reach = side === 'left' ? 0 : within;
  return [...new Set([spanOf(time - reach), spanOf(time + reach)])].map((span) => `${key}@${span}`);
}

/** Pairs rows of one key and side with their earlier opposites, in one pass over those. */
async function pairSide(
  { table, cache }: Placer,
  work: KeyWork,
  placements: [Placement, ...Placement[]],
  within: number,
  onPair: OnPair,
) {
  const { join, key, side } = placements[0];
  const { root } = work;
  // A placement can be under another key than its event now has.
  const own = key === rowsKeyOf(work.at, root).key;
  const inline = own ? root.inline : undefined;
  const rowsOf = (of: Side) =>
    (inline ?? []).filter((row) => row.side === of).map(({ json }) => decodeValue(json) as JoinRow);
  const firstLive = (of: Side) => (own ? firstLiveRow(root, of, table.clock.now()) : 0);
  const mine = rowsOf(side);
  const owners = await concurrently(
    placements.filter(({ index }) => index >= firstLive(side)),
    async (place) => ({ ...place, row: mine[place.index] ?? (await loadRow(table, cache, place)) }),
  );
  const visit = (other: JoinRow, otherIndex: number) => {
    for (const { row, index, before } of owners) {
      if (otherIndex >= before || Math.abs(row.time - other.time) > within) continue;
      if (side === 'left') onPair({ join, key, left: index, right: otherIndex }, row, other);
      else onPair({ join, key, left: otherIndex, right: index }, other, row);
    }
  };
  const opposite = OPPOSITE[side];
  const end = owners.reduce((most, { before }) => Math.max(most, before), 0);
  const others = rowsOf(opposite);
  // A placement that was read after the root can name more rows than that had. They have all moved out of it since.
  if (inline && end <= others.length) return others.forEach(visit);
  await visitRows(table, cache, { join, key, side: opposite, index: firstLive(opposite) }, end, visit);
}

/** How many of a side's arrivals lie under their own keys, and how many do not. Both are 0 if they may have expired. */
export interface SideFound {
  join: string;
  side: Side;
  placed: number;
  unplaced: number;
  /** Their partners may have expired, so they were not paired. */
  isOld?: boolean;
}

export const isPaired = ({ placed, unplaced, isOld }: SideFound) => placed > 0 && unplaced === 0 && !isOld;

function sidesFound(works: KeyWork[]): SideFound[] {
  return (['left', 'right'] as const).flatMap((side) => {
    const own = works.flatMap(({ at, root, placements }) =>
      placements.filter((place) => place.side === side).map(({ key }) => key === rowsKeyOf(at, root).key),
    );
    const placed = own.filter(Boolean).length;
    const unplaced =
      own.length - placed + works.flatMap((work) => work.unplaced).filter((one) => one.side === side).length;
    return placed + unplaced > 0 ? { join: (works[0] as KeyWork).at.join, side, placed, unplaced } : [];
  });
}

/**
 * Gives each arrival of one join its place, and calls `onPair` for every pair that it owns. One that only reads stops
 * if some arrival has no place or there is no `onPair`, and says what it found.
 */
export async function joinRows(placer: Placer, arrivals: Arrival[], onPair?: OnPair): Promise<SideFound[]> {
  const within = arrivals[0]?.within ?? Number.POSITIVE_INFINITY;
  const works = groupedBy(arrivals, ({ key }) => key).map(
    (unplaced): KeyWork => ({
      at: unplaced[0],
      root: joinRootOf(undefined),
      unplaced,
      placements: [],
      reused: new Set(),
    }),
  );
  await findPlaces(placer.table, works, placer.access);
  const found = placer.access === 'read-only' ? sidesFound(works) : [];
  if (!onPair) return found.map((one) => ({ ...one, isOld: true }));
  if (found.length > 0 && works.some(({ unplaced }) => unplaced.length > 0)) return found;
  await concurrently(works, async (work) => {
    await placeAll(placer, work);
    const owners = work.placements.filter(({ before }) => before > 0);
    for (const group of groupedBy(owners, ({ side, key }) => side + key))
      await pairSide(placer, work, group, within, onPair);
  });
  return found;
}

/** The two rows of a parked pair. */
export async function rowsOfPair(table: Table, cache: RowCache, pair: PairAddress): Promise<[JoinRow, JoinRow]> {
  if (pair.rows !== undefined) return decodeValue(pair.rows) as [JoinRow, JoinRow];
  const { inline } = joinRootOf(await table.get(joinRootKey(pair)));
  const rowOf = async (side: Side) => {
    const json = inline?.filter((row) => row.side === side)[pair[side]]?.json;
    return json === undefined
      ? loadRow(table, cache, { ...pair, side, index: pair[side] })
      : (decodeValue(json) as JoinRow);
  };
  return [await rowOf('left'), await rowOf('right')];
}
