/**
 * Finds a row's events in some of one lane's archived commits. It runs where the pipeline's code is, and writes nothing.
 *
 * - An event is listed exactly if the row holds it: its commit fed the series or a backfill did, and no job has taken it out.
 * - One that a void has taken out is followed by a line that undoes it, which can be late where the event was not.
 * - An answer is bounded in bytes and in time, and says where the next goes on.
 */

import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../../define/aggregates/aggregate.ts';
import { negated } from '../../../define/aggregates/decimal.ts';
import { textOf } from '../../../define/aggregates/text.ts';
import { UsageError } from '../../../define/errors.ts';
import type { KeyParts } from '../../../define/keys.ts';
import { EXPLAIN_PART } from '../../../define/limits/protocol.ts';
import type { Sums, WindowDeltas } from '../../../define/pipeline/deltas.ts';
import { addAll, deltasOf, negateAll } from '../../../define/pipeline/deltas.ts';
import { underWatermark } from '../../../define/pipeline/measure.ts';
import type { Metric } from '../../../define/pipeline/metric.ts';
import type { Span } from '../../../define/pipeline/windows.ts';
import { LATEST_MIDNIGHT } from '../../../define/pipeline/windows.ts';
import { readEvents } from '../../archive/events.ts';
import { readHistory } from '../../archive/history.ts';
import { amountOf, measureArchived, shownEvent, timesIn } from '../../archive/measure.ts';
import type { IndexedCommit } from '../../archive/segments.ts';
import { remainingIn, voidsIn } from '../../jobs/left-out.ts';
import { backfillLaneOf, coveredIn } from '../../log/fills.ts';
import type { Interval } from '../../log/intervals.ts';
import { isoOf, meet } from '../../log/intervals.ts';
import { restartIfTrimmed } from '../../log/journal.ts';
import { loadCursor, peekCursors } from '../../log/lanes.ts';
import { loadRuns } from '../../log/runs.ts';
import type { Lack, Series } from '../../log/series.ts';
import { END_OF_TIME } from '../../log/watermark.ts';
import { callDirectly } from '../../process/plan/watchdog.ts';
import type { Deployed, Runtime } from '../../process/runtime.ts';
import { deployedNow, sourceOf } from '../../process/runtime.ts';
import { partOf } from '../../state/results/changes.ts';
import { commitsOfRuns } from '../backfill/survey.ts';

export interface ExplainRequest {
  series: string;
  key: KeyParts;
  span: Span | null;
  /** For a level: those of the events that can matter. */
  times?: Interval;
  lane: string;
  /** The commits after the first, up to the second, without the first `skip` events of the next. */
  after: number;
  upTo: number;
  skip: number;
  /** The commits of the voids' lane that the row holds. */
  voids: number;
}

export interface Explained {
  /** As it was decoded, before the schema. */
  event: unknown;
  /** What it added: for a `count` or a `sum` the amount, and otherwise the value that `of` or `change` selected. */
  value: string;
  late: boolean;
  time: string;
  /** Its lane, the stream's creation time, its record's sequence number, and its place in that record. */
  identity: string;
  /** This line takes the event out again. An amount has the opposite sign. */
  voided?: true;
}

export interface ExplainPart extends Pick<ExplainRequest, 'after' | 'skip'> {
  events: Explained[];
  /** What those events come to, encoded. */
  states: ['value' | 'late', Json][];
  /** For a level, in their place. */
  points?: WindowDeltas['states'];
  /** Commits of the row's times that are not in the archive, and events that the deployed code throws on. */
  unarchived: number;
  failed: number;
}

type Parts = Record<'value' | 'late', Sums>;

const statesOf = (which: 'value' | 'late', sums: Sums): ExplainPart['states'] =>
  deltasOf(sums).deltas.flatMap(({ states }) =>
    states.map(([, state]): ExplainPart['states'][number] => [which, state]),
  );

function metricOf({ pipeline, stored }: Deployed, id: string): Metric {
  const metric = pipeline.metrics.find(({ series }) => series.id === id);
  if (!metric)
    throw new UsageError('the deployed code does not have that series, so it cannot say what an event gave it');
  if (pipeline.joins.some(({ metrics }) => metrics.some(({ series }) => series.id === id)))
    throw new UsageError(`metric "${metric.name}" reads a join, whose pairs are not archived`);
  return { ...metric, series: { ...stored.series.find((one) => one.id === id), ...metric.series } };
}

/** Says of a lane's commit whether the row holds it, given whether the commit fed its series. */
async function holderOf({ table, stored }: Deployed, { series: id, span, lane }: ExplainRequest) {
  const series = stored.series.find((one) => one.id === id) as Series;
  const runs = await loadRuns(table, lane, stored.deployment.number);
  const own = (await peekCursors(table, [backfillLaneOf(lane)])).get(backfillLaneOf(lane));
  const lacks = series.lacks.filter(
    ({ failed, range }) => !failed && (!span || meet([range], [[span.start, span.start + 1]])),
  );
  const isIn = (commit: number, deployments: Lack['deployments']) => {
    const { from = 0, to = 0 } = commitsOfRuns(runs, deployments) ?? {};
    return commit > from && commit <= to;
  };
  return ({ commit }: IndexedCommit, fed: boolean, time: number) => {
    if (series.excused && series.start === undefined && isIn(commit, [1, series.listedBy - 1])) return fed;
    const lack = lacks.find(
      ({ deployments, range }) => isIn(commit, deployments) && (span || meet([range], [[time, time + 1]])),
    );
    if (!lack || (lack.inexact && fed)) return true;
    return lack.id !== undefined && commit <= coveredIn(own, lack.id).through;
  };
}

