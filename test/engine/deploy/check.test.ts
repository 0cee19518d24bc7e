import { describe, expect, it } from 'vitest';
import { DefinitionError } from '../../../lib/index.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { at, billing, HOUR, USAGE } from './billing.ts';

const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const valuesOf = async (driver, metric) => (await driver.rows(metric)).map(({ key, value }) => [...key, value]);

async function refusal(driver, definition, options) {
  const error = await driver.deploy(definition, options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DefinitionError);
  return error.message;
}

describe('a deploy is refused, and the old code counts on, if', () => {
  it.each([
    [
      'the parts of "by" are swapped',
      { by: ['model', 'customer'] },
      /"by" was \[customer, model\], and is \[model, customer\]/,
    ],
    [
      'functions swap them',
      { by: [(e) => e.model, (e) => e.customer] },
      /lose the key \["acme","small"\], and gain \["small","acme"\]/,
    ],
    ['"of" is misspelt', { of: 'tokns' }, /no value from the latest events.*\["acme","small"\]/],
    ['"where" lets nothing through', { where: (e) => e.modle === 'small' }, /no value/],
    ['a selector throws', { of: (e) => e.usage.tokens }, /6 of the latest events .* would be parked.*reading 'tokens'/],
    ['a selector joins numbers as text', { of: (e) => e.input + e.output }, /"input"/],
  ])('%s', async (_, changes, message) => {
    const bill = billing({ by: ['customer', 'model'] });
    await bill.use(6, { input: '4', output: '6' });
    const text = await refusal(bill.driver, bill.define(changes));
    expect(text).toMatch(message);
    expect(text).toMatch(/shardtally:accept=usage\n- metric "usage"|shardtally:accept=usage\n- 6 of/);
    await bill.use(4);
    await bill.close();
    expect(await bill.total()).toMatchObject({ value: '100', final: true });
    expect(bill.billed()).toBe(100);
  });

  it('"from" names another source', async () => {
    const define = (from) => ({ sources: { web: {}, app: {} }, metrics: { hits: { type: 'count', from } } });
    const driver = createTestDriver(define('web'));
    expect(await refusal(driver, define('app'))).toMatch(/"hits" would add the events of "app" to those of "web"/);
  });

  it('a dropped series comes back', async () => {
    const define = (metrics) => ({ metrics: { all: { type: 'count' }, ...metrics } });
    const driver = createTestDriver(define({ old: { type: 'count' } }));
    await driver.send([{}]);
    await driver.deploy(define({}));
    await driver.drop((await driver.reader.metrics())[1].series);
    expect(await refusal(driver, define({ old: { type: 'count' }, more: { type: 'count' } }))).toMatch(
      /"old" has a series that has been dropped/,
    );
  });

  it('only a closure has changed, and gives other keys', async () => {
    const define = (field) => ({ metrics: { hits: { type: 'count', by: (event) => event[field] } } });
    const driver = createTestDriver(define('a'));
    await driver.send([{ a: 1, b: 2 }]);
    expect(await refusal(driver, define('b'))).toMatch(/lose the key \["1"\], and gain \["2"\]/);
  });
});

it("sees a join's other key while its rows are there, though their partners may not be", async () => {
  const define = (field) => ({
    sources: { a: {}, b: {} },
    joins: { ab: { left: { from: 'a', key: (event) => event[field] }, right: { from: 'b', key: 'k' }, within: '7d' } },
    metrics: { pairs: { from: 'ab', type: 'count' } },
  });
  const driver = createTestDriver(define('k'));
  for (const stream of Object.values(driver.ports.streams)) stream.retention = 7 * 24 * HOUR;
  await driver.send([{ k: 1, other: 2 }], { source: 'a' });
  await driver.advance('2d');
  expect(await refusal(driver, define('other'))).toMatch(/old keys/);
});

it('sees other IDs, though a record holds skipped events beside a parked one', async () => {
  const define = (field) => ({
    id: (event) => event[field],
    where: ({ n }) => n,
    metrics: { usage: { type: 'sum', of: 'n' } },
  });
  const driver = createTestDriver(define('a'));
  const record = (...all) => all.map((n) => JSON.stringify({ n, a: `a${n}`, b: `b${n}` })).join('\n');
  for (const one of [record('bad', 0, 0, 2), record(1)]) await driver.send([one]).then(() => driver.settle());
  expect(await refusal(driver, define('b'))).toMatch(/other IDs: 1 of the latest 5/);
});

