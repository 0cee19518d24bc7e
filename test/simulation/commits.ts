import type { Item } from '../../lib/engine/ports/store.ts';
import { type Book, commitsOf, idOf, isDropped } from './book.ts';
import { checkCommitter } from './deployments.ts';
import { judgeDiscard } from './discards.ts';
import { isForgotten, isHopeless, isInStream, nameOf, type Sent, type Unit } from './events.ts';
import { isWitness, type MetricSpec } from './metrics.ts';
import type { Process } from './process.ts';
import type { Part } from './rows.ts';
import { DAY, SECOND } from './scenario.ts';
import { entryOf, eventInRow, parcelOf, type StoredManifest, statesIn } from './stored.ts';
import { mayHaveOldClaim, possibleTwinsOf, samePairs, twinsOf, withTwins } from './twins.ts';
import { unitsIn } from './values.ts';
import type { Undone } from './voids.ts';
import { endOf, startsOf } from './windows.ts';

// Each commit is held against the truth as it happens: what its batch holds, and what became of each unit.

export type Fate = 'counted' | 'duplicate' | 'parked' | 'skipped' | 'lost' | 'discarded' | 'early';

export const LONGEST_TRANSACTION = 3 * SECOND;

export interface Commit {
  manifest: StoredManifest;
  watermark: number | null;
  at: number;
  /** The version of the code that planned it. */
  version: number;
  format: number;
  fates: Map<Unit, Fate>;
  /** For each unit that it counted, the lookups' answers. */
  counted: Map<Unit, string>;
  /** The series that had been dropped by then. A process may or may not still have fed one as a link. */
  dropped?: MetricSpec[];
  /** It has opened a redrive of its own parcel. */
  hasRest?: boolean;
  /** An upgrade's jobs were under way. Those note the end of an earlier release's erasures. */
  upgrading?: boolean;
  /** The number of its deployment, and what the book knows of each series. */
  deployment: number;
  listings: Book['listings'];
  /** For a backfill's entry, which counts nothing itself: the commits whose one part it adds to some windows of a series. */
  fills?: { part: Part; shares: { metric: MetricSpec; range: number[]; commits: Commit[] }[] };
  /** For a void's entry, which counts nothing either. */
  undoes?: { direct?: boolean; heard?: boolean; rows: Undone[] };
  /** Its rows for `onCommit`, once they have been worked out. */
  parts?: Map<string, string | undefined>;
}

function recordsOf({ world }: Book, { lane, first, last }: StoredManifest): Sent[] {
  const [from, to] = [BigInt(first.sequence), BigInt(last.sequence)];
  return world.records.filter((record) => record.lane === lane && record.sequence >= from && record.sequence <= to);
}

function unitsOf(book: Book, manifest: StoredManifest): Unit[] {
  if (manifest.kind !== 'redrive') return recordsOf(book, manifest).flatMap(({ events }) => events);
  const parker = commitsOf(book, manifest.lane).find((commit) => commit.manifest.number === manifest.parcel);
  return [...(parker?.fates ?? [])].filter(([, fate]) => fate === 'parked').map(([unit]) => unit);
}

function* countedBy({ world, store, pipeline }: Book, entry: Item): Generator<[Unit, string]> {
  for (const [series, answer, sum] of statesIn(store, entry)) {
    const metric = pipeline.series.find(({ id }) => id === series)?.metric;
    if (!world.metrics.some((one) => isWitness(one) && one.name === metric)) continue;
    for (const n of unitsIn(sum)) yield [world.units[n] as Unit, answer];
  }
}

/** A record's events as that version's `decode` gives them. A parcel names positions, so a parked record keeps its order. */
export function eventsInOrder(book: Book, { lane, events }: Sent, version: number): Unit[] {
  if (!book.world.scenario.has.newDecode) return events;
  const parker = commitsOf(book, lane).find(({ fates }) => events.some((event) => fates.get(event) === 'parked'));
  return Math.floor(parker?.version ?? version) % 2 === 0 ? events.toReversed() : events;
}

function* parkedBy(book: Book, parcel: Item, { manifest: { lane }, version }: Commit): Generator<Unit> {
  const { world, store } = book;
  const { records, pairs } = parcelOf(store, parcel);
  for (const { sequence, data, events } of records) {
    const record = world.records.find((one) => one.lane === lane && one.sequence === BigInt(sequence)) as Sent;
    if (record.data.toString('base64') !== data) world.fail('Once', `${sequence} was parked without its payload`);
    const inOrder = eventsInOrder(book, record, version);
    world.trace?.(`${sequence} is parked for: ${[...new Set(events.map((event) => event[2]))]}`);
    for (const [, index] of events) yield* index < 0 ? inOrder : [inOrder[index] as Unit];
  }
  for (const pair of pairs) {
    const [left, right] = pair.rows
      ? JSON.parse(pair.rows).map(({ event }: { event: Unit }) => event.n)
      : (['left', 'right'] as const).map((side) => eventInRow(store, pair.key, side, pair[side]));
    yield world.units.find(({ halves }) => halves && halves[0].n === left && halves[1].n === right) as Unit;
  }
}

