// Orders of deploys, rollbacks, voids and drops that the simulation seldom draws, against a sink that refuses some keys.

import { expect, it } from 'vitest';
import { HOUR, SECOND } from '../../../lib/define/limits/units.ts';
import { drop, voidEvents } from '../../../lib/engine/jobs/list.ts';
import { voidStep } from '../../../lib/engine/jobs/void/void.ts';
import { status } from '../../../lib/engine/operate/status.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { ManualClock } from '../../harness/clock.ts';
import { diceOf } from '../../simulation/dice.ts';
import { createWorld } from '../../world.ts';

const RUNS = 600;
const START = Date.parse('2026-03-02T00:00:00Z');
const at = (hour) => new Date(START + hour * HOUR).toISOString();

/** False if the work is refused for one of these causes. */
const unless = (causes, work) =>
  work.then(
    () => true,
    (error) => expect(error.message).toMatch(causes) && false,
  );

async function play(seed) {
  const { chance, pick, between } = diceOf(seed);
  const [amounts, events, story] = [new Map(), [], []];
  let [refused, version, current, previous] = [[], 1, {}, undefined];
  const send = ({ id, key, amount }) => {
    if (refused.includes(key[0])) throw new Error('refused');
    amounts.set(id, Number(amount));
  };
  const define = (metric) => ({
    time: 'time',
    lateness: '10m',
    metrics: { usage: { type: 'sum', of: 'n', by: 'customer', window: '1h', ...metric } },
    sinks: { out: { metric: 'usage', send } },
  });
  const clock = new ManualClock({ now: START + HOUR / 2 });
  const world = createWorld(define(current), { clock, archive: new MemoryArchive() });
  const hour = () => (clock.now() - START) / HOUR;

  async function sweep(after = 0) {
    clock.advance(after);
    for (const _ of [1, 2, 3]) await world.sweep({ foldAhead: Infinity }).then(() => clock.advance(SECOND));
  }
  async function deploy(metric) {
    if (!(await unless(/is refused/, world.check(define(metric))))) return 'refused';
    world.deploy(define(metric));
    await world.switched();
    [previous, current] = [current, metric];
    return metric;
  }
  const steps = {
    async use() {
      const time = at(pick([hour(), hour(), 0.5, Math.min(1.5, hour())]));
      events.push({ time, customer: pick(['a', 'a', 'b']), n: 2 ** events.length });
      await world.feed(events.slice(-1));
      return events.at(-1);
    },
    sweep: () => sweep(),
    wait: () => sweep(HOUR),
    raise: () => deploy({ version: ++version }),
    correct: () => deploy({ version: ++version, since: at(pick([0, 0, 1, 2])) }),
    rollBack: () => previous && deploy(previous),
    refuse() {
      refused = pick([[], ['a'], ['a', 'b']]);
      return refused;
    },
    async void() {
      const event = Object.assign(pick(events), { isVoided: true });
      const choice = { where: { n: event.n }, from: at(0), to: at(99) };
      await world.invoke((runtime) => voidEvents({ ...runtime, withCode: (job) => voidStep(runtime, job) }, choice));
      return event.n;
    },
    async drop() {
      const { series, version } = pick(await world.reader.metrics());
      const dropping = world.invoke((runtime) => drop(runtime, series));
      return (await unless(/is deployed|has yet to send|would never get/, dropping)) && version;
    },
  };
  // After a drop, a void's credit may wait for a correction.
  const names = [...Object.keys(steps), 'use', 'correct', 'rollBack', 'sweep'].filter(
    (name) => name !== (seed % 2 ? 'void' : 'drop'),
  );
  await steps.use();
  for (let left = between(8, 24); left > 0; left--) {
    const name = pick(names);
    story.push(`${name} ${JSON.stringify(await steps[name]()) ?? ''}`);
    if (name === 'correct' && chance(0.85)) story.push(await sweep().then(() => 'sweep'));
  }
  refused = [];
  for (const _ of [1, 2, 3]) await sweep(HOUR);
  const sum = (numbers) => numbers.reduce((all, one) => all + one, 0);
  return {
    story,
    billed: sum([...amounts.values()]),
    owed: sum(events.map(({ n, isVoided }) => (isVoided ? 0 : n))),
    isInDoubt: JSON.stringify((await status(world.ports)).followers).includes('cannot tell'),
  };
}

it('bills each event once, or says that it is in doubt', async () => {
  let doubts = 0;
  for (let seed = 1; seed <= RUNS; seed++) {
    const { story, billed, owed, isInDoubt } = await play(seed);
    if (isInDoubt) doubts++;
    else expect(billed, `seed ${seed}: ${story.join('; ')}`).toBe(owed);
  }
  expect(doubts).toBeLessThan(RUNS / 20);
});
