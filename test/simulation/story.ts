import { firstItem } from '../../lib/engine/deploy/next.ts';
import { pipelineWrite } from '../../lib/engine/log/pipeline-item.ts';
import { auditMoving, auditTidy, auditTotals, stillParked } from './audit.ts';
import { noteListings } from './book.ts';
import { changeMetrics } from './changes.ts';
import { meetCorrections, meetInheritedFill } from './corrections.ts';
import { pipelineFor } from './definition.ts';
import { deploy, rollOut } from './deploys.ts';
import { meetOldEvents, meetOldStream, meetUnseenSkip } from './edges.ts';
import { meetErasers } from './erasers.ts';
import { nameOf, send, streamOf } from './events.ts';
import { meetFalls } from './falls.ts';
import { poll } from './mapping.ts';
import { forgetMark, meetFallenMarks } from './marks.ts';
import { meetNeedles, snapshotAtUpgrade } from './needles.ts';
import { meetNewcomers } from './newcomers.ts';
import { redriveOnce, verifyOnce } from './operators.ts';
import { meetOutage } from './outage.ts';
import { meetOvertakers, retiredStep } from './overtakes.ts';
import {
  probeBlindSweep,
  probeFreshness,
  probeLateMember,
  probePromptness,
  probeSkippedLane,
  probeSlowFolds,
} from './probes.ts';
import { spawn } from './process.ts';
import { readOnce } from './reads.ts';
import { CURRENT, FIRST, SECOND_RELEASE } from './release.ts';
import { finishRemovals } from './removals.ts';
import { meetFallenClaims, outliveClaims } from './resends.ts';
import { meetRivals } from './rivals.ts';
import { AN_AGE, DAY, HOUR, MINUTE, SECOND } from './scenario.ts';
import { settle, settleAll, settleHooks } from './settle.ts';
import { createSite, type Site } from './site.ts';
import { meetOtherIds, meetSlips } from './slips.ts';
import { liveBeforeStart, restoreStart } from './start.ts';
import { open, round, type Story, upgrade, wake } from './storm.ts';
import { reshard, setRetention } from './stream-changes.ts';
import { meetSwitches } from './switches.ts';
import { meetVoids } from './voiders.ts';
import { later, type World } from './world.ts';

// One run: rounds of traffic under faults, then a calm in which all work must end, then the audit.

const MOST_REDRIVES = 3;

/** The table as if it had been made with fewer buckets, and so needs fewer calls in each read. */
async function prepareTable(site: Site, buckets: number): Promise<void> {
  const { store, world, release } = site;
  if (release === CURRENT) return void (await store.put(pipelineWrite(firstItem(world.clock.now()), { buckets })));
  const process = spawn(site, 'sweep', release);
  await release.ensureRegistered?.(release.createRuntime(pipelineFor(process), { ...process.ports, store }));
  for (const item of store.items().filter(({ pk }) => pk === 'pipeline')) {
    site.book.pipeline = { ...JSON.parse(item.body), buckets };
    noteListings(site.book);
    await store.put({ item: { ...item, body: JSON.stringify(site.book.pipeline) }, expect: item.version });
  }
}

/** A round, after which a shard closes and its lane ends. Days may then go by, so that it is trimmed and retires. */
async function livePast(story: Story): Promise<void> {
  const { world, sites } = story;
  await round(story, false, 0);
  Object.assign(world, { stormy: false, down: {} });
  sites.forEach(restoreStart);
  await Promise.all(sites.map(rollOut));
  await world.clock.sleep(6 * MINUTE);
  reshard(world, 'a');
  await settleAll(sites);
  await settleAll(sites, 5 * MINUTE);
  if (world.dice.chance(0.5)) await settleAll(sites, AN_AGE);
  world.stormy = true;
}

/** Nothing runs for hours or days, but TTL. */
async function pause({ world, sites }: Story, ms: number): Promise<void> {
  await world.clock.sleep(ms);
  if (world.scenario.has.within) for (const { store } of sites) store.expire(world.clock.now());
}

/** Records pile up, and the next round's faults meet them with most of their retention used up. */
async function fallBehind(story: Story): Promise<void> {
  const { world } = story;
  world.down.mapping = true;
  for (let left = world.dice.between(2, 6); left > 0; left--) await send(world);
  await pause(story, world.dice.between(13, 18) * HOUR);
}

