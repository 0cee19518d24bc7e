// Scenes in which a deploy comes while a correction is half done.

import { changeMetrics } from './changes.ts';
import { send, type Unit } from './events.ts';
import { explainable, explainRow } from './explanations.ts';
import { isIn, type MetricSpec, OMITTED_KEY } from './metrics.ts';
import { deliver, named, type Sites } from './overtakes.ts';
import { allCommits, expectedRows, unitsOfRow } from './rows.ts';
import { CORRECTED, DAY, MINUTE } from './scenario.ts';
import { settleAll, settleHooks } from './settle.ts';
import { type Site, sweepOnce } from './site.ts';
import { type Story, upgrade } from './storm.ts';
import { runVoid } from './voiders.ts';

async function sweepFor(site: Site, minutes: number): Promise<void> {
  for (let left = minutes; left > 0; left--) await sweepOnce(site).then(() => site.world.clock.sleep(MINUTE));
}

const familyOf = ({ world }: Site) => world.metrics.filter(({ family }) => family);

/** A version of the corrected metric that has never been deployed, with the first one's windows or with others. */
function unused(site: Site, hasSince: boolean, isLike: boolean): MetricSpec | undefined {
  const family = familyOf(site);
  return family.find(
    (one) =>
      one.turns.length === 0 && Boolean(one.hasSince) === hasSince && (one.window === family[0]?.window) === isLike,
  );
}

/** Deploys this version in place of the present one. Its `since` is from before all events. */
function become(site: Site, next?: MetricSpec): Promise<void> {
  const { world } = site;
  const deployed = familyOf(site).find((one) => isIn(one, world.version));
  if (next?.hasSince) next.since ??= world.clock.now() - 100 * DAY;
  world.changes.push([deployed, next].filter((one) => one !== undefined));
  return changeMetrics(site);
}

/** A correction takes over an open window. Its backfill commits once that has closed, and is stopped before the fold. */
async function stoppedFill(site: Site): Promise<void> {
  const { clock, down } = site.world;
  const heir = unused(site, true, true);
  if (!heir) return;
  const traits = { key: 'k', time: clock.now() + MINUTE };
  await deliver([site], traits);
  await become(site, heir);
  await deliver([site], traits);
  down.bucket = 'shut';
  await sweepFor(site, 6);
  // A sweep that cannot list the shards notes no watermark, for which it would fold.
  Object.assign(down, { bucket: undefined, listing: true, hook: { hook: 'onFinal', failure: 'throws' } });
  site.tuning = { policy: () => false };
  await sweepFor(site, 1);
  await become(site);
  await sweepFor(site, 1);
  site.tuning = undefined;
}

/** An event comes while the metric is out. Two shapes copy it, with no event in between. */
async function copiedTwice(site: Site): Promise<void> {
  const [first, second] = [unused(site, true, false), unused(site, true, true)];
  if (!first || !second) return;
  await become(site);
  await deliver([site], { key: 'k', time: site.world.clock.now() + 10 * MINUTE });
  await become(site, first);
  await sweepFor(site, 2);
  await become(site, second);
}

/** A correction becomes whole while the sink is down, and is replaced before that has got through it. */
async function replacedUnsent(site: Site, next: MetricSpec, heir: MetricSpec, meanwhile?: () => Promise<unknown>) {
  const { world } = site;
  // The sink's runs die at their first call, so its accounts stay as they are.
  site.intercept = (process, _, { pk }) => void (pk.startsWith('alerted#sink') && process.kill('chance'));
  world.down.hook = { hook: 'meter', failure: 'kills' };
  await become(site, heir);
  await sweepFor(site, 4);
  await meanwhile?.();
  await become(site, next);
  site.intercept = undefined;
  world.down = {};
}

