import { describe, expect, it, vi } from 'vitest';
import { replay } from '../../../lib/engine/process/replay/replay.ts';
import { HOUR, MINUTE } from '../../day.ts';
import { Scheduler } from '../../harness/scheduler.ts';
import { COUNTS, createWorld, numbered } from '../../world.ts';

// A loop is stopped on real time, of which a test has less.
vi.mock('../../../lib/define/limits/protocol.ts', async (original) => ({
  ...(await original()),
  MAX_CALL_TIME: 500,
  MAX_STUCK_CALLS: 2,
}));

// Only a loop that the watchdog is watching has to take real time.
const watchdog = vi.hoisted(() => ({ watches: false }));
vi.mock('../../../lib/engine/process/plan/watchdog.ts', async (original) => {
  const { createWatchdog, ...rest } = await original();
  const noting =
    (call) =>
    (...args) => {
      watchdog.watches = true;
      try {
        return call(...args);
      } finally {
        watchdog.watches = false;
      }
    };
  return { ...rest, createWatchdog: (...args) => noting(createWatchdog(...args)) };
});

const bug = vi.hoisted(() => ({ strikes: () => false }));
vi.mock('../../../lib/define/pipeline/deltas.ts', async (original) => {
  const deltas = await original();
  const addAll = (sums, measurements) => {
    if (measurements.some(({ key }) => bug.strikes(key[0]))) throw new TypeError('a bug of ours');
    deltas.addAll(sums, measurements);
  };
  return { ...deltas, addAll };
});

const named = (name) => Object.assign(new Error(name), { name });

describe('an error that is thrown at every try', () => {
  async function replayed(world, records) {
    const start = world.clock.now();
    await world.deliver(records);
    await world.runReplays();
    bug.strikes = () => false;
    expect(world.clock.now() - start).toBeLessThan(10 * MINUTE);
    expect((await world.cursor()).deferred).toEqual([]);
    return world.parked();
  }

  it('by planning one event parks that event, with the error', async () => {
    const world = createWorld();
    bug.strikes = (key) => key === 'k617';
    expect(await replayed(world, world.put(numbered(1, 1000)))).toMatchObject([
      { event: { n: 617 }, reason: expect.stringContaining('a bug of ours') },
    ]);
    expect(await world.total()).toBe(999);
  });

  it('by planning any event parks them all, and they count after the fix', async () => {
    const world = createWorld();
    bug.strikes = () => true;
    expect(await replayed(world, world.put(numbered(1, 200)))).toHaveLength(200);
    await world.redrive();
    expect(await world.total()).toBe(200);
  });

  it('by a table that finds our request invalid parks the batch', async () => {
    const world = createWorld({ ...COUNTS, lookups: { found: { key: 'key', fetch: () => ({}) } } });
    const put = world.store.put.bind(world.store);
    world.store.put = (write) =>
      write.item.pk.startsWith('pin#') ? Promise.reject(named('ValidationException')) : put(write);
    expect(await replayed(world, world.put(numbered(1, 5)))).toHaveLength(5);
  });

  it.each(['AccessDeniedException', 'ResourceNotFoundException'])('as %s by the table parks nothing', async (name) => {
    const world = createWorld({ ...COUNTS, lookups: { found: { key: 'key', fetch: () => ({}) } } });
    const put = world.store.put.bind(world.store);
    world.store.put = (write) => (write.item.pk.startsWith('pin#') ? Promise.reject(named(name)) : put(write));
    await world.feed(numbered(1, 5));
    await world.runReplays();
    world.store.put = put;
    await world.sweep();
    await world.runReplays();
    expect([await world.total(), await world.parked()]).toEqual([5, []]);
  });
});

