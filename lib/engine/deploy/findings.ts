// The refusals that follow from a trial. Each rests on a difference that no other change could have made.

import { isDeepStrictEqual } from 'node:util';
import { MAX_REASON_LENGTH } from '../../define/limits/events.ts';
import type { WindowDeltas } from '../../define/pipeline/deltas.ts';
import type { Description } from '../../define/pipeline/description.ts';
import { ownersOf } from '../../define/pipeline/points.ts';
import type { Slip } from '../../define/pipeline/text-check.ts';
import { currentSeries } from '../log/coverage.ts';
import { ALWAYS } from '../log/intervals.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import type { Series } from '../log/series.ts';
import type { Counts } from '../ports/report.ts';
import { PARKED_BEFORE } from '../process/plan/again.ts';
import { isPaired } from '../state/joins/pairs.ts';
import { groupedBy } from '../storage/table.ts';
import type { Refusal } from './refusal.ts';
import { idRefusal, joinRefusal, metricRefusal, metricsFrom, sourceTitle } from './refusal.ts';
import { startsLater } from './series.ts';
import type { Trial, TriedBatch } from './trial.ts';
import { hasRowsOf } from './trial.ts';

const sumOf = (batches: TriedBatch[], of: (batch: TriedBatch) => number) =>
  batches.reduce((sum, one) => sum + of(one), 0);

function ofIds(description: Description, source: string, batches: TriedBatch[]): Refusal[] {
  // Another `where` or `decode` can let in events that had no claim. The skipped neighbours of a parked event are left out with it.
  const skipsAlike = ({ counts, again }: TriedBatch) => counts.skipped === again.counts.skipped;
  const hasSameFilter = batches.every((one) => skipsAlike(one) || one.counts.parked > 0);
  const strangers = sumOf(batches, (batch) => {
    const { counts, again } = batch;
    const admitted =
      (hasSameFilter && skipsAlike(batch) ? 0 : counts.skipped) + Math.max(0, again.counts.events - counts.events);
    return Math.max(0, again.absent.ids + again.counts.duplicates - counts.duplicates - admitted);
  });
  const example = `${strangers} of the latest ${sumOf(batches, ({ counts }) => counts.events)} do not have the ID that they were counted under`;
  return strangers > 0 ? [idRefusal(description, source, example)] : [];
}

function ofParked(description: Description, source: string, batches: TriedBatch[]): Refusal[] {
  const reasons = batches
    .flatMap(({ again: { parcel } }) => [
      ...(parcel?.records.flatMap(({ events }) => events.map(([, , reason]) => reason)) ?? []),
      ...(parcel?.pairs.map(({ reason }) => reason) ?? []),
    ])
    .filter((reason) => reason !== PARKED_BEFORE);
  const metrics = metricsFrom(description, source);
  const blamed = (reason: string) => metrics.find((metric) => reason.startsWith(`metric ${JSON.stringify(metric)}:`));
  return groupedBy(reasons, blamed).map(([reason, ...more]) => {
    const metric = blamed(reason);
    const fault = `${more.length + 1} of the latest events of ${sourceTitle(source)} would be parked, and were not. One reason: ${reason}`;
    return { fault, cure: 'Mend that', word: metric ?? 'parked', metrics: metric === undefined ? metrics : [metric] };
  });
}

function ofJoins(description: Description, batches: TriedBatch[]): Refusal[] {
  const sides = groupedBy(
    batches.flatMap(({ again }) => again.absent.sides),
    ({ join, side }) => `${join} ${side}`,
  );
  const moved = sides.filter(
    (all) => all.every(({ placed }) => placed === 0) && all.some(({ unplaced }) => unplaced > 0),
  );
  return moved.map(([{ join, side }]) =>
    joinRefusal(description, join, `none of the latest ${side} rows has the key that it is stored under`),
  );
}

