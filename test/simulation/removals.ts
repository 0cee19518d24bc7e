import { UnavailableError } from '../../lib/define/errors.ts';
import type { JobFolder } from '../../lib/engine/fold/job-work.ts';
import { drop } from '../../lib/engine/jobs/list.ts';
import { voidStep } from '../../lib/engine/jobs/void/void.ts';
import { discard, discardable } from '../../lib/engine/operate/discard.ts';
import { tableOf } from '../../lib/engine/storage/table.ts';
import { isDropped, seriesOf } from './book.ts';
import { LONGEST_TRANSACTION } from './commits.ts';
import { unitsListed } from './discards.ts';
import type { Erasing } from './erasures.ts';
import { nameOf } from './events.ts';
import { tuningFor } from './folds.ts';
import { isIn, labelOf, type MetricSpec } from './metrics.ts';
import { collect } from './operators.ts';
import { invoke, type Process, spawn } from './process.ts';
import { CURRENT, FIRST, SECOND_RELEASE } from './release.ts';
import { settle } from './settle.ts';
import { invokeFunction, type Site } from './site.ts';
import { VOID_LANE } from './stored.ts';
import { voidOnce } from './voiders.ts';

// The operators who discard, erase and drop. Each command is a process, and meets the same faults as any.

/** Few enough that most rows are never erased. */
const MOST_ERASURES = 3;

export const folderOf = ({ ports, site, release }: Process): JobFolder => ({
  table: release.tableOf(ports),
  report: ports.report,
  tuning: tuningFor(site),
  async withCode(job) {
    const outcome = await invokeFunction(site, 'replay', async (runtime, process) => {
      if (process.release !== CURRENT) throw new UnavailableError('the function is of an earlier release');
      process.batch = VOID_LANE;
      return voidStep(runtime, job);
    });
    if ('value' in outcome) return outcome.value;
    throw new UnavailableError('the function failed');
  },
});

/** With no faults, a command must get to its end. */
export async function command(process: Process, work: () => Promise<void>): Promise<void> {
  const { site } = process;
  const { world, book } = site;
  const isStormy = () =>
    world.stormy || !site.isDeployed || book.pipeline.upgrade || (site.rolling && world.scenario.has.voids);
  const wasStormy = isStormy();
  // The switch that gives the series of version 1.0.0 their names may not be visible yet.
  const namedAt = book.deployments.find(({ version }) => version !== undefined)?.at ?? 0;
  const wait = namedAt + LONGEST_TRANSACTION - world.clock.now();
  if (world.scenario.has.fromFirst && wait > 0) await world.clock.sleep(wait);
  const outcome = await invoke(process, work);
  // Faults can leave the list of jobs full.
  if (!wasStormy && !isStormy() && 'mishap' in outcome && !/10 jobs are waiting/.test(String(outcome.error)))
    world.fail('Removed', `${process.name} gave up: ${outcome.error}`);
}

export async function discardOnce(site: Site, share: number): Promise<void> {
  const { world, book } = site;
  const process = spawn(site, 'discard', CURRENT);
  await command(process, async () => {
    const listed = (await collect(discardable(process.ports, {}))).filter(() => world.dice.chance(share));
    const { closed } = Object.assign(process, {
      discarding: { chosen: new Set(listed.flatMap((one) => unitsListed(book, one))), closed: new Set() },
    }).discarding;
    const said = await discard(tableOf(process.ports), new Set(listed.map(({ id }) => id)));
    // Another discard can move a pair to a new parcel during the listing, which then has it twice.
    const gone = listed.filter((one) => unitsListed(book, one).some((unit) => closed.has(unit)));
    const lines = new Set(gone.map(({ id }) => id)).size;
    if (said !== lines) world.fail('Removed', `a discard closed ${lines}, and says ${said}`);
  });
}

