import { describe, expect, it } from 'vitest';
import { createLocalRun } from '../../../lib/hosts/local/engine.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { at, billing, START, USAGE } from './billing.ts';

const WHOLE = { metric: 'usage', key: [], value: '100', final: true };
const partly = (value, metric = 'usage') => ({ metric, key: [], value, final: false, partial: true });

/** Six hours, a deploy, and four more. */
async function acrossDeploy(changes, others, ...setUp) {
  const bill = billing(...setUp);
  await bill.use(6);
  await bill.driver.deploy(bill.define(changes, others));
  await bill.use(4);
  await bill.close();
  return bill;
}

describe('a corrected metric', () => {
  it('is read across its chain, and each window is sent once', async () => {
    const bill = await acrossDeploy({ version: 2, since: at(4) });
    expect(await bill.total()).toEqual(WHOLE);
    expect(await bill.total({ exact: false })).toEqual(WHOLE);
    expect(await bill.missing()).toBeUndefined();
    const hours = Array.from({ length: 10 }, (_, hour) => at(hour));
    expect((await bill.driver.rows()).map(({ window, value, final }) => [window, value, final])).toEqual(
      hours.map((hour) => [hour, '10', true]),
    );
    expect(bill.finals.map(({ window, value, partial }) => [window, value, partial])).toEqual(
      hours.map((hour) => [hour, '10', undefined]),
    );
  });

  it('has the new code from "since" on, and the old rows before', async () => {
    const bill = await acrossDeploy({ version: 2, since: at(4), of: (event) => event.tokens * 2 });
    expect(await bill.total()).toEqual({ ...WHOLE, value: '160' });
    const [old] = await bill.driver.reader.metrics();
    expect(await bill.total({ series: old.series })).toEqual(partly('60'));
    expect(await bill.total({ series: old.series, to: at(4) })).toEqual({ ...WHOLE, value: '40' });
  });

  it('is paged across its chain', async () => {
    const { driver } = await acrossDeploy({ version: 2, since: at(4) });
    const windows = [];
    for (let after, more = true; more; ) {
      more = false;
      for await (after of driver.reader.query('usage', { limit: 3, after })) more = windows.push(after.window) > 0;
    }
    expect(windows).toEqual(Array.from({ length: 10 }, (_, hour) => at(hour)));
  });

  it('takes a late event from before "since"', async () => {
    const bill = await acrossDeploy({ version: 2, since: at(4) });
    await bill.driver.send([bill.event(1.5, { tokens: 70 })]);
    await bill.driver.settle();
    expect(await bill.driver.reader.get('usage', { key: 'acme', window: at(1) })).toMatchObject({
      value: '10',
      late: '70',
      final: true,
    });
    expect(await bill.total({ withLate: true })).toEqual({ ...WHOLE, value: '170' });
    expect((await bill.driver.explain('usage', { key: 'acme', window: at(1) })).map(({ value }) => value)).toEqual([
      '10',
      '70',
    ]);
  });

  it.each([
    ['with the archive', true, WHOLE],
    ['without it', false, partly('70')],
  ])('is rolled back %s', async (_, archive, total) => {
    const bill = billing({}, {}, { archive });
    await bill.use(3);
    await bill.driver.deploy(bill.define({ version: 2, ...(archive && { since: at(0) }) }));
    await bill.use(3);
    await bill.driver.deploy(bill.define());
    await bill.use(4);
    await bill.close();
    expect(await bill.total()).toEqual(total);
    expect(bill.billed()).toBe(100);
  });

  it('leaves out what a new "where" of its source turns down', async () => {
    const bill = billing();
    await bill.use(2);
    await bill.driver.send([bill.event(1.5, { tokens: 9_000_000 })]);
    await bill.use(4);
    await bill.driver.deploy(bill.define({ version: 2, since: at(0) }, { where: (event) => event.tokens < 1000 }));
    await bill.use(4);
    await bill.close();
    expect(await bill.total()).toEqual(WHOLE);
    expect(await bill.driver.explain('usage', { key: 'acme', window: at(1) })).toHaveLength(1);
  });

  it('sends no alert again, and goes on with the next', async () => {
    const calls = [];
    const alerts = { busy: { metric: 'usage', at: [10], notify: ({ window }) => void calls.push(window) } };
    const bill = billing({}, { alerts, lateness: undefined, onFinal: undefined });
    await bill.use(30);
    await bill.driver.deploy(bill.define({ version: 2, since: at(4) }));
    await bill.driver.send([bill.event(1.5), bill.event(7.5)]);
    await bill.use(1);
    expect(calls).toEqual(Array.from({ length: 31 }, (_, hour) => at(hour)));
  });

  it('is partial where its link has been dropped', async () => {
    const bill = await acrossDeploy({ version: 2, since: at(4) });
    await bill.driver.drop((await bill.driver.reader.metrics())[0].series);
    expect(await bill.total()).toEqual(partly('60'));
    expect(await bill.total({ from: at(4) })).toEqual({ ...WHOLE, value: '60' });
  });
});

