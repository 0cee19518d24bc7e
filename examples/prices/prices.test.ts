import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import { createTestDriver } from 'shardtally/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import pipeline from './pipeline.ts';

test('an order waits until its product has a price', async () => {
  const price = new Map([['tea', '2.35']]);
  const driver = createTestDriver(pipeline, { lookups: { price } });
  await driver.send([
    { sku: 'tea', quantity: 3 },
    { sku: 'jam', quantity: 2 },
  ]);
  expect(await driver.parked()).toMatchObject([{ reason: 'metric "revenue": jam has no price' }]);

  price.set('jam', '4.1');
  await driver.redrive();
  expect(await driver.rows()).toMatchObject([
    { key: ['jam'], value: '8.2' },
    { key: ['tea'], value: '7.05' },
  ]);
});

test('a key that DynamoDB left unprocessed is not taken for a missing price', async () => {
  vi.stubEnv('PRICES', 'prices');
  const send = vi
    .spyOn(DynamoDBDocumentClient.prototype, 'send')
    .mockResolvedValueOnce({ Responses: { prices: [] }, UnprocessedKeys: { prices: { Keys: [{ sku: 'tea' }] } } })
    .mockResolvedValueOnce({ Responses: { prices: [{ sku: 'tea', price: '2.35' }] }, UnprocessedKeys: {} });
  onTestFinished(() => send.mockRestore());
  const driver = createTestDriver(pipeline);
  await driver.send([{ sku: 'tea', quantity: 3 }]);
  expect(await driver.rows()).toMatchObject([{ key: ['tea'], value: '7.05' }]);
});
