import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { MAX_KEY_LENGTH } from '../../../lib/define/limits/events.ts';
import { packKpl } from '../../../lib/define/records/kpl.ts';
import { COUNTS, createWorld, dieAt, isCommit, numbered } from '../../world.ts';

const SUMS = { metrics: { ...COUNTS.metrics, sum: { type: 'sum', of: 'n' } } };
const lines = (events) => events.map((event) => JSON.stringify(event)).join('\n');
const kpl = (payloads) => packKpl(payloads.map((data, at) => ({ partitionKey: `p${at}`, data: Buffer.from(data) })));
const keysOf = async (world) => (await world.rows('byKey')).map(({ key, value }) => `${key}=${value}`).sort();
const once = (events) => events.map(({ key }) => `${key}=1`).sort();

describe('one bad record in 100', () => {
  const schema = z.object({ key: z.string(), n: z.union([z.number(), z.string()]) });
  it.each([
    ['not JSON', Buffer.from('{"key":'), /JSON/],
    ['not UTF-8', Buffer.from([0x7b, 0x22, 0xff, 0xfe, 0x22, 0x3a, 0x31, 0x7d]), /UTF-8/],
    ['empty', Buffer.alloc(0), /empty/],
    ['failing the schema', Buffer.from('{"key":7,"n":1}'), /fails the schema: key: /],
    ['not a number', Buffer.from('{"key":"a","n":"ten"}'), /metric "sum".*ten/],
    ['nested 100,000 deep', Buffer.from(`{"a":${'['.repeat(1e5)}${']'.repeat(1e5)}}`), /nest|deep/],
    ['1e999999999', Buffer.from('{"key":"a","n":1e999999999}'), /digits/],
    ['a gzip bomb', Buffer.concat(Array(1024).fill(gzipSync(Buffer.alloc(1 << 20, 32)))), /unzip/],
    [
      'with too long a key',
      Buffer.from(JSON.stringify({ key: 'x'.repeat(MAX_KEY_LENGTH + 1), n: 1 })),
      /over the limit/,
    ],
  ])('%s is parked with its payload and reason, and adds to no metric', async (_, data, reason) => {
    const world = createWorld({ ...SUMS, schema });
    await world.feed([...numbered(1, 50), data, ...numbered(51, 99)]);
    expect([await world.total(), await world.total('sum'), world.replays.waiting()]).toEqual([99, 4950, []]);
    const [parked, ...others] = await world.parked();
    expect([Buffer.from(parked.data, parked.encoding).equals(data), others]).toEqual([true, []]);
    expect(parked.reason).toMatch(reason);
    expect(JSON.stringify(world.reports)).not.toContain(parked.reason);
  });
});

it('counts every good user record of plain and KPL records once, and parks an aggregate with a bad checksum', async () => {
  const world = createWorld({
    metrics: { byKey: { type: 'count', by: (event, { partitionKey }) => event.key + partitionKey } },
  });
  const bad = Buffer.from(kpl(['{"key":"x"}']));
  bad[bad.length - 1] ^= 1;
  await world.feed([{ key: 'a' }, kpl(['{"key":"b"}', gzipSync('{"key":"c"}')]), bad]);
  expect(await keysOf(world)).toEqual(['a=1', 'bp0=1', 'cp1=1']);
  expect(await world.parked()).toMatchObject([
    { position: [null, null], reason: expect.stringMatching(/checksum|MD5/) },
  ]);
});

it('ignores a CloudWatch Logs control message', async () => {
  const world = createWorld();
  const message = {
    messageType: 'CONTROL_MESSAGE',
    owner: 'CloudwatchLogs',
    logGroup: '',
    logStream: '',
    subscriptionFilters: [],
  };
  await world.feed([
    gzipSync(JSON.stringify({ ...message, logEvents: [{ id: '', timestamp: 1, message: 'CWL CONTROL MESSAGE' }] })),
  ]);
  expect([await world.total(), await world.parked(), (await world.cursor()).commits]).toEqual([0, [], 1]);
});

