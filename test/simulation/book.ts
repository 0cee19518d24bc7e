import type { Report } from '../../lib/engine/ports/report.ts';
import type { Item, Write } from '../../lib/engine/ports/store.ts';
import type { MemoryStore } from '../../lib/hosts/memory/store.ts';
import { judgeFill } from './backfills.ts';
import type { SentRow } from './billing.ts';
import { type Commit, type Fate, judgeCommit } from './commits.ts';
import { visibleBefore } from './cuts.ts';
import { correctedBy, noteDeployment } from './deployments.ts';
import { noteDrops, noteLatecomer } from './drops.ts';
import { type Erasure, noteErasure } from './erasures.ts';
import type { Unit } from './events.ts';
import { checkHeld, checkNote, checkPublished } from './finals.ts';
import type { FinalLevel } from './levels.ts';
import type { MetricSpec } from './metrics.ts';
import { type Dues, inheritDues, noteExpiry, noteTrim } from './owed.ts';
import type { Process } from './process.ts';
import { CURRENT } from './release.ts';
import { type Vector, vectorNow } from './rows.ts';
import { HOUR } from './scenario.ts';
import { noteDoubt } from './sinks.ts';
import {
  type BatchName,
  cursorOf,
  entryOf,
  headOf,
  isBackfillLane,
  isImporting,
  kindOf,
  laneIn,
  numberKey,
  type StoredCursor,
  type StoredHead,
  type StoredManifest,
  type StoredPipeline,
  type StoredSeries,
  VOID_LANE,
  vectorOf,
} from './stored.ts';
import { judgeVoid, noteVoids, type Void, type VoidStep } from './voids.ts';
import type { World } from './world.ts';

/** What the oracle knows of one table. It learns of each write at the moment when the table accepts it. */
export interface Book {
  world: World;
  store: MemoryStore;
  /** By batch ID. */
  manifests: Map<string, StoredManifest>;
  lockedAt: Map<string, number>;
  /** By lane, in the order of their commits. */
  commits: Map<string, Commit[]>;
  cursors: Map<string, StoredCursor>;
  fates: Map<Unit, Fate>;
  pipeline: StoredPipeline;
  head?: StoredHead;
  /** The commits that the pages hold after each generation that this table opened, and those that it was restored with. */
  generations: Map<number, Vector>;
  inherited: Vector;
  /** When each cursor's count of commits could first be read. */
  visible: { at: number; lane: string; commits: number }[];
  /** The lookups' answers that an open batch's plays have seen, by batch ID and key. */
  seen: Map<string, string>;
  /** Batches whose replay died through no fault of any one event. */
  unlucky: Set<string>;
  /** The values that were called final, and what `onFinal` has had, by series, window and key. */
  finals: Map<string, { end: number; value: string | null }>;
  sent: Map<string, SentRow>;
  finalLevels: FinalLevel[];
  /** The version of each deployment, and when it became current. The one that a migration makes has none. */
  deployments: { version: number | undefined; at: number }[];
  /** When a deploy or a drop last changed which series a name stands for. */
  changedAt: number;
  /** What each backfill is for, by its ID. */
  fills: Map<string, { metric: MetricSpec; range: number[]; deployments: number[] }>;
  /** Whether someone has accepted that `onFinal` may miss events. */
  stranded?: boolean;
  isRestored?: boolean;
  /** The number of deployments when a scene last saw the sink get through all. */
  sunkIn?: number;
  /** The followers whose positions this checkout has written. */
  followed: Set<string>;
  /** Whether a series was dropped while the sink was not deployed. */
  unmetered?: boolean;
  /** What was published when the sink's metric last lost its only series. No correction is owed before that. */
  emptiedAt?: number | null;
  dues: Dues;
  /** Each series that the table has listed: its ID, what had been committed by then, the series that it corrects, and whether an earlier release did. */
  listings: Map<MetricSpec, { id: string; commits: Vector; corrects?: MetricSpec; isOld: boolean }>;
  erasures: Erasure[];
  voids: Void[];
  voidSteps: VoidStep[];
  /** When a loss, or a possible one, was last stored for the alarm. */
  alarmedAt: number | undefined;
  /** Lanes that have been off the list. */
  retired: Set<string>;
  /** When each lane was first listed. */
  listedAt: Map<string, number>;
  /** When each lane first knew how far it was caught up. */
  readAt: Map<string, number>;
  /** How far each lane was moved on by a process that had yet to see a cut of the retention. */
  unaware: Map<string, number>;
  /** Items that came after their batch was trimmed or the import was done, from a zombie or a restore, and the lane's `trimmed` then. */
  stragglers: Map<string, number>;
}

