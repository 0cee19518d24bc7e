import { expect, it } from 'vitest';
import { MAX_PIPELINE_BYTES } from '../../../lib/define/limits/protocol.ts';
import { drop } from '../../../lib/engine/jobs/list.ts';
import { changePipelineItem } from '../../../lib/engine/log/pipeline-item.ts';
import { tableOf } from '../../../lib/engine/storage/table.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { ManualClock } from '../../harness/clock.ts';
import { createWorld, dieAt, switchOn } from '../../world.ts';
import { at, HOUR, START } from './billing.ts';

const COUNT = { type: 'count' };
const SUM = { type: 'sum', of: 'n' };
const hourly = (metric, since?) => ({ ...metric, window: '1h', ...(since !== undefined && { since: at(since) }) });

/** It begins at four o'clock. Each event counts 1, and no backfill or hook runs between its sweeps. */
function story(first) {
  const rows = new Map();
  const define = (usage) => ({
    time: 'time',
    lateness: '5m',
    metrics: usage ? { usage } : { other: hourly(COUNT) },
    onFinal(finals) {
      for (const { id, value } of finals) rows.set(id, Number(value));
    },
  });
  const clock = new ManualClock({ now: START + 4 * HOUR });
  const archive = new MemoryArchive();
  const world = createWorld(define(first), { clock, archive });
  const sweep = async (hours = 0) => {
    clock.advance(hours * HOUR);
    for (let round = 0; round < 5; round++) await world.sweep({ foldAhead: Infinity });
  };
  const deploy = async (...metrics) => {
    await world.switched();
    for (const definition of metrics.map(define)) {
      await world.check(definition);
      world.deploy(definition);
      await world.switched();
    }
  };
  return {
    world,
    define,
    sweep,
    use: (hour) => world.feed([{ time: at(hour), n: 1 }]),
    deploy,
    async deployWithoutArchive(metric) {
      world.ports.archive = undefined;
      await deploy(metric);
    },
    async deployWithArchive(metric) {
      world.ports.archive = archive;
      await deploy(metric);
    },
    /** So many hours pass in which no backfill gets on. */
    async stall(hours) {
      const kept = [...archive.objects];
      archive.objects.clear();
      await sweep(hours);
      for (const [name, object] of kept) archive.objects.set(name, object);
    },
    async billed() {
      await sweep(12);
      return [...rows.values()].reduce((sum, value) => sum + value, 0);
    },
  };
}

it('sends no closed window that a backfill has filled with the events of other windows', async () => {
  const { use, deploy, sweep, billed } = story({ ...SUM, window: '3h' });
  await use(4.5);
  await deploy(hourly(SUM));
  await sweep(1.5);
  await deploy(hourly(SUM, 4));
  await sweep();
  await deploy({ ...SUM, window: '3h' }, hourly(SUM, 4));
  expect(await billed()).toBe(1);
});

it('takes no window over whose backfill a rollback to other windows would stop', async () => {
  const { use, deploy, billed } = story(hourly(SUM));
  await use(4.5);
  await deploy({ ...COUNT, window: '2h' }, hourly(SUM, 0), { ...COUNT, window: '2h' });
  expect(await billed()).toBe(1);
});

it('takes no window over when a switch that died is rolled back', async () => {
  const { world, define, use, deploy, billed } = story(hourly(SUM));
  await use(4.5);
  await deploy(undefined, hourly(SUM, 0));
  world.hotswap(define(hourly(COUNT)));
  const isBegun = (method, [write]) => method === 'put' && write.item.pk === 'pipeline';
  await expect(world.invoke(switchOn, dieAt('dieAfter', isBegun))).rejects.toThrow('killed');
  await deploy(hourly(SUM, 0), undefined);
  expect(await billed()).toBe(1);
});

it('takes no window over if the deploy ends the archive', async () => {
  const { use, deployWithoutArchive, deployWithArchive, billed } = story(hourly(SUM));
  await use(5);
  await deployWithoutArchive(hourly(COUNT));
  await use(4.5);
  await deployWithArchive(hourly(SUM));
  await use(4.5);
  expect(await billed()).toBe(3);
});

it('takes no window over if a rollback would end the archive', async () => {
  const { use, deployWithoutArchive, deployWithArchive, billed } = story(hourly(SUM));
  await use(4.5);
  await deployWithoutArchive(hourly(COUNT));
  await deployWithArchive(hourly(SUM, 0));
  await deployWithoutArchive(hourly(COUNT));
  expect(await billed()).toBe(1);
});

it('takes a window back though it must share a later one', async () => {
  const { use, deploy, billed } = story(hourly(SUM, 12));
  await use(5);
  await deploy(hourly(SUM));
  await use(4.5);
  await deploy(hourly(SUM, 4));
  await use(5);
  await deploy(hourly(SUM));
  await use(4.5);
  expect(await billed()).toBe(4);
});

it('takes a window back that has closed before its backfill could end', async () => {
  const { use, deploy, stall, billed } = story(hourly(COUNT));
  await deploy(hourly(COUNT, 12), hourly(SUM));
  await use(4.5);
  await deploy(hourly(COUNT, 12));
  await stall(2);
  await deploy(hourly(SUM));
  expect(await billed()).toBe(1);
});

it('sends once an event from before "since" that two series copy', async () => {
  const { use, deploy, sweep, billed } = story(hourly(SUM, 12));
  await use(5);
  await deploy(hourly(SUM, 0), hourly(SUM, 12));
  await sweep();
  await deploy(hourly(COUNT, 0));
  await sweep();
  await deploy(undefined, hourly(SUM, 0));
  expect(await billed()).toBe(1);
});

it('refuses a deploy that adds only lacks to a full list of series', async () => {
  const { world, use, deploy } = story(hourly(SUM));
  await deploy(hourly(COUNT));
  await use(4.5);
  await changePipelineItem(tableOf(world.ports), () => ({ dropped: ['x'.repeat(MAX_PIPELINE_BYTES)] }));
  await expect(deploy({ ...hourly(COUNT), retain: '123d' })).rejects.toThrow('Drop some past series');
});

it('takes a closed window back after a series of another metric has been dropped', async () => {
  const { world, use, deploy, stall, billed } = story(undefined);
  await deploy(hourly(SUM));
  await use(4.5);
  await deploy(hourly(COUNT, 0));
  await stall(2);
  const [other] = await world.reader.metrics();
  await drop({ table: tableOf(world.ports), report() {} }, other.series);
  await deploy(hourly(SUM));
  expect(await billed()).toBe(1);
});

it('keeps a series for a rollback while its heir is being filled', async () => {
  const { world, use, deploy, stall, billed } = story(hourly(SUM));
  await use(4.5);
  await deploy(hourly(COUNT, 0));
  await stall(2);
  const [first] = await world.reader.metrics();
  await expect(drop({ table: tableOf(world.ports), report() {} }, first.series)).rejects.toThrow('has yet to get');
  await deploy(hourly(SUM));
  expect(await billed()).toBe(1);
});
