// Deploys that would give wrong numbers. Each is the latest code with one slip.

import { checkOnce, rollBack, spoilsEvents, switchOnce } from './deploys.ts';
import type { Unit } from './events.ts';
import { send } from './events.ts';
import type { Sites } from './overtakes.ts';
import { deliver } from './overtakes.ts';
import { CURRENT } from './release.ts';
import { settleAll } from './settle.ts';
import type { Site } from './site.ts';
import type { World } from './world.ts';

export const SLIPS = [
  'swappedKey',
  'noValue',
  'throws',
  'idField',
  'idFunction',
  'joinKey',
  'within',
  'startAt',
] as const;
export type Slip = (typeof SLIPS)[number];

function versionWith(world: World, slip: Slip): number {
  const version = world.version + (SLIPS.indexOf(slip) + 1) / 16;
  world.slips.set(version, slip);
  return version;
}

function slipsFor({ scenario: { has } }: World): Slip[] {
  return SLIPS.filter((slip) =>
    slip.startsWith('id') ? has.ids : slip === 'joinKey' || slip === 'within' ? has.join : true,
  );
}

/** Under faults it may go untried, so it goes no further than the check, which must write nothing. */
export async function checkSlip(site: Site): Promise<void> {
  const { world } = site;
  await checkOnce(site, versionWith(world, world.dice.pick(slipsFor(world))));
}

/** With an event just counted, each slip must be refused. */
export async function meetSlips(sites: Sites): Promise<void> {
  const [site] = sites;
  const { world, book } = site;
  if (!world.scenario.has.slips) return;
  await deliver(sites, { key: 'k' });
  await settleAll(sites);
  if (book.fates.get(world.records.at(-1)?.events[0] as Unit) !== 'counted') return;
  for (const slip of slipsFor(world)) {
    const found = await checkOnce(site, versionWith(world, slip));
    if (!found?.refusals.length) world.fail('Checked', `the slip "${slip}" was not refused`);
  }
  world.reached.add('every slip was refused');
}

/** Under the other ID, a new event has the ID of an old one, and must count. After the rollback, a resend of the old one must not. */
export async function meetOtherIds(sites: Sites): Promise<void> {
  const [site] = sites;
  const { world } = site;
  if (!world.scenario.has.otherIds || sites.length > 1 || world.sleepers.length > 0) return;
  if (spoilsEvents(world, world.version)) return;
  await deliver(sites, { key: 'k' });
  await settleAll(sites);
  const old = world.records.at(-1)?.events[0] as Unit;
  const [from, to] = [world.version, versionWith(world, 'idField')].map((version) => ({ version, release: CURRENT }));
  const found = await checkOnce(site, to.version, ['id']);
  Object.assign(site, to);
  if (found?.refusals.length !== 0 || !(await switchOnce(site, to, found.accepted)))
    world.fail('Checked', 'other IDs were accepted in vain');
  await send(world, 'a', undefined, { alias: old.id, time: old.time }, undefined, 1);
  await settleAll(sites);
  await rollBack(site, from);
  await send(world, 'a', undefined, {}, [old]);
  await settleAll(sites);
  world.reached.add('other IDs were accepted and rolled back');
}
