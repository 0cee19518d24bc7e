import { expect, it } from 'vitest';
import { compile } from '../../../lib/define/pipeline/compile.ts';
import { measureArchived } from '../../../lib/engine/archive/measure.ts';
import { previewPart, previewVoid } from '../../../lib/engine/jobs/void/preview.ts';
import { createRuntime } from '../../../lib/engine/process/runtime.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { at, START } from './billing.ts';

const NEW_YORK = 'America/New_York';
const [FEBRUARY, MARCH] = ['2026-02-01T05:00:00.000Z', '2026-03-01T05:00:00.000Z'];
const MONTHLY = { type: 'sum', of: 'n', window: { calendar: 'month', timeZone: NEW_YORK } };
const define = (metrics = {}, more = {}) => ({ time: 'day', metrics: { all: { type: 'count' }, ...metrics }, ...more });
const months = async (driver, metric = 'monthly') =>
  Object.fromEntries((await driver.rows(metric)).map(({ window, value, partial }) => [window, partial ?? value]));

/** A bare date, and the same instant, which is in February in New York. */
async function withBoth(definition) {
  const driver = createTestDriver(definition, { archive: true, now: at(2) });
  await driver.send([
    { day: '2026-03-01', n: 1 },
    { day: at(0), n: 20 },
  ]);
  await driver.settle();
  return driver;
}

it.each([
  ['as it is', {}],
  ['and a time zone', { timeZone: NEW_YORK }],
  ['and another field for the time', { time: 'date' }],
])('a backfill takes a bare date for that date, in a deploy of the metric %s', async (_, more) => {
  const driver = await withBoth(define());
  await driver.advance('3d');
  await driver.deploy(define({ monthly: { ...MONTHLY, since: '2026-02-01' } }, more), { accept: ['parked'] });
  expect(await months(driver)).toEqual({ [FEBRUARY]: '20', [MARCH]: '1' });
});

it('a backfill from that very date finds it, and so does explain', async () => {
  const driver = await withBoth(define());
  await driver.deploy(define({ monthly: { ...MONTHLY, since: '2026-03-01' } }));
  expect(await months(driver)).toEqual({ [MARCH]: '1' });
  expect(await driver.explain('monthly', { window: MARCH })).toMatchObject([{ event: { n: 1 } }]);
});

it.each([
  ['that has missed it', {}],
  ['whose backfill fails on it', { since: '2026-03-01', of: ({ n }) => (n === 1 ? 'none' : n) }],
])('its month is partial in a metric %s', async (_, more) => {
  const driver = await withBoth(define());
  await driver.deploy(define({ monthly: { ...MONTHLY, ...more } }));
  await driver.advance('2d');
  await driver.send([{ day: '2026-03-02', n: 300 }]);
  expect(await months(driver)).toEqual({ [MARCH]: true });
});

it('a void takes it out of that month, or marks that month', async () => {
  const definition = define({ monthly: MONTHLY, most: { ...MONTHLY, type: 'max' } });
  const driver = await withBoth(definition);
  const choice = { from: at(0), to: at(1), where: { n: 1 } };
  const runtime = createRuntime(compile(definition), driver.ports);
  const { outOfReach } = await previewVoid(runtime.table, choice, (request) => previewPart(runtime, request));
  expect(outOfReach).toMatchObject([{ window: MARCH }]);
  await driver.void(choice);
  expect(await months(driver)).toEqual({ [FEBRUARY]: '20', [MARCH]: '0' });
  expect(await months(driver, 'most')).toEqual({ [FEBRUARY]: '20', [MARCH]: true });
});

it('a zoned metric changes no other: a resend is still a duplicate', async () => {
  const ids = { id: 'n', idWithTime: true, idWithin: '7d' };
  const driver = await withBoth(define({}, ids));
  await driver.advance('2d');
  await driver.deploy(define({ monthly: MONTHLY }, ids));
  await driver.send([{ day: '2026-03-01', n: 1 }]);
  expect(await driver.rows('all')).toMatchObject([{ value: '2' }]);
});

