/**
 * Takes decoded events through the pipeline: `where`, schema, lookups, selectors, IDs, joins.
 *
 * - An event gives to all of its metrics or to none.
 * - An event's ID is the one that its source selects, or without that its producer's mark.
 * - Only an event that has passed all of its own selectors claims its ID or takes its place in a join.
 */

import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, ValueError } from '../../../define/errors.ts';
import { encodeKey } from '../../../define/keys.ts';
import { MAX_CHANGES } from '../../../define/limits/events.ts';
import type { Context } from '../../../define/pipeline/definition.ts';
import { addAll, weightOf } from '../../../define/pipeline/deltas.ts';
import { type Measurement, measure, nanosOf, type Seen, seenAs, validValue } from '../../../define/pipeline/measure.ts';
import type { Metric } from '../../../define/pipeline/metric.ts';
import { isObject, partsOf } from '../../../define/pipeline/selectors.ts';
import type { EventsWriter } from '../../archive/events.ts';
import { faithfulJson } from '../../archive/events.ts';
import { noteTimes } from '../../log/times.ts';
import type { Claim } from '../../state/ids/claimant.ts';
import type { EventId } from '../../state/ids/owners.ts';
import type { Arrival } from '../../state/joins/places.ts';
import type { Answer, Questions } from '../../state/lookups/answers.ts';
import { mostChangesOf } from '../batch-size.ts';
import type { Draft } from './draft.ts';
import { noteUnvalued, REST } from './draft.ts';
import { arrivalsOf, joinArrivals } from './joining.ts';
import { type DecodedEvent, parkEvent } from './pieces.ts';

interface Valid {
  from: DecodedEvent;
  event: unknown;
  context: Context;
  /** For the archive: the event before the schema saw it. */
  json: string | undefined;
}

interface Measured {
  valid: Valid;
  seen: Seen;
  measurements: Measurement[];
  unvalued: Metric[];
  claim: Claim | undefined;
  arrivals: readonly Arrival[];
}

const NONE = Object.freeze({});
const FORGOTTEN =
  'it is older than IDs are remembered, so a copy of it may have counted. To count it all the same, redrive with --force';
const NO_ARRIVALS: readonly Arrival[] = [];

function identityOf({ lane, input }: Draft, { piece, payload, index }: DecodedEvent): string {
  return `${lane}/${input.epoch}/${piece.record.sequence}/${payload}/${index}`;
}

const validated = (standard: StandardSchemaV1.Props, event: unknown) => standard.validate(event);

async function validate(draft: Draft, events: DecodedEvent[]): Promise<Valid[]> {
  const { schema, decode, lookups, where } = draft.source;
  const standard = schema?.['~standard'];
  const valid: Valid[] = [];
  for (let at = 0; at < events.length; at++) {
    const from = events[at] as DecodedEvent;
    try {
      let { event } = from;
      const context = {
        arrivedAt: from.piece.record.arrivedAt,
        processedAt: draft.input.processedAt,
        partitionKey: from.payloads[from.payload]?.partitionKey ?? '',
        lookups: lookups.length > 0 ? {} : NONE,
      };
      if (where && !draft.call(where, event, context)) {
        draft.skipped++;
        continue;
      }
      const json = draft.writer && faithfulJson(event, !decode);
      if (standard) {
        const result = draft.call(validated, standard, event);
        event = validValue(result instanceof Promise ? await result : result);
      } else if (!decode && !isObject(event)) {
        throw new ValueError('the event is not a JSON object');
      }
      valid.push({ from, event, context, json });
    } catch (error) {
      parkEvent(draft.parking, from, messageOf(error));
    }
  }
  return valid;
}

async function lookUp(draft: Draft, events: Valid[]): Promise<Valid[]> {
  const failures = new Map<Valid, string>();
  // Every key is selected before any answer is in a context, so no lookup can lean on another.
  const asking = draft.asks.map(([lookup, ask]) => {
    const questions: Questions = new Map();
    const names = events.map((valid) => {
      try {
        const key = draft.call(lookup.key, valid.event, valid.context);
        if (key === undefined) return undefined;
        const name = JSON.stringify(key);
        questions.set(name, key);
        return name;
      } catch (error) {
        failures.set(valid, `lookup "${lookup.name}": ${messageOf(error)}`);
        return undefined;
      }
    });
    return { lookup, ask, questions, names };
  });
  const outcomes = await Promise.allSettled(asking.map(({ ask, questions }) => ask(questions)));
  asking.forEach(({ lookup, names }, at) => {
    const outcome = outcomes[at];
    if (outcome?.status !== 'fulfilled') throw outcome?.reason;
    events.forEach((valid, place) => {
      const name = names[place];
      const answer = name === undefined ? { value: undefined } : (outcome.value.get(name) as Answer);
      if ('failure' in answer) failures.set(valid, `lookup "${lookup.name}" failed for ${name}: ${answer.failure}`);
      else valid.context.lookups[lookup.name] = answer.value;
    });
  });
  for (const [{ from }, reason] of failures) parkEvent(draft.parking, from, reason);
  return events.filter((valid) => !failures.has(valid));
}