const MOST_CURSOR_BYTES = 1024;
/** The names of an item's attributes, and its version. */
const ITEM_OVERHEAD_BYTES = 20;
/** Marks of a bug in a cause that the product caught and only logged. */
const ENGINE_ERROR = /Cannot (read|destructure|convert)|is not (a function|iterable|defined)|Invalid time|JSON/;
const BROKEN_INVARIANT =
  /out of order|^the cursor of|^the head has|^the pipeline item:|is damaged|does not list|is missing/;
/** How an earlier release refuses a table that has been taken from it. */
const REFUSAL = /has format version 3|"fenced:|after JSON at position 1\b/;

export const idOf = ({ lane, number, hash }: BatchName) => `${lane}/${number}/${hash}`;

export function createBook(world: World, store: MemoryStore): Book {
  const visible: Book['visible'] = [];
  store.onWrite = (item) => {
    if (kindOf(item) !== 'cursor') return;
    visible.push({ at: world.clock.preciseNow(), lane: laneIn(item), commits: cursorOf(item).commits });
  };
  return {
    world,
    store,
    visible,
    generations: new Map(),
    inherited: new Map(),
    manifests: new Map(),
    lockedAt: new Map(),
    commits: new Map(),
    cursors: new Map(),
    fates: new Map(),
    pipeline: { published: null, series: [] },
    seen: new Map(),
    unlucky: new Set(),
    finals: new Map(),
    sent: new Map(),
    finalLevels: [],
    deployments: [],
    changedAt: 0,
    fills: new Map(),
    dues: { heard: new Set(), waived: new Map(), amounts: new Map() },
    listings: new Map(),
    erasures: [],
    voids: [],
    voidSteps: [],
    alarmedAt: undefined,
    retired: new Set(),
    listedAt: new Map(),
    readAt: new Map(),
    unaware: new Map(),
    stragglers: new Map(),
    followed: new Set(),
  };
}

export function commitsOf({ commits }: Book, lane: string): Commit[] {
  if (!commits.has(lane)) commits.set(lane, []);
  return commits.get(lane) as Commit[];
}

/** Undefined if it is not listed yet, or has been dropped. */
export function seriesOf({ pipeline }: Book, { name, version = 1 }: MetricSpec): StoredSeries | undefined {
  return pipeline.series.find((series) => series.metric === name && series.version === version);
}

/** A read by name is not checked either, if the name may have changed its meaning meanwhile. */
export const isDropped = (book: Book, metric: MetricSpec) =>
  metric.chain?.isStale() ?? (book.listings.has(metric) && !seriesOf(book, metric));

/** Called when the book has the pipeline item, and before it has the deployment. */
export function noteListings(book: Book): void {
  for (const metric of book.world.metrics) {
    const { id, lacks = [] } = seriesOf(book, metric) ?? {};
    for (const lack of lacks) if (lack.id) book.fills.set(lack.id, { ...lack, metric });
    if (!id || book.listings.has(metric)) continue;
    const commits = visibleBefore(book, book.world.clock.preciseNow() + 1);
    book.listings.set(metric, {
      id,
      commits,
      corrects: correctedBy(book, metric),
      isOld: !book.pipeline.deployment?.hash,
    });
  }
}