it("a pair has its left row's date, and a zoned metric on one side parts none", async () => {
  const sides = { left: { from: 'a', key: 'k' }, right: { from: 'b', key: 'k' } };
  const driver = createTestDriver(
    {
      sources: { a: { time: 'day' }, b: { time: 'day' } },
      joins: { ab: { ...sides, within: '1d' }, aa: { ...sides, right: sides.left } },
      metrics: {
        pairs: { from: 'ab', type: 'count' },
        monthly: { ...MONTHLY, from: 'aa', of: 'left.k' },
        other: { ...MONTHLY, from: 'b', of: 'k', window: { calendar: 'day', timeZone: 'America/Denver' } },
      },
    },
    { now: at(48) },
  );
  await driver.send([{ k: 7, day: '2026-03-01' }], { source: 'a' });
  await driver.send([{ k: 7, day: '2026-03-02' }], { source: 'b' });
  expect([await driver.rows('pairs'), await months(driver)]).toMatchObject([[{ value: '1' }], { [MARCH]: '7' }]);
});

const DAILY = { calendar: 'day', timeZone: NEW_YORK };

it.each([
  ['1h', DAILY, '2026-03-03'],
  [DAILY, '1h', '2026-03-03T05:00Z'],
])('a sink has it once when its window goes from %j to %j, and later rows are whole', async (was, window, since) => {
  const sent = [];
  const sinks = { out: { metric: 'used', send: (call) => void sent.push(call) } };
  const used = (more) => define({ used: { type: 'sum', of: 'n', ...more } }, { lateness: '2d', sinks });
  const driver = createTestDriver(used({ window: was }), { archive: true, now: '2026-03-03T12:00Z' });
  await driver.send([{ day: '2026-03-03', n: 100 }]);
  await driver.advance('4d');
  await driver.deploy(used({ window, since }), { accept: ['used'] });
  await driver.send([{ day: '2026-03-07', n: 1 }]);
  await driver.advance('4d');
  expect(sent.map(({ amount, partial }) => partial ?? amount)).toEqual(['100', '1']);
});

it('a window of a join is partial if its date can have a partner from before the join', async () => {
  const sources = { a: { time: 'day' }, b: { time: 'day' } };
  const metrics = { a: { from: 'a', type: 'count' }, b: { from: 'b', type: 'count' } };
  const driver = createTestDriver({ sources, metrics }, { now: at(-22) });
  await driver.send([{ k: 1, day: at(-22) }], { source: 'b' });
  await driver.deploy({
    sources,
    joins: { ab: { left: { from: 'a', key: 'k' }, right: { from: 'b', key: 'k' }, within: '1d' } },
    metrics: { ...metrics, pairs: { from: 'ab', type: 'count', window: DAILY } },
  });
  for (const source of ['b', 'a']) await driver.send([{ k: 1, day: '2026-03-01' }], { source });
  expect(await months(driver, 'pairs')).toEqual({ [MARCH]: true });
});

it.each([
  ['2026-03-01', undefined, at(0), { datesInUtc: true }],
  ['2026-03-01', undefined, MARCH],
  ['2026-03-01', NEW_YORK, MARCH],
  ['2026-03-01', 'UTC', at(0)],
  [at(0), undefined, at(0)],
])('an archive of format 2 has %s with the time zone %s at %s', (day, timeZone, placed, stored = {}) => {
  const source = compile({ time: 'day', timeZone, metrics: { monthly: MONTHLY } }).sources.default;
  Object.assign(source.metrics[0].series, stored);
  const archived = { time: START, isDate: undefined, context: {}, event: () => ({ day, n: 1 }) };
  const [[{ time }]] = measureArchived(source, source.metrics, archived, (code) => code());
  expect(time).toBe(Date.parse(placed));
});
