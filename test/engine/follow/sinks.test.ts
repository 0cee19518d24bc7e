import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../../lib/define/limits/units.ts';
import { compile } from '../../../lib/define/pipeline/compile.ts';
import { status } from '../../../lib/engine/operate/status.ts';
import { sweep as sweepOf } from '../../../lib/engine/operate/sweep/sweep.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { createWorld, dieAt } from '../../world.ts';

const START = Date.parse('2026-03-02T00:00:00Z');
const at = (hour) => new Date(START + hour * HOUR).toISOString();
const usage = { type: 'sum', of: 'n', by: 'customer', window: '1h' };

/** A service that takes each ID once. */
function meter({ before = (_call) => {}, ...options } = {}) {
  const taken = new Map();
  const send = async (call) => {
    await before(call);
    expect(taken.get(call.id) ?? call).toEqual(call);
    taken.set(call.id, call);
  };
  const pipeline = (metric = {}, sinks = { stripe: { metric: 'usage', send, ...options } }) => ({
    time: 'time',
    lateness: '10m',
    metrics: { usage: { ...usage, ...metric } },
    sinks,
  });
  const calls = () => [...taken.values()];
  const line = ({ key, window, amount, late, partial }) =>
    `${key} ${(Date.parse(window) - START) / HOUR} ${amount}${late ? ' late' : ''}${partial ? ' partial' : ''}`;
  let seen = 0;
  /** What has come since the last look. */
  const news = () => {
    const lines = calls().slice(seen).map(line);
    seen = taken.size;
    return lines.sort();
  };
  return { pipeline, calls, news, total: () => calls().reduce((sum, { amount }) => sum + Number(amount), 0) };
}

function driverOf(definition, options) {
  let now = START;
  const driver = createTestDriver(definition, { now: () => now, ...options });
  /** The clock follows the events. */
  const use = async (...events) => {
    for (const [hour, n, customer = 'a'] of events) {
      now = Math.max(now, START + hour * HOUR);
      await driver.send([{ time: at(hour), customer, n }]);
      await driver.settle();
    }
  };
  /** Unlike `advance`, it moves the clock while a hook fails. */
  const wait = (time) => {
    now += time;
    return driver.settle();
  };
  return { driver, use, wait };
}

const tenAnHour = (from, to) => Array.from({ length: to - from }, (_, hour) => [from + hour + 0.5, 10]);