async function voidedUnsent(site: Site): Promise<void> {
  const [next, heir] = [unused(site, false, true), unused(site, true, true)];
  if (!next || !heir) return;
  const time = site.world.clock.now();
  await deliver([site], { key: 'v', time });
  await settleHooks(site);
  await replacedUnsent(site, next, heir, () => runVoid(site, { where: { key: 'v' }, from: time, to: time + 1 }));
}

/** What replaces it is a rollback to other windows, and a new key's event then comes late for those. */
async function lateAfterRollback(site: Site): Promise<void> {
  const [earlier, heir] = [unused(site, false, false), unused(site, true, true)];
  if (!earlier || !heir) return;
  const time = site.world.clock.now();
  await deliver([site], { key: 'k', time });
  await become(site, earlier);
  await settleHooks(site);
  await replacedUnsent(site, earlier, heir);
  await settleHooks(site);
  await sweepFor(site, 2);
  site.book.sunkIn = site.book.deployments.length;
  await deliver([site], { key: 'v', time });
}

/** An event that only a correction has counted is voided, and the correction is replaced while its window is open. */
async function voidedOmitted(site: Site): Promise<void> {
  const [next, heir] = [unused(site, false, true), unused(site, true, true)];
  if (!next || !heir) return;
  const time = site.world.clock.now() + 20 * MINUTE;
  for (const key of ['k', OMITTED_KEY]) await send(site.world, 'a', undefined, { key, time });
  await deliver([site], { key: 'k', time });
  await become(site, heir);
  await sweepFor(site, 4);
  await runVoid(site, { where: { key: OMITTED_KEY }, from: time, to: time + 1 });
  await become(site, next);
}

/** A key's call fails under a correction, which is rolled back. An event that both series have is then voided. */
async function voidedAside(site: Site): Promise<void> {
  const { world } = site;
  const [earlier, heir] = [unused(site, false, true), unused(site, true, true)];
  if (!earlier || !heir) return;
  const traits = { key: 'v', time: world.clock.now() };
  await deliver([site], traits);
  await settleHooks(site);
  await become(site, earlier);
  await deliver([site], traits);
  const event = world.records.at(-1)?.events[0] as Unit;
  await become(site, heir);
  await settleHooks(site);
  world.down.hook = { hook: 'meter', failure: 'throws', key: 'v' };
  await deliver([site], traits);
  await sweepFor(site, 3);
  await become(site, earlier);
  await runVoid(site, { where: { n: [event.n] }, from: event.time, to: event.time + 1 });
}

const SCENES = { stoppedFill, copiedTwice, voidedUnsent, lateAfterRollback, voidedOmitted, voidedAside };

export async function meetCorrections([site, ...others]: Sites): Promise<void> {
  const { world } = site;
  for (const name of CORRECTED.filter((one) => world.scenario.has[one] && others.length === 0)) {
    await settleHooks(site);
    await SCENES[name](site);
    world.down = {};
    await settleAll([site]);
  }
}

/** Version 2.0.0 lists a backfill, and an event is voided after the upgrade, before that has copied it. */
export async function meetInheritedFill(story: Story): Promise<void> {
  const { world, sites } = story;
  const [site] = sites;
  const metric = named(site, 'filled');
  if (!world.scenario.has.inheritedFill) return;
  const traits = { from: metric.from, key: 'k', time: world.clock.now() };
  for (let left = 2; left > 0; left--) await deliver(sites, traits);
  const event = world.records.at(-1)?.events[0] as Unit;
  world.changes.unshift([metric]);
  await changeMetrics(site);
  world.down.bucket = 'shut';
  await sweepFor(site, 1);
  await upgrade(story);
  world.down = {};
  await runVoid(site, { where: { n: [event.n] }, from: event.time, to: event.time + 1 });
  await settleAll(sites);
  const rows = [...expectedRows(metric, allCommits(site.book)).values()];
  const row = rows.find((one) => unitsOfRow(one).some(({ time }) => time === event.time));
  if (row && explainable(world).includes(metric)) await explainRow(site, metric, row);
}
