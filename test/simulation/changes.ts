import { deploy } from './deploys.ts';
import { diceOf } from './dice.ts';
import type { MetricSpec } from './metrics.ts';
import { labelOf } from './metrics.ts';
import { DAY, type Scenario } from './scenario.ts';
import type { Site } from './site.ts';

// Deployments that add a metric for the past, correct one, or take one out.

/** The series that one deployment adds if they are out, and takes out if they are in. */
export type Change = MetricSpec[];

export function changesOf({ has, seed }: Scenario, metrics: MetricSpec[]): Change[] {
  const dice = diceOf(seed * 4 + 2 ** 31 + 2);
  const changes: Change[] = [];
  for (const metric of metrics.filter(({ twin, name }) => twin && !(has.inheritedFill && name === 'filled'))) {
    if (changes.length === 0 || dice.chance(0.5)) changes.push([]);
    changes.at(-1)?.push(metric);
  }
  const last = changes.at(-1);
  if (last && has.secondThoughts) changes.push(last, last);
  const family = metrics.filter(({ family }) => family);
  let [deployed] = family;
  for (let left = family.length > 0 ? dice.between(1, 4) : 0; left > 0; left--) {
    const choices = [...family, ...family.filter(({ hasSince }) => hasSince), undefined];
    const next = dice.pick(choices.filter((one) => one !== deployed));
    const change = [deployed, next].filter((one) => one !== undefined);
    // The order among themselves stays.
    changes.splice(dice.between(changes.findLastIndex(([one]) => one?.family) + 1, changes.length), 0, change);
    deployed = next;
  }
  const leaving = metrics.filter(({ name }) => name === 'unwanted' || (name === 'refilled' && has.drops));
  return leaving.length > 0 ? [...changes, leaving] : changes;
}

/** The second release gives wrong numbers for any change but one that adds a `since`. */
function suitsSecondRelease(change: Change): boolean {
  const [first, last] = [change[0], change.at(-1)] as [MetricSpec, MetricSpec];
  return (
    Boolean(last.hasSince) &&
    !change.some(({ level }) => level) &&
    last.turns.length === 0 &&
    (!last.family || (String(first.turns) === '1' && first.window === last.window))
  );
}

/** Makes the next of them, unless the first code has yet to run, or the release cannot. */
export async function changeMetrics({ world, book, release, upgraded }: Site): Promise<void> {
  const { dice, units, clock, changes } = world;
  const [change] = changes;
  if (!change || book.pipeline.series.length === 0) return;
  if (!book.pipeline.deployment?.hash && (upgraded || release.format !== 2 || !suitsSecondRelease(change))) return;
  changes.shift();
  for (const metric of change) {
    metric.turns = [...metric.turns, world.version + 1];
    // A level that holds for ever needs all of the past.
    const time =
      metric.level && !metric.level.hold ? undefined : dice.pick(units.filter(({ flaw }) => flaw !== 'ahead'))?.time;
    if (metric.hasSince) {
      metric.since ??= time && dice.chance(metric.family ? 0.7 : 0.4) ? time : clock.now() - 100 * DAY;
      world.archivedFrom = Math.min(world.archivedFrom, world.version + 1);
    }
    world.trace?.(`the next version turns ${labelOf(metric)}, since ${metric.since}`);
  }
  await deploy(world, false);
}
