// What CloudFormation does: it checks, updates the functions and switches. If the switch fails, it may roll back.

import { UnavailableError } from '../../lib/define/errors.ts';
import { descriptionHash } from '../../lib/define/pipeline/description.ts';
import type { Forecast } from '../../lib/engine/deploy/check.ts';
import { forecast } from '../../lib/engine/deploy/check.ts';
import type { Accepted } from '../../lib/engine/deploy/next.ts';
import { NOTHING_ACCEPTED } from '../../lib/engine/deploy/next.ts';
import { switchTo } from '../../lib/engine/deploy/switch.ts';
import { createRuntime } from '../../lib/engine/process/runtime.ts';
import { definitionFor, pipelineFor } from './definition.ts';
import { send } from './events.ts';
import { poll } from './mapping.ts';
import { call, invoke, spawn } from './process.ts';
import { readOnce } from './reads.ts';
import { CURRENT } from './release.ts';
import { MINUTE, SECOND } from './scenario.ts';
import type { Site } from './site.ts';
import { sweepOnce } from './site.ts';
import type { World } from './world.ts';
import { later } from './world.ts';

type Code = Pick<Site, 'version' | 'release'>;

/** A round waits for its deploy, whose check grows with the traffic meanwhile, until it can no longer get through the faults. */
const MOST_STORMY_CALLS = 30_000;
const STRANDED = /could get only in part/;

function deployer(site: Site, version: number) {
  const process = spawn(site, 'deploy', CURRENT, version);
  process.ports.startAt = site.world.slips.get(version) === 'startAt' ? site.world.clock.now() : site.world.startAt;
  const { table, description } = createRuntime(pipelineFor(process), process.ports);
  return { process, table, description };
}

/** Undefined if the check did not get to its end. */
export async function checkOnce(site: Site, version: number, accept: string[] = []): Promise<Forecast | undefined> {
  const { process, description } = deployer(site, version);
  const { ports } = Object.assign(process, { checking: true });
  const load = async () => ({ definition: definitionFor(process), ports });
  const outcome = await invoke(process, () => forecast(ports, description, { accept, load }));
  if (!('value' in outcome)) return undefined;
  if (outcome.value.tried > 0) site.world.reached.add('the check tried new code');
  site.world.trace?.(`the check of version ${version} refuses [${outcome.value.refusals.map(({ fault }) => fault)}]`);
  return outcome.value;
}

export async function switchOnce(site: Site, { version }: Code, accepted = NOTHING_ACCEPTED): Promise<boolean> {
  const { world } = site;
  const { process, table, description } = deployer(site, version);
  world.described.set(descriptionHash(description), version);
  const confirm = async () => {
    const hasIt = async () => site.version === version && site.release === CURRENT;
    if (await call(process, false, () => 'ask ingest', hasIt).catch(() => false)) return;
    if (site.version !== version) world.reached.add('a late switch gave up');
    throw new UnavailableError('ingest has another description');
  };
  const isDone = 'value' in (await invoke(process, () => switchTo(table, description, { accepted, confirm })));
  site.failedTries = isDone ? 0 : (site.failedTries ?? 0) + 1;
  if (!isDone && site.book.pipeline.next) world.reached.add('a switch died half way');
  return isDone;
}

const rest = ({ clock, dice, stormy }: World, most: number) => clock.sleep(stormy ? dice.spread(100, most) : 100);

/** While faults last, someone may look at a table that has been deployed, or send it something. */
async function stay(site: Site): Promise<void> {
  const { world } = site;
  for (const act of [sweepOnce, () => send(world).then(() => world.sites.forEach(poll)), sweepOnce, readOnce]) {
    if (!world.stormy) return;
    later(world, 0, () => act(site));
    await rest(world, MINUTE);
  }
}

/** Whether this code throws on events that earlier code has counted. */
export const spoilsEvents = ({ fixedIn, units }: World, version: number) =>
  version < fixedIn && units.some(({ badFrom }) => badFrom && badFrom <= version);

