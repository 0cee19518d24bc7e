import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { folderWith, jsonLines, shardtally } from './shell.ts';

const ORDERS = 'country,unit_price\nFrance,0.1\nSpain,5\nFrance,0.2\n';
const SUMS = [
  { metric: 'sales', key: ['France'], window: null, value: '0.3' },
  { metric: 'sales', key: ['Spain'], window: null, value: '5' },
];
const plain = (metric = "of: 'unit_price', by: 'country'", rest = '') =>
  `export default { ${rest} metrics: { sales: { type: 'sum', ${metric} } } };`;

/** Runs with `files` in a folder of their own. An argument names one of them by `@name`. */
async function run(files, args = ['@p.mjs', '@in.csv', '--json'], options = {}) {
  const at = folderWith({ 'p.mjs': plain(), 'in.csv': ORDERS, ...files });
  const result = await shardtally(['run', ...args.map((arg) => arg.replace(/@(.*)/, (_, name) => at(name)))], options);
  const notes = result.stderr.replaceAll(`${at()}/`, '').trimEnd().split('\n');
  return {
    ...result,
    notes,
    get rows() {
      return jsonLines(result.stdout);
    },
    get summary() {
      return JSON.parse(notes.at(-1));
    },
  };
}

test('prints rows, and a summary last on standard error', async () => {
  const json = await run({});
  expect([json.status, json.rows]).toEqual([0, SUMS]);
  expect(json.summary).toMatchObject({ events: 3, counted: 3, duplicates: 0, parked: 0, batches: 1, replays: 0 });
  expect(json.summary.writeUnits).toBeGreaterThan(0);

  const table = await run({}, ['@p.mjs', '@in.csv']);
  expect(table.stdout).toBe('key     sales\nFrance    0.3\nSpain       5\n');
  expect(table.notes).toEqual([expect.stringMatching(/^3 events: 3 counted, 0 duplicates, 0 parked; 1 batch, /)]);
});

test.each([[[]], [['--json']]])('says how much was late, before the summary (%j)', async (flags) => {
  const files = {
    'p.mjs': plain("of: 'n', window: '1d'", "time: 'time', lateness: '1h',"),
    'in.csv': 'time,n\n2024-06-01,1\n2023-06-01,20\n2023-06-02,300\n',
  };
  const { notes, stdout } = await run(files, ['@p.mjs', '@in.csv', '--batch-size', '1', ...flags]);
  expect(notes.at(-2)).toContain('Late events add 320 to 2 rows of "sales"');
  expect(notes.at(-1)).toMatch(/2 rows have late events|"lateRows":2/);
  expect(stdout).not.toContain('Late');
});

test.each([
  [['--csv'], 'CSV and Parquet hold one metric. Choose it with --metric: sales, orders.'],
  [['--by', 'country'], '"orders" have 0. Choose with --metric. These flags fit: sales.'],
  [['--metric', 'sale'], 'no metric "sale". Metrics: sales, orders.'],
])('refuses %j before it opens a file', async (flags, said) => {
  const two = plain("of: 'unit_price', by: 'country' }, orders: { type: 'count'");
  const { status, notes } = await run({ 'p.mjs': two }, ['@p.mjs', '@absent.csv', ...flags]);
  expect([status, notes]).toEqual([2, [expect.stringContaining(said)]]);
});

test('faults change the work and not the result', async () => {
  const files = { 'in.csv': `country,unit_price\n${'France,0.1\n'.repeat(300)}` };
  const flags = '--json --shards 3 --batch-size 10 --faults 0.6 --seed 4'.split(' ');
  const { rows, summary } = await run(files, ['@p.mjs', '@in.csv', ...flags]);
  expect(rows).toEqual([{ ...SUMS[0], value: '30' }]);
  expect(summary.replays).toBeGreaterThan(0);
});

test('reads several files, gzip and standard input as one input', async () => {
  const files = { 'day=1/a.gz': gzipSync('[{"country":"Spain","unit_price":12345678901234567890}]') };
  const input = '{"country":"France","unit_price":1}\n';
  const { rows } = await run(files, ['@p.mjs', '@in.csv', '@day=1/a.gz', '-', '--json'], { input });
  expect(rows.map((row) => row.value)).toEqual(['1.3', '12345678901234567895']);
});

test('reads a folder, and files of the same months make nothing late in either order', async () => {
  const files = {
    'p.mjs': plain("of: 'n', window: '1d'", "time: 'time', lateness: '1h',"),
    'in/eu.csv': 'time,n\n2024-05-01,1\n2024-06-01,20\n',
    'in/more/us.csv': 'N;Time\n300;2024-05-01\n4000;2024-06-01\n',
    'in/_SUCCESS': 'done, at last\n1,2\n',
  };
  for (const paths of [['@in'], ['@in/more/us.csv', '@in/eu.csv']]) {
    const { rows } = await run(files, ['@p.mjs', ...paths, '--json', '--batch-size', '1']);
    expect(rows.map(({ value, final, late }) => [value, final, late])).toEqual([
      ['301', true, undefined],
      ['4020', true, undefined],
    ]);
  }
});