/** Starts a restored table's book as the original's was at the snapshot's cut. `dues` are the original's at the snapshot's end. */
export function inherit(book: Book, original: Book, snapshot: Item[], dues: Dues): void {
  for (const item of snapshot) {
    if (kindOf(item) === 'pipeline') book.pipeline = JSON.parse(item.body);
    if (kindOf(item) !== 'cursor') continue;
    const commits = commitsOf(original, laneIn(item)).slice(0, cursorOf(item).commits);
    book.commits.set(laneIn(item), commits);
    book.cursors.set(laneIn(item), cursorOf(item));
    for (const { fates } of commits) for (const [unit, fate] of fates) book.fates.set(unit, fate);
  }
  book.inherited = vectorNow(book);
  const known = [...book.pipeline.series.map(({ id }) => id), ...(book.pipeline.dropped ?? [])];
  book.listings = new Map([...original.listings].filter(([, { id }]) => known.includes(id)));
  book.erasures = original.erasures.filter(({ id }) =>
    snapshot.some(({ pk, sk }) => pk === 'action' && sk.endsWith(`#${id}`)),
  );
  book.voidSteps = original.voidSteps.slice(0, book.cursors.get(VOID_LANE)?.notes ?? 0);
  if (book.voidSteps.length > 0) book.world.reached.add('a snapshot had a void');
  const trimmedLanes = [...original.cursors].flatMap(([lane, { trimmed }]) => (trimmed > 0 ? lane : []));
  inheritDues(book, dues, trimmedLanes);
  book.listedAt = new Map([...original.listedAt].filter(([lane]) => book.cursors.has(lane)));
  const wasFinal = ([, { end }]: [string, { end: number }]) => end <= (book.pipeline.published ?? 0);
  // A series that comes and goes can meet other deploys here, and so other code.
  const isLasting = ([name]: [string, unknown]) => !name.startsWith('billed');
  book.finals = new Map([...original.finals].filter(wasFinal).filter(isLasting));
  book.sent = new Map([...original.sent].filter(wasFinal).map(([name, row]) => [name, { ...row, inherited: true }]));
  const { number = 0 } = book.pipeline.deployment ?? {};
  book.deployments = original.deployments.slice(
    0,
    Math.max(0, number - (original.deployments[0]?.version === undefined ? 2 : 0)),
  );
  book.stranded = original.stranded;
  book.fills = new Map(original.fills);
  book.isRestored = true;
  if (!JSON.stringify(book.pipeline).includes('sink#')) dues.meteredAt = undefined;
  noteListings(book);
}

function noteCursor(book: Book, item: Item): void {
  const { world } = book;
  const cursor = cursorOf(item);
  const bytes = item.pk.length + item.sk.length + item.body.length + ITEM_OVERHEAD_BYTES;
  if (bytes > MOST_CURSOR_BYTES && !isBackfillLane(laneIn(item)))
    world.fail('Limits', `a cursor has ${bytes} bytes: ${item.body}`);
  if (cursor.lostAt !== null) book.alarmedAt = Math.max(cursor.lostAt, book.alarmedAt ?? 0);
  if (!cursor.listed) book.retired.add(laneIn(item));
  if (!book.listedAt.has(laneIn(item))) book.listedAt.set(laneIn(item), world.clock.now());
  if (cursor.caughtUpAt && !book.readAt.has(laneIn(item))) book.readAt.set(laneIn(item), world.clock.now());
  const isCut = Object.values(world.streams).some(({ retention }) => retention < (cursor.hours ?? 0) * HOUR);
  if (isCut && cursor.caughtUpAt !== book.cursors.get(laneIn(item))?.caughtUpAt)
    book.unaware.set(laneIn(item), cursor.caughtUpAt ?? 0);
  book.cursors.set(laneIn(item), cursor);
  checkHeld(book, laneIn(item));
}

