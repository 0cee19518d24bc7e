import { describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../../lib/define/limits/units.ts';
import { snapshotLines } from '../../../lib/engine/operate/snapshot/file.ts';
import { restore } from '../../../lib/engine/operate/snapshot/restore.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';
import { collect, createWorld, dieAt, isCommit } from '../../world.ts';
import { atEveryCall, dieBeforeCommit, verified } from './stage.ts';

const TIME = Date.parse('2025-01-01T00:00Z');
const OTHER = { shard: 'shardId-000000000001' };
const counting = (options) => ({ id: 'id', time: 'time', metrics: { events: { type: 'count' } }, ...options });
const eventsOf = (count, from = 0) => Array.from({ length: count }, (_, at) => ({ id: from + at, time: TIME }));
const die = (world, records, to) =>
  expect(world.deliver(records, { ...to, mishap: dieAt('dieBefore', isCommit) })).rejects.toThrow();

/** The batch claims its IDs and dies. Nothing else runs until Kinesis has trimmed it, and the lane then goes on. */
async function lose(world, events, to) {
  await die(world, world.put(events, to), to);
  world.clock.advance(2 * DAY);
  await world.feed([{ id: 'later', time: TIME }], to);
  await world.runReplays();
}

describe.each([false, true])('a claim lasts only if its event counts, with idWithTime %s', (idWithTime) => {
  test('the events of a lost batch count when they are sent again, and once', async () => {
    const world = createWorld(counting({ idWithTime }), { shards: 2 });
    await lose(world, eventsOf(10));
    expect([await world.total(), (await world.cursor()).lost]).toEqual([1, 10]);
    await world.feed(eventsOf(10), OTHER);
    await world.feed(eventsOf(10));
    expect(await world.total()).toBe(11);
  });

  test('a replay counts its events after a new decode has moved them', async () => {
    const linesFrom = (first) => (bytes) =>
      String(bytes)
        .split('\n')
        .slice(first)
        .map((id) => (id === 'header' ? {} : { id, time: TIME }));
    const world = createWorld(counting({ idWithTime, decode: linesFrom(0) }));
    await dieBeforeCommit(world, world.put(['header\na\nb\nc']));
    world.deploy(counting({ idWithTime, decode: linesFrom(1) }));
    await world.runReplays();
    expect([await world.total(), await world.parked()]).toEqual([3, []]);
  });

  test('a corrected copy counts after the replay has parked the event that claimed its ID', async () => {
    const world = createWorld(counting({ idWithTime }));
    await dieBeforeCommit(world, world.put([{ id: 'a', time: TIME, n: 'many' }]));
    const metrics = { events: { type: 'count' }, total: { type: 'sum', of: 'n' } };
    world.deploy(counting({ idWithTime, metrics }));
    await world.runReplays();
    expect(await world.parked()).toHaveLength(1);
    await world.feed([{ id: 'a', time: TIME, n: 5 }]);
    expect(await world.total('total')).toBe(5);
    world.deploy(counting({ idWithTime }));
    await world.redrive();
    expect([await world.total(), await world.parked()]).toEqual([1, []]);
  });

  test('a resend is not dropped for a batch that may yet be lost', async () => {
    const world = createWorld(counting({ idWithTime }), { shards: 2 });
    await die(world, world.put(eventsOf(10)));
    await world.feed(eventsOf(10), OTHER);
    world.clock.advance(2 * DAY);
    await world.feed([{ id: 'later', time: TIME }]);
    await world.runReplays();
    await world.sweep();
    await world.runReplays();
    expect(await world.total()).toBe(11);
  });

  test('a mishap at any call, with a resend on another shard, counts each event once', async () => {
    const runs = await atEveryCall(async (mishap) => {
      const world = createWorld(counting({ idWithTime }), { shards: 2 });
      const records = world.put(eventsOf(3));
      const died = await world.deliver(records, { mishap }).catch(() => true);
      await world.feed(eventsOf(3, 1), OTHER);
      if (died) await world.deliver(records);
      await world.runReplays();
      expect(await world.total()).toBe(4);
      expect((await verified(world)).findings).toEqual([]);
    });
    expect(runs).toBeGreaterThan(15);
  });

  test('a restore knows the IDs before its cut, and counts those that were claimed after it', async () => {
    const definition = counting({ idWithTime });
    const world = createWorld(definition);
    await world.feed(eventsOf(5));
    const after = world.put(eventsOf(10));
    const lines = [];
    for await (const line of snapshotLines(world.ports)) {
      if (line.includes('"cursor#')) await world.deliver(after);
      lines.push(line);
    }
    const second = createWorld(definition, { clock: world.clock, streams: world.ports.streams });
    await restore(second.ports, () => lines);
    expect([await world.total(), await second.total()]).toEqual([10, 5]);
    for (const record of after) await second.deliver([record]);
    expect(await second.total()).toBe(10);
  });

  test('a resend finds the row of a lost batch, and makes its pair once', async () => {
    const source = { id: 'id', time: 'time', idWithTime };
    const world = createWorld({
      sources: { a: source, b: source },
      joins: { ab: { left: { from: 'a', key: 'key' }, right: { from: 'b', key: 'key' } } },
      metrics: { pairs: { type: 'count', from: 'ab' }, lefts: { type: 'count', from: 'a', where: (e) => e.key } },
    });
    const row = { id: 'x', time: TIME, key: 'k' };
    await lose(world, [row], { source: 'a' });
    await world.feed([row], { source: 'b' });
    await world.feed([row], { source: 'a' });
    expect([await world.total('pairs'), await world.total('lefts')]).toEqual([1, 1]);
  });

  test('the IDs of the other form still count as seen after a switch, and after a switch back', async () => {
    const world = createWorld(counting({ idWithTime }));
    for (const [round, form] of [idWithTime, !idWithTime, idWithTime].entries()) {
      world.deploy(counting({ idWithTime: form }));
      await world.feed(eventsOf(5 * (round + 1)));
    }
    expect(await world.total()).toBe(15);
  });
});

test("a claim that names an event is that event's, though it was made before its stream was known to be new", async () => {
  const world = createWorld(counting());
  const [record] = world.put(eventsOf(1));
  const { lane, epoch } = await world.sweep().then(() => world.cursor());
  const body = JSON.stringify(`${lane}/${epoch - MINUTE}/${record.sequence}/0/0`);
  await world.store.put({ item: { pk: 'id#default#0#', sk: 'id', version: 0, body }, expect: 'absent' });
  await world.deliver([record]);
  expect([await world.total(), world.items('id').length]).toEqual([1, 1]);
  await world.feed(eventsOf(1));
  expect(await world.total()).toBe(1);
});

describe('idWithTime', () => {
  test('takes the same ID at another time for another event', async () => {
    const driver = createTestDriver(counting({ idWithTime: true }), { batchSize: 2 });
    await driver.send(
      [TIME, TIME + 1, new Date(TIME).toISOString(), TIME + 1, TIME + HOUR].map((time) => ({ id: 'a', time })),
    );
    await driver.finish();
    expect(driver.summary()).toMatchObject({ counted: 3, duplicates: 2 });
  });

  test('stays exact once more batches have one time than a slice can name', async () => {
    const driver = createTestDriver(counting({ idWithTime: true }), { batchSize: 1, shards: 2 });
    await driver.send(eventsOf(320));
    await driver.send(eventsOf(330).reverse());
    expect(driver.summary()).toMatchObject({ counted: 330, duplicates: 320 });
  });

  test('leaves nothing behind once idWithin and its margins have passed', async () => {
    const world = createWorld(counting({ idWithTime: true, idWithin: '1d' }));
    await world.feed(eventsOf(5));
    world.store.expire(world.clock.now() + DAY - MINUTE);
    await world.feed(eventsOf(5));
    expect(await world.total()).toBe(5);
    world.store.expire(world.clock.now() + 3 * DAY);
    expect(world.items('id')).toEqual([]);
  });

  test.each([{ id: undefined }, { time: undefined }])('is refused with %o', (without) => {
    expect(() => createTestDriver(counting({ idWithTime: true, ...without }))).toThrow('"idWithTime" needs "id"');
  });
});

test('the sweep copies a batch that stays open, so that it outlasts the retention', async () => {
  const world = createWorld();
  await world.defer(world.put(eventsOf(10)));
  world.clock.advance(10 * MINUTE);
  await world.sweep();
  world.clock.advance(2 * DAY);
  const lines = await collect(snapshotLines(world.ports));
  const second = createWorld(undefined, { clock: world.clock, streams: world.ports.streams });
  await restore(second.ports, () => lines);
  for (const each of [world, second]) {
    await each.sweep();
    await each.runReplays();
    expect([await each.total(), (await each.cursor()).lost]).toEqual([10, 0]);
  }
});
