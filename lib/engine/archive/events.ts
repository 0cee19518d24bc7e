/**
 * The events that one commit counted, as gzipped JSON Lines: a heading, and then a line for each.
 *
 * - An event is as `decode` gave it, before the schema or any selector could change it.
 * - One that JSON would change, such as an instance of a class, is kept as its record, and is decoded again.
 * - A lookup's answer is kept as its pin keeps it, and once, since it can be far larger than the events that share it.
 */

import { isDeepStrictEqual } from 'node:util';
import { gunzipSync, gzipSync } from 'node:zlib';
import { ValueError } from '../../define/errors.ts';
import { ARCHIVE_TEXT_HELD } from '../../define/limits/protocol.ts';
import type { Context } from '../../define/pipeline/definition.ts';
import type { Dated, Measurement } from '../../define/pipeline/measure.ts';
import { mapValues } from '../../define/pipeline/options.ts';
import type { Source } from '../../define/pipeline/source.ts';
import { decodeRecord, type Payload } from '../../define/records/decode.ts';
import type { StreamRecord } from '../../define/records/record.ts';
import { Undecodable } from '../../define/records/undecodable.ts';
import { decodeValue, encodeValue } from '../state/values.ts';
import { type Digest, Digests } from './digests.ts';

export interface Heading {
  batch: string;
  processedAt: number;
  /** The series that the commit fed, and the lookups that it asked. */
  series: string[];
  lookups: string[];
  /** Absent where they were not kept. */
  digests?: Digest[];
}

interface About extends Dated, Omit<Context, 'processedAt' | 'lookups'> {
  identity: string;
  /** Those that it took a place in, if any. */
  joins?: string[];
}

interface ArchivedEvent extends About {
  /** For each lookup that found something: the place of its answer among the `answers` of all lines up to this one. */
  lookups?: Record<string, number>;
  answers?: string[];
  event?: unknown;
  /** In place of `event`: its place in the last `record` given, and the number of events that its payload held. */
  place?: [payload: number, index: number, of: number];
  record?: { partitionKey: string; data: string };
}

/** An event's JSON, unless that would not give it back. `parsed` says that it came from JSON. */
export function faithfulJson(event: unknown, parsed: boolean): string | undefined {
  try {
    const json = JSON.stringify(event);
    return parsed || isDeepStrictEqual(JSON.parse(json), event) ? json : undefined;
  } catch {
    return undefined;
  }
}

export class EventsWriter {
  earliest = Number.POSITIVE_INFINITY;
  latest = Number.NEGATIVE_INFINITY;
  readonly #zipped: Uint8Array[] = [];
  readonly #answers = new Map<unknown, number>();
  readonly #heading: Heading;
  readonly #digests = new Digests();
  #events = 0;
  #text = '';
  #record: StreamRecord | undefined;

  constructor(heading: Heading) {
    this.#heading = heading;
  }

