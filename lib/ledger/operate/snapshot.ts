import { UnavailableError } from '../../errors.ts';
import { numberKey, shelfOf } from '../../facts/batch.ts';
import { CLAIM_PREFIX } from '../../facts/duplicates.ts';
import { HEAD_PREFIX, itemsUnderHead } from '../../facts/joins.ts';
import { AFTER_ALL } from '../../pipeline/keys.ts';
import { type Pages, pageKeys } from '../../ports/pages.ts';
import type { Item, Key } from '../../ports/store.ts';
import type { Table } from '../../ports/table.ts';
import { partitionsOf, windowPrefix } from '../cells.ts';
import { type Cursor, isClosed } from '../cursor.ts';
import { gapWrite } from '../gaps.ts';
import { entryItems, headerOf, TrimmedError } from '../journal.ts';
import { cursorWrite, loadCursors, RETIRED } from '../lanes.ts';
import { type Manifest, manifestsOf, manifestWrite } from '../manifest.ts';
import { openParcels, parcelWrite } from '../parcel.ts';
import { type PipelineItem, pipelineWrite, requirePipelineItem } from '../pipeline-item.ts';

// A snapshot is the items of a table that could have existed: an exact read of everything, with the
// journal's tail left unapplied. So it streams, and a restore has only to put the items back.

/** The cut could not be held. Whoever is writing the snapshot drops what it has and starts again. */
export class CutLostError extends UnavailableError {
  override name = 'CutLostError';
}

async function* pagesOf(table: Table, shelf: Key, pages: Pages | undefined): AsyncGenerator<Item> {
  for (const key of pages ? pageKeys(shelf, pages) : []) {
    const item = await table.get(key);
    if (!item) throw new TrimmedError();
    yield item;
  }
}

async function* cellItems(table: Table, stored: PipelineItem): AsyncGenerator<Item> {
  for (const series of stored.series) {
    const from = series.expired === null ? undefined : windowPrefix(series.expired);
    for (const pk of partitionsOf(series, stored.buckets)) yield* table.query(pk, { from });
  }
}

/** The parcels that were open at the cut, each claimed as it was then. */
async function* parcelItems(table: Table, cut: Cursor, open: Manifest[]): AsyncGenerator<Item> {
  let count = 0;
  for await (const { parcel, item } of openParcels(table, cut)) {
    const redrive =
      open.find((manifest) => manifest.kind === 'redrive' && manifest.parcel === parcel.number)?.number ?? null;
    yield parcelWrite({ ...parcel, redrive }, item.bytes).item;
    yield* pagesOf(table, shelfOf('parcelpage', parcel), parcel.pages);
    count += parcel.count;
  }
  if (count !== cut.parked) throw new CutLostError(`a parcel of ${cut.lane} was not visible`);
}

async function* laneItems(table: Table, before: Cursor, cut: Cursor): AsyncGenerator<Item> {
  const { lane } = cut;
  const { checkpointed } = before;
  let cells = 0;
  const inTail = new Set<number>();
  for await (const item of entryItems(table, lane, checkpointed, cut.commits)) {
    const entry = headerOf(item);
    cells += entry.cells;
    inTail.add(entry.number);
    yield item;
    yield* pagesOf(table, shelfOf('journalpage', entry), entry.pages);
  }
  if (cut.trimmed > checkpointed) throw new TrimmedError();

  // Closed batches of the stream come too: a gap can be found only between them.
  const open: Manifest[] = [];
  for await (const manifest of manifestsOf(table, cut)) {
    const closed = isClosed(cut, manifest.number);
    if (!closed) open.push(manifest);
    if (!closed || manifest.kind !== 'redrive' || inTail.has(manifest.number)) yield manifestWrite(manifest).item;
    if (manifest.kind === 'gap') yield gapWrite(manifest).item;
  }
  if (open.filter(({ number }) => number !== cut.next).length < cut.deferred.length) {
    throw new CutLostError(`a manifest of ${lane} was not visible`);
  }
  for (const manifest of open) {
    const from = numberKey(manifest.number);
    yield* table.query(shelfOf('pin', manifest).pk, { from, to: from + AFTER_ALL });
  }
  yield* parcelItems(table, cut, open);
  const tail: Cursor['tail'] = checkpointed < cut.commits ? [cells, table.clock.now()] : null;
  yield cursorWrite({ ...cut, checkpointed, trimmed: checkpointed, tail }).item;
}

async function* allItems(table: Table): AsyncGenerator<Item> {
  const first = await requirePipelineItem(table);
  const retired: Item[] = [];
  for await (const item of table.query(RETIRED)) retired.push(item);
  const lanes = [...new Set([...first.lanes, ...retired.map(({ sk }) => sk)])];
  const before = await loadCursors(table, lanes);
  // Read again, since a series that was checkpointed by those cursors is listed by now.
  yield* cellItems(table, await requirePipelineItem(table));

  // Taken before the cut, so that all that it calls final or sent is in the cut.
  const stored = await requirePipelineItem(table);
  const cut = await loadCursors(table, lanes);
  const last = await requirePipelineItem(table);
  if (last.generation !== first.generation) throw new CutLostError("the pipeline's shards changed");
  if (last.series.length !== stored.series.length) throw new CutLostError("the pipeline's metrics changed");
  for (const [at, cursor] of cut.entries()) yield* laneItems(table, before[at] ?? cursor, cursor);
  yield* retired;

  // An event claims its ID before it takes its place in a join, so with the IDs last, no row lacks its claim.
  for await (const head of table.scan(HEAD_PREFIX)) yield* itemsUnderHead(table, head);
  yield* table.scan(CLAIM_PREFIX);
  const series = stored.series.map((one) => ({ ...one, purged: null }));
  yield pipelineWrite(stored, { series, restore: null }).item;
}

/** It writes nothing to the table, and no writer waits for it. The pipeline item comes last. */
export async function* snapshotItems(table: Table): AsyncGenerator<Item> {
  try {
    yield* allItems(table);
  } catch (error) {
    throw error instanceof TrimmedError ? new CutLostError('the journal was trimmed past the cut') : error;
  }
}
