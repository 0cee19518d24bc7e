// What voids do to the expected rows. From a step the oracle takes only which commits it has been through, and which series
// it says that it has reached. Which events those are, which rows hold them, and whether it should have reached them, it works out.

import type { Item } from '../../lib/engine/ports/store.ts';
import { isArchived, ownCommit } from './backfills.ts';
import { type Book, commitsOf, isDropped, seriesOf } from './book.ts';
import { type Commit, LONGEST_TRANSACTION } from './commits.ts';
import { visibleBefore } from './cuts.ts';
import { checkCommitter, ownerOf } from './deployments.ts';
import { isErasedAtVoid, isKept, wasInErasure } from './erasures.ts';
import { nameOf, negativeOf, type Unit } from './events.ts';
import { isIn, isWitness, labelOf, type MetricSpec, OMITTED_KEY } from './metrics.ts';
import type { Process } from './process.ts';
import type { Vector } from './rows.ts';
import { allCommits, type Expected, expectedRows, PARTS, type Part, type Place, unitsOfRow } from './rows.ts';
import { ENDED, entryOf, kindOf, notesIn, recordOf, type StoredNote, statesIn, VOID_LANE } from './stored.ts';
import { unitsIn } from './values.ts';
import { endOf } from './windows.ts';

/** What the command was asked for. */
export interface Voiding {
  from: number;
  to: number;
  ids?: number[];
  where?: { n?: number[]; key?: string };
  all?: boolean;
  source?: string;
}

export interface Void {
  id: string;
  asked: Voiding;
  /** It must take the events of the first commits, and none that came after the second. */
  least: Vector;
  most: Vector;
  taken: Unit[];
  ended?: boolean;
}

export interface VoidStep {
  at: number;
  taken: Unit[];
  /** The series that it could not reach, each with the time of an event. */
  missed: [MetricSpec, number][];
}

/** One event that leaves one row. */
export interface Undone extends Place {
  metric: MetricSpec;
  part: Part;
  unit: Unit;
}

const NEGATED = ['weights', 'count', 'sum', 'level'];

const isChosen = ({ from, to, ids, where, source }: Voiding, unit: Unit) =>
  !unit.halves &&
  unit.time >= from &&
  unit.time < to &&
  (source ?? unit.from) === unit.from &&
  (where?.key ?? unit.key) === unit.key &&
  (where?.n?.includes(unit.n) ?? true) &&
  (ids?.includes(unit.id as number) ?? true);

/** With `began`, only if a read that began then must know. */
export function isVoided({ voidSteps }: Book, unit: Unit, began = Number.POSITIVE_INFINITY): boolean {
  return voidSteps.some(({ at, taken }) => at + LONGEST_TRANSACTION < began && taken.includes(unit));
}

/** The commit as a later backfill must see it. */
export function withoutVoided(book: Book, commit: Commit): Commit {
  const counted = [...commit.counted].filter(([unit]) => !isVoided(book, unit));
  return counted.length === commit.counted.size ? commit : { ...commit, counted: new Map(counted) };
}

const leftIn = (book: Book, { asked }: Void, commit: Commit | undefined) =>
  [...(commit?.counted.keys() ?? [])].filter((unit) => isChosen(asked, unit) && !isVoided(book, unit));

function checkEnd(book: Book, job: Void): void {
  const { world, store } = book;
  const { events, stopped } = recordOf(store, job.id);
  job.ended = true;
  if (events !== job.taken.length) world.fail('Voided', `a void took ${job.taken.length} events, and says ${events}`);
  if (job.taken.length === 0) world.reached.add('a void found nothing');
  if (stopped !== undefined) {
    const isFair =
      world.spoiled.has(/\S+\.gz/.exec(stopped)?.[0]) || (world.archivedFrom > 1 && /"archive"/.test(stopped));
    if (isFair) world.reached.add('a void could go no further');
    else world.fail('Voided', `a void stopped: ${stopped}`);
    return;
  }
  for (const [lane, upTo] of job.least)
    for (const [at, commit] of commitsOf(book, lane).slice(0, upTo).entries()) {
      const [left] = leftIn(book, job, commit);
      if (left && isArchived(book, lane, commit, at + 1)) world.fail('Voided', `a void has left ${nameOf(left)}`);
    }
}

