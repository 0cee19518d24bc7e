// The refusals that follow from descriptions alone.

import { MAX_SERIES } from '../../define/limits/events.ts';
import { MAX_PIPELINE_BYTES } from '../../define/limits/protocol.ts';
import { KB } from '../../define/limits/units.ts';
import type { DescribedSeries, Description } from '../../define/pipeline/description.ts';
import { isSink, sinkNameOf } from '../../define/pipeline/hooks.ts';
import { entryIn } from '../../define/pipeline/options.ts';
import type { FieldPaths } from '../../define/pipeline/selectors.ts';
import { namesDiffer } from '../../define/pipeline/selectors.ts';
import { currentSeries } from '../log/coverage.ts';
import { ALWAYS, isBounded, isoOf, meet, startOfAll } from '../log/intervals.ts';
import { streamTag } from '../log/lane-names.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import { windowsCutOff, windowsFed } from '../log/sums.ts';
import { stranded } from './handover.ts';
import type { Refusal } from './refusal.ts';
import { idRefusal, joinRefusal, metricRefusal, metricsFrom, RENAME_JOIN } from './refusal.ts';
import { listedFor, startsLater } from './series.ts';

const listOf = (names: FieldPaths = []) => `[${names.map((name) => name ?? 'a function').join(', ')}]`;

/** A series that is no longer fed can gain a lack at every deploy. */
const entriesIn = ({ series }: PipelineItem) => series.reduce((sum, { lacks }) => sum + 1 + lacks.length, 0);

/** With another `startAt`, a replay or a gap would count other records than its neighbours did. */
function* ofTable(before: PipelineItem, after: PipelineItem, { startAt }: Description): Generator<Refusal> {
  if (after.startAt !== startAt) {
    const cure =
      before.startAt === undefined ? 'Take it out' : `Set it to '${isoOf(before.startAt)}', as the table has it`;
    yield { fault: 'startAt can only be set for a new table, and can never change', cure, metrics: [] };
  }
  const isFull = after.series.length > MAX_SERIES || Buffer.byteLength(JSON.stringify(after)) > MAX_PIPELINE_BYTES;
  if (isFull && entriesIn(after) > entriesIn(before)) {
    const fault = `a table holds ${MAX_SERIES} series, past ones included, in ${MAX_PIPELINE_BYTES / KB} KB, and this deploy adds to that list`;
    yield { fault, cure: 'Drop some past series', metrics: [] };
  }
  for (const metric of stranded(before, after)) {
    const fault = 'has open windows that "onFinal" could get only in part, since their events lie in several series';
    yield metricRefusal(
      metric,
      fault,
      'Keep "archive" and let its backfills end, or deploy this once those windows have closed',
    );
  }
}

function* ofSeries(
  { series, dropped }: PipelineItem,
  described: DescribedSeries,
  { archived }: Description,
): Generator<Refusal> {
  const { id, metric, start, from, keyNames = [], entityNames = [] } = described;
  const old = listedFor(series, described);
  if (start !== undefined && !archived)
    yield { ...metricRefusal(metric, 'has "since", which needs "archive"', 'Switch that on'), word: undefined };
  if (!old && dropped.includes(id)) yield metricRefusal(metric, 'has a series that has been dropped');
  if (old?.from !== undefined && old.from !== from)
    yield metricRefusal(
      metric,
      `would add the events of "${from}" to those of "${old.from}"`,
      `If that is the same source, name it "${old.from}" again. If not, raise the metric's "version"`,
    );
  else if (namesDiffer(old?.keyNames, keyNames))
    yield metricRefusal(
      metric,
      `would split its rows over two keys: "by" was ${listOf(old?.keyNames)}, and is ${listOf(keyNames)}`,
    );
  else if (namesDiffer(old?.entityNames, entityNames))
    yield metricRefusal(
      metric,
      `would count an entity twice: "entity" was ${listOf(old?.entityNames)}, and is ${listOf(entityNames)}`,
    );
}

