// Plays the story of billing.ts, and saves it: at rest with open work, and then in the middle of each long task.

import assert from 'node:assert';
import { MINUTE } from '../../lib/define/limits/units.ts';
import { switchTo } from '../../lib/engine/deploy/switch.ts';
import { follow } from '../../lib/engine/follow/followers.ts';
import { drop, erase, voidEvents, workOnJobs } from '../../lib/engine/jobs/list.ts';
import { voidStep } from '../../lib/engine/jobs/void/void.ts';
import { changeSeries } from '../../lib/engine/log/pipeline-item.ts';
import { workOnBackfill } from '../../lib/engine/operate/backfill/worker.ts';
import { redrive } from '../../lib/engine/operate/redrive.ts';
import { restore } from '../../lib/engine/operate/snapshot/restore.ts';
import { sweep } from '../../lib/engine/operate/sweep/sweep.ts';
import { replay } from '../../lib/engine/process/replay/replay.ts';
import { unzipJson } from '../../lib/engine/storage/chunks.ts';
import { MemoryArchive } from '../../lib/hosts/memory/archive.ts';
import { dieAt, isCommit, switchOn } from '../world.ts';
import { billing, definitionOf, hour, VOIDED } from './billing.ts';
import { FOLDER, leftRunning, save, saveChanges, watchReplays } from './fixture-writer.ts';
import { loadArchive, loadTable, snapshotOf } from './fixtures.ts';
import { dieOnce, pipelineIn } from './halfway.ts';

const BASE = `${FOLDER}/billing`;
const TIMES = { from: hour(0), to: hour(80) };

const withCode = (runtime) => ({ ...runtime, withCode: (job) => voidStep(runtime, job) });
const lastGeneration = (world) => JSON.parse(world.items('generation').at(-1).body);
const seriesOf = (world, name) => pipelineIn(world).series.find(({ metric }) => metric === name).id;

async function writeBase() {
  const [calls, executions] = [[], []];
  let isFailing = () => false;
  const hear = (hook, call) => {
    const failed = isFailing(hook, call) || undefined;
    calls.push({ hook, call, failed });
    if (failed) throw new Error('the service is down');
  };
  const { world, rounds, goTo } = billing(definitionOf(1, hear));
  const deploy = (number) => world.deploy(definitionOf(number, hear));
  const play = async (...numbers) => {
    for (const { arrivedAt, batches } of numbers.map((number) => rounds[number])) {
      goTo(arrivedAt);
      for (const batch of batches) await world.deliver(...batch);
      for (const _ of [1, 2, 3]) await world.sweep({ foldAhead: Infinity });
    }
  };

  const { archive } = world.ports;
  world.ports.archive = undefined;
  await play(0);
  world.ports.archive = archive;
  deploy(2);
  world.paused = true;
  const accepted = { any: true, ids: ['uses'] };
  await world.invoke(({ table, description }) => switchTo(table, description, { accepted, confirm: async () => {} }));
  world.paused = false;
  await play(1, 2);
  deploy(3);
  await play(3);
  await world.invoke((runtime) => drop(runtime, seriesOf(world, 'calls')));
  isFailing = (hook, { key }) => hook !== 'final' && key[0] === 'flaky';
  await play(4, 5);
  deploy(4);
  // A batch claims an ID and then parks its event, so the redrive closes that slice and claims a single ID.
  goTo(rounds[6].arrivedAt);
  const [records, to] = rounds[6].batches[1];
  await assert.rejects(world.deliver(records, { ...to, mishap: dieAt('dieBefore', isCommit) }));
  await world.deliver(records, to);
  await world.replays.drain(({ state }) =>
    world.invoke((runtime) => replay(runtime, { state: { ...state, keep: records.length - 1 } })),
  );
  await world.redrive();
  await play(6);
  await world.invoke((runtime) => erase(runtime, { field: 'customer', key: 'erased' }));
  await world.invoke((runtime) => erase(runtime, { metric: 'users', key: 'u4', member: true }));
  await world.invoke((runtime) => voidEvents(withCode(runtime), { ids: VOIDED.done, ...TIMES, reason: 'a test' }));
  world.ports.archive = new MemoryArchive();
  await assert.rejects(
    world.invoke((runtime) => voidEvents(withCode(runtime), { all: true, ...TIMES })),
    /no further/,
  );
  world.ports.archive = archive;
  await play(7);
  // As the fold marks a series with a window of some megabytes.
  await world.invoke(({ table }) => changeSeries(table, seriesOf(world, 'most'), () => ({ wide: true })));

  world.ports.backfills = leftRunning('backfill', executions);
  deploy(5);
  await play(8);
  const [first, second] = executions[0].state.tasks.toSorted((a, b) => a.lane.localeCompare(b.lane));
  await world.invoke((runtime) => workOnBackfill(runtime, first));
  const hasTrouble = () => world.items('cursor').some(({ body }) => body.includes('"trouble"'));
  await dieOnce(world, (runtime) => workOnBackfill(runtime, { ...second, died: true }), hasTrouble);

  watchReplays(world, executions);
  // One parcel has a pair, and one has a ping from the middle of a record.
  const redrives = redrive(world.ports, { force: true });
  for (const _ of [1, 2]) await redrives.next();
  const { arrivedAt, batches } = rounds[9];
  goTo(arrivedAt);
  await world.deliver(...batches[0]);
  await world.defer(...batches[1]);
  const [{ state }] = executions.slice(-1);
  const hasUnfilledOutcome = () => world.items('id').some(({ sk, version }) => sk === 'outcome' && version === 1);
  await dieOnce(world, (runtime) => replay(runtime, { state }), hasUnfilledOutcome);
  await world.defer(...batches[2]);
  const searching = executions.at(-1);
  while (searching.state.probes.length === 0)
    searching.state = await world.invoke((runtime) => replay(runtime, { state: searching.state, died: true }));
  await save(BASE, world, { executions, calls });
  return world.clock.now();
}

