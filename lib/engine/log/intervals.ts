// Sets of instants, as lists of intervals in order.

import type { Span, Window } from '../../define/pipeline/windows.ts';
import { windowsOf } from '../../define/pipeline/windows.ts';
import { END_OF_TIME } from './watermark.ts';

/** From the first up to but not including the second. */
export type Interval = [from: number, to: number];

export const DAWN_OF_TIME = -END_OF_TIME;
export const ALWAYS: Interval = [DAWN_OF_TIME, END_OF_TIME];

/** Intervals that are at most `apart` from each other become one. */
export function united(intervals: Interval[], apart = 0): Interval[] {
  const all: Interval[] = [];
  for (const [from, to] of intervals.toSorted((a, b) => a[0] - b[0])) {
    const last = all.at(-1);
    if (from >= to) continue;
    if (last && from <= last[1] + apart) last[1] = Math.max(last[1], to);
    else all.push([from, to]);
  }
  return all;
}

export function common(a: Interval[], b: Interval[]): Interval[] {
  return united(
    a.flatMap(([from, to]) => b.map((other): Interval => [Math.max(from, other[0]), Math.min(to, other[1])])),
  );
}

export function without(a: Interval[], b: Interval[]): Interval[] {
  const outside = ([from, to]: Interval): Interval[] => [
    [DAWN_OF_TIME, from],
    [to, END_OF_TIME],
  ];
  return united(b).reduce((left, one) => common(left, outside(one)), a);
}

export function meet(a: Interval[], b: Interval[]): boolean {
  return a.some(([from, to]) => b.some((other) => Math.max(from, other[0]) < Math.min(to, other[1])));
}

export const onwards = (from: number): Interval[] => [[from, END_OF_TIME]];
export const earlierThan = (to: number): Interval[] => [[DAWN_OF_TIME, to]];
export const startOfAll = (intervals: Interval[]) => Math.min(END_OF_TIME, ...intervals.map(([from]) => from));
export const endOfAll = (intervals: Interval[]) => Math.max(DAWN_OF_TIME, ...intervals.map(([, to]) => to));

const EARLIEST = Date.parse('0000-01-01T00:00:00Z');
const LATEST = Date.parse('9999-12-31T23:59:59.999Z');

/** Whether a bound is a time at all, and not an end of time with something added or taken off. */
export const isBounded = (time: number) => Math.abs(time) <= LATEST;

const endNear = (time: number) => Math.sign(time) * END_OF_TIME;

/** The start of the earliest window that ends after a time. */
export function firstStartAfter(window: Window, time: number): number {
  return isBounded(time) ? (windowsOf(window, time)[0] as Span).start : endNear(time);
}

/** The start of the earliest window that starts at or after a time. */
export function nextStart(window: Window, time: number): number {
  if (!isBounded(time)) return endNear(time);
  return 'every' in window
    ? Math.ceil(time / window.every) * window.every
    : (windowsOf(window, time - 1)[0] as Span).end;
}

/** In ISO 8601, held to the years that have four digits. */
export function isoOf(time: number): string {
  return new Date(Math.min(LATEST, Math.max(EARLIEST, time))).toISOString();
}
