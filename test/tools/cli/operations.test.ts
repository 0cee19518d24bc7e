import { describe, expect, it, vi } from 'vitest';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { createWorld, numbered } from '../../world.ts';
import { against } from './deployed-world.ts';
import { jsonLines } from './shell.ts';

vi.mock('../../../lib/tools/cli/deployment.ts');
vi.mock('../../../lib/tools/cli/deployed-check.ts');

const OTHER = { shard: 'shardId-000000000001' };
const HOUR = 3_600_000;
const strict = { metrics: { events: { type: 'count' }, total: { type: 'sum', of: 'n' } } };
const lenient = { metrics: { ...strict.metrics, total: { type: 'sum', of: (event) => Number.parseInt(event.n, 10) } } };
const json = async (...call) => JSON.parse((await against(call[0], [...call[1], '--json'], call[2])).stdout);

describe('status', () => {
  it('says that a pipeline has not run, and whether it is paused', async () => {
    expect((await against(createWorld(), ['status'])).stdout).toMatch(/has not been switched on/);
    expect((await against(createWorld(), ['status'], { paused: true })).stdout).toMatch(/paused, and has never run/);
  });

  it('shows lag, open batches, parked events, and the lane that holds the watermark back', async () => {
    const hourly = { time: 'time', lateness: '1m', metrics: { events: { type: 'count', window: '1h' } } };
    const world = createWorld(hourly, { shards: 2 });
    await world.feed([{ time: '2024-12-31T12:01:00Z' }, {}]);
    await world.feed([{ time: '2024-12-31T10:01:00Z' }], OTHER);
    await world.sweep();
    await world.defer(world.put([{ time: '2024-12-31T14:00:00Z' }], OTHER), OTHER);
    world.put([{}]);
    world.clock.advance(1.5 * HOUR);

    const { stdout, status } = await against(world, ['status'], { stuck: true });
    expect(status).toBe(0);
    expect(stdout).toMatch(/^shardId-000000000000@\S+ +1\.5h +1 +0 +0 +1 +0 +2024-12-31T12:00:00.000Z$/m);
    expect(stdout).toMatch(/^shardId-000000000001@\S+ +0s +1 +0 +1 +0 +0 +2024-12-31T10:00:00.000Z$/m);
    expect(stdout).toMatch(/end by 2024-12-31T10:00:00.000Z are final.* by shardId-000000000001.* 1 batch in replay/);
    expect(stdout).toContain('1 event is parked. See "shardtally parked --stack Sales".');
    expect(stdout).toContain('1 batch is open');
    expect(await json(world, ['status'], { stuck: true })).toMatchObject({
      name: 'sales',
      paused: false,
      parked: 1,
      heldBy: expect.stringContaining(OTHER.shard),
    });
  });

  it('lists a sink, with the keys that it has set aside', async () => {
    const metrics = { used: { type: 'count', by: 'who', window: '1h' } };
    const send = ({ key }) => (key[0] === 'ann' ? undefined : Promise.reject(new Error('no such customer')));
    const world = createWorld({ time: 'time', lateness: '1m', metrics, sinks: { stripe: { metric: 'used', send } } });
    await world.feed(['ann', 'bob', 'cy'].map((who) => ({ time: '2024-12-31T10:00Z', who })));
    await world.feed([{ time: '2024-12-31T12:00Z', who: 'ann' }]);
    await world.sweep();
    const { stdout } = await against(world, ['status']);
    expect(stdout).toMatch(/^sink stripe +0 /m);
    expect(stdout).toMatch(/^2 keys are set aside by sink stripe.* next try is due at 2025-01-01T00:0\S+Z\.$/m);
  });

  it('says how many of the latest events had no value for each metric', async () => {
    const world = createWorld({
      id: 'id',
      metrics: { ...strict.metrics, big: { type: 'sum', of: 'n', where: ({ id }) => id > 3 } },
    });
    await world.feed([{ id: 1, n: 0 }, { id: 2 }, { id: 2 }, { id: 9, n: 'parked' }]);
    await world.feed([
      { id: 3, n: null },
      { id: 4, n: '' },
      { id: 5, n: 5 },
    ]);
    expect((await json(world, ['status'])).recent).toEqual([
      { metric: 'events', events: 5, withoutValue: 0 },
      { metric: 'total', events: 5, withoutValue: 3 },
      { metric: 'big', events: 5, withoutValue: 1 },
    ]);
    expect((await against(world, ['status'])).stdout).toMatch(/^total .* 3 of the latest 5 events$/m);
  });

  it('says since when each series has run, and what was lost', async () => {
    const world = createWorld({ metrics: { events: { type: 'count' } } });
    const records = world.put(numbered(1, 3));
    await world.defer(records);
    world.clock.advance(2 * HOUR);
    world.deploy({ metrics: { events: { type: 'count', window: { size: '90m', every: '30m' } } } });
    world.stream.trim('shardId-000000000000', records[2].sequence);
    await world.runReplays();

    const { stdout } = await against(world, ['status']);
    expect(stdout).toMatch(/^events +count +none +\S+ +2025-01-01T00:00:\S+ +ended$/m);
    expect(stdout).toMatch(/^events +count +90m every 30m +\S+ +2025-01-01T02:00:\S+ +current$/m);
    expect(stdout).toContain('has lost 3 records');
    expect(stdout).toContain('No watermark');
  });
});

