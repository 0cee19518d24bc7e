import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createApi } from '../../../lib/clients/api/app.ts';
import { DAY, HOUR } from '../../../lib/define/limits/units.ts';
import { readerOver } from '../../../lib/engine/read/reader.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { createWorld } from '../../world.ts';

const START = Date.parse('2020-01-01T00:00Z');
const LONG = 'x'.repeat(300);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const ORACLES = {
  count: (values) => values.length,
  sum,
  min: (values) => Math.min(...values),
  max: (values) => Math.max(...values),
  avg: (values) => sum(values) / values.length,
  first: (values) => values[0],
  last: (values) => values.at(-1),
  distinct: (values) => new Set(values).size,
  approxDistinct: (values) => new Set(values).size,
};
const metricOf = (type, more) => ({ type, of: type === 'count' ? undefined : 'n', window: '1h', ...more });
const hourly = (type, more, pipeline) => ({ time: 'time', metrics: { m: metricOf(type, more) }, ...pipeline });

test('a total of any type is that of its events, whether they are folded or not', async () => {
  const metrics = Object.fromEntries(Object.keys(ORACLES).map((type) => [type, metricOf(type, { by: ['a', 'b'] })]));
  const part = fc.constantFrom('p', 'p#', null, `${LONG}1`, `${LONG}2`);
  const events = fc.array(fc.record({ a: part, b: part, hour: fc.nat(5), n: fc.nat(20) }), {
    minLength: 20,
    maxLength: 80,
  });
  const asked = fc.record({
    by: fc.shuffledSubarray([0, 1]),
    from: fc.nat(2),
    to: fc.integer({ min: 3, max: 6 }),
    prefix: fc.array(part, { maxLength: 2 }),
  });
  const property = fc.asyncProperty(
    events,
    asked,
    fc.integer({ min: 1, max: 80 }),
    async (drawn, { by, from, to, prefix }, folded) => {
      const world = createWorld({ time: 'time', metrics }, { shards: 2 });
      const events = drawn.map((event, at) => ({ ...event, time: START + event.hour * HOUR + at }));
      await world.feed(events.slice(0, folded));
      await world.fold();
      await world.feed(events.slice(folded), { shard: world.stream.openShards()[1] });

      const groups = new Map(by.length === 0 ? [['[]', []]] : []);
      for (const { a, b, hour, n } of events.toSorted((one, other) => one.time - other.time)) {
        if (hour < from || hour >= to || prefix.some((part, at) => part !== [a, b][at])) continue;
        const key = JSON.stringify(by.map((at) => [a, b][at]));
        groups.set(key, [...(groups.get(key) ?? []), n]);
      }
      for (const [type, oracle] of Object.entries(ORACLES)) {
        const range = { ...(prefix.length > 0 && { prefix }), from: START + from * HOUR, to: START + to * HOUR };
        const rows = await world.reader.total(type, { by, ...range });
        expect(Object.fromEntries(rows.map(({ key, value }) => [JSON.stringify(key), value && Number(value)]))).toEqual(
          Object.fromEntries(
            [...groups].map(([key, values]) => [key, values.length > 0 ? expect.closeTo(oracle(values), 5) : null]),
          ),
        );
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test('a quantile is that of all the events, and no mean of its windows', async () => {
  const driver = createTestDriver(hourly('quantile', { q: 0.5 }));
  await driver.send([...Array(9).fill({ time: START, n: 1000 }), { time: START + HOUR, n: 1 }]);
  await driver.settle();
  const [{ value }] = await driver.reader.total('m');
  expect(Math.abs(value - 1000)).toBeLessThan(10);
});

describe.each([
  ['sum', { value: '3', late: '6' }, '9'],
  ['distinct', { value: '2', late: '1' }, '3'],
])('the late events of a %s', (type, apart, merged) => {
  test.each([true, false])('are kept apart, or merged on request (folded: %s)', async (folding) => {
    const world = createWorld(hourly(type, {}, { lateness: '1m' }), { folding });
    await world.feed([
      { time: START, n: 1 },
      { time: START + HOUR, n: 2 },
      { time: START + 3 * HOUR, n: 100 },
    ]);
    await world.sweep();
    await world.feed([
      { time: START, n: 2 },
      { time: START + HOUR, n: 4 },
    ]);
    const to = START + 2 * HOUR;
    expect(await world.reader.total('m', { to })).toEqual([{ metric: 'm', key: [], final: true, ...apart }]);
    expect(await world.reader.total('m', { to, withLate: true })).toEqual([
      { metric: 'm', key: [], final: true, value: merged },
    ]);
    expect(await world.reader.total('m', { to, exact: false })).toMatchObject([
      folding ? apart : { value: apart.value },
    ]);
  });
});

test('a total is final only once the watermark has passed its end', async () => {
  const world = createWorld(hourly('count', {}, { lateness: '1h' }));
  expect([await world.reader.watermark(), await world.reader.total('m')]).toEqual([null, []]);
  await world.feed([{ time: START }, { time: START + 3 * HOUR }]);
  await world.sweep();
  expect(await world.reader.watermark()).toBe('2020-01-01T02:00:00.000Z');
  const ranges = [
    { to: START + 2 * HOUR },
    { window: START + HOUR },
    { to: START + 3 * HOUR },
    { window: START + 2 * HOUR },
    {},
  ];
  const totals = await Promise.all(ranges.map((range) => world.reader.total('m', range)));
  expect(totals.map(([{ final }]) => final)).toEqual([true, true, false, false, false]);
});

test.each([
  ['sum', undefined],
  ['sum', '1h'],
  ['distinct', undefined],
  ['distinct', '1h'],
])('a %s with maxAge %s holds whole batches, whenever in the read others commit and fold', async (type, maxAge) => {
  const batch = (number) =>
    Array.from({ length: 50 }, (_, at) => ({ time: START, k: at, n: type === 'sum' ? 1 : 50 * number + at }));
  const seen = new Set();
  for (let moment = 0, reached = true; reached; moment++) {
    const world = createWorld(hourly(type, { by: 'k' }));
    await world.feed(batch(0));
    await world.fold();
    await world.feed(batch(1));
    let calls = 0;
    const between =
      (method) =>
      async (...args) => {
        if (calls++ === moment) await world.feed(batch(2)).then(() => world.fold());
        return world.store[method](...args);
      };
    const store = Object.fromEntries(['get', 'getMany', 'query'].map((method) => [method, between(method)]));
    const [{ value }] = await readerOver({ ...world.ports, store }).total('m', { maxAge });
    seen.add(value);
    reached = calls > moment;
  }
  expect([...seen].sort()).toEqual(['100', '150']);
});

test('one key over many windows costs about a page for each, however many other keys there are', async () => {
  const world = createWorld(hourly('sum', { by: 'k' }));
  for (let hour = 0; hour < 6; hour++) {
    await world.feed([
      Array.from({ length: 20_000 }, (_, k) =>
        JSON.stringify({ time: START + hour * HOUR, k, n: (k * 7919) % 1e6 }),
      ).join('\n'),
    ]);
  }
  await world.fold();
  const before = world.store.usage.readUnits;
  expect(await world.reader.total('m', { key: 5, exact: false })).toMatchObject([{ value: String(6 * 5 * 7919) }]);
  expect(world.store.usage.readUnits - before).toBeLessThanOrEqual(12);
});

test.each([
  [
    {},
    { from: START + 1 },
    '"from" splits a window of metric "m". Give 2020-01-01T00:00:00.000Z or 2020-01-01T01:00:00.000Z.',
  ],
  [
    { window: { calendar: 'day', timeZone: 'Asia/Tokyo' } },
    { to: '2020-01-02T00:00Z' },
    'Give 2020-01-01T15:00:00.000Z or',
  ],
  [{ window: { size: '2h', every: '1h' } }, { from: START }, 'overlap'],
  [{}, { from: START + HOUR, to: START }, '"from" is after "to"'],
  [{ by: 'k' }, { by: [1] }, '"by" takes'],
  [{ by: 'k' }, { by: [0, 0] }, '"by" takes'],
  [{ by: 'k' }, { by: ['key'] }, 'It also takes their fields: "k".'],
  [{}, { limit: 1 }, 'no option "limit"'],
  [{}, { top: 0 }, '"top" must be'],
  [{}, { withLate: 'false' }, 'true or false'],
])('a metric with %j refuses %j', async (metric, options, message) => {
  const world = createWorld(hourly('count', metric));
  await world.feed([{ time: START }]);
  await expect(world.reader.total('m', options)).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringContaining(message),
  });
});

test('a range that begins with expired windows is refused, and not added up in part', async () => {
  const driver = createTestDriver(hourly('count', { retain: '1d' }, { lateness: '1h' }), { now: START });
  await driver.send([{ time: START }]);
  await driver.advance('3d');
  await driver.send([{ time: START + 3 * DAY }]);
  await driver.settle();
  for (const range of [{ from: START }, { to: START + 4 * DAY }, {}])
    await expect(driver.reader.total('m', range)).rejects.toThrow('would be short');
  expect(await driver.reader.total('m', { from: START + 3 * DAY })).toMatchObject([{ value: '1' }]);
});

test.each(['America/New_York', 'Asia/Tokyo'])('a bare date names its own month in %s', async (timeZone) => {
  const metrics = { m: { type: 'sum', of: 'n', window: { calendar: 'month', timeZone } } };
  const driver = createTestDriver({ time: 'time', metrics });
  await driver.send([2, 3, 4].map((n) => ({ n, time: `2026-0${n}-15T00:00Z` })));
  await driver.settle();
  const monthOf = async (window) => (await driver.reader.total('m', { window }))[0].value;
  expect([await monthOf('2026-03-01'), await monthOf('2026-03-31')]).toEqual(['3', '3']);
  const march = { from: '2026-03-01', to: '2026-04-01' };
  expect(await driver.rows('m', march)).toMatchObject([{ value: '3' }]);
  const step = { calendar: 'month', timeZone };
  expect(await driver.reader.total('m', { ...march, step })).toMatchObject([{ value: '3' }]);
  for (const range of ['window=2026-03-01', new URLSearchParams(march)]) {
    const answer = await createApi({ name: 'm', ports: driver.ports }).request(`/total?metric=m&${range}`);
    expect(await answer.json()).toMatchObject({ rows: [{ value: '3' }] });
  }
});