function idOf({ source }: Draft, { from, event, context }: Valid, time: number): EventId | undefined {
  const mark = from.payloads[from.payload]?.mark;
  if (!source.id) return mark && { id: `${mark.id}#${from.index}#`, time: mark.time };
  const key = source.id(event, context);
  if (key === undefined) throw new ValueError('the event has no ID');
  return { id: encodeKey(partsOf(key)), time };
}

function measured(draft: Draft, valid: Valid): Measured {
  const { source, runtime, rememberedFrom } = draft;
  const { from, event, context } = valid;
  const seen = seenAs(source, event, context, runtime.pipeline.lateness !== undefined);
  const id = idOf(draft, valid, seen.time);
  const unvalued: Metric[] = [];
  const measurements = measure(source.metrics, seen, nanosOf(source, source.metrics, seen), unvalued);
  if (id && rememberedFrom !== undefined && Math.min(id.time, context.processedAt) < rememberedFrom)
    throw new ValueError(FORGOTTEN);
  return {
    valid,
    seen,
    measurements,
    unvalued,
    claim: id && { id: id.id, time: id.time, identity: identityOf(draft, from) },
    arrivals: source.sides.length > 0 ? arrivalsOf(draft, seen, identityOf(draft, from), id?.id) : NO_ARRIVALS,
  };
}

/** False if the event belongs to the rest of the batch. */
function makeRoom(draft: Draft, { measurements }: Measured): boolean {
  const weight = weightOf(measurements);
  if (weight > MAX_CHANGES)
    throw new ValueError(`it changes rows ${weight} times, which is over the limit of ${MAX_CHANGES}`);
  draft.hasRest = draft.weight > 0 && draft.weight + weight > mostChangesOf(draft.runtime);
  draft.weight += 1 + weight;
  return !draft.hasRest;
}

function archive(
  draft: Draft,
  writer: EventsWriter,
  { seen: { time, isDate }, measurements, arrivals, valid: { from, context, json } }: Measured,
): void {
  const { arrivedAt, partitionKey } = context;
  const lookups = draft.asks.length > 0 ? context.lookups : undefined;
  const { piece, payloads, payload, index } = from;
  const joins = arrivals.length > 0 ? [...new Set(arrivals.map(({ join }) => join))] : undefined;
  writer.add(
    { identity: identityOf(draft, from), time, isDate, arrivedAt, partitionKey, joins },
    measurements,
    lookups,
    json ?? { record: piece.record, place: [payload, index, payloads[payload]?.events.length ?? 0] },
  );
}

export async function countEvents(draft: Draft, events: DecodedEvent[]): Promise<void> {
  const { source, claimer } = draft;
  let valid = await validate(draft, events);
  if (draft.asks.length > 0) valid = await lookUp(draft, valid);

  let good: Measured[] = [];
  for (const one of valid) {
    try {
      const result = !draft.hasRest && draft.call(measured, draft, one);
      if (result && makeRoom(draft, result)) {
        draft.latest = Math.max(draft.latest, Math.min(result.seen.time, one.context.arrivedAt));
        good.push(result);
      } else parkEvent(draft.parking, one.from, REST);
    } catch (error) {
      parkEvent(draft.parking, one.from, messageOf(error));
    }
  }

  const claims = good.map(({ claim }) => claim).filter((claim) => claim !== undefined);
  if (claims.length > 0) {
    const owns = await claimer.claim(claims);
    good = good.filter(({ claim }) => !claim || owns.has(claim));
    draft.duplicates += claims.length - owns.size;
  }

  for (const { measurements, seen, unvalued } of good) {
    addAll(draft.sums, measurements);
    noteTimes(draft.spans, seen);
    noteUnvalued(draft, unvalued);
  }
  draft.counted += good.length;
  if (draft.writer) for (const one of good) archive(draft, draft.writer, one);

  if (source.sides.length > 0)
    await joinArrivals(
      draft,
      good.flatMap((one) => one.arrivals),
    );
}