describe('a redrive', () => {
  const events = numbered(1, 100);
  const failingOn = (...bad) => ({
    metrics: { ...COUNTS.metrics, sum: { type: 'sum', of: ({ n }) => (bad.includes(n) ? 'bad' : n) } },
  });

  it.each([
    ['JSON Lines', lines(events)],
    ['a KPL aggregate', kpl(events.map((event) => JSON.stringify(event)))],
  ])('counts the one bad event of 100 in %s once, though it is run twice', async (_, record) => {
    const world = createWorld(failingOn(42));
    await world.feed([record]);
    expect([await world.total(), await world.parked()]).toMatchObject([99, [{ event: { n: 42 } }]]);
    world.deploy(failingOn());
    await world.redrive();
    await world.redrive();
    expect([await keysOf(world), await world.total('sum'), await world.parked()]).toEqual([once(events), 5050, []]);
  });

  it('parks again what still fails, and only that', async () => {
    const world = createWorld(failingOn(1, 2, 3));
    await world.feed([lines(events)]);
    for (const bad of [[2, 3], [2, 3], [3], []]) {
      world.deploy(failingOn(...bad));
      await world.redrive();
      expect((await world.parked()).map(({ event }) => event.n)).toEqual(bad);
      expect([await world.total(), (await world.cursor()).parked]).toEqual([100 - bad.length, bad.length]);
    }
  });

  it('counts once when two race, and the replay dies after its commit', async () => {
    const world = createWorld(failingOn(1, 51));
    await world.feed(events.slice(0, 50));
    await world.feed(events.slice(50));
    world.deploy(failingOn());
    const { runReplays } = world;
    world.runReplays = async () => {};
    await Promise.all([world.redrive(), world.redrive()]);
    await runReplays(dieAt('dieAfter', isCommit));
    expect(await keysOf(world)).toEqual(once(events));
  });

  it('counts a record that a new decoder can read', async () => {
    const world = createWorld();
    await world.feed(['a;b', kpl(['{"key":"c"}', 'd;e'])]);
    world.deploy({
      ...COUNTS,
      decode: (bytes) =>
        String(bytes)
          .split(';')
          .map((key) => ({ key })),
    });
    await world.redrive();
    expect([await keysOf(world), await world.parked()]).toEqual([['a=1', 'b=1', 'c=1', 'd=1', 'e=1'], []]);
  });

  it('leaves parked a partly counted record whose events a new decoder numbers differently', async () => {
    const world = createWorld(failingOn(2));
    await world.feed([lines(numbered(1, 3))]);
    world.deploy({
      ...failingOn(),
      decode: (bytes) =>
        String(bytes)
          .split('\n')
          .slice(1)
          .map((line) => JSON.parse(line)),
    });
    await world.redrive();
    expect([await world.total(), await world.parked()]).toMatchObject([
      2,
      [{ reason: expect.stringContaining('another number') }],
    ]);
    world.deploy(failingOn());
    await world.redrive();
    expect(await keysOf(world)).toEqual(once(numbered(1, 3)));
  });

  const decoding = (change) => ({
    ...failingOn(),
    decode: (bytes) =>
      change(
        String(bytes)
          .split('\n')
          .map((line) => JSON.parse(line)),
      ),
  });
  const mended = (events) => events.map((event) => (event.n === 1 ? { ...event, mended: true } : event));

  it.each([
    ['moves', (events) => events.toReversed()],
    ['mends and moves', (events) => mended(events).toReversed()],
  ])('leaves an event of a partly counted record parked while a new decoder %s it', async (_, change) => {
    const world = createWorld(failingOn(1));
    await world.feed([lines(numbered(1, 3))]);
    world.deploy(decoding(change));
    for (const _ of [1, 2]) await world.redrive();
    expect([await world.total(), await world.parked()]).toMatchObject([
      2,
      [{ reason: expect.stringContaining('another order') }],
    ]);
    world.deploy(decoding(mended));
    await world.redrive();
    expect(await keysOf(world)).toEqual(once(numbered(1, 3)));
  });

  it('counts an event that a new decoder makes the same as its neighbour', async () => {
    const world = createWorld(failingOn(1));
    await world.feed([lines(numbered(1, 3))]);
    world.deploy(decoding((events) => events.with(0, events[1])));
    await world.redrive();
    expect([await world.total(), await world.parked()]).toEqual([3, []]);
  });
});

