import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError } from '../errors.ts';
import { ID_WITHIN } from '../limits/events.ts';
import { INQUIRY_WAIT, LOOKUP_KEYS_PER_CALL, LOOKUP_TIMEOUT } from '../limits/protocol.ts';
import type { Decode } from '../records/decode.ts';
import type { Fetch } from './definition.ts';
import { parseLifetime } from './duration.ts';
import { type ReadTime, timeReader } from './event-time.ts';
import type { JoinSide } from './join.ts';
import type { Metric } from './metric.ts';
import { checkOptions, durationOption, namedEntries, type Options, parsedOption, wholeOption } from './options.ts';
import type { FieldPaths } from './selectors.ts';
import {
  checkFunction,
  compileKey,
  compileSelector,
  type FieldUse,
  pathsOf,
  type Select,
  type SelectKey,
} from './selectors.ts';
import { compileWhere } from './text-slips.ts';
import { parseZone } from './zone.ts';

export interface Lookup {
  name: string;
  key: SelectKey;
  fetch?: Fetch;
  queue: boolean;
  timeout: number;
  maxKeys: number;
}

export interface Source {
  name: string;
  schema?: StandardSchemaV1;
  decode?: Decode;
  where?: Select;
  time?: Select;
  timeFormat?: string;
  timeZone?: string;
  readTime: ReadTime;
  id?: SelectKey;
  idNames?: FieldPaths;
  idWithTime: boolean;
  idWithin: number;
  lookups: Lookup[];
  /** The metrics and the sides of joins that read this source. */
  metrics: Metric[];
  sides: JoinSide[];
}

export const SOURCE_OPTIONS = [
  'schema',
  'decode',
  'where',
  'time',
  'timeFormat',
  'timeZone',
  'id',
  'idWithTime',
  'idWithin',
  'lookups',
];

function compileLookup(name: string, definition: unknown, uses: FieldUse[]): Lookup {
  const owner = `lookup "${name}"`;
  const options = checkOptions(definition, owner, ['key', 'fetch', 'queue', 'timeout', 'maxKeys']);
  const queue = options.queue === true;
  if (queue ? options.fetch !== undefined : typeof options.fetch !== 'function' || options.queue) {
    throw new DefinitionError(`${owner} needs either a "fetch" function or "queue: true"`);
  }
  const timeout = durationOption(options, 'timeout', owner) ?? (queue ? INQUIRY_WAIT : LOOKUP_TIMEOUT);
  if (timeout === 0) throw new DefinitionError(`${owner}: "timeout" must be above zero`);
  return {
    name,
    key: compileKey(options.key, owner, 'key', uses),
    fetch: options.fetch as Fetch | undefined,
    queue,
    timeout,
    maxKeys: wholeOption(options, 'maxKeys', owner, 1) ?? LOOKUP_KEYS_PER_CALL,
  };
}

export function compileSource(name: string, options: Options, owner: string, uses: FieldUse[]): Source {
  const schema = options.schema as StandardSchemaV1 | undefined;
  if (schema !== undefined && typeof schema?.['~standard']?.validate !== 'function') {
    throw new DefinitionError(`${owner}: "schema" must be a Standard Schema, such as one from zod, valibot or arktype`);
  }
  if (options.idWithin !== undefined && options.id === undefined) {
    throw new DefinitionError(`${owner}: "idWithin" needs "id"`);
  }
  const needsTime = ['timeFormat', 'timeZone'].find((option) => options[option] !== undefined);
  if (needsTime && options.time === undefined) throw new DefinitionError(`${owner}: "${needsTime}" needs "time"`);
  const { idWithTime = false } = options;
  if (typeof idWithTime !== 'boolean') throw new DefinitionError(`${owner}: "idWithTime" must be true or false`);
  if (idWithTime && (options.id === undefined || options.time === undefined)) {
    throw new DefinitionError(
      `${owner}: "idWithTime" needs "id", and a "time" that comes from the event, so that a resend has the same`,
    );
  }
  const timeZone = parsedOption(options, 'timeZone', owner, parseZone);
  const readerFor = (format: unknown) => timeReader(format, timeZone);
  return {
    name,
    schema,
    idWithTime,
    where: compileWhere(options.where, owner),
    decode: options.decode === undefined ? undefined : (checkFunction(options.decode, `${owner}: "decode"`) as Decode),
    time: options.time === undefined ? undefined : compileSelector(options.time, owner, 'time', uses),
    timeFormat: options.timeFormat as string | undefined,
    timeZone,
    readTime: parsedOption(options, 'timeFormat', owner, readerFor) ?? readerFor(undefined),
    id: options.id === undefined ? undefined : compileKey(options.id, owner, 'id', uses),
    idNames: options.id === undefined ? undefined : pathsOf(options.id),
    idWithin: parsedOption(options, 'idWithin', owner, parseLifetime) ?? ID_WITHIN,
    lookups: namedEntries(options.lookups, 'lookups').map(([lookup, value]) => compileLookup(lookup, value, uses)),
    metrics: [],
    sides: [],
  };
}