describe('a metric that lacks events', () => {
  it.each([
    ['another window', { window: '15m' }],
    ['a raised version', { version: 2 }],
  ])('is partial after %s with no "since", and bills each event once', async (_, changes) => {
    const bill = await acrossDeploy(changes);
    expect(await bill.total()).toEqual(partly('40'));
    expect(await bill.total({ from: at(6) })).toEqual({ ...WHOLE, value: '40' });
    expect(await bill.missing()).toEqual([
      {
        from: expect.stringMatching(/T00:/),
        to: expect.stringMatching(/T05:45|T06:00/),
        cause: expect.stringMatching(/before this series/),
        cure: expect.stringMatching(/"since"/),
      },
    ]);
    expect(bill.billed()).toBe(100);
  });

  it('is partial under its old name', async () => {
    const bill = await acrossDeploy({}, { metrics: { tokens: USAGE } });
    expect(await bill.total()).toEqual(partly('60'));
    expect(await bill.total({ to: at(5) })).toEqual({ ...WHOLE, value: '50' });
    expect(await bill.total({}, 'tokens')).toEqual(partly('40', 'tokens'));
  });

  it('is partial where its code throws on the old events, and says why', async () => {
    const bill = billing();
    await bill.use(6);
    const cost = { ...USAGE, of: (event) => event.price.cents, since: at(0) };
    await bill.driver.deploy(bill.define({}, { metrics: { cost, usage: USAGE } }));
    await bill.use(4, { price: { cents: 10 } });
    await bill.close();
    expect(await bill.total({}, 'cost')).toEqual(partly('40', 'cost'));
    expect(await bill.total({ from: at(6) }, 'cost')).toMatchObject({ value: '40', final: true });
    expect((await bill.driver.reader.metrics()).at(-1).missing).toEqual([
      {
        from: at(0),
        to: at(6),
        cause: expect.stringMatching(/threw on 6 past.*cents/),
        cure: expect.stringMatching(/"version"/),
      },
    ]);
  });

  it('gives onFinal a window that two versions share in two rows, both partial', async () => {
    const bill = billing();
    await bill.use(1);
    await bill.driver.deploy(bill.define({ version: 2 }));
    await bill.driver.send([bill.event(0.5, { tokens: 3 })]);
    await bill.close();
    expect(bill.finals.map(({ value, partial }) => [value, partial]).sort()).toEqual([
      ['10', true],
      ['3', true],
    ]);
  });

  it('gives onFinal once an event from while it was out, though two shapes copy it', async () => {
    const bill = billing();
    await bill.driver.deploy(bill.define({}, { metrics: { other: { type: 'count', window: '1h' } } }));
    await bill.use(1);
    await bill.driver.deploy(bill.define({ window: '2h', since: at(0) }));
    await bill.driver.deploy(bill.define({ version: 2, since: at(0) }));
    await bill.close();
    expect(bill.finals.filter(({ metric }) => metric === 'usage').map(({ value }) => value)).toEqual(['10']);
  });

  it('is not spoilt for a year by one stray time', async () => {
    const bill = billing();
    await bill.use(1);
    await bill.driver.send([bill.event(-24 * 365)]);
    await bill.driver.deploy(bill.define({ version: 2 }));
    const between = { from: at(-24 * 300), to: at(-48), withLate: true };
    expect(await bill.total(between)).toEqual({ ...WHOLE, value: null });
    expect(await bill.total({ ...between, from: at(-24 * 366) })).toEqual(partly(null));
  });

  it('is short only of late events in windows that had closed', async () => {
    const bill = billing();
    await bill.use(6);
    await bill.driver.deploy(bill.define({}, { metrics: { other: { type: 'count', window: '1h' } } }));
    await bill.driver.send([bill.event(1.5)]);
    expect(await bill.total({ to: at(4) })).toEqual({ ...WHOLE, value: '40' });
    expect(await bill.total({ to: at(4), withLate: true })).toEqual(partly('40'));
  });

  it('counts from its deploy on if it has a new name and no window, and is partial with a raised version', async () => {
    const driver = createTestDriver({ metrics: { a: { type: 'count' } } }, { now: START });
    await driver.send([{}]);
    await driver.deploy({ metrics: { a: { type: 'count', version: 2 }, b: { type: 'count' } } });
    await driver.send([{}]);
    expect((await driver.rows()).map(({ metric, value, partial }) => [metric, value, partial])).toEqual([
      ['a', '1', true],
      ['b', '1', undefined],
    ]);
  });
});