function noteStraggler(book: Book, item: Item): void {
  if (kindOf(item) === 'cell' && !isImporting(book)) book.stragglers.set(`${item.pk} ${item.sk}`, 0);
  const lane = laneIn(item);
  const { trimmed = 0, listed } = book.cursors.get(lane) ?? {};
  if (listed === false && kindOf(item) === 'journalpage') book.stragglers.set(`${item.pk} ${item.sk}`, trimmed);
  if (!trimmed) return;
  const gone = commitsOf(book, lane).slice(0, trimmed);
  const isOwner = ({ manifest }: Commit) => item.sk.startsWith(numberKey(manifest.number));
  if (kindOf(item) === 'journal' ? Number(item.sk) <= trimmed : gone.some(isOwner)) {
    book.stragglers.set(`${item.pk} ${item.sk}`, trimmed);
  }
}

function notePipeline(process: Process, item: Item): void {
  const { book } = process.site;
  const before = book.pipeline;
  book.pipeline = JSON.parse(item.body);
  for (const { metric, owed = [] } of book.pipeline.series)
    if (!owed.flat().every((bound, at, all) => Number.isFinite(bound) && bound > (all[at - 1] ?? -Infinity)))
      book.world.fail('Crash', `${metric} owes the windows ${JSON.stringify(owed)}`);
  noteListings(book);
  noteDeployment(book, before);
  checkPublished(book, before.published);
  if (book.dues.meteredAt === undefined && book.pipeline.followers?.some((name) => name.startsWith('sink#')))
    book.dues.meteredAt = book.pipeline.published;
  if (process.role === 'restore') return;
  const dropsOne = (book.pipeline.dropped?.length ?? 0) > (before.dropped?.length ?? 0);
  const isMetered = book.pipeline.followers?.some((name) => name.startsWith('sink#'));
  book.unmetered ||= dropsOne && !isMetered;
  if (dropsOne && !book.pipeline.series.some(({ metric }) => metric === 'billed')) book.emptiedAt = before.published;
  noteErasure(process);
  noteVoids(process);
  noteDrops(book, before);
}

function noteHead(book: Book, item: Item, { role, invokedAt }: Process): void {
  const before = book.head;
  book.head = headOf(item);
  const { noted } = book.head;
  if (before && noted !== null && noted !== before.noted && role === 'sweep') checkNote(book, noted, invokedAt);
}

export function noteWrites(process: Process, writes: Write[]): void {
  const { book, world } = process.site;
  const items = writes.map(({ item }) => item);
  // What a restore writes is a copy, and an entry that comes alone has been rewritten.
  const isStep =
    process.role !== 'restore' && items.some((one) => kindOf(one) === 'cursor' && isBackfillLane(laneIn(one)));
  const isVoid = process.role !== 'restore' && items.some(({ pk }) => pk === `note#${VOID_LANE}`);
  if (isStep) judgeFill(process, items);
  if (isVoid) judgeVoid(process, items);
  for (const item of items) {
    const kind = kindOf(item);
    if (kind === 'follower' && process.release === CURRENT) book.followed.add(item.sk);
    const isFenced = kind === 'follower' ? book.followed.has(item.sk) : ['cursor', 'pipeline', 'fold'].includes(kind);
    if (process.release !== CURRENT && book.pipeline.deployment && isFenced) {
      world.fail('Fenced', `an earlier release wrote ${item.pk} in a table that is migrated`);
    }
    if (items.length === 1) noteStraggler(book, item);
    if (book.pipeline.dropped?.length) noteLatecomer(process, item);
    if (kind === 'cursor') noteTrim(process, laneIn(item), cursorOf(item));
    if (kind === 'cursor') noteCursor(book, item);
    if (kind === 'pipeline') noteExpiry(process, JSON.parse(item.body));
    if (kind === 'pipeline') notePipeline(process, item);
    if (kind === 'fold') noteHead(book, item, process);
    // A lane that a generation does not list is wholly folded. A restore folds all before the table opens.
    // One that wakes after another has opened it can fold later commits too.
    const isNew = ([lane, to]: [string, number]) => to > (book.inherited.get(lane) ?? 0);
    if (kind === 'generation' && (process.role !== 'restore' || vectorOf(item).some(isNew))) {
      book.generations.set(Number(item.sk), new Map([...vectorNow(book), ...vectorOf(item)]));
    }
    if (kind === 'manifest') {
      const manifest: StoredManifest = JSON.parse(item.body);
      book.manifests.set(idOf(manifest), manifest);
      if (!book.lockedAt.has(idOf(manifest))) book.lockedAt.set(idOf(manifest), world.clock.now());
    }
    if (kind === 'journal' && items.length > 1 && !isStep && !isVoid && process.role !== 'restore') {
      const parcel = items.find((other) => kindOf(other) === 'parcel' && other.sk === numberKey(entryOf(item).number));
      judgeCommit(book, item, parcel, process);
    }
  }
}

