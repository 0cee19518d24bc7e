import { describe, expect, it } from 'vitest';
import { snapshotLines } from '../../../lib/engine/operate/snapshot/file.ts';
import { restore } from '../../../lib/engine/operate/snapshot/restore.ts';
import { checkRetention } from '../../../lib/engine/process/retention.ts';
import { HOUR, MINUTE } from '../../day.ts';
import { COUNTS, collect, createWorld, numbered, SHARD } from '../../world.ts';

const WEEK = 7 * 24 * HOUR;

/** Five records have counted, and ten wait, in a stream that keeps them for a day. */
async function behind() {
  const world = createWorld();
  await world.feed(numbered(1, 5));
  await world.sweep();
  world.put(numbered(6, 15));
  return world;
}

async function pause(world, hours, swept = true) {
  for (let hour = 0; hour < hours; hour++) {
    world.clock.advance(HOUR);
    if (swept) await world.sweep({ paused: true });
  }
}

/** The stream in memory trims only when it is looked at. */
function raiseRetention({ stream }) {
  stream.records(SHARD);
  stream.retention = WEEK;
}

async function resume(world) {
  world.put(numbered(16, 16));
  await world.deliver(world.stream.records(SHARD));
  return [await world.total(), (await world.sweep()).lossyLanes];
}

describe.each([
  ['runs', true],
  ['is down', false],
])('a pause of 30 hours in which the sweep %s', (_, swept) => {
  it('alarms if the retention is raised after ten records have expired', async () => {
    const world = await behind();
    await pause(world, 29, swept);
    raiseRetention(world);
    await pause(world, 1, swept);
    expect(await resume(world)).toEqual([6, 1]);
  });

  it('does not alarm if it is raised in time', async () => {
    const world = await behind();
    await pause(world, 20, swept);
    raiseRetention(world);
    await pause(world, 10, swept);
    expect(await resume(world)).toEqual([16, 0]);
  });
});

it('does not alarm by a cursor that a process read before it stood still for a day', async () => {
  const world = await behind();
  const known = await world.cursor();
  await resume(world);
  for (let hour = 0; hour < 30; hour++) {
    world.clock.advance(HOUR);
    await world.sweep();
  }
  await world.invoke((runtime) => checkRetention(runtime, known, 24 * HOUR));
  expect((await world.sweep()).lossyLanes).toBe(0);
});

it('alarms during the pause, once records have expired', async () => {
  const world = await behind();
  await pause(world, 23);
  expect(await world.sweep({ paused: true })).toMatchObject({ lossyLanes: 0 });
  await pause(world, 2);
  expect(await world.sweep({ paused: true })).toMatchObject({ lossyLanes: 1 });
});

it('does not alarm for a shard that is silent all through a pause', async () => {
  const world = createWorld();
  await world.feed(numbered(1, 5));
  await pause(world, 30);
  expect(await resume(world)).toEqual([6, 0]);
});

it('alarms for records that expire in a shard that was made during the pause', async () => {
  const world = createWorld();
  await world.feed(numbered(1, 5));
  const [child] = world.stream.split(SHARD);
  world.put(numbered(6, 15), { shard: child });
  await pause(world, 29);
  world.stream.records(child);
  raiseRetention(world);
  expect(await world.sweep()).toMatchObject({ lossyLanes: 1 });
});

it.each([
  ['too late', 29, 1],
  ['in time', 20, 0],
])('a restore after 30 hours knows that the retention was raised %s', async (_, hours, lanes) => {
  const world = createWorld();
  await world.feed(numbered(1, 5));
  await pause(world, 1, false);
  await world.sweep();
  const lines = await collect(snapshotLines(world.ports));
  world.put(numbered(6, 15));
  await pause(world, hours, false);
  raiseRetention(world);
  await pause(world, 30 - hours, false);
  const second = createWorld(COUNTS, { clock: world.clock, streams: world.ports.streams });
  expect((await restore(second.ports, () => lines)).unreachable).toHaveLength(lanes);
  expect(await second.sweep()).toMatchObject({ lossyLanes: lanes });
});

