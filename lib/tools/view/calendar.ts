// Windows as people name and choose them: those of a calendar in its time zone, and all others in UTC.

import { TZDate } from '@date-fns/tz';
import { MOST_BARS } from '../../define/limits/cli.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../define/limits/units.ts';
import { boundOf } from '../../define/pipeline/event-time.ts';
import { type Span, type Window, windowsOf } from '../../define/pipeline/windows.ts';

/** Consecutive windows, by the starts of the first and the last. */
export interface Run {
  first: number;
  last: number;
}

/** The page chooses a level's times as if it had these windows. */
export const MINUTES = { size: MINUTE, every: MINUTE };

const USUAL_LENGTHS = { day: DAY, week: 7 * DAY, month: 30.436875 * DAY };
const MONTHS = 'January February March April May June July August September October November December'.split(' ');

export const zoneOf = (shape: Window) => ('calendar' in shape ? shape.timeZone : 'UTC');
/** From one start to the next, on average. */
export const strideOf = (shape: Window) => ('calendar' in shape ? USUAL_LENGTHS[shape.calendar] : shape.every);
export const isDaily = (shape: Window) => 'calendar' in shape || shape.every % DAY === 0;
export const spanAt = (shape: Window, time: number) => windowsOf(shape, time).at(-1) as Span;
export const lengthOf = (shape: Window, { first, last }: Run) => Math.round((last - first) / strideOf(shape)) + 1;

/** The start of the window that is `count` after this one. */
export function stepped(shape: Window, start: number, count: number): number {
  return spanAt(shape, start + Math.floor((count + 0.5) * strideOf(shape))).start;
}

export const endOf = (shape: Window, { last }: Run) => stepped(shape, last, 1);

/** The inverse of `boundOf`, in the form that a browser's date fields take. */
export function fieldOf(shape: Window, start: number): string {
  const wall = ('calendar' in shape ? new TZDate(start, shape.timeZone) : new Date(start)).toISOString();
  return isDaily(shape) ? wall.slice(0, 10) : wall.replace(/(:00)?\.000Z$|Z$/, '');
}

/** Such as "May 2011", "1 May 2011" or "1 May 2011 14:00". The short form, for an axis, has a year or a time but not both. */
export function nameOf(shape: Window, start: number, short = false): string {
  const [date = '', time] = fieldOf(shape, start).split('T');
  const [year, month, day] = date.split('-').map(Number);
  const name = MONTHS[Number(month) - 1] ?? '';
  const calendar = 'calendar' in shape && shape.calendar;
  if (calendar === 'month') return `${short ? name.slice(0, 3) : name} ${year}`;
  const parts = [calendar === 'week' && !short && 'Week of', day, name.slice(0, 3), !(short && time) && year, time];
  return parts.filter(Boolean).join(' ');
}

/** A range as the page's address has it. As for the reader, `to` is the first instant after it. */
export interface Bounds {
  from?: string;
  to?: string;
}

export function boundsOf(shape: Window, run: Run): Required<Bounds> {
  return { from: fieldOf(shape, run.first), to: fieldOf(shape, endOf(shape, run)) };
}

/** From its first instant to the one at which it ends. */
export function runName(shape: Window, run: Run): string {
  if (run.first === run.last && 'calendar' in shape) return nameOf(shape, run.first);
  const wall = (field: string) => nameOf(MINUTES, boundOf(MINUTES, 'from', field));
  return Object.values(boundsOf(shape, run)).map(wall).join(' to ');
}

/** A field's time, some months on. A month that is too short for `day` gives its last. */
function monthsOn(field: string, months: number, day: number): string {
  const [year = 0, month = 0] = field.split('-').map(Number);
  const date = Math.min(Date.UTC(year, month - 1 + months, day), Date.UTC(year, month + months, 0));
  return new Date(date).toISOString().slice(0, 10) + field.slice(10);
}

/** The range before or after. One of whole months, such as the 15th to the 15th, moves by months. */
export function moved(shape: Window, run: Run, way: 1 | -1): Required<Bounds> {
  const { from, to } = boundsOf(shape, run);
  const monthOf = (field: string) => 12 * Number(field.slice(0, 4)) + Number(field.slice(5, 7));
  const [months, day] = [monthOf(to) - monthOf(from), Math.max(...[from, to].map((one) => Number(one.slice(8, 10))))];
  const fitsMonths = DAY % strideOf(shape) === 0;
  if (fitsMonths && monthsOn(from, months, day) === to && monthsOn(to, -months, day) === from)
    return { from: monthsOn(from, way * months, day), to: monthsOn(to, way * months, day) };
  const count = way * lengthOf(shape, run);
  return boundsOf(shape, { first: stepped(shape, run.first, count), last: stepped(shape, run.last, count) });
}

/** This month and the last, in the windows' zone. */
export function monthsAt(shape: Window, now: number): Record<'thisMonth' | 'lastMonth', Bounds> {
  const today = fieldOf({ calendar: 'day', timeZone: zoneOf(shape) }, now);
  const month = (back: number) => ({ from: monthsOn(today, -back, 1), to: monthsOn(today, 1 - back, 1) });
  return { thisMonth: month(0), lastMonth: month(1) };
}

/** These windows and ever longer ones, each with whether it holds only whole ones of these. It never ends. */
function* coarserThan(shape: Window): Generator<{ coarse: Window; nests: boolean }, never> {
  yield { coarse: shape, nests: true };
  const stride = strideOf(shape);
  const fixed = (size: number) => ({ size, every: size });
  const sizes = [10 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY];
  for (const size of sizes) if (size > stride && size % stride === 0) yield { coarse: fixed(size), nests: true };
  for (const calendar of DAY % stride === 0 ? (['week', 'month'] as const) : [])
    yield { coarse: { calendar, timeZone: zoneOf(shape) }, nests: true };
  for (let times = 2; ; times *= 2) yield { coarse: fixed(Math.round(times * stride)), nests: false };
}

/** The bars of a chart, which cover a run evenly. If its windows are too many, a bar holds several, such as a day's. */
export function barsIn(shape: Window, run: Run) {
  const [sizes, end] = [coarserThan(shape), endOf(shape, run)];
  let { coarse, nests } = sizes.next().value;
  while (Math.round((end - run.first) / strideOf(coarse)) > MOST_BARS) ({ coarse, nests } = sizes.next().value);
  const bars = [];
  for (let first = run.first; first < end; ) {
    const at = spanAt(coarse, first).start;
    const next = stepped(coarse, at, 1);
    const own = { first, last: Math.min(run.last, spanAt(shape, next - 1).start) };
    const isWhole = nests && first === at && endOf(shape, own) === next;
    const label = isWhole ? nameOf(coarse, at) : runName(shape, own);
    bars.push({ ...own, at, label, tick: nests ? nameOf(coarse, at, true) : nameOf(shape, first, true) });
    first = endOf(shape, own);
  }
  return { bars, steps: [...bars.map(({ first }) => first), end], each: coarse, nests };
}