export async function explainPart(given: Runtime, request: ExplainRequest): Promise<ExplainPart> {
  const runtime = await deployedNow(given);
  const { table, clock, stored } = runtime;
  const { key, span, lane, upTo } = request;
  const metric = metricOf(runtime, request.series);
  const { id, start, level, window } = metric.series;
  const part: ExplainPart = {
    after: request.after,
    skip: request.skip,
    events: [],
    states: [],
    unarchived: 0,
    failed: 0,
  };
  const source = sourceOf(runtime, lane);
  if (!source.metrics.some(({ series }) => series.id === id)) return { ...part, after: upTo };

  const remaining = await remainingIn(table, stored, lane);
  const holds = await holderOf(runtime, request);
  const [earliest, end] = request.times ?? [span?.start ?? start ?? -END_OF_TIME, span?.end ?? END_OF_TIME];
  const times = { earliest: earliest - (window && 'calendar' in window ? LATEST_MIDNIGHT : 0), latest: end - 1 };
  const voids = voidsIn(runtime, lane);
  const [added, undone] = [0, 1].map(() => ({ value: new Map(), late: new Map() })) as [Parts, Parts];
  const deadline = clock.now() + EXPLAIN_PART.time;
  let bytes = 0;
  /** False if the answer is full. */
  const addCommit = async (indexed: IndexedCommit, object: Uint8Array) => {
    const { commit, watermark } = indexed;
    const { heading, events } = readEvents(object, source);
    const fed = heading.series.includes(id);
    // Only a backfill asks today's `where`.
    const reading = fed ? { ...source, where: undefined } : source;
    const notes = (await voids(commit)).filter(({ commits }) => commits <= request.voids);
    const voidOf = new Map(notes.flatMap((note) => note.places.map((place) => [place, note] as const)));
    for (const one of events) {
      const { place, time } = one;
      if (place < part.skip || !meet([timesIn(window, one)], [[earliest, end]]) || !holds(indexed, fed, time)) continue;
      const [note, at] = [voidOf.get(place), span?.start ?? time];
      const held = note?.held.find(([series, range]) => series === id && meet([range], [[at, at + 1]]));
      // A later backfill has left it out.
      if (note && !held) continue;
      const [outcome = []] = await measureArchived(reading, [metric], one, callDirectly);
      if (typeof outcome === 'string') part.failed++;
      const ofKey =
        typeof outcome === 'string'
          ? []
          : outcome.filter((each) => isDeepStrictEqual(each.key.slice(0, key.length), key));
      const own = remaining(ofKey, commit, one.event).filter((each) => each.time >= earliest && each.time < end);
      if (own.length === 0) continue;
      const amount = amountOf(metric, own);
      const value = amount ?? own.map(({ selected }) => textOf(selected)).join(', ');
      const list = (sums: Parts, under: number | null, more?: Partial<Explained>) => {
        const where = partOf(span, under);
        const judged = own.map((each) => underWatermark(each, under));
        const late = level ? time < (under ?? time) : where === 'late';
        addAll(sums[where], judged, (other) => other?.start === span?.start);
        const line = { event: shownEvent(one.event), value, late, time: isoOf(time) };
        part.events.push({ ...line, identity: one.identity, ...more });
        bytes += Buffer.byteLength(JSON.stringify([part.events.at(-1), level && judged.map((each) => each.key)]));
      };
      list(added, watermark);
      if (note && held?.[2]) {
        const under = Math.max(watermark ?? -END_OF_TIME, note.watermark ?? -END_OF_TIME);
        list(undone, under, { value: amount ? negated(amount) : value, voided: true });
      }
      if (bytes < EXPLAIN_PART.bytes) continue;
      [part.after, part.skip] = [commit - 1, place + 1];
      return false;
    }
    return true;
  };
  await restartIfTrimmed(table, `read the past of ${lane}`, async () => {
    const range = { after: part.after, upTo, ...times };
    for await (const { through, commit, bytes: object } of readHistory(
      runtime,
      stored,
      await loadCursor(table, lane),
      range,
    )) {
      if (commit && !object) part.unarchived++;
      if (commit && object && !(await addCommit(commit, object))) return;
      if (through > part.after) [part.after, part.skip] = [through, 0];
      if (clock.now() > deadline) return;
    }
  });
  for (const sums of Object.values(undone)) negateAll(sums);
  if (level)
    return { ...part, points: [added, undone].flatMap(({ value }) => deltasOf(value).deltas[0]?.states ?? []) };
  const states = [added, undone].flatMap(({ value, late }) => [...statesOf('value', value), ...statesOf('late', late)]);
  return { ...part, states };
}
