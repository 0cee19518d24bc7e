/**
 * Stores the rows of a join that have no place yet.
 *
 * - Every write swaps the key's root. A row outside it is put in one transaction with that and with its placements.
 * - Rows are never taken back, and never change.
 */

import { MAX_TRANSACTION_ITEMS } from '../../../define/limits/protocol.ts';
import type { Side } from '../../../define/pipeline/join.ts';
import type { Item, Write } from '../../ports/store.ts';
import { AGAIN, retryUntil } from '../../storage/retry.ts';
import type { Table } from '../../storage/table.ts';
import { expiring, insertOf } from '../../storage/table.ts';
import type { FactAccess } from '../facts.ts';
import type { Arrival, KeyWork, Placement, RowBody } from './places.ts';
import { findPlaces, identityUnder, lockedAt, placementKey, placementWrites, placesOf, timeOf } from './places.ts';
import type { RowText } from './roots.ts';
import { joinRootWrite, rowsKeyOf, withRows } from './roots.ts';
import type { RowCache } from './rows.ts';
import { remember, rowKey } from './rows.ts';

export interface Placer {
  table: Table;
  cache: RowCache;
  access: FactAccess;
  /** How long a row of this join must be kept, if not for ever. */
  keep: number | undefined;
}

/** A head's rows, each with an identity that has no placement item yet. */
async function leavingRows(table: Table, { at, root }: KeyWork, rows: RowText[]): Promise<RowText[]> {
  const under = rowsKeyOf(at, root);
  const items = await table.getAll(rows.map(({ side, identity }) => placementKey(under, side, identity)));
  return rows.map((row, place) => (items[place] ? { ...row, identity: identityUnder(under, row.identity) } : row));
}

/** Puts rows in items of their own, after those that are there. Undefined if the root has changed. */
async function putRows(
  { table, cache, keep }: Placer,
  work: KeyWork,
  rows: RowText[],
): Promise<Placement[] | undefined> {
  const { root, at } = work;
  const count = (side: Side) => root[side] + rows.filter((row) => row.side === side).length;
  const next = withRows(
    root,
    { inline: undefined, left: count('left'), right: count('right') },
    keep,
    table.clock.now(),
  );
  const places = placesOf(rowsKeyOf(at, next), rows, root);
  const items: Item[] = [];
  const ids = new Map<string, Write>();
  const writes = rows.flatMap((row, place) => {
    const address = places[place] as Placement;
    const body: RowBody = {
      identity: row.identity,
      before: address.before,
      ...(row.id && { id: row.id, at: lockedAt(row), time: timeOf(row) }),
    };
    const write = expiring(insertOf(rowKey(address), body, Buffer.from(row.json)), next.expiresAt);
    const [byIdentity, byId] = placementWrites(address, body, next.expiresAt) as [Write, Write?];
    // The latest event to have an ID takes its name.
    if (byId) ids.set(`${row.side} ${row.id}`, work.reused.has(row as Arrival) ? { ...byId, expect: 0 } : byId);
    items.push(write.item);
    return [write, byIdentity];
  });
  if (!(await table.transact([joinRootWrite(at, next) as Write, ...writes, ...ids.values()]))) return undefined;
  for (const item of items) remember(cache, item);
  work.root = next;
  return places;
}

/** Places the key's next arrivals with one write, or makes room for them. False if the root has changed. */
async function placeSome(placer: Placer, work: KeyWork): Promise<boolean> {
  const { table, keep } = placer;
  const { root, at, unplaced } = work;
  if (root.inline) {
    const next = withRows(root, { inline: [...root.inline, ...unplaced] }, keep, table.clock.now());
    const write = joinRootWrite(at, next);
    if (write && !(await table.put(write))) return false;
    if (write) {
      work.placements.push(...placesOf(rowsKeyOf(at, next), next.inline ?? [], next).slice(root.inline.length));
      Object.assign(work, { root: next, unplaced: [] });
      return true;
    }
    if (root.inline.length > 0)
      return (await putRows(placer, work, await leavingRows(table, work, root.inline))) !== undefined;
  }
  const rows = unplaced.slice(
    0,
    Math.floor((MAX_TRANSACTION_ITEMS - 1) / (unplaced.some(({ id }) => id !== '') ? 3 : 2)),
  );
  const places = await putRows(placer, work, rows);
  if (!places) return false;
  work.placements.push(...places);
  work.unplaced = unplaced.slice(rows.length);
  return true;
}

export async function placeAll(placer: Placer, work: KeyWork): Promise<void> {
  const { table } = placer;
  while (work.unplaced.length > 0) {
    await retryUntil(table.clock, `place rows in join "${work.at.join}"`, async () => {
      if (work.unplaced.length === 0 || (await placeSome(placer, work))) return;
      await findPlaces(table, [work], 'read-first');
      return AGAIN;
    });
  }
}
