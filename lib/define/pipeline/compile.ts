import { DefinitionError, UsageError } from '../errors.ts';
import { shortHash } from '../keys.ts';
import { MAX_SERIES } from '../limits/events.ts';
import { FRESHNESS } from '../limits/protocol.ts';
import type { Fetch } from './definition.ts';
import { parseFreshness } from './freshness.ts';
import type { Hooks } from './hooks.ts';
import { compileHooks, HOOK_OPTIONS } from './hooks.ts';
import { compileJoin, type Join } from './join.ts';
import { compileMetric, type Metric } from './metric.ts';
import { checkOptions, durationOption, mapValues, namedEntries, type Options, parsedOption } from './options.ts';
import { type FieldUse, isObject } from './selectors.ts';
import { compileSource, SOURCE_OPTIONS, type Source } from './source.ts';

/** A checked definition, with every selector made a function. */
export interface Pipeline extends Hooks {
  name: string;
  /** Tells this code from other versions of it, so that `verify` knows which batches it can plan again. */
  hash: string;
  lateness?: number;
  freshness: number;

  sources: Record<string, Source>;
  joins: Join[];
  metrics: Metric[];
  fields: FieldUse[];
}

/** The name of the one source of a pipeline without `sources`. */
export const DEFAULT_SOURCE = 'default';

const OWNER = 'the pipeline';
const OPTIONS = ['name', ...SOURCE_OPTIONS, 'sources', 'joins', 'metrics', 'lateness', 'freshness', ...HOOK_OPTIONS];

function compileSources(options: Options, uses: FieldUse[]): Source[] {
  if (options.sources === undefined) return [compileSource(DEFAULT_SOURCE, options, OWNER, uses)];
  const misplaced = SOURCE_OPTIONS.find((option) => options[option] !== undefined);
  if (misplaced) throw new DefinitionError(`with "sources", put "${misplaced}" inside each source that needs it`);
  const sources = namedEntries(options.sources, 'sources').map(([name, source]) => {
    const owner = `source "${name}"`;
    return compileSource(name, checkOptions(source, owner, SOURCE_OPTIONS), owner, uses);
  });
  if (sources.length === 0) throw new DefinitionError('"sources" is empty');
  return sources;
}

/** `from` may be left out where there is only one source. */
function resolve<T extends { name: string }>(from: unknown, owner: string, sources: T[], joins: T[] = []): T {
  const choices = [...sources, ...joins];
  const chosen = from === undefined && sources.length === 1 ? sources[0] : choices.find(({ name }) => name === from);
  if (chosen) return chosen;
  const fault = from === undefined ? 'needs "from"' : `reads from the unknown "${String(from)}"`;
  throw new DefinitionError(`${owner} ${fault}. Choose one of: ${choices.map(({ name }) => name).join(', ')}.`);
}

/** Without a bundle to hash, the text of the options will do. It cannot see into a schema or a closure. */
function textHash(options: Options): string {
  const text = JSON.stringify(options, (key, value) => {
    if (typeof value === 'function' || typeof value === 'bigint') return String(value);
    return key === 'schema' && isObject(value) && '~standard' in value ? 'schema' : value;
  });
  return shortHash(text, 12);
}

export function compile(definition: unknown, { hash }: { hash?: string } = {}): Pipeline {
  const options = checkOptions(definition, OWNER, OPTIONS);
  const { name = 'pipeline' } = options;
  if (typeof name !== 'string' || !/^\P{C}{1,100}$/u.test(name)) {
    throw new DefinitionError('the pipeline\'s "name" must be 1 to 100 printable characters');
  }
  const fields: FieldUse[] = [];
  const sources = compileSources(options, fields);
  const joins = namedEntries(options.joins, 'joins').map(([join, value]) => compileJoin(join, value, fields));
  for (const join of joins) {
    if (sources.some((source) => source.name === join.name)) {
      throw new DefinitionError(`"${join.name}" names both a source and a join`);
    }
    for (const side of join.sides)
      resolve(side.from, `the ${side.side} side of join "${join.name}"`, sources).sides.push(side);
  }
  const entries = isObject(options.metrics) ? Object.entries(options.metrics) : [];
  if (entries.length === 0 || entries.length > MAX_SERIES) {
    throw new DefinitionError(`the pipeline needs 1 to ${MAX_SERIES} "metrics", such as { orders: { type: 'count' } }`);
  }
  const metrics = entries.map(([metric, value]) => compileMetric(metric, value, fields));
  for (const metric of metrics) {
    resolve<Source | Join>(metric.from, `metric ${JSON.stringify(metric.name)}`, sources, joins).metrics.push(metric);
  }
  const fromJoin = joins.flatMap((join) => join.metrics).find(({ series }) => series.start !== undefined);
  if (fromJoin) {
    throw new DefinitionError(
      `metric "${fromJoin.name}" reads a join, whose pairs are not archived, so it cannot have "since"`,
    );
  }
  const untimed = sources
    .flatMap((one) => (one.time ? [] : one.metrics))
    .find(({ series }) => series.level?.changes === false);
  if (untimed) {
    throw new DefinitionError(
      `metric "${untimed.name}" is a level of readings, so its events need a "time". Those that arrive together would have no order`,
    );
  }
  return {
    name,
    hash: hash ?? textHash(options),
    lateness: durationOption(options, 'lateness', OWNER),
    freshness: parsedOption(options, 'freshness', OWNER, parseFreshness) ?? FRESHNESS.usual,
    ...compileHooks(options, metrics),
    sources: Object.fromEntries(sources.map((source) => [source.name, source])),
    joins,
    metrics,
    fields,
  };
}

/** After a run: the message for a field that was asked of some events and found in none. */
export function unknownField(pipeline: Pipeline): string | undefined {
  const use = pipeline.fields.find(({ found, misses }) => !found && misses > 0);
  if (!use) return undefined;
  const fields = [...use.instead].join(', ') || 'none';
  return `${use.owner} reads the field ${JSON.stringify(use.path)}, which no event has. Fields: ${fields}.`;
}

/** A copy of a definition in which `standIns` answer the lookups that they name, in place of a `fetch` or a queue. */
export function withLookups<Definition>(definition: Definition, standIns: Record<string, Fetch>): Definition {
  const names = Object.values(compile(definition).sources).flatMap(({ lookups }) => lookups.map(({ name }) => name));
  const unknown = Object.keys(standIns).find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new UsageError(
      `the pipeline has no lookup ${JSON.stringify(unknown)}. Lookups: ${names.join(', ') || 'none'}.`,
    );
  }
  const mapped = (entries: unknown, change: (value: Options, name: string) => Options) =>
    entries && mapValues(entries as Record<string, Options>, change);
  const replaced = (source: Options) => ({
    ...source,
    lookups: mapped(source.lookups, (lookup, name) =>
      Object.hasOwn(standIns, name) ? { ...lookup, queue: undefined, fetch: standIns[name] } : lookup,
    ),
  });
  const options = definition as Options;
  return { ...replaced(options), sources: mapped(options.sources, replaced) } as Definition;
}
