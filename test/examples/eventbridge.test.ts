import { createTestDriver } from 'shardtally/testing';
import { expect, test } from 'vitest';
import pipeline from '../../examples/eventbridge/pipeline.ts';
import { onBus, recount, sumsOf, usage } from '../envelopes.ts';

test("an event counts once and on its own day, through second deliveries and a sender's retries", async () => {
  const events = usage(20);
  const sent = events.map(onBus);
  const retried = events.slice(5, 12).map((event) => ({ ...onBus(event), time: '2026-03-09T12:00:03Z' }));
  const driver = createTestDriver(pipeline, { shards: 2, batchSize: 8, faults: 0.5 });
  await driver.send([...sent, ...sent.slice(0, 7), ...retried, onBus({ ...events[0], id: undefined })]);

  expect(sumsOf(await driver.rows('tokens'))).toEqual(recount(events));
  expect(await driver.parked()).toMatchObject([{ reason: expect.stringContaining('detail.id') }]);
});
