import { numberKey, type Shelf, shelfOf } from '../../facts/batch.ts';
import { AFTER_ALL, padded } from '../../pipeline/keys.ts';
import { pageKeys } from '../../ports/pages.ts';
import type { Item, Key, Range } from '../../ports/store.ts';
import type { Table } from '../../ports/table.ts';
import { type Cursor, changed } from '../cursor.ts';
import { gapKey } from '../gaps.ts';
import { type EntryHeader, entryKey, headerOf } from '../journal.ts';
import { changeCursor } from '../lanes.ts';
import { loadManifest, manifestKey } from '../manifest.ts';
import { loadParcel, parcelKey } from '../parcel.ts';

/** Commits made by `before` may go, except a lane's latest `spare`. */
export interface Horizon {
  before: number;
  spare: number;
}

const ENTRIES_PER_ROUND = 1000;
const KEYS_PER_ROUND = 800;

/** Deletes a range's items, except those to `keep`. False if the deadline came first. */
export async function deleteRange(
  table: Table,
  pk: string,
  range: Range,
  deadline = Number.POSITIVE_INFINITY,
  keep?: (item: Item) => boolean,
): Promise<boolean> {
  let keys: Key[] = [];
  for await (const item of table.query(pk, range)) {
    if (!keep?.(item)) keys.push({ pk, sk: item.sk });
    if (keys.length < KEYS_PER_ROUND) continue;
    await table.deleteAll(keys);
    keys = [];
    if (table.clock.now() > deadline) return false;
  }
  await table.deleteAll(keys);
  return true;
}

const partition = (shelf: Shelf, lane: string) => shelfOf(shelf, { lane, number: 0, hash: '' }).pk;
const owned = (number: number): Range => ({ from: numberKey(number), to: numberKey(number) + AFTER_ALL });

/** A parcel's pages outlive their batch's entry. Those that lost a race to it, or have no parcel, do not. */
async function deleteOrphanParcelPages(table: Table, lane: string, entries: EntryHeader[]): Promise<void> {
  const byKey = new Map(entries.map((entry) => [numberKey(entry.number), entry]));
  const live = new Set<string>();
  for (const entry of entries.filter(({ counts }) => counts.parked + counts.parkedPairs > 0)) {
    const pages = (await loadParcel(table, lane, entry.number))?.parcel.pages;
    for (const { sk } of pages ? pageKeys(shelfOf('parcelpage', entry), pages) : []) live.add(sk);
  }
  const keep = ({ sk }: Item) => live.has(sk) || !byKey.has(sk.slice(0, sk.indexOf('#')));
  for (const kind of [entries.filter(({ number }) => number > 0), entries.filter(({ number }) => number < 0)]) {
    const keys = kind.map(({ number }) => numberKey(number)).sort();
    if (keys.length > 0)
      await deleteRange(
        table,
        partition('parcelpage', lane),
        { from: keys[0], to: keys.at(-1) + AFTER_ALL },
        undefined,
        keep,
      );
  }
}

/** A redrive takes its parcel with it, and a part of a gap its fact. The manifest, which names them, goes last. */
async function deleteExtra(table: Table, lane: string, number: number): Promise<void> {
  const manifest = await loadManifest(table, lane, number);
  if (manifest?.kind === 'redrive') {
    await table.deleteAll([parcelKey(lane, manifest.parcel)]);
    await deleteRange(table, partition('parcelpage', lane), owned(manifest.parcel));
  } else if (manifest) {
    await table.deleteAll([gapKey(lane, manifest.epoch, manifest.after)]);
  }
  for (const shelf of ['pin', 'journalpage'] as const) await deleteRange(table, partition(shelf, lane), owned(number));
  await table.deleteAll([manifestKey(lane, number)]);
}

async function oldEntries(
  table: Table,
  { lane, commits, checkpointed, trimmed }: Cursor,
  { before, spare }: Horizon,
): Promise<EntryHeader[]> {
  const entries: EntryHeader[] = [];
  for await (const item of table.query(entryKey(lane, 0).pk, {
    to: padded(Math.max(trimmed, Math.min(checkpointed, commits - spare))),
    limit: 1,
  })) {
    const entry = headerOf(item);
    if (entry.commit > trimmed && entry.at > before) break;
    if (entries.push(entry) === ENTRIES_PER_ROUND) break;
  }
  return entries;
}

/**
 * Deletes the batches that are closed, checkpointed and behind the horizon, with all that they own.
 * The entries go last, so a trim that dies is taken up again by the next.
 */
export async function trim(table: Table, known: Cursor, horizon: Horizon, deadline: number): Promise<Cursor> {
  const { lane } = known;
  let cursor = known;
  for (let more = true; more && table.clock.now() <= deadline; ) {
    const entries = await oldEntries(table, cursor, horizon);
    const last = entries.at(-1);
    if (!last) break;
    // Raise the marks before deleting, so that a slow reader can tell "trimmed" from "not visible yet".
    cursor = await changeCursor(table, cursor, (now) =>
      now.trimmed < last.commit ? changed(now, { trimmed: last.commit, floor: last.floor }) : undefined,
    );
    const below = { to: numberKey(last.floor - 1) + AFTER_ALL };
    for (const pk of [manifestKey(lane, 0).pk, partition('pin', lane), partition('journalpage', lane)]) {
      if (!(await deleteRange(table, pk, below, deadline))) return cursor;
    }
    await deleteOrphanParcelPages(table, lane, entries);
    for (const { number } of entries) if (number < 0) await deleteExtra(table, lane, number);
    await table.deleteAll(entries.map(({ commit }) => entryKey(lane, commit)));
    more = entries.length === ENTRIES_PER_ROUND;
  }
  return cursor;
}
