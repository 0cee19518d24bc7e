/**
 * What a sink's figure for a row is taken from.
 *
 * - A commit feeds each event to one series of a name, and a row says how much of it a backfill has copied. So the
 *   series' rows, less their copies, hold each event once. That needs no series to be whole.
 * - Where the metric is whole, the figure is the row that a read gives, and so follows a correction. Rows go by their
 *   windows' starts, so such a stretch must not begin or end inside a window of any of the metric's series.
 * - A correction can move events between rows, so half of one must not stand. Where a deploy comes before the sink has
 *   got through a whole window, it still goes by that series, and adds what the others are fed from then on. Where a
 *   rollback leaves a row in doubt about that, its key waits until the window is whole again.
 * - When more of it becomes whole, its sinks are asked to look at those windows again.
 */

import { MAX_REVIEWS } from '../../define/limits/protocol.ts';
import { addsUp, isSink } from '../../define/pipeline/hooks.ts';
import { mapValues } from '../../define/pipeline/options.ts';
import type { Span, Window } from '../../define/pipeline/windows.ts';
import { LATEST_MIDNIGHT, movesDates, windowsOf } from '../../define/pipeline/windows.ts';
import { higherOf, lowerOf } from '../storage/sorted.ts';
import { chainOf, currentSeries, partialIn, windowsLacking } from './coverage.ts';
import type { Interval } from './intervals.ts';
import {
  common,
  DAWN_OF_TIME,
  earlierThan,
  firstStartAfter,
  isBounded,
  nextStart,
  onwards,
  startOfAll,
  united,
  without,
} from './intervals.ts';
import { beforeWindow, firstOpen, windowAt } from './owed.ts';
import type { PastShape, PipelineItem, SinkRecord } from './pipeline-item.ts';
import type { Position } from './positions.ts';
import type { Series } from './series.ts';
import { END_OF_TIME, isEndOfTime } from './watermark.ts';

/** Windows of several shapes that have no boundary in common after so many tries are taken to have none, until one of them has no more rows. */
const MOST_ALIGNMENTS = 100;

export const seriesOfSink = ({ series }: Pick<PipelineItem, 'series'>, metric: string) =>
  series.filter((one) => one.metric === metric && addsUp(one));

/** Those that are listed, and those that have been dropped. */
export const shapesOfSink = (stored: PipelineItem, { metric, former = [] }: SinkRecord): PastShape[] => [
  ...seriesOfSink(stored, metric),
  ...former,
];

/** Until its backfills have ended, the metric's rows are partial for no good reason. */
export const isBeingFilled = (stored: PipelineItem, metric: string) =>
  seriesOfSink(stored, metric).some(({ lacks }) => lacks.some(({ state }) => state));

export const windowsFed = ({ series }: Pick<PipelineItem, 'series'>, metric: string) =>
  series.flatMap((one) => (one.metric === metric && one.feeds ? [one.feeds] : []));

/** Those of a sink's windows that have had events, and whose further events no series takes. */
export function windowsCutOff(stored: Pick<PipelineItem, 'series'>, { metric, from }: SinkRecord): Interval[] {
  const series = currentSeries(stored, metric);
  const used = series?.lacks.flatMap((lack) => windowsLacking(series, lack, true)) ?? [];
  return without(common(used, onwards(from)), windowsFed(stored, metric));
}

/** The earliest start of a window, of any of the metric's shapes, that ends after a time. */
export function firstStartIn(stored: PipelineItem, sink: SinkRecord, time = sink.from): number {
  return Math.min(time, ...shapesOfSink(stored, sink).map(({ window }) => firstStartAfter(window as Window, time)));
}

/** By how much each window reaches into the next. */
const overlapOf = (window: Window | null) => (window && 'every' in window ? window.size - window.every : 0);

/** The end of the last window that ends by a time. */
function lastEnd(window: Window, time: number | null): number {
  const open = firstOpen(window, time);
  return isBounded(open) ? open + overlapOf(window) : open;
}

/** The nearest time in one direction that lies inside no window which may have rows. */
function aligned(shapes: PastShape[], start: number, direction: 1 | -1): number {
  let time = start;
  for (let tries = 0; tries < MOST_ALIGNMENTS && isBounded(time); tries++) {
    const startOf = ({ window }: PastShape) => (windowsOf(window as Window, time).at(-1) as Span).start;
    const split = shapes.find((one) => startOf(one) !== time && startOf(one) < (one.rowsBefore ?? END_OF_TIME));
    if (!split) return time;
    time = direction > 0 ? nextStart(split.window as Window, time) : startOf(split);
  }
  if (!isBounded(time)) return time;
  const next = Math.min(
    ...shapes.map(({ rowsBefore = END_OF_TIME }) => (rowsBefore > time ? rowsBefore : END_OF_TIME)),
  );
  return direction > 0 ? aligned(shapes, next, 1) : DAWN_OF_TIME;
}

