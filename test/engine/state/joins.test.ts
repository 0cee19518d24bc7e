import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { assert, describe, expect, test } from 'vitest';
import * as z from 'zod';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { Scheduler } from '../../harness/scheduler.ts';
import { createWorld } from '../../world.ts';
import { addLatency, atEveryCall, dieBeforeCommit, valuesOf, verified } from './stage.ts';

const [LEFT, RIGHT] = [{ source: 'a' }, { source: 'b' }];
const EACH_PAIR = { type: 'count', by: ['left.name', 'right.name'] };

const joining = (metric = EACH_PAIR, { key = 'key', a = {}, b = {}, ...pipeline } = {}) => ({
  sources: { a, b },
  joins: { ab: { left: { from: 'a', key }, right: { from: 'b', key } } },
  metrics: { pairs: { from: 'ab', ...metric } },
  ...pipeline,
});
const named = (key, ...names) => names.map((name) => ({ key, name }));
const rowsOf = (count, key = 'hot') => Array.from({ length: count }, (_, n) => ({ key, n: n + 1 }));
const pairs = async (from) => valuesOf(await from.rows('pairs'));
const once = (...names) => Object.fromEntries(names.map((name) => [name, '1']));
const triangle = (n) => (n * (n + 1)) / 2;
/** The sum is the product of the two sides' sums only if no pair is missed or repeated, short of a coincidence. */
const PRODUCTS = { type: 'sum', of: ({ left, right }) => left.n * right.n };