describe('batches', () => {
  it('lists what became of each, and narrows to a lane, the latest or the open ones', async () => {
    const world = createWorld(strict, { shards: 2 });
    await world.feed([...numbered(1, 2), 'bad']);
    world.clock.advance(1000);
    await world.defer(world.put(numbered(3, 6)));
    await world.runReplays();
    world.clock.advance(1000);
    await world.defer(world.put(numbered(7, 7), OTHER), OTHER);
    const states = async (...flags) =>
      jsonLines((await against(world, ['batches', '--json', ...flags])).stdout).map(({ state }) => state);

    expect(await states()).toEqual(['committed', 'replayed', 'deferred']);
    expect(await states('--open')).toEqual(['deferred']);
    expect(await states('--lane', 'shardId-000000000000', '--limit', '1')).toEqual(['replayed']);
    expect((await against(world, ['batches'])).stdout).toMatch(/stream +committed +\S+ +0s +3 +2 +0 +1 +0$/m);
    const wrong = await against(world, ['batches', '--lane', 'seven']);
    expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining('Lanes: shardId-000000000000@') });
  });
});

describe('parked', () => {
  it('shows each event with its reason, as text, and gives whole records as JSON', async () => {
    const world = createWorld(strict);
    await world.feed([{ n: 1 }, { n: 'two' }, '\x1b[2Jnot JSON', Uint8Array.of(0xff, 0xfe, 0x00)]);
    const { stdout, stderr } = await against(world, ['parked']);
    expect(stdout).toMatch(/"total".*"two".*\{"n":"two"\}/);
    expect(stdout).toContain('\\u001b[2Jnot JSON');
    expect(stdout).not.toContain('\x1b');
    expect(stdout).toContain('base64://4A');
    expect(stderr).toContain('3 events are parked');
    const all = jsonLines((await against(world, ['parked', '--json'])).stdout);
    expect(all.map(({ data }) => data).sort()).toEqual(['\x1b[2Jnot JSON', '//4A', '{"n":"two"}']);
  });

  it('groups all of them by cause, the commonest first, under the table or by themselves', async () => {
    const world = createWorld(strict);
    await world.feed(Array(60).fill('\x1b[2J'));
    await world.feed(Array.from({ length: 90 }, (_, at) => ({ n: `v${at}` })));
    const causes =
      /^events +cause .*\n +90 +metric "total": … is not a number.*\{"n":"v0"\}\n +60 +not valid JSON.*\\u001b\[2J\n/m;
    expect((await against(world, ['parked'])).stderr).toMatch(causes);
    const { stdout, stderr } = await against(world, ['parked', '--causes']);
    expect([stdout, stderr]).toEqual([expect.stringMatching(causes), expect.stringContaining('150 events are parked')]);
    expect(jsonLines((await against(world, ['parked', '--causes', '--json'])).stdout)).toMatchObject([
      { count: 90, samples: ['v0', 'v1', 'v2'].map((n) => ({ event: { n } })) },
      { count: 60 },
    ]);
  });

  it('says when the table is only the first of them', async () => {
    const world = createWorld(strict);
    await world.feed(Array(70).fill('bad'));
    const { stdout, stderr } = await against(world, ['parked']);
    expect(stdout.trimEnd().split('\n')).toHaveLength(51);
    expect(stderr).toContain('50 of 70');
    expect(jsonLines((await against(world, ['parked', '--json'])).stdout)).toHaveLength(70);
  });
});

describe('redrive', () => {
  it('waits, says what counted and what is parked again, and counts nothing twice', async () => {
    const world = createWorld(strict, { shards: 2 });
    // More parcels than a lane has room for at once.
    for (let n = 1; n <= 12; n++) await world.feed([{ n: 100 }, { n: `${n} units` }]);
    await world.feed(['never JSON'], OTHER);
    world.deploy(lenient);

    const first = await against(world, ['redrive']);
    expect(first).toMatchObject({
      status: 0,
      stdout: 'Redrove 13 events: 12 counted, 0 duplicates, 1 parked again.\n',
    });
    expect(await json(world, ['redrive'])).toMatchObject({ batches: 1, open: 0, counted: 0, parked: 1 });
    expect(await world.total('total')).toBe(1200 + 78);
    expect((await against(world, ['redrive', '--lane', 'shardId-000000000000'])).stdout).toBe('Nothing is parked.\n');
  });

  it('gives up on replays that do not end, and the next run waits for those', async () => {
    const world = createWorld(strict);
    await world.feed([{ n: '5 units' }]);
    world.deploy(lenient);
    const stuck = await against(world, ['redrive'], { stuck: true });
    expect(stuck).toMatchObject({ status: 1, stderr: expect.stringContaining('1 replay has not ended') });

    await world.feed([{ n: 1 }, { n: 1 }]);
    await world.defer(world.put([{ n: 1 }]));
    expect(await json(world, ['redrive'])).toMatchObject({ batches: 1, open: 0, events: 1, counted: 1 });
    expect(await world.total('total')).toBe(8);
  });
});

describe('verify', () => {
  async function counted(batches) {
    const world = createWorld(strict);
    for (let at = 0; at < batches; at++) await world.feed(numbered(at * 5 + 1, at * 5 + 5));
    return world;
  }

  it('passes a sound table, and writes nothing', async () => {
    const world = await counted(3);
    const before = structuredClone(world.store.items());
    expect(await against(world, ['verify'])).toMatchObject({
      status: 0,
      stdout:
        'Read 15 records again. The digests of 3 batches match, and the deltas of 3.\nHeld 2 rows against the journal.\nNo fault.\n',
    });
    expect(structuredClone(world.store.items())).toEqual(before);
  });

  it('says in one line what it could not check for one reason', async () => {
    const world = await counted(6);
    world.stream.trim('shardId-000000000000', world.stream.records('shardId-000000000000')[19].sequence);
    const { status, stdout } = await against(world, ['verify']);
    expect(status).toBe(0);
    expect(stdout.split('\n').slice(1)).toEqual([
      'Held 2 rows against the journal.',
      'Not checked: 4 batches. For each, Kinesis no longer has its records.',
      'No fault in what was checked.',
      '',
    ]);
    expect(await json(world, ['verify', '--no-deltas'])).toMatchObject({ ok: true, digests: 2, deltas: 0 });
  });

  it.each([
    ['other deltas', (items) => ({ bytes: items[0].bytes })],
    ['deltas of another shape', () => ({ bytes: Buffer.from('{}') })],
    ['no deltas', () => ({ bytes: undefined })],
    ['a body that is not JSON', () => ({ body: 'oops' })],
  ])('exits 1 on a journal entry with %s', async (_, change) => {
    const world = await counted(3);
    const items = world.items('journal');
    await world.store.put({ item: { ...items[1], ...change(items) }, expect: 0 });
    const { status, stdout } = await against(world, ['verify']);
    expect(status).toBe(1);
    expect(stdout).toMatch(/^FAULT \((deltas|journal)\): shardId-000000000000@/m);
  });

  it('finds a skipped range, and counts it once however often it is repaired', async () => {
    const world = await counted(1);
    world.put(numbered(6, 9));
    await world.feed(numbered(10, 10));
    const found = await against(world, ['verify']);
    expect(found.status).toBe(1);
    expect(found.stdout).toMatch(/FAULT \(gap\).* 4 records .*\n.*verify --repair --stack Sales/);

    const repaired = await against(world, ['verify', '--repair']);
    expect(repaired.status).toBe(0);
    expect(repaired.stdout).toContain('The gaps held 4 events: 4 counted');
    expect(await world.total('total')).toBe(55);
    expect(await json(world, ['verify', '--repair'])).toMatchObject({ ok: true, repaired: [], repair: { batches: 0 } });
    expect(await world.total('total')).toBe(55);
  });

  it('takes a sample and says so, and is widened by --from, --all and --repair', async () => {
    const world = await counted(1);
    world.put(numbered(6, 9));
    for (let n = 10; n < 34; n++) {
      world.clock.advance(60_000);
      await world.feed(numbered(n, n));
    }
    const { status, stdout } = await against(world, ['verify']);
    expect([status, ...stdout.split('\n')]).toEqual([
      0,
      'Read 20 records again. The digests of 20 batches match, and the deltas of 20.',
      'Held 0 rows against the journal, and 2 more against the part of it that was read.',
      'This covers what was counted from 2025-01-01T00:05:00.000Z on. Not checked: 5 batches before that. Give --from TIME or --all for more.',
      'No fault in what was checked.',
      '',
    ]);
    const gap = { ok: false, faults: [{ type: 'gap' }] };
    expect(await json(world, ['verify', '--from', '2025-01-01T00:02Z'])).toMatchObject({
      ok: true,
      deltas: 23,
      earlier: 2,
    });
    expect(await json(world, ['verify', '--from', '2025-01-01T00:01Z'])).toMatchObject({ ...gap, earlier: 1 });
    expect(await json(world, ['verify', '--all'])).toMatchObject({ ...gap, deltas: 25, earlier: 0, since: null });
    expect(await json(world, ['verify', '--repair'])).toMatchObject({ ok: true, repair: { counted: 4 } });
    expect((await against(world, ['verify', '--from', ''])).status).toBe(2);
  });

  it('does not call a repair sound while its replay has not ended', async () => {
    const world = await counted(1);
    world.put(numbered(6, 9));
    await world.feed(numbered(10, 10));
    const { status, stdout } = await against(world, ['verify', '--repair'], { stuck: true });
    expect(status).toBe(1);
    expect(stdout).toContain('1 replay has not ended');
    expect(stdout).not.toContain('No fault');
  });
});

it('shows a parked pair whose rows hold what JSON cannot', async () => {
  const world = createWorld({
    decode: () => ({ big: 7n, tags: new Set(['a']) }),
    joins: { same: { left: { key: 'big' }, right: { key: 'big' } } },
    metrics: { pairs: { type: 'sum', from: 'same', of: 'left.tags' } },
  });
  await world.feed(['x']);
  expect(jsonLines((await against(world, ['parked', '--json'])).stdout)).toMatchObject([
    { event: { left: { big: '7', tags: ['a'] } } },
  ]);
  expect((await against(world, ['parked'])).stdout).toContain('"big":"7"');
});

it('totals a range of windows by a part of the key, and refuses a bound inside a window', async () => {
  const world = createWorld({
    time: 'time',
    lateness: '1h',
    metrics: { n: { type: 'sum', of: 'n', by: ['a', 'b'], window: '1d' } },
  });
  await world.feed([1, 2, 3, 4].map((n) => ({ n, a: n, b: n % 2 ? 'odd' : 'even', time: `2020-01-0${n}` })));
  await world.sweep();
  const total = (...flags) => against(world, ['query', 'n', '--csv', '--by', '1', ...flags]);
  expect((await total('--total', '--to', '2020-01-03')).stdout).toBe(
    'key,value,late,final\neven,2,,true\nodd,1,,true\n',
  );
  expect((await total('--total', '--top', '1')).stdout).toBe('key,value,late,final\neven,6,,false\n');
  expect(await total('--total', '--to', '2020-01-03T12:00')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Give 2020-01-03T00:00:00.000Z or'),
  });
});

