/**
 * Evaluates one key's points, with no I/O.
 *
 * - A point counts from when it is visible, or `withLate` from its own time.
 * - An entity has its latest-dated visible reading, and of two the greater, until that reading's time plus `hold`.
 * - What came before the range takes memory only for each entity that is not at 0.
 */

import type { Scaled } from '../../../define/aggregates/scaled.ts';
import {
  addScaled,
  compareScaled,
  multiplyScaled,
  negateScaled,
  toScaled,
  ZERO,
} from '../../../define/aggregates/scaled.ts';
import type { LevelShape, Point } from '../../../define/pipeline/points.ts';
import type { Interval } from '../../log/intervals.ts';
import { firstPlace } from '../../storage/sorted.ts';

/** A level over a range: by how much it changes at each instant. It is 0 before the range. */
export type Jumps = Map<number, Scaled>;

export function addJump(jumps: Jumps, at: number, by: Scaled): void {
  jumps.set(at, addScaled(jumps.get(at) ?? ZERO, by));
}

/** From this instant until the next mark, an entity has this value. */
type Mark = [at: number, value: Scaled];

/** Gives an entity a value for a while, in place of what it had. */
function overwrite(marks: Mark[], from: number, to: number, value: Scaled): void {
  const first = firstPlace(marks.length, (at) => (marks[at] as Mark)[0] >= from);
  const next = firstPlace(marks.length, (at) => (marks[at] as Mark)[0] > to);
  marks.splice(first, next - first, [from, value], [to, marks[next - 1]?.[1] ?? ZERO]);
}

export function createTimeline({ changes, hold }: LevelShape, [start, end]: Interval, withLate: boolean) {
  const jumps: Jumps = new Map();
  const entities = new Map<string, Mark[]>();
  let tied: { entity: string; value: Scaled; from: number; count: number }[] = [];
  let time = Number.NaN;
  let marked = 0;

  /** Each reading of one instant overwrites those that are dated earlier, and the lesser ones. */
  function settle(): void {
    const until = Math.min(end, time + (hold ?? Number.POSITIVE_INFINITY));
    type Tied = (typeof tied)[number];
    const order = (a: Tied, b: Tied) =>
      a.entity === b.entity ? compareScaled(a.value, b.value) : a.entity < b.entity ? -1 : 1;
    tied.sort((a, b) => order(a, b) || a.from - b.from);
    let standing = 0;
    for (const [at, reading] of tied.entries()) {
      const following = tied[at + 1];
      const again = following && order(reading, following) === 0 ? following : undefined;
      const to = Math.min(until, again?.from ?? until);
      standing += reading.count;
      if (standing > 0 && reading.from < to) {
        const marks = entities.get(reading.entity) ?? [];
        marked -= marks.length;
        overwrite(marks, reading.from, to, reading.value);
        // One that has ended before the range takes no memory, however many there have been.
        if (marks.length <= 2 && marks.every(([, value]) => compareScaled(value, ZERO) === 0))
          entities.delete(reading.entity);
        else {
          entities.set(reading.entity, marks);
          marked += marks.length;
        }
      }
      if (!again) standing = 0;
    }
    tied = [];
  }

  return {
    /** Points come in order of time. */
    add(point: Point): void {
      const { entity, count } = point;
      const [value, from] = [toScaled(point.value), Math.max(start, withLate ? point.time : point.visibleFrom)];
      if (from >= end) return;
      if (changes) {
        addJump(jumps, from, multiplyScaled(value, toScaled(count)));
        return;
      }
      if (point.time !== time) settle();
      ({ time } = point);
      tied.push({ entity, value, from, count });
    },
    /** What it holds in memory. */
    size: () => jumps.size + marked + tied.length,
    /** Once, after the last point. */
    finish(): Jumps {
      settle();
      for (const marks of entities.values())
        for (const [at, [from, value]] of marks.entries())
          addJump(jumps, from, addScaled(value, negateScaled(marks[at - 1]?.[1] ?? ZERO)));
      return jumps;
    },
  };
}

export type Measure = 'area' | 'avg' | 'max' | 'min' | 'last';

type Take = (before: Scaled | undefined, level: Scaled, length: number) => Scaled;

const area: Take = (before = ZERO, level, length) => addScaled(before, multiplyScaled(level, toScaled(length)));

/** `adds` says that the measure of a sum of levels is the sum of their measures. */
export const MEASURES: Record<Measure, { take: Take; adds: boolean }> = {
  area: { take: area, adds: true },
  avg: { take: area, adds: true },
  max: { take: (before, level) => (before && compareScaled(before, level) > 0 ? before : level), adds: false },
  min: { take: (before, level) => (before && compareScaled(before, level) < 0 ? before : level), adds: false },
  last: { take: (_, level) => level, adds: true },
};

/** For each step between these boundaries. An area, and an average too, is given as the level times milliseconds. */
export function measureSteps(jumps: Jumps, boundaries: number[], measure: Measure): Scaled[] {
  const { take } = MEASURES[measure];
  const times = Float64Array.from(jumps.keys()).sort();
  let [level, at] = [ZERO, 0];
  return boundaries.slice(1).map((end, step) => {
    let result: Scaled | undefined;
    for (let now = boundaries[step] as number; now < end; ) {
      while ((times[at] ?? end) <= now) level = addScaled(level, jumps.get(times[at++] as number) as Scaled);
      const next = Math.min(end, times[at] ?? end);
      result = take(result, level, next - now);
      now = next;
    }
    return result as Scaled;
  });
}