async function writeMidway(now) {
  const opened = async (deploy, load = loadTable) => {
    const { world, goTo } = billing(definitionOf(deploy, () => Promise.reject(new Error('the service is down'))));
    goTo(now + MINUTE);
    world.paused = true;
    loadArchive(world, BASE);
    await load(world, BASE);
    return world;
  };

  saveChanges('restored', await opened(5, ({ ports }) => restore(ports, () => snapshotOf(BASE))), BASE);

  const switching = await opened(6);
  await dieOnce(switching, switchOn, () => switching.items('run').some(({ sk }) => Number(sk) === 5));
  saveChanges('switching', switching, BASE);

  const swept = await opened(5);
  const sweeping = (runtime) => sweep(runtime, { foldAhead: Infinity });
  // The followers' runs are asked for and never come, as if they had died.
  swept.ports.followers = { request: async () => {} };
  await dieOnce(swept, sweeping, () => lastGeneration(swept).summedFrom);
  saveChanges('summing', swept, BASE);
  swept.clock.advance(10 * MINUTE);
  await swept.invoke(sweeping);
  const isInRound = () => swept.items('follower').some(({ bytes }) => unzipJson(bytes, 'a position')[1]);
  const meter = pipelineIn(swept).followers.find((name) => name.startsWith('sink#meter'));
  await dieOnce(swept, (runtime) => follow(runtime, meter), isInRound);
  saveChanges('following', swept, BASE);

  const world = await opened(5);
  for (const order of [
    (runtime) => voidEvents(runtime, { ids: VOIDED.listed, where: { late: false }, source: 'uses', ...TIMES }),
    (runtime) => erase(runtime, { field: 'customer', key: 'leaver' }),
    (runtime) => drop(runtime, seriesOf(world, 'dropped')),
  ]) {
    world.clock.advance(1);
    const { length } = pipelineIn(world).jobs;
    await dieOnce(world, order, () => pipelineIn(world).jobs.length > length);
  }
  const work = (runtime) => workOnJobs(withCode(runtime), Infinity);
  const first = () => pipelineIn(world).jobs[0];
  const pagesOf = (id) => world.items('page').filter(({ pk }) => pk.includes(id)).length;
  await dieOnce(world, work, () => first().at[1] !== '');
  saveChanges('voiding', world, BASE);
  await dieOnce(world, work, () => lastGeneration(world).job?.series === seriesOf(world, 'users'));
  saveChanges('erasing', world, BASE);
  await dieOnce(world, work, () => first().type === 'drop');
  const pages = pagesOf(first().task.id);
  await dieOnce(world, work, () => pagesOf(first().task.id) < pages);
  saveChanges('dropping', world, BASE);
}

export const writeBilling = async () => writeMidway(await writeBase());