describe('a header in other letters', () => {
  const strict = `import { definePipeline } from 'shardtally';
    import * as z from 'zod';
    const schema = z.strictObject({ country: z.string(), unitPrice: z.string() });
    export default definePipeline({ name: 's', schema, metrics: { sales: { type: 'sum', of: 'unitPrice', by: 'country' as const } } });`;
  test.each([
    ['names', plain()],
    ['functions', plain("of: (e) => e['unit_price'], by: ({ country }) => country")],
    ['an imported function', `import { price } from './price.js';${plain('of: price, by: (e) => e.Country')}`],
    ['the header itself', plain("of: 'Unit Price', by: (e) => e[['COUN', 'TRY'].join('')]")],
    ['a strict schema', strict],
  ])('serves a pipeline that reads by %s', async (_, pipeline) => {
    const files = {
      'p.ts': pipeline,
      'price.js': 'export const price = (row) => row.UnitPrice;',
      'in.csv': ORDERS.replace('country,unit_price', ' COUNTRY ,Unit Price'),
    };
    expect((await run(files, ['@p.ts', '@in.csv', '--json'])).rows).toEqual(SUMS);
  });

  test('is never taken for another column that has the exact name', async () => {
    const files = { 'in.csv': 'country,Unit Price,unit_price\nSpain,9,5\n' };
    expect((await run(files)).rows).toEqual([SUMS[1]]);
  });
});

describe('a bad row', () => {
  test('is parked and named by its line, whoever refuses it', async () => {
    const { status, rows, notes, summary } = await run({ 'in.csv': `Orders\n${ORDERS}\n{}\nItaly,lots\n` });
    expect([status, rows]).toEqual([0, SUMS]);
    expect(notes.slice(1, -1)).toEqual([
      'in.csv, line 7: parked: it has 1 field where the header has 2',
      expect.stringMatching(/^in.csv, line 8: parked: .*"lots" is not a number/),
    ]);
    expect(summary).toMatchObject({ events: 5, counted: 3, parked: 2 });
  });

  test('in every line fails the run, and only the first are listed', async () => {
    const { status, notes } = await run({ 'in.jsonl': '{oops\n'.repeat(50) }, ['@p.mjs', '@in.jsonl', '--shards', '4']);
    expect(status).toBe(1);
    expect(notes.slice(0, 20).map((line) => Number(/line (\d+)/.exec(line)[1]) - 1)).toEqual([...Array(20).keys()]);
    expect(notes[20]).toBe('30 more are parked.');
  });

  test('is parked by a source with its own decoder too, which gets the other lines as they are', async () => {
    const decode = "decode: (bytes) => ({ country: String(bytes).split(' ')[0], unit_price: 5 }),";
    const files = { 'p.mjs': plain(undefined, decode), 'in.csv': Buffer.from('Spain x,y\n\x81\n', 'latin1') };
    expect(await run(files)).toMatchObject({ rows: [SUMS[1]], summary: { counted: 1, parked: 1 } });
  });
});

test('points out keys that only look alike, and a key that is always null', async () => {
  const twins = await run({ 'in.csv': 'country,unit_price\nNew Zealand,1\nNew\u00a0Zealand,1\n' });
  expect(twins.notes[0]).toContain('counts "New Zealand" and "New\\u{a0}Zealand" apart');
  const cases = await run({ 'in.csv': 'country,unit_price\nSpain,1\nSPAIN,1\n' });
  expect(cases.notes[0]).toContain('counts "SPAIN" and "Spain" apart');
  const nulls = await run({ 'p.mjs': plain("of: 'unit_price', by: (e) => e.contry") });
  expect(nulls.notes[0]).toContain('has null in every key');
});

test('NAME=FILE feeds a source', async () => {
  const pipeline = `export default { sources: { orders: {}, places: {} },
    joins: { placed: { left: { from: 'orders', key: 'country' }, right: { from: 'places', key: 'name' } } },
    metrics: { sales: { from: 'placed', type: 'sum', of: 'left.unit_price', by: 'right.coast' } } };`;
  const files = { 'p.mjs': pipeline, 'places.csv': 'Name,Coast\nFrance,west\nSpain,west\n' };
  const { rows } = await run(files, ['@p.mjs', 'orders=@in.csv', 'places=@places.csv', '--json']);
  expect(rows).toEqual([{ ...SUMS[0], key: ['west'], value: '5.3' }]);
  expect((await run(files)).notes).toEqual([expect.stringMatching(/say which source .* Sources: orders, places/)]);
});