async function calm(story: Story): Promise<void> {
  const { world, sites } = story;
  const each = (step: (site: Site) => Promise<unknown>) => Promise.all(sites.map(step));
  world.stormy = false;
  world.down = { replays: world.down.replays };
  sites.forEach(restoreStart);
  wake(world, world.scenario.has.aging ? 0.3 : 1, 2 * MINUTE);
  await snapshotAtUpgrade(story);
  await meetInheritedFill(story);
  await upgrade(story);
  while (world.changes.length > 0) await changeMetrics(sites[0]);
  if (world.scenario.has.hookDeploys) {
    world.hooksFixedIn = world.version + 1;
    await deploy(world, false);
  }
  await story.cloning;
  await each(rollOut);
  do {
    for (const site of sites) poll(site);
    await world.clock.sleep(6 * MINUTE);
  } while (sites.some(({ pollers }) => [...pollers.values()].some(({ busy }) => busy)));
  if (world.down.replays) {
    // A poller that has rested gets as many tries as there can be killers in its way.
    for (let polls = 0; polls < 5; polls++)
      await each(async (site) => poll(site)).then(() => world.clock.sleep(5 * MINUTE));
    sites.forEach(auditMoving);
  }
  world.down.replays = false;
  await settleAll(sites);
  if (world.scenario.has.newRetention) setRetention(world, DAY);
  await probeFreshness(sites);
  await probePromptness(sites);
  await meetFalls(sites);
  await probeSlowFolds(sites);
  await probeLateMember(sites);
  await probeBlindSweep(sites);
  await probeSkippedLane(sites);
  await meetRivals(sites);
  await meetNewcomers(sites);
  await meetOvertakers(sites);
  await meetErasers(sites);
  await meetVoids(sites);
  await meetNeedles(sites);
  await meetCorrections(sites);
  await meetSlips(sites);
  await meetSwitches(sites);

  await each(async (site) => {
    if (!site.silentGaps) return;
    await verifyOnce(site, { repair: true, deltas: false });
    await settle(site);
  });
  await meetUnseenSkip(story);
  await meetOldEvents(sites);
  await meetOutage(sites);
  await meetOtherIds(sites);
  await meetFallenMarks(sites);
  story.fallen = await meetFallenClaims(sites);
  if (sites.some((site) => stillParked(site).length > 0)) {
    await each(auditTotals);
    await deploy(world, true);
  }
  await each(async (site) => {
    for (let redrives = 0; stillParked(site).length > 0; redrives++) {
      if (redrives === MOST_REDRIVES) return world.fail('Ends', `${stillParked(site).map(nameOf)} stays parked`);
      await redriveOnce(site);
      await settle(site);
    }
    await settleHooks(site);
    await finishRemovals(site);
    if (world.scenario.has.voids) await settleHooks(site);
    await auditTotals(site);
    if (world.scenario.has.verify) await verifyOnce(site, { repair: false, deltas: true });
  });
}

/** Days go by, and all is trimmed. What wakes only then must change nothing, and leave nothing behind for long. */
async function age(story: Story): Promise<void> {
  const { world, sites } = story;
  const pass = () => settleAll(sites, AN_AGE);
  await pass();
  if (world.sleepers.length > 0) {
    if (world.fixedIn > world.version) await deploy(world, true);
    wake(world, 1, SECOND);
    for (const source of Object.keys(world.streams)) {
      for (const shard of streamOf(world, source).openShards()) await send(world, source, shard);
    }
    await Promise.all(sites.map((site) => settle(site).then(() => redriveOnce(site))));
    await pass();
  }
  const lanes = () => String(sites.map(({ book }) => book.head?.lanes.size));
  const listed = lanes();
  await pass();
  // A sweep that retires a lane leaves the expiry of a followed metric to the next.
  if (world.scenario.has.retain && lanes() !== listed) await settleAll(sites);
  for (const site of sites) {
    // Its cut and its cache are from before all was trimmed. It may be frozen, so nothing waits for it.
    if (site.server) later(world, 0, () => readOnce(site));
    await auditTotals(site);
    auditTidy(site);
    if (world.scenario.has.hooks || world.scenario.has.sinks) await settleHooks(site);
    if (world.scenario.has.verify) await verifyOnce(site, { repair: false, deltas: false });
  }
}

export async function play(world: World): Promise<void> {
  const { dice, scenario } = world;
  const { has, rounds } = scenario;
  const site = createSite(world, 'original', has.fromSecond ? SECOND_RELEASE : has.upgrade ? FIRST : CURRENT);
  const story: Story = { world, sites: [site] };
  world.sites = story.sites;
  // The rounds count down to the last.
  const upgradeIn =
    has.upgrade && !has.snapshotAtUpgrade && !has.inheritedFill
      ? Math.min(dice.between(1, rounds + 1), dice.between(1, rounds))
      : 0;
  if (has.startAt) await liveBeforeStart(world);
  if (scenario.buckets) await prepareTable(site, scenario.buckets);
  await meetOldStream(site);
  // Most runs are about something else than their first deploy.
  if (dice.chance(0.85)) {
    world.stormy = false;
    await rollOut(site);
    world.stormy = true;
  }
  open(story, site);
  if (has.past) await livePast(story);
  for (let left = rounds; left > 0; left--) {
    if (has.farBehind && left === 1) await fallBehind(story);
    await round(story, left === upgradeIn, left === 1 ? 1 : 0.3);
    if (scenario.has.days && dice.chance(left > 1 ? 0.9 : 0.3))
      await pause(story, dice.pick([2, 14, 26, 50, 50]) * HOUR);
    // Once each way. Nothing can notice a retention that is cut and raised again between two looks at it.
    if (has.newRetention && left === rounds) setRetention(world, dice.pick([3, 7]) * DAY);
    else if (has.newRetention && dice.chance(0.3)) setRetention(world, DAY);
  }
  await calm(story);
  if (scenario.has.aging) await age(story);
  if (has.retiredStep && story.sites.length === 1) await retiredStep(site).then(() => auditTotals(site));
  if (has.forgotten && story.sites.length === 1) await forgetMark(site);
  if (story.fallen && story.sites.length === 1) await outliveClaims(site, story.fallen);
}