describe('a sink', () => {
  it('gets each final row once, and then what comes late', async () => {
    const { pipeline, news, calls } = meter();
    const { use } = driverOf(pipeline());
    await use([0, 1.5], [0.5, 2], [0.5, 7, 'b'], [1, 4]);
    expect(news()).toEqual([]);
    await use([1.5, 0]);
    expect(news()).toEqual(['a 0 3.5', 'b 0 7']);
    await use([0.2, 3], [0.2, 3], [0.3, -1, 'c']);
    expect(news()).toEqual(['a 0 3 late', 'a 0 3 late', 'c 0 -1 late']);
    expect(calls()[0]).toEqual({
      id: expect.any(String),
      metric: 'usage',
      key: expect.any(Array),
      window: at(0),
      amount: expect.any(String),
      late: false,
    });
  });

  it('starts at the first window that is open at its deploy, and catches up after a rollback', async () => {
    const { pipeline, news } = meter();
    const { driver, use } = driverOf(pipeline({}, {}));
    await use(...tenAnHour(0, 3));
    await driver.deploy(pipeline());
    await use([0, 5], ...tenAnHour(3, 4));
    expect(news()).toEqual(['a 2 10']);
    await driver.deploy(pipeline({}, {}));
    await use([2, 1], ...tenAnHour(4, 5), [24 * 400, 1]);
    await driver.advance('1h');
    await driver.deploy(pipeline());
    expect(news()).toEqual(['a 2 1 late', 'a 3 10', 'a 4 10']);
  });

  it('starts at the first open one of windows that overlap', async () => {
    const { pipeline, news } = meter();
    const window = { size: '3h', every: '1h' };
    const { driver, use } = driverOf(pipeline({ window }, {}));
    await use(...tenAnHour(0, 5));
    await driver.deploy(pipeline({ window }));
    await use(...tenAnHour(5, 6));
    expect(news()).toEqual(['a 2 30']);
  });

  it('gets a correction as changes, down to nothing for a key that has gone, and its rollback too', async () => {
    const { pipeline, news } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    const long = 'x'.repeat(200);
    await use([0.5, 10], [1.2, 9000], [1.3, 9000, long], ...tenAnHour(1, 4));
    news();
    await driver.deploy(pipeline({ version: 2, since: at(1), where: ({ n }) => n < 100 }));
    expect(news()).toEqual(['a 1 -9000 late', `${long} 1 -9000 late`]);
    await use([0.1, 2], ...tenAnHour(4, 6));
    expect(news()).toEqual(['a 0 2 late', 'a 3 10', 'a 4 10']);
    await driver.deploy(pipeline());
    expect(news()).toEqual(['a 1 9000 late', `${long} 1 9000 late`]);
  });

  it.each([
    ['version is raised', { version: 2 }, false],
    ['window becomes shorter', { window: '15m' }, false],
    ['window becomes longer', { window: '4h' }, false],
    ['key gains a part', { by: ['customer', 'model'] }, false],
    ['window becomes shorter, since hour 4', { window: '15m', since: at(4) }, true],
    ['window becomes longer, since hour 4', { window: '4h', since: at(4) }, true],
    ['key gains a part, since hour 4', { by: ['customer', () => 'large'], since: at(4) }, true],
  ])('has every event once if the %s', async (_, change, archive) => {
    const { pipeline, total, calls } = meter();
    const { driver, use } = driverOf(pipeline(), { archive });
    await use(...tenAnHour(0, 6), [6.2, 1]);
    await driver.deploy(pipeline(change), { accept: ['usage'] });
    await use(...tenAnHour(6, 10), [5, 20]);
    await driver.finish();
    expect(total()).toBe(121);
    expect(calls().some(({ partial }) => partial)).toBe(!archive);
  });

  it.each(['1d', '12h'])(
    'has every event once if the archive began in the middle of a window, and is corrected to %s',
    async (window) => {
      const { pipeline, total } = meter();
      const archive = new MemoryArchive();
      const world = createWorld(pipeline({ window: '1d' }));
      world.clock.advance(START + 10 * HOUR - world.clock.now());
      for (const n of [1, 10, 100]) {
        if (n === 10) world.ports.archive = archive;
        world.deploy(pipeline(n === 100 ? { window, version: 2, since: at(0) } : { window: '1d' }));
        await world.feed([{ time: at(9), customer: 'a', n }]);
      }
      for (const _ of [1, 2, 3, 4]) {
        world.clock.advance(DAY);
        await world.sweep({ foldAhead: Infinity });
      }
      expect(total()).toBe(111);
    },
  );

  it('keeps what it sent for a series that is dropped, which must wait until it has', async () => {
    const { pipeline, news, total } = meter();
    const { driver, use } = driverOf(pipeline());
    await use(...tenAnHour(0, 2));
    await driver.deploy(pipeline({ version: 2 }));
    const [{ series }] = await driver.reader.metrics();
    await expect(driver.drop(series)).rejects.toThrow('sink stripe has yet to send some rows');
    await use(...tenAnHour(2, 3));
    await driver.drop(series);
    news();
    await use([0.5, 3]);
    expect([news(), total()]).toEqual([['a 0 3 late partial'], 23]);
  });

  it('keeps a series from being dropped that takes its late events from before a correction', async () => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use(...tenAnHour(0, 3));
    await driver.deploy(pipeline({ version: 2, since: at(1) }));
    await use([5, 0]);
    const [{ series }] = await driver.reader.metrics();
    await expect(driver.drop(series)).rejects.toThrow('sink stripe would never get an event');
    await use([0.5, 3]);
    await driver.deploy(pipeline({ version: 3, since: at(0) }));
    await driver.drop(series);
    await use([0.5, 400]);
    expect(total()).toBe(433);
  });

  it('keeps its late events from a return to a correction whose earlier windows have been dropped', async () => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use(...tenAnHour(0, 3));
    await driver.deploy(pipeline({ version: 2, since: at(1) }));
    await use([5, 0]);
    await driver.deploy(pipeline({ version: 3, since: at(0) }));
    await use([7, 0]);
    await driver.drop((await driver.reader.metrics()).find(({ version }) => version === 1).series);
    await expect(driver.deploy(pipeline({ version: 2, since: at(1) }))).rejects.toThrow('would never get an event');
    await use([0.5, 400]);
    expect(total()).toBe(430);
  });

  it('is not brought back to a metric that has lost a series between two others', async () => {
    const { pipeline } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use(...tenAnHour(0, 4));
    await driver.deploy(pipeline({ version: 2, since: at(1) }));
    await driver.deploy(pipeline({ version: 3, since: at(2) }, {}));
    await driver.drop((await driver.reader.metrics()).find(({ version }) => version === 2).series);
    await expect(driver.deploy(pipeline({ version: 3, since: at(2) }))).rejects.toThrow('would never get an event');
  });

  it.each([
    ['is never whole', { of: ({ n }) => (n === 1 ? 'junk' : 2 * n) }, 0],
    ['is replaced while the window is open', { of: ({ n }) => 2 * n }, 1],
  ])('is not credited what only a correction counted, which %s', async (_, code, deploys) => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use([0.1, 1], [0.5, 100]);
    await driver.deploy(pipeline({ ...code, version: 2, since: at(0) }), { accept: ['usage'] });
    await driver.void({ where: { n: 100 }, from: at(0), to: at(1) });
    if (deploys) await driver.deploy(pipeline({ ...code, version: 3 }));
    await use([2, 0]);
    expect(total()).toBe(101);
    await driver.deploy(pipeline({ version: 4, since: at(0) }));
    expect(total()).toBe(1);
  });

  it.each([
    ['left out', { where: ({ n }) => n < 100 }, 1],
    ['made smaller', { of: ({ n }) => Math.min(n, 20) }, 21],
    ['kept', {}, 1],
  ])('is not credited more than a correction %s, after its rollback to a partial series', async (_, code, sum) => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use([0.1, 1]);
    await driver.deploy(pipeline({ version: 2 }));
    await use([0.5, 100], [2, 0]);
    await driver.deploy(pipeline({ ...code, version: 3, since: at(0) }), { accept: ['usage'] });
    await driver.deploy(pipeline({ version: 2 }));
    await driver.void({ where: { n: 100 }, from: at(0), to: at(1) });
    expect(total()).toBe(sum);
  });

  it('is not credited again for an event that a correction has left out by the "where" of its source', async () => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    const filtered = (metric) => ({ ...pipeline(metric), where: ({ n }) => n < 100 });
    await driver.send([1, 20, 300].map((n) => ({ time: at(0.5), customer: 'a', n })));
    await use([2, 0]);
    await driver.deploy(filtered({ version: 2, since: at(0) }), { accept: ['usage'] });
    await driver.deploy(filtered({ version: 3 }));
    expect(total()).toBe(21);
    await driver.void({ where: { n: [20, 300] }, from: at(0), to: at(1) });
    expect(total()).toBe(1);
  });

  it('is credited for an event from before a correction, though that has counted its neighbour otherwise', async () => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use([1.05, 1]);
    await driver.send([0.95, 1.05].map((hour) => ({ time: at(hour), customer: 'b', n: 100 })));
    await driver.deploy(pipeline({ window: '15m', since: at(1) }), { accept: ['usage'] });
    await use([3, 0]);
    await driver.void({ where: { customer: 'b' }, from: at(0), to: at(2) });
    expect(total()).toBe(1);
  });

  it.each([
    ['there and back and there again', [{ window: '1d' }, {}, { window: '1d' }]],
    ['to another version, back, and there again', [{ version: 2 }, {}, { version: 2 }]],
    ['to a since inside a window', [{ window: '15m', since: at(1.25) }]],
    ['to longer windows and back, as they expire', [{ window: '1d', since: at(0), retain: '2h' }, { retain: '2h' }]],
    [
      'to other keys, with code that throws on one past event',
      [{ version: 2, since: at(0), by: ({ customer, n }) => (n === 7 ? null.key : customer.toUpperCase()) }],
    ],
  ])('has every event once if its metric goes %s', async (_, changes) => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use([0.1, 7], ...tenAnHour(0, 3));
    for (const [place, change] of changes.entries()) {
      await driver.deploy(pipeline(change), { accept: ['usage'] });
      await use([3.1 + place, 100], [2.6 + place, 1000]);
    }
    await driver.finish();
    expect(total()).toBe(37 + 1100 * changes.length);
  });

  it('has the rest of a long window after short ones have expired in it', async () => {
    const { pipeline, total } = meter();
    const long = pipeline({ window: '7d' });
    const { driver, use } = driverOf(long);
    await use([0.5, 1], [30, 10]);
    await driver.deploy(pipeline({ retain: '2h' }));
    await use([31, 100], [36, 1000]);
    await driver.deploy(long);
    await use([37, 10_000]);
    await driver.finish();
    expect(total()).toBe(11_111);
  });

  it('has a late event that came while a correction held its window back', async () => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline({ window: '1d' }), { archive: true });
    await use([1.5, 1]);
    await driver.deploy(pipeline());
    await use(...tenAnHour(4, 7));
    await driver.deploy(pipeline({ version: 2, since: at(5) }));
    await use([4.2, 500], [25, 0]);
    expect(total()).toBe(531);
  });

  it('has a late event for a window that only a rolled-back version let expire', async () => {
    const { pipeline, total } = meter();
    const { driver, use } = driverOf(pipeline());
    await use([0.5, 10], [50, 0]);
    await driver.deploy(pipeline({ version: 2, retain: '1d' }));
    await driver.deploy(pipeline());
    await use([0.5, 500]);
    expect(total()).toBe(510);
  });

  it.each([
    [
      'a function gives',
      { by: ({ customer }) => customer },
      { by: ({ customer }) => customer, version: 2, since: at(0) },
      // The correction counts the window again, without the erased event.
      1,
    ],
    ['another field has', { by: 'customer' }, { by: 'project', version: 2 }, 101],
  ])('does not send a key again that %s, and an erasure left', async (_, first, second, row) => {
    const { pipeline, total } = meter();
    const withOther = (metric) => ({ ...pipeline(metric), metrics: { ...pipeline(metric).metrics, other: usage } });
    const { driver, use } = driverOf(withOther(first), { archive: true });
    const project = async (hour, n) => {
      await driver.send([{ time: at(hour), customer: second.since ? 'a' : 'z', project: 'a', n }]);
      await use([3, 0, 'b']);
    };
    if (!second.since) await driver.deploy(withOther(second));
    await project(0.5, 100);
    await driver.erase({ field: 'customer', key: 'a' });
    if (second.since) await driver.deploy(withOther({ ...second, by: ({ project }) => project ?? 'b' }));
    await project(0.5, 1);
    expect(total()).toBe(row);
  });

  it('does not get the past of a pipeline that has had no lateness', async () => {
    const { pipeline, news } = meter();
    const { driver, use } = driverOf({ ...pipeline({}, {}), lateness: undefined });
    await use(...tenAnHour(0, 3));
    await driver.deploy(pipeline());
    await use(...tenAnHour(3, 4));
    expect(news()).toEqual(['a 2 10']);
  });

  it('forgets an erased key that only a dropped series had, and is refused an erasure that would send a row again', async () => {
    const { pipeline, news } = meter();
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use([0.5, 10, 'secret'], [2, 1]);
    const by = [() => 'large', 'customer'];
    await driver.deploy(pipeline({ by }));
    await use([4, 1]);
    await driver.drop((await driver.reader.metrics())[0].series);
    await driver.erase({ field: 'customer', key: 'secret' });
    news();
    await driver.deploy(pipeline({ by, since: at(0) }));
    expect(news()).toEqual(['a 2 -1 late', 'large,a 2 1 late']);
    await driver.deploy(pipeline({ by: ({ customer }) => customer, version: 2 }));
    await expect(driver.erase({ field: 'customer', key: 'a' })).rejects.toThrow(
      'selects that part of its key by a function',
    );
  });

  it('gets nothing for an erasure or an expiry, and new IDs after either', async () => {
    const { pipeline, news } = meter();
    const { driver, use } = driverOf(pipeline({ retain: '1d' }), { archive: true });
    await use([0.5, 10], [0.5, 10, 'b'], [2, 1], [0.1, 5, 'c']);
    news();
    await driver.erase({ key: 'c' });
    await use([0.1, 5, 'c']);
    expect(news()).toEqual(['c 0 5 late']);
    await driver.erase({ key: 'a' });
    await use([24.5, 1, 'b'], [26, 1, 'b']);
    await driver.deploy(pipeline({ retain: '1d', version: 2, since: at(0) }));
    expect(news()).toEqual(['b 24 1']);
  });

  it('makes as many calls at once as it may, and never two of one key', async () => {
    const underWay = new Set();
    let most = 0;
    const before = async ({ key: [customer] }) => {
      expect(underWay.has(customer)).toBe(false);
      most = Math.max(most, underWay.add(customer).size);
      await new Promise(setImmediate);
      underWay.delete(customer);
    };
    const { pipeline, total } = meter({ before, concurrency: 5 });
    const driver = createTestDriver(pipeline(), { now: at(9), batchSize: 5000 });
    await driver.send(Array.from({ length: 1200 }, (_, n) => ({ time: at(n % 3), customer: `c${n % 400}`, n: 1 })));
    await driver.finish();
    expect([most, total()]).toEqual([5, 1200]);
  });

  it.each([
    [{ type: 'max' }, {}, 'needs a count or a sum with a "window"'],
    [{ window: undefined }, {}, 'needs a count or a sum with a "window"'],
    [{}, { lateness: undefined }, 'needs "lateness"'],
    [{}, { sinks: { s: { metric: 'usage' } } }, '"send" must be a function'],
    [{}, { sinks: { s: { metric: 'usage', send() {}, concurrency: 0 } } }, 'a whole number, 1 or more'],
  ])('is refused with %j and %j', (metric, options, message) => {
    expect(() => compile({ ...meter().pipeline(metric), ...options })).toThrow(message);
  });
});

