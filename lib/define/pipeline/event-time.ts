// Reads the time that an event gives, by its source's `timeFormat`, and refuses one that is no real time.
import { show } from '../aggregates/show.ts';
import { parsed, UsageError, ValueError } from '../errors.ts';
import { MAX_TIME_LENGTH } from '../limits/events.ts';
import { DAY, SECOND } from '../limits/units.ts';
import {
  EARLIEST,
  fromEpoch,
  type Instant,
  inRange,
  NANOS_PER_MILLISECOND,
  NUMERIC,
  parseInstant,
  SECONDS_UNTIL,
  withFraction,
} from './time.ts';
import { parseByPattern } from './time-spellings.ts';
import { asDate, type Span, type Window, windowsOf } from './windows.ts';
import { firstInstant, wallReader } from './zone.ts';

export type ReadTime = (value: unknown) => Instant;

/** In nanoseconds. */
const UNITS = new Map([
  ['days', DAY * NANOS_PER_MILLISECOND],
  ['seconds', SECOND * NANOS_PER_MILLISECOND],
  ['milliseconds', NANOS_PER_MILLISECOND],
  ['microseconds', 1000],
  ['nanoseconds', 1],
]);

export const isPattern = (format: string) => !UNITS.has(format);

/** `timeZone` is that of a time which names none. Without it, such a time is in UTC, and says what it `lacks`. */
export function timeReader(format: unknown, timeZone?: string): ReadTime {
  if (format !== undefined && typeof format !== 'string')
    throw new UsageError(`it must be a string, not ${show(format)}`);
  const read = format === undefined ? byItself : isPattern(format) ? byPattern(format) : byUnit(format);
  const inZone = timeZone && wallReader(timeZone);
  return (value) => {
    const instant = value instanceof Date ? parseInstant(value) : read(value);
    if (instant.time < DAY && isUnset(instant.time, value)) {
      throw new ValueError(`the time ${show(value)} is what a program writes for a time that was never set`);
    }
    return instant.lacks && inZone ? { time: inZone(instant.time), nanos: instant.nanos } : instant;
  };
}

/** The start of the latest window that holds a time. A bare date is that date in a calendar window. */
export function windowStartAt(window: Window, { time, lacks }: Instant): number {
  return (windowsOf(window, lacks === 'clock' ? asDate(window, time) : time).at(-1) as Span).start;
}

/** A bound of a range of windows. A bare date is its midnight in a calendar window's zone. */
export function boundOf(window: Window | null, option: string, value: unknown): number {
  const { time, lacks } = parsed(option, value, parseInstant);
  return lacks === 'clock' && window && 'calendar' in window ? firstInstant(window.timeZone, time) : time;
}

/** The zeros of Windows, SQL Server, spreadsheets and Unix. Go's and .NET's is the first day of the year 1. */
const ZERO_DAYS = ['1601-01-01', '1753-01-01', '1899-12-30', '1899-12-31', '1900-01-01', '1970-01-01'];
const LOCAL_ZERO = new RegExp(`^(?:${ZERO_DAYS.join('|')})[T ]00:00(?::00(?:[.,]0+)?)? ?[+-]`);

function isUnset(time: number, value: unknown): boolean {
  const text = String(value).trim();
  return (
    time < EARLIEST + DAY || text === '-1' || LOCAL_ZERO.test(text) || ZERO_DAYS.some((day) => Date.parse(day) === time)
  );
}

const advice = (format?: string) =>
  format ? `set timeFormat: '${format}'` : "set timeFormat to its pattern, such as 'dd/MM/yyyy HH:mm'";

/** As days since 1970, these are 1997 on. As a spreadsheet's days since 1900, they are up to 2099. */
const DAY_COUNTS = [10_000, 73_050] as const;
/** As days since 1970, this is 2069. As a spreadsheet's, it is 2000. */
const SPREADSHEET_DAYS_FROM = 36_526;

