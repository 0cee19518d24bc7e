import { show } from '../aggregates/show.ts';
import { UsageError } from '../errors.ts';
import { MAX_WINDOW_OVERLAP } from '../limits/events.ts';
import { DAY, SECOND } from '../limits/units.ts';
import { parseDuration } from './duration.ts';
import { firstInstant, parseZone } from './zone.ts';

type Calendar = 'day' | 'week' | 'month';
type CalendarWindow = { calendar: Calendar; timeZone: string };

/** Stored for ever, as part of a series. A tumbling window has `every` equal to `size`. */
export type Window = { size: number; every: number } | CalendarWindow;

/** From `start` up to but not including `end`, in epoch milliseconds. */
export interface Span {
  start: number;
  end: number;
}

/** Starts remembered for each calendar window: ten years of days. Finding one takes several slow calls of Intl. */
const MAX_REMEMBERED_STARTS = 4000;
/** 1970 began on a Thursday. */
const FIRST_MONDAY = 4 * DAY;

/** Each calendar's periods are numbered from 1970. Both functions work on a wall clock, written as if it were UTC. */
const PERIODS: Record<Calendar, { at(wall: number): number; start(period: number): number }> = {
  day: { at: (wall) => Math.floor(wall / DAY), start: (period) => period * DAY },
  week: {
    at: (wall) => Math.floor((wall - FIRST_MONDAY) / (7 * DAY)),
    start: (period) => FIRST_MONDAY + period * 7 * DAY,
  },
  month: {
    at(wall) {
      const date = new Date(wall);
      return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
    },
    start: (period) => Date.UTC(1970, period),
  },
};

const rememberedStarts = new WeakMap<CalendarWindow, Map<number, number>>();

export function parseWindow(definition: unknown): Window {
  if (typeof definition === 'string') return fixedWindow(definition, definition);
  const options = (typeof definition === 'object' ? { ...definition } : {}) as Record<string, unknown>;
  const known = 'calendar' in options ? ['calendar', 'timeZone'] : 'size' in options ? ['size', 'every'] : undefined;
  if (!known) {
    const given = Object.keys(options).length > 0 ? `{ ${Object.keys(options).join(', ')} }` : show(definition);
    throw new UsageError(`${given} is not a window; write '1h', { size: '1h', every: '5m' } or { calendar: 'day' }`);
  }
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new UsageError(`unknown window option ${show(unknown)}; the one that goes with ${known[0]} is ${known[1]}`);
  }
  if (!('calendar' in options)) return fixedWindow(options.size, options.every ?? options.size);
  const { calendar, timeZone = 'UTC' } = options;
  if (calendar !== 'day' && calendar !== 'week' && calendar !== 'month') {
    throw new UsageError(`a window's calendar is 'day', 'week' or 'month', not ${show(calendar)}`);
  }
  return { calendar, timeZone: parseZone(timeZone) };
}

function fixedWindow(sizeText: unknown, everyText: unknown): Window {
  const size = parseDuration(sizeText);
  const every = parseDuration(everyText);
  if (size < SECOND) throw new UsageError(`a window of ${show(sizeText)} is too short; the shortest is '1s'`);
  const windows = `windows of ${show(sizeText)} every ${show(everyText)}`;
  if (every > size) throw new UsageError(`${windows} would leave events out; every must not be longer than size`);
  if (size > every * MAX_WINDOW_OVERLAP) {
    throw new UsageError(`${windows} overlap too much; size may be at most ${MAX_WINDOW_OVERLAP} times every`);
  }
  return { size, every };
}

/** A zone can have several names. */
export function isSameWindow(a: Window | null, b: Window | null): boolean {
  const zoneOf = (timeZone: string) => new Intl.DateTimeFormat('en-US', { timeZone }).resolvedOptions().timeZone;
  if (!a || !b) return a === b;
  if (!('calendar' in a)) return 'size' in b && a.size === b.size && a.every === b.every;
  if (!('calendar' in b) || a.calendar !== b.calendar) return false;
  return a.timeZone === b.timeZone || zoneOf(a.timeZone) === zoneOf(b.timeZone);
}

/** The most that one of its windows lasts, but for a change of the clocks. */
export const lengthOf = (window: Window) =>
  'size' in window ? window.size : { day: 1, week: 7, month: 31 }[window.calendar] * DAY;

export function overlaps(window: Window): boolean {
  return 'every' in window && window.every !== window.size;
}

/** Every window that holds `time`, earliest first. */
export function windowsOf(window: Window, time: number): readonly Span[] {
  if ('calendar' in window) return [calendarSpan(window, time)];
  const { size, every } = window;
  const first = (Math.floor((time - size) / every) + 1) * every;
  const spans = [{ start: first, end: first + size }];
  for (let start = first + every; start <= time; start += every) spans.push({ start, end: start + size });
  return spans;
}

/** No zone's day begins longer after UTC's. */
export const LATEST_MIDNIGHT = DAY / 2;

/** A bare date is midnight in UTC, but that date in a calendar window. This is an instant of that window, and is never earlier. */
export function asDate(window: Window | null, time: number): number {
  return window && 'calendar' in window ? Math.max(time, startOf(window, PERIODS[window.calendar].at(time))) : time;
}

/** A day, a week and a month begin on it. */
const A_FIRST_DAY = Date.UTC(2024, 0);

export const movesDates = (window: Window | null) => asDate(window, A_FIRST_DAY) > A_FIRST_DAY;

function calendarSpan(window: CalendarWindow, time: number): Span {
  // The period in UTC is at most a step or two away. A day that the zone skipped is empty, and is stepped over.
  let period = PERIODS[window.calendar].at(time);
  let start = startOf(window, period);
  while (time < start) start = startOf(window, --period);
  let end = startOf(window, period + 1);
  while (time >= end) {
    start = end;
    end = startOf(window, ++period + 1);
  }
  return { start, end };
}

function startOf(window: CalendarWindow, period: number): number {
  let starts = rememberedStarts.get(window);
  const remembered = starts?.get(period);
  if (remembered !== undefined) return remembered;
  if (!starts || starts.size >= MAX_REMEMBERED_STARTS) {
    starts = new Map();
    rememberedStarts.set(window, starts);
  }
  const start = firstInstant(window.timeZone, PERIODS[window.calendar].start(period));
  starts.set(period, start);
  return start;
}
