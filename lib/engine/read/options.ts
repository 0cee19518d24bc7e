import { show } from '../../define/aggregates/show.ts';
import { textOf } from '../../define/aggregates/text.ts';
import { parsed, UsageError } from '../../define/errors.ts';
import type { KeyParts } from '../../define/keys.ts';
import { encodeKey } from '../../define/keys.ts';
import { MAX_EXACT_ROWS } from '../../define/limits/protocol.ts';
import type { Duration } from '../../define/pipeline/definition.ts';
import { boundOf, windowStartAt } from '../../define/pipeline/event-time.ts';
import { parseInstant } from '../../define/pipeline/time.ts';
import { windowsOf } from '../../define/pipeline/windows.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import type { Series } from '../log/series.ts';
import type { Scope } from '../state/results/range.ts';
import { windowPrefix } from '../state/results/rows.ts';
import type { ChainScope } from './chain.ts';
import { keptFrom, linksOf } from './chain.ts';
import type { TotalScope } from './groups.ts';
import { askedAt, askedOver } from './levels/options.ts';
import type { Measure } from './levels/timeline.ts';
import type { Row } from './rows.ts';
import type { Across, Step } from './steps.ts';
import { boundariesOf, checkAcross } from './steps.ts';

// A read's options, and the checks that turn them into a range of rows.

/** ISO 8601, a `Date`, or Unix milliseconds. */
export type Instant = string | number | Date;

export type KeyPart = string | number | bigint | boolean | null;

interface Source {
  /** False for the cheaper read of the stored results alone, which can lag by `freshness` and show part of a batch. @default true */
  exact?: boolean;
  /** For an exact read: a cut that is up to this old will do, such as '1s'. Calls that allow it share one. */
  maxAge?: Duration;
  /** The ID of one of the metric's series, to read it alone. @default the current one, with those that it corrects */
  series?: string;
}

export interface GetOptions extends Source {
  /** Every part of the key. */
  key?: KeyPart | readonly KeyPart[];
  /** Any instant inside the window. Where windows overlap, it names the latest one that holds it. */
  window?: Instant;
  /** For a level: the instant to give it at. @default now */
  at?: Instant;
}

export interface RangeOptions extends GetOptions {
  /** The first parts of the key. */
  prefix?: KeyPart | readonly KeyPart[];
  /** Windows that end after `from` and start before `to`. */
  from?: Instant;
  to?: Instant;
}

export interface TopOptions extends RangeOptions {
  /** Merges late events into `value`. @default false */
  withLate?: boolean;
}

export interface QueryOptions extends RangeOptions {
  limit?: number;
  /** The last row of the page before. */
  after?: Pick<Row, 'key' | 'window'>;
}

export interface TotalOptions extends Omit<TopOptions, 'at'> {
  /** For a level: what to take of it, from `from` up to but not including `to`. */
  measure?: Measure;
  /** For a level's area: the duration that it is counted in, such as '1h'. */
  unit?: Duration;
  /** The key parts to keep, each by its field's name or its position from 0. @default none, which gives one row */
  by?: number | string | readonly (number | string)[];
  /** Splits the range, and gives rows with a `window`. A duration counts from `from`. */
  step?: Step;
  /** Gives one row for each key, from the values of its steps. */
  across?: Across;
  /** Only this many rows, or this many of each step: those with the greatest `value`, greatest first. */
  top?: number;
}

/** The options that say whose rows are read. One that has lost its value must not be taken for one that was left out. */
const KEY_OPTIONS = ['key', 'prefix'] as const;
const COMMON_OPTIONS = ['exact', 'maxAge', 'series', 'key', 'window', 'prefix', 'from', 'to'];

/** Options as they were given, of which none is unknown, and no key can be undefined. */
export type Checked<Given, Known> = Given & {
  [Name in keyof Given]: Name extends keyof Known
    ? Name extends (typeof KEY_OPTIONS)[number]
      ? KeyPart | object
      : unknown
    : never;
};

