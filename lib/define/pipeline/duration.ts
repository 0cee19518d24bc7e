import { decimal } from '../aggregates/decimal.ts';
import { show } from '../aggregates/show.ts';
import { UsageError } from '../errors.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../limits/units.ts';

/** A century, so that any event's time plus or minus a duration is still a valid Date. */
export const MAX_DURATION = 36_600 * DAY;

const UNITS = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const DURATION = /^(\d{1,20}(?:\.\d{1,20})?)(ms|s|m|h|d)$/;

/** Whole milliseconds, zero or more. */
export function parseDuration(text: unknown): number {
  const [, amount, unit] = (typeof text === 'string' && DURATION.exec(text)) || [];
  if (!amount) {
    throw new UsageError(`${show(text)} is not a duration; write a number and ms, s, m, h or d, such as '15m'`);
  }
  const exact = decimal.mul(amount, UNITS[unit as keyof typeof UNITS]);
  if (exact.includes('.')) {
    throw new UsageError(`${show(text)} is not a whole number of milliseconds; write a duration such as '1500ms'`);
  }
  if (Number(exact) > MAX_DURATION) {
    throw new UsageError(`${show(text)} is too long; the longest duration is '${MAX_DURATION / DAY}d'`);
  }
  return Number(exact);
}

/** Ten years. A greater number is not one of months. */
const MOST_MONTHS = 120;

/**
 * A duration after which something is deleted or ends, where `'12m'` may have been meant as a year. `isUsual` says whether so
 * many minutes make sense in its place.
 */
export function parseLifetime(text: unknown, isUsual: (minutes: number) => boolean = isRound): number {
  const duration = parseDuration(text);
  const count = Number(/^(\d+)m$/.exec(text as string)?.[1] ?? 0);
  if (count === 0 || count > MOST_MONTHS || isUsual(count)) return duration;
  throw new UsageError(
    `${show(text)} is in minutes. For months, write '${Math.ceil((count * 365) / 12)}d'. If you mean minutes, write '${duration / SECOND}s'`,
  );
}

/** People count minutes in fives, and months in threes and twelves. */
export function isRound(minutes: number): boolean {
  return minutes % 5 === 0;
}