/** Each key of a series, with what the batches add to it in the windows that it is fed. A level's entity counts as part of its key. */
function keysIn(
  all: WindowDeltas[],
  id: string | undefined,
  { feeds: [from, to] = ALWAYS, level, keyParts }: Series,
): Map<string, string[]> {
  const keys = new Map<string, string[]>();
  for (const { series, span, states } of all)
    for (const [key, state] of series === id && (!span || (span.start >= from && span.start < to)) ? states : []) {
      const name = JSON.stringify(level ? Object.values(ownersOf(key, keyParts)).flat() : key);
      const added = keys.get(name) ?? [];
      added.push(JSON.stringify([span?.start, level && key, state]));
      keys.set(name, added);
    }
  for (const added of keys.values()) added.sort();
  return keys;
}

/** `old` is the series itself, or the one that it corrects. A correction may have other keys. */
function ofSeries(series: Series, old: string | undefined, batches: TriedBatch[], slips: Slip[]): Refusal[] {
  const { id, metric, from, current } = series;
  // A plan stops pairing a join's rows if one of them has no place.
  const whole = batches.filter(({ again }) => again.absent.sides.every((side) => side.join !== from || isPaired(side)));
  const settled = ({ counted, duplicates, skipped }: Counts) => counted + duplicates + skipped;
  const keysOf = (some: TriedBatch[], deltas: (batch: TriedBatch) => WindowDeltas[], of = old) =>
    keysIn(some.flatMap(deltas), of, series);
  const [was, is] = [keysOf(whole, ({ deltas }) => deltas), keysOf(whole, ({ again }) => again.deltas, id)];
  // The neighbours of a parked event are left out with it, so their keys are not missed.
  const owed = keysOf(
    whole.filter(({ counts, again }) => settled(again.counts) >= settled(counts)),
    ({ deltas }) => deltas,
  );
  const [lost, gained] = [[...owed.keys()].find((key) => !is.has(key)), [...is.keys()].find((key) => !was.has(key))];
  const slip = slips.find(({ subject, inSelector }) => inSelector && subject === metric);
  // A slip that changes nothing is in the deployed code too, and this deploy makes it no worse.
  if (slip && (old !== id || !isDeepStrictEqual(was, is)))
    return [{ fault: slip.text, cure: 'Mend that', word: metric, metrics: [metric] }];
  if (lost === undefined) return [];
  const example = (key: string) => key.slice(0, MAX_REASON_LENGTH);
  if (is.size === 0)
    return [
      metricRefusal(
        metric,
        `would get no value from the latest events, which gave it some, as under the key ${example(lost)}`,
        'Look for a misspelt field',
      ),
    ];
  if (gained === undefined || old !== id) return [];
  return [
    metricRefusal(
      metric,
      `would split its rows over two keys: the latest events would lose the key ${example(lost)}, and gain ${example(gained)}`,
      current ? undefined : 'Its new code would feed the windows before "since" too. Deploy it after that time',
    ),
  ];
}

export function findingsOf(
  { batches, slips }: Trial,
  before: PipelineItem,
  after: PipelineItem,
  description: Description,
): Refusal[] {
  const ofSources = groupedBy(batches, ({ source }) => source).flatMap((own) => [
    ...(own[0].hasIds ? ofIds(description, own[0].source, own) : []),
    ...ofParked(description, own[0].source, own),
  ]);
  const ofAll = [...ofSources, ...ofJoins(description, batches)];
  // Events that are parked, or taken for others, say nothing of what a metric makes of them.
  const upset = ofAll.flatMap(({ metrics }) => metrics);
  const isTried = (from = '') => !Object.hasOwn(description.joins, from) || hasRowsOf(before, after, from);
  const series = after.series.filter(({ feeds, metric, from }) => feeds && isTried(from) && !upset.includes(metric));
  return [
    ...ofAll,
    ...series.flatMap((one) => {
      const old = currentSeries(before, one.metric)?.id;
      if (one.current)
        return ofSeries(one, old === one.id || one.links?.some(([id]) => id === old) ? old : undefined, batches, slips);
      // A link gets only late events from here on, unless its successor has yet to start.
      return old === one.id && startsLater(after, currentSeries(after, one.metric) as Series)
        ? ofSeries(one, old, batches, slips)
        : [];
    }),
  ];
}