/** Whether a twin could have had a standing claim at any time since this batch was locked. */
function mayHoldClaim(book: Book, twin: Unit, batch: string): boolean {
  const fate = book.fates.get(twin);
  if (isHopeless(twin)) return false;
  if (fate === undefined || fate === 'counted') return true;
  const { lane } = twin.record as Sent;
  const closer = commitsOf(book, lane).findLast(({ fates }) => fates.has(twin));
  if (!closer || closer.at + LONGEST_TRANSACTION >= (book.lockedAt.get(batch) ?? 0)) return true;
  const { number } = closer.manifest;
  return [...book.manifests.values()].some(
    (one) => one.lane === lane && one.kind === 'redrive' && one.parcel === number,
  );
}

/** A sound event may be parked only with a batch that is in trouble as a whole. */
function mayPark(book: Book, { manifest, version, format, hasRest }: Commit, unit: Unit, lost: boolean): boolean {
  const { world } = book;
  const { fetch, inquiries } = world.scenario.has;
  if (isHopeless(unit) || (unit.flaw && version < world.fixedIn)) return true;
  if ((hasRest && world.scenario.has.smallCommits) || world.refused?.includes(unit)) return true;
  if ((world.refused || isForgotten(world, unit)) && manifest.kind === 'redrive') return true;
  if (lost || fetch || inquiries || book.unlucky.has(idOf(manifest))) return true;
  // The search for a killer can be made by older code than the commit.
  if (unit.flaw === 'killer') return true;
  // A search ends after 120 probes, and parks all that is still suspect. One killer can take 20 of them here.
  if (unitsOf(book, manifest).filter(({ flaw }) => flaw === 'killer').length > 6) return true;
  // The first release parks a failing batch once half of its retention is used up.
  return (
    format === 1 &&
    manifest.kind === 'stream' &&
    recordsOf(book, manifest).some((r) => world.clock.now() - r.arrivedAt + world.scenario.skew > DAY / 2)
  );
}

function judgeCounted(book: Book, { manifest, watermark }: Commit, unit: Unit, answer: string): void {
  const { world, pipeline } = book;
  const batch = idOf(manifest);
  if (isHopeless(unit) || unit.halves?.some(({ unwanted }) => unwanted))
    world.fail('Once', `${batch} counted ${nameOf(unit)}`);
  const twin = twinsOf(world, unit).find((other) => book.fates.get(other) === 'counted');
  if (twin) world.fail('Once', `${batch} counted ${nameOf(unit)}, and ${nameOf(twin)} is counted too`);
  if (answer.split('/').some((part) => part !== '-' && world.answers.get(part) !== unit.key)) {
    world.fail('Pinned', `${batch} counted ${nameOf(unit)} under ${answer}, which is no answer for its key`);
  }
  for (const metric of world.metrics.filter(({ from, window }) => window && from === unit.from)) {
    for (const start of startsOf(metric.window, unit.time)) {
      const end = endOf(metric.window, start);
      if (end > (watermark ?? 0) && end <= (pipeline.published ?? 0)) {
        world.fail('Final', `${batch} added ${nameOf(unit)} to the value of a final window, which ends at ${end}`);
      }
    }
  }
}

function judgeFate(book: Book, commit: Commit, unit: Unit, fate: Fate, lost: boolean): void {
  const { world } = book;
  const batch = idOf(commit.manifest);
  if (fate === 'counted' && lost) world.fail('Whole', `${batch} was closed as lost, and counted ${nameOf(unit)}`);
  if (fate === 'parked' && !mayPark(book, commit, unit, lost)) {
    world.fail('Moving', `${batch} parked ${nameOf(unit)}, which has nothing wrong with it`);
  }
  if (fate === 'duplicate') {
    const claimed = possibleTwinsOf(world, unit).some((twin) => mayHoldClaim(book, twin, batch));
    if (isHopeless(unit) || !(claimed || mayHaveOldClaim(world, unit)))
      world.fail('Once', `${batch} dropped ${nameOf(unit)}, and no twin has counted or is in an open batch`);
  }
  const same = unit.halves && samePairs(world, unit).find((other) => other !== unit && book.fates.has(other));
  if (same) world.fail('Once', `${nameOf(unit)} was ${fate} by ${batch}, and is the same as ${nameOf(same)}`);
  if (fate === 'lost' && (!unit.record || isInStream(world, unit.record))) {
    world.fail('Once', `${batch} called ${nameOf(unit)} lost, and the stream has it`);
  }
}