it('does not take a redriven pair for one that would be parked, where it cannot try its join', async () => {
  const define = (within, bad) => {
    const of = (n) => (n === bad ? 'none' : 1);
    return {
      sources: { a: {} },
      joins: { aa: { left: { from: 'a', key: 'k' }, right: { from: 'a', key: 'k' }, within } },
      metrics: {
        pairs: { from: 'aa', type: 'sum', of: ({ left }) => of(left.pair) },
        events: { from: 'a', type: 'sum', of: ({ event }) => of(event) },
      },
    };
  };
  const driver = createTestDriver(define('1h', 1));
  await driver.send([
    { k: 1, pair: 1, event: 0 },
    { k: 2, pair: 0, event: 1 },
  ]);
  await driver.deploy(define('1h', 2));
  await driver.redrive();
  expect(await refusal(driver, define('2h', 2))).not.toMatch(/would be parked/);
});

describe('with a sink, a deploy', () => {
  it('is refused if it adds that, and keeps events of open windows from it', async () => {
    const { driver, define, use } = billing({}, { lateness: '6h', onFinal: undefined });
    await use(3);
    const sinks = { out: { metric: 'usage', send() {} } };
    const rekeyed = define({ by: ['customer', 'model'], since: at(2) }, { sinks });
    expect(await refusal(driver, rekeyed)).toMatch(/its sink would never get/);
  });

  it('is refused for each of its faults, since one word accepts them all', async () => {
    const { driver, define } = await withSink();
    const changed = define({ by: ['customer', 'model'], since: at(50) });
    expect(await refusal(driver, changed)).toMatch(/nothing would count it.*\n.*its sink would never get/);
  });

  const sink = (metric) => ({ metric, send() {} });
  const withSink = async () => {
    const bill = billing({}, { sinks: { out: sink('usage') }, onFinal: undefined });
    await bill.use(4);
    return bill;
  };

  it.each([
    ['it', { sinks: { other: sink('usage') } }],
    ['its metric', { metrics: { used: USAGE }, sinks: { out: sink('used') } }],
  ])('that renames %s is refused until that is accepted', async (_, renamed) => {
    const { driver, define } = await withSink();
    expect(await refusal(driver, define({}, renamed))).toMatch(/sink "out" of "usage" would give way to another/);
    await driver.deploy(define({}, renamed), { accept: ['out'] });
    expect(await refusal(driver, define({}, { freshness: '2m' }))).toMatch(/would give way to another/);
  });

  it('that brings it back is refused if late events before "since" would be counted nowhere', async () => {
    const { driver, define } = await withSink();
    const changed = { window: '15m', since: at(2) };
    await driver.deploy(define(changed, { sinks: {} }));
    expect(await refusal(driver, define(changed))).toMatch(/its sink would never get/);
  });

  it('is refused if late events before "since" would be counted nowhere', async () => {
    const { driver, define } = await withSink();
    const rekeyed = (since) => define({ by: ['customer', 'model'], since });
    expect(await refusal(driver, rekeyed(at(2)))).toMatch(/its sink would never get an event/);
    await driver.deploy(rekeyed(at(0)));
    expect(await refusal(driver, define({ window: '15m', since: at(2) }))).toMatch(/its sink would never get/);
    await driver.deploy(define({ window: '15m' }));
  });
});

const NEW_YORK = 'America/New_York';

it("takes a bare date in `since` as that date in its window's zone", async () => {
  const metrics = { all: { type: 'count', window: { calendar: 'month', timeZone: NEW_YORK }, since: '2026-03-01' } };
  const driver = createTestDriver({ time: 'time', metrics }, { archive: true, now: at(48) });
  await driver.send([{ time: at(-48) }, { time: at(24) }]);
  expect(await driver.rows('all')).toMatchObject([{ window: '2026-03-01T05:00:00.000Z' }]);
});