export async function runErase(site: Site, asked: Erasing): Promise<void> {
  const { world, book } = site;
  // No field reaches a series that an earlier release has left without names.
  const { series } = book.pipeline;
  const sets = series.filter(({ type }) => type === 'distinct');
  const isNamed =
    site.release === SECOND_RELEASE ||
    (asked.key === undefined ? sets.every(({ memberName }) => memberName) : series.every(({ keyNames }) => keyNames));
  const only = asked.key === undefined ? sets[0]?.metric : 'total';
  const erasing = isNamed ? asked : { ...asked, metric: asked.metric ?? only };
  const { key, member, metric } = erasing;
  const process = Object.assign(spawn(site, 'erase', site.release === FIRST ? CURRENT : site.release), { erasing });
  const earlier = book.erasures.length;
  await command(process, async () => {
    const isOfPair = world.units.some((unit) => unit.halves && unit.key === key);
    // One metric's first part needs no name. The earlier release knows no fields.
    const isFirstPart = world.metrics.some(({ name, by }) => name === metric && by !== 'second');
    const needsField = key !== undefined && process.release === CURRENT && !isFirstPart;
    const field = needsField ? { field: isOfPair ? 'left.joinKey' : 'key' } : {};
    await process.release.erase(folderOf(process), {
      key: key ?? String(member),
      metric,
      member: key === undefined,
      ...field,
    });
    if (!book.erasures.slice(earlier).some((one) => one.ended && one.key === key && one.member === member))
      world.fail('Removed', `${process.name} says that it is done, and its erasure is not`);
  });
}

async function eraseOnce(site: Site): Promise<void> {
  const { world, book } = site;
  const { dice } = world;
  const lasting = world.metrics.filter(
    (one) => seriesOf(book, one) && one.name !== 'unwanted' && one.name !== 'refilled',
  );
  const sets = lasting.filter(({ measure, level }) => measure === 'distinct' || level?.entity);
  const asMember = sets.length > 0 && dice.chance(0.5);
  const chosen = dice.pick(asMember ? sets : lasting.filter(({ by }) => by !== 'nothing'));
  const unit = dice.pick(world.units.filter(({ halves }) => !asMember || !halves));
  if (!chosen || !unit || (chosen.by === 'second' && unit.halves) || book.erasures.length >= MOST_ERASURES) return;
  const metric = dice.chance(0.3) && !(chosen.family && world.scenario.has.drops) ? chosen.name : undefined;
  await runErase(site, asMember ? { member: unit.member, metric } : { key: unit.key, metric });
}

/** The series that the code will never have again. */
function pastSeries({ world, book }: Site): MetricSpec[] {
  const oldest = Math.min(world.version, book.deployments.at(-1)?.version ?? 0);
  const isPast = (metric: MetricSpec) =>
    !isIn(metric, oldest) && metric.turns.every((at) => at <= oldest) && !world.changes.flat().includes(metric);
  return world.metrics.filter((metric) => seriesOf(book, metric) && isPast(metric));
}

export async function dropOnce(site: Site, metric: MetricSpec | undefined): Promise<void> {
  const { world, book } = site;
  const id = metric && seriesOf(book, metric)?.id;
  if (!id) return;
  const process = spawn(site, 'drop', CURRENT);
  await command(process, async () => {
    try {
      await drop(folderOf(process), id);
    } catch (error) {
      // Another operator may have come first.
      if (
        /is deployed\.|has been dropped already|has yet to (get some windows|send some rows)|would never get/.test(
          String(error),
        )
      )
        return;

      throw error;
    }
    if (!isDropped(book, metric)) world.fail('Removed', `${process.name} is done, and ${labelOf(metric)} is listed`);
  });
}

export async function removeSomething(site: Site): Promise<void> {
  const { dice, scenario } = site.world;
  const { has } = scenario;
  if (!site.book.head) return;
  await Promise.all([
    has.discards && dice.chance(0.7) && discardOnce(site, 0.6),
    has.erasures && dice.chance(0.5) && eraseOnce(site),
    has.drops && dropOnce(site, dice.pick(pastSeries(site))),
    has.voids && dice.chance(0.7) && voidOnce(site),
  ]);
}

/** With no faults, each command must do all that it is asked. */
export async function finishRemovals(site: Site): Promise<void> {
  const { world, book } = site;
  const { has } = world.scenario;
  if (!has.history) return;
  if (has.erasures && world.dice.chance(0.4)) await eraseOnce(site);
  if (has.voids) await voidOnce(site);
  for (const metric of has.drops ? pastSeries(site) : []) {
    await dropOnce(site, metric);
    if (!isDropped(book, metric) && !metric.family) world.fail('Removed', `${labelOf(metric)} cannot be dropped`);
  }
  if (has.discards) {
    await discardOnce(site, 1);
    const [left] = [...book.fates].find(([, fate]) => fate === 'parked') ?? [];
    if (left) world.fail('Removed', `${nameOf(left)} stays parked after a discard of all`);
  }
  await settle(site);
}
