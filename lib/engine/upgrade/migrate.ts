/**
 * Takes a table of format 1 or 2 away from the code that wrote it.
 *
 * - `format` is raised first, so old code refuses to start. Nothing of this format uses the table until the last swap.
 * - Old code that is running has cached the pipeline item, so only the head and its cursor stop it. The head is
 *   rewritten first, so that no lane is listed after that. Then every cursor is, retired ones too.
 * - It may die anywhere, or race another.
 */

import { UnavailableError } from '../../define/errors.ts';
import { FORMAT, isMarked } from '../log/format.ts';
import { decodeHead, HEAD_KEY } from '../log/head.ts';
import { entryWrite } from '../log/journal.ts';
import { loadCursorItems, retiredLanes } from '../log/lanes.ts';
import { isMigrated, PIPELINE_KEY, pipelineWrite } from '../log/pipeline-item.ts';
import type { StorePorts } from '../ports/ports.ts';
import type { Item, Key, Store } from '../ports/store.ts';
import { AGAIN, retryUntil } from '../storage/retry.ts';
import type { Table } from '../storage/table.ts';
import { concurrently, swapOf, tableOf } from '../storage/table.ts';
import { converted, convertedFinals, FINALS_KEY, importedReach, migratedItems, migration } from './convert.ts';
import { oldPipelineItem } from './earlier.ts';
import { isOldEntry, repacked } from './entries.ts';

async function lanesOf(table: Table, item: Item, head: Item | undefined): Promise<string[]> {
  const listed = head
    ? decodeHead(isMarked(head) ? head : converted(head, 0).item).lanes.keys()
    : oldPipelineItem(item).upgrade?.lanes;
  return [...new Set([...(listed ?? []), ...(await retiredLanes(table))])];
}

/** An old commit can always get in first, so each item has its own tries. */
function fence(table: Table, first: Item, reach: number | null = null): Promise<Item> {
  let item = first;
  return retryUntil(table.clock, `fence ${item.pk}`, async () => {
    if (isMarked(item)) return item;
    const write = converted(item, table.clock.now(), reach);
    if (await table.put(write)) return write.item;
    item = (await table.get(item)) as Item;
    return AGAIN;
  });
}

/** Takes the next step from this very pipeline item. Its caller reads the item again, until it is migrated. */
export async function migrate(table: Table, item: Item): Promise<void> {
  const old = JSON.parse(item.body);
  if (old.restore?.done === false)
    throw new UnavailableError(
      `the table ${table.name} is being restored. Finish that with the release that began it.`,
    );
  if (old.format < FORMAT) return void (await table.put(swapOf(item, item.version + 1, { ...old, format: FORMAT })));
  const found = await table.get(HEAD_KEY);
  const head = found && (await fence(table, found));
  const cursors = await concurrently(await loadCursorItems(table, await lanesOf(table, item, head)), (one) =>
    fence(table, one, importedReach(item, table.clock.now())),
  );
  // A cursor that has lost its old body shows that another try has got to the end.
  if (cursors.some(({ bytes }) => !bytes)) return;
  const { stored, past, runs, head: first } = migration(item, cursors, table.clock.now());
  // Not with the pipeline item, whose jobs would take a head that is not visible yet for one with no lanes.
  if (!head && !(await table.transact(first))) return;
  await concurrently(runs, (run) => table.put(run));
  const finals = await table.get(FINALS_KEY);
  await table.transact([pipelineWrite(stored, {}), ...past, ...(finals ? [convertedFinals(finals, item)] : [])]);
}

/** The store as it would be if it were migrated now, to read from. */
export async function asMigrated(ports: StorePorts): Promise<Store> {
  const { store, clock } = ports;
  const table = tableOf(ports);
  const migrated = await retryUntil(clock, 'read a table of an earlier format', async () => {
    const item = await table.get(PIPELINE_KEY);
    if (!item || isMigrated(item, `the table ${table.name}`)) return undefined;
    const head = await table.get(HEAD_KEY);
    const cursors = await loadCursorItems(table, await lanesOf(table, item, head));
    if (cursors.some((one) => isMarked(one) && !one.bytes)) return AGAIN;
    return migratedItems([item, ...(head ? [head] : []), ...cursors], clock.now());
  });
  if (!migrated) return store;
  const nameOf = ({ pk, sk }: Key) => `${pk} ${sk}`;
  const own = new Map([pipelineWrite(migrated.stored, {}).item, ...migrated.items].map((item) => [nameOf(item), item]));
  const refuse = () => Promise.reject(new UnavailableError('the table is not migrated yet'));
  return {
    ...{ name: store.name, put: refuse, transact: refuse, append: refuse, delete: refuse, scan: refuse },
    get: async (key) => own.get(nameOf(key)) ?? store.get(key),
    async query(pk, range) {
      const { items, last } = await store.query(pk, range);
      const inThisFormat = async (item: Item) =>
        isOldEntry(item) ? entryWrite(...(await repacked(table, item))).item : item;
      return { items: await concurrently(items, inThisFormat), last };
    },
    async getMany(keys) {
      const others = keys.filter((key) => !own.has(nameOf(key)));
      const { items, unprocessed } = others.length > 0 ? await store.getMany(others) : { items: [], unprocessed: [] };
      return { items: [...items, ...keys.flatMap((key) => own.get(nameOf(key)) ?? [])], unprocessed };
    },
  };
}