it('keeps a series when its time zone gets another name', async () => {
  const zone = (timeZone) => ({ window: { calendar: 'day', timeZone } });
  const bill = billing(zone('Europe/Kiev'));
  await bill.use(6);
  await bill.driver.deploy(bill.define(zone('Europe/Kyiv')));
  await bill.use(1);
  expect(await bill.driver.rows()).toEqual([
    { metric: 'usage', key: ['acme'], window: at(-2), value: '70', final: false },
  ]);
  expect(await bill.driver.reader.metrics()).toHaveLength(1);
});

it('takes no metric for a new one whose series has been dropped', async () => {
  const define = (version) => ({
    metrics: { all: { type: 'count' }, ...(version && { old: { type: 'count', version } }) },
  });
  const driver = createTestDriver(define(1), { now: START });
  await driver.send([{}]);
  await driver.deploy(define());
  await driver.drop((await driver.reader.metrics())[1].series);
  await driver.deploy(define(1));
  await driver.send([{}]);
  expect(await driver.rows('old')).toEqual([{ metric: 'old', key: [], window: null, value: '1', partial: true }]);
});

it('sends the open window of each source when a metric goes over to another', async () => {
  const sent = [];
  const define = (from, version) => ({
    sources: { a: {}, b: {} },
    lateness: '1m',
    metrics: { hits: { type: 'count', window: '1d', from, version } },
    onFinal: (rows) => void sent.push(...rows.map(({ value }) => value)),
  });
  const driver = createTestDriver(define('a', 1), { now: START });
  await driver.send([{}, {}], { source: 'a' });
  await driver.deploy(define('b', 2));
  await driver.send([{}], { source: 'b' });
  await driver.finish();
  expect(sent.sort()).toEqual(['1', '2']);
});

