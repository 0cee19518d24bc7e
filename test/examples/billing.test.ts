import { createTestDriver } from 'shardtally/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { writeInvoices } from '../../examples/billing/invoices.ts';
import pipeline from '../../examples/billing/pipeline.ts';
import { isWithinQuota } from '../../examples/billing/quota.ts';
import * as tables from '../../examples/billing/tables.ts';
import { snapshotLines } from '../../lib/engine/operate/snapshot/file.ts';
import { restore } from '../../lib/engine/operate/snapshot/restore.ts';
import { corrected, expectedLines } from '../billing-oracle.ts';
import { collect, createWorld } from '../world.ts';

// The tables' conditions need DynamoDB, so billing.soak.test.ts tests them.
vi.mock('../../examples/billing/tables.ts');

// Midnight on the 15th in Kathmandu. The price of "large" changes within the second period.
const [JAN, FEB, MAR, APR, MAY, JUN] = [1, 2, 3, 4, 5, 6].map((month) => `2026-0${month}-14T18:15:00.000Z`);
let [driver, acme, events, invoices] = [];

const usage = (time, tokens, more = {}) => {
  const event = { id: `e${events.length}`, time, customer: 'acme', model: 'large', tokens, ...more };
  events.push(event);
  return event;
};
/** Another customer's event, which moves the watermark. */
const bystander = () => ({ id: 'b', time: new Date().toISOString(), customer: 'other', model: 'small', tokens: 1 });
const use = (...args) => driver.send(Array(2).fill(usage(...args)));

async function waitUntil(day) {
  const time = Date.parse(`2026-${day}`);
  await driver.advance(time - Date.now());
  vi.setSystemTime(time);
  await driver.send([bystander()]);
  await driver.settle();
}

/** Gives the invoices that a run writes on that day. */
async function runOn(day) {
  await waitUntil(`${day}T12:00Z`);
  const { length } = invoices;
  await writeInvoices(driver.reader);
  return invoices.slice(length);
}

beforeEach(() => {
  vi.resetAllMocks().useFakeTimers({ toFake: ['Date'], now: Date.parse('2026-02-14T18:20Z') });
  acme = { customer: 'acme', quota: 1000, day: 15, timeZone: 'Asia/Kathmandu', billedUntil: JAN };
  [events, invoices] = [[], []];
  tables.getQuotas.mockImplementation(async (customers) => customers.map(() => acme.quota));
  tables.allAccounts.mockImplementation(async function* () {
    yield acme;
  });
  tables.addInvoice.mockImplementation(async (invoice, billed) => {
    invoices.push(invoice);
    acme = { ...acme, billedUntil: invoice.to, invoicedAt: invoice.writtenAt, billed };
  });
  driver = createTestDriver(pipeline, { now: Date.now(), faults: 0.5, archive: true });
});
afterEach(() => vi.useRealTimers());

test('an invoice waits for its period, and late usage is priced with the tiers and prices of its own', async () => {
  await use(JAN, 900_000);
  await use('2026-02-14T18:14:59.999Z', 62_500, { model: 'small' });
  await use(FEB, 1_200_000);
  await waitUntil('02-14T23:00Z');
  await writeInvoices(driver.reader);
  expect(invoices).toEqual([]);

  // 2.5 cents round to the even 2.
  const lines = [
    { period: JAN, model: 'large', tokens: '900000', amount: '13.5' },
    { period: JAN, model: 'small', tokens: '62500', amount: '0.02' },
  ];
  expect(await runOn('02-15')).toMatchObject([{ from: JAN, to: FEB, lines, amount: '13.52' }]);
  expect(await runOn('02-16')).toEqual([]);
  await use('2026-02-01T00:00Z', 300_000);
  await waitUntil('03-15T00:00Z');
  await use(MAR, 1_000_001);
  const adjustment = { period: JAN, model: 'large', tokens: '300000', amount: '3.5' };
  expect(await runOn('03-16')).toMatchObject([{ lines: [{ period: FEB, amount: '17' }, adjustment], amount: '20.5' }]);
  await use('2026-03-10T00:00Z', 5);
  expect((await runOn('04-15'))[0].lines).toEqual([
    { period: MAR, model: 'large', tokens: '1000001', amount: '12' },
    { period: FEB, model: 'large', tokens: '5', amount: '0' },
  ]);
});

