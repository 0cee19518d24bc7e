import { createTestDriver } from 'shardtally/testing';
import { expect, test, vi } from 'vitest';
import pipeline from './pipeline.ts';

const usage = (id, time, units) => ({ id, time, customer: 'acme', units, unitPrice: '0.1' });

test('a month is invoiced once it is final, and later usage is kept apart', async () => {
  const onFinal = vi.fn();
  const driver = createTestDriver({ ...pipeline, onFinal }, { now: '2025-04-01T04:00:00Z', faults: 0.5 });
  await driver.send([
    usage('a', '2025-03-15T12:00:00Z', 1),
    usage('a', '2025-03-15T12:00:00Z', 1), // sent twice
    usage('b', '2025-04-01T03:59:59Z', 2), // still March in New York
  ]);
  await driver.advance('5h');
  expect(onFinal).not.toHaveBeenCalled();

  await driver.advance('2h');
  const march = { metric: 'charges', key: ['acme'], window: '2025-03-01T05:00:00.000Z', value: '0.3' };
  expect(onFinal.mock.calls[0][0]).toEqual([{ ...march, id: expect.any(String) }]);

  await driver.send([usage('c', '2025-03-20T12:00:00Z', 4)]);
  expect(await driver.rows()).toEqual([{ ...march, final: true, late: '0.4' }]);
  expect(onFinal).toHaveBeenCalledOnce();
});
