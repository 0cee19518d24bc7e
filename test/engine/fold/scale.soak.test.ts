import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { HOUR, NOON } from '../../day.ts';
import { Scheduler } from '../../harness/scheduler.ts';
import { createWorld, numbered } from '../../world.ts';

test('10,000 events, each in 100 overlapping windows, do not hold ingest up', { timeout: 120_000 }, async () => {
  const clock = new Scheduler({ now: Date.parse(NOON) });
  const window = { size: '100h', every: '1h' };
  const world = createWorld({ metrics: { events: { type: 'count', by: 'key', window } } }, { clock });
  await clock.run(world.sweep());
  let calls = 0;
  const start = clock.now();
  await clock.run(world.feed(numbered(1, 10_000), { mishap: () => void calls++ }));

  // It waits for no fold, and makes a few calls for each of its batches.
  expect(clock.now() - start).toBeLessThan(1000);
  expect(calls).toBeLessThan(25);
  expect([await world.cursor(), world.items('page')]).toMatchObject([{ cells: 1_000_000 }, []]);
  const row = await clock.run(world.reader.get('events', { key: 'k617', window: Date.parse(NOON) - 50 * HOUR }));
  expect(row).toMatchObject({ value: '1' });
});

test('32 lanes with 480,000 unfolded cells are folded in bounded memory', { timeout: 240_000 }, async () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  const live = () => {
    collectGarbage();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return (heapUsed + arrayBuffers) / 2 ** 20;
  };
  const world = createWorld({ metrics: { events: { type: 'count', by: 'key' } } }, { shards: 32 });
  for (const [lane, shard] of world.stream.openShards().entries()) {
    const records = world.put(numbered(lane * 15_000 + 1, (lane + 1) * 15_000), { shard });
    for (const from of [0, 7500]) await world.deliver(records.slice(from, from + 7500), { shard });
    world.stream.trim(shard, records.at(-1).sequence);
  }
  const before = live();
  let [calls, most] = [0, 0];
  await world.fold(() => {
    if (calls++ % 20 === 0) most = Math.max(most, live() - before);
  });
  expect(most).toBeLessThan(150);
  expect(world.reports.filter(({ type }) => type === 'folded')).toMatchObject([{ cells: 480_000 }]);
});
