import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../../lib/define/limits/units.ts';
import { compile } from '../../../lib/define/pipeline/compile.ts';
import { erase } from '../../../lib/engine/jobs/list.ts';
import { snapshotLines } from '../../../lib/engine/operate/snapshot/file.ts';
import { restore } from '../../../lib/engine/operate/snapshot/restore.ts';
import { status } from '../../../lib/engine/operate/status.ts';
import { sweep } from '../../../lib/engine/operate/sweep/sweep.ts';
import { createRuntime } from '../../../lib/engine/process/runtime.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { collect, createWorld, numbered, SHARD } from '../../world.ts';

const ALL = { foldAhead: Infinity };
const used = { type: 'sum', of: 'n', by: 'key' };

function alerting(at, { metric = used, notify = (_call) => {}, ...options } = {}) {
  const calls = [];
  const keep = async (call) => {
    await notify(call);
    calls.push(call);
  };
  const definition = { ...options, metrics: { used: metric }, alerts: { quota: { metric: 'used', at, notify: keep } } };
  return { definition, calls, told: () => calls.map(({ key, level, value }) => `${key} ${level} ${value}`) };
}

describe('an alert', () => {
  it('is sent once for each row and level, from the lowest up, with no lateness', async () => {
    const { definition, calls, told } = alerting([100, '80.0', 80n + 1n]);
    const world = createWorld(definition);
    for (const n of [79, 1, 30, -50, 60]) {
      await world.feed([
        { key: 'a', n },
        { key: 'b', n: 1 },
      ]);
      await world.sweep(ALL);
    }
    expect(told()).toEqual(['a 80.0 80', 'a 81 110', 'a 100 110']);
    expect(new Set(calls.map(({ id }) => id)).size).toBe(3);
  });

  it.each([
    ['sum', 10, '12'],
    ['avg', 4, '4'],
    ['distinct', 2, '2'],
  ])('counts the late events of a %s', async (type, level, value) => {
    const metric = { type, of: 'n', window: '1h' };
    const { definition, calls } = alerting([level], { metric, time: 'time', lateness: '1m' });
    const driver = createTestDriver(definition, { now: '2026-03-01T13:00:00Z' });
    await driver.send([
      { time: '2026-03-01T08:00:00Z', n: 1 },
      { time: '2026-03-01T12:00:00Z', n: 0 },
    ]);
    await driver.settle();
    await driver.send([
      { time: '2026-03-01T08:10:00Z', n: 1 },
      { time: '2026-03-01T08:10:00Z', n: 10 },
    ]);
    await driver.settle();
    expect(calls).toEqual([
      { id: expect.any(String), metric: 'used', key: [], window: '2026-03-01T08:00:00.000Z', level, value },
    ]);
  });

  it("asks for each key's own levels, a hundred keys at a time", async () => {
    const sizes = [];
    const { definition, told } = alerting(async (keys) => {
      sizes.push(keys.length);
      return keys.map(([key]) => ({ k7: [7, 8], k250: [1] })[key]);
    });
    const driver = createTestDriver(definition);
    await driver.send(numbered(1, 250));
    await driver.settle();
    expect([told().sort(), sizes]).toEqual([
      ['k250 1 250', 'k7 7 7'],
      [100, 100, 50],
    ]);
  });

  it.each([
    [() => [80], 'levels are a list'],
    [() => [], 'each of its 1 key(s)'],
    [() => [['many']], 'many'],
  ])('fails, and says why, for levels that are none', async (at, cause) => {
    const driver = createTestDriver(alerting(at).definition);
    await driver.send(numbered(1, 1));
    await expect(driver.settle()).rejects.toThrow(cause);
  });

  it('repeats a call that failed under the same ID, and meanwhile sends the other rows', async () => {
    const tried = [];
    const notify = ({ id, key }) => {
      if (key[0] === 'k1' && tried.push(id) < 3) throw new Error('no mail today');
    };
    const { definition, told } = alerting([1], { notify });
    const world = createWorld(definition);
    await world.feed(numbered(1, 2));
    expect([(await world.sweep(ALL)).postponed, told()]).toEqual([1, ['k2 1 2']]);
    for (const _ of [1, 2, 3]) await world.sweep(ALL);
    expect([told(), tried.length, new Set(tried).size]).toEqual([['k2 1 2', 'k1 1 1'], 3, 1]);
  });

  it('gets through a round that is too long for one run', async () => {
    const { definition, told } = alerting((keys) => {
      world.clock.advance(3000);
      return keys.map(([key]) => (key === 'k999' ? [1] : []));
    });
    const world = createWorld(definition);
    await world.feed(numbered(1, 5000));
    await world.sweep(ALL);
    expect(told()).toEqual([]);
    for (const _ of [1, 2, 3, 4]) await world.sweep(ALL);
    expect(told()).toEqual(['k999 1 999']);
  });

  it('keeps a window from expiring until it has seen it, and its marks go with the window', async () => {
    let down = true;
    const notify = () => down && Promise.reject(new Error('down'));
    const { definition, told } = alerting([1], { notify, metric: { ...used, window: '1h', retain: '1h' } });
    const world = createWorld(definition);
    await world.feed(numbered(1, 1));
    await world.sweep(ALL);
    world.clock.advance(DAY);
    await world.sweep(ALL);
    down = false;
    world.clock.advance(15 * MINUTE);
    await world.sweep(ALL);
    expect([told(), await world.rows('used'), world.items('alerted')]).toEqual([['k1 1 1'], [], []]);
  });

  it('keeps a window from expiring while a commit to it waits for the fold', async () => {
    const metric = { ...used, window: '1m', retain: '1m' };
    const { definition, told } = alerting([1], { metric, freshness: '15m' });
    const world = createWorld(definition);
    await world.feed([{ key: 'a', n: 0 }]);
    await world.sweep(ALL);
    await world.feed(numbered(1, 1));
    world.clock.advance(3 * MINUTE);
    await world.sweep();
    for (const _ of [1, 2]) await world.sweep(ALL);
    expect([told(), await world.rows('used')]).toEqual([['k1 1 1'], []]);
  });

  it.each([
    ['before', false],
    ['meanwhile', true],
  ])('keeps a window from expiring that gets a commit while the sweep stalls, if deployed %s', async (_, isLate) => {
    const { definition, told } = alerting([1], { metric: { ...used, window: '1m', retain: '1m' } });
    const world = createWorld(isLate ? { metrics: definition.metrics } : definition);
    for (const key of ['a', 'b']) {
      await world.feed([{ key, n: 0 }]);
      await world.sweep(ALL);
    }
    // The sweep trims the generations after it has read the cursors.
    const { query } = world.store;
    world.store.query = async (pk, range) => {
      if (pk.startsWith('generation')) {
        world.store.query = query;
        if (isLate) world.deploy(definition);
        await world.feed(numbered(1, 1));
        world.clock.advance(2.5 * MINUTE);
      }
      return query.call(world.store, pk, range);
    };
    await world.sweep({ budget: 10 * MINUTE });
    await world.sweep(ALL);
    expect(told()).toEqual(['k1 1 1']);
  });

  it('is sent anew for a row that was erased, also by a process that remembers it', async () => {
    const { definition, told } = alerting([1]);
    const world = createWorld(definition);
    const warm = createRuntime(compile(definition), world.ports);
    for (const n of [2, 3]) {
      await world.feed([{ key: 'a', n }]);
      await sweep(warm, ALL);
      await erase(warm, { key: 'a' });
    }
    expect(told()).toEqual(['a 1 2', 'a 1 3']);
  });

  it('leaves no mark of a key that was erased during its call', async () => {
    const notify = () => world.invoke((runtime) => erase(runtime, { key: 'a' }));
    const world = createWorld(alerting([1], { notify }).definition);
    await world.feed([{ key: 'a', n: 1 }]);
    for (const _ of [1, 2]) await world.sweep(ALL);
    expect([await world.rows('used'), world.items('alerted')]).toEqual([[], []]);
  });

  it('is not sent again by a restored table', async () => {
    const { definition, told } = alerting([1, 2]);
    const world = createWorld(definition);
    await world.feed(numbered(1, 1));
    await world.sweep(ALL);
    const lines = await collect(snapshotLines(world.ports));
    const restored = createWorld(definition, { clock: world.clock, streams: world.ports.streams });
    await restore(restored.ports, () => lines);
    await restored.feed(numbered(1, 1));
    await restored.sweep(ALL);
    expect(told()).toEqual(['k1 1 1', 'k1 2 2']);
  });

  it.each([
    [{ metric: 'usd', at: [1], notify() {} }, 'needs a "metric", one of: used'],
    [{ metric: 'used', at: [], notify() {} }, 'needs "at"'],
    [{ metric: 'used', at: ['80%'], notify() {} }, '"at": "80%"'],
    [{ metric: 'used', at: [1] }, '"notify"'],
  ])('is refused if it could never be sent', (quota, message) => {
    expect(() => compile({ metrics: { used }, alerts: { quota } })).toThrow(message);
  });
});