/** Called when the book has the pipeline item. */
export function noteVoids({ site: { book, world }, voiding, invokedAt, role }: Process): void {
  const listed = (book.pipeline.jobs ?? []).flatMap(({ id, type }) => (type === 'void' ? id : []));
  for (const job of book.voids.filter(({ id, ended }) => !ended && !listed.includes(id))) {
    checkEnd(book, job);
    if (role === 'sweep') world.reached.add('the sweep finished a void');
  }
  const id = listed.find((name) => !book.voids.some((one) => one.id === name && !one.ended));
  if (id === undefined) return;
  if (!voiding || book.voids.some((one) => one.id === id || one.asked === voiding))
    return void world.fail('Voided', `nobody asked for the void ${id}`);
  const [least, most] = [invokedAt, ENDED].map((time) => new Map([...book.inherited, ...visibleBefore(book, time)]));
  book.voids.push({ id, asked: voiding, least, most, taken: [] } as Void);
}

/** Whether a series may be out of reach for these events of a commit. */
function mayMiss(book: Book, metric: MetricSpec, commit: Commit, taken: Unit[], version: number): boolean {
  const counted = [...commit.counted.keys()];
  const hasOtherCode =
    !(metric.family ?? [metric]).some((one) => isIn(one, version)) ||
    metric.chokes ||
    (metric.family && counted.some(({ key }) => key === OMITTED_KEY)) ||
    (isWitness(metric) && version < book.world.fixedIn && counted.some(({ flaw }) => flaw === 'bad'));
  return (
    hasOtherCode ||
    !NEGATED.includes(metric.measure) ||
    (commit.format < 3 && book.listings.get(metric)?.isOld) ||
    ((commit.format < 3 || commit.upgrading) && book.erasures.length > 0) ||
    taken.some((unit) => wasInErasure(book, unit))
  );
}

/** What leaves the rows that hold these events by some commits. Its `part` is where the event is. */
function undoneBy(book: Book, commits: Commit[], taken: Unit[], { held }: StoredNote): Undone[] {
  return book.world.metrics.flatMap((metric) => {
    const id = seriesOf(book, metric)?.id;
    const isReached = (at: number) =>
      held.some(([series, [from, to], undone]) => series === id && undone && at >= from && at < to);
    return [...expectedRows(metric, commits).values()].flatMap((row) =>
      PARTS.flatMap((part) =>
        row[part]
          .filter((unit) => taken.includes(unit) && isReached(row.start ?? unit.time))
          .filter((unit) => !isErasedAtVoid(book, metric, row, unit))
          .map((unit) => ({ metric, start: row.start, key: row.key, part, unit: negativeOf(unit) })),
      ),
    );
  });
}

/** Whether the hooks must hear of a copy that is taken out: reads take it, and a series that the commit fed is gone or was missed. */
function standsIn({ site: { book }, version }: Process, commit: Commit, missed: MetricSpec[], copy: Undone): boolean {
  const { family = [] } = copy.metric;
  const chainOf = (one?: MetricSpec): MetricSpec[] => (one ? [one, ...chainOf(book.listings.get(one)?.corrects)] : []);
  const [then, now] = [commit.version, version].map((at) => family.find((one) => isIn(one, at)));
  const fed = commit.format < 3 ? family.filter((one) => book.listings.get(one)?.isOld) : chainOf(then);
  const isGone = (one: MetricSpec) => missed.includes(one) || (isDropped(book, one) && !commit.dropped?.includes(one));
  return now !== undefined && ownerOf(book.listings, now, copy.start) === copy.metric && fed.some(isGone);
}

/** Those that the hooks hear of, and that these entries take out as copies. Only a correction can be the reason. */
function disputedOf(book: Book, heard: Undone[], entries: Item[]): Undone[] {
  const states = entries.flatMap((item) => (entryOf(item).direct ? [] : [...statesIn(book.store, item)]));
  const isCorrected = (own: MetricSpec) => [...book.fills.values()].some(({ metric }) => own.family?.includes(metric));
  return heard.filter(
    ({ metric, unit }) =>
      isCorrected(metric) &&
      states.some(([id, , state]) => id === seriesOf(book, metric)?.id && unitsIn(state, -1).includes(unit.n)),
  );
}

