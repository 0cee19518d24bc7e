import { describe, expect, it, vi } from 'vitest';
import { createWorld } from '../../world.ts';
import { against } from './deployed-world.ts';
import { folderWith, jsonLines, shardtally } from './shell.ts';

vi.mock('../../../lib/tools/cli/deployment.ts');
vi.mock('../../../lib/tools/cli/deployed-check.ts');

const daily = { of: 'n', by: 'who', window: '1d' };
const metrics = {
  used: { type: 'sum', ...daily },
  peak: { type: 'max', ...daily },
  sliding: { type: 'sum', ...daily, window: { size: '2d', every: '1d' } },
};

/** The late events are not folded yet. */
async function withLastYear() {
  const world = createWorld({ time: 'time', lateness: '1h', metrics });
  await world.feed([{ time: '2024-12-31', who: 'ann', n: 5 }]);
  await world.fold();
  await world.feed([
    { time: '2023-03-01', who: 'bob', n: 1000 },
    { time: '2023-03-09', who: 'cy', n: 0.5 },
  ]);
  return world;
}

const LATE = 'Late events add 1000.5 to 2 rows of "used"';

it.each([
  [['used'], LATE],
  [['used', '--top', '1'], LATE],
  [['used', '--top', '1', '--json'], LATE],
  [['used', '--top', '1', '--csv'], LATE],
  [['used', '--top', '1', '--parquet', '@'], LATE],
  [['used', '--total', '--by', '0', '--top', '1'], LATE],
  ['used --step 1d --from 2023-03-01 --to 2023-04-01 --across max'.split(' '), LATE],
  [['used', '--total'], 'Late events add 1000.5 to 1 row of "used"'],
  [['used', '--top', '1', '--key', 'bob'], 'Late events add 1000 to 1 row of "used"'],
  [['peak', '--top', '1'], 'Late events came for 2 rows of "peak"'],
  [['sliding', '--top', '1'], 'Late events came for 4 rows of "sliding"'],
])('query %j says how much was late, beside its output', async (args, said) => {
  const named = args.map((arg) => (arg === '@' ? folderWith({})('rows.parquet') : arg));
  const { status, stdout, stderr } = await against(await withLastYear(), ['query', ...named]);
  expect([status, stdout.includes('Late')]).toEqual([0, false]);
  expect(stderr).toContain(said);
});

it.each([[['--key', 'ann']], [['--top', '1', '--from', '2024-01-01']], [['--total', '--top', '1', '--with-late']]])(
  'query %j leaves nothing out, and so says nothing',
  async (args) => {
    expect(await against(await withLastYear(), ['query', 'used', ...args])).toMatchObject({ status: 0, stderr: '' });
  },
);

it('takes no empty flag for a flag that was not given', async () => {
  const world = await withLastYear();
  const query = (flag) => against(world, ['query', 'used', '--json', flag, '']);
  for (const flag of ['--key', '--prefix']) expect(await query(flag)).toMatchObject({ status: 0, stdout: '' });
  for (const flag of ['--window', '--from', '--to', '--series'])
    expect(await query(flag)).toMatchObject({ status: 2, stdout: '' });
});

