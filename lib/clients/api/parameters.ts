// Every parameter of the API. The checks of a request and the OpenAPI document both come from this table.

import { show } from '../../define/aggregates/show.ts';
import { parsed, UsageError } from '../../define/errors.ts';
import type { KeyParts } from '../../define/keys.ts';
import { MAX_ANSWER_ROWS, MAX_CURSOR_LENGTH, MAX_QUERY_BYTES } from '../../define/limits/api.ts';
import type { Duration } from '../../define/pipeline/definition.ts';
import { parseDuration } from '../../define/pipeline/duration.ts';
import { parseTime } from '../../define/pipeline/time.ts';
import { parseMeasure } from '../../engine/read/levels/options.ts';
import { MEASURES } from '../../engine/read/levels/timeline.ts';
import { parseAcross, parseBy, parseStep } from '../total-text.ts';
import { Refusal } from './refusals.ts';
import { KEY } from './schemas.ts';

interface Kind<Value> {
  /** How OpenAPI says what it takes. */
  form: object;
  parse(text: string): Value;
}

function expected(what: string, text: string): never {
  throw new UsageError(`expected ${what}, but got ${show(text)}`);
}

const TEXT: Kind<string> = {
  form: { schema: { type: 'string', minLength: 1 } },
  parse: (text) => text || expected('some text', text),
};

const FLAG: Kind<boolean> = {
  form: { schema: { type: 'boolean' } },
  parse: (text) => (text === 'true' || text === 'false' ? text === 'true' : expected('true or false', text)),
};

const COUNT: Kind<number> = {
  form: { schema: { type: 'integer', minimum: 1, maximum: MAX_ANSWER_ROWS } },
  parse: (text) =>
    /^[1-9]\d*$/.test(text) && Number(text) <= MAX_ANSWER_ROWS
      ? Number(text)
      : expected(`a whole number from 1 to ${MAX_ANSWER_ROWS}`, text),
};

/** It stays text, since what a bare date names depends on the metric's zone. */
const TIME: Kind<string> = { form: TEXT.form, parse: (text) => new Date(parseTime(text)) && text };

const DURATION: Kind<Duration> = { form: TEXT.form, parse: (text) => `${parseDuration(text)}ms` };

const BY: Kind<(string | number)[]> = {
  form: {
    style: 'form',
    explode: false,
    schema: { type: 'array', items: { anyOf: [{ type: 'integer', minimum: 0 }, { type: 'string' }] } },
  },
  parse: parseBy,
};

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** One JSON list: SigV4 does not sign the order of repeated parameters. No numbers, since JSON parsers round them. */
const PARTS: Kind<KeyParts> = {
  // As text, since generators drop a parameter that has `content`, or send it as a repeated one.
  form: { schema: { type: 'string', contentMediaType: 'application/json', contentSchema: KEY } },
  parse(text) {
    const parts = jsonOf(text);
    return Array.isArray(parts) && parts.every((part) => part === null || typeof part === 'string')
      ? parts
      : expected('a JSON list of strings and nulls, such as ["acme","7"]', text);
  },
};

const CURSOR: Kind<string> = {
  form: { schema: { type: 'string', minLength: 1, maxLength: MAX_CURSOR_LENGTH } },
  parse: (text) => (text && text.length <= MAX_CURSOR_LENGTH ? text : expected('the "next" of an answer', text)),
};

const AS_JSON = 'as a JSON list of strings and nulls, such as ["acme","7"].';
const TIMES = 'ISO 8601, or epoch milliseconds.';

