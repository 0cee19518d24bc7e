/**
 * Takes events over HTTP.
 *
 * - A body goes on the stream as it came, in one record. So it is there whole or not at all, and ingest reads it as it was checked.
 * - If the pipeline would park any of its events, none is sent.
 */

import { messageOf, parsed, UsageError, ValueError } from '../../define/errors.ts';
import { MAX_POSTED_BYTES, MAX_POSTED_EVENTS, MAX_REFUSAL_LENGTH } from '../../define/limits/api.ts';
import { MAX_CHANGES } from '../../define/limits/events.ts';
import type { Pipeline } from '../../define/pipeline/compile.ts';
import { weightOf } from '../../define/pipeline/deltas.ts';
import { measure, seenAs, validValue } from '../../define/pipeline/measure.ts';
import { entryIn } from '../../define/pipeline/options.ts';
import { isObject } from '../../define/pipeline/selectors.ts';
import type { Source } from '../../define/pipeline/source.ts';
import { RecordLimitError } from '../../define/records/bounds.ts';
import { decodeRecord, Undecodable, unzipRecord } from '../../define/records/decode.ts';
import { ownRange } from '../../engine/log/coverage.ts';
import type { Clock } from '../../engine/ports/clock.ts';
import { feeding } from '../../engine/process/runtime.ts';
import { Refusal } from './refusals.ts';
import type { Route } from './routes.ts';
import { ANSWERS } from './schemas.ts';

export interface Intake {
  pipeline: Pipeline;
  clock: Clock;
  /** Resolves once the record is on that source's stream. */
  send(source: string, record: Uint8Array): Promise<unknown>;
}

function sourceNamed({ sources }: Pipeline, name: string | undefined): Source {
  const names = Object.keys(sources);
  const source = entryIn(sources, name ?? (names.length === 1 ? String(names[0]) : ''));
  if (source) return source;
  throw new UsageError(`give "source" one of: ${names.join(', ')}`);
}

/** In its binary mode a CloudEvent has its attributes in headers, and only its data in the body. */
function structured(headers: Headers, body: Uint8Array): Uint8Array {
  const attributes: Record<string, string> = {};
  headers.forEach((value, name) => {
    if (name.startsWith('ce-')) attributes[name.slice('ce-'.length)] = parsed(name, value, decodeURIComponent);
  });
  const [unzipped] = unzipRecord({ partitionKey: '', data: body }, undefined);
  const data = new TextDecoder('utf-8', { fatal: true }).decode(unzipped?.bytes).trim() || 'null';
  // Its text is kept, since a parse would round long numbers. It must be one value, or it could add attributes.
  JSON.parse(data);
  return Buffer.from(`${JSON.stringify(attributes).slice(0, -1)},"data":${data}}`);
}

function decoded(source: Source, headers: Headers, body: Uint8Array, now: number): [Uint8Array, unknown[]] {
  const checkSize = (size: number, most: number, what: string) => {
    if (size > most) throw new Refusal('too_large', `the body has ${size} ${what}, and may have ${most}. Split it.`);
  };
  checkSize(body.length, MAX_POSTED_BYTES, 'bytes');
  try {
    const isBinary =
      headers.has('ce-specversion') && !/^application\/cloudevents/i.test(headers.get('content-type') ?? '');
    const data = isBinary ? structured(headers, body) : body;
    checkSize(data.length, MAX_POSTED_BYTES, 'bytes');
    if (data.length === 0) throw new ValueError('it is empty');
    const payloads = decodeRecord({ data, partitionKey: '', sequence: '', arrivedAt: now }, source.decode);
    const fault = payloads.find(({ error }) => error !== undefined)?.error;
    if (fault !== undefined) throw new ValueError(fault);
    const events = payloads.flatMap((payload) => payload.events);
    checkSize(events.length, MAX_POSTED_EVENTS, 'events');
    return [data, events];
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(
      error instanceof RecordLimitError ? 'too_large' : 'bad_request',
      `the body cannot be read: ${messageOf(error)}`,
    );
  }
}

/** Throws what ingest would park it for. Selectors that may read a lookup are not tried. */
async function check({ lateness }: Pipeline, source: Source, given: unknown, now: number): Promise<void> {
  if (given instanceof Undecodable) throw new ValueError(given.reason);
  const { where, schema, decode, id, lookups, sides, metrics } = source;
  const context = { arrivedAt: now, processedAt: now, partitionKey: 'http', lookups: {} };
  if (where && !where(given, context)) return;
  if (!schema && !decode && !isObject(given)) throw new ValueError('the event is not a JSON object');
  const event = schema ? validValue(await schema['~standard'].validate(given)) : given;
  if (lookups.length > 0) return;
  const seen = seenAs(source, event, context, lateness !== undefined);
  if (id && id(event, context) === undefined) throw new ValueError('the event has no ID');
  for (const side of sides) if (!side.where || side.where(event, context)) side.key(event, context);
  const fed = metrics.map((metric) => feeding(metric, metric.series.id, ownRange(metric.series)));
  if (weightOf(measure(fed, seen, 0)) > MAX_CHANGES) throw new ValueError(`it changes rows over ${MAX_CHANGES} times`);
}

/** Generators stumble on the other media types, and JSON serves any client. */
const BODY = {
  type: 'array',
  items: { title: 'Event', type: 'object', additionalProperties: true },
  maxItems: MAX_POSTED_EVENTS,
  description: 'One event alone, JSON Lines and CloudEvents are taken too, gzipped or not.',
};

export function eventsRoute({ pipeline, clock, send }: Intake): Route {
  return {
    summary: 'Puts events on the stream: all of them, or none',
    required: [],
    optional: ['source'],
    takes: BODY,
    schema: ANSWERS.accepted,
    refusals: ['too_large', 'refused_events'],
    async answer(_, values, request) {
      const [source, now] = [sourceNamed(pipeline, values.source), clock.now()];
      const [record, events] = decoded(source, request.headers, Buffer.from(await request.arrayBuffer()), now);
      const refused: { index: number; reason: string }[] = [];
      for (const [index, event] of events.entries())
        await check(pipeline, source, event, now).catch((error) =>
          refused.push({
            index,
            reason: messageOf(error)
              .slice(0, MAX_REFUSAL_LENGTH)
              .replace(/\p{Cc}|\p{Cs}/gu, ' '),
          }),
        );
      if (refused.length > 0)
        throw new Refusal(
          'refused_events',
          `${refused.length} of ${events.length} events are refused, so none was sent`,
          { refused },
        );
      if (events.length > 0) await send(source.name, record);
      return { accepted: events.length };
    },
  };
}