/** For a transaction that has a void's note. */
export function judgeVoid(process: Process, items: Item[]): void {
  const { book, world } = process.site;
  const job = book.voids.find(({ ended }) => !ended);
  if (!job) return void world.fail('Voided', `${process.name} took events out, and no void is listed`);
  const [lane, notes] = notesIn(world.bucket, items.find((item) => kindOf(item) === 'note') as Item);
  const step: VoidStep = { at: world.clock.now(), taken: [], missed: [] };
  const [fed, copied]: [Undone[], Undone[]] = [[], []];
  const fills = allCommits(book).filter((commit) => commit.fills);
  for (const note of notes) {
    const commit = commitsOf(book, lane)[note.commit - 1] as Commit;
    const taken = note.commit <= (job.most.get(lane) ?? 0) ? leftIn(book, job, commit) : [];
    if (taken.length !== note.places.length)
      return void world.fail('Voided', `a void took ${note.places.length} events for [${taken.map(nameOf)}]`);
    if ([...commit.counted.keys()].some((unit) => isChosen(job.asked, unit) && !taken.includes(unit)))
      world.reached.add('a void passed over a voided event');
    const missed = world.metrics.filter((one) =>
      note.held.some(([id, , undone]) => id === seriesOf(book, one)?.id && !undone),
    );
    for (const metric of missed) {
      if (!mayMiss(book, metric, commit, taken, process.version))
        world.fail('Voided', `a void could not take ${taken.map(nameOf)} out of ${labelOf(metric)}`);
      step.missed.push(...taken.map(({ time }): [MetricSpec, number] => [metric, time]));
    }
    step.taken.push(...taken);
    const own = undoneBy(book, [commit], taken, note);
    fed.push(...own);
    for (const copy of undoneBy(book, fills, taken, note)) {
      const isTold = own.some(({ metric, unit }) => metric.name === copy.metric.name && unit === copy.unit);
      const isStandIn = !isTold && standsIn(process, commit, missed, copy);
      if (isStandIn) world.reached.add('a voided copy stood in for a series');
      (isStandIn ? fed : copied).push(copy);
    }
  }
  world.trace?.(`a void takes ${step.taken.map(nameOf)}, and misses [${step.missed.map(([one]) => labelOf(one))}]`);
  book.voidSteps.push(step);
  job.taken.push(...step.taken);
  if (process.zombie) world.reached.add('a zombie committed a step of a void');
  if (copied.length > 0) world.reached.add("a void took out a backfill's copy");
  if (book.isRestored) world.reached.add('a restored table voided an event');
  let left = fed.length + copied.length;
  const entries = items.filter((one) => kindOf(one) === 'journal');
  const disputed = disputedOf(book, fed, entries);
  for (const item of entries) {
    const entry = entryOf(item);
    const { watermark, direct } = entry;
    const heard = direct || disputedOf(book, fed, [item]).length > 0;
    const all = heard ? fed.filter((one) => disputed.includes(one) !== direct) : copied;
    const own = all.filter(({ part }) => (part === 'late') === (watermark ?? 0) >= ENDED);
    const rows = own.map((one) => placed(book, one, watermark));
    const [stray] = [...statesIn(book.store, item)].filter(
      ([id]) => !own.some(({ metric }) => seriesOf(book, metric)?.id === id),
    );
    if (stray) world.fail('Voided', `a void's entry ${entry.commit} changes the series ${stray[0]}, and should not`);
    const commit = { ...ownCommit(book, entry, process), undoes: { direct, heard, rows } };
    checkCommitter(book, commit);
    commitsOf(book, VOID_LANE).push(commit);
    left -= rows.length;
  }
  if (left !== 0) world.fail('Voided', `a void's entries lack ${left} of its changes`);
}

/** What came on time leaves `value` only while that is not final. */
function placed({ world, pipeline }: Book, undone: Undone, watermark: number | null): Undone {
  const end = endOf(undone.metric.window, undone.start);
  if (end <= (watermark ?? 0)) {
    world.reached.add(undone.part === 'late' ? 'a late event was voided' : 'a void gave a credit in late');
    return { ...undone, part: 'late' };
  }
  if (end <= (pipeline.published ?? 0)) world.fail('Final', `${nameOf(undone.unit)} changes a final value`);
  return undone;
}

/** Of each row, the events that it still holds though they were voided before a time, and the pairs that have such a half. */
export function spoiledRows(book: Book, metric: MetricSpec, began: number): Expected[] {
  if (book.voidSteps.length === 0) return [];
  return [...expectedRows(metric, allCommits(book)).values()].map((row) => {
    const isLeft = (unit: Unit) =>
      (unit.halves ?? [unit]).some((one) => isVoided(book, one, began)) &&
      !unitsOfRow(row).includes(negativeOf(unit)) &&
      isKept(book, metric, row, unit);
    return { ...row, onTime: row.onTime.filter(isLeft), late: row.late.filter(isLeft) };
  });
}

/** Whether a void gives this window, or with none any window, a reason to be partial. Pairs are not archived. */
export function mayBeSpoiled({ world, voidSteps }: Book, metric: MetricSpec, start?: number | null): boolean {
  if (metric.from === 'j')
    return voidSteps.some(({ taken }) => world.scenario.has.upgrade || taken.some(({ side }) => side));
  const own = start === undefined ? (metric.family ?? [metric]) : [metric.chain?.ownerOf(start) ?? metric];
  const isWithin = (time: number) => !start || (time >= start && time < endOf(metric.window, start));
  return voidSteps.some(({ missed }) => missed.some(([series, time]) => own.includes(series) && isWithin(time)));
}