/** A metric that the definition no longer has can still be read, in its latest series. */
function seriesNamed(stored: PipelineItem, metric: string, id: string | undefined): Series {
  const all = stored.series.filter((series) => series.metric === metric);
  if (all.length === 0) {
    const names = stored.series.filter(({ current }) => current).map((series) => series.metric);
    throw new UsageError(`the pipeline has no metric ${JSON.stringify(metric)}. Metrics: ${names.join(', ')}.`);
  }
  const series =
    id === undefined ? (all.find(({ current }) => current) ?? all.at(-1)) : all.find((one) => one.id === id);
  if (series) return series;
  throw new UsageError(`metric "${metric}" has no series "${id}". Series: ${all.map((one) => one.id).join(', ')}.`);
}

function prefixOf({ metric, keyParts }: Series, { key, prefix }: QueryOptions): KeyParts {
  if (key !== undefined && prefix !== undefined) throw new UsageError('give a "key" or a "prefix", not both');
  const given = key === undefined ? prefix : key;
  const list: readonly KeyPart[] = Array.isArray(given) ? given : given === undefined ? [] : [given];
  if (key === undefined ? list.length > keyParts : list.length !== keyParts) {
    throw new UsageError(`the keys of metric "${metric}" have ${keyParts} part(s), and ${list.length} were given`);
  }
  return list.map((part) => (part === null ? null : parsed('key', part, textOf)));
}

function startsOf({ metric, window: shape }: Series, { window, from, to }: QueryOptions): Pick<Scope, 'from' | 'to'> {
  if (window === undefined && from === undefined && to === undefined) return {};
  if (!shape) throw new UsageError(`metric "${metric}" has no windows, so it takes no "window", "from" or "to"`);
  if (window === undefined) {
    return {
      from: from === undefined ? undefined : windowsOf(shape, boundOf(shape, 'from', from))[0]?.start,
      to: to === undefined ? undefined : boundOf(shape, 'to', to) - 1,
    };
  }
  if (from !== undefined || to !== undefined) throw new UsageError('give a "window", or "from" and "to", not both');
  const start = windowStartAt(shape, parsed('window', window, parseInstant));
  return { from: start, to: start };
}

export function rowKeyOf({ key, window }: Pick<Row, 'key' | 'window'>): string {
  return windowPrefix(window === null ? undefined : Date.parse(window)) + encodeKey(key);
}

export function checkCount(name: string, count: number | undefined): void {
  if (count === undefined || (Number.isInteger(count) && count >= 1 && count <= MAX_EXACT_ROWS)) return;
  throw new UsageError(`${name} must be a whole number from 1 to ${MAX_EXACT_ROWS}, not ${String(count)}`);
}

export function checkOptions(options: TopOptions, further: string[] = []): void {
  // A key, a list, a Map or a promise in their place would name no option, and so ask for everything.
  if (Object.prototype.toString.call(options) !== '[object Object]')
    throw new UsageError(`a read's options are an object, such as { key: 'acme' }, and not ${show(options)}`);
  const known = [...COMMON_OPTIONS, ...further];
  const unknown = Object.keys(options).find((option) => !known.includes(option));
  if (unknown !== undefined) throw new UsageError(`a read has no option "${unknown}". Options: ${known.join(', ')}.`);
  if (typeof (options.withLate ?? false) !== 'boolean') throw new UsageError('"withLate" must be true or false');
  if (Array.isArray(options.prefix) && options.prefix.length === 0)
    throw new UsageError('"prefix" is an empty list. Give it a part, or leave it out to read every key.');
  for (const option of KEY_OPTIONS) {
    const parts = options[option];
    if (option in options && (Array.isArray(parts) ? parts : [parts]).includes(undefined))
      throw new UsageError(
        `"${option}", or a part of it, is undefined. Give it a value, or leave it out to read every key.`,
      );
  }
}