/** Where one shape moves bare dates and another does not, no boundary parts their events alike. */
function splitByDates(shapes: PastShape[], chain: { series: Series }[]): Interval[] {
  const own = chain.find(({ series }) => series.dated)?.series;
  const others = own ? shapes.filter(({ window }) => movesDates(window) !== movesDates(own.window)) : [];
  return others.flatMap(({ rowsBefore = END_OF_TIME }) => earlierThan(rowsBefore + LATEST_MIDNIGHT));
}

/** For each series that a read takes, the starts of the windows in which its rows are the sink's figures. */
export function wholeFor(stored: PipelineItem, sink: SinkRecord): { series: Series; windows: Interval[] }[] {
  const newest = seriesOfSink(stored, sink.metric).find(({ current }) => current);
  const chain = newest ? chainOf(stored, newest) : [];
  const shapes = shapesOfSink(stored, sink);
  const kept = chain.flatMap(({ series, range }) =>
    common([range], onwards(Math.max(sink.from - overlapOf(series.window), series.expired ?? DAWN_OF_TIME))),
  );
  const unsure = [...partialIn(stored, chain, { withLate: true, voids: false }), ...splitByDates(shapes, chain)];
  const whole = without(united(kept), united(unsure)).map(
    ([from, to]): Interval => [aligned(shapes, from, 1), aligned(shapes, to, -1)],
  );
  return chain.map(({ series, range }) => ({ series, windows: common(whole, [range]) }));
}

/** No backfill has changed a window that starts before this, so there either way gives the same figures. */
function correctedFrom(stored: PipelineItem, sink: SinkRecord): number {
  const starts = shapesOfSink(stored, sink).map(({ filledFrom = END_OF_TIME }) => filledFrom);
  return firstStartIn(stored, sink, Math.min(END_OF_TIME, ...starts));
}

/** The start of the first window that a sink cannot have yet. Rows of other shapes between which a correction has moved events go together. */
export function finalBefore(stored: PipelineItem, sink: SinkRecord): number {
  const window = seriesOfSink(stored, sink.metric).find(({ current }) => current)?.window;
  if (!window) return END_OF_TIME;
  const open = firstOpen(window, stored.published);
  return Math.max(aligned(shapesOfSink(stored, sink), open, -1), Math.min(open, correctedFrom(stored, sink)));
}

function withReview(sink: SinkRecord, from: number): SinkRecord {
  const number = (sink.reviews.at(-1)?.[0] ?? 0) + 1;
  const reviews: SinkRecord['reviews'] = [...sink.reviews.filter(([, start]) => start < from), [number, from]];
  const [oldest, next] = reviews;
  if (reviews.length > MAX_REVIEWS && oldest && next) reviews.splice(0, 2, [next[0], oldest[1]]);
  return { ...sink, reviews };
}

function withFillsNoted(series: Series): Series {
  const filled = series.lacks.flatMap((lack) =>
    lack.state && series.window ? windowsLacking(series, lack, true) : [],
  );
  return filled.length > 0
    ? { ...series, filledFrom: Math.min(series.filledFrom ?? END_OF_TIME, startOfAll(filled)) }
    : series;
}

/** The series and the sinks, once some lacks have come or gone. */
export function withReviews(before: PipelineItem, changed: PipelineItem): Pick<PipelineItem, 'series' | 'sinks'> {
  const after = { ...changed, series: changed.series.map(withFillsNoted) };
  const reviewed = (sink: SinkRecord) => {
    const known = wholeFor(before, sink);
    const added = wholeFor(after, sink).flatMap(({ series, windows }) =>
      without(
        windows,
        known.flatMap((one) => (one.series.id === series.id ? one.windows : [])),
      ),
    );
    const unsure = common(added, onwards(correctedFrom(after, sink)));
    // Commits to windows that are no longer final are passed over, until those are.
    const [was, is] = [before, after].map((one) => finalBefore(one, sink)) as [number, number];
    const from = Math.min(startOfAll(unsure), is < was ? is : END_OF_TIME);
    return isEndOfTime(from) ? sink : withReview(sink, from);
  };
  return { series: after.series, sinks: after.sinks && mapValues(after.sinks, reviewed) };
}