it('says that the rows of a metric which the pipeline has dropped are frozen', async () => {
  const world = createWorld();
  await world.feed(numbered(1, 2));
  expect((await against(world, ['query', 'events'])).stderr).toBe('');
  world.deploy({ metrics: { other: { type: 'count' } } });
  await world.sweep();
  expect(await against(world, ['query', 'events'])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('no longer has "events"'),
  });
});

it('marks rows that lack only late events, if they are asked for', async () => {
  const define = (metrics) => ({ time: 'time', lateness: '1h', metrics: { all: { type: 'count' }, ...metrics } });
  const daily = { n: { type: 'count', window: '1d' } };
  const driver = createTestDriver(define(daily), { now: '2020-01-05T12:00Z' });
  await driver.send(['01', '02', '05'].map((day) => ({ time: `2020-01-${day}T11:00Z` })));
  await driver.deploy(define({}));
  await driver.send([{ time: '2020-01-02T12:00Z' }]);
  await driver.deploy(define(daily));
  const flags = ['--step', '1d', '--from', '2020-01-01', '--to', '2020-01-03', '--with-late', '--csv'];
  const world = { ...driver.ports, ports: driver.ports };
  expect((await against(world, ['query', 'n', ...flags])).stdout).toMatch(/final,partial\n.*,false\n.*,true\n$/);
});

