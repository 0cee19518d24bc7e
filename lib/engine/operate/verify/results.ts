/**
 * Holds the stored results against the journal.
 *
 * - A row that no trimmed entry can have touched must be exactly what the journal gives.
 * - Any other must hold at least what the journal gives, as far as its aggregate can tell, unless a trimmed
 *   entry of a void can have taken from it.
 * - What a job has taken out is held against its commits after that job. A row with one from during it is not compared.
 * - Every page must be whole, whatever the journal covers.
 */

import type { Json } from '../../../define/aggregates/aggregate.ts';
import { aggregates, holdsMembers } from '../../../define/aggregates/index.ts';
import type { CommitRange } from '../../log/generation.ts';
import type { Entry } from '../../log/journal.ts';
import { restartIfTrimmed, TrimmedError } from '../../log/journal.ts';
import type { JournalCache } from '../../log/journal-cache.ts';
import { createJournalCache, visitEntries } from '../../log/journal-cache.ts';
import { VOID_LANE } from '../../log/lane-names.ts';
import { loadCursor, loadCursors, retiredLanes } from '../../log/lanes.ts';
import type { Overview } from '../../log/overview.ts';
import { loadResultsOverview } from '../../log/overview.ts';
import { loadPipelineItem, requirePipelineItem } from '../../log/pipeline-item.ts';
import type { Series } from '../../log/series.ts';
import type { Cut } from '../../read/exact-read.ts';
import { cursorsAfter, readExactly } from '../../read/exact-read.ts';
import { stateFaults } from '../../state/kinds.ts';
import type { Change } from '../../state/results/changes.ts';
import { Changes, changedRow, resultOf, sameState, statesOf } from '../../state/results/changes.ts';
import { inRange, rowRangeOf } from '../../state/results/range.ts';
import type { StoredRow } from '../../state/results/rows.ts';
import { bucketsOf, keyOf } from '../../state/results/rows.ts';
import type { GatheredSlice, Slice } from '../../state/results/slices.ts';
import { gatherSlices, sliceName } from '../../state/results/slices.ts';
import type { Table } from '../../storage/table.ts';
import { concurrently } from '../../storage/table.ts';
import type { LaneScope } from './audit.ts';
import type { RemainingJournal } from './remaining.ts';
import { remainingJournal } from './remaining.ts';

/** Rows that are gathered from the journal in one pass over it, and rows that are read at once. */
const ROWS_PER_PASS = 1_000_000;
const ROWS_PER_READ = 100_000;

/** The rows that were compared before it stand. */
export class JobUnderWayError extends Error {
  override name = 'JobUnderWayError';
  override message = 'a job is changing the results. Run this again once "shardtally status" lists none';
}

export interface ResultsAudit {
  table: Table;
  /** The commits that these leave out are taken for trimmed. */
  scopes: Map<string, LaneScope>;
  /** Called for each row that was compared. */
  checked(wholly: boolean): void;
  fault(detail: string): void;
}

/** The journal as one pass read it. */
interface Coverage {
  commits: Map<string, number>;
  /** The head's `listing` then. */
  listing: number;
  remaining: RemainingJournal;
  jobsRecorded: number;
  /** Windows that start after this have all of their entries. Undefined if nothing has been trimmed at all. */
  trimmedReach?: number;
  /** The same, of the voids' lane alone. */
  voidedReach?: number;
}

/** From each lane's first entry that is not trimmed. A cursor is read just before its lane, since trimming goes on. */
async function readWholeJournal(
  { table, scopes }: ResultsAudit,
  cut: Cut,
  coverage: Coverage,
  visit: (entry: Entry) => void,
) {
  const { head } = cut;
  const upTo = new Map(cut.cursors.map(({ lane, commits }) => [lane, commits]));
  await concurrently(new Set([...head.lanes.keys(), ...(await retiredLanes(table))]), async (lane) => {
    const { trimmed, trimmedReach, commits } = await loadCursor(table, lane);
    const from = Math.max(trimmed, scopes.get(lane)?.after ?? 0);
    const reach = Math.max(...[trimmedReach, scopes.get(lane)?.reach].map((one) => one ?? Number.NEGATIVE_INFINITY));
    if (from > 0) coverage.trimmedReach = Math.max(reach, coverage.trimmedReach ?? reach);
    if (from > 0 && lane === VOID_LANE) coverage.voidedReach = reach;
    if (!upTo.has(lane) && commits > trimmed) throw new TrimmedError();
    const to = Math.max(from, upTo.get(lane) ?? 0);
    coverage.commits.set(lane, to);
    await visitEntries(table, [[lane, { from, to }]], (entry) => visit(coverage.remaining.of(entry)));
  });
}

/** Whether a state can be the journal's, with more added. */
function holds(series: Series, stored: Json | undefined, journal: Json | undefined): boolean {
  if (journal === undefined || stored === undefined) return journal === undefined;
  if (series.type === 'count' || holdsMembers(series)) return Number(stored) >= Number(journal);
  const { idempotent, merge, decode, encode } = aggregates[series.type];
  return !idempotent || sameState(encode(merge(decode(stored), decode(journal))), stored);
}