it('takes any number of corrections of a monthly metric before its first event', async () => {
  const window = { calendar: 'month', timeZone: NEW_YORK };
  const define = (more) => ({ metrics: { all: { type: 'count', window, ...more } } });
  const driver = createTestDriver(define(), { archive: true });
  for (const version of [2, 3, 4]) await driver.deploy(define({ version, since: `2020-0${version}-01` }));
  const { body } = driver.ports.store.peek({ pk: 'pipeline', sk: 'pipeline' });
  expect(JSON.parse(body).series.map(({ owed }) => owed.length)).toEqual([1, 1, 1, 1]);
});

it('lets a source be taken out', async () => {
  const metrics = { a: { from: 'a', type: 'count' } };
  const driver = createTestDriver({
    sources: { a: {}, b: {} },
    metrics: { ...metrics, b: { from: 'b', type: 'count' } },
  });
  await driver.send([{}], { source: 'b' });
  await driver.deploy({ sources: { a: {} }, metrics });
  expect(await valuesOf(driver, 'b')).toEqual([['1']]);
});

describe('other IDs', () => {
  const define = (id) => ({ id, metrics: { lines: { type: 'count' } } });

  it.each([
    ['by name', 'line'],
    ['by a function', (event) => event.line],
  ])('are refused %s, and once accepted meet none of the old', async (_, id) => {
    const driver = createTestDriver(define('order'));
    await driver.send(many(1000, (n) => ({ order: n, line: 5000 + n })));
    expect(await refusal(driver, define(id))).toMatch(/accept=id\n.*would get other IDs/);
    await refusal(driver, define(id), { accept: ['lines'] });
    await driver.deploy(define(id), { accept: ['id'] });
    await driver.send(many(1000, (n) => ({ order: 1000 + n, line: n })));
    await driver.send([{ order: 1, line: 1 }]);
    expect(await valuesOf(driver)).toEqual([['2000']]);
  });

  it('are refused when a part is added, so that resends stay duplicates', async () => {
    const driver = createTestDriver(define('id'));
    const events = many(100, (id) => ({ id, customer: 'acme' }));
    await driver.send(events);
    await refusal(driver, define(['customer', 'id']));
    await driver.send(events);
    expect(await valuesOf(driver)).toEqual([['100']]);
  });

  it('are left by a rollback, which resumes its own', async () => {
    const driver = createTestDriver(define('order'));
    await driver.send([{ order: 1, line: 7 }]);
    await driver.deploy(define('line'), { accept: ['id'] });
    await driver.send([{ order: 2, line: 3 }]);
    await driver.deploy(define('order'));
    await driver.send([{ order: 1 }, { order: 3 }]);
    expect(await valuesOf(driver)).toEqual([['3']]);
  });

  it('are not the same field read by a function', async () => {
    const driver = createTestDriver(define('order'));
    await driver.send([{ order: 1 }, { order: 1 }]);
    await driver.deploy(define((event) => event.order));
    await driver.send([{ order: 1 }, { order: 2 }]);
    expect(await valuesOf(driver)).toEqual([['2']]);
  });
});

describe('a join', () => {
  const define = (key, within) => ({
    sources: { orders: {}, payments: {} },
    joins: { paid: { left: { from: 'orders', key }, right: { from: 'payments', key: 'order' }, within } },
    metrics: { pairs: { type: 'count', from: 'paid' } },
  });

  it.each([
    ['another key', define('cart'), /join "paid" would pair.*left key was \[order\] of "orders", and is \[cart\]/],
    ['another key by a function', define((event) => event.cart), /join "paid" would pair/],
    [
      'another "within"',
      define('order', '1h'),
      /another "within". Give it a new name, and raise the "version" of its metrics\.$/,
    ],
  ])('is refused with %s', async (_, changed, message) => {
    const driver = createTestDriver(define('order'));
    await driver.send([{ order: 1, cart: 9 }], { source: 'orders' });
    expect(await refusal(driver, changed)).toMatch(message);
    await driver.send([{ order: 1 }], { source: 'payments' });
    expect(await valuesOf(driver)).toEqual([['1']]);
  });

  it("passes though its rows have expired by a stream's earlier retention", async () => {
    const driver = createTestDriver(define('order', '1h'));
    const retain = (days) => {
      for (const stream of Object.values(driver.ports.streams)) stream.retention = days * 24 * HOUR;
    };
    retain(1);
    await driver.send([{ order: 1 }], { source: 'orders' });
    await driver.settle();
    retain(7);
    await driver.advance('3d');
    driver.ports.store.expire(driver.ports.clock.now());
    await driver.deploy({ ...define('order', '1h'), freshness: '2m' });
    expect(driver.ports.store.items().filter(({ pk }) => pk.startsWith('head#'))).toEqual([]);
  });
});