describe('a first deploy over a stream that is older than its retention', () => {
  /** The sweep has run once, and Lambda has delivered the oldest record. */
  async function begun(minutesLeft: number[]) {
    const world = createWorld();
    world.clock.advance(WEEK);
    for (const left of minutesLeft)
      world.put(numbered(1, 1), { arrivedAt: world.clock.now() - 24 * HOUR + left * MINUTE });
    await world.sweep();
    let after: string | undefined;
    const deliver = async (limit: number) => {
      const records = world.stream.records(SHARD, { after, limit });
      after = records.at(-1)?.sequence ?? after;
      await world.deliver(records);
    };
    await deliver(1);
    return { world, deliver };
  }
  const everyMinute = Array.from({ length: 100 }, (_, minute) => minute + 0.1);

  it.each([true, false])('alarms if records expire in its first hour; swept meanwhile: %s', async (swept) => {
    const { world, deliver } = await begun(everyMinute);
    for (let minute = 0; minute < 10; minute++) {
      world.clock.advance(MINUTE);
      if (swept) await world.sweep();
    }
    await deliver(100);
    expect([await world.total(), (await world.sweep()).lossyLanes]).toEqual([91, 1]);
  });

  it.each([
    ['catches up', everyMinute, 3, 100],
    ['waits for Lambda to cross a silence', [0.1, 600], 0, 1],
  ])('does not alarm while it %s', async (_, minutesLeft, perMinute, total) => {
    const { world, deliver } = await begun(minutesLeft);
    for (let minute = 0; minute < 70; minute++) {
      world.clock.advance(MINUTE);
      if (perMinute > 0) await deliver(perMinute);
      expect((await world.sweep()).lossyLanes).toBe(0);
    }
    expect(await world.total()).toBe(total);
  });

  it('does not alarm among records that Kinesis is late to trim', async () => {
    const world = createWorld(COUNTS, { retention: WEEK });
    const { createdAt } = await world.stream.describe();
    world.stream.describe = async () => ({ createdAt, retention: 24 * HOUR });
    const records = world.put(numbered(1, 2));
    world.clock.advance(25 * HOUR);
    await world.deliver(records.slice(0, 1));
    world.clock.advance(10 * MINUTE);
    await world.deliver(records.slice(1));
    expect((await world.cursor()).lostAt).toBe(null);
  });
});

describe('a restore, where Lambda skipped a record five hours before the snapshot', () => {
  async function restoredFor(hours: number, followed: boolean) {
    const world = createWorld();
    await world.feed(numbered(1, 1));
    await world.sweep();
    await world.skip(world.put(numbered(2, 2)));
    await world.feed(numbered(3, 3));
    world.clock.advance(5 * HOUR);
    await world.feed(numbered(4, 4));
    if (followed) await world.sweep().then(() => world.runReplays());
    const lines = await collect(snapshotLines(world.ports));
    const second = createWorld(COUNTS, { clock: world.clock, streams: world.ports.streams });
    second.paused = true;
    await restore(second.ports, () => lines);
    await pause(second, hours);
    second.paused = false;
    for (const record of second.stream.records(SHARD)) await second.deliver([record]);
    await second.runReplays();
    return second;
  }

  it.each([
    ['alarms if the record expires before it is unpaused', 20, false, [3, 1]],
    ['counts the record if it is unpaused in time', 18, false, [4, 0]],
    ['does not alarm if the first pipeline had counted it', 20, true, [4, 0]],
  ])('%s', async (_, hours, followed, expected) => {
    const world = await restoredFor(hours, followed);
    const found = [];
    for (let hour = 0; hour < 50; hour++) {
      found.push([await world.total(), (await world.sweep()).lossyLanes]);
      world.clock.advance(HOUR);
    }
    expect([found[0], found[10], found[49]]).toEqual([expected, expected, [expected[0], 0]]);
  });
});
