import { decimal } from '../../define/aggregates/decimal.ts';
import { messageOf } from '../../define/errors.ts';
import { DAY } from '../../define/limits/units.ts';
import { timeReader } from '../../define/pipeline/event-time.ts';
import {
  type Dated,
  type Measurement,
  measure,
  nanosOf,
  takesTime,
  timeIn,
  validValue,
} from '../../define/pipeline/measure.ts';
import type { Metric } from '../../define/pipeline/metric.ts';
import type { Source } from '../../define/pipeline/source.ts';
import { asDate, type Window } from '../../define/pipeline/windows.ts';
import type { Interval } from '../log/intervals.ts';
import type { ReadEvent } from './events.ts';

type Call = <Result>(code: () => Result) => Result;

/** For each metric, what the event gives it, or why it cannot say. */
export type Outcomes = (Measurement[] | string)[];

export const mayBeDate = ({ time, isDate }: Dated) => isDate ?? time % DAY === 0;

/** The instants by which a window can place an archived event. That is one, unless it is not known whether it has a bare date. */
export function timesIn(window: Window | null, one: Dated): Interval {
  return [timeIn(window, one), (mayBeDate(one) ? asDate(window, one.time) : one.time) + 1];
}

/**
 * Takes an archived event through today's `where`, schema and selectors. Its time, its lookups' answers, and that it is no duplicate
 * were settled by its commit. Where its object leaves open whether that time is a bare date, and that matters, the event is asked.
 * It waits only for a schema that does.
 */
export function measureArchived(
  source: Source,
  metrics: Metric[],
  one: ReadEvent,
  call: Call,
): Outcomes | Promise<Outcomes> {
  const { schema, where } = source;
  const { context, time } = one;
  const failed = (error: unknown) =>
    metrics.map((metric) => (takesTime(metric, { time, isDate: mayBeDate(one) }) ? messageOf(error) : []));
  const measured = (event: unknown) =>
    metrics.map((metric) => {
      const own = () => {
        const [from, to] = timesIn(metric.series.window, one);
        const isOpen = to > from + 1 && source.timeZone !== 'UTC' && !('datesInUtc' in metric.series);
        const asked = isOpen && source.time && timeReader(source.timeFormat)(source.time(event, context));
        const seen = { event, context, time, isDate: asked ? asked.lacks === 'clock' : one.isDate };
        return measure([metric], seen, nanosOf(source, [metric], seen));
      };
      try {
        return call(own);
      } catch (error) {
        return messageOf(error);
      }
    });
  try {
    const event = call(one.event);
    if (where && !call(() => where(event, { ...context, lookups: {} }))) return [];
    if (!schema) return measured(event);
    const result = call(() => schema['~standard'].validate(event));
    return result instanceof Promise ? result.then(validValue).then(measured, failed) : measured(validValue(result));
  } catch (error) {
    return failed(error);
  }
}

/** What some measurements add to a count or a sum. Any other kind has no such amount. */
export function amountOf({ type }: Pick<Metric, 'type'>, own: Measurement[]): string | undefined {
  if (type === 'count') return String(own.length);
  return type === 'sum' ? own.reduce((sum, { selected }) => decimal.add(sum, selected as string), '0') : undefined;
}

/** An event as plain JSON, for the answer of a function. */
export function shownEvent(event: ReadEvent['event']): unknown {
  return JSON.parse(
    JSON.stringify(event(), (_, value) => (typeof value === 'bigint' ? String(value) : value)) ?? 'null',
  );
}
