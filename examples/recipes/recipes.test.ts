import { createTestDriver } from 'shardtally/testing';
import { expect, test } from 'vitest';
import { withCredit } from './credit.ts';
import machines, { machineHours, peakMachines } from './machines.ts';
import seats, { proratedSeats } from './seats.ts';
import storage, { gigabyteHours } from './storage.ts';
import tokens, { tokenCharge } from './tokens.ts';
import traffic, { burstBytes, busiestDay } from './traffic.ts';

const APRIL = { key: 'acme', from: '2026-04-01T00:00Z', to: '2026-05-01T00:00Z' };
const on = (time, fields) => ({ time: `2026-${time}Z`, customer: 'acme', ...fields });

/** With every window final. */
async function counted(pipeline, events) {
  const driver = createTestDriver(pipeline, { now: '2026-05-01T00:30Z', faults: 0.5, archive: true });
  await driver.send(events);
  await driver.advance('60d');
  return driver;
}

const only = (value) => [expect.objectContaining({ value, final: true })];

test('tokens with tiers', async () => {
  const events = [on('04-02T08:00', { id: 1, tokens: 900_000 }), on('04-30T23:59', { id: 2, tokens: 350_000 })];
  const { reader } = await counted(tokens, events);
  expect([await tokenCharge(reader, APRIL), await tokenCharge(reader, { ...APRIL, key: 'idle' })]).toEqual([
    '17.5',
    '0',
  ]);
});

test('gigabyte-hours', async () => {
  const { reader } = await counted(storage, [
    on('03-31T23:00', { volume: 'a', gb: 100 }),
    on('04-01T00:30', { volume: 'a', gb: 200 }),
    on('04-01T00:00', { volume: 'b', gb: '0.5' }),
  ]);
  // Half an hour of 100, and then two hours of 200 and of 0.5, after which neither reports.
  expect(await gigabyteHours(reader, APRIL)).toEqual(only('451'));
});

test('seats', async () => {
  const { reader } = await counted(seats, [
    on('01-10T00:00', { user: 'ann', action: 'add' }),
    on('04-07T00:00', { user: 'bob', action: 'add' }),
    on('04-08T00:00', { user: 'bob', action: 'add' }),
    on('04-22T00:00', { user: 'bob', action: 'remove' }),
  ]);
  expect(await proratedSeats(reader, APRIL)).toEqual(only('1.5'));
});

test('run time and peak concurrency', async () => {
  const run = (machine, start, stop) =>
    Object.entries({ start, stop }).map(([kind, time]) =>
      on(time, { id: `${machine} ${kind} ${time}`, machine, kind }),
    );
  const { reader } = await counted(machines, [
    ...run('a', '03-31T22:00', '04-01T01:00'),
    ...run('a', '04-01T02:00', '04-01T03:00'),
    ...run('b', '04-01T02:30', '04-01T03:30'),
    ...run('c', '04-01T03:00', '04-01T03:10'),
    // A restart, which is sent twice, and a boot that fails.
    ...run('c', '04-01T03:10', '04-01T03:15'),
    ...run('c', '04-01T03:10', '04-01T03:15'),
    ...run('d', '04-10T00:00', '04-10T00:00'),
  ]);
  expect([await machineHours(reader, APRIL), await peakMachines(reader, APRIL)]).toEqual([only('3.25'), only('2')]);
});

test('the busiest day', async () => {
  const events = [on('04-09T12:00', { bytes: 60 }), on('04-09T22:30', { bytes: 50 }), on('04-10T12:00', { bytes: 40 })];
  const { reader } = await counted(traffic, events);
  const inParis = { key: 'acme', from: '2026-04-01T00:00+02:00', to: '2026-05-01T00:00+02:00' };
  expect(await busiestDay(reader, APRIL, 'UTC')).toEqual(only('110'));
  expect(await busiestDay(reader, inParis, 'Europe/Paris')).toEqual(only('90'));
});

test('the 95th percentile', async () => {
  // April has 8,640 steps, so its 432 busiest are free.
  const start = Date.parse('2026-04-29T00:00Z');
  const events = Array.from({ length: 500 }, (_, at) => ({
    time: start + at * 300_000,
    customer: 'acme',
    bytes: at + 1,
  }));
  expect(await burstBytes((await counted(traffic, events)).reader, APRIL)).toEqual(only('68'));
});

test('prepaid credit', async () => {
  const told = new Map();
  const driver = createTestDriver(withCredit(async ({ id, level }) => void told.set(id, Number(level))));
  for (const [id, dollars] of [50, -39, -1, -5, 20, -25].entries()) {
    await driver.send([{ id, customer: 'acme', kind: dollars > 0 ? 'top-up' : 'use', dollars: Math.abs(dollars) }]);
    await driver.settle();
  }
  expect([...told.values()].sort()).toEqual([0, 10, 10]);
  expect(await driver.rows('balance')).toMatchObject([{ value: '0' }]);
});

const call = (id, time, count) => on(time, { id, tokens: count });

test('amending one event', async () => {
  const driver = await counted(tokens, [call('req-1', '04-02T08:10', 100), call('req-2', '04-02T08:20', 9_000_000)]);

  await driver.void({ ids: ['req-2'], from: '2026-04-02', to: '2026-04-03', reason: 'a wrong unit' });
  await driver.send([{ id: 'req-2-amended', time: '2026-04-02T08:20Z', customer: 'acme', tokens: 9000 }]);

  await driver.send([call('req-2', '04-02T08:20', 9_000_000)]);
  expect(await driver.rows('tokens')).toMatchObject([{ value: '9000100', late: '-8991000', final: true }]);
  expect(await tokenCharge(driver.reader, APRIL)).toBe('0.14');
});

test('amending a bad hour', async () => {
  const wrong = [call('b', '04-02T08:00', 20_000_000), call('c', '04-02T08:59', 30_000_000)];
  const driver = await counted(tokens, [
    call('a', '04-02T07:59', 100_000),
    ...wrong,
    call('d', '04-02T09:00', 400_000),
  ]);

  await driver.void({ all: true, from: '2026-04-02T08:00Z', to: '2026-04-02T09:00Z' });
  await driver.send(wrong.map((event) => ({ ...event, id: `${event.id}-amended`, tokens: event.tokens / 1000 })));

  await driver.settle();
  expect(await tokenCharge(driver.reader, APRIL)).toBe('8.25');
});