/** Sound code may be refused only for an event that it throws on or puts first, for a `since` that is yet to come, or for what `onFinal` would miss. Those are then accepted. */
async function passCheck(site: Site, version: number): Promise<Accepted | undefined> {
  const { world, book } = site;
  const found = await checkOnce(site, version);
  if (!found?.refusals.length) return found?.accepted;
  // Of two events with one ID in one record, the first counts.
  const reorders = world.scenario.has.newDecode && [...book.fates.values()].includes('duplicate');
  for (const { fault } of found.refusals)
    if (
      !STRANDED.test(fault) &&
      !/changes its shape/.test(fault) &&
      !(spoilsEvents(world, version) && /a bad event/.test(fault)) &&
      !(reorders && /would split its rows|would get no value/.test(fault))
    )
      world.fail('Checked', `version ${version} was refused: ${fault}`);
  world.reached.add('a deploy was refused');
  if (world.stormy && world.dice.chance(0.8)) return stay(site).then(() => undefined);
  book.stranded ||= found.refusals.some(({ fault }) => STRANDED.test(fault));
  const again = await checkOnce(
    site,
    version,
    found.refusals.map(({ word }) => word as string),
  );
  return again?.refusals.length === 0 ? again.accepted : undefined;
}

export async function rollBack(site: Site, to: Code): Promise<void> {
  const { world, book } = site;
  world.trace?.(`${site.name} is rolled back to version ${to.version} of release ${to.release.format}`);
  if (to.release !== CURRENT) {
    if (book.pipeline.deployment) world.reached.add('a fenced table was rolled back');
    return void Object.assign(site, to);
  }
  const [refusal] = (await checkOnce(site, to.version))?.refusals ?? [];
  if (refusal) world.fail('Checked', `a rollback was refused: ${refusal.fault}`);
  Object.assign(site, to);
  while (!(await switchOnce(site, to))) await rest(world, 20 * SECOND);
  world.reached.add('a deploy was rolled back');
}

/** False if the functions have their earlier code still, or again. */
async function deployOnce(site: Site, to: Code): Promise<boolean> {
  const { world, book } = site;
  const { dice, scenario } = world;
  const from = { version: site.version, release: site.release };
  const accepted = await passCheck(site, to.version);
  if (!accepted) return false;
  Object.assign(site, to);
  // An earlier release's table that was restored has no code to go back to, and nor has an empty one.
  const canGoBack = from.release === CURRENT ? scenario.has.rollbacks && site.isDeployed : scenario.has.rollback;
  let isSwitched = false;
  do {
    await rest(world, 20 * SECOND);
    isSwitched = await switchOnce(site, to, accepted);
    if (!world.stormy || !canGoBack || !dice.chance(0.35)) continue;
    if (isSwitched) await stay(site);
    await rollBack(site, from);
    await stay(site);
    return false;
  } while (!isSwitched);
  if (book.pipeline.next) world.fail('Ends', 'a switch says that it is done, and is not');
  return true;
}

/** Deploys the latest code to a site, one deploy at a time, until it has that. */
export function rollOut(site: Site): Promise<void> {
  const { world } = site;
  if (!site.upgraded) site.version = world.version;
  const isBehind = () =>
    site.upgraded && (!site.isDeployed || site.version !== world.version || site.release !== CURRENT);
  const work = async () => {
    while (isBehind()) {
      if (world.calls > MOST_STORMY_CALLS) world.stormy = false;
      if (await deployOnce(site, { version: world.version, release: CURRENT })) site.isDeployed = true;
      else await rest(world, 20 * SECOND);
    }
    site.rolling = undefined;
  };
  if (isBehind()) site.rolling ??= work();
  return site.rolling ?? Promise.resolve();
}

/** It resolves once every site has the new version. */
export async function deploy(world: World, fix: boolean): Promise<void> {
  world.version++;
  if (fix) world.fixedIn = Math.min(world.fixedIn, world.version);
  world.trace?.(`version ${world.version} is released${fix ? ', with the fix' : ''}`);
  await Promise.all(world.sites.map(rollOut));
}
