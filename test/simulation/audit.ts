import { gunzipSync } from 'node:zlib';
import { listParked } from '../../lib/engine/operate/parked.ts';
import { readerOver } from '../../lib/engine/read/reader.ts';
import { unsentAlert } from './alerts.ts';
import { auditTwin, unfinishedBackfill } from './backfills.ts';
import { unsentRow } from './billing.ts';
import { seriesOf } from './book.ts';
import { auditComplete } from './complete.ts';
import { faultOfCut } from './cuts.ts';
import { auditDays } from './days.ts';
import { chainFor } from './deployments.ts';
import { auditDrops } from './drops.ts';
import { isForgotten, isHopeless, isInStream, nameOf, type Unit } from './events.ts';
import { explainAtRest } from './explanations.ts';
import { untoldFall } from './falls.ts';
import { unfedCommit } from './feed.ts';
import { noteRead } from './finals.ts';
import type { Hook } from './hooks.ts';
import { auditLevel } from './levels.ts';
import { unread } from './mapping.ts';
import { isAlwaysThere, isIn } from './metrics.ts';
import { collect } from './operators.ts';
import { choiceOf } from './reads.ts';
import { allCommits, expectedRows } from './rows.ts';
import { DAY, HOUR, MINUTE } from './scenario.ts';
import { watchTotals } from './sightings.ts';
import { unsentAmount } from './sinks.ts';
import type { Site } from './site.ts';
import { kindOf, laneIn, numberKey } from './stored.ts';
import { readTotal } from './totals.ts';
import { mayHaveOldClaim, possibleTwinsOf, samePairs, withTwins } from './twins.ts';
import { endOf } from './windows.ts';

// The checks of a deployment that has come to rest.

const MOST_DEFERRED = 10;
/** The sort key of a partition's last page, which is never deleted. */
const LAST_PAGE = '~~';
/** The kinds of item that no trim deletes. */
const LASTING =
  'pipeline fold follower skips watermark cursor retired id head row placed index note action run deployment'.split(
    ' ',
  );

/** What is still under way, if anything. */
export function openWork(site: Site): string | undefined {
  const { book, store } = site;
  if (site.rolling) return 'a deploy is under way';
  if (site.executions > 0) return 'an execution is running';
  if (site.failures.size > 0) return 'an on-failure message is waiting';
  for (const poller of site.pollers.values()) {
    if (poller.busy || unread(site, poller).length > 0) return `${poller.shard} has records to deliver`;
  }
  for (const [lane, { deferred, next, commits, checkpointed, listed }] of book.cursors) {
    if (deferred.length > 0) return `${lane} has deferred batches: ${deferred.join(' ')}`;
    // A snapshot can have a lock from after its cut, in a lane that only a delivery would list again.
    const isWatched = listed || !book.isRestored;
    if (isWatched && store.peek({ pk: `manifest#${lane}`, sk: numberKey(next) })) return `${lane} has a locked batch`;
    if ((book.head?.lanes.get(lane) ?? checkpointed ?? commits) < commits) return `${lane} has commits to fold`;
  }
  if (book.head && book.head.opened > book.head.done) return 'a generation is open';
  if (site.release.format > 1 && (book.pipeline.format === 1 || book.pipeline.upgrade))
    return 'the upgrade is not over';
  if (book.pipeline.jobs?.length) return `a job is under way: ${book.pipeline.jobs[0]?.type}`;
  if (book.pipeline.erasing) return 'an erasure is under way';
  if (book.pipeline.dropping) return 'a series is being dropped';
  return unfinishedBackfill(book);
}

/** With no replay running at all, ingest must still get past every record, up to the cap on deferred batches. */
export function auditMoving(site: Site): void {
  const { world, book } = site;
  for (const poller of site.pollers.values()) {
    const [stuck] = unread(site, poller);
    const lane = world.records.find(({ source, shard }) => source === poller.source && shard === poller.shard)?.lane;
    const { deferred = [], through } = book.cursors.get(lane ?? '') ?? {};
    // A record that the lane has passed lies in a gap, and gaps get only half of the room.
    const isInGap = stuck && through && BigInt(stuck.sequence) < BigInt(through.sequence);
    if (stuck && deferred.length < (isInGap ? MOST_DEFERRED / 2 : MOST_DEFERRED)) {
      world.fail('Moving', `${site.name}: ${lane} is held up at ${stuck.sequence}`);
    }
  }
}