it('marks partial rows in every form of a query, and status says why', async () => {
  const versioned = (version) => ({
    time: 'time',
    lateness: '1m',
    metrics: { n: { type: 'count', window: '1d', version } },
  });
  const world = createWorld(versioned(1));
  await world.feed([{ time: '2020-01-01' }]);
  world.deploy(versioned(2));
  await world.feed(['01', '02', '04'].map((day) => ({ time: `2020-01-${day}` })));
  await world.sweep();
  const [first, second] = ['2020-01-01T00:00:00.000Z', '2020-01-02T00:00:00.000Z'];
  const query = (...flags) => against(world, ['query', 'n', '--to', '2020-01-03', ...flags]);

  const { stdout, stderr } = await query();
  expect(stdout).toMatch(RegExp(`final +partial\\n${first} +1 +false +true\\n${second} +1 +true +false\\n`));
  expect(stderr).toContain('Some rows of "n" are partial. "shardtally status --stack Sales" says which');
  expect((await query('--csv')).stdout).toBe(
    `window,value,late,final,partial\n${first},1,,false,true\n${second},1,,true,false\n`,
  );
  expect((await query('--csv', '--total')).stdout).toBe('value,late,final,partial\n2,,false,true\n');
  expect(jsonLines((await query('--json')).stdout).map(({ partial }) => partial)).toEqual([true, undefined]);

  expect((await against(world, ['status'])).stdout).toContain(
    `Metric "n" is partial from ${first} and before ${second}: events were counted without this series, and the archive does not have them. Nothing can fill them.`,
  );
  expect((await json(world, ['status'])).metrics[1].missing).toMatchObject([{ from: first, to: second }]);
});