test('a void is a credit on the next invoice, at the tier that it was billed in', async () => {
  await use('2026-02-01T00:00Z', 900_000);
  await use('2026-02-02T00:00Z', 9_000_000);
  expect(await runOn('02-15')).toMatchObject([{ amount: '104' }]);
  expect(await driver.void({ ids: ['e1'], from: JAN, to: FEB })).toBe(1);
  const credit = { period: JAN, model: 'large', tokens: '-9000000', amount: '-90.5' };
  expect(await runOn('03-15')).toMatchObject([{ lines: [credit], amount: '-90.5', unchecked: [] }]);
  expect(await runOn('04-15')).toMatchObject([{ lines: [] }]);
});

test('a correction is credited, its rollback is billed again, and neither reaches a period that expires', async () => {
  let billed = [];
  const expectInvoice = async (day, bounds, counted) => {
    const [{ lines }] = await runOn(day);
    expect(lines).toEqual(expectedLines(bounds, counted, billed));
    billed = counted;
    return lines.map(({ amount }) => Math.sign(amount));
  };
  const live = async (time) => {
    await use(time, 1_300_000);
    await use(time, 40_001);
    await use(time, 770_007, { model: 'small' });
  };
  await live('2026-02-10T00:00Z');
  await expectInvoice('02-15', [JAN, FEB], [...events]);
  await live('2026-02-15T11:00Z');
  await driver.deploy(corrected.pipeline(pipeline, '2026-01-01'));
  expect(await expectInvoice('03-15', [JAN, FEB, MAR], corrected.events(events))).toEqual([1, -1, -1]);
  await live('2026-03-15T11:00Z');
  await driver.deploy(pipeline);
  expect(await expectInvoice('04-15', [FEB, MAR, APR], [...events])).toEqual([1, 1, 1, 1]);

  await live('2026-04-15T11:00Z');
  await driver.deploy(corrected.pipeline(pipeline, '2026-01-01'));
  await expectInvoice('05-16', [MAR, APR, MAY], corrected.events(events));
  await driver.deploy(pipeline);
  // This run is so late that the period before has begun to expire.
  await expectInvoice('08-20', [MAY, JUN], [...events]);
  await expect(driver.reader.total('usage', { from: APR, to: MAY })).rejects.toThrow('no longer has');
});

test.each([
  ['some', ['2026-02-14T18:00Z']],
  ['all', []],
])('a period that lacks %s of its usage has no invoice until it is filled', async (_, later) => {
  const deploy = (changes) =>
    driver.deploy({ ...pipeline, metrics: { ...pipeline.metrics, usage: { ...pipeline.metrics.usage, ...changes } } });
  await use('2026-02-14T18:00Z', 100);
  await deploy({ version: 2 });
  for (const time of later) await use(time, 10);
  await expect(runOn('02-15')).rejects.toThrow(/acme .*partial/);
  await deploy({ version: 3, since: '2026-01-01' });
  expect((await runOn('02-16'))[0].lines).toEqual(expectedLines([JAN, FEB], events));

  await deploy({ window: '5m', since: FEB });
  expect(await runOn('03-15')).toMatchObject([{ lines: [], unchecked: [JAN] }]);
  await deploy({ version: 5, since: '2026-01-01' });
  acme.day = 31;
  const billed = [...events];
  await use(JAN, 1000);
  const lines = expectedLines([JAN, FEB, MAR], events, billed);
  expect(await runOn('03-31')).toMatchObject([{ lines, unchecked: [] }]);
});