function auditEvent(site: Site, event: Unit): void {
  const { world, book } = site;
  const { record } = event as Required<Unit>;
  if (event.early) return;
  const fate = book.fates.get(event);
  if (fate === undefined && isInStream(world, record)) {
    world.fail('Once', `${site.name}: ${nameOf(event)} is in the stream, and in no batch`);
  } else if (fate === undefined || fate === 'lost') {
    world.reached.add(fate ? 'a locked range was lost' : 'records vanished unread');
    // One alarm stands for an hour. A gap that nothing names, and that has left the stream, leaves no trace.
    const alarmed = (book.alarmedAt ?? 0) + HOUR + 2 * world.scenario.skew >= record.arrivedAt;
    // The alarm covers a lane's records from when it was listed, and those that are left soon after its shard is first read.
    const [listedAt = Number.POSITIVE_INFINITY, readAt = Number.POSITIVE_INFINITY] = [
      book.listedAt.get(record.lane),
      book.readAt.get(record.lane),
    ];
    const wasLeft =
      !world.scenario.has.remakes && readAt + 5 * MINUTE + 2 * world.scenario.skew < record.arrivedAt + DAY;
    const owed = (listedAt <= record.arrivedAt || wasLeft) && record.arrivedAt >= (book.unaware.get(record.lane) ?? 0);
    if (owed && !alarmed && !site.silentGaps)
      world.fail('Alarm', `${site.name}: ${nameOf(event)} is lost, with no alarm`);
  }
  if (fate !== 'duplicate' || mayHaveOldClaim(world, event)) return;
  const isKept = (twin: Unit) =>
    !isHopeless(twin) && ['counted', 'parked', 'discarded'].includes(book.fates.get(twin) ?? '');
  if (!possibleTwinsOf(world, event).some(isKept))
    world.fail('Once', `${site.name}: ${nameOf(event)} was dropped, and no event with its ID is counted or parked`);
}

/** With `within`, a row is kept for the stream's retention after it was written, and a later one finds no partner. */
function mayHaveExpired({ world, book }: Site, halves: Unit[]): boolean {
  if (!world.scenario.has.within) return false;
  const sent = halves.flatMap((half) => withTwins(world, half)).map(({ record }) => record?.sentAt ?? 0);
  return allCommits(book).some(
    ({ counted, at }) => halves.some((half) => counted.has(half)) && at - Math.min(...sent) > DAY - MINUTE,
  );
}

function auditPair(site: Site, pair: Unit): void {
  const { world, book, name } = site;
  const { halves } = pair as Required<Unit>;
  if (book.fates.has(pair) || halves.some((half) => book.fates.get(half) !== 'counted')) return;
  if (!samePairs(world, pair).some((same) => book.fates.has(same)) && !mayHaveExpired(site, halves))
    world.fail('Once', `${name}: ${nameOf(pair)} is neither counted nor parked`);
}

/** `status` and the alarm on parked events take the retired lanes' share from the head. */
function auditParkedInRetired({ world, book, name }: Site): void {
  const parked = [...book.cursors.values()].reduce((sum, cursor) => sum + (cursor.listed ? 0 : cursor.parked), 0);
  if (book.head && book.head.parkedInRetired !== parked)
    world.fail('Once', `${name}: retired lanes have ${parked} parked, and the head says ${book.head.parkedInRetired}`);
}

/** A split in flight can show a hole or an overlap, but none may last. `retain` leaves holes of its own. */
function auditPages({ world, book, store, name }: Site): void {
  const lasting = book.pipeline.series.filter(({ expired }) => expired === null);
  const ends = new Map<string, string>();
  for (const item of store.items()) {
    if (!lasting.some(({ id }) => [`page#${id}#`, `members#${id}#`].some((start) => item.pk.startsWith(start))))
      continue;
    const [, shared, rest] = JSON.parse(item.body);
    const [lower, before] = [item.sk.slice(0, shared) + rest, ends.get(item.pk) ?? ''];
    if (lower !== before)
      world.fail('Pages', `${name}: in ${item.pk}, a page ends at "${before}" and the next starts at "${lower}"`);
    ends.set(item.pk, item.sk);
  }
}