export const PARAMETERS = {
  metric: { ...TEXT, description: "The metric's name." },
  series: { ...TEXT, description: "The ID of one of the metric's earlier series, from /metrics." },
  key: { ...PARTS, description: `All of the key's parts, ${AS_JSON}` },
  prefix: { ...PARTS, description: `The first of the key's parts, one or more, ${AS_JSON}` },
  window: { ...TIME, description: `Any instant inside the window. ${TIMES}` },
  at: { ...TIME, description: `For a level: the instant to give it at. Now by default. ${TIMES}` },
  from: { ...TIME, description: `Only windows that end after this, or the start of a level's range. ${TIMES}` },
  to: { ...TIME, description: `Only windows that start before this, or the end of a level's range. ${TIMES}` },
  measure: {
    form: { schema: { type: 'string', enum: Object.keys(MEASURES) } },
    parse: parseMeasure,
    description: 'For a level, which needs it with from and to: what to take of it over that range.',
  },
  unit: { ...DURATION, description: "For a level's area: the duration that it is counted in, such as 1h." },
  exact: { ...FLAG, description: 'False for a plain read, which is cheaper and can lag. True by default.' },
  maxAge: { ...DURATION, description: 'For an exact read: a cut that is up to this old will do, such as 1s.' },
  count: { ...COUNT, description: 'How many rows to give.' },
  by: {
    ...BY,
    description: "The key parts to keep, each by its field's name or its position from 0. Without it there is one row.",
  },
  step: {
    ...TEXT,
    parse: parseStep,
    description: 'Splits the range, and gives rows with a window: day, week, month, or a duration such as 1h.',
  },
  timeZone: { ...TEXT, description: 'The IANA name of the zone of a step by the calendar. UTC by default.' },
  across: {
    ...TEXT,
    parse: parseAcross,
    description: "Gives one row from a key's steps: min, max, avg, or a quantile such as 0.95 or p95.",
  },
  top: {
    ...COUNT,
    description:
      'Only this many rows, or this many of each step, greatest first. One ranking takes no limit or cursor.',
  },
  withLate: { ...FLAG, description: 'True merges late events into the value.' },
  source: { ...TEXT, description: 'The source that the events are for, if the pipeline has several.' },
  limit: { ...COUNT, description: `The most rows in the answer. ${MAX_ANSWER_ROWS} by default.` },
  cursor: { ...CURSOR, description: 'The "next" of the answer before, to the same request.' },
};

export type Name = keyof typeof PARAMETERS;
export type Values = { [Each in Name]: ReturnType<(typeof PARAMETERS)[Each]['parse']> };

export interface Signature {
  required: readonly Name[];
  optional: readonly Name[];
}

/** A presigned URL carries its signature in these. Lambda has checked them. */
const isSigning = (name: string) => /^X-Amz-/i.test(name);

function checkText(query: string): void {
  // The cursor is left out, so that a request which was answered can always be continued.
  const own = query.split('&').filter((pair) => !pair.startsWith('cursor=') && !isSigning(pair));
  const bytes = own.join('&').length;
  if (bytes > MAX_QUERY_BYTES) {
    throw new Refusal('too_long', `the query string has ${bytes} bytes, and may have at most ${MAX_QUERY_BYTES}`);
  }
  try {
    // URLSearchParams would put a replacement character in, and so ask for another key.
    decodeURIComponent(query);
  } catch {
    throw new UsageError('the query string is not percent-encoded UTF-8');
  }
}

/** The checked parameters of a query string. */
export function valuesOf(query: string, { required, optional }: Signature): Partial<Values> {
  checkText(query);
  const known = [...required, ...optional];
  const values: Partial<Record<Name, unknown>> = {};
  for (const [given, text] of new URLSearchParams(query)) {
    if (isSigning(given)) continue;
    const name = known.find((each) => each === given);
    if (!name) throw new UsageError(`unknown parameter ${show(given)}. Parameters: ${known.join(', ') || 'none'}.`);
    if (name in values) throw new UsageError(`"${name}" is given twice`);
    values[name] = parsed<string, unknown>(name, text, PARAMETERS[name].parse);
  }
  const missing = required.find((name) => !(name in values));
  if (missing) throw new UsageError(`"${missing}" is required`);
  return values as Partial<Values>;
}