/** Whether the product is right to refuse in these words. */
export function isRefusal({ release, site }: Process, cause: string): boolean {
  if (/not the deployed one/.test(cause)) site.world.reached.add('code that was not current was refused');
  if (/being upgraded/.test(cause)) site.world.reached.add('a read waited for the import');
  if (
    /the archive's object \S+ is (missing|damaged)/.test(cause) &&
    site.world.spoiled.has(/\S+\.gz/.exec(cause)?.[0])
  ) {
    site.world.reached.add('a spoiled object was reported');
    return true;
  }
  // A sweep reports the failure that a follower of the earlier release has stored.
  const mayBeOld = release !== CURRENT || (site.world.scenario.has.fromSecond && /position 1/.test(cause));
  const refused = mayBeOld && site.book.pipeline.format === 3 && REFUSAL.test(cause);
  if (refused)
    site.world.reached.add(/format version/.test(cause) ? 'old code refused format 3' : 'old code met the fence');
  return refused;
}

export function noteReport(process: Process, report: Report): void {
  if (!('cause' in report) || isRefusal(process, report.cause)) return;
  if (/the sink cannot tell/.test(report.cause)) noteDoubt(process.site.book);
  if (ENGINE_ERROR.test(report.cause) || BROKEN_INVARIANT.test(report.cause)) {
    process.site.world.fail('Crash', JSON.stringify(report));
  }
}

/** Called from a selector: some play of `batch` has got to an event, with these answers from the lookups. */
export function notePlay(book: Book, batch: string, n: number, answer: string): void {
  const { world } = book;
  const { record, key, unwanted, early } = world.units[n] as Required<Unit>;
  if (early) world.fail('Started', `a selector saw event ${n}, which arrived before startAt`);
  if (unwanted) world.fail('Once', `event ${n} got past its source's where`);
  const manifest = book.manifests.get(batch);
  if (!manifest) {
    world.fail('Locked', `event ${n} was processed for ${batch}, whose bounds are not stored`);
    return;
  }
  const { kind, lane, number, first, last } = manifest;
  if (kind !== 'redrive' && (record.sequence < BigInt(first.sequence) || record.sequence > BigInt(last.sequence))) {
    world.fail('Locked', `event ${n} was processed for ${batch}, and lies outside its bounds`);
  }
  // A closed batch's pins may be trimmed, and nothing that a play of it sees can count.
  if (commitsOf(book, lane).some((commit) => commit.manifest.number === number)) return;
  const earlier = book.seen.get(`${batch} ${key}`) ?? answer;
  if (earlier !== answer) world.fail('Pinned', `plays of ${batch} saw ${earlier} and ${answer} for event ${n}`);
  book.seen.set(`${batch} ${key}`, answer);
}
