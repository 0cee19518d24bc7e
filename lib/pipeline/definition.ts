import type { StandardSchemaV1 } from '@standard-schema/spec';

/** A number and a unit: `ms`, `s`, `m`, `h` or `d`, such as `'15m'`. */
export type Duration = string;

export type WindowDefinition =
  | Duration
  | { size: Duration; every: Duration }
  | { calendar: 'day' | 'week' | 'month'; /** An IANA name. @default 'UTC' */ timeZone?: string };

/** A field of an event that no schema describes. */
// biome-ignore lint/suspicious/noExplicitAny: without a schema, selectors must be free to use fields as they are
export type Untyped = any;

export type JsonEvent = Record<string, Untyped>;

/** What a selector knows besides its event. It is the same at every replay. */
export interface Context<Answers = Record<string, Untyped>> {
  /** Arrival in Kinesis, in epoch milliseconds. */
  arrivedAt: number;
  /** When the event's batch was locked, in epoch milliseconds. */
  processedAt: number;
  partitionKey: string;
  /** Each lookup's answer, or undefined for "not found". */
  lookups: Answers;
}

/** A field's name, a dotted path, or a function. */
export type Selector<Event, C = Context, Value = unknown> =
  | (keyof Event & string)
  | `${keyof Event & string}.${string}`
  | ((event: Event, context: C) => Value);
