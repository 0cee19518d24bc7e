import { hash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createWorld } from '../../world.ts';
import { callerOf } from './caller.ts';

const START = Date.parse('2020-01-01T00:00Z');
const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const LONG = 'x'.repeat(200);
const PARTS = ['', 'a', 'a b', 'a+b&c=%2C,#', '"\\\n', '~~', 'é😀', '\ud800', 'null', null, `${LONG}1`, `${LONG}2`];

const lines = (count, eventAt) => [Array.from({ length: count }, (_, at) => JSON.stringify(eventAt(at))).join('\n')];
const sorted = (pairs) => pairs.map((pair) => JSON.stringify(pair)).sort();

/** The value of each group of events. */
function oracle(events, type, groupOf) {
  const groups = new Map();
  for (const event of events) {
    const group = JSON.stringify(groupOf(event));
    groups.set(group, [...(groups.get(group) ?? []), event.n]);
  }
  const valueFor = (all) => (type === 'sum' ? all.reduce((sum, n) => sum + n, 0) : new Set(all).size);
  return sorted([...groups].map(([group, all]) => [JSON.parse(group), String(valueFor(all))]));
}

test('the pages of a query or a total hold each row once, whatever the keys, the grouping and the fold', async () => {
  const part = fc.constantFrom(...PARTS);
  const events = fc.array(fc.record({ key: fc.tuple(part, part, part), day: fc.nat(3), n: fc.nat(9) }), {
    minLength: 150,
    maxLength: 250,
  });
  const asked = fc.record({
    type: fc.constantFrom('sum', 'distinct'),
    window: fc.constantFrom(undefined, '1d', { calendar: 'day' }),
    by: fc.oneof(fc.constantFrom([0], [0, 1], [1], [1, 2]), fc.shuffledSubarray([0, 1, 2], { minLength: 1 })),
    prefix: fc.array(part, { maxLength: 1 }),
    from: fc.constantFrom(undefined, START + DAY),
    limit: fc.integer({ min: 2, max: 12 }),
    folded: fc.constantFrom(1, 100, 140, 250),
  });
  const property = fc.asyncProperty(events, asked, async (drawn, { type, window, by, folded, ...range }) => {
    const metrics = { m: { type, of: 'n', by: ['a', 'b', 'c'], window } };
    const world = createWorld({ time: 'time', metrics }, { tuning: { pageBytes: 300 } });
    const all = drawn.map(({ key: [a, b, c], day, n }) => ({ a, b, c, n, time: START + day * DAY }));
    await world.feed(all.slice(0, folded));
    await world.fold();
    if (folded < all.length) await world.feed(all.slice(folded));

    const prefix = range.prefix.length > 0 ? range.prefix : undefined;
    const parameters = { metric: 'm', ...range, prefix, from: window && range.from };
    const wanted = all.filter(({ a, time }) => range.prefix.every((one) => one === a) && !(time < parameters.from));
    const api = callerOf(world.ports);
    expect(sorted((await api.rows('/total', { ...parameters, by })).map(({ key, value }) => [key, value]))).toEqual(
      oracle(wanted, type, ({ a, b, c }) => by.map((at) => [a, b, c][at])),
    );
    const rows = await api.rows('/query', { ...parameters, limit: 5 * range.limit });
    expect(sorted(rows.map((row) => [[row.window, row.key], row.value]))).toEqual(
      oracle(wanted, type, ({ a, b, c, time }) => [window ? new Date(time).toISOString() : null, [a, b, c]]),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

describe('a total with steps', async () => {
  const metrics = { m: { type: 'sum', of: 'n', by: ['a', 'b'], window: '1h' } };
  const world = createWorld({ time: 'time', metrics }, { tuning: { pageBytes: 300 } });
  // Each is a power of two, so no two totals tie. The third day has none.
  const events = Array.from({ length: 48 }, (_, at) => ({
    time: START + [0, 1, 3, 4][at % 4] * DAY + ((at * 5) % 23) * HOUR,
    a: PARTS[at % 5],
    b: PARTS[(at % 3) + 9],
    n: 2 ** ((at * 11) % 48),
  }));
  await world.feed(events.slice(0, 30)).then(() => world.fold());
  await world.feed(events.slice(30));
  const range = { from: START, to: START + 5 * DAY, step: '1d' };
  const days = [0, 1, 2, 3, 4].map((day) => new Date(START + day * DAY).toISOString());
  const totalsOn = (window, by) => {
    const own = events.filter(({ time }) => new Date(time).toISOString().startsWith(window.slice(0, 10)));
    return oracle(own, 'sum', (event) => [window, by.map((field) => event[field])]).map((pair) => JSON.parse(pair));
  };
  const asPairs = (rows) => rows.map(({ window, key, value }) => [[window, key], value]);

  test.each([[[]], [['a']], [['b']], [['b', 'a']]])('by %j is paged as the reader gives it', async (by) => {
    const asked = { ...range, ...(by.length > 0 && { by }) };
    const paged = (more) => callerOf(world.ports).rows('/total', { metric: 'm', ...asked, ...more });
    for (const more of [{}, { across: 'max' }, { top: 2 }]) {
      const whole = await world.reader.total('m', { ...asked, ...more });
      for (const limit of [1, 4]) expect(await paged({ ...more, limit })).toEqual(whole);
    }
    const valued = async (more) => asPairs((await paged({ ...more, limit: 4 })).filter(({ value }) => value !== null));
    expect(sorted(await valued({}))).toEqual(sorted(days.flatMap((day) => totalsOn(day, by))));
    const greatest = (day) => totalsOn(day, by).sort((x, y) => y[1] - x[1]);
    expect(await valued({ top: 2 })).toEqual(days.flatMap((day) => greatest(day).slice(0, 2)));
  });

  test('has whole rankings in a page, as many as its limit and its megabyte allow, and stays in its series', async () => {
    const typed = (metric) => ({ time: 'time', metrics: { m: { by: 'k', window: '1d', ...metric } } });
    const large = createWorld(typed({ type: 'count' }));
    await large.feed(
      days.flatMap((time) => Array.from({ length: 40 }, (_, k) => ({ time, k: '"'.repeat(16_000) + k }))),
    );
    const { pages, call } = callerOf(large.ports);
    const asked = { metric: 'm', ...range, by: 'k' };
    const sizes = async (more, between) =>
      (await pages('/total', { ...asked, ...more }, between)).map(({ body }) => body.rows.length);
    expect(await sizes({ top: 2, limit: 7 })).toEqual([6, 4]);
    expect((await call('/total', { ...asked, top: 40 })).body.message).toContain('a "top" of at most 32');
    const replace = () => {
      large.deploy(typed({ type: 'sum', of: 'n' }));
      return large.switched();
    };
    expect(await sizes({ top: 12 }, replace)).toEqual([24, 24, 12]);
  });
});

test("a level's rankings by step have the same keys, wherever its pages end", async () => {
  const world = createWorld({ time: 'time', metrics: { m: { type: 'level', of: 'n', by: 'k', hold: '36h' } } });
  await world.feed([
    { time: START, k: 'a', n: 4 },
    { time: START + 2 * DAY, k: 'b', n: -1 },
  ]);
  const asked = { metric: 'm', measure: 'avg', by: 'k', from: START, to: START + 3 * DAY, step: 'day', top: 2 };
  for (const limit of [2, 4, 6]) {
    const rows = await callerOf(world.ports).rows('/total', { ...asked, limit });
    expect(rows.map(({ key, value }) => `${key} ${value}`)).toEqual(['a 4', 'b 0', 'a 2', 'b 0', 'a 0', 'b -1']);
  }
});

describe.each([
  ['/query', {}],
  ['/total', { by: [0] }],
])('%s', (path, more) => {
  const parameters = { metric: 'm', ...more };
  const byKey = (metric) => ({ metrics: { m: { type: 'sum', of: 'n', by: 'k', ...metric } } });
  const keyed = (keys, n = 1) => keys.map((k) => ({ k, n }));
  const pairs = (rows) => rows.map(({ key, value }) => `${key}=${value}`);

  test('gives no row twice and misses none while others are added and folded', async () => {
    const world = createWorld(byKey());
    await world.feed(keyed(['b', 'd', 'f', 'h']));
    const rows = await callerOf(world.ports).rows(path, { ...parameters, limit: 2 }, async (page) => {
      if (page === 1) await world.feed(keyed(['a', 'c', 'd', 'e', 'f'])).then(() => world.fold());
    });
    expect(pairs(rows)).toEqual(['b=1', 'd=1', 'e=1', 'f=2', 'h=1']);
  });

  test('stays in its series when a deploy starts another', async () => {
    const world = createWorld(byKey());
    await world.feed(keyed(['a', 'b']));
    const api = callerOf(world.ports);
    const rows = await api.rows(path, { ...parameters, limit: 1 }, async (page) => {
      world.deploy(byKey({ version: 2 }));
      if (page === 1) await world.feed(keyed(['b'], 7)).then(() => world.sweep());
    });
    expect(pairs(rows)).toEqual(['a=1', 'b=1']);
    expect(pairs(await api.rows(path, parameters))).toEqual(['b=7']);
  });

  test('cuts a page of large rows at a megabyte, and its cursor stays short', async () => {
    const world = createWorld(byKey());
    const keys = Array.from({ length: 100 }, (_, at) => `${'"'.repeat(16_000)}${at}`);
    await world.feed(keyed(keys));
    const pages = await callerOf(world.ports).pages(path, parameters);
    expect(pages.map(({ body }) => body.rows.length)).toEqual([32, 32, 32, 4]);
    expect(Math.max(...pages.map(({ bytes }) => bytes))).toBeLessThan(2.1 * 2 ** 20);
    expect(pages[0].body.next).toMatch(/^[\w-]{20,200}$/);
    expect(pages.flatMap(({ body }) => body.rows.map(({ key }) => key[0])).sort()).toEqual(keys.sort());
  });
});

test('a page of a total holds whole batches, whenever in its read another commits and folds', async () => {
  const metrics = { m: { type: 'sum', of: 'n', by: ['all', 'k'], window: '1h' } };
  const batch = lines(400, (at) => ({ time: START + (at % 2) * HOUR, all: 'a', k: at >> 1, n: 1 }));
  const parameters = { metric: 'm', prefix: ['a'], by: [1], limit: 40 };
  const seen = new Set();
  for (let moment = 0, calls = 1; calls > moment - 1; moment++) {
    const world = createWorld({ time: 'time', metrics }, { tuning: { pageBytes: 200 } });
    await world.feed(batch).then(() => world.fold());
    await world.feed(batch);
    const { next } = (await callerOf(world.ports).call('/total', parameters)).body;
    calls = 0;
    const between =
      (method) =>
      async (...args) => {
        if (calls++ === moment) await world.feed(batch).then(() => world.fold());
        return world.store[method](...args);
      };
    const store = Object.fromEntries(['get', 'getMany', 'query'].map((method) => [method, between(method)]));
    const { rows } = (await callerOf({ ...world.ports, store }).call('/total', { ...parameters, cursor: next })).body;
    seen.add(`${rows.length} of ${[...new Set(rows.map(({ value }) => value))]}`);
  }
  expect([...seen].sort()).toEqual(['40 of 4', '40 of 6']);
});

describe('in two windows of 10,000 keys', async () => {
  const metrics = {
    m: { type: 'sum', of: 'n', by: ['all', 'k'], window: '1h' },
    d: { type: 'distinct', of: 'n', by: ['all', 'k'], window: '1h' },
  };
  const world = createWorld({ time: 'time', metrics });
  // Values that do not compress, so that the rows cost more than a look at each bucket does.
  const digitsOf = (at) => String(BigInt(`0x${hash('sha1', String(at))}`));
  const eventAt = (at) => ({ time: START + (at % 2) * HOUR, all: 'a', k: at >> 1, n: digitsOf(at) });
  await world.feed(lines(20_000, eventAt));
  await world.fold();

  test.each([
    ['/query', { metric: 'm' }, 20],
    ['/total', { metric: 'm', by: [0, 1] }, 10],
    ['/total', { metric: 'm', prefix: ['a'], by: [1] }, 10],
    ['/total', { metric: 'd', prefix: ['a'], by: [1] }, 10],
  ])('no page of %s %j reads half of the range', async (path, parameters, count) => {
    const { usage } = world.store;
    let before = usage.readUnits;
    const spent = () => {
      const units = usage.readUnits - before;
      before = usage.readUnits;
      return units;
    };
    await world.reader.total(parameters.metric);
    const whole = spent();
    const costs = [];
    const pages = await callerOf(world.ports).pages(path, parameters, () => costs.push(spent()));
    expect(pages.map(({ body }) => body.rows.length)).toEqual(Array(count).fill(1000));
    expect(Math.max(...costs)).toBeLessThan(whole / 2);
  });
});
