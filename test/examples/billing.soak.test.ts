import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import Decimal from 'decimal.js';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { isWithinQuota } from '../../examples/billing/quota.ts';
import { addBilling } from '../../examples/billing/resources.ts';
import { corrected, expectedLines } from '../billing-oracle.ts';
import { deploy, eventually, invoke } from '../e2e/harness.ts';
import { collect } from '../world.ts';

// The tests follow one another through the last 78 days, since `retain` and adjustments go by the real clock.
const [QUARTER, HOUR, DAY, PATIENCE] = [900_000, 3_600_000, 86_400_000, 300_000];
const TODAY = Math.floor(Date.now() / DAY) * DAY;
const daysAgo = (days) => TODAY - days * DAY;
const iso = (time) => new Date(time).toISOString();

const CUSTOMERS = [
  ['york', 'America/New_York'],
  ['delhi', 'Asia/Kolkata'],
  ['chatham', 'Pacific/Chatham'],
  ['offline', 'Asia/Kathmandu'],
].map(([customer, timeZone], at) => {
  const day = Math.min(28, new Date(daysAgo(66)).getUTCDate());
  const { format } = new Intl.DateTimeFormat('en', { timeZone, day: 'numeric' });
  const bounds = Array.from({ length: 78 * 96 }, (_, n) => daysAgo(78) + n * QUARTER)
    .filter((time, n) => n === 0 || (Number(format(time)) === day && Number(format(time - 1)) !== day))
    .map(iso);
  return { account: { customer, timeZone, day, quota: 1e9 * (at + 1), billedUntil: bounds[0] }, customer, bounds };
});

let made = 0;
const usage = (customer, time) => ({
  id: `e${++made}`,
  time: iso(time),
  customer,
  model: made % 3 ? 'large' : 'small',
  tokens: 1 + ((made * made * 7919) % 139_999),
});

/** One event on either side of each bound, and one every 19 hours. All of the last customer's usage comes late. */
const onTime = CUSTOMERS.slice(0, 3)
  .flatMap(({ customer, bounds }) => {
    const [first, ...later] = bounds.map(Date.parse);
    const spread = Array.from({ length: 95 }, (_, n) => first + n * 19 * HOUR);
    return [...spread, ...later.flatMap((bound) => [bound - 1, bound])].map((time) => usage(customer, time));
  })
  .sort((a, b) => a.time.localeCompare(b.time));
const lateOn = (days) =>
  CUSTOMERS.flatMap(({ customer }) => [1, 1, 1, 9].map((hour) => usage(customer, daysAgo(days) + hour * HOUR)));

const db = DynamoDBDocument.from(new DynamoDBClient());
const sent = new Set();
let app;
let billed = [];

async function send(events) {
  for (const event of events) sent.add(event);
  const resends = (event, at) => (at % 5 === 0 ? [event, event] : [event]);
  await app.send(events.flatMap(resends), { partitionKey: ({ id }) => id });
  await app.caughtUp();
}

/** Sends what happened up to a day, moves every shard's watermark there, and waits for any backfill. */
async function liveUntil(days) {
  await send(onTime.filter((event) => event.time < iso(daysAgo(days)) && !sent.has(event)));
  await send(Array.from({ length: 20 }, () => usage('no account', daysAgo(days))));
  await eventually(async () => {
    await app.sweep();
    const range = { from: iso(daysAgo(78)), to: iso(daysAgo(days + 1)), withLate: true };
    expect(await app.reader.total('usage', range)).toMatchObject([{ final: true }]);
  }, PATIENCE);
}

async function documents(kind, customer) {
  const { Items } = await db.scan({ TableName: app.outputs.DocumentsName, ConsistentRead: true });
  const own = Items.filter((item) => item.entry.startsWith(`${kind}#`) && item.customer === customer);
  return own.sort((a, b) => a.entry.localeCompare(b.entry));
}

