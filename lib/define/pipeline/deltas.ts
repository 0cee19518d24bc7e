import type { Aggregate, Json } from '../aggregates/aggregate.ts';
import { aggregates } from '../aggregates/index.ts';
import type { KeyParts } from '../keys.ts';
import { CHARACTERS_PER_CELL } from '../limits/protocol.ts';
import type { Measurement } from './measure.ts';
import type { Metric } from './metric.ts';
import { type Span, windowsOf } from './windows.ts';

/** What a batch adds to one window of one series. */
export interface WindowDeltas {
  series: string;
  span: Span | null;
  states: [key: KeyParts, state: Json][];
}

interface OpenWindow {
  span: Span | null;
  gatherer: Aggregate;
  slots: Map<unknown, { key: KeyParts; state: unknown }>;
}

/** A batch's measurements so far, by metric and by the start of the window. */
export type Sums = Map<Metric, Map<number | undefined, OpenWindow>>;

const ALL_TIME = [null] as const;

/** `wanted` chooses among the windows that hold the time. */
export function addAll(sums: Sums, measurements: Measurement[], wanted?: (span: Span | null) => boolean): void {
  for (const { metric, key, value, time } of measurements) {
    let windows = sums.get(metric);
    if (!windows) {
      windows = new Map();
      sums.set(metric, windows);
    }
    const name = key.length > 1 ? JSON.stringify(key) : key[0];
    for (const span of metric.series.window ? windowsOf(metric.series.window, time) : ALL_TIME) {
      // An overlapping window that starts before its series does would lack its first events.
      if (span && (span.start < (metric.series.start ?? span.start) || span.start >= (metric.until ?? span.end)))
        continue;
      if (wanted?.(span) === false) continue;
      let window = windows.get(span?.start);
      if (!window) {
        window = { span, gatherer: aggregates[metric.type], slots: new Map() };
        windows.set(span?.start, window);
      }
      const { gatherer, slots } = window;
      const slot = slots.get(name);
      if (slot) slot.state = gatherer.add(slot.state, value);
      else slots.set(name, { key, state: gatherer.add(gatherer.empty(), value) });
    }
  }
}

/** For metrics whose kinds can be undone. */
export function negateAll(sums: Sums): void {
  for (const windows of sums.values())
    for (const { gatherer, slots } of windows.values())
      for (const slot of slots.values()) slot.state = gatherer.negate?.(slot.state);
}

function charactersIn(value: Json): number {
  if (typeof value === 'string') return value.length;
  let characters = 0;
  if (Array.isArray(value)) for (const part of value) characters += charactersIn(part);
  return characters;
}

/** The most windows of a metric that hold one time. */
export function overlapOf({ series: { window } }: Metric): number {
  return window && 'every' in window ? Math.ceil(window.size / window.every) : 1;
}

/** The changes to rows that measurements make, of which one with long text counts as several. It bounds their memory. */
export function weightOf(measurements: Measurement[]): number {
  let weight = 0;
  for (const { metric, key, selected } of measurements) {
    const characters = charactersIn(key) + (typeof selected === 'string' ? selected.length : 0);
    weight += overlapOf(metric) * (1 + Math.floor(characters / CHARACTERS_PER_CELL));
  }
  return weight;
}

/** The deltas, and how many cells they touch. */
export function deltasOf(sums: Sums): { deltas: WindowDeltas[]; cells: number } {
  const deltas: WindowDeltas[] = [];
  let cells = 0;
  for (const [metric, windows] of sums) {
    for (const { span, gatherer, slots } of windows.values()) {
      const states: WindowDeltas['states'] = [];
      for (const { key, state } of slots.values()) {
        const encoded = gatherer.encode(state);
        states.push([key, encoded]);
        const members = gatherer.holdsMembers && (encoded as string[]).length;
        cells +=
          (members ?? 1) +
          Math.floor((charactersIn(key) + (members ? 0 : charactersIn(encoded))) / CHARACTERS_PER_CELL);
      }
      deltas.push({ series: metric.series.id, span: span && { start: span.start, end: span.end }, states });
    }
  }
  return { deltas, cells };
}

/** The latest start of a window that the deltas touch. */
export function reachOf(deltas: WindowDeltas[]): number | null {
  return deltas.reduce<number | null>(
    (most, { span }) => (span ? Math.max(span.start, most ?? span.start) : most),
    null,
  );
}
