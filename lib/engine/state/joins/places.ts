/**
 * Finds the one place of each row of a join that has been stored before.
 *
 * - A row is known by its event's place in the stream, and by its ID if it has one. So a replay finds the row of an
 *   earlier play, and a resend finds that of a batch that was lost.
 * - A new `decode` can move an event within its record. So the row at its place can be another event's.
 * - A row outside a root has a placement item for each of its names.
 */

import { isDeepStrictEqual } from 'node:util';
import { shortHash } from '../../../define/keys.ts';
import type { JoinKey, Side } from '../../../define/pipeline/join.ts';
import type { Item, Key, Write } from '../../ports/store.ts';
import type { Table } from '../../storage/table.ts';
import { expiring, insertOf } from '../../storage/table.ts';
import type { FactAccess } from '../facts.ts';
import { decodeValue } from '../values.ts';
import type { JoinRoot, RowText } from './roots.ts';
import { joinRootKey, joinRootOf, rowsKeyOf } from './roots.ts';
import type { JoinRow, RowAddress } from './rows.ts';
import { rowItems } from './rows.ts';

/** An event on its way into one side of a join. */
export interface Arrival extends JoinKey, RowText {
  /** When it reached the stream and when its batch was locked, and for how long on either side its ID names it. */
  arrivedAt: number;
  at: number;
  idWithin: number;
  within?: number;
  /** What `id` would be in the other form of IDs. That names its row too, if the row has its time. */
  otherId: string;
  time: number;
  /** Its event's time, though no later than its arrival, and no earlier than `lateness` before that. */
  due: number;
}

/** Where a row went, and how many opposite rows came before it. It owns the pairs with exactly those. */
export interface Placement extends RowAddress {
  before: number;
}

/** One key's root as it was after its arrivals were placed, and their places. */
export interface Placed {
  root: JoinRoot;
  placements: Placement[];
}

export const OPPOSITE = { left: 'right', right: 'left' } as const;

/** The body of a row's item. `at` and `time` are there only with an ID. */
export interface RowBody {
  identity: string;
  before: number;
  id?: string;
  at?: number;
  time?: number;
}

/** Without `within`, by identity alone, so that a row stays where it is even if a later play selects another key. */
export function placementKey({ join, key }: JoinKey, side: Side, name: string): Key {
  return { pk: `placed#${join}#${name}${key.slice(key.lastIndexOf('#') + 1)}`, sk: side };
}

export function placementWrites(
  address: RowAddress,
  { identity, before, id, at, time }: RowBody,
  expiresAt: number | undefined,
): Write[] {
  const { key, side, index } = address;
  return [identity, ...(id ? [id] : [])].map((name) =>
    expiring(insertOf(placementKey(address, side, name), { key, index, before, at, time }), expiresAt),
  );
}

/** An ID that comes again after `idWithin` is another event's. One that is only read that late, as after a restore, is not. */
const isTwin = ({ arrivedAt, at, idWithin }: Arrival, rowAt: number) =>
  rowAt >= Math.min(arrivedAt, at) - idWithin && rowAt <= at + idWithin;
const rowIn = ({ json }: Pick<RowText, 'json'>) => decodeValue(json) as JoinRow;
export const lockedAt = (text: RowText) => rowIn(text).context.processedAt;
export const timeOf = (text: RowText) => rowIn(text).time;

/** The places that follow from an order of rows, which comes after so many of each side. */
export function placesOf(at: JoinKey, rows: RowText[], { left, right }: Record<Side, number>): Placement[] {
  const counts = { left, right };
  return rows.map(({ side }) => ({
    join: at.join,
    key: at.key,
    side,
    index: counts[side]++,
    before: counts[OPPOSITE[side]],
  }));
}

const ID_HASH_LENGTH = 16;

/** `space` says which of its source's kinds of ID it is, since those cannot be compared. */
export const rowIdOf = (name: string, space: string) => shortHash(name, ID_HASH_LENGTH) + space;

const hasIdOf = ({ id, otherId, time }: Arrival, row: Pick<RowBody, 'id' | 'time'>) =>
  row.id === id || (row.id === otherId && row.time === time);

/** The rows that an arrival's two names lead to. `text` is the second, if that is in the root. */
interface Found {
  byId?: Placement;
  byIdentity?: Placement;
  text?: RowText;
}