/** Every unit is in exactly one place, and every row of every metric says so. */
export async function auditTotals(site: Site): Promise<void> {
  const { world, book, store } = site;
  const { has } = world.scenario;
  for (const unit of world.units) (unit.halves ? auditPair : auditEvent)(site, unit);
  const mayAlarm =
    has.fallenMarks ||
    has.retiredStep ||
    has.days ||
    has.remakes ||
    has.trims ||
    has.aging ||
    has.past ||
    has.resends ||
    has.hookOutage ||
    has.oldStream ||
    (has.skips && has.unseenSkip);
  if (book.alarmedAt !== undefined && !mayAlarm) world.fail('Alarm', `${site.name}: an alarm, and nothing was lost`);

  const ports = { store, clock: world.clock };
  const reader = readerOver(ports);
  const series = world.metrics.filter((one) => isIn(one, world.version) || seriesOf(book, one));
  const chain = series.flatMap((one) => chainFor(book, one) ?? []).slice(0, 1);
  for (const metric of series.filter(({ level }) => level)) await auditLevel(site, reader, metric);
  for (const metric of [...series, ...chain].filter(({ level }) => !level)) {
    const began = world.clock.preciseNow();
    const rows = await collect(reader.query(metric.name, { ...choiceOf(book, metric), exact: world.dice.chance(0.5) }));
    const reading = { book, metric, asked: {}, rows, began };
    auditComplete(reading);
    if (isIn(metric, world.version) && metric.twin) auditTwin(reading, await collect(reader.query(metric.twin.name)));
    const fault = faultOfCut(reading, allCommits(book));
    if (fault) world.fail('Cut', `${site.name}, at rest: ${fault}`);
    noteRead(book, metric, rows);
    if (has.midnight && isAlwaysThere(metric)) await auditDays(site, reader, metric, rows);
    if (has.totals || !isAlwaysThere(metric)) await readTotal(site, reader, metric, 0, world.dice.chance(0.5));
  }
  if (has.archive) await explainAtRest(site);
  auditDrops(site);
  auditPages(site);
  auditParkedInRetired(site);
  watchTotals(book);
  const parked = [...book.fates].filter(([, fate]) => fate === 'parked').map(([unit]) => unit);
  const listed = parked.length > 0 || has.badEvents ? await collect(listParked(ports)) : [];
  const sizeOf = ({ position, data, encoding }: (typeof listed)[number]) => {
    const text = data && encoding === 'base64' ? gunzipSync(Buffer.from(data, encoding)).toString() : data;
    return (position?.[1] === null && text?.split('\n').length) || 1;
  };
  const shown = listed.reduce((count, one) => count + sizeOf(one), 0);
  if (shown !== parked.length) world.fail('Once', `${site.name}: ${parked.length} are parked, and ${shown} are listed`);
}

export function stillParked({ world, book }: Site): Unit[] {
  const canCount = (unit: Unit) => !isHopeless(unit) && !isForgotten(world, unit);
  return [...book.fates].flatMap(([unit, fate]) => (fate === 'parked' && canCount(unit) ? unit : []));
}

/** A row that has yet to be final. */
export function openRow({ world, book }: Site): string | undefined {
  const { published } = book.pipeline;
  for (const metric of world.metrics.filter(({ window }) => window)) {
    for (const [name, row] of expectedRows(metric, allCommits(book))) {
      if (endOf(metric.window, row.start) > (published ?? 0)) return `${name} is not final`;
    }
  }
  return undefined;
}

/** Something that one of these hooks is owed, and has yet to have. The alerts of the key `but` may wait. */
export function unheardBy({ book }: Site, hooks: Hook[], but?: string): string | undefined {
  const owedTo = (hook: Hook) => {
    if (hook === 'onFinal') return unsentRow(book);
    if (hook === 'onCommit') return unfedCommit(book);
    if (hook === 'meter') return unsentAmount(book, but);
    return hook === 'low' ? untoldFall(book, but) : unsentAlert(book, hook, but);
  };
  return hooks.map(owedTo).find(Boolean);
}

/** Once all is older than the retention and a day, only results, facts about events and open parcels may be left. */
export function auditTidy({ world, book, store, name }: Site): void {
  const isOpen = (lane: string, sk: string) => {
    const commits = book.commits.get(lane) ?? [];
    const { number } = commits.find(({ manifest }) => sk.startsWith(numberKey(manifest.number)))?.manifest ?? {};
    const parcel = number !== undefined && store.peek({ pk: `parcel#${lane}`, sk: numberKey(number) });
    const owns = parcel && (!sk.includes('#') || sk.includes(`#${JSON.parse(parcel.body).pages?.hash}#`));
    return owns && !commits.some(({ manifest }) => manifest.kind === 'redrive' && manifest.parcel === number);
  };
  const retained = new Set(world.metrics.filter(({ retain }) => retain).map((metric) => metric.name));
  const expiring = book.pipeline.series.filter(({ metric }) => retained.has(metric));
  for (const item of store.items()) {
    const kind = kindOf(item);
    if (LASTING.includes(kind)) continue;
    const kept = item.sk === LAST_PAGE || !expiring.some(({ id }) => item.pk.startsWith(`${kind}#${id}#`));
    if (['page', 'members', 'alerted'].includes(kind) && kept) continue;
    // Days are added up while nothing is committed, so the last sweep's workers can finish a generation after its trim.
    if (kind === 'generation' && Number(item.sk) >= (book.head?.done ?? 0) - 1) continue;
    if (kind.startsWith('parcel') && isOpen(laneIn(item), item.sk)) continue;
    // A straggling entry goes with the next sweep of its lane, and what lies below the floor with its next trim.
    const cursor = book.cursors.get(laneIn(item));
    const since = book.stragglers.get(`${item.pk} ${item.sk}`);
    const belowFloor = /^\d/.test(item.sk) && !kind.startsWith('parcel') && kind !== 'cell';
    const swept = kind === 'journal' ? cursor?.listed : belowFloor && cursor?.trimmed !== since;
    if ((since !== undefined && !swept) || (kind === 'gap' && name === 'restored')) continue;
    world.fail('Tidy', `${name}: a ${kind} is left after trimming: ${item.pk} ${item.sk}`);
  }
}
