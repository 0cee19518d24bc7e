import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { Tally } from 'shardtally/cdk';
import { expect, it, onTestFinished } from 'vitest';
import { report } from '../../examples/sales/read.ts';
import { salesSender } from '../../examples/sales/send.ts';
import { deploy } from '../e2e/harness.ts';

it('sends and reads as the manual shows', async () => {
  const app = await deploy((stack) => new Tally(stack, 'Sales', { entry: 'examples/sales/pipeline.ts' }));
  onTestFinished(() => app.destroy());
  const sales = parse(readFileSync('examples/sales/sales.csv'), { columns: true });

  expect(await salesSender(app.tally.streams.default)([...sales, { quantity: Number.NaN }])).toHaveLength(1);
  await app.caughtUp();
  expect(await report(app.tally.table)).toMatchObject({
    france: { value: '45.3' },
    best: [{ key: ['France'] }, { key: ['Norway'] }],
    norway: [{ value: '19.99' }, { value: '15.3' }],
  });
});
