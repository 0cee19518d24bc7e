// The operators who void, and scenes in which a void meets the one thing that would make its plan wrong.

import { voidEvents } from '../../lib/engine/jobs/list.ts';
import type { Key } from '../../lib/engine/ports/store.ts';
import { changeMetrics } from './changes.ts';
import { deploy } from './deploys.ts';
import { send } from './events.ts';
import { isIn } from './metrics.ts';
import { deliver, named, race, type Sites, turn } from './overtakes.ts';
import { type Process, spawn } from './process.ts';
import { CURRENT } from './release.ts';
import { command, dropOnce, folderOf, runErase } from './removals.ts';
import { DAY, MINUTE, SECOND } from './scenario.ts';
import { settleAll, settleHooks } from './settle.ts';
import { type Site, sweepOnce } from './site.ts';
import { isBackfillLane, kindOf, laneIn } from './stored.ts';
import type { Voiding } from './voids.ts';

/** Few enough that most events are never voided. */
const MOST_VOIDS = 5;
const KEY = 'v';

export async function runVoid(site: Site, asked: Voiding): Promise<void> {
  const { world, book } = site;
  const process = Object.assign(spawn(site, 'void', CURRENT), { voiding: { ...asked } });
  world.trace?.(`${process.name} is asked for ${JSON.stringify(asked)}`);
  await command(process, async () => {
    const said = await voidEvents(folderOf(process), asked).catch((error) => {
      // The book has checked why it stopped.
      if (/could go no further/.test(error.message)) return;
      if (!/only a pipeline with "archive"/.test(error.message) || world.archivedFrom === 1) throw error;
    });
    const job = book.voids.find((one) => one.asked === process.voiding);
    if (said !== undefined && (!job?.ended || said !== job.taken.length))
      world.fail('Voided', `${process.name} says that it took ${said} events, and its void has ${job?.taken.length}`);
  });
}

/** Its range can start or end at an event's very time. It may be an earlier void's again. */
export async function voidOnce(site: Site): Promise<void> {
  const { world, book } = site;
  const { dice } = world;
  const counted = [...book.fates].flatMap(([unit, fate]) => (fate === 'counted' && !unit.halves ? unit : []));
  if (counted.length === 0 || book.voids.length >= MOST_VOIDS || !book.pipeline.deployment?.hash) return;
  if (book.voids.length > 0 && dice.chance(0.25)) return runVoid(site, dice.pick(book.voids).asked);
  const [one, other] = [dice.pick(counted), dice.pick(counted)];
  const choices = [
    world.scenario.has.ids ? { ids: [one.id as number, other.id as number] } : { where: { n: [one.n, other.n] } },
    { where: { key: one.key } },
    { all: true },
  ];
  const choice = dice.pick(choices);
  const reach = 'all' in choice ? 20 * SECOND : dice.pick([MINUTE, 10 * DAY]);
  const [from, to] = [one.time - dice.pick([0, reach]), one.time + dice.pick([1, reach])];
  const end = other.time > from && dice.chance(0.4) ? other.time : to;
  await runVoid(site, { ...choice, from, to: end, ...(dice.chance(0.3) && { source: one.from }) });
}

const voidKey = (site: Site) =>
  runVoid(site, { where: { key: KEY }, from: 0, to: site.world.clock.now() + 10 * MINUTE });

const isAtCommit = ({ site }: Process, writes: boolean, key: Key) =>
  writes && kindOf(key) === 'pipeline' && site.book.pipeline.jobs?.[0]?.at[0] === 1;

async function heldStep(sites: Sites, meanwhile: () => Promise<unknown>): Promise<void> {
  await deliver(sites, { key: KEY, time: sites[0].world.clock.now() });
  await race(sites[0], {
    slow: () => voidKey(sites[0]),
    heldAt: (process, writes, key) => process.role === 'replay' && isAtCommit(process, writes, key),
    meanwhile,
  });
}