describe('a deploy passes', () => {
  it.each([
    ['another "of"', { of: (e) => e.tokens * 2 }, '70'],
    ['a "where" that only loses keys', { where: (e) => e.customer === 'acme' }, '60'],
    ['the same key by a function', { by: (e) => e.customer }, '60'],
  ])('with %s', async (_, changes, value) => {
    const bill = billing();
    await bill.use(5);
    await bill.driver.send([bill.event(4.5, { customer: 'other' })]);
    await bill.driver.deploy(bill.define(changes));
    await bill.use(1);
    expect(await bill.total({ key: 'acme' })).toMatchObject({ value });
  });

  it('when it mends what parks events', async () => {
    const bill = billing({ of: (e) => e.usage.tokens });
    await bill.use(2);
    await bill.use(1, { usage: { tokens: 10 } });
    await bill.driver.deploy(bill.define({ of: (e) => e.usage?.tokens ?? e.tokens }));
    await bill.driver.redrive();
    expect(await bill.total({ withLate: true })).toMatchObject({ value: '30' });
  });

  it('what is accepted, in that deploy only', async () => {
    const bill = billing();
    await bill.use(1);
    await bill.driver.deploy(bill.define({ by: 'model' }), { accept: ['usage'] });
    await bill.use(1);
    await refusal(bill.driver, bill.define({ by: 'tokens' }));
    expect(await valuesOf(bill.driver)).toEqual([
      ['acme', '10'],
      ['small', '10'],
    ]);
  });

  it('back to the previous definition untried, with a fresh and partial series for one that was dropped', async () => {
    const bill = billing({}, { onFinal: undefined }, { archive: false });
    await bill.use(6);
    await bill.driver.deploy(bill.define({}, { metrics: { other: USAGE } }));
    await bill.driver.drop((await bill.driver.reader.metrics())[0].series);
    await bill.driver.deploy(bill.define());
    await bill.use(4);
    await bill.close();
    expect(await bill.total()).toMatchObject({ value: '40', final: false, partial: true });
    expect(await bill.total({ from: at(6) })).toMatchObject({ value: '40', final: true });
  });
});

describe('a correction is refused', () => {
  const MONTH = { window: { calendar: 'month' }, by: (e) => e.customer };
  const APRIL = { version: 2, since: '2026-04-01' };

  it.each([
    ['if it would get no value', {}, { version: 2, since: at(0), of: 'tokns' }, /no value/],
    ['if the series that goes on until "since" would get none', MONTH, { ...APRIL, of: 'tokns' }, /no value/],
    [
      'if that series would get other keys',
      MONTH,
      { ...APRIL, by: (e) => e.model },
      /two keys.*Deploy it after that time/,
    ],
    ['if nothing would count until "since"', MONTH, { ...APRIL, window: '1d' }, /nothing would count it .* 2026-04-01/],
  ])('%s', async (_, usage, changes, message) => {
    const bill = billing(usage);
    await bill.use(6);
    expect(await refusal(bill.driver, bill.define(changes))).toMatch(message);
  });

  it('but not for other keys from a "since" that has passed', async () => {
    const bill = billing({ by: (e) => e.customer });
    await bill.use(3);
    await bill.driver.deploy(bill.define({ version: 2, since: at(2), by: (e) => e.model }));
    expect(await valuesOf(bill.driver)).toEqual([
      ['acme', '10'],
      ['acme', '10'],
      ['small', '10'],
    ]);
  });
});

it('refuses to add onFinal while it would miss the open window', async () => {
  const bill = billing({}, { onFinal: undefined });
  const monthly = { window: { calendar: 'month' }, since: at(0) };
  await bill.use(6);
  await bill.driver.deploy(bill.define(monthly));
  const billed = bill.define(monthly, { onFinal() {} });
  expect(await refusal(bill.driver, billed)).toMatch(/could get only in part.*once those windows have closed/);
  await bill.driver.advance('32d');
  await bill.driver.deploy(billed);
});