function foundInline(at: JoinKey, root: JoinRoot, arrival: Arrival): Found {
  const { side, identity, id, otherId } = arrival;
  const hasId = (row: RowText) => [id, otherId].includes(row.id) && hasIdOf(arrival, { id: row.id, time: timeOf(row) });
  const { inline = [] } = root;
  const places = placesOf(at, inline, root);
  const find = (named: (row: RowText) => boolean) => inline.findIndex((row) => row.side === side && named(row));
  const own = find((row) => row.identity === identity);
  return {
    byId: places[find((row) => id !== '' && hasId(row) && isTwin(arrival, lockedAt(row)))],
    byIdentity: places[own],
    text: inline[own],
  };
}

/** For a row that leaves its root, and finds that a row of another key has its identity. */
export const identityUnder = ({ key }: JoinKey, identity: string) => `${identity}+${shortHash(key, 16)}`;

/** One key's work so far. */
export interface KeyWork extends Placed {
  at: JoinKey;
  unplaced: Arrival[];
  /** Arrivals whose ID has the placement item of an earlier event. */
  reused: Set<Arrival>;
}

/** Reads each key's root, and only then the placements. */
async function lookUp(table: Table, works: KeyWork[], mayBePlaced: boolean): Promise<Map<Arrival, Found>> {
  const roots = await table.getAll(works.map(({ at }) => joinRootKey(at)));
  const found = new Map<Arrival, Found>();
  const asked: [KeyWork, Arrival, Key, 'byId' | 'byIdentity' | 'byOtherId'][] = [];
  works.forEach((work, place) => {
    const root = joinRootOf(roots[place]);
    const at = rowsKeyOf(work.at, root);
    work.root = root;
    for (const arrival of work.unplaced) {
      const { side, identity, id, otherId, within } = arrival;
      const ask = (name: string, by: (typeof asked)[number][3]) =>
        asked.push([work, arrival, placementKey(at, side, name), by]);
      const inline = foundInline(at, root, arrival);
      found.set(arrival, inline);
      if (inline.byId || inline.byIdentity) continue;
      if (id !== '' && !root.inline) ask(id, 'byId');
      if (id !== '' && !root.inline) ask(otherId, 'byOtherId');
      if (mayBePlaced && !root.inline) ask(identityUnder(at, identity), 'byIdentity');
      if (mayBePlaced && !(root.inline && within !== undefined)) ask(identity, 'byIdentity');
    }
  });
  const items = await table.getAll(asked.map(([, , key]) => key));
  asked.forEach(([work, arrival, , by], place) => {
    if (!items[place]) return;
    const { at, time, ...placement } = JSON.parse(items[place].body);
    if (by === 'byOtherId' && (time !== arrival.time || !isTwin(arrival, at))) return;
    if (by === 'byId' && !isTwin(arrival, at)) work.reused.add(arrival);
    else
      (found.get(arrival) as Found)[by === 'byOtherId' ? 'byId' : by] ??= {
        join: arrival.join,
        side: arrival.side,
        ...placement,
      };
  });
  return found;
}

async function storedText(table: Table, place: Placement): Promise<Pick<RowText, 'id' | 'json'>> {
  const { body, bytes }: Item = (await rowItems(table, place, place.index + 1).next()).value;
  return { id: (JSON.parse(body) as RowBody).id ?? '', json: Buffer.from(bytes ?? []).toString() };
}

/** New code can change an event's ID or its content. With both changed, it is taken for another event. */
function isAnothers(arrival: Arrival, text: Pick<RowText, 'id' | 'json'>): boolean {
  const { id } = text;
  const { time, event } = rowIn(text);
  const isComparable = id !== '' && id.slice(ID_HASH_LENGTH) === arrival.id.slice(ID_HASH_LENGTH);
  return isComparable && !hasIdOf(arrival, { id, time }) && !isDeepStrictEqual(event, rowIn(arrival).event);
}

/** Moves the arrivals that have a place to `placements`. One that only reads may have other IDs, and so goes by identity. */
export async function findPlaces(table: Table, works: KeyWork[], access: FactAccess): Promise<void> {
  const found = await lookUp(table, works, access !== 'write-first');
  const moved = new Set<Arrival>();
  for (const [arrival, { byId, byIdentity, text }] of access === 'read-only' ? [] : found)
    if (arrival.id !== '' && !byId && byIdentity && isAnothers(arrival, text ?? (await storedText(table, byIdentity))))
      moved.add(arrival);
  for (const work of works) {
    work.unplaced = work.unplaced.flatMap((arrival) => {
      if (moved.has(arrival)) return { ...arrival, identity: `${arrival.identity}+${arrival.id}` };
      const { byId, byIdentity } = found.get(arrival) as Found;
      const place = byId ?? byIdentity;
      if (place) work.placements.push(place);
      return place ? [] : arrival;
    });
  }
  if (moved.size > 0) await findPlaces(table, works, 'read-first');
}
