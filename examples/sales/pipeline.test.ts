import { createTestDriver } from 'shardtally/testing';
import { expect, it } from 'vitest';
import pipeline from './pipeline.ts';

it('adds up revenue exactly, whatever crashes', async () => {
  const driver = createTestDriver(pipeline, { shards: 2, batchSize: 3, faults: 0.5, seed: 1 });
  const sale = { time: '2026-03-02T08:15:00Z', country: 'France', quantity: '3', unit_price: '0.10' };
  await driver.send([...Array(100).fill(sale), { ...sale, quantity: 'three' }]);

  expect(await driver.rows('revenue')).toEqual([
    { metric: 'revenue', key: ['France'], window: '2026-03-02T08:00:00.000Z', value: '30' },
  ]);
  expect(await driver.parked()).toMatchObject([{ event: { quantity: 'three' } }]);
});
