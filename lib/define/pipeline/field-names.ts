import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Pipeline } from './compile.ts';
import { isPattern } from './event-time.ts';
import { roleOfValue } from './metric.ts';

/** The names that a pipeline reads from one source's events, so that a file's columns can be matched to them. */
export interface FieldNames {
  /** The schema's own. It may refuse any other spelling. */
  declared: string[];
  /** Those that its selectors and its code mention. Some of them are not fields at all. */
  mentioned: string[];
  /** Those that a selector names as an ID, as any other key or member, and as a number to count with. */
  ids?: string[];
  keys?: string[];
  amounts?: string[];
  /** The source has a `timeZone`, so a time that names no zone must stay without one. */
  zoned?: boolean;
  /** A source with its own `decode` is given a file's lines as they are. */
  decodes?: boolean;
  /** The source's `timeFormat`, if that is a pattern. */
  timePattern?: string;
  /** Not all of the pipeline's code was seen, so it may read other names too. */
  partial?: boolean;
}

/** Of each kind, in a stack's output. */
const MOST_DEPLOYED_NAMES = 100;

const NAME = String.raw`[\p{ID_Start}_$][\p{ID_Continue}$]*`;
const STRING = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\x60(?:\\.|[^\x60\\])*\x60`;
/** What follows a name that is taken out of an object, as in `{ price, tax: rate }`. */
const TAKEN = String.raw`(?=\s*(?:[,}=]|:\s*(?:${NAME}\s*[,}=]|\{)))`;
/** Comments, regular expressions and strings are matched whole, so that no word inside one is taken for a name. */
const MENTION = new RegExp(
  [
    String.raw`\/\/.*|\/\*[^]*?\*\/|(?<=[(,=:!&|?>]\s*)\/(?:\\.|[^/\n])+\/|\btype: "\w+"`,
    String.raw`(?<=[\w)\].]\[\s*)(?<key>${STRING})|(?<=[{,]\s*)(?<key2>${STRING})(?=:)${TAKEN}|(?<text>${STRING})`,
    String.raw`(?<=\.)(?<name>${NAME})|(?<=[{,]\s*)(?<name2>${NAME})${TAKEN}`,
  ].join('|'),
  'gu',
);

const unescaped = (literal: string) =>
  literal
    .slice(1, -1)
    .replace(
      /\\(?:x(\w\w)|u\{(\w+)\}|u(\w{4})|(.))/g,
      (_, a, b, c, plain) => plain ?? String.fromCodePoint(Number.parseInt(a ?? b ?? c, 16)),
    );

/**
 * The words in some code that may be names of fields. A function does not say which it wants, and to call it on trial
 * would miss its other branches. A false find costs only a spare field.
 */
function namesIn(code: string, withStrings: boolean): string[] {
  return [...code.matchAll(MENTION)].flatMap(({ groups: { name, name2, key, key2, text } = {} }) => {
    const literal = key ?? key2 ?? (withStrings ? text : undefined);
    const filled = text?.[0] === '`' ? (text.match(/\$\{[^}]*/g) ?? []) : [];
    const own = name ?? name2 ?? (literal && unescaped(literal));
    return [...(own ? [own] : []), ...filled.flatMap((inner) => namesIn(inner, withStrings))];
  });
}

function namesFor(pipeline: Pipeline, source: string | undefined, inCode: string[]): FieldNames {
  const bare = (paths: string[]) => [...new Set(paths.flatMap((path) => [path, path.replace(/^(left|right)\./, '')]))];
  const selected = (...options: string[]) =>
    pipeline.fields.flatMap(({ option, path }) => (options.includes(option) ? path : []));
  const numeric = pipeline.metrics.filter(({ type }) => roleOfValue(type) === 'amount');
  const owners = new Set(numeric.map(({ name }) => `metric ${JSON.stringify(name)}`));
  const amounts = pipeline.fields.filter(({ owner, option }) => owners.has(owner) && /^(of|change)$/.test(option));
  const { schema, decode, timeFormat, timeZone } = (source === undefined ? undefined : pipeline.sources[source]) ?? {};
  return {
    declared: schemaKeys(schema),
    mentioned: bare([...pipeline.fields.map(({ path }) => path), ...inCode]),
    ids: selected('id'),
    keys: bare([
      ...selected('by', 'entity', 'key'),
      ...pipeline.metrics.flatMap(({ series }) => series.memberName ?? []),
    ]),
    amounts: bare([...selected('time'), ...amounts.map(({ path }) => path)]),
    decodes: decode !== undefined,
    ...(timeZone && { zoned: true }),
    ...(timeFormat && isPattern(timeFormat) && { timePattern: timeFormat }),
  };
}

/** The names that a pipeline may read from one source, or from a lookup's answer. */
export function fieldNames({ pipeline, code }: { pipeline: Pipeline; code: string[] }, source?: string): FieldNames {
  return namesFor(
    pipeline,
    source,
    code.flatMap((text) => namesIn(text, true)),
  );
}

/** The same from the definition alone, fit for a stack's output: a string in the code may be a secret, so none is taken. */
export function deployedFieldNames(definition: unknown, pipeline: Pipeline, source: string): FieldNames {
  const read: string[] = [];
  JSON.stringify(definition, (key, value) => {
    if (typeof value === 'function' && !['fetch', 'onFinal', 'onCommit', 'notify', 'send'].includes(key))
      read.push(...namesIn(String(value), false));
    if (typeof value === 'bigint') return undefined;
    return key === 'schema' && value?.['~standard'] ? undefined : value;
  });
  const plain = (names: string[]) =>
    names.filter((name) => /^[^${}\\]{1,64}$/.test(name)).slice(0, MOST_DEPLOYED_NAMES);
  const all = Object.entries(namesFor(pipeline, source, read));
  const kept = Object.fromEntries(all.map(([kind, names]) => [kind, Array.isArray(names) ? plain(names) : names]));
  return { ...(kept as FieldNames), partial: true };
}

/** A Standard Schema does not list its keys, but it asks for each of them when it is given an empty event. */
function schemaKeys(schema: StandardSchemaV1 | undefined): string[] {
  const keys = new Set<string>();
  const asked = (key: string | symbol) => {
    if (typeof key === 'string' && key !== 'then' && !(key in Object.prototype)) keys.add(key);
  };
  const listener: ProxyHandler<object> = {
    get(target, key) {
      asked(key);
      return Reflect.get(target, key);
    },
    has(target, key) {
      asked(key);
      return Reflect.has(target, key);
    },
  };
  const validate = async () => schema?.['~standard'].validate(new Proxy({}, listener));
  validate().catch(() => {});
  return [...keys];
}