/** `newest` stands in for the current series. */
export function scopeFor(metric: string, options: QueryOptions, newest?: string, check?: (series: Series) => void) {
  checkOptions(options, ['at', 'limit', 'after']);
  checkCount('"limit"', options.limit);
  const after = options.after && parsed('after', options.after, rowKeyOf);
  return (stored: PipelineItem): ChainScope => {
    const series = seriesNamed(stored, metric, options.series ?? newest);
    check?.(series);
    return {
      series,
      alone: options.series !== undefined,
      prefix: prefixOf(series, options),
      asked: askedAt(series, options),
      ...startsOf(series, options),
      after,
    };
  };
}

/** A total takes whole windows, each once. */
function checkBounds({ metric, window: shape }: Series, { window, from, to }: TotalOptions): void {
  if (!shape || window !== undefined) return;
  if ('every' in shape && shape.every !== shape.size) {
    throw new UsageError(`the windows of metric "${metric}" overlap, so a total of several would count events twice`);
  }
  for (const [option, bound] of Object.entries({ from, to })) {
    const time = bound === undefined ? undefined : boundOf(shape, option, bound);
    const span = time === undefined ? undefined : windowsOf(shape, time)[0];
    if (!span || span.start === time) continue;
    const [start, end] = [span.start, span.end].map((each) => new Date(each).toISOString());
    throw new UsageError(`"${option}" splits a window of metric "${metric}". Give ${start} or ${end}.`);
  }
}

function positionsOf({ metric, keyParts, keyNames = [] }: Series, { by = [] }: TotalOptions): readonly number[] {
  const positions = [by].flat().map((part) => (typeof part === 'string' ? keyNames.indexOf(part) : part));
  const isPart = (at: number) => Number.isInteger(at) && at >= 0 && at < keyParts;
  if (positions.every(isPart) && new Set(positions).size === positions.length) return positions;
  const names = keyNames.flatMap((name) => (name === null ? [] : JSON.stringify(name)));
  throw new UsageError(
    `"by" takes different positions of key parts, from 0, and the keys of metric "${metric}" have ${keyParts}` +
      (names.length > 0 ? `. It also takes their fields: ${names.join(', ')}.` : ''),
  );
}

function stepsOf(series: Series, { step, across, from, to }: TotalOptions): number[] | undefined {
  if (across !== undefined) checkAcross(across);
  if (step === undefined && across !== undefined) throw new UsageError('"across" needs a "step"');
  if (step === undefined) return undefined;
  if (from === undefined || to === undefined) throw new UsageError('"step" needs "from" and "to"');
  return boundariesOf(series, step, boundOf(series.window, 'from', from), boundOf(series.window, 'to', to));
}

export function totalScopeFor(metric: string, options: TotalOptions, newest?: string) {
  checkOptions(options, ['by', 'step', 'across', 'top', 'withLate', 'measure', 'unit']);
  checkCount('"top"', options.top);
  const { by, step, across, top, withLate = false, measure, unit, ...range } = options;
  return (stored: PipelineItem): TotalScope => {
    const asked = askedOver(seriesNamed(stored, metric, options.series ?? newest), options);
    const windows = asked ? { ...range, from: undefined, to: undefined } : range;
    const scope = { ...scopeFor(metric, windows, newest)(stored), asked };
    const { series, from, to } = scope;
    checkBounds(series, options);
    if (from !== undefined && to !== undefined && from > to + 1) throw new UsageError('"from" is after "to"');
    const expired = keptFrom(linksOf(stored, scope));
    if (expired !== undefined && (from === undefined || from < expired)) {
      const kept = new Date(expired).toISOString();
      throw new UsageError(
        `metric "${metric}" no longer has its windows from before ${kept}, so the total would be short. Give a "from" that is no earlier.`,
      );
    }
    const end = series.window && to !== undefined ? windowsOf(series.window, to).at(-1)?.end : undefined;
    return { ...scope, by: positionsOf(series, options), steps: stepsOf(series, options), across, end, withLate };
  };
}

/** For a read of one row. */
export function rowScopeFor(metric: string, options: GetOptions) {
  checkOptions(options, ['at']);
  return scopeFor(metric, { key: [], ...options }, undefined, ({ window }) => {
    if (window && options.window === undefined) throw new UsageError(`metric "${metric}" has windows: give a "window"`);
  });
}