describe.each(['at', 'notify'])('an alert whose %s always throws for one key', (hook) => {
  function failing(options = {}) {
    const state = { fails: (key) => key === 'mallory' };
    const check = (name, [key]) => {
      if (name === hook && state.fails(key)) throw new Error('no such account');
      return [1];
    };
    const notify = ({ key }) => check('notify', key);
    const alert = alerting((keys) => keys.map((key) => check('at', key)), { notify, ...options });
    const world = createWorld(alert.definition);
    const use = async (...keys) => {
      await world.feed(keys.map((key) => ({ key, n: 1 })));
      return world.sweep(ALL);
    };
    return { ...alert, state, world, use, keys: () => alert.calls.map(({ key }) => key[0]).sort() };
  }

  it("sends the others' alerts, then and later, shows the failure, and sends that key's once it is mended", async () => {
    const { world, use, keys, state } = failing();
    await use('a', 'mallory', 'z');
    world.clock.advance(HOUR);
    expect(await use('b', 'mallory')).toMatchObject({ postponed: 1, followerLag: HOUR - MINUTE });
    expect(keys()).toEqual(['a', 'b', 'z']);
    expect((await status(world.ports)).followers).toMatchObject([
      { commits: 0, trouble: { step: 'alert quota for 1 key(s)', cause: expect.stringContaining('no such account') } },
    ]);
    state.fails = () => false;
    world.clock.advance(15 * MINUTE);
    expect(await world.sweep(ALL)).toMatchObject({ postponed: 0, followerLag: 0 });
    expect(keys()).toEqual(['a', 'b', 'mallory', 'z']);
  });

  it('keeps each of its windows from expiring, and sends them in order', async () => {
    const { world, use, calls, state } = failing({ metric: { ...used, window: '1h', retain: '1h' } });
    const windows = [];
    for (const hours of [1, 5, 24 * 30]) {
      windows.push(new Date(world.clock.now() - (world.clock.now() % HOUR)).toISOString());
      await use('mallory');
      world.clock.advance(hours * HOUR);
    }
    await world.sweep(ALL);
    state.fails = () => false;
    world.clock.advance(15 * MINUTE);
    await world.sweep(ALL);
    expect([calls.map(({ window }) => window), await world.rows('used')]).toEqual([windows, []]);
  });

  it('is kept by a snapshot', async () => {
    const { world, use, keys, state, definition } = failing();
    await use('a', 'mallory');
    const lines = await collect(snapshotLines(world.ports));
    const restored = createWorld(definition, { clock: world.clock, streams: world.ports.streams });
    await restore(restored.ports, () => lines);
    state.fails = () => false;
    await restored.sweep(ALL);
    expect(keys()).toEqual(['a', 'mallory']);
  });

  it('does not store the key, and forgets it once it is erased', async () => {
    const { world, use } = failing();
    await use('mallory');
    const [{ body, bytes }] = world.items('follower');
    expect(body + (bytes[0] === 0x1f ? gunzipSync(bytes) : Buffer.from(bytes))).not.toContain('mallory');
    await world.invoke((runtime) => erase(runtime, { key: 'mallory' }));
    expect(await world.sweep(ALL)).toMatchObject({ postponed: 0, followerLag: 0 });
  });

  it('stops at a thousand such keys, and loses none', async () => {
    const { world, use, keys, state } = failing();
    state.fails = () => true;
    await use(...numbered(1, 2500).map(({ key }) => key));
    await world.sweep(ALL);
    expect((await status(world.ports)).followers).toMatchObject([{ commits: 1 }]);
    state.fails = () => false;
    for (const _ of [1, 2]) await world.sweep(ALL);
    expect([keys().length, new Set(keys()).size]).toEqual([2500, 2500]);
  });
});

