import { describe, expect, it } from 'vitest';
import { DAY, HOUR } from '../../../lib/define/limits/units.ts';
import { drop, erase, voidEvents } from '../../../lib/engine/jobs/list.ts';
import { voidStep } from '../../../lib/engine/jobs/void/void.ts';
import { status } from '../../../lib/engine/operate/status.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { createWorld } from '../../world.ts';

const START = Date.parse('2026-03-02T00:00:00Z');
const at = (hour) => new Date(START + hour * HOUR).toISOString();
const DAY_ONE = { from: at(0), to: at(24) };
const used = { type: 'sum', of: 'n', by: 'who', window: '1h' };
const define = (metrics = { used }, more = {}) => ({ id: 'id', time: 'time', lateness: '10m', metrics, ...more });

function driverOf(definition = define(), options = {}) {
  let now = START;
  const driver = createTestDriver(definition, { archive: true, now: () => now, ...options });
  /** One batch. The clock follows the events. */
  const send = async (...events) => {
    now = Math.max(now, ...events.map(([, hour]) => START + hour * HOUR));
    await driver.send(events.map(([id, hour, n, who = 'a']) => ({ id, time: at(hour), n, who })));
    await driver.settle();
  };
  const rows = async (metric = 'used') =>
    (await driver.rows(metric)).map(({ key, window, value, late, final, partial }) =>
      [
        ...key,
        window && (Date.parse(window) - START) / HOUR,
        value,
        late && `late ${late}`,
        final && 'final',
        partial && 'partial',
      ]
        .filter((word) => word || word === 0)
        .join(' '),
    );
  return { driver, send, rows, voidIds: (...ids) => driver.void({ ids, ...DAY_ONE }) };
}