const runInvoicer = () => invoke(app.outputs.InvoicerName, {});

/** As if the last invoices had been written when their periods ended, and not just now. */
async function backdate() {
  const change = { TableName: app.outputs.AccountsName, UpdateExpression: 'SET invoicedAt = billedUntil' };
  for (const { customer } of CUSTOMERS) await db.update({ ...change, Key: { customer } });
}

async function expectInvoices(count, counted) {
  for (const { customer, bounds } of CUSTOMERS) {
    const [events, before] = [counted, billed].map((some) => some.filter((event) => event.customer === customer));
    const lines = expectedLines(bounds.slice(0, count + 1), events, before);
    const amount = Decimal.sum(0, ...lines.map((line) => line.amount)).toFixed();
    const invoices = await documents('invoice', customer);
    expect(invoices).toHaveLength(count);
    expect(invoices.at(-1)).toMatchObject({ from: bounds[count - 1], to: bounds[count], lines, amount, unchecked: [] });
  }
  billed = counted;
}

const build = (entry) => (stack) => {
  addBilling(stack, entry);
  // The tests say when invoices are written.
  stack.node.findChild('Hourly').node.defaultChild.state = 'DISABLED';
};

beforeAll(async () => {
  app = await deploy(build());
  for (const { account } of CUSTOMERS) await db.put({ TableName: app.outputs.AccountsName, Item: account });
});
afterAll(() => app?.destroy());

test('each customer gets one invoice for their own period, even one whose usage all came late', async () => {
  await liveUntil(72);
  await runInvoicer();
  expect(await documents('invoice', 'york')).toEqual([]);

  await send(lateOn(75));
  await liveUntil(60);
  await runInvoicer();
  await runInvoicer();
  await expectInvoices(1, [...sent]);
});

test('late usage and a correction are adjustments on the next invoice, of which runs that race write one', async () => {
  await send(lateOn(76));
  await app.redeploy(build('test/e2e/pipelines/billing-corrected.ts'));
  await liveUntil(30);
  await runInvoicer();
  expect(await documents('invoice', 'york')).toHaveLength(1);

  await backdate();
  // A run that loses a conflict fails, and leaves its work to the next.
  await Promise.allSettled([runInvoicer(), runInvoicer(), runInvoicer()]);
  await runInvoicer();
  await expectInvoices(2, corrected.events([...sent]));
});

test('a rollback bills again what the correction took off', async () => {
  await send([...lateOn(77), ...lateOn(50)]);
  await app.redeploy(build());
  await liveUntil(2);
  await backdate();
  await runInvoicer();
  await expectInvoices(3, [...sent]);
});

test('a run that wakes late changes neither an invoice nor its account', async () => {
  vi.stubEnv('ACCOUNTS', app.outputs.AccountsName).stubEnv('DOCUMENTS', app.outputs.DocumentsName);
  const { addInvoice, allAccounts } = await import('../../examples/billing/tables.ts');
  const state = () => Promise.all([documents('invoice', 'york'), collect(allAccounts())]);
  const before = await state();
  await addInvoice({ ...before[0][1], lines: [] }, []);
  expect(await state()).toEqual(before);
});

test('each customer is told of their own levels, and is refused at their own quota', async () => {
  await send(CUSTOMERS.map(({ customer }) => ({ ...usage(customer, Date.now()), tokens: 2.5e9 })));
  const levels = [['1000000000', '800000000'], ['1600000000', '2000000000'], ['2400000000'], []];
  await eventually(async () => {
    const notices = await Promise.all(CUSTOMERS.map(({ customer }) => documents('notice', customer)));
    expect(notices.map((own) => own.map(({ level }) => level).sort())).toEqual(levels);
  });
  const allowed = await Promise.all(CUSTOMERS.map(({ account }) => isWithinQuota(app.reader, account)));
  expect(allowed).toEqual([false, false, true, true]);
});
