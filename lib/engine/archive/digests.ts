// What each series took from each of a commit's events, as a hash. Code that gives the same hash can take any of them out exactly.

import { createHash, type Hash } from 'node:crypto';
import { aggregates } from '../../define/aggregates/index.ts';
import type { Measurement } from '../../define/pipeline/measure.ts';
import type { Metric } from '../../define/pipeline/metric.ts';
import type { Interval } from '../log/intervals.ts';
import { DAWN_OF_TIME } from '../log/intervals.ts';
import { END_OF_TIME } from '../log/watermark.ts';

/** `range` has the starts of the windows that were fed. A series that took nothing has none, or in a backfill's note an empty hash. */
export type Digest = [series: string, range: Interval, hash: string];

const HASH_LENGTH = 8;

export class Digests {
  readonly #hashes = new Map<Metric, Hash>();

  /** `place` is the event's among those of its commit. They come in order. */
  add(place: number, measurements: Measurement[]): void {
    for (const { metric, key, value } of measurements) {
      const aggregate = aggregates[metric.type];
      // Of a kind that cannot be undone, it matters only which rows an event is in.
      const state = aggregate.negate && aggregate.encode(aggregate.add(aggregate.empty(), value));
      const hash = this.#hashes.get(metric) ?? createHash('sha256');
      this.#hashes.set(metric, hash.update(JSON.stringify([place, key, state])));
    }
  }

  of(metric: Metric): string | undefined {
    return this.#hashes.get(metric)?.copy().digest('base64url').slice(0, HASH_LENGTH);
  }

  all(metrics = [...this.#hashes.keys()]): Digest[] {
    return metrics.map((metric) => {
      const { series, until = END_OF_TIME } = metric;
      return [series.id, [series.start ?? DAWN_OF_TIME, until], this.of(metric) ?? ''];
    });
  }
}