describe('a void', () => {
  it('lowers an open value, credits a final one in "late", and takes a late event from "late"', async () => {
    const { driver, send, rows, voidIds } = driverOf(define({ used, calls: { type: 'count', window: '1h' } }));
    await send([1, 0.5, 10], [2, 0.6, 9_000_000], [3, 1.5, 1], [4, 1.6, '0.25']);
    await send([5, 0.7, 300], [6, 0.8, 4000]);
    expect(await voidIds(2, '4', 5)).toBe(3);
    expect(await rows()).toEqual(['a 0 9000010 late -8996000 final', 'a 1 1']);
    expect(await rows('calls')).toEqual(['0 2 late 0 final', '1 1']);
    await voidIds(1, 6);
    expect(await rows('calls')).toEqual(['0 2 late -2 final', '1 1']);
    const lines = await driver.explain('used', { key: 'a', window: at(1) });
    expect(lines.map(({ event, ...line }) => ({ id: event.id, ...line }))).toEqual([
      { id: 3, value: '1', late: false },
      { id: 4, value: '0.25', late: false },
      { id: 4, value: '-0.25', late: false, voided: true },
    ]);
  });

  it('takes no event twice, and neither a resend nor a backfill brings one back', async () => {
    const { driver, send, rows, voidIds } = driverOf();
    await send([1, 0.1, 1], [2, 0.2, 20], [3, 0.3, 300, 'b']);
    expect([await voidIds(2), await voidIds(2)]).toEqual([1, 0]);
    await send([2, 0.2, 20]);
    await driver.deploy(define({ used, again: { ...used, since: at(0) } }));
    expect(await rows('again')).toEqual(['a 0 1', 'b 0 300']);
    expect((await driver.explain('again', { key: 'a', window: at(0) })).map(({ value }) => value)).toEqual(['1']);
    expect(await driver.void({ where: { who: 'a' }, ...DAY_ONE })).toBe(1);
    expect([await rows(), await rows('again')]).toEqual(Array(2).fill(['a 0 0', 'b 0 300']));
  });

  it('goes by the times, all fields, an ID of several parts, or everything', async () => {
    const { driver, send, rows } = driverOf(define({ used: { ...used, window: '1d' } }, { id: ['who', 'id'] }));
    await send([1, 1, 1], [2, 2, 20], [2, 2, 300, 'b'], [3, 3, 4000], [4, 4, 50_000], [5, 5, 600_000]);
    expect(await driver.void({ where: { who: ['a', 'z'], id: 2 }, ...DAY_ONE })).toBe(1);
    expect(await driver.void({ ids: [['a', 1]], ...DAY_ONE })).toBe(1);
    expect(await driver.void({ all: true, from: at(3), to: at(5) })).toBe(2);
    expect(await rows()).toEqual(['a 0 600000', 'b 0 300']);
  });

  it('reaches what a backfill copied after other deploys, and a series that a rollback brings back', async () => {
    const { driver, send, rows, voidIds } = driverOf();
    await send([1, 0.1, 1], [2, 0.2, 20]);
    await driver.deploy(define({ used: { ...used, version: 2, since: at(0) } }));
    await driver.deploy(define({ used: { ...used, version: 2, since: at(0) }, other: { type: 'count' } }));
    await voidIds(2);
    expect(await rows()).toEqual(['a 0 1']);
    await driver.deploy(define());
    expect(await rows()).toEqual(['a 0 1']);
  });

  it('leaves partial what it cannot reach, until a correction counts it again', async () => {
    const most = { ...used, type: 'max', where: ({ n }) => n > 1 };
    const { driver, send, rows, voidIds } = driverOf(define({ most }));
    await send([1, 0.5, 1], [2, 0.5, 20], [3, 1.5, 300], [4, 1.6, 4000], [5, 2.5, 2]);
    await send([6, 0.6, 7]);
    await voidIds(1, 4, 6);
    expect(await rows('most')).toEqual(['a 0 20 late 7 final', 'a 1 4000 partial', 'a 2 2']);
    expect((await driver.reader.metrics())[0].missing).toMatchObject([
      { from: at(0), to: at(1), lateOnly: true },
      { from: at(1), to: at(2), cause: expect.stringContaining('voided') },
    ]);
    await driver.deploy(define({ most: { ...most, version: 2, since: at(0) } }));
    expect(await rows('most')).toEqual(['a 0 20 final', 'a 1 300 final', 'a 2 2']);
  });

  it('takes nothing out if the selectors give other amounts now, even with the same sum', async () => {
    const { driver, send, rows, voidIds } = driverOf();
    await send([1, 0.1, 1], [2, 0.2, 2]);
    await driver.deploy(define({ used: { ...used, of: ({ n }) => 3 - n } }));
    await send([3, 1.5, 1], [4, 1.5, 0]);
    await voidIds(1, 3);
    expect(await rows()).toEqual(['a 0 3 partial', 'a 1 3']);
  });

  it('leaves partial only the windows of its events, however regular those are', async () => {
    const { driver, send, rows } = driverOf(define({ most: { ...used, type: 'max' } }));
    await send(...Array.from({ length: 410 }, (_, hour) => [hour, hour, hour % 2]));
    await driver.void({ where: { n: 1 }, from: at(0), to: at(410) });
    // Five more than a series keeps apart.
    expect((await rows('most')).filter((row) => row.endsWith('partial'))).toHaveLength(205 + 5);
  });

  it('does not bring back a key that a backfill left out under another name', async () => {
    const owned = (by) => define({ used, owned: { ...used, by, since: at(0) } });
    const { driver, rows, voidIds } = driverOf();
    await driver.send([{ id: 1, time: at(0), n: 7, owner: 'a' }]);
    await driver.erase({ field: 'who', key: 'a' });
    await driver.deploy(owned(({ owner }) => owner));
    await driver.deploy(owned('owner'));
    await voidIds(1);
    expect(await rows('owned')).toEqual([]);
  });

  it.each([false, true])(
    'gives onCommit the copy if the series that was fed is out of reach. Dropped: %s',
    async (drops) => {
      const committed = new Map();
      const hooks = { onCommit: async ({ id, rows }) => void committed.set(id, rows[0].late) };
      const { driver, send, voidIds } = driverOf(define({ used }, hooks));
      await send([1, 0.1, 1], [2, 0.2, 9000], [3, 1.5, 10], [4, 2.5, 10]);
      // It throws on the first event, so the window is never whole.
      const of = ({ n }) => (n === 1 ? 'junk' : n);
      await driver.deploy(define({ used: { ...used, of, version: 2, since: at(0) } }, hooks), { accept: ['used'] });
      await send([5, 3.5, 0]);
      if (drops) await driver.drop((await driver.reader.metrics())[0].series);
      await voidIds(2);
      expect([...committed.values()].at(-1)).toBe('-9000');
    },
  );

  it('does not silence the alerts of a balance that it could not reach', async () => {
    const told = [];
    const alerts = { low: { metric: 'left', below: [0], notify: async ({ key }) => void told.push(key) } };
    const balance = (of) => define({ left: { type: 'sum', of, by: 'who' } }, { alerts });
    const { driver, send, rows, voidIds } = driverOf(balance('n'));
    await send([1, 0.1, 5], [2, 0.1, 5, 'b']);
    await driver.deploy(balance(({ n }) => 2 * n));
    await voidIds(1);
    await send([3, 0.2, -3, 'b']);
    expect([await rows('left'), told]).toEqual([['a 5 partial', 'b -1 partial'], [['b']]]);
  });

  it('does not bring an erased key back', async () => {
    const { driver, send, rows, voidIds } = driverOf();
    await send([1, 0.1, 1], [2, 0.2, 20, 'b']);
    await driver.erase({ key: ['a'] });
    await voidIds(1, 2);
    expect(await rows()).toEqual(['b 0 0']);
  });

  it('leaves the metrics of a join partial, and those that are added to it later', async () => {
    const joins = {
      pairs: {
        left: { key: 'who', where: (e) => e.n > 0 },
        right: { key: 'who', where: (e) => e.n === 0 },
        within: '10m',
      },
    };
    const paired = { type: 'count', from: 'pairs', window: '1h' };
    const { driver, send, rows, voidIds } = driverOf(define({ paired }, { joins }));
    await send([1, 0.5, 1], [2, 0.5, 0], [3, 1.5, 1], [4, 1.5, 0]);
    await send([5, 1.6, -1]);
    await voidIds(2, 5);
    expect(await rows('paired')).toEqual(['0 1 partial', '1 1']);
    await driver.deploy(define({ paired: { ...paired, version: 2 } }, { joins }));
    expect((await driver.reader.metrics()).at(-1).missing).toContainEqual(
      expect.objectContaining({ from: at(0), to: at(1), cause: expect.stringContaining('voided') }),
    );
  });

  it('is a negative amount for a sink, for onCommit and for an alert, also after a correction', async () => {
    const [sent, committed, told] = [new Map(), new Map(), []];
    const hooks = {
      sinks: { out: { metric: 'used', send: async ({ id, amount, late }) => void sent.set(id, `${amount} ${late}`) } },
      alerts: { low: { metric: 'used', below: [25], notify: async ({ value }) => void told.push(value) } },
      onCommit: async ({ id, rows }) => void committed.set(id, rows),
    };
    const { driver, send, voidIds } = driverOf(define({ used }, hooks));
    await send([1, 0.1, 1], [2, 0.2, 20], [3, 0.3, 300], [4, 1.5, 10]);
    await voidIds(3);
    await driver.deploy(define({ used: { ...used, version: 2, since: at(0) } }, hooks));
    await voidIds(2);
    expect([...sent.values()]).toEqual(['321 false', '-300 true', '-20 true']);
    expect([...committed.values()].flat().flatMap(({ late }) => late ?? [])).toEqual(['-300', '-20']);
    expect(told).toEqual(['10', '21']);
  });

  it('gives onCommit each row once, though its events came in several commits', async () => {
    const calls = [];
    const { send, voidIds } = driverOf(define({ used }, { onCommit: async ({ rows }) => void calls.push(rows) }));
    await send([1, 0.1, 1]);
    await send([2, 0.2, 20]);
    await voidIds(1, 2);
    expect(calls.at(-1).map(({ value }) => value)).toEqual(['-21']);
  });

  it('is not kept from a key by an erasure that waits behind it', async () => {
    const values = [];
    const onCommit = async ({ rows }) => void values.push(...rows.map(({ value }) => value));
    const world = createWorld({ time: 'time', metrics: { used }, onCommit }, { archive: new MemoryArchive() });
    await world.feed([{ time: at(0), who: 'a', n: 5 }]);
    // Without the pipeline's code, each is listed and left to the sweep.
    await expect(world.invoke((runtime) => voidEvents(runtime, { all: true, ...DAY_ONE }))).rejects.toThrow();
    await expect(world.invoke((runtime) => erase(runtime, { key: 'a' }))).rejects.toThrow();
    for (const _ of ['jobs', 'hooks']) await world.sweep({ foldAhead: Infinity });
    expect([values, await world.rows('used')]).toEqual([['5', '-5'], []]);
  });

  it('keeps a past series from being dropped until its sink has had the credit', async () => {
    const amounts = [];
    const sinks = { out: { metric: 'used', send: async ({ amount }) => void amounts.push(amount) } };
    const world = createWorld(define({ used }, { sinks }), { archive: new MemoryArchive() });
    const sweeps = async () => {
      for (const _ of [1, 2, 3, 4]) await world.sweep({ foldAhead: Infinity });
    };
    await world.feed([{ id: 1, time: world.clock.now(), who: 'a', n: 5 }]);
    const [{ series: id }] = await world.reader.metrics();
    world.deploy(define({ used: { ...used, version: 2 } }, { sinks }));
    for (const _ of [1, 2]) await sweeps().then(() => world.clock.advance(3 * HOUR));
    await sweeps();
    const options = { ids: [1], from: 0, to: world.clock.now() };
    const dropOld = () => world.invoke((runtime) => drop(runtime, id));
    await expect(world.invoke((runtime) => voidEvents(runtime, options))).rejects.toThrow();
    await expect(dropOld()).rejects.toThrow('has yet to send');
    await voidIn(world, options);
    await expect(dropOld()).rejects.toThrow('has yet to send');
    await sweeps();
    await dropOld();
    expect(amounts).toEqual(['5', '-5']);
  });

  it('reads only the objects of its times, long after their journal is gone', async () => {
    const archive = new MemoryArchive();
    const world = createWorld({ time: 'time', metrics: { used } }, { archive });
    for (let day = 0; day < 6; day++) {
      await world.feed([{ time: at(day * 24), who: 'a', n: 1 }]);
      world.clock.advance(3 * DAY);
      for (const _ of ['index', 'trim']) await world.sweep({ foldAhead: Infinity });
    }
    const read = new Set();
    const get = archive.get.bind(archive);
    archive.get = (name) => read.add(name) && get(name);
    await voidIn(world, { all: true, from: at(48), to: at(72) });
    expect([...read].map((name) => name.split('/')[0])).toEqual(['index', 'events']);
    expect((await world.rows('used')).map(({ value }) => value).join('')).toBe('110111');
  });

  it.each([
    [{ ids: [1], from: at(0) }, 'needs "from" and "to"'],
    [{ ids: [1], from: at(1), to: at(1) }, '"to" must be after "from"'],
    [{ ids: [1], from: 'soon', to: at(1) }, '"from": '],
    [{ ...DAY_ONE, where: {} }, 'by "ids" or "where"'],
    [{ ...DAY_ONE, where: { who: undefined } }, '"where.who": '],
    [{ ...DAY_ONE, ids: [1], all: true }, 'or else give "all"'],
    [{ ...DAY_ONE, where: { who: [] } }, 'an empty list'],
    [{ ...DAY_ONE, ids: '12' }, 'takes a list'],
    [{ ...DAY_ONE, id: [1] }, 'no option "id"'],
    [{ ...DAY_ONE, ids: Array(501).fill(1) }, 'at most 500'],
    [{ ...DAY_ONE, all: true, source: 'x' }, 'no source "x". Sources: default'],
  ])('refuses %j', async (options, message) => {
    await expect(driverOf().driver.void(options)).rejects.toThrow(message);
  });

  it('refuses a field that no event of its times has', async () => {
    const { driver, send } = driverOf();
    await send([1, 0.1, 1]);
    expect(await driver.void({ where: { who: 'z' }, ...DAY_ONE })).toBe(0);
    await expect(driver.void({ where: { n: 5, whom: 'a' }, ...DAY_ONE })).rejects.toThrow('the field "whom"');
  });

  it('needs an archive', async () => {
    await expect(createTestDriver(define()).void({ ids: [1], ...DAY_ONE })).rejects.toThrow('"archive"');
  });
});