test('no rows do not mean no usage, if a backfill ends between the two reads', async () => {
  const total = async (_, { by }) => (by ? [] : [{ key: [], value: '1', final: true }]);
  await expect(writeInvoices({ watermark: async () => MAR, total })).rejects.toThrow('partial');
});

test('a restored table makes no invoice until it has all that the last one had', async () => {
  const first = createWorld(pipeline);
  const { clock, ports } = first;
  const sweepAt = async (world, time) => {
    vi.setSystemTime(Date.parse(time));
    clock.advance(Date.now() - clock.now());
    for (const _ of [1, 2]) await world.sweep();
  };
  await sweepAt(first, '2026-02-14T00:00Z');
  await first.feed([usage('2026-02-13T00:00Z', 500_000)]);
  await sweepAt(first, '2026-03-16T00:00Z');
  await first.feed([bystander()]);
  await first.sweep();
  const snapshot = await collect(snapshotLines(ports));
  const late = first.put([usage('2026-02-14T00:00Z', 70_000)]);
  await first.deliver(late);
  await writeInvoices(first.reader);
  expect(invoices).toMatchObject([{ lines: expectedLines([JAN, FEB], events) }]);

  const second = createWorld(pipeline, { clock, streams: ports.streams });
  await restore(second.ports, () => snapshot);
  await sweepAt(second, '2026-03-16T09:00Z');
  expect((await second.reader.watermark()) > MAR).toBe(true);
  await writeInvoices(second.reader);
  expect(invoices).toHaveLength(1);

  await second.deliver(late);
  await sweepAt(second, '2026-03-17T00:00Z');
  await second.feed([bystander()]);
  await second.sweep();
  await writeInvoices(second.reader);
  expect(invoices[1]).toMatchObject({ from: FEB, to: MAR, lines: [] });
});

test('periods meet when the zone or the day changes, and keep their bounds when they are adjusted', async () => {
  await use('2026-02-14T18:00Z', 100_000);
  await use(FEB, 200_000);
  await runOn('02-15');
  acme.timeZone = 'America/New_York';
  const billed = [...events];
  await use('2026-02-14T18:14Z', 300_000);
  const bounds = [JAN, FEB, '2026-03-15T04:00:00.000Z'];
  expect(await runOn('03-15')).toMatchObject([{ to: bounds[2], lines: expectedLines(bounds, events, billed) }]);
  acme.day = 31;
  expect(await runOn('03-31')).toMatchObject([{ from: bounds[2], to: '2026-03-31T04:00:00.000Z', lines: [] }]);
});

test('a wrong account holds up no other, and a run that is out of time leaves the rest to the next', async () => {
  const accounts = ['lost', 'a', 'b'].map((customer) => ({ ...acme, customer }));
  accounts[0].timeZone = 'Nowhere';
  tables.allAccounts.mockImplementation(async function* () {
    yield* accounts.filter(({ customer }) => !invoices.some((invoice) => invoice.customer === customer));
  });
  await waitUntil('02-15T12:00Z');
  for (const done of [['a'], ['a', 'b']]) {
    let left = 2;
    await expect(writeInvoices(driver.reader, () => left-- > 0)).rejects.toThrow('No invoice for 1, such as lost');
    expect(invoices.map(({ customer }) => customer)).toEqual(done);
  }
});

test('a customer is told at 80% and at 100% of the quota, and then refused', async () => {
  const spend = async (tokens) => {
    await use(FEB, tokens);
    await driver.advance('2s');
    const told = tables.addNotice.mock.calls.map(([{ level }]) => Number(level));
    return { told, allowed: await isWithinQuota(driver.reader, acme) };
  };
  expect(await spend(799)).toEqual({ told: [], allowed: true });
  expect(await spend(1)).toEqual({ told: [800], allowed: true });
  expect(await spend(200)).toEqual({ told: [800, 1000], allowed: false });
});
