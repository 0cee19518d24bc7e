// Writes the fixtures of the present format version: npx tsx test/compatibility/write-fixtures.ts
// It refuses to replace those of a version that has them. The same code gives the same files.

import { HOUR, MINUTE } from '../../lib/define/limits/units.ts';
import { foldAndPublish } from '../../lib/engine/fold/fold.ts';
import { drop, erase } from '../../lib/engine/jobs/list.ts';
import { workOnBackfill } from '../../lib/engine/operate/backfill/worker.ts';
import { discard, discardable } from '../../lib/engine/operate/discard.ts';
import { redrive } from '../../lib/engine/operate/redrive.ts';
import { verify } from '../../lib/engine/operate/verify/verify.ts';
import { collect, dieAt, isCommit, switchOn } from '../world.ts';
import { FOLDER, leftRunning, save, saveChanges, watchReplays } from './fixture-writer.ts';
import { loadArchive, loadTable } from './fixtures.ts';
import { dieOnce, pipelineIn } from './halfway.ts';
import { definitionOf, ERASED, metering, OPENED_AFTER } from './metering.ts';
import { scene } from './scene.ts';
import { writeBilling } from './write-billing.ts';

async function writeOrders(folder) {
  const { world, records, last } = await scene({ before: true }, (work) => work());
  const executions = [];
  watchReplays(world, executions);
  const batch = (from, to) => records.slice(from - 1, to);
  const die = (from, to) => world.deliver(batch(from, to), { mishap: dieAt('dieBefore', isCommit) }).catch(() => {});

  await world.deliver(last.records, last.to);
  await world.deliver(batch(1, 5));
  await world.deliver(batch(6, 10));
  await world.sweep();
  await world.deliver(batch(11, 15));
  await world.deliver(batch(18, 20));
  await verify(world.ports, { repair: true });
  await redrive(world.ports).next();
  await die(21, 25);
  await world.deliver(batch(21, 25));
  await die(26, 30);

  await save(folder, world, { executions });
}

async function writeMetering(folder) {
  const { world, between, refundRecords } = metering(definitionOf(1));
  const sweep = () => world.sweep({ foldAhead: Infinity });
  await world.deliver(between(0, 1200));
  await world.deliver(refundRecords, { source: 'refunds' });
  for (const wait of [0, HOUR + MINUTE, MINUTE]) {
    world.clock.advance(wait);
    await sweep();
  }
  const junk = await collect(discardable(world.ports, { reason: 'JSON' }));
  await world.invoke(({ table }) => discard(table, new Set(junk.map(({ id }) => id))));
  await world.invoke((runtime) => erase(runtime, { key: [ERASED] }));

  // From here on, executions are started and left running.
  const executions = [];
  world.ports.backfills = leftRunning('backfill', executions);
  world.deploy(definitionOf(2));
  await sweep();
  const old = (await world.reader.metrics()).find(({ metric }) => metric === 'old');
  await world.invoke((runtime) => drop(runtime, old.series));
  await world.invoke((runtime) => workOnBackfill(runtime, executions[0].state.tasks[0]));

  await world.defer(between(1200, 1300));
  await world.runReplays();
  world.ports.folds = leftRunning('fold', executions);
  const all = { nextLook: Infinity, deadline: Infinity, note: false };
  await world.invoke((runtime) => foldAndPublish({ ...runtime, tuning: { workerCells: 500 } }, all));
  await world.deliver(between(1300, 1350));
  watchReplays(world, executions);
  await world.deliver(between(1350, 1400), { mishap: dieAt('dieBefore', isCommit) }).catch(() => {});
  await world.deliver(between(1350, 1400));
  world.clock.advance(10 * MINUTE);
  await world.sweep();
  await save(folder, world, { executions });
}

/** The tables of earlier formats, as this one leaves them during their migration and after it. */
async function writeUpgrades() {
  const { world } = await scene({});
  world.paused = true;
  await loadTable(world, 'format-1');
  const hasJob = (type, part) => pipelineIn(world).jobs?.some((job) => job.type === type && job.at[0] >= part);
  for (const [name, isThere] of Object.entries({
    migrating: () => world.items('cursor').some(({ bytes }) => bytes),
    importing: () => hasJob('upgrade', 4),
    tidying: () => hasJob('tidy', 4),
  })) {
    await dieOnce(world, switchOn, isThere);
    saveChanges(name, world, 'format-1');
  }

  const { world: second } = metering(definitionOf(2));
  second.clock.advance(OPENED_AFTER);
  loadArchive(second, 'format-2/metering');
  await loadTable(second, 'format-2/metering');
  await second.switched();
  saveChanges('migrated', second, 'format-2/metering');
}

await writeOrders(FOLDER);
await writeMetering(`${FOLDER}/metering`);
await writeBilling();
await writeUpgrades();
