import { expect, it } from 'vitest';
import { diceOf } from '../../simulation/dice.ts';
import { Model } from './model.ts';

const RUNS = 1000;

/** A seed has few definitions, so that they come back. */
function definitionsOf({ chance, pick, between }) {
  const sizes = pick([[1], [2], [4], [1, 2], [2, 3], [1, 4], [2, 2, 2, 4]]);
  const [unarchived, out, retyped] = [pick([0, 0, 0.1, 0.4]), pick([0, 0, 0.1, 0.25]), pick([0, 0.25, 0.5])];
  return Array.from({ length: between(2, 5) }, () => {
    const archived = !chance(unarchived);
    return {
      metric: chance(out) ? 'other' : 'usage',
      type: chance(retyped) ? 'count' : 'sum',
      version: between(1, 2),
      hours: pick(sizes),
      since: archived && chance(0.5) ? pick([0, 0, 4, 6, 8, 12]) : undefined,
      archived,
    };
  });
}

function play(seed) {
  const dice = diceOf(seed);
  const { chance, pick, between } = dice;
  const definitions = definitionsOf(dice);
  const model = new Model();
  const weighted = [
    [5, () => model.deploy(pick(definitions))],
    [2, () => model.previous && model.switchTo(model.previous)],
    [between(0, 1), () => model.switchTo(model.current)],
    [5, () => model.count(pick([0, 0, 0, 1, 2, 4, -1, -3]))],
    [between(0, 3), () => model.wait(between(1, 2), chance(0.8))],
    [between(0, 2), () => model.send(pick(model.stored.series), pick([1, Infinity]))],
    [between(0, 2), () => model.backfills().length > 0 && model.fill(pick(model.backfills()), pick([1, Infinity]))],
    [between(0, 1), () => model.openGates()],
    [between(0, 2), () => model.sweep()],
  ];
  const steps = weighted.flatMap(([weight, step]) => Array(weight).fill(step));
  model.deploy({ ...pick(definitions), since: undefined });
  for (let left = between(8, 28); left > 0; left--) pick(steps)();
  model.wait(100);
  for (let left = 6; left > 0; left--) model.sweep();
  return model;
}

it('gives onFinal each event that came on time once, whatever is deployed or rolled back', () => {
  for (let seed = 1; seed <= RUNS; seed++) {
    const model = play(seed);
    const isWrong = (event) => {
      const times = model.timesSent(event, 'usage');
      return event.owedTo === 'usage' ? times !== 1 : times > 1;
    };
    expect(model.events.filter(isWrong), `seed ${seed}`).toEqual([]);
  }
});