describe.each(['query', 'run'])('the totals of %s', (command) => {
  const definition = {
    time: 'time',
    lateness: '1h',
    metrics: { used: { type: 'sum', of: 'n', by: ['who', 'what'], window: '1h' }, events: { type: 'count' } },
  };
  // New York's clocks go forward on the 10th. The last event is late.
  const events = [
    { time: '2024-03-09T12:00Z', who: 'ann', what: 'a', n: 1 },
    { time: '2024-03-10T02:00Z', who: '=bob', what: 'a', n: 20 },
    { time: '2024-03-10T12:00Z', who: 'ann', what: 'b', n: 300 },
    { time: '2024-03-11T12:00Z', who: 'ann', what: 'a', n: 4000 },
    { time: '2024-03-12T12:00Z', who: 'ann', what: 'a', n: 0 },
    { time: '2024-03-09T13:00Z', who: '=bob', what: 'b', n: 50_000 },
  ];
  async function ask(flags) {
    const args = flags.replace('DAYS', '--from 2024-03-09 --to 2024-03-12').split(' ');
    if (command === 'run') {
      const at = folderWith({ 'p.mjs': `export default ${JSON.stringify(definition)}` });
      const input = JSON.stringify(events);
      return shardtally(['run', at('p.mjs'), '-', '--batch-size', '1', '--metric', 'used', ...args], { input });
    }
    const world = createWorld(definition, { folding: true });
    for (const event of events) await world.feed([event]);
    return against(world, ['query', 'used', ...args]);
  }

  it.each([
    ['--by what', 'a 4021', 'b 300'],
    ['--by what,0 --prefix =bob --with-late', 'a =bob 20', 'b =bob 50000'],
    ['--by 1 --by who --top 1', 'a ann 4001'],
    ['--top 1 --with-late', '03-09T13 =bob b 50000'],
    ['--step 1d DAYS', '03-09T00 1', '03-10T00 320', '03-11T00 4000'],
    ['--step day --time-zone America/New_York DAYS', '03-09T05 21', '03-10T05 300', '03-11T04 4000'],
    ['--total --time-zone America/New_York --from 2024-03-10 --to 2024-03-11', '300'],
    ['--time-zone America/New_York --from 2024-03-10 --to 2024-03-11', '03-10T12 ann b 300'],
    ['--step week --from 2024-03-04 --to 2024-03-18', '03-04T00 321', '03-11T00 4000'],
    ['--step day DAYS --by who --top 1 --with-late', '03-09T00 =bob 50000', '03-10T00 ann 300', '03-11T00 ann 4000'],
    ['--step day DAYS --by who --across max', '=bob 20', 'ann 4000'],
    ['--step day DAYS --across 0.5', '320'],
  ])('%s', async (flags, ...expected) => {
    const { stdout, stderr } = await ask(`${flags} --json`);
    const lines = jsonLines(stdout).map(({ window, key, value }) => [window?.slice(5, 13) ?? [], key, value].flat());
    expect(
      lines.map((line) => line.join(' ')),
      stderr,
    ).toEqual(expected);
  });

  it("show a step's window in a table and in CSV, unless they are taken across", async () => {
    const flags = '--by who --step day --from 2024-03-10 --to 2024-03-11';
    expect((await ask(flags)).stdout).toMatch(/^window +key +used +late +final\n2024-03-10T00:00:00.000Z +=bob +20 /);
    expect((await ask(`${flags} --csv`)).stdout).toMatch(/^window,key,value,late,final\n2024-03-10T\S+Z,'=bob,20,/);
    expect((await ask(`${flags} --csv --across min`)).stdout).toMatch(/^key,value,late,final\n'=bob,20,/);
  });

  it.each([
    ['--across max', '--across needs --step'],
    ['--step 1h --from 2024-03-09', '--step needs --from and --to'],
    ['--step hour DAYS', 'Give day, week, month or a duration such as 1h.'],
    ['--step 30m DAYS', '"step" splits a window of metric "used"'],
    ['--step month DAYS', '"from" is not on a boundary of "step". Give 2024-03-01T00:00:00.000Z or'],
    ['--step 1d DAYS --time-zone Asia/Tokyo', '--time-zone needs a --step of day, week or month'],
    ['--total --time-zone Asia/Tokyo --from 2024-03-09T00:00', '--time-zone needs a --step of day, week or month, or'],
    ['--total DAYS --time-zone Tokyo', '"Tokyo" is not a known time zone'],
    ['--step day DAYS --time-zone Tokyo', '"Tokyo" is not a known time zone'],
    ['--step day DAYS --across 95', 'Give min, max, avg, or a quantile such as 0.95 or p95.'],
    ['--by whom', 'It also takes their fields: "who", "what".'],
    ['--by who --limit 1', "'--limit <n>' cannot be used with option '--by <part>'"],
    ['--with-late', '--with-late needs --top or --total'],
  ])('refuse %s', async (flags, said) => {
    expect(await ask(flags)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(said) });
  });
});