function compare(
  audit: ResultsAudit,
  series: Series,
  { trimmedReach, voidedReach }: Coverage,
  row?: StoredRow,
  change?: Change,
): void {
  const expected = change && changedRow(series, undefined, { ...change, ...statesOf(change) });
  const { span } = (row ?? expected) as StoredRow;
  const isPast = (reach?: number) => reach === undefined || (span !== null && span.start > reach);
  const wholly = isPast(trimmedReach);
  if (!isPast(voidedReach) || (!wholly && !expected)) return;
  // A member that the journal has only as late may have come on time in a trimmed entry.
  const parts = !wholly && change?.members ? (['value'] as const) : (['value', 'late'] as const);
  const agrees = (part: 'value' | 'late') =>
    wholly ? sameState(row?.[part], expected?.[part]) : holds(series, row?.[part], expected?.[part]);
  audit.checked(wholly);
  if (row && parts.every(agrees)) return;
  const text = (one?: StoredRow) =>
    one
      ? `${resultOf(series, one.value) ?? 'nothing'}${one.late === undefined ? '' : ` and ${resultOf(series, one.late)} late`}`
      : 'no row';
  const where = `${JSON.stringify(keyOf((row ?? expected) as StoredRow))}${span ? ` at ${new Date(span.start).toISOString()}` : ''}`;
  audit.fault(
    `metric ${JSON.stringify(series.metric)} has ${text(row)} for ${where}, and the journal gives ${wholly ? '' : 'at least '}${text(expected)}`,
  );
}

/** A read holds all of a retired lane, and names none of it. If one has commits that the pass lacks, it starts again. */
async function requireRetiredGathered(table: Table, read: Map<string, number>, gathered: Map<string, number>) {
  const unnamed = (await retiredLanes(table)).filter((lane) => !read.has(lane));
  const cursors = await loadCursors(table, unnamed);
  if (cursors.some(({ lane, commits }) => commits > (gathered.get(lane) ?? 0))) throw new TrimmedError();
}

/** Reads a slice exactly, brings the journal's side up to the same cut, and compares them row by row. */
async function checkSlice(
  audit: ResultsAudit,
  cache: JournalCache,
  coverage: Coverage,
  slice: GatheredSlice,
): Promise<void> {
  const { table } = audit;
  const { bucket, changes } = slice;
  const { remaining } = coverage;
  const gathered = new Map(coverage.commits);
  for (let after: string | undefined, more = true; more; ) {
    const { found, range, buckets, listing } = await restartIfTrimmed(table, 'read the results', async () => {
      const overview = (await loadResultsOverview(table)) as Overview;
      const { buckets, series: all } = overview.stored;
      const range = rowRangeOf(
        { series: all.find(({ id }) => id === slice.series.id) ?? slice.series, prefix: [], bucket, after },
        buckets,
      );
      const found = await readExactly({ ...overview, table, cache, ranges: [range], limit: ROWS_PER_READ });
      return { found, range, buckets, listing: overview.head.listing };
    });
    if (listing !== coverage.listing) await requireRetiredGathered(table, found.commits, gathered);
    const newer = [...found.commits].map(([lane, to]): [string, CommitRange] => [
      lane,
      { from: gathered.get(lane) ?? 0, to },
    ]);
    await visitEntries(table, newer, (entry) => changes.addInRange(remaining.of(entry), range, buckets), cache);
    for (const [lane, commits] of found.commits) gathered.set(lane, commits);

    ({ more } = found);
    after = found.rows.at(-1)?.name;
    const read = more ? { ...range, to: after as string } : range;
    const wasRead = ({ name }: Change) => name >= found.firstLive && inRange(read, name);
    const journal = new Map(changes.sorted().flatMap((change) => (wasRead(change) ? [[change.name, change]] : [])));
    if ((await requirePipelineItem(table)).jobsRecorded !== coverage.jobsRecorded) throw new JobUnderWayError();
    const rows = new Map(found.rows.map((row) => [row.name, row]));
    for (const name of new Set([...rows.keys(), ...journal.keys()]))
      if (!remaining.doubted.has(range.series.id + name))
        compare(audit, range.series, coverage, rows.get(name), journal.get(name));
  }
}

export async function checkResults(audit: ResultsAudit): Promise<void> {
  const { table } = audit;
  const cache = createJournalCache();
  const checked = new Set<string>();
  const damaged = new Set<string>();
  const first = await loadPipelineItem(table);
  for await (const { series, detail } of first ? stateFaults(table, first) : []) {
    damaged.add(series.id);
    audit.fault(`metric ${JSON.stringify(series.metric)}: ${detail}`);
  }
  const wanted = (slice: Slice) => !checked.has(sliceName(slice)) && !damaged.has(slice.series.id);

  for (let complete = !first; !complete; ) {
    complete = await restartIfTrimmed(table, 'read the journal', async () => {
      const { head } = (await loadResultsOverview(table)) as Overview;
      const cursors = await cursorsAfter(table, head);
      // Read after the cursors, so that it lists every series that they have committed.
      const stored = await requirePipelineItem(table);
      if (stored.jobs.length > 0) throw new JobUnderWayError();
      const { jobsRecorded } = stored;
      const remaining = await remainingJournal(table, stored);
      const coverage: Coverage = { commits: new Map(), listing: head.listing, remaining, jobsRecorded };
      const pass = await gatherSlices(stored, wanted, { mostRows: ROWS_PER_PASS }, (visit) =>
        readWholeJournal(audit, { stored, head, cursors }, coverage, visit),
      );
      const check = async (slice: GatheredSlice) => {
        await checkSlice(audit, cache, coverage, slice);
        checked.add(sliceName(slice));
      };
      for (const slice of pass.slices) await check(slice);
      // A slice that the journal does not touch must have no row that the journal covers.
      for (const series of pass.complete ? stored.series : []) {
        for (const bucket of bucketsOf(series, stored.buckets)) {
          if (wanted({ series, bucket })) await check({ series, bucket, changes: new Changes(series) });
        }
      }
      return pass.complete;
    });
  }
}
