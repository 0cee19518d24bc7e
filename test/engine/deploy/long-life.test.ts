import { expect, it } from 'vitest';
import { createTestDriver } from '../../../lib/testing/index.ts';

const [DAILY, MONTHLY] = [{ calendar: 'day' }, { calendar: 'month' }];
const inNewYork = (window) => ({ ...window, timeZone: 'America/New_York' });

/** A metric with a sink, over months. Each use is 10, at noon. */
function life(first) {
  let now = Date.parse('2026-01-01T12:00Z');
  const calls = [];
  const define = (changes) => ({
    time: 'time',
    lateness: '6h',
    metrics: { usage: { type: 'sum', of: 'n', ...first, ...changes } },
    sinks: { out: { metric: 'usage', send: (call) => void calls.push(call) } },
  });
  const driver = createTestDriver(define(), { now: () => now, archive: true });
  const waitFor = async (day) => {
    now = Date.parse(`${day}T12:00Z`);
    await driver.advance('10m');
  };
  return {
    waitFor,
    async use(...days) {
      for (const day of days) {
        await waitFor(day);
        await driver.send([{ time: `${day}T12:00Z`, n: 10 }]);
        await driver.settle();
      }
    },
    deploy: (changes) => driver.deploy(define(changes)),
    versions: async () => (await driver.reader.metrics()).map(({ version }) => version).sort(),
    dropFirst: async () => driver.drop((await driver.reader.metrics()).find(({ version }) => version === 1).series),
    sentFrom: (day) => calls.filter(({ window }) => window >= day).map(({ amount, partial }) => partial ?? amount),
  };
}

it('a sink gets a correction long after its windows went to another zone', async () => {
  const { use, deploy, waitFor, sentFrom } = life({ window: DAILY });
  await use('2026-01-02', '2026-03-10');
  await deploy({ window: inNewYork(DAILY), version: 2, since: '2026-01-01' });
  await use('2026-09-10');
  await waitFor('2026-09-20');
  await deploy({ window: inNewYork(DAILY), version: 3, since: '2026-09-01', of: ({ n }) => 3 * n });
  await waitFor('2026-09-21');
  expect(sentFrom('2026-09')).toEqual(['10', '20']);
});

it('a second correction passes after the first series has expired and been dropped', async () => {
  const { use, deploy, dropFirst, versions } = life({ window: '15m', retain: '120d' });
  await use('2026-01-02', '2026-02-10');
  await deploy({ version: 2, since: '2026-02-01' });
  await use('2026-06-10', '2026-08-10');
  await dropFirst();
  await deploy({ version: 3, since: '2026-08-01' });
  expect(await versions()).toEqual([2, 3]);
});

it('a since that was far ahead, and has been replaced, holds up neither a sink nor a drop', async () => {
  const { use, deploy, waitFor, dropFirst, versions, sentFrom } = life({ window: MONTHLY });
  await use('2026-01-02', '2026-02-10');
  await deploy({ version: 2, since: '2062-02-01' });
  await deploy({ version: 2, since: '2026-02-01' });
  await deploy({ window: inNewYork(MONTHLY), version: 3, since: '2026-01-01' });
  await use('2026-05-10', '2026-06-10');
  await waitFor('2026-12-01');
  expect(sentFrom('2026-05')).toEqual(['10', '10']);
  await dropFirst();
  expect(await versions()).toEqual([2, 2, 3]);
});