describe('--lookup', () => {
  const looking = (key, by) =>
    plain(`of: 'unit_price', by: ${by}`, `lookups: { place: { key: ${key}, queue: true } },`);
  const args = ['@p.mjs', '@in.csv', '--json', '--lookup', 'place=@places'];

  test.each([
    ['a table', "'country'", 'Country;Capital\nFrance;Paris\n'],
    ['a JSON array', "'country'", '[{"country":"France","capital":"Paris"}]'],
    ['JSON Lines', "'country'", '{"country":"France","capital":"Paris"}\n{"capital":"Rome","country":"Italy"}\n'],
    ['a JSON object', "'country'", '{\n  "France": { "capital": "Paris" }\n}'],
    ['a table, for a list key', "['country', () => 'x']", 'country,kind,capital\nFrance,y,Vichy\nFrance,x,Paris\n'],
  ])('answers from %s', async (_, key, places) => {
    const { rows } = await run({ 'p.mjs': looking(key, '(e, c) => c.lookups.place?.capital'), places }, args);
    expect(Object.fromEntries(rows.map((row) => [row.key[0], row.value]))).toEqual({ Paris: '0.3', null: '5' });
  });

  test.each([
    ['country,capital\nFrance,Paris\nFrance,Vichy\n', 'lines 2 and 3 both answer the key "France"'],
    ['country,capital\nFrance,Paris\nSpain\n', 'line 3: it has 1 field'],
  ])('refuses %j', async (places, message) => {
    const { status, stdout, stderr } = await run({ 'p.mjs': looking("'country'", "'country'"), places }, args);
    expect([status, stdout, stderr]).toEqual([2, '', expect.stringContaining(message)]);
  });
});

test('every window is final at the end, and onFinal is called only with --hooks', async () => {
  const hook = "time: 't', lateness: '1m', onFinal: (rows) => process.stdout.write('told ' + rows[0]?.value + '\\n'),";
  const files = { 'p.mjs': plain("of: 'n', window: '1h'", hook), 'in.csv': 't,n\n2020-01-01T08:30Z,4\n' };
  const quiet = await run(files);
  expect(quiet.rows).toEqual([
    { metric: 'sales', key: [], window: '2020-01-01T08:00:00.000Z', value: '4', final: true },
  ]);
  expect(quiet.stderr).not.toContain('told');
  const told = await run(files, ['@p.mjs', '@in.csv', '--json', '--hooks']);
  expect([told.rows, told.notes[0]]).toEqual([quiet.rows, 'told 4']);
});

test.each([
  [
    { 'p.mjs': plain("of: 'amout'") },
    [],
    'p.mjs: metric "sales" reads the field "amout", which no event has. Fields: country, unit_price.',
  ],
  [{ 'p.mjs': plain("of: 'n', windw: '1h'") }, [], /p.mjs: .*"windw"/],
  [{ 'p.mjs': 'export const p = {};' }, [], 'p.mjs: it has no default export'],
  [{ 'p.mjs': 'export default {{' }, [], /p.mjs: Expected identifier .*p.mjs:1\)/],
  [{ 'p.mjs': "import 'not-installed-here';" }, [], /Could not resolve "not-installed-here".*Install it/],
  [{ 'p.mjs': "throw new Error('no\\nPRICES'); export default {};" }, [], 'p.mjs: no PRICES'],
  [{ 'in.csv': 'country,unit_price\nFrance,"1,234"\n' }, [], /in.csv, line 2: "1,234" .* --decimal/],
  [{ 'b.csv': 'land,unit_price\nPeru,1\n' }, ['@b.csv'], 'b.csv has no column "country", which the pipeline reads'],
  [{}, ['@gone.csv'], 'gone.csv: no such file.'],
  [{}, ['other=@in.csv'], 'no source "other"'],
  [{}, ['-', '-'], 'only once'],
  [{}, ['--faults', '30'], 'from 0 to 1'],
  [{}, ['--shards', '0'], 'from 1 to'],
  [{}, ['--lookup', 'x=@in.csv'], 'no lookup "x"'],
])('%j with %j is wrong usage, in one line', async (files, extra, message) => {
  const { status, stdout, notes } = await run(files, ['@p.mjs', '@in.csv', '--json', ...extra]);
  expect([status, stdout, notes.length]).toEqual([2, '', 1]);
  expect(notes[0]).toMatch(message);
});

test.each([
  ['$5', '€7', /b.csv, line 2: "€7" .* another currency than "\$5" in .*in.csv/],
  ['1.234,50', '1.234', /b.csv, line 2: "1.234" .*in.csv has decimal commas. Give --decimal/],
  ['03.25.2024', '03.04.2024', /b.csv, line 2: .*in.csv has the month first. Give --date-order/],
])('one file with %s and another with %s stop the run', async (one, another, message) => {
  const table = (price) => `country\tunit_price\nPeru\t${price}\n`;
  const files = { 'in.csv': table(one), 'b.csv': table(another) };
  const { status, stderr } = await run(files, ['@p.mjs', '@in.csv', '@b.csv']);
  expect(status).toBe(2);
  expect(stderr).toMatch(message);
});

test('shows progress in a terminal only', async () => {
  expect((await run({}, undefined, { tty: true })).stderr).toContain('\x1b[');
  expect((await run({})).stderr).not.toContain('\x1b');
});