export function judgeCommit(book: Book, item: Item, parcel: Item | undefined, { release, discarding }: Process): void {
  const { world } = book;
  const { format } = release;
  const entry = entryOf(item);
  const batch = idOf(entry);
  const manifest = book.manifests.get(batch);
  if (!manifest) {
    world.fail('Locked', `${batch} was committed, and its bounds were never stored`);
    return;
  }
  const commits = commitsOf(book, entry.lane);
  if (entry.commit !== commits.length + 1) world.fail('Once', `commit ${entry.commit} follows ${commits.length}`);
  const { watermark } = entry;
  const commit: Commit = {
    manifest,
    watermark,
    at: world.clock.now(),
    version: +entry.definition,
    format,
    deployment: format === 3 ? (book.pipeline.deployment?.number ?? 0) : 2,
    listings: book.listings,
    fates: new Map(),
    counted: new Map(),
    dropped: world.metrics.filter((metric) => isDropped(book, metric)),
    upgrading: book.pipeline.jobs?.some(({ type }) => type === 'upgrade'),
    hasRest: parcel && JSON.parse(parcel.body).redrive !== null,
  };
  const whole = commits.find((one) => one.hasRest && one.manifest.number === manifest.parcel);
  if (whole) world.reached.add('the rest of a batch was committed');
  if (whole && whole.watermark !== watermark)
    world.fail('Final', `${batch} is the rest of a batch with another watermark`);
  if (format === 3 && !discarding) checkCommitter(book, commit);
  const held = unitsOf(book, manifest);
  const lost = entry.lost > 0;

  const settle = (unit: Unit, fate: Fate) => {
    const own = held.includes(unit);
    if (fate !== 'early' && [unit, ...(unit.halves ?? [])].some(({ early }) => early))
      world.fail('Started', `${nameOf(unit)} was ${fate} by ${batch}, and arrived before startAt`);
    // A pair belongs to the commit that counts one of its halves, or a resend that found that half's row.
    if (!own && !unit.halves?.some((half) => withTwins(world, half).some((one) => commit.counted.has(one)))) {
      world.fail('Locked', `${nameOf(unit)} was ${fate} by ${batch}, which does not hold it`);
    }
    const earlier = commit.fates.get(unit) ?? book.fates.get(unit);
    if (commit.fates.has(unit) || earlier !== (own && manifest.kind === 'redrive' ? 'parked' : undefined)) {
      world.fail('Once', `${nameOf(unit)} was ${fate} by ${batch}, and is ${earlier} already`);
    }
    if (discarding) judgeDiscard(world, discarding, unit, fate);
    else judgeFate(book, commit, unit, fate, lost);
    commit.fates.set(unit, fate);
    book.fates.set(unit, fate);
  };
  const counted = [...countedBy(book, item)];
  commit.counted = new Map(counted);
  for (const [unit, answer] of counted) {
    settle(unit, 'counted');
    judgeCounted(book, commit, unit, answer);
  }
  if (parcel) for (const unit of parkedBy(book, parcel, commit)) settle(unit, 'parked');
  for (const unit of held.filter((one) => !commit.fates.has(one)))
    settle(
      unit,
      unit.early ? 'early' : discarding ? 'discarded' : lost ? 'lost' : unit.unwanted ? 'skipped' : 'duplicate',
    );

  const fates = [...commit.fates];
  const gone = new Set(fates.filter(([, fate]) => fate === 'lost').map(([{ record }]) => record)).size;
  const duplicates = fates.filter(([, fate]) => fate === 'duplicate').length;
  const { counts } = entry;
  // A manifest does not say which of its records were early, so one that is gone is lost like any other.
  const goneEarly = new Set(
    held.flatMap(({ early, record }) => (early && !isInStream(world, record as Sent) ? [record] : [])),
  );
  const lostFits = entry.lost >= gone && entry.lost <= gone + goneEarly.size;
  if (!lostFits || counts.duplicates !== duplicates || counts.counted + counts.pairs !== counted.length) {
    world.fail('Once', `${batch} counted ${counted.length}, dropped ${duplicates} and lost ${gone}: ${item.body}`);
  }
  const skipped = fates.filter(([, fate]) => fate === 'skipped').length;
  if ((counts.skipped ?? 0) !== skipped) world.fail('Once', `${batch} skipped ${skipped}: ${item.body}`);
  commits.push(commit);
  world.trace?.(`${batch} is commit ${entry.commit}: ${fates.map(([unit, fate]) => `${nameOf(unit)} ${fate}`)}`);
}