const voidIn = (world, options, mishap) =>
  world.invoke((runtime) => voidEvents({ ...runtime, withCode: (job) => voidStep(runtime, job) }, options), mishap);

describe('a void that is cut short', () => {
  const worldOf = async (archive = new MemoryArchive()) => {
    const world = createWorld({ time: 'time', metrics: { used, most: { ...used, type: 'max' } } }, { archive });
    for (const n of [1, 20]) await world.feed([n, 300].map((one) => ({ time: at(0), who: 'a', n: one })));
    return world;
  };
  const options = { where: { n: 300 }, ...DAY_ONE };

  it.each(['dieBefore', 'dieAfter'])('is finished by the sweep, once: %s each write', async (mishap) => {
    let finished = 0;
    for (let fatal = 1, died = true; died; fatal++) {
      const world = await worldOf();
      let writes = 0;
      const die = (method) => (['put', 'transact'].includes(method) && ++writes === fatal ? mishap : undefined);
      died = await voidIn(world, options, die).then(
        () => false,
        () => true,
      );
      await world.sweep({ foldAhead: Infinity });
      const { jobs, actions } = await status(world.ports);
      const [[sum], [most]] = [await world.rows('used'), await world.rows('most')];
      finished += actions.length;
      expect([jobs, actions[0]?.events, sum.value, most.partial]).toEqual(
        actions.length > 0 ? [[], 2, '21', true] : [[], undefined, '621', undefined],
      );
    }
    expect(finished).toBeGreaterThan(8);
  });

  it('leaves the list if an object is gone, and says so', async () => {
    const archive = new MemoryArchive();
    const world = await worldOf(archive);
    archive.get = async () => undefined;
    await expect(voidIn(world, options)).rejects.toThrow(/took 0 event.*object events.* is missing/);
    expect(await status(world.ports)).toMatchObject({
      jobs: [],
      actions: [{ done: true, stopped: expect.any(String) }],
    });
  });
});
