import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Decimal from 'decimal.js';
import { expect, test } from 'vitest';
import { folderWith, jsonLines, shardtally } from './shell.ts';

const data = (name) => join(process.env.SHARDTALLY_DATA, name);
const FILE = 'retail-7months.csv.gz';
const TYPES = ['count', 'sum', 'min', 'max'];

/** The file has no quotes, so splitting it will do. */
function recountByStockCode() {
  const totals = new Map();
  for (const line of gunzipSync(readFileSync(data(FILE)))
    .toString()
    .trimEnd()
    .split('\n')
    .slice(1)) {
    const [, , code, , , , amount] = line.split(',');
    const { count = 0, sum = 0, min = amount, max = amount } = totals.get(code) ?? {};
    totals.set(code, {
      count: count + 1,
      sum: Decimal.add(sum, amount),
      min: Decimal.min(min, amount),
      max: Decimal.max(max, amount),
    });
  }
  return Object.fromEntries(totals);
}

const inDigits = (totals) =>
  Object.fromEntries(
    Object.entries(totals).map(([key, each]) => [key, TYPES.map((type) => new Decimal(each[type]).toFixed())]),
  );

test('seven months of orders are exact on 4 shards with faults', async () => {
  const metrics = ['country', 'stock_code'].flatMap((by) =>
    TYPES.map((type) => [`${by} ${type}`, { type, of: 'amount', by }]),
  );
  const at = folderWith({
    'p.mjs': `export default ${JSON.stringify({ time: 'time', metrics: Object.fromEntries(metrics) })}`,
  });
  const seed = process.env.SEED ?? '7';
  const flags = ['--json', '--shards', '4', '--faults', '0.3', '--seed', seed];
  const { status, stdout, stderr } = await shardtally(['run', at('p.mjs'), data(FILE), ...flags]);

  const found = { country: {}, stock_code: {} };
  for (const { metric, key, value } of jsonLines(stdout)) {
    const [by, type] = metric.split(' ');
    found[by][key[0]] ??= [];
    found[by][key[0]][TYPES.indexOf(type)] = value;
  }
  const reference = JSON.parse(readFileSync(data('reference.json'), 'utf8'))[FILE];
  expect(status).toBe(0);
  expect(found.country).toEqual(inDigits(reference.by_country));
  expect(found.stock_code).toEqual(inDigits(recountByStockCode()));
  const notes = stderr.trimEnd().split('\n');
  expect(notes[0]).toMatch(/^metric "stock_code count" counts .* apart\. They differ only in letter case/);
  const summary = JSON.parse(notes.at(-1));
  expect(summary).toMatchObject({ events: reference.rows, counted: reference.rows, parked: 0 });
  expect(summary.replays).toBeGreaterThan(10);
});
