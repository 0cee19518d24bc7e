import { ValueError } from '../errors.ts';
import { formatScaled, toScaled } from './scaled.ts';
import { show } from './show.ts';

/** The one text of a key part, an ID or a distinct member, so that 7, 7n and '7' are the same. */
export function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return String(value);
  if (typeof value === 'bigint' || Number.isFinite(value)) return formatScaled(toScaled(value));
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  throw new ValueError(`expected a string, a finite number, a bigint, a boolean or a Date, but got ${show(value)}`);
}
