import { expect, it } from 'vitest';
import { follow } from '../../../lib/engine/follow/followers.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { HOUR, HOURLY, MINUTE, NOON, time } from '../../day.ts';
import { Scheduler } from '../../harness/scheduler.ts';
import { createWorld } from '../../world.ts';

const metrics = { events: { type: 'count', by: 'key', window: '1h' } };
const keyed = (clock, count) => Array.from({ length: count }, (_, key) => ({ time: time(clock), key }));

/** On virtual time, with a process for each run of a follower. */
function worldWith(hooks) {
  const clock = new Scheduler({ now: Date.parse(NOON) });
  const world = createWorld({ ...HOURLY, metrics, ...hooks }, { clock });
  const asked = [];
  world.ports.followers = { send: async (names) => asked.push(...names) };
  const live = async (minutes) => {
    let postponed = 0;
    for (const end = clock.now() + minutes * MINUTE; clock.now() < end; await clock.sleep(MINUTE)) {
      ({ postponed } = await world.sweep({ foldAhead: Infinity }));
      while (asked.length > 0 && clock.now() < end)
        await world.invoke((runtime) => follow(runtime, asked.shift())).catch(() => undefined);
    }
    return postponed;
  };
  const feed = (events) => clock.run(world.feed([...events, ...keyed('11:30', 1)]));
  return { world, clock, feed, live: (minutes) => clock.run(live(minutes)) };
}

it.each([
  ['takes 100 ms a row', ({ clock }, rows) => clock.sleep(100 * rows)],
  ['takes 5 s a row', ({ clock }, rows) => clock.sleep(5000 * rows)],
  ['dies of over 100 rows', ({ world }, rows) => Object.assign(world.running, { dead: rows > 100 })],
])('onFinal gets through if it %s', async (_, work) => {
  const [calls, ids] = [[], new Set()];
  const site = worldWith({
    async onFinal(rows, { window, complete }) {
      for (const { id, key } of rows) ids.add(`${window} ${key}`).add(id);
      await work(site, rows.length);
      calls.push({ window, complete, last: rows.at(-1).key[0] });
    },
  });
  await site.feed([...keyed('08:10', 1000), ...keyed('09:10', 1)]);
  expect(await site.live(130)).toBe(0);
  expect(ids.size).toBe(2 * 1002);
  expect(calls.filter(({ complete, last }) => complete !== (last === '999')).map(({ window }) => window)).toEqual([
    time('09:00'),
    time('11:00'),
  ]);
});

it('onFinal gets full calls again after it has hung, and never smaller ones for being slow whatever their size', async () => {
  let pause = 1000 * MINUTE;
  const sizes = [];
  const { clock, feed, live } = worldWith({ onFinal: (rows) => sizes.push(rows.length) && clock.sleep(pause) });
  await feed(keyed('08:10', 6000));
  await live(12);
  expect(sizes.at(-1)).toBe(1);
  pause = 20_000;
  await live(20);
  expect(sizes.slice(-3, -1)).toEqual([1000, 1000]);
});

it.each([100, 300, 500])('onCommit gets through at %i ms a row, with no call made twice', async (each) => {
  const keys = [];
  const { clock, feed, live } = worldWith({
    async onCommit({ rows }) {
      keys.push(...rows.map(({ key, window }) => `${window} ${key}`));
      await clock.sleep(each * rows.length);
    },
  });
  await feed(keyed('08:10', 1000));
  expect([await live(12), keys.length, new Set(keys).size]).toEqual([0, 1001, 1001]);
});

it.each([
  ['takes a second a key', (keys) => keys.length * 1000, 1000],
  ['takes 400 ms a key', (keys) => keys.length * 400, 1000],
  ['hangs for one key', (keys) => (keys.some(([key]) => key === '7') ? 1000 * MINUTE : 0), 999],
])('an alert gets through whose "at" %s', async (_, timeFor, count) => {
  const told = new Set();
  const at = (keys) => clock.sleep(timeFor(keys)).then(() => keys.map(() => [1]));
  const notify = ({ key }) => clock.sleep(1000).then(() => told.add(key[0]));
  const { clock, feed, live } = worldWith({ alerts: { quota: { metric: 'events', at, notify } } });
  await feed(keyed('08:10', 1000));
  await live(30);
  expect(told.size).toBe(count);
});

it("counts the lag of the archive's index from when a run that stalled has ended", async () => {
  const world = createWorld({ metrics: { events: { type: 'count' } } }, { archive: new MemoryArchive() });
  const { archive } = world.ports;
  const put = archive.put.bind(archive);
  await world.feed([{}]);
  archive.put = async (...args) => {
    archive.put = put;
    await world.feed([{}]);
    world.clock.advance(2 * HOUR);
    return put(...args);
  };
  await world.sweep();
  expect((await world.sweep()).followerLag).toBe(0);
});
