/**
 * Deletes a series that the definition no longer has.
 *
 * - It leaves the pipeline item's list before anything is deleted, and its ID is never used again.
 * - Its items are deleted only once no generation that may know it is open.
 * - No hook loses a row by it. `onFinal` and the sinks must have had them all, and `onCommit` gets its own from the journal, by the job's record.
 * - Nor does a sink lose the late events that a correction leaves to it. The previous description may have
 *   such a correction, and so no longer passes the check untried.
 */

import { UsageError } from '../../define/errors.ts';
import { MAX_DROPPED } from '../../define/limits/protocol.ts';
import { addsUp, isSink } from '../../define/pipeline/hooks.ts';
import type { JobKind, Order } from '../fold/job-work.ts';
import { reachCut } from '../fold/job-work.ts';
import { currentSeries, lacksIn } from '../log/coverage.ts';
import { loadHead } from '../log/head.ts';
import { common, isoOf, meet, onwards } from '../log/intervals.ts';
import { readJournal } from '../log/journal.ts';
import { isShardLane, VOID_LANE } from '../log/lane-names.ts';
import { loadCursors } from '../log/lanes.ts';
import { isPeer, sentBefore, unsent } from '../log/owed.ts';
import type { PipelineItem, SinkRecord } from '../log/pipeline-item.ts';
import type { Position } from '../log/positions.ts';
import { finalsOf, loadPositions, placeIn, titleOf } from '../log/positions.ts';
import type { Series } from '../log/series.ts';
import { isBeingFilled, scannedBefore, sinksWithout, windowsCutOff } from '../log/sums.ts';
import { END_OF_TIME, isEndOfTime } from '../log/watermark.ts';
import { startsOf } from '../read/chain.ts';
import { readRows } from '../read/rows.ts';
import { trimWindowState } from '../state/kinds.ts';
import type { Table } from '../storage/table.ts';

/** Whether `onFinal` has yet to get some of its rows. While its metric goes on, more can still come. */
async function owesFinals(table: Table, stored: PipelineItem, series: Series): Promise<boolean> {
  if (!stored.followers.includes('onFinal')) return false;
  // A rollback stops that backfill, and must find the windows that it takes back.
  if (series.window && stored.series.some((one) => isPeer(one, series) && lacksIn(one, 'filling').length > 0))
    return true;
  const from = sentBefore(await finalsOf(table), series);
  if (isEndOfTime(from)) return false;
  if (currentSeries(stored, series.metric)) return true;
  for (const windows of common(unsent(series), onwards(from))) {
    const scope = () => ({ series, alone: true, prefix: [], ...startsOf(windows) });
    if ((await readRows(table, scope, { exact: true, limit: 1 })).rows.length > 0) return true;
  }
  return false;
}

/** Whether a sink of its metric has yet to get through some of its rows, or some commit that changed them. A void that waits may still make one. */
async function owesAmounts(table: Table, stored: PipelineItem, series: Series, position: Position): Promise<boolean> {
  const { id, metric, rowsBefore = END_OF_TIME } = series;
  const scanned = scannedBefore(stored, position);
  if (position.aside.length > 0 || isBeingFilled(stored, metric) || scanned < rowsBefore) return true;
  if (stored.jobs.some(({ type }) => type === 'void')) return true;
  const lanes = [...(await loadHead(table)).lanes.keys()].filter((lane) => isShardLane(lane) || lane === VOID_LANE);
  for (const cursor of await loadCursors(table, lanes))
    for await (const { deltas } of readJournal(table, cursor.lane, placeIn(position, cursor)[0], cursor.commits))
      if (deltas.windows.some((one) => one.series === id)) return true;
  return false;
}

export async function seriesToDrop(table: Table, stored: PipelineItem, id: string): Promise<Series> {
  const series = stored.series.find((one) => one.id === id);
  if (!series) {
    const past = stored.series.filter(({ current }) => !current).map((one) => `${one.id} (${one.metric})`);
    const fault = stored.dropped.includes(id) ? 'has been dropped already' : 'is no series of this pipeline';
    throw new UsageError(`${JSON.stringify(id)} ${fault}. Past series: ${past.join(', ') || 'none'}.`);
  }
  const name = `series ${id} of metric "${series.metric}"`;
  if (series.current) throw new UsageError(`${name} is deployed. Take it out of the pipeline, and deploy that first.`);
  if (await owesFinals(table, stored, series))
    throw new UsageError(
      `"onFinal" has yet to get some windows of ${name}, which would be lost. Drop it once they have closed and been sent.`,
    );
  const sinks = stored.followers.filter((one) => isSink(one) && stored.watched[one] === series.metric);
  const rest = { series: stored.series.filter((one) => one !== series) };
  for (const position of addsUp(series) ? await loadPositions(table, sinks) : []) {
    if (series.feeds && meet(windowsCutOff(rest, stored.sinks?.[position.name] as SinkRecord), [series.feeds]))
      throw new UsageError(
        `${titleOf(position.name)} would never get an event that is dated before ${isoOf(series.feeds[1])}, since those go to ${name}. First correct the metric with a "since" from before its first event.`,
      );
    if (await owesAmounts(table, stored, series, position))
      throw new UsageError(
        `${titleOf(position.name)} has yet to send some rows of ${name}, which would be lost. Drop it once they have closed and been sent.`,
      );
  }
  if (stored.dropped.length >= MAX_DROPPED) throw new UsageError(`a table can drop at most ${MAX_DROPPED} series`);
  return series;
}

export async function dropOrder(table: Table, stored: PipelineItem, id: string): Promise<Order> {
  const series = await seriesToDrop(table, stored, id);
  const { metric, type, q, level, keyParts } = series;
  const hasSink = Object.values(stored.sinks ?? {}).some((sink) => sink.metric === metric);
  const changes = {
    series: stored.series.filter((one) => one !== series),
    dropped: [...stored.dropped, id],
    publishedAtDrop: stored.published,
    previous: hasSink ? undefined : stored.previous,
    sinks: sinksWithout(stored, series),
  };
  return {
    record: { type: 'drop', metric, series: id, shape: { type, q, ...(level && { keyParts }) } },
    task: series,
    changes,
  };
}

export const dropping: JobKind<Series> = {
  partsOf: (series) => [
    reachCut,
    ({ table, stored, deadline }) => trimWindowState(table, stored, series, undefined, deadline),
  ],
};
