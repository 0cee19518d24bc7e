import { createTestDriver } from 'shardtally/testing';
import { expect, test } from 'vitest';
import pipeline from './pipeline.ts';

test('a click is charged once, whether it comes before its impression or months after', async () => {
  const driver = createTestDriver(pipeline, { shards: 2, faults: 0.5, now: '2025-01-01T10:00:00Z' });
  const early = { id: 'c1', time: '2025-01-01T09:00:05Z', impression: 'i1', cost: '0.25' };
  await driver.send([early, early], { source: 'clicks' });
  expect(await driver.rows('spend')).toEqual([]);

  await driver.send([{ id: 'i1', time: '2025-01-01T09:00:00Z', campaign: 'spring' }], { source: 'impressions' });
  await driver.advance('120d');
  await driver.send([{ id: 'c2', time: '2025-05-01T09:00:00Z', impression: 'i1', cost: '0.4' }], { source: 'clicks' });
  expect(await driver.rows('spend')).toMatchObject([
    { key: ['spring'], window: '2025-01-01T00:00:00.000Z', value: '0.25' },
    { key: ['spring'], window: '2025-05-01T00:00:00.000Z', value: '0.4' },
  ]);
});
