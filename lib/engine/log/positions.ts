/**
 * A follower's position: how far it has got.
 *
 * - It is stored before the follower's first deployment is current, and rises only after the work is done.
 * - A follower of the deployed definition holds back the trimming of the entries after its position.
 * - It is never deleted, since a rollback can bring its follower back. A follower that was dropped holds nothing back,
 *   and so goes on after what has been trimmed if it returns.
 */

import type { Item, Key, Write } from '../ports/store.ts';
import { unzipJson, zipJson } from '../storage/chunks.ts';
import { AGAIN, retryUntil } from '../storage/retry.ts';
import { concurrently, swapOf, type Table } from '../storage/table.ts';
import type { Cursor } from './cursor.ts';
import { anyBody, marked } from './format.ts';
import { loadHead } from './head.ts';

/** The commits of a lane that are done, and the calls that are of the next. */
export type Place = [commits: number, calls: number];

/** A key that an alert or a sink has passed, and whose rows it has yet to look at. */
export interface KeyAside {
  hash: string;
  bucket: number;
  /** The least and the greatest start of those rows' windows. */
  from: number;
  to: number;
  /** When the earliest of them was due. */
  since: number;
  /** When it first failed, and when it is next tried. */
  failedAt: number;
  retryAt: number;
  /** Of the run that last added to it. */
  run: string;
}

/** A look that settles one debt settles no other, such as the same rows' for later commits. */
export const debtOf = ({ hash, from, to, run }: KeyAside) => `${hash} ${from} ${to} ${run}`;

export interface Position {
  name: string;
  version: number;
  /** For a follower of the journal. */
  lanes: Map<string, Place>;
  /** For an alert or a sink that ran out of time: the commits that it was working up to, and a hash of the last row that it had done. */
  round: { to: [lane: string, commits: number][]; after: string } | null;
  aside: KeyAside[];
  /** For a sink: the last of its rows that it has been through, and the last review that this allows for. */
  scan?: { review: number; after: string };
  /** How many times smaller than usual its calls are, for each part of its work. */
  shrunk: Record<string, number>;
  /** For `onFinal`, by series: it has had every window that starts before this. A sink has one such mark. */
  windows: Record<string, number>;
  /** A run has been asked for, and may go on until then. It only spares repeats: any number of runs at once are right. */
  busyUntil: number | null;
  /** When work was found due that has not all been done since. */
  dueSince: number | null;
  /** When a run last got through all that it found. */
  caughtUpAt?: number;
  /** Why its last run failed. */
  trouble: { step: string; cause: string; at: number } | null;
}

const PARTITION = 'follower';

const keyOf = (name: string): Key => ({ pk: PARTITION, sk: name });

function firstPosition(name: string): Position {
  return {
    name,
    version: 0,
    lanes: new Map(),
    round: null,
    aside: [],
    shrunk: {},
    windows: {},
    busyUntil: null,
    dueSince: null,
    trouble: null,
  };
}

/** The compare-and-swap from `position` to a changed copy of it. An earlier release would write it back without its keys aside. */
export function positionWrite(position: Position, changes: Partial<Position>): Write {
  const { name, version, lanes, round, aside, ...body } = { ...position, ...changes };
  return marked(swapOf(keyOf(name), version + 1, body, zipJson([[...lanes], round, aside])));
}

function positionOf(item: Item): Position {
  const { sk: name, version, bytes } = item;
  const [lanes, round, aside = []] = unzipJson<[[string, Place][], Position['round'], KeyAside[]?]>(
    bytes,
    `the position of ${name}`,
  );
  return { shrunk: {}, ...anyBody(item), name, version, lanes: new Map(lanes), round, aside };
}

export async function loadPositions(table: Table, names: string[]): Promise<Position[]> {
  const items = await table.getAll(names.map(keyOf));
  return items.map((item, at) => (item ? positionOf(item) : firstPosition(names[at] as string)));
}

/** The position of `onFinal`. */
export async function finalsOf(table: Table): Promise<Position> {
  return (await loadPositions(table, ['onFinal']))[0] as Position;
}

/** Every position that is stored, those of dropped followers too. */
export async function allPositions(table: Table): Promise<Position[]> {
  const positions: Position[] = [];
  for await (const item of table.query(PARTITION)) positions.push(positionOf(item));
  return positions;
}

/** Swaps in what `change` makes of the position, reading it afresh after each loss, until `change` asks for nothing. */
export function changePosition(
  table: Table,
  known: Position,
  change: (position: Position) => Partial<Position> | undefined,
): Promise<Position> {
  let position = known;
  return retryUntil(table.clock, `update the position of ${known.name}`, async () => {
    const changes = change(position);
    if (!changes) return position;
    if (await table.put(positionWrite(position, changes)))
      return { ...position, ...changes, version: position.version + 1 };
    position = (await loadPositions(table, [known.name]))[0] as Position;
    return AGAIN;
  });
}

/**
 * Gives each follower that has no position one at the folded commits, which came before any of its code's. An alert
 * whose metric gets another series goes on from where it was among the `earlier` followers.
 */
export async function startFollowers(table: Table, names: string[], earlier: string[]): Promise<void> {
  const fresh = (await loadPositions(table, names)).filter(({ version }) => version === 0);
  if (fresh.length === 0) return;
  const before = await loadPositions(table, earlier);
  const { lanes: listed } = await loadHead(table);
  const folded = new Map([...listed].map(([lane, { commits }]): [string, Place] => [lane, [commits, 0]]));
  await concurrently(fresh, (position) => {
    const { lanes = folded, aside = [] } = before.find(({ name }) => titleOf(name) === titleOf(position.name)) ?? {};
    return table.put(positionWrite(position, { lanes, aside }));
  });
}

/** A follower's name for people. */
export function titleOf(name: string): string {
  return name.split('#', 2).join(' ');
}

/** `onFinal` follows the published watermark, and needs no entry. */
export function followsJournal({ name }: Position): boolean {
  return name !== 'onFinal';
}

/** A lane that it does not name is new, or retired with all of its entries trimmed. */
export function placeIn({ lanes }: Position, { lane, trimmed }: Cursor): Place {
  const place = lanes.get(lane);
  return place && place[0] >= trimmed ? place : [trimmed, 0];
}

/** Whether the lane still has every entry that the follower has yet to have. */
export function isWholeFor({ lanes }: Position, { lane, trimmed }: Cursor): boolean {
  return (lanes.get(lane)?.[0] ?? 0) >= trimmed;
}

/** The commits of a lane that every one of these followers is done with. */
export function followedIn(positions: Position[], cursor: Cursor): number {
  return Math.min(cursor.commits, ...positions.filter(followsJournal).map((one) => placeIn(one, cursor)[0]));
}

/** The one that allows for the later review, or else has got further. */
export function laterScan(a: Position['scan'], b: Position['scan']): Position['scan'] {
  if (!a || !b) return a ?? b;
  return (a.review === b.review ? a.after > b.after : a.review > b.review) ? a : b;
}

/** The later of the two places in each lane. */
export function laterPlaces(a: Position['lanes'], b: Position['lanes']): Position['lanes'] {
  const lanes = new Map(a);
  for (const [lane, place] of b) {
    const [commits, calls] = lanes.get(lane) ?? [-1, 0];
    if (place[0] > commits || (place[0] === commits && place[1] > calls)) lanes.set(lane, place);
  }
  return lanes;
}
