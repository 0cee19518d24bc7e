import { restore } from '../../lib/engine/operate/snapshot/restore.ts';
import { type VerifyOptions, verify } from '../../lib/engine/operate/verify/verify.ts';
import type { Ports } from '../../lib/engine/ports/ports.ts';
import type { Item } from '../../lib/engine/ports/store.ts';
import { commitsOf, idOf, inherit } from './book.ts';
import { invoke, type Role, spawn } from './process.ts';
import { CURRENT, FIRST, type Release, SECOND_RELEASE } from './release.ts';
import { MINUTE, SECOND } from './scenario.ts';
import { watchSnapshot } from './sightings.ts';
import { createSite, invokeFunction, type Site } from './site.ts';

// What people do to a deployment while it runs. Each command is a process, and meets the same faults.

const SNAPSHOT_TRIES = 4;

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** People upgrade their own tools before the stack, or some time after it. */
export function releaseOfCommand({ world, release }: Site): Release {
  const { dice, scenario, stormy } = world;
  const old = scenario.has.fromSecond ? SECOND_RELEASE : FIRST;
  return scenario.has.upgrade && dice.chance(release === CURRENT ? (stormy ? 0.1 : 0) : stormy ? 0.8 : 1)
    ? old
    : CURRENT;
}

function command<T>(site: Site, role: Role, work: (ports: Ports, release: Release) => Promise<T>) {
  const release = role === 'verify' || role === 'restore' ? CURRENT : releaseOfCommand(site);
  const process = spawn(site, role, release);
  return invoke(process, () => work(process.ports, release));
}

export async function redriveOnce(site: Site): Promise<void> {
  await command(site, 'redrive', (ports, { redrive }) =>
    collect(redrive(ports, { wait: () => ports.clock.sleep(MINUTE) })),
  );
}

/** No one tampers with the table, so `verify` must find nothing but gaps, and those only where records were skipped. */
export async function verifyOnce(site: Site, options: { repair: boolean; deltas: boolean }): Promise<void> {
  const { world, book } = site;
  const check: VerifyOptions['check'] = async (entry) => {
    const outcome = await invokeFunction(site, 'replay', (runtime, process) => {
      const commit = commitsOf(book, entry.lane)[entry.commit - 1];
      process.batch = commit ? idOf(commit.manifest) : '';
      return process.release.checkBatch(runtime, entry);
    });
    return 'value' in outcome ? outcome.value : { result: 'unchecked' };
  };
  await command(site, 'verify', async (ports) => {
    const wait = () => ports.clock.sleep(MINUTE);
    const { findings, deltas, rows, partRows } = await verify(ports, {
      repair: options.repair,
      check: options.deltas ? check : undefined,
      wait,
    });
    if (deltas > 0) world.reached.add('verify planned a batch again');
    if (rows > 0) world.reached.add('verify checked whole rows');
    if (partRows > 0) world.reached.add('verify checked rows whose journal is trimmed');
    for (const { type, batch, detail } of findings) {
      if (type === 'repaired') world.reached.add('verify repaired a gap');
      const fair = type === 'unchecked' || (world.scenario.has.skips && (type === 'gap' || type === 'repaired'));
      if (!fair) world.fail('Verify', `verify found "${type}" at ${batch}: ${detail}`);
    }
  });
}

/** Takes a snapshot, and restores it into a new deployment, again and again until that gets through. */
export async function cloneSite(
  original: Site,
  prepare?: (site: Site, snapshot: string[]) => Promise<void>,
): Promise<Site | undefined> {
  const { world } = original;
  const { dice, clock } = world;
  let lines: string[] | undefined;
  for (let tries = 0; !lines; tries++) {
    if (tries === SNAPSHOT_TRIES) return undefined;
    const outcome = await command(original, 'snapshot', (ports, release) => collect(release.snapshotLines(ports)));
    if ('value' in outcome) lines = outcome.value;
    else await clock.sleep(dice.spread(100, 20 * SECOND));
  }
  const snapshot = lines;
  const dues = structuredClone(original.book.dues);
  const items: Item[] = snapshot
    .slice(1, -1)
    .map((line) => JSON.parse(line, (name, value) => (name === 'bytes' ? Buffer.from(value, 'base64') : value)));
  watchSnapshot(world, items);
  await clock.sleep(dice.spread(1, 5 * MINUTE));

  const site = createSite(world, 'restored', CURRENT);
  inherit(site.book, original.book, items, dues);
  if (prepare) await prepare(site, snapshot);
  for (let tries = 1; ; tries++) {
    const outcome = await command(site, 'restore', (ports) => restore(ports, () => snapshot));
    site.failedTries = 'value' in outcome ? 0 : tries;
    if ('value' in outcome) {
      if (tries > 1) world.reached.add('a restore was run again');
      if (outcome.value.unreachable.length > 0) world.reached.add('a restore found the stream too short');
      return site;
    }
    await clock.sleep(SECOND * Math.min(600, 2 ** tries));
  }
}
