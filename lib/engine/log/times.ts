import { RUN_SPANS } from '../../define/limits/protocol.ts';
import type { Dated } from '../../define/pipeline/measure.ts';
import { asDate, LATEST_MIDNIGHT, type Window } from '../../define/pipeline/windows.ts';
import type { Interval } from './intervals.ts';
import { common, DAWN_OF_TIME, firstStartAfter, isBounded, nextStart, onwards, united } from './intervals.ts';
import { END_OF_TIME } from './watermark.ts';

/** When some counted events are dated. It may say more than is so, and never less. */
export interface Times {
  /** Stray times keep a span of their own, so that one of them does not spoil a year. */
  spans: Interval[];
  /** The least watermark of their commits. They were late for every window that ends by it. */
  watermark: number | null;
}

/** Those that are nearest to each other become one. */
export function fewSpans(all: Interval[], { most, apart } = RUN_SPANS): Interval[] {
  const spans = united(all, apart);
  if (spans.length <= most) return spans;
  const gaps = spans.slice(1).map(([from], at): Interval => [(spans[at] as Interval)[1], from]);
  const closed = gaps.sort((a, b) => a[1] - a[0] - (b[1] - b[0])).slice(0, spans.length - most);
  return united([...spans, ...closed]);
}

function noteTime(spans: Interval[], time: number): void {
  for (const span of spans) {
    if (time < span[0] - RUN_SPANS.apart || time > span[1] + RUN_SPANS.apart) continue;
    if (time < span[0]) span[0] = time;
    if (time >= span[1]) span[1] = time + 1;
    return;
  }
  spans.splice(0, spans.length, ...fewSpans([...spans, [time, time + 1]]));
}

/** It changes the list in place, since it is called for every event. A series that is added later can be in any zone. */
export function noteTimes(spans: Interval[], { time, isDate }: Dated): void {
  noteTime(spans, time);
  if (isDate) noteTime(spans, time + LATEST_MIDNIGHT);
}

/** For spans that may hold bare dates, and do not say. */
export const withDates = (window: Window | null, spans: Interval[]) =>
  spans.map(([from, to]): Interval => [from, isBounded(to) ? asDate(window, to - 1) + 1 : to]);

export function mergedTimes(all: Times[]): Times {
  const watermark = all.reduce((least, one) => Math.min(least, one.watermark ?? DAWN_OF_TIME), END_OF_TIME);
  return {
    spans: fewSpans(all.flatMap(({ spans }) => spans)),
    watermark: watermark === DAWN_OF_TIME ? null : watermark,
  };
}

/** The starts of the windows in whose `value` they can be, or with `withLate` in any part. Without windows, their times. */
export function windowsTouched(window: Window | null, { spans, watermark }: Times, withLate: boolean): Interval[] {
  if (!window) return spans;
  const starts = spans.map(([from, to]): Interval => [firstStartAfter(window, from), nextStart(window, to)]);
  return common(starts, onwards(withLate ? DAWN_OF_TIME : firstStartAfter(window, watermark ?? DAWN_OF_TIME)));
}