describe('code that loops for ever', () => {
  /** Feeds a batch as Lambda would: a loop that nothing stops runs to its function's timeout. Gives the minutes taken. */
  async function looping(definitionWith, events) {
    let timeout = MINUTE;
    const loop = () => {
      if (world.running.dead) return;
      world.clock.advance(10_000);
      if (watchdog.watches) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10_000);
      world.clock.advance(timeout - 10_000);
      world.running.dead = true;
    };
    const world = createWorld(definitionWith(loop));
    const start = world.clock.now();
    const records = world.put(events);
    await expect(world.deliver(records)).rejects.toThrow('killed');
    await world.deliver(records);
    timeout = 5 * MINUTE;
    await world.runReplays();
    return { world, minutes: (world.clock.now() - start) / MINUTE };
  }
  const counting = (where) => ({ metrics: { events: { type: 'count', where } } });
  const on = (loop, n) => (n === 617 ? loop() : true);

  it.each([
    ['a selector', (loop) => counting(({ n }) => on(loop, n))],
    ["a source's where", (loop) => ({ ...counting(), where: ({ n }) => on(loop, n) })],
    ['decode', (loop) => ({ ...counting(), decode: (bytes) => on(loop, JSON.parse(bytes).n) && JSON.parse(bytes) })],
    [
      "a lookup's key",
      (loop) => ({ ...counting(), lookups: { a: { key: ({ n }) => on(loop, n), fetch: () => ({}) } } }),
    ],
  ])('in %s holds its batch for under 7 minutes, and only its event is parked', async (_, definitionWith) => {
    const { world, minutes } = await looping(definitionWith, numbered(1, 1000));
    expect(minutes).toBeLessThan(7);
    expect(await world.total()).toBe(999);
    expect(await world.parked()).toMatchObject([{ reason: expect.stringContaining('did not return') }]);
  });

  it('for every event holds it no longer, and nothing is lost', async () => {
    const { world, minutes } = await looping(counting, numbered(1, 1000));
    expect(minutes).toBeLessThan(7);
    expect(await world.parked()).toHaveLength(1000);
  });
});

describe("a lookup's service that is down for every key", () => {
  /** Lambda delivers a batch every 15 seconds for an hour, each event with a key of its own. The service is down from the start. */
  async function outage(length) {
    const clock = new Scheduler();
    const start = clock.now();
    let calls = 0;
    const fetch = async () => {
      if (clock.now() - start >= length) return {};
      calls++;
      throw new Error('down');
    };
    const definition = { lookups: { found: { key: 'key', fetch } }, metrics: { events: { type: 'count' } } };
    const world = createWorld(definition, { clock });
    const running = [];
    world.replays.onStart = (name) =>
      running.push(world.replays.run(name, (input) => world.invoke((runtime) => replay(runtime, input))));
    const mapping = async () => {
      for (let from = 0; from < 14_400; from += 60) {
        await clock.sleep(Math.max(0, start + from * 250 - clock.now()));
        const records = world.put(numbered(from, from + 59), { arrivedAt: start + from * 250 });
        while (await world.deliver(records).catch(() => true)) await clock.sleep(10_000);
      }
      await Promise.all(running);
    };
    await clock.run(mapping());
    const { parked } = await world.cursor();
    return { calls, minutes: (clock.now() - start) / MINUTE, parked, counted: await clock.run(world.total()) };
  }

  it('for 59 minutes gets few calls, and has nothing parked', async () => {
    const { calls, ...fates } = await outage(59 * MINUTE);
    expect(fates).toMatchObject({ counted: 14_400, parked: 0 });
    expect(calls).toBeLessThan(1000);
  });

  it('for good gets few calls, and leaves its shard under 100 minutes behind', async () => {
    const { calls, minutes, ...fates } = await outage(Number.POSITIVE_INFINITY);
    expect(fates).toEqual({ counted: 0, parked: 14_400 });
    expect(calls).toBeLessThan(5000);
    // The last event came after an hour, may wait for another, and has its turn among ten replays that share the shard.
    expect(minutes).toBeLessThan(160);
  });

  const down = () => Promise.reject(new Error('down'));
  const asking = (fetch) => ({ ...COUNTS, lookups: { found: { key: 'key', fetch } } });
  async function minutesOf(world, work) {
    const start = world.clock.now();
    await work();
    return (world.clock.now() - start) / MINUTE;
  }

  it.each([1, 300])('for good has a batch of %i parked after an hour, and a redrive does not wait', async (size) => {
    const world = createWorld(asking(down));
    await world.feed(numbered(1, size));
    const minutes = await minutesOf(world, world.runReplays);
    expect(minutes).toBeGreaterThan(HOUR / MINUTE);
    expect(minutes).toBeLessThan(66);
    expect(await minutesOf(world, world.redrive)).toBeLessThan(3);
    expect(await world.parked()).toHaveLength(size);
  });

  it('is told from a batch whose only key is bad, once a later batch has had an answer', async () => {
    const world = createWorld(asking((keys) => (keys.includes('k1') ? down() : {})));
    await world.feed(numbered(1, 1));
    await world.feed(numbered(2, 2));
    expect(await minutesOf(world, world.runReplays)).toBeLessThan(3);
    expect([await world.total(), (await world.parked()).length]).toEqual([1, 1]);
  });
});