function byItself(value: unknown): Instant {
  const number =
    typeof value === 'object' || (typeof value === 'string' && value[4] === '-') ? Number.NaN : Number(value);
  // Tests date their events a whole number of seconds after 1970.
  if (number >= DAY_COUNTS[0] && number <= DAY_COUNTS[1] && number % SECOND !== 0) {
    throw new ValueError(
      number < SPREADSHEET_DAYS_FROM
        ? `the time ${show(value)} looks like a count of days since 1970; ${advice('days')}`
        : `the time ${show(value)} looks like a spreadsheet's count of days; take 25569 from it, and ${advice('days')}`,
    );
  }
  return parseInstant(value, advice);
}

function byUnit(format: string): ReadTime {
  const unit = UNITS.get(format) as number;
  return (value) => {
    const isCount =
      typeof value === 'string' ? NUMERIC.test(value.trim()) : typeof value === 'bigint' || Number.isFinite(value);
    if (!isCount) return parseInstant(value, () => `give ${format} since 1970, as timeFormat says`);
    const instant = inRange(fromEpoch(value, unit), value);
    // A count in too fine a unit is out of range. One in too coarse a unit lands just after 1970.
    if (unit < NANOS_PER_MILLISECOND && Number(value) > 0 && instant.time < SECONDS_UNTIL) {
      throw new ValueError(
        `the time ${show(value)} is too small to be ${format} since 1970, which timeFormat asks for`,
      );
    }
    if (format !== 'days') return instant;
    // A day's fraction is what the clocks show, and a third of one has no exact decimals.
    const time = instant.time + Math.round(instant.nanos / NANOS_PER_MILLISECOND);
    return { time, nanos: 0, lacks: time % DAY === 0 ? 'clock' : 'zone' };
  };
}

/** Slips in a pattern's letters that date-fns would take, and then give another time for. */
const SLIPS: [RegExp, string][] = [
  [/Z/, 'write an offset as XXX for +01:00, or XX for +0100'],
  [/[YD]/, 'write the year as yyyy and the day as dd'],
  [
    /[^\P{L}GyRuQqMLwIdEeicabBhHKkmsSXxtTPpo]|dT/u,
    "put letters that stand for themselves in quotes, as in yyyy-MM-dd'T'HH",
  ],
  [/^[^yRutTP]*$/, 'it has no year'],
  [/^[^ML]*d[^ML]*$/, 'write the month as MM, since mm is the minute'],
  [/[Hh]\W?M/, 'write the minute as mm, since MM is the month'],
  [/^[^abB]*[hK][^abB]*$/, 'write the hour as HH, since hh needs "a" for AM or PM'],
];
/** date-fns reads "26" for yyyy as the year 26. */
const YEAR_1000 = Date.UTC(1000, 0);

function byPattern(pattern: string): ReadTime {
  const letters = pattern.replace(/'[^']*'/g, '');
  const slip =
    /^[a-z ]+$/i.test(pattern) && !/yy/i.test(pattern)
      ? 'check its spelling'
      : SLIPS.find(([sign]) => sign.test(letters))?.[1];
  if (slip) {
    throw new UsageError(
      `${show(pattern)} is not one of ${[...UNITS.keys()].join(', ')}, or a date-fns pattern: ${slip}`,
    );
  }
  const hasZone = /[XxtT]/.test(letters) || /(?:Z|UTC|GMT)'/.test(pattern);
  const lacks = hasZone ? undefined : /[HhKkp]/.test(letters) ? 'zone' : 'clock';
  const hasFraction = /s[.,]S/.test(letters);
  return (value) => {
    const text = typeof value === 'object' ? '' : String(value).trim();
    const time = text.length > MAX_TIME_LENGTH ? Number.NaN : parseByPattern(text, pattern);
    if (!(time >= YEAR_1000))
      throw new ValueError(`the time ${show(value)} does not fit the timeFormat ${show(pattern)}`);
    // date-fns drops what is below a millisecond, and reads ".5" for SSS as 5 of them.
    const fraction = hasFraction ? /(?::\d\d|\d{6})[.,](\d+)/.exec(text)?.[1] : undefined;
    const instant = fraction ? withFraction(Math.floor(time / SECOND) * SECOND, fraction) : { time, nanos: 0 };
    return inRange({ ...instant, lacks }, value);
  };
}
