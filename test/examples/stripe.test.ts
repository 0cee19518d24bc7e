import { createTestDriver } from 'shardtally/testing';
import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import pipeline from '../../examples/stripe/pipeline.ts';
import * as records from '../../examples/stripe/records.ts';
import { sendUsage } from '../../examples/stripe/send.ts';
import { startStripe } from '../stripe-stand-in.ts';

// The records need DynamoDB and SQS, so stripe.soak.test.ts tests them.
vi.mock('../../examples/stripe/records.ts');

const stripe = await startStripe();
vi.stubEnv('STRIPE_URL', stripe.url).stubEnv('STRIPE_SECRET', 'stripe-key');
vi.stubEnv('PARAMETERS_SECRETS_EXTENSION_HTTP_PORT', String(stripe.port));
afterAll(stripe.close);

let driver;
let made = 0;
const usage = (time, tokens, customer = 'cus_a') => ({ id: `e${made++}`, time: `2026-${time}Z`, customer, tokens });
const reviews = () => records.askForReview.mock.calls.map(([{ amount }, reason]) => [reason, amount]);
const billed = () =>
  stripe.events.filter((one) => one.billed).map(({ timestamp, value }) => [timestamp.slice(5, 19), value]);
const deploy = (changes) =>
  driver.deploy({ ...pipeline, metrics: { tokens: { ...pipeline.metrics.tokens, ...changes } } });

async function waitUntil(time) {
  const wait = Date.parse(`2026-${time}Z`) - Date.now();
  await driver.settle();
  vi.setSystemTime(Date.now() + wait);
  await driver.advance(wait);
}

beforeEach(() => {
  vi.resetAllMocks().useFakeTimers({ toFake: ['Date'], now: Date.parse('2026-03-31T23:59Z') });
  Object.assign(stripe, { events: [], refused: [], perSecond: 1000, losesReply: () => false });
  const amounts = {};
  records.noteTry.mockImplementation(async ({ id }) => (amounts[id] ??= { firstTry: Date.now() }));
  records.noteDone.mockImplementation(async ({ id }) => Object.assign(amounts[id], { done: true }));
  driver = createTestDriver(pipeline, { now: Date.now(), shards: 2, batchSize: 7, faults: 0.5, archive: true });
});

test('every token is billed once, through crashes, resends, lost replies and a rate limit', async () => {
  let requests = 0;
  stripe.perSecond = 6;
  stripe.losesReply = () => {
    vi.setSystemTime(Date.now() + 130);
    return requests++ % 3 === 0;
  };
  const events = Array.from({ length: 120 }, (_, n) => usage(`03-31T2${n % 4}:58`, 1 + n * n, `cus_${n % 5}`));
  await driver.send([...events.slice(0, 100), ...events.slice(0, 30)]);
  await waitUntil('04-01T00:11');
  await driver.send(events.slice(100));
  await waitUntil('04-01T00:30');

  const owed = {};
  for (const { customer, tokens } of events) owed[customer] = (owed[customer] ?? 0) + tokens;
  for (const { customer, value, billed } of stripe.events) owed[customer] -= billed ? value : 0;
  expect(Object.values(owed)).toEqual([0, 0, 0, 0, 0]);
  expect(new Set(stripe.refused)).toEqual(new Set(['duplicate_meter_event', 'rate_limit']));
  expect(reviews()).toEqual([]);
});

test('usage is billed in its own period while that is open, and else in the present one', async () => {
  await driver.send([usage('03-31T23:58', 100), usage('03-31T23:58', 0, 'cus_idle')]);
  await waitUntil('04-01T00:15');
  await waitUntil('04-01T01:00');
  await driver.send([usage('03-31T23:30', 20)]);
  await waitUntil('05-20T00:00');
  await driver.send([usage('03-31T23:30', 3)]);
  await driver.settle();
  expect(billed()).toEqual([
    ['03-31T23:59:59', 100],
    ['04-01T01:00:00', 20],
    ['05-20T00:00:00', 3],
  ]);
  expect(stripe.refused).toEqual([]);
});

test('a correction bills what it adds, and asks for a credit of what it takes off', async () => {
  await driver.send([usage('03-31T22:58', 100), usage('03-31T23:58', 10)]);
  await waitUntil('04-01T02:00');
  await deploy({ of: ({ tokens }) => (tokens < 50 ? 50 : tokens - 1), version: 2, since: '2026-03-01' });
  await driver.settle();
  expect(billed().map(([, value]) => value)).toEqual([100, 10, 40]);
  expect(reviews()).toEqual([['credit', '-1']]);
});

test('a partial row is billed as far as it is known, and is reported', async () => {
  const call = { id: 'a', key: ['cus_a'], window: '2026-03-31T22:00:00.000Z', amount: '7', partial: true };
  await sendUsage(call);
  expect(billed()).toEqual([['03-31T23:59:00', 7]]);
  expect(reviews()).toEqual([['partial', '7']]);
});

test('an amount is not sent again once Stripe may have forgotten it', async () => {
  const confirmed = { id: 'b', key: ['cus_a'], window: '2026-03-31T22:00:00.000Z', amount: '7' };
  await sendUsage(confirmed);
  stripe.losesReply = () => true;
  await driver.send([usage('03-31T23:58', 100)]);
  await waitUntil('04-01T00:15').catch(() => {});
  vi.setSystemTime(Date.parse('2026-04-02T00:16Z'));
  stripe.losesReply = () => false;
  await waitUntil('04-02T01:00');
  await sendUsage(confirmed);
  expect(billed().map(([, value]) => value)).toEqual([7, 100]);
  expect(reviews()).toEqual([['unconfirmed', '100']]);
});

test('a rotated key is used at once', async () => {
  for (const id of ['c', 'd']) {
    stripe.key = `sk_test_${id}`;
    await sendUsage({ id, key: ['cus_a'], window: '2026-03-31T22:00:00.000Z', amount: '1' });
  }
  expect(stripe.events).toHaveLength(2);
});