  /** The events of one key share the very same answer. */
  #referTo(found: Context['lookups']): Pick<ArchivedEvent, 'lookups' | 'answers'> {
    const answers: string[] = [];
    const places = Object.entries(found).flatMap(([name, answer]) => {
      if (answer === undefined) return [];
      if (!this.#answers.has(answer)) {
        this.#answers.set(answer, this.#answers.size);
        answers.push(encodeValue(answer, 'an answer', Number.POSITIVE_INFINITY));
      }
      return [[name, this.#answers.get(answer)]];
    });
    return { lookups: Object.fromEntries(places), answers: answers.length > 0 ? answers : undefined };
  }

  add(
    bare: About,
    measurements: Measurement[],
    found: Context['lookups'] | undefined,
    content: string | { record: StreamRecord; place: ArchivedEvent['place'] },
  ): void {
    const about = found ? { ...bare, ...this.#referTo(found) } : bare;
    if (typeof content === 'string') {
      this.#text += `${JSON.stringify(about).slice(0, -1)},"event":${content}}\n`;
    } else {
      const { record, place } = content;
      const bytes =
        record === this.#record
          ? undefined
          : { partitionKey: record.partitionKey, data: Buffer.from(record.data).toString('base64') };
      this.#text += `${JSON.stringify({ ...about, place, record: bytes })}\n`;
      this.#record = record;
    }
    this.#digests.add(this.#events++, measurements);
    this.earliest = Math.min(this.earliest, about.time);
    this.latest = Math.max(this.latest, about.time);
    if (this.#text.length >= ARCHIVE_TEXT_HELD) this.#zip();
  }

  #zip(): void {
    if (this.#text !== '') this.#zipped.push(gzipSync(this.#text, { level: 3 }));
    this.#text = '';
  }

  finish(): Uint8Array {
    this.#zip();
    const heading: Heading = { ...this.#heading, digests: this.#digests.all() };
    return Buffer.concat([gzipSync(`${JSON.stringify(heading)}\n`), ...this.#zipped]);
  }
}

export interface ReadEvent extends Pick<ArchivedEvent, 'identity' | 'time' | 'joins'> {
  /** An object without digests does not say. */
  isDate: boolean | undefined;
  /** Among the events of its commit, from 0. */
  place: number;
  context: Context;
  /** Throws if it is kept as a record that `decode` no longer reads as it did. */
  event(): unknown;
}

/** An answer of "not found" is undefined, so a lookup that was never asked must not look like one. */
function unaskedLookups({ lookups: asked }: Heading, names: string[]): PropertyDescriptorMap {
  const refusal = (name: string) => () => {
    throw new ValueError(`lookup "${name}" was not asked when the event was counted`);
  };
  return Object.fromEntries(
    names.filter((name) => !asked.includes(name)).map((name) => [name, { get: refusal(name) }]),
  );
}

/** The source is as it is defined now. */
export function readEvents(
  bytes: Uint8Array,
  { decode, lookups }: Pick<Source, 'decode' | 'lookups'>,
): { heading: Heading; events: Iterable<ReadEvent> } {
  const text = gunzipSync(bytes);
  let start = 0;
  const nextLine = () => {
    const from = start;
    start = text.indexOf(0x0a, from) + 1;
    return JSON.parse(text.toString('utf8', from, start));
  };
  const heading: Heading = nextLine();
  const unasked = unaskedLookups(
    heading,
    lookups.map(({ name }) => name),
  );
  const anyUnasked = Object.keys(unasked).length > 0;
  function* events(): Generator<ReadEvent> {
    let payloads = (): Payload[] => [];
    const known: unknown[] = [];
    for (let count = 0; start < text.length; count++) {
      const line: ArchivedEvent = nextLine();
      const { identity, time, arrivedAt, partitionKey, place, record } = line;
      known.push(...(line.answers ?? []).map(decodeValue));
      const answers = mapValues(line.lookups ?? {}, (at) => known[at]);
      if (record) {
        let decoded: Payload[] | undefined;
        const whole = { ...record, sequence: '', arrivedAt, data: Buffer.from(record.data, 'base64') };
        payloads = () => {
          decoded ??= decodeRecord(whole, decode);
          return decoded;
        };
      }
      if (anyUnasked) Object.defineProperties(answers, unasked);
      const own = payloads;
      const event = () => {
        if (!place) return line.event;
        const found = own()[place[0]];
        const one = found?.events[place[1]];
        if (found?.events.length === place[2] && !(one instanceof Undecodable)) return one;
        throw new ValueError(found?.error ?? 'the decoder no longer reads its record as it did');
      };
      yield {
        identity,
        time,
        isDate: heading.digests && Boolean(line.isDate),
        joins: line.joins,
        place: count,
        context: { arrivedAt, processedAt: heading.processedAt, partitionKey, lookups: answers },
        event,
      };
    }
  }
  return { heading, events: events() };
}
