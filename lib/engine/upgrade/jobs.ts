/**
 * The two jobs that a migration lists. The first closes the results, and does only what reads must wait for.
 * The second rewrites the rest of the journal, and deletes the old cells.
 */

import pMap from 'p-map';
import type { JobKind, Part } from '../fold/job-work.ts';
import { sliceWorkOf } from '../fold/job-work.ts';
import { markDone } from '../fold/open.ts';
import { tuningOf } from '../fold/work.ts';
import { loadJobRecords, noteEnd } from '../log/actions.ts';
import type { Cursor } from '../log/cursor.ts';
import { withReach } from '../log/cursor.ts';
import type { Generation } from '../log/generation.ts';
import { generationWrite, requireGeneration } from '../log/generation.ts';
import { DAWN_OF_TIME } from '../log/intervals.ts';
import { createJournalCache } from '../log/journal-cache.ts';
import { changeCursor, everyCursor } from '../log/lanes.ts';
import type { Series } from '../log/series.ts';
import { storedRowsBackwards } from '../state/results/read-pages.ts';
import { bucketsOf } from '../state/results/rows.ts';
import { isOverdue } from '../state/results/slices.ts';
import { firstRows } from '../storage/sorted.ts';
import { concurrently, deleteRange } from '../storage/table.ts';
import { cellPartition } from './cells.ts';
import { rewriteEntries } from './entries.ts';
import { importSlice } from './import.ts';

export interface Upgrading {
  /** The series whose results are in cells, or were and have not all been deleted. */
  cells: Pick<Series, 'id' | 'keyParts'>[];
}

/** Each holds its own rows, and several lanes' old cells for each. */
const IMPORTS_AT_ONCE = 4;
/** Folded entries that are rewritten early, since `batches` and the live page show the latest. */
const ENTRIES_SHOWN = 100;

const importSeries =
  (id: string): Part =>
  async (work) => {
    const { table, head, stored } = work;
    const series = stored.series.find((one) => one.id === id);
    if (head.done > 0 || !series) return true;
    const { buckets } = stored;
    const old = { table, buckets, cache: createJournalCache(), tail: (await requireGeneration(table, 1)).lanes };
    const [writing, round] = [sliceWorkOf(work, 1), Math.ceil(tuningOf(work).workerRows / 16)];
    const fill = async (bucket: number) => !isOverdue(writing) && importSlice(writing, old, { series, bucket }, round);
    return (await pMap(bucketsOf(series, buckets), fill, { concurrency: IMPORTS_AT_ONCE })).every(Boolean);
  };

/** The migration could only guess how far the windows in the cells reach. */
const endImport: Part = async ({ table, head, stored }) => {
  let reach = DAWN_OF_TIME;
  for (const series of stored.series) {
    const [newest] = (await firstRows(storedRowsBackwards(table, series, stored.buckets), 1)).rows;
    reach = Math.max(reach, newest?.span?.start ?? reach);
  }
  const raised = (cursor: Cursor) =>
    reach > (cursor.trimmedReach ?? DAWN_OF_TIME) ? withReach(cursor, reach) : undefined;
  await concurrently(await everyCursor(table), (cursor) => changeCursor(table, cursor, raised));
  if (head.done === 0) await markDone(table, await requireGeneration(table, 1));
  return true;
};

/** Format 2 has an erasure's generation in `erases`, and does not record where one ended. */
const adoptErasures: Part = async ({ table, head, stored }) => {
  const open = head.opened > head.done ? await requireGeneration(table, head.done + 1) : undefined;
  const { erases, ...generation } = (open ?? {}) as Generation & { erases?: { id: string; series: string } };
  const task = stored.jobs.find(({ id }) => id === erases?.id)?.task as { places: [string, number][] } | undefined;
  // A snapshot can list the generations of one that had ended before its pages were read. The fold passes over those.
  const job = erases && task && { ...erases, at: new Map(task.places).get(erases.series) ?? 0 };
  if (job) await table.put({ ...generationWrite({ ...generation, job }), expect: 0 });
  // One with `places` is of this format, and may have been listed since `stored` was read.
  for (const record of await loadJobRecords(table, stored))
    if (record.type === 'erase' && !record.places && !stored.jobs.some(({ id }) => id === record.id))
      await noteEnd(table, record);
  return true;
};

export const upgrading: JobKind<Upgrading> = {
  partsOf: ({ cells }) => [
    rewriteEntries((head, { lane, commits }) => (head.lanes.get(lane)?.commits ?? commits) - ENTRIES_SHOWN),
    ...cells.map(({ id }) => importSeries(id)),
    ...(cells.length > 0 ? [endImport] : []),
    adoptErasures,
  ],
};

const deleteCells =
  (series: Upgrading['cells'][number]): Part =>
  async ({ table, stored, deadline }) => {
    for (const bucket of bucketsOf(series, stored.buckets))
      if (!(await deleteRange(table, cellPartition(series, bucket), {}, deadline))) return false;
    return true;
  };

export const tidying: JobKind<Upgrading> = {
  partsOf: ({ cells }) => [rewriteEntries(() => 0), ...cells.map(deleteCells)],
};