describe('what kills the process', () => {
  /** Feeds one batch through a pipeline that dies whenever `kills` says so, and runs its replay. */
  async function killed(records, kills, decode) {
    const kill = () => {
      world.running.dead = true;
    };
    const where = (event) => !kills(event, world.running) || kill();
    const world = createWorld({
      decode: decode && ((bytes) => decode(bytes, kill)),
      metrics: { ...COUNTS.metrics, victim: { type: 'count', where } },
    });
    const batch = world.put(records);
    await expect(world.deliver(batch)).rejects.toThrow('killed');
    await world.deliver(batch);
    await world.runReplays();
    return world;
  }
  const parkedOf = async (world) => (await world.parked()).map(({ event, data }) => event?.n ?? data);

  it('is parked, its neighbours count, and a redrive does not hang on it', async () => {
    const world = await killed(numbered(1, 1000), ({ n }) => n === 617 || n === 3);
    expect([await world.total(), await parkedOf(world)]).toEqual([998, [3, 617]]);
    await world.redrive();
    expect([await world.total(), await parkedOf(world), (await world.cursor()).deferred]).toEqual([998, [3, 617], []]);
    world.deploy(COUNTS);
    await world.redrive();
    expect(await keysOf(world)).toEqual(once(numbered(1, 1000)));
  });

  it('is found within a record of many events', async () => {
    const world = await killed([lines(numbered(1, 100)), lines(numbered(101, 200))], ({ n }) => n === 142);
    expect([await world.total(), await parkedOf(world)]).toEqual([199, [142]]);
    await world.redrive();
    world.deploy(COUNTS);
    await world.redrive();
    expect(await keysOf(world)).toEqual(once(numbered(1, 200)));
  });

  it('is parked whole if it kills the decoder', async () => {
    const decode = (bytes, kill) => (String(bytes) === 'boom' ? kill() : JSON.parse(bytes));
    const world = await killed([...numbered(1, 5), 'boom'], () => false, decode);
    expect([await world.total(), await parkedOf(world)]).toEqual([5, ['boom']]);
  });

  it('is searched for in a bounded number of probes, and nothing is lost when they run out', async () => {
    const world = await killed(numbered(1, 1000), ({ n }) => n % 10 === 0);
    const parked = await world.parked();
    expect(parked.length).toBeGreaterThan(100);
    expect((await world.total()) + parked.length).toBe(1000);
    expect(world.reports.filter(({ type }) => type === 'retrying').length).toBeLessThan(150);
  });

  it('parks the later half if each half plans and the whole does not', async () => {
    const seen = new WeakMap();
    const world = await killed(
      numbered(1, 100),
      (_, process) => seen.set(process, (seen.get(process) ?? 0) + 1).get(process) > 60,
    );
    expect([await keysOf(world), (await world.parked()).length]).toEqual([once(numbered(1, 50)), 50]);
    await world.redrive();
    expect(await world.total()).toBe(100);
  });
});

it.each([true, false])('keeps odd keys apart, and reads each back as written (folded: %s)', async (folded) => {
  const world = createWorld(
    { metrics: { one: { type: 'count', by: 'a' }, two: { type: 'count', by: ['a', 'b'] } } },
    { folding: folded },
  );
  const long = 'x'.repeat(5000);
  const odd = [
    'constructor',
    '__proto__',
    '',
    null,
    'null',
    '!',
    'a#b',
    'a',
    "a'23b",
    '😀',
    '\ud83d',
    '\0',
    long,
    `${long}y`,
    'é'.repeat(5000),
  ];
  const pairs = [...odd.map((a) => [a, 'b']), ['a#b', ''], ['a', '#b'], ['', 'a#b'], ['a', null], [null, 'a']];
  await world.feed(pairs.flatMap(([a, b], at) => Array(at + 1).fill({ a, b })));
  for (const [at, key] of pairs.entries()) {
    expect(await world.reader.get('two', { key })).toEqual({ metric: 'two', key, window: null, value: String(at + 1) });
  }
  expect(new Set((await world.rows('one')).map(({ key }) => key[0]))).toEqual(new Set(odd));
  expect((await world.rows('two', { prefix: ['a'] })).map(({ key }) => key[1])).toEqual([null, '#b', 'b']);
});

it('adds past 2^53, ten times 0.1, and a 20-digit integer exactly, over batches', async () => {
  const world = createWorld({ metrics: { sum: { type: 'sum', of: 'n', by: 'key' } } });
  for (let times = 0; times < 10; times++) {
    await world.feed([
      '{"key":"big","n":9007199254740991}',
      '{"key":"long","n":12345678901234567891}',
      '{"key":"tenth","n":0.1}',
    ]);
  }
  expect((await world.rows('sum')).map(({ value }) => value)).toEqual([
    '90071992547409910',
    '123456789012345678910',
    '1',
  ]);
});