/** The sweep takes the same step, and the void ends. */
const rivalStep = (sites: Sites) => heldStep(sites, () => settleAll(sites));

const deployedStep = (sites: Sites) => heldStep(sites, () => deploy(sites[0].world, false));

/** A sweep, whose own try at the step fails, has noted a watermark that closes the event's window. It has yet to publish that. */
async function closingStep(sites: Sites): Promise<void> {
  const [site] = sites;
  const { world, book } = site;
  const closed = world.clock.now() + MINUTE;
  const sweep = async () => {
    world.down.bucket = 'shut';
    await world.clock.sleep(15 * MINUTE);
    for (let left = 3; left > 0 && world.down.bucket; left--) await sweepOnce(site);
  };
  let sweeps: Promise<void> | undefined;
  await heldStep(sites, async () => {
    await new Promise<void>((goOn) => {
      site.intercept = ({ role }, writes, key) => {
        if (role !== 'sweep' || !writes || kindOf(key) !== 'pipeline' || (book.head?.noted ?? 0) < closed) return;
        goOn();
        return world.clock.sleep(5 * SECOND);
      };
      sweeps = sweep().then(goOn);
    });
    world.down.bucket = undefined;
  });
  await sweeps;
}

/** A backfill has planned to copy an event when that is voided. */
async function voidedCopy(sites: Sites): Promise<void> {
  const [site] = sites;
  const metric = named(site, 'filled');
  await turn(site, metric);
  await deliver(sites, { from: metric.from, key: KEY });
  await turn(site, metric);
  await race(site, {
    slow: () => settleAll(sites),
    heldAt: (_, writes, key) =>
      writes && kindOf(key) === 'cursor' && isBackfillLane(laneIn(key)) && site.book.cursors.get(laneIn(key))?.listed,
    meanwhile: () => voidKey(site),
  });
}

/** One event is erased and another comes during the erasure, soon enough to go too or not. Both are then voided. */
async function erasedFirst(sites: Sites): Promise<void> {
  const [site] = sites;
  await deliver(sites, { key: KEY });
  const kind = site.world.dice.pick(['cursor', 'page']);
  await race(site, {
    slow: () => runErase(site, { key: KEY }),
    heldAt: ({ role, site: { book } }, _, key) =>
      role === 'erase' && kindOf(key) === kind && book.pipeline.jobs?.length,
    meanwhile: () => deliver(sites, { key: KEY }),
  });
  await voidKey(site);
}

/** Its ID or its mark stays claimed, so the oracle takes the resend for a twin that counts twice. */
async function resentAfter(sites: Sites): Promise<void> {
  const { world } = sites[0];
  const { events } = await send(world, 'a', undefined, { key: KEY });
  await settleAll(sites);
  await voidKey(sites[0]);
  await send(world, 'a', undefined, { key: KEY }, events);
  world.reached.add('a voided event was sent again');
}

/** The series that billed an event is dropped right after the void, before the sink has looked. */
async function droppedAfter(sites: Sites): Promise<void> {
  const [site] = sites;
  const { world } = site;
  const { family = [] } = named(site, 'billed');
  const old = family.find((one) => isIn(one, world.version));
  const next = family.find(({ turns, hasSince }) => turns.length === 0 && !hasSince);
  if (!old || !next) return;
  await deliver(sites, { key: KEY, time: world.clock.now() });
  await settleHooks(site);
  world.changes.push([old, next]);
  await changeMetrics(site);
  for (let left = 3; left > 0; left--) await settleAll(sites, 10 * MINUTE);
  await voidKey(site);
  await dropOnce(site, old);
}

const SCENES = { rivalStep, deployedStep, closingStep, voidedCopy, erasedFirst, resentAfter, droppedAfter };

export async function meetVoids(sites: Sites): Promise<void> {
  for (const [name, scene] of Object.entries(SCENES)) {
    if (!sites[0].world.scenario.has[name as keyof typeof SCENES]) continue;
    await scene(sites);
    await settleAll(sites);
  }
}
