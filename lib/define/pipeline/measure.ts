import type { StandardSchemaV1 } from '@standard-schema/spec';
import { aggregates } from '../aggregates/index.ts';
import { textOf } from '../aggregates/text.ts';
import { messageOf, ValueError } from '../errors.ts';
import type { KeyParts } from '../keys.ts';
import { MAX_CLOCK_AHEAD, MAX_ITEMS } from '../limits/events.ts';
import type { Context } from './definition.ts';
import type { Metric } from './metric.ts';
import { partsUnder, pointKey } from './points.ts';
import { checkKeyLength, isMissing, type Select } from './selectors.ts';
import type { Source } from './source.ts';
import type { Span, Window } from './windows.ts';
import { asDate, windowsOf } from './windows.ts';

/** What one event gives to one metric. It has passed every check, so adding it cannot fail. */
export interface Measurement {
  metric: Metric;
  /** Of its row. For a level, that is its point. */
  key: KeyParts;
  /** As `of` gave it, and as its aggregate takes it. */
  selected: unknown;
  value: unknown;
  /** The instant whose windows it goes in. */
  time: number;
}

export interface Dated {
  time: number;
  /** Its time is a bare date, which no zone has placed. */
  isDate?: boolean;
}

/** An event, with what was settled when it first came. */
export interface Seen extends Dated {
  event: unknown;
  context: Context;
}

export const timeIn = (window: Window | null, { time, isDate }: Dated) => (isDate ? asDate(window, time) : time);

const ISSUES_LISTED = 3;

export function validValue(result: StandardSchemaV1.Result<unknown>): unknown {
  if (!result.issues) return result.value;
  const issues = result.issues.slice(0, ISSUES_LISTED).map(({ path = [], message }) => {
    const field = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return field ? `${field}: ${message}` : message;
  });
  throw new ValueError(`fails the schema: ${issues.join('; ')}`);
}

/** With `guarded`, an event dated far past its arrival is refused: its window would stay open until then. */
export function seenAs(source: Source, event: unknown, context: Context, guarded: boolean): Seen {
  if (!source.time) return { time: context.arrivedAt, event, context };
  const value = source.time(event, context);
  if (isMissing(value)) throw new ValueError('the event has no time');
  const { time, lacks } = source.readTime(value);
  if (guarded && time > context.arrivedAt + MAX_CLOCK_AHEAD) {
    throw new ValueError(`the time ${new Date(time).toISOString()} is more than a day after the event's arrival`);
  }
  return lacks === 'clock' ? { time, event, context, isDate: true } : { time, event, context };
}

/**
 * The nanoseconds past an event's millisecond, if one of the metrics goes by them. The archive and the rows of joins
 * keep only the millisecond, so they are read from the event again. They are 0 if it now gives another time.
 */
export function nanosOf(source: Source, metrics: Metric[], { event, context, time }: Seen): number {
  if (!source.time || !metrics.some(({ type }) => type === 'first' || type === 'last')) return 0;
  try {
    const instant = source.readTime(source.time(event, context));
    return instant.time === time ? instant.nanos : 0;
  } catch {
    return 0;
  }
}

function partsOf(selects: Select[], item: unknown, context: Context): KeyParts {
  // Not `push`, which would make room for 17 parts in every key.
  const parts: KeyParts = Array(selects.length);
  for (let at = 0; at < parts.length; at++) {
    const part = (selects[at] as Select)(item, context);
    parts[at] = part === undefined || part === null ? null : textOf(part);
  }
  return parts;
}

const lengthOf = (parts: KeyParts) => parts.reduce((length, part) => length + (part?.length ?? 0), 0);

/** False if it has no value for the metric. */
function measureItem(
  metric: Metric,
  item: unknown,
  context: Context,
  dated: Dated,
  nanos: number,
  into: Measurement[],
): boolean {
  if (metric.where && !metric.where(item, context)) return true;
  const selected = metric.of ? metric.of(item, context) : true;
  if (isMissing(selected)) return false;
  const { time } = dated;
  const value = aggregates[metric.type].parse(selected, time, nanos);
  const own = partsOf(metric.by, item, context);
  const entity = metric.entity && partsOf(metric.entity, item, context);
  const key = entity ? pointKey(own, time, entity, value as string) : own;
  checkKeyLength(lengthOf(own) + (entity ? lengthOf(entity) : 0));
  into.push({ metric, key, selected, value, time: timeIn(metric.series.window, dated) });
  return true;
}

/** For an entry that holds the events of other commits: a level's point keeps the watermark of its own. */
export function underWatermark(measurement: Measurement, watermark: number | null): Measurement {
  const { level, keyParts } = measurement.metric.series;
  return level ? { ...measurement, key: partsUnder(measurement.key, keyParts, watermark) } : measurement;
}

/** Whether some window that the metric feeds may hold this time. */
export function takesTime({ series: { start, window }, until }: Metric, dated: Dated): boolean {
  const time = timeIn(window, dated);
  if (time < (start ?? time)) return false;
  return until === undefined || (window ? (windowsOf(window, time)[0] as Span).start : time) < until;
}

/**
 * Runs every selector before anything is added, so that an event gives to all of its metrics or to none.
 * `unvalued` gets the metrics for which it, or one of its items, has no value.
 */
export function measure(metrics: Metric[], seen: Seen, nanos: number, unvalued?: Metric[]): Measurement[] {
  const { event, context } = seen;
  const measurements: Measurement[] = [];
  for (const metric of metrics) {
    if (!takesTime(metric, seen)) continue;
    try {
      if (!metric.each) {
        if (!measureItem(metric, event, context, seen, nanos, measurements)) unvalued?.push(metric);
        continue;
      }
      const items = metric.each(event, context);
      let hasValues = !isMissing(items);
      const inner = { ...context, parent: event };
      for (const item of hasValues ? listOf(items) : [])
        hasValues = measureItem(metric, item, inner, seen, nanos, measurements) && hasValues;
      if (!hasValues) unvalued?.push(metric);
    } catch (error) {
      throw new ValueError(`metric ${JSON.stringify(metric.name)}: ${messageOf(error)}`);
    }
  }
  return measurements;
}

function listOf(items: unknown): unknown[] {
  if (!Array.isArray(items)) throw new ValueError('"each" did not select a list');
  if (items.length > MAX_ITEMS)
    throw new ValueError(`"each" selected ${items.length} items, which is over the limit of ${MAX_ITEMS}`);
  return items;
}