/** It keeps only what the sink has still to get through, and needs none for what the same series has whole after the deploy. */
function withOwed(before: PipelineItem, after: PipelineItem, position: Position): SinkRecord {
  const sink = before.sinks?.[position.name] as SinkRecord;
  const left = windowsOwed(before, position);
  const corrected: Interval = [correctedFrom(before, sink), finalBefore(before, sink)];
  const added = wholeFor(before, sink).map(({ series: { id }, windows }) => {
    const still = wholeFor(after, sink).flatMap((one) => (one.series.id === id ? one.windows : []));
    return { series: id, deployment: before.deployment.number, windows: without(common(windows, [corrected]), still) };
  });
  const fedSince = (fed: Record<string, Interval[]> = {}) => {
    const now = seriesOfSink(after, sink.metric).flatMap(({ id, feeds }) =>
      feeds ? [[id, united([feeds, ...(fed[id] ?? [])])]] : [],
    );
    return { ...fed, ...Object.fromEntries(now) };
  };
  const all: NonNullable<SinkRecord['owed']> = [...added, ...(sink.owed ?? [])];
  const owed = all.map((one) => ({ ...one, windows: common(one.windows, left), fed: fedSince(one.fed) }));
  return { ...sink, owed: owed.filter(({ windows }) => windows.length > 0) };
}

/**
 * The sinks of a new deployment. One that is new starts at the first open window, and one that is back may have missed
 * commits. Where no window has ever closed, those that end by `over` stand for the closed ones.
 */
export function sinksAfter(
  before: PipelineItem,
  after: PipelineItem,
  positions: Position[],
  over: number,
): PipelineItem['sinks'] {
  const sinks = { ...before.sinks };
  for (const position of positions) sinks[position.name] = withOwed(before, after, position);
  for (const [name, metric] of Object.entries(after.watched).filter(([one]) => isSink(one))) {
    const window = currentSeries(after, metric)?.window as Window;
    const closed = before.published ?? (before.lateness === null ? over : null);
    const sink = sinks[name];
    if (!sink) sinks[name] = { metric, from: lastEnd(window, closed), reviews: [] };
    else if (!before.followers.includes(name)) sinks[name] = withReview(sink, DAWN_OF_TIME);
  }
  return Object.keys(sinks).length > 0 ? sinks : undefined;
}

/** The sinks once a series is dropped. The accounts go with a metric's last series, so those windows must not come again. */
export function sinksWithout(stored: PipelineItem, series: Series): PipelineItem['sinks'] {
  const { id, metric, type, window, keyParts, keyNames, version, q, retain, rowsBefore, filledFrom } = series;
  const shape = { id, metric, type, window, keyParts, keyNames, version, q, retain, rowsBefore, filledFrom };
  const isLast = seriesOfSink(stored, metric).length === 1;
  const changed = (sink: SinkRecord) => ({
    ...sink,
    from: Math.max(sink.from, isLast ? lastEnd(window as Window, stored.published) : DAWN_OF_TIME),
    former: [...(sink.former ?? []), shape],
  });
  return (
    stored.sinks && mapValues(stored.sinks, (sink) => (sink.metric === metric && addsUp(series) ? changed(sink) : sink))
  );
}

/** A sink has been through every row that is named up to `after`, since the review of that number. */
export function scanOf(stored: PipelineItem, { name, scan }: Position): NonNullable<Position['scan']> {
  const sink = stored.sinks?.[name] as SinkRecord;
  const asked = sink.reviews.flatMap(([number, start]) => (number > (scan?.review ?? 0) ? beforeWindow(start) : []));
  const after = higherOf(lowerOf(scan?.after ?? '', ...asked), beforeWindow(firstStartIn(stored, sink)));
  return { review: sink.reviews.at(-1)?.[0] ?? 0, after };
}

/** The start of the first window that a sink has yet to get through. */
export const scannedBefore = (stored: PipelineItem, position: Position) => windowAt(scanOf(stored, position).after);

/** Under this name, a sink's position has the start of the first window that it has never got through. */
export const PASSED = 'passed';

/** The starts of the windows that a sink has not got through, with those that go together with them. */
export function windowsOwed(stored: PipelineItem, position: Position): Interval[] {
  const shapes = shapesOfSink(stored, stored.sinks?.[position.name] as SinkRecord);
  const aside = position.aside.map(({ from, to }): Interval => [from, to + 1]);
  return united(
    [...aside, ...onwards(scannedBefore(stored, position))].map(([from, to]) => [aligned(shapes, from, -1), to]),
  );
}
