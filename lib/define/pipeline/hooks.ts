import { decimal } from '../aggregates/decimal.ts';
import { DefinitionError, ValueError } from '../errors.ts';
import { shortHash } from '../keys.ts';
import { MAX_ALERTS, MAX_LEVELS } from '../limits/events.ts';
import { CALLS_AT_ONCE, MAX_SINK_CONCURRENCY } from '../limits/protocol.ts';
import type { AlertDefinition, Level, Levels, OnCommit, OnFinal, SinkDefinition } from './definition.ts';
import type { Metric, SeriesShape } from './metric.ts';
import { checkOptions, namedEntries, type Options, parsedOption, wholeOption } from './options.ts';

export interface Alert extends Pick<AlertDefinition, 'metric' | 'notify'> {
  name: string;
  /** The ID of its metric's series. */
  series: string;
  /** The option that its levels came from. */
  side: 'at' | 'below';
  levels: Levels;
}

export interface Sink extends Required<SinkDefinition> {
  name: string;
}

/** The user's code that acts on results. */
export interface Hooks {
  onFinal?: OnFinal;
  onCommit?: OnCommit;
  alerts: Alert[];
  sinks: Sink[];
}

export const HOOK_OPTIONS = ['onFinal', 'onCommit', 'alerts', 'sinks'];

/** Each level once, under its one spelling as a decimal. */
export function parseLevels(levels: unknown): Map<string, Level> {
  if (!Array.isArray(levels) || levels.length > MAX_LEVELS) {
    throw new ValueError(`levels are a list of up to ${MAX_LEVELS} numbers`);
  }
  return new Map(levels.map((level) => [decimal.add(level, 0), level]));
}

function watchedBy(options: Options, owner: string, metrics: Metric[], call: string): Metric {
  const metric = metrics.find((one) => one.name === options.metric);
  if (!metric) {
    throw new DefinitionError(`${owner} needs a "metric", one of: ${metrics.map((one) => one.name).join(', ')}`);
  }
  if (typeof options[call] !== 'function') throw new DefinitionError(`${owner}: "${call}" must be a function`);
  return metric;
}

function compileAlert(name: string, definition: unknown, metrics: Metric[]): Alert {
  const owner = `alert "${name}"`;
  const options = checkOptions(definition, owner, ['metric', 'at', 'below', 'notify']);
  const metric = watchedBy(options, owner, metrics, 'notify');
  if (metric.series.level)
    throw new DefinitionError(
      `${owner} cannot watch metric "${metric.name}": a level also changes as time passes, with no event to tell of it. Watch a sum of its changes, or a max of its readings`,
    );
  const side = options.below === undefined ? 'at' : 'below';
  if (side === 'below' && options.at !== undefined)
    throw new DefinitionError(`${owner} takes "at" or "below", not both`);
  if (typeof options[side] !== 'function' && !parsedOption(options, side, owner, parseLevels)?.size) {
    throw new DefinitionError(
      `${owner} needs "at" or "below": a list of levels, or a function that gives one for each key`,
    );
  }
  const [levels, notify] = [options[side] as Levels, options.notify as Alert['notify']];
  return { name, metric: metric.name, series: metric.series.id, side, levels, notify };
}

/** Only such a metric's changes are amounts. */
export const addsUp = ({ type, window }: SeriesShape) => (type === 'count' || type === 'sum') && window !== null;

function compileSink(name: string, definition: unknown, metrics: Metric[], { lateness }: Options): Sink {
  const owner = `sink "${name}"`;
  const options = checkOptions(definition, owner, ['metric', 'send', 'concurrency']);
  const metric = watchedBy(options, owner, metrics, 'send');
  if (!addsUp(metric.series))
    throw new DefinitionError(`${owner} needs a count or a sum with a "window", which metric "${metric.name}" is not`);
  if (lateness === undefined) throw new DefinitionError(`${owner} would never be called: it needs "lateness"`);
  const concurrency = wholeOption(options, 'concurrency', owner, 1) ?? CALLS_AT_ONCE;
  if (concurrency > MAX_SINK_CONCURRENCY)
    throw new DefinitionError(`${owner}: "concurrency" is at most ${MAX_SINK_CONCURRENCY}`);
  return { name, metric: metric.name, send: options.send as Sink['send'], concurrency };
}

export function compileHooks(options: Options, metrics: Metric[]): Hooks {
  const { onFinal, onCommit } = options as Partial<Hooks>;
  for (const [name, hook] of Object.entries({ onFinal, onCommit })) {
    if (hook !== undefined && typeof hook !== 'function') throw new DefinitionError(`"${name}" must be a function`);
  }
  if (onFinal && (options.lateness === undefined || !metrics.some(({ series }) => series.window))) {
    throw new DefinitionError('"onFinal" would never be called: it needs "lateness" and a metric with a "window"');
  }
  const alerts = namedEntries(options.alerts, 'alerts').map(([name, alert]) => compileAlert(name, alert, metrics));
  const sinks = namedEntries(options.sinks, 'sinks').map(([name, sink]) => compileSink(name, sink, metrics, options));
  for (const [option, { length }] of Object.entries({ alerts, sinks }))
    if (length > MAX_ALERTS) throw new DefinitionError(`a pipeline has at most ${MAX_ALERTS} ${option}`);
  return { onFinal, onCommit, alerts, sinks };
}

/** An alert's names its series, so that code with another version of the metric moves another position. A sink's outlasts those. */
export function followerNameOf(hook: Alert | Sink): string {
  return 'series' in hook ? `alert#${hook.name}#${hook.series}` : `sink#${hook.name}#${shortHash(hook.metric, 8)}`;
}

export const isSink = (follower: string) => follower.startsWith('sink#');

export const sinkNameOf = (follower: string) => follower.slice('sink#'.length, follower.lastIndexOf('#'));

/** Whether some hook is to hear of commits before they are folded. */
export const followsCommits = ({ onCommit, alerts }: Hooks) => onCommit !== undefined || alerts.length > 0;