describe('a sink whose calls go wrong', () => {
  async function worldOf(options) {
    const service = meter(options);
    const world = createWorld(service.pipeline());
    world.clock.advance(START + 2 * HOUR - world.clock.now());
    const use = (...events) => world.feed(events.map(([hour, n, customer = 'a']) => ({ time: at(hour), customer, n })));
    await use([0, 10], [0, 10, 'b'], [1.5, 1]);
    return { ...service, world, use, sweep: () => world.sweep({ foldAhead: Infinity }) };
  }

  it('repeats an amount under its ID, though its row has grown meanwhile', async () => {
    const { world, use, sweep, news } = await worldOf();
    const isAck = (method, [write]) =>
      method === 'put' && write.item.pk.startsWith('alerted#') && write.item.version === 2;
    await expect(
      world.invoke((runtime) => sweepOf(runtime, { foldAhead: Infinity }), dieAt('dieBefore', isAck)),
    ).rejects.toThrow('killed');
    await use([0, 5], [0, 5, 'b']);
    await sweep();
    expect(news()).toEqual(['a 0 10', 'a 0 5 late', 'b 0 10', 'b 0 5 late']);
  });

  /** Calls for the key fail until `mend`. */
  function failingFor(refused) {
    const state = { down: true };
    const service = meter({ before: (call) => state.down && refused(call) && Promise.reject(new Error('refused')) });
    const anyhow = (work) => work.catch((error) => expect(error.message).toContain('refused'));
    const mend = async (driver) => {
      state.down = false;
      await anyhow(driver.advance('20m'));
      await driver.advance('20m');
    };
    return { ...service, anyhow, mend };
  }

  it.each([
    ['a version with no since', (pipeline, by) => [pipeline({ version: 4, by })]],
    ['a rollback to a series that is not whole', (pipeline) => [pipeline({ version: 2 })]],
    ['a deploy without the sink', (pipeline, by) => [pipeline({ version: 4, by }, {}), pipeline({ version: 4, by })]],
  ])('finishes a correction that moves events between keys, after %s', async (_, deploys) => {
    const { pipeline, calls, anyhow, mend } = failingFor(({ amount }) => amount < 0);
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use(...tenAnHour(0, 3));
    await driver.deploy(pipeline({ version: 2 }));
    await use([4, 0, 'b']);
    const by = ({ customer }) => customer.toUpperCase();
    for (const next of [pipeline({ version: 3, since: at(0), by }), ...deploys(pipeline, by)])
      await anyhow(driver.deploy(next));
    await anyhow(driver.advance('1m'));
    await mend(driver);
    const totalOf = (name) => calls().reduce((sum, { key, amount }) => sum + (key[0] === name ? Number(amount) : 0), 0);
    expect([totalOf('a'), totalOf('A')]).toEqual([0, 30]);
  });

  it('keeps all of a long window from expiring until a correction to short ones is through', async () => {
    const { pipeline, total, anyhow, mend } = failingFor(({ window }) => window === at(10));
    const { driver, use } = driverOf(pipeline({ window: '1d' }), { archive: true });
    await use([1.5, 100], [10.5, 100], [12.5, 100]);
    await driver.deploy(pipeline({ since: at(0), retain: '2h' }));
    await anyhow(use([25, 0]));
    await anyhow(driver.advance('1m'));
    await mend(driver);
    expect(total()).toBe(300);
  });

  it('has a late event for a new key, in windows that it finished by a correction that was rolled back', async () => {
    const { pipeline, total, anyhow, mend } = failingFor(({ late }) => late);
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use([0.5, 1]);
    await driver.deploy(pipeline({ window: '2h' }));
    await use([5, 0]);
    await anyhow(driver.deploy(pipeline({ version: 2, since: at(0), of: ({ n }) => 2 * n })));
    await anyhow(driver.deploy(pipeline({ window: '2h' })));
    await mend(driver);
    await use([0.5, 20, 'b']);
    expect(total()).toBe(22);
  });

  /** Hour 0 is partial in version 2. `overtake` corrects it, and deploys again before the sink is through for "a". */
  async function partialFor(refused = ['a']) {
    const service = failingFor(({ key, late }) => late && refused.includes(key[0]));
    const { pipeline } = service;
    const { driver, use, wait } = driverOf(pipeline(), { archive: true });
    await use([0.5, 1]);
    await driver.deploy(pipeline({ version: 2 }));
    await use([5, 0]);
    const tried = async (work) => {
      const expected = (error) => expect(error.message).toMatch(/: refused|cannot tell/);
      await work.catch(expected);
      for (const _ of [1, 2]) await wait(MINUTE).catch(expected);
    };
    const deploy = (metric) => tried(driver.deploy(pipeline(metric)));
    return {
      ...service,
      driver,
      deploy,
      use: (...events) => tried(use(...events)),
      async overtake(version) {
        await deploy({ version: 3, since: at(0), of: ({ n }) => (n === 1 ? 2 : n) });
        await deploy({ version });
      },
      mend() {
        refused.length = 0;
        return tried(wait(20 * MINUTE));
      },
    };
  }

  it.each([2, 4])(
    'keeps a late event whose call fails, once it has finished what version %i overtook',
    async (next) => {
      const refused = ['a'];
      const { use, overtake, total, mend } = await partialFor(refused);
      await overtake(next);
      await mend();
      refused.push('b');
      await use([0.5, 20, 'b']);
      await mend();
      expect(total()).toBe(22);
    },
  );

  it('has a late event after a rollback, while another key holds the correction up', async () => {
    const { use, overtake, total, mend } = await partialFor();
    await overtake(2);
    await use([0.5, 20, 'b']);
    await mend();
    expect(total()).toBe(22);
  });

  it.each(['before the correction', 'after its rollback'])(
    'waits for another correction if it cannot tell that a late event came %s',
    async (when) => {
      const { driver, use, overtake, total, deploy, mend } = await partialFor(['b']);
      await use([0.5, 20, 'b']);
      if (when.startsWith('before')) await use([0.5, 300, 'b']);
      await overtake(2);
      if (when.startsWith('after')) await use([0.5, 300, 'b']);
      await mend();
      expect(total()).toBe(22);
      expect(JSON.stringify((await status(driver.ports)).followers)).toContain('cannot tell');
      await deploy({ version: 4, since: at(0) });
      await mend();
      expect(total()).toBe(321);
    },
  );

  it.each([
    ['waits too', [[0.5, 300]], 301],
    ['goes on, for a row that has had the correction,', [], 29],
  ])('%s if the correction is back, and has only some of what came meanwhile', async (_, refusedBefore, sum) => {
    const { use, total, deploy, mend } = await partialFor();
    await use(...refusedBefore);
    const correction = { version: 3, since: at(0), of: ({ n }) => (n === 7 ? 'junk' : 2 * n) };
    await deploy(correction);
    await deploy({ version: 4 });
    await use([0.5, 7]);
    await use([0.5, 20]);
    await deploy(correction);
    await mend();
    expect(total()).toBe(sum);
  });

  it('is in no doubt about what came on time, when a version is back after its rollback', async () => {
    const state = { down: true };
    const { pipeline, total } = meter({ before: () => state.down && Promise.reject(new Error('refused')) });
    const world = createWorld(pipeline(), { archive: new MemoryArchive() });
    const step = async (version, hour, n) => {
      world.deploy(pipeline({ version }));
      world.clock.advance(START + hour * HOUR - world.clock.now());
      await world.feed([{ time: at(hour), customer: 'a', n }]);
      for (const _ of [1, 2, 3]) await world.sweep({ foldAhead: Infinity });
    };
    await step(1, 0.5, 1);
    await step(1, 1.5, 20);
    await step(2, 1.6, 300);
    await step(1, 2.5, 0);
    await step(2, 2.6, 0);
    state.down = false;
    await step(2, 3.5, 0);
    expect(total()).toBe(321);
  });

  it('takes a voided event back once, though the correction that it has yet to finish lacks it too', async () => {
    const { pipeline, total, anyhow, mend } = failingFor(({ late }) => late);
    const { driver, use } = driverOf(pipeline(), { archive: true });
    await use([0.5, 1], [1.5, 20], [5, 0]);
    const of = ({ n }) => (n === 1 ? 2 : n);
    await anyhow(driver.deploy(pipeline({ version: 2, since: at(0), of })));
    await anyhow(driver.void({ from: at(1), to: at(2), all: true }));
    await anyhow(driver.deploy(pipeline({ version: 3, of })));
    await mend(driver);
    expect(total()).toBe(2);
  });

  it('takes a voided event back once after a rollback, while its key is set aside', async () => {
    const refused = [];
    const { driver, use, overtake, total, mend } = await partialFor(refused);
    await use([0.5, 20]);
    refused.push('a');
    await overtake(2);
    await driver
      .void({ where: { n: 20 }, from: at(0), to: at(1) })
      .catch((error) => expect(error.message).toContain('refused'));
    await mend();
    expect(total()).toBe(2);
  });

  it('tries a key that keeps failing with growing waits, shows it, and goes on with the others', async () => {
    const tries = [];
    const state = { down: true };
    const before = ({ key }) => {
      if (key[0] === 'b' && state.down && tries.push(world.clock.now())) throw new Error('no such customer');
    };
    const { world, use, sweep, news } = await worldOf({ before });
    for (let minute = 0; minute < 70; minute++) {
      await sweep();
      world.clock.advance(MINUTE);
    }
    expect(tries.slice(1).map((time, place) => Math.round((time - tries[place]) / MINUTE))).toEqual([
      1, 1, 1, 2, 3, 4, 6, 9, 14, 15,
    ]);
    await use([0, 1], [0, 1, 'b']);
    expect((await sweep()).followerLag).toBeGreaterThan(HOUR);
    expect(news().filter((line) => line.includes(' 0 '))).toEqual(['a 0 1 late', 'a 0 10']);
    expect((await status(world.ports)).followers).toMatchObject([
      { follower: 'sink stripe', keysAside: { count: 1 }, trouble: { cause: 'no such customer' } },
    ]);
    state.down = false;
    world.clock.advance(15 * MINUTE);
    expect((await sweep()).followerLag).toBe(0);
    expect(news()).toEqual(['b 0 1 late', 'b 0 10']);
  });
});
