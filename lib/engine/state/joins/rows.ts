/**
 * Reads the rows of a join.
 *
 * - A row never changes, so a cached one is always right.
 * - A row that its root counts and that is missing is not visible yet. It is never skipped.
 */

import { LRUCache } from 'lru-cache';
import { padded } from '../../../define/keys.ts';
import { JOIN_CACHE_BYTES } from '../../../define/limits/protocol.ts';
import type { JoinKey, Side } from '../../../define/pipeline/join.ts';
import type { Seen } from '../../../define/pipeline/measure.ts';
import type { Item, Key } from '../../ports/store.ts';
import { AGAIN, retryUntil } from '../../storage/retry.ts';
import type { Table } from '../../storage/table.ts';
import { decodeValue } from '../values.ts';

/** An event as a join keeps it. */
export type JoinRow = Seen;

export interface RowAddress extends JoinKey {
  side: Side;
  /** Its place among its side's rows, from 0. */
  index: number;
}

/** Rows never change, so a cached one is always right. */
export type RowCache = LRUCache<string, JoinRow>;

/** About what a decoded row holds beyond its text. */
const ROW_OVERHEAD_BYTES = 200;
const ROWS_PER_READ = 1000;

export function createRowCache(): RowCache {
  return new LRUCache({ maxSize: JOIN_CACHE_BYTES });
}

export function rowKey({ join, key, side, index }: RowAddress): Key {
  return { pk: `row#${join}#${key}`, sk: `${side}#${padded(index)}` };
}

const nameOf = ({ pk, sk }: Key) => pk + sk;

export function remember(cache: RowCache, item: Item): JoinRow {
  const json = Buffer.from(item.bytes ?? []).toString();
  const row = decodeValue(json) as JoinRow;
  cache.set(nameOf(item), row, { size: json.length + ROW_OVERHEAD_BYTES });
  return row;
}

/** The stored items of rows `from.index` up to `end`. The root says that they exist, so a hole is read again. */
export async function* rowItems(table: Table, from: RowAddress, end: number): AsyncGenerator<Item> {
  const keyAt = (index: number) => rowKey({ ...from, index });
  for (let index = from.index; index < end; ) {
    const items = await retryUntil(table.clock, `read the rows of join "${from.join}"`, async () => {
      const { pk, sk } = keyAt(index);
      const run: Item[] = [];
      let bytes = 0;
      for await (const item of table.query(pk, { from: sk, to: keyAt(Math.min(end, index + ROWS_PER_READ) - 1).sk })) {
        if (item.sk !== keyAt(index + run.length).sk) break;
        run.push(item);
        bytes += item.bytes?.length ?? 0;
        if (bytes > JOIN_CACHE_BYTES / 4) break;
      }
      return run.length > 0 ? run : AGAIN;
    });
    yield* items;
    index += items.length;
  }
}

/** Calls `visit` with rows `from.index` up to `end`, in order and in bounded memory. */
export async function visitRows(
  table: Table,
  cache: RowCache,
  from: RowAddress,
  end: number,
  visit: (row: JoinRow, index: number) => void,
): Promise<void> {
  let { index } = from;
  for (; index < end; index++) {
    const row = cache.get(nameOf(rowKey({ ...from, index })));
    if (!row) break;
    visit(row, index);
  }
  if (index >= end) return;
  for await (const item of rowItems(table, { ...from, index }, end)) visit(remember(cache, item), index++);
}

export async function loadRow(table: Table, cache: RowCache, address: RowAddress): Promise<JoinRow> {
  const key = rowKey(address);
  return (
    cache.get(nameOf(key)) ??
    remember(cache, await retryUntil(table.clock, 'read a row of a join', async () => (await table.get(key)) ?? AGAIN))
  );
}