describe('an alert for a window that is over', () => {
  const daily = { metric: { ...used, window: '1d' }, time: 'time' };
  const events = ['2025-03-10', '2026-03-02', '2026-03-03'].map((day) => ({
    key: day,
    n: 1,
    time: `${day}T08:00:00Z`,
  }));

  it.each([
    [{}, ['2026-03-03']],
    [{ offline: true }, ['2025-03-10', '2026-03-02', '2026-03-03']],
  ])('is sent for a week after its end, or from a file: %j', async (options, days) => {
    const { definition, calls } = alerting([1], daily);
    const driver = createTestDriver(definition, { now: '2026-03-10T12:00:00Z', ...options });
    await driver.send(events);
    await driver.settle();
    expect(calls.map(({ key }) => key[0]).sort()).toEqual(days);
  });

  it.each([
    ['is sent if the pipeline was down for a month', true, 1],
    ['is not sent if the pipeline is a month younger than the record', false, 0],
  ])('%s', async (_, deployed, alerts) => {
    const { definition, calls } = alerting([1], daily);
    const world = createWorld(definition, { retention: 60 * DAY });
    if (deployed) await world.sweep();
    world.put([{ key: 'a', n: 1, time: new Date(world.clock.now()).toISOString() }]);
    world.clock.advance(30 * DAY);
    await world.deliver(world.stream.records(SHARD));
    await world.sweep(ALL);
    expect(calls).toHaveLength(alerts);
  });
});
