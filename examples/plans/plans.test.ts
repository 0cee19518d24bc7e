import { createTestDriver } from 'shardtally/testing';
import { expect, test } from 'vitest';
import pipeline from './pipeline.ts';

test('calls are counted by plan, and a customer without an account is on the free one', async () => {
  const driver = createTestDriver(pipeline, { lookups: { plan: { acme: 'gold', globex: 'gold' } } });
  await driver.send([{ customer: 'acme' }, { customer: 'globex' }, { customer: 'initech' }]);
  expect(await driver.rows()).toMatchObject([
    { key: ['free'], value: '1' },
    { key: ['gold'], value: '2' },
  ]);
});