test('each pair counts once, in any order, on any shards, with faults', async () => {
  const row = fc.record({ source: fc.constantFrom('a', 'b'), key: fc.constantFrom('x', 'y', 'z', null) });
  const options = fc.record({ shards: fc.integer({ min: 1, max: 4 }), batchSize: fc.integer({ min: 1, max: 5 }) });
  const rows = fc.array(row, { maxLength: 24, size: 'max' });
  const property = fc.asyncProperty(rows, options, fc.nat(), async (rows, options, seed) => {
    const driver = createTestDriver(joining(), { ...options, faults: 0.5, seed });
    for (const [name, { source, key }] of rows.entries()) await driver.send([{ key, name }], { source });
    const expected = rows.flatMap((left, i) =>
      rows.flatMap((right, j) =>
        left.source === 'a' && right.source === 'b' && left.key && left.key === right.key ? [`${i} ${j}`] : [],
      ),
    );
    expect(await pairs(driver)).toEqual(once(...expected));
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('halves that come a year apart are paired, at the time of the left one', async () => {
  const definition = joining({ type: 'count', window: '1d' }, { a: { time: 'time' } });
  const driver = createTestDriver(definition, { now: '2024-01-01T12:00Z' });
  await driver.send([{ key: 'early', time: '2024-01-01' }], LEFT);
  await driver.send([{ key: 'late' }], RIGHT);
  await driver.advance('400d');
  await driver.send([{ key: 'late', time: '2025-02-02' }], LEFT);
  await driver.send([{ key: 'early' }], RIGHT);
  expect((await driver.rows()).map(({ window }) => window.slice(0, 10))).toEqual(['2024-01-01', '2025-02-02']);
});

test('a pair whose second half comes after its window closed is late', async () => {
  const definition = joining({ type: 'count', window: '1h' }, { lateness: '15m' });
  const driver = createTestDriver(definition, { now: '2025-01-01T09:10Z' });
  await driver.send(named('k', 'l'), LEFT);
  await driver.send(named('k', 'r1'), RIGHT);
  await driver.advance('2h');
  await driver.send(named('k', 'r2', 'r3'), RIGHT);
  expect(await driver.rows()).toMatchObject([{ value: '1', late: '2', final: true }]);
});

describe('keys', () => {
  test('a list matches part by part, and a missing part matches nothing', async () => {
    const driver = createTestDriver(joining(EACH_PAIR, { key: ['x', 'y'] }));
    const keys = [['a#b', 'c'], ['a', 'b#c'], ['a', 'b'], ['b', 'a'], ['a', null], ['a', ''], ['a']];
    const events = keys.map(([x, y], name) => ({ x, y, name }));
    for (const side of [LEFT, RIGHT]) await driver.send(events, side);
    expect(await pairs(driver)).toEqual(once('0 0', '1 1', '2 2', '3 3'));
    expect(driver.summary()).toMatchObject({ counted: 14, parked: 0, pairs: 4 });
  });

  test('they are compared as text, however long or odd', async () => {
    const driver = createTestDriver(joining());
    const long = 'x'.repeat(5000);
    const events = (...keys) => keys.map((key, name) => ({ key, name }));
    await driver.send(events(7, '__proto__', long, `${long}y`, '😀', 'a', '07'), LEFT);
    await driver.send(events('7', '__proto__', long, `${long}z`, '😀', 'A', '7.0'), RIGHT);
    expect(await pairs(driver)).toEqual(once('0 0', '1 1', '2 2', '4 4'));
  });
});

test('two joins of the same sources keep their rows apart', async () => {
  const definition = joining();
  definition.joins.byName = { left: { from: 'b', key: 'name' }, right: { from: 'a', key: 'key' } };
  definition.metrics.crossed = { ...EACH_PAIR, from: 'byName' };
  const driver = createTestDriver(definition);
  await driver.send(named('k', 'l'), LEFT);
  await driver.send([...named('k', 'r'), ...named('other', 'k')], RIGHT);
  expect([await pairs(driver), valuesOf(await driver.rows('crossed'))]).toEqual([once('l r'), once('k l')]);
});

describe.each([1, 2, 100])('a source joined with itself, in batches of %d', (batchSize) => {
  async function selfJoin(left, right, names) {
    const joins = { self: { left: { key: 'key', where: left }, right: { key: 'key', where: right } } };
    const definition = { joins, metrics: { pairs: { ...EACH_PAIR, from: 'self' } } };
    const driver = createTestDriver(definition, { batchSize, faults: 0.5 });
    await driver.send(named('k', ...names));
    return pairs(driver);
  }

  test('pairs the two kinds that where picks', async () => {
    const starts = (letter) => (event) => event.name.startsWith(letter);
    expect(await selfJoin(starts('l'), starts('r'), ['r1', 'l1', 'x', 'l2', 'r2'])).toEqual(
      once('l1 r1', 'l1 r2', 'l2 r1', 'l2 r2'),
    );
  });

  test('pairs an event on both sides with itself, as SQL does', async () => {
    expect(await selfJoin(undefined, undefined, ['p', 'q'])).toEqual(once('p p', 'p q', 'q p', 'q q'));
  });
});

describe('crashes', () => {
  test('a mishap at any call, with opposite rows before and after, counts each pair once', async () => {
    const runs = await atEveryCall(async (mishap) => {
      const world = createWorld(joining(PRODUCTS));
      await world.feed(rowsOf(2), RIGHT);
      // More rows than one transaction holds.
      const records = world.put(rowsOf(60), LEFT);
      await world.deliver(records, { ...LEFT, mishap }).catch(() => world.deliver(records, LEFT));
      await world.feed(rowsOf(4).slice(2), RIGHT);
      await world.runReplays();
      expect(await world.total('pairs')).toBe(triangle(60) * triangle(4));
      expect(world.items('row')).toHaveLength(64);
    });
    expect(runs).toBeGreaterThan(30);
  });

  test.each([0, 2000])(
    'a new decode moves an event to the place of one that is parked, in rows of %d bytes',
    async (size) => {
      const pad = randomBytes(size / 2).toString('hex');
      const deployed = (order, refused) => {
        const decode = () => order.map((name) => ({ key: 'k', name, pad }));
        const where = ({ name }) => name !== refused || assert.fail('refused');
        return joining(EACH_PAIR, { a: { id: 'name', decode, where } });
      };
      const world = createWorld(deployed(['l1', 'l2'], 'l2'));
      await dieBeforeCommit(world, world.put(['both'], LEFT), LEFT);
      world.deploy(deployed(['l2', 'l1'], 'l1'));
      await world.runReplays();
      world.deploy(deployed(['l2', 'l1']));
      await world.redrive();
      await world.feed(named('k', 'r'), RIGHT);
      expect(await pairs(world)).toEqual(once('l1 r', 'l2 r'));
    },
  );

  test.each([
    ['drops the first', { id: 'name' }, ['l2'], 'l2 r'],
    ['comes with an ID', {}, ['l1', 'l2'], 'l1 r'],
  ])('a replay pairs an event once after a new decode %s', async (_, before, names, pair) => {
    const where = ({ name }) => name !== 'l2' || assert.fail('refused');
    const decoding = (all, more) => () => all.map((name) => ({ key: 'k', name, ...more }));
    const world = createWorld(joining(EACH_PAIR, { a: { ...before, where, decode: decoding(['l1', 'l2']) } }));
    await dieBeforeCommit(world, world.put(['both'], LEFT), LEFT);
    const a = { id: 'name', decode: decoding(names, { more: 1 }), ...(names.length > 1 && { where }) };
    world.deploy(joining(EACH_PAIR, { a }));
    await world.runReplays();
    await world.feed(named('k', 'r'), RIGHT);
    expect((await pairs(world))[pair]).toBe('1');
  });

  test('a replay stores a row once after a deploy that gives only its event another ID', async () => {
    const world = createWorld(joining(EACH_PAIR, { a: { id: ({ name }) => name } }));
    await dieBeforeCommit(world, world.put(named('k', 'L'), LEFT), LEFT);
    world.deploy(joining(EACH_PAIR, { a: { id: ({ name }) => name.toLowerCase() } }));
    await world.runReplays();
    await world.feed(named('k', 'r'), RIGHT);
    expect(await pairs(world)).toEqual(once('L r'));
  });

  test('verify finds the same pairs again, after more rows have come', async () => {
    const world = createWorld(joining());
    await world.feed(named('k', 'r1'), RIGHT);
    await dieBeforeCommit(world, world.put(named('k', 'l1', 'l2'), LEFT), LEFT);
    await world.feed(named('k', 'r2'), RIGHT);
    await world.runReplays();
    expect(await verified(world)).toMatchObject({ deltas: 3, findings: [] });
  });
});

describe('one hot key', () => {
  test.each([1, 2, 3])('sixteen lanes at the same moment all get through (seed %d)', async (seed) => {
    const world = createWorld(joining(PRODUCTS), { shards: 8, clock: new Scheduler({ seed }) });
    addLatency(world);
    const lanes = [LEFT, RIGHT].flatMap((side) => world.stream.openShards().map((shard) => ({ ...side, shard })));
    await world.clock.run(Promise.all(lanes.map((lane) => world.feed(rowsOf(60), lane))));
    expect(world.replays.waiting()).toEqual([]);
    expect(await world.total('pairs')).toBe((8 * triangle(60)) ** 2);
  });

  test('its rows share head writes, 49 to a transaction', async () => {
    const world = createWorld(joining(PRODUCTS));
    await world.feed(rowsOf(490), LEFT);
    expect(world.items('head')).toMatchObject([{ version: 10 }]);
  });

  test('a row in a cold process pages through thousands of earlier ones', async () => {
    const world = createWorld(joining(PRODUCTS));
    await world.feed(rowsOf(2500), LEFT);
    await world.feed(rowsOf(2), RIGHT);
    expect(await world.total('pairs')).toBe(triangle(2500) * 3);
  });
});

describe('what fails', () => {
  const ratio = { ...EACH_PAIR, type: 'sum', of: ({ left, right }) => left.n / right.n };

  test('a failing pair is parked as a pair, and a redrive after the fix counts it once', async () => {
    const driver = createTestDriver(joining(ratio), { faults: 0.5 });
    const [left, zero] = [
      { key: 'k', name: 'l', n: 6 },
      { key: 'k', name: 'zero', n: 0 },
    ];
    await driver.send([left], LEFT);
    await driver.send([zero, { key: 'k', name: 'two', n: 2 }], RIGHT);
    await driver.redrive();
    expect(await pairs(driver)).toEqual({ 'l two': '3' });
    expect(await driver.parked()).toMatchObject([
      { join: 'ab', event: { left, right: zero }, reason: expect.stringContaining('Infinity') },
    ]);
    expect(driver.summary()).toMatchObject({ counted: 3, parked: 0, pairs: 1, parkedPairs: 1 });

    await driver.deploy(joining({ ...ratio, of: ({ left, right }) => left.n / (right.n || 1) }));
    await driver.redrive();
    await driver.redrive();
    expect([await pairs(driver), await driver.parked()]).toEqual([{ 'l two': '3', 'l zero': '6' }, []]);
  });

  test('a pair that kills the process is parked with the row that owns it, and the others count', async () => {
    let deadly = true;
    const where = ({ right }) => {
      world.running.dead ||= deadly && right.name === 'bomb';
      return true;
    };
    const world = createWorld(joining({ ...EACH_PAIR, where }));
    await world.feed(named('k', 'l'), LEFT);
    await dieBeforeCommit(world, world.put(named('k', 'r1', 'bomb', 'r2'), RIGHT), RIGHT);
    await world.runReplays();
    expect(await pairs(world)).toEqual(once('l r1', 'l r2'));
    deadly = false;
    await world.feed(named('k', 'm'), LEFT);
    await world.redrive();
    expect(await pairs(world)).toEqual(once('l r1', 'l r2', 'l bomb', 'm r1', 'm r2', 'm bomb'));
  });

  test('a parked event and a duplicate take no place, and a redriven one finds its partners', async () => {
    const driver = createTestDriver(joining(EACH_PAIR, { a: { id: 'name', time: 'time' } }));
    const timed = { key: 'k', name: 'timed', time: '2025-01-01' };
    await driver.send([timed, timed, { key: 'k', name: 'untimed' }], LEFT);
    await driver.send(named('k', 'r'), RIGHT);
    expect(await pairs(driver)).toEqual(once('timed r'));
    await driver.deploy(joining(EACH_PAIR, { a: { id: 'name' } }));
    await driver.redrive();
    expect(await pairs(driver)).toEqual(once('timed r', 'untimed r'));
  });

  test('a row past the limit is parked, and a transaction full of rows just under it is stored', async () => {
    const driver = createTestDriver(joining(PRODUCTS));
    const padded = (length) => (row) => ({ ...row, padding: 'x'.repeat(length) });
    await driver.send([...rowsOf(49).map(padded(65_300)), ...rowsOf(1).map(padded(65_536))], LEFT);
    await driver.send(rowsOf(1), RIGHT);
    expect(await driver.parked()).toMatchObject([{ reason: expect.stringContaining('over the limit of 65536') }]);
    expect(await driver.rows()).toMatchObject([{ value: String(triangle(49)) }]);
  });
});

describe('a stored row', () => {
  /** What a metric sees of the left row, after the row has been through the table. */
  async function seenOf(a, event) {
    const seen = [];
    const world = createWorld(joining({ type: 'count', where: (...args) => seen.push(args) }, { a }));
    await world.feed([{ key: 'k', ...event }], LEFT);
    world.clock.advance(5000);
    await world.feed(named('k', 'r'), RIGHT);
    return seen[0];
  }

  test('keeps dates, bigints, sets, maps, bytes and lists that look like them', async () => {
    const extra = {
      when: new Date('2025-01-01T00:00:00.001Z'),
      big: 2n ** 70n,
      nested: [{ set: new Set([1n]), map: new Map([['$', new Date(0)]]), bytes: Buffer.from([0, 255]) }],
      lookalike: ['$', 'bigint', '1'],
      odd: [Number.NaN, Number.NEGATIVE_INFINITY, '\ud800'],
      inherited: JSON.parse('{"__proto__":1,"constructor":2,"toJSON":3}'),
    };
    const schema = z.object({ key: z.string() }).transform((event) => ({ ...event, ...extra }));
    const [{ left }] = await seenOf({ schema }, { stripped: true });
    expect(left).toEqual({ key: 'k', ...extra });
  });

  test('gives a pair the context of its left row, answers included', async () => {
    const [, context] = await seenOf({ lookups: { owner: { key: 'key', fetch: () => ({ k: 'acme' }) } } }, {});
    const start = Date.parse('2025-01-01T00:00Z');
    expect(context).toEqual({ arrivedAt: start, processedAt: start, partitionKey: '', lookups: { owner: 'acme' } });
  });

  test('is read-only, so a selector that would change it for later pairs parks its own', async () => {
    const driver = createTestDriver(joining({ type: 'sum', of: ({ left }) => left.list.pop() }));
    await driver.send([{ key: 'k', list: [1, 10] }], LEFT);
    await driver.send(named('k', 'r1', 'r2'), RIGHT);
    expect([await driver.rows(), (await driver.parked()).length]).toEqual([[], 2]);
  });

  test.each([
    ['100 bytes, each under its own key', 100, undefined, 1000],
    ['100 bytes, all under one key', 100, 'hot', 4042],
    ['5 KB that compress well, each under its own key', 5000, undefined, 1000],
  ])('costs what the manual says: 1,000 of %s', async (_, bytes, key, units) => {
    const unitsFor = async (source) => {
      const world = createWorld(joining(PRODUCTS, { sources: { a: {}, b: {}, unjoined: {} } }));
      const events = rowsOf(1000).map(({ n }) => ({ key: key ?? n, text: 'x'.repeat(bytes - 20) }));
      await world.feed(events, { source });
      return world.store.usage.writeUnits;
    };
    expect((await unitsFor('a')) - (await unitsFor('unjoined'))).toBe(units);
  });

  test("belongs to its join's name: a new metric meets it, and a renamed join does not", async () => {
    const driver = createTestDriver(joining());
    await driver.send(named('k', 'l'), LEFT);
    await driver.send(named('k', 'r1'), RIGHT);
    const next = joining({ ...EACH_PAIR, version: 2 });
    next.joins.renamed = next.joins.ab;
    next.metrics.afresh = { from: 'renamed', type: 'count' };
    await driver.deploy(next);
    await driver.send(named('k', 'r2'), RIGHT);
    expect([await pairs(driver), await driver.rows('afresh')]).toEqual([once('l r2'), []]);
  });
});