it.each([
  [undefined, 'j', 1, [true, true]],
  [undefined, 'j', 2, [true, true]],
  [undefined, 'anew', 2, [undefined, undefined]],
  ['4h', 'j', 1, [true, undefined]],
  ['4h', 'j', 2, [true, undefined]],
  ['4h', 'anew', 2, [true, undefined]],
])('lacks the pairs of rows that a join has missed: %s, %s, version %i', async (within, name, version, partials) => {
  const sources = { l: { time: 'time' }, r: { time: 'time' } };
  const rest = { sources, lateness: '12h', metrics: { all: { type: 'count', from: 'l' } } };
  const joined = (from, version) => ({
    ...rest,
    joins: { [from]: { left: { from: 'l', key: 'k' }, right: { from: 'r', key: 'k' }, within } },
    metrics: { ...rest.metrics, pairs: { type: 'count', from, window: '1h', version } },
  });
  const driver = createTestDriver(joined('j', 1), { now: at(10) });
  await driver.deploy(rest);
  await driver.send([{ k: 1, time: at(3.5) }], { source: 'r' });
  await driver.deploy(joined(name, version));
  await driver.send([{ k: 1, time: at(6.5) }], { source: 'l' });
  const partialAt = async (hour) => (await driver.reader.total('pairs', { window: at(hour) }))[0].partial;
  expect([await partialAt(6), await partialAt(9)]).toEqual(partials);
});

it.each([
  [0, false],
  [1, false],
  [0, true],
  [1, true],
])(
  'bills a month once across a deploy, %i events, a rollback and that deploy again (archive: %s)',
  async (between, archive) => {
    const bill = billing({ window: { calendar: 'month' } }, {}, { archive });
    await bill.use(4);
    await bill.driver.deploy(bill.define({ version: 2 }));
    await bill.use(between);
    await bill.driver.deploy(bill.define());
    await bill.use(2 - between);
    await bill.driver.deploy(bill.define({ version: 2 }));
    await bill.use(4);
    await bill.driver.finish();
    expect(bill.billed()).toBe(100);
  },
);

it('ends a backfill short where the archive has expired, and its sink goes on', async () => {
  const sent = [];
  const sinks = { out: { metric: 'usage', send: ({ amount }) => void sent.push(amount) } };
  const define = (more) => ({ time: 'time', lateness: '5m', metrics: { usage: { ...USAGE, ...more } }, sinks });
  const archive = Object.assign(new MemoryArchive(), { expires: true });
  const driver = createLocalRun(define({}), { archive: true, now: at(1) }, archive);
  await driver.send([{ time: at(0.5), customer: 'acme', tokens: 1 }]);
  await driver.advance('4h');
  archive.objects.clear();
  await driver.send([{ time: at(4.5), customer: 'acme', tokens: 10 }]);
  await driver.deploy(define({ of: (e) => 2 * e.tokens, version: 2, since: at(0) }));
  await driver.advance('4h');
  const totalOf = async (hour) => (await driver.reader.total('usage', { window: at(hour) }))[0];
  expect([await totalOf(0), await totalOf(4)]).toMatchObject([{ partial: true }, { value: '20', final: true }]);
  expect(sent.reduce((sum, amount) => sum + Number(amount), 0)).toBe(21);
});

it('does not send the windows of a dropped series again', async () => {
  const bill = billing();
  await bill.use(2);
  await bill.driver.deploy(bill.define({ version: 2, since: at(0) }));
  await bill.use(4);
  await bill.driver.deploy(bill.define({ version: 3, window: '15m' }));
  await bill.use(2);
  await bill.driver.drop((await bill.driver.reader.metrics())[1].series);
  await bill.driver.deploy(bill.define({ version: 4, since: at(0) }));
  await bill.use(2);
  await bill.close();
  expect([bill.billed(), (await bill.total()).value]).toEqual([100, '100']);
});

it('bills each event of a deploy that is rolled back and made again, with no archive and an event from ahead', async () => {
  const bill = billing({}, {}, { archive: false });
  const [first, second] = [1, 2].map((version) => bill.define({ window: '30m', version }));
  await bill.driver.advance('3h');
  for (const [hour, ...deploys] of [[3.9, first, second, first], [3.5, second], [3]]) {
    await bill.driver.send([bill.event(hour)]);
    for (const definition of deploys) await bill.driver.deploy(definition);
  }
  await bill.close();
  expect(bill.billed()).toBe(30);
});