/** A level without `hold` takes every point that it can get, so a `since` that leaves some out cannot be kept. */
function* ofLevels(before: PipelineItem, after: PipelineItem): Generator<Refusal> {
  for (const { id, metric, level, start, lacks } of after.series) {
    if (level?.hold !== null || start === undefined || before.series.some((one) => one.id === id)) continue;
    // An earlier release did not note when its events were dated.
    const known = lacks.flatMap(({ archived, spans }) => (archived ? spans.filter(([from]) => isBounded(from)) : []));
    const earliest = startOfAll(known);
    if (earliest >= start) continue;
    const fault = `is a level, which needs all of its past, and the archive has events from before its "since"`;
    const cure = `Give it a "since" of ${isoOf(earliest)} or earlier${level.changes ? '' : ', or a "hold"'}`;
    yield { ...metricRefusal(metric, fault, cure), word: undefined };
  }
}

/** Only a series of the same shape can be fed until its successor starts. */
function* ofGaps(before: PipelineItem, after: PipelineItem): Generator<Refusal> {
  for (const series of after.series.filter(({ current, links }) => current && !links)) {
    const old = currentSeries(before, series.metric);
    if (!old || old.id === series.id || !startsLater(after, series)) continue;
    const why = series.level ? 'is a level, which has one series at a time' : 'changes its shape';
    const fault = `${why}, so nothing would count it from this deploy until its "since", ${isoOf(series.start as number)}`;
    yield metricRefusal(series.metric, fault, 'Deploy it after that time, or give it another name');
  }
}

/** A receiver adds up what it gets, so it can neither miss an amount nor have one again under another name. */
function* ofSinks(before: PipelineItem, after: PipelineItem): Generator<Refusal> {
  const starts = (name: string) => isSink(name) && !before.followers.includes(name);
  for (const [name, sink] of Object.entries(after.sinks ?? {})) {
    const { metric } = sink;
    const series = currentSeries(after, metric);
    if (series && after.followers.includes(name)) {
      const isBack = starts(name) && before.sinks?.[name];
      if (!meet(windowsCutOff(after, sink), isBack ? [ALWAYS] : windowsFed(before, metric))) continue;
      const fault = `changes its shape or corrects a dropped series, so its sink would never get an event that comes from now on and is dated before its "since", ${isoOf(series.start as number)}`;
      yield metricRefusal(metric, fault, 'Give it a "since" from before its first event, or none');
    } else if (!starts(name) && after.followers.some(starts)) {
      const word = sinkNameOf(name);
      const fault = `sink "${word}" of "${metric}" would give way to another. A new one gets nothing of closed windows, and one that comes back gets all that it missed`;
      yield { fault, cure: 'If they have one receiver, keep its name and that of its metric', word, metrics: [] };
    }
  }
}

function* ofIds({ ids, deployment, sources }: PipelineItem, description: Description): Generator<Refusal> {
  for (const [source, { names }] of Object.entries(description.ids)) {
    const old = deployment.ids.includes(source) ? entryIn(ids, source) : undefined;
    const earlier = sources[streamTag({ id: description.streams[source] ?? '' })] ?? source;
    if (namesDiffer(old?.names, names))
      yield idRefusal(description, source, `"id" was ${listOf(old?.names)}, and is ${listOf(names)}`);
    else if (earlier !== source && deployment.ids.includes(earlier))
      yield idRefusal(description, source, `its stream's IDs are stored under the source "${earlier}"`);
  }
}

function* ofJoins({ joins }: PipelineItem, description: Description): Generator<Refusal> {
  for (const [name, { within, sides = [] }] of Object.entries(description.joins)) {
    const old = entryIn(joins, name);
    const at = sides.findIndex(({ from, names }, side) => {
      const was = old?.sides?.[side];
      return was && (was.from !== from || namesDiffer(was.names, names));
    });
    const [was, is] = [old?.sides?.[at], sides[at]].map((side) => `${listOf(side?.names)} of "${side?.from}"`);
    if (old && old.within !== within) {
      const fault = `join "${name}" has rows that were stored for another "within"`;
      yield { fault, cure: RENAME_JOIN, metrics: metricsFrom(description, name) };
    } else if (at !== -1)
      yield joinRefusal(description, name, `its ${at ? 'right' : 'left'} key was ${was}, and is ${is}`);
  }
}

export function compare(before: PipelineItem, after: PipelineItem, description: Description): Refusal[] {
  return [
    ...ofTable(before, after, description),
    ...description.series.flatMap((described) => [...ofSeries(before, described, description)]),
    ...ofGaps(before, after),
    ...ofSinks(before, after),
    ...ofLevels(before, after),
    ...ofIds(before, description),
    ...ofJoins(before, description),
  ];
}
