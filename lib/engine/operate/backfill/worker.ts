/**
 * The backfills of one lane: plans each series over the lane's commits that it lacks.
 *
 * - Any number of workers may take a lane, at any time.
 * - It never passes an object that it cannot read. It does pass a commit that was never archived, and stores that it did.
 * - An event that a series' code throws on leaves that series' window partial, and no other.
 * - It takes no step while a job is listed.
 * - It waits while its own lane's journal is over the recovery budget, so that live results stay as fresh as they were.
 */

import { messageOf } from '../../../define/errors.ts';
import { BACKFILL_WAIT } from '../../../define/limits/aws.ts';
import { MAX_REASON_LENGTH } from '../../../define/limits/events.ts';
import { BACKFILL_STEP, BACKFILL_WORKER_TIME } from '../../../define/limits/protocol.ts';
import type { Metric } from '../../../define/pipeline/metric.ts';
import { mapValues } from '../../../define/pipeline/options.ts';
import type { Source } from '../../../define/pipeline/source.ts';
import { LATEST_MIDNIGHT } from '../../../define/pipeline/windows.ts';
import { Digests } from '../../archive/digests.ts';
import { readEvents } from '../../archive/events.ts';
import { readHistory } from '../../archive/history.ts';
import { mayBeDate, measureArchived, timesIn } from '../../archive/measure.ts';
import type { IndexedCommit } from '../../archive/segments.ts';
import type { Remaining } from '../../jobs/left-out.ts';
import { placesOf, remainingByName, remainingIn, type Voids, voidsIn } from '../../jobs/left-out.ts';
import { NOT_ARCHIVED } from '../../log/coverage.ts';
import type { Cursor } from '../../log/cursor.ts';
import type { BackfillCursor, Covered } from '../../log/fills.ts';
import { backfillLaneOf, coveredIn, newPastCursor, withTrouble } from '../../log/fills.ts';
import { loadHead } from '../../log/head.ts';
import { earlierThan, startOfAll } from '../../log/intervals.ts';
import { TrimmedError } from '../../log/journal.ts';
import { changeCursor, loadCursor, peekCursors, reopenAsEnded } from '../../log/lanes.ts';
import type { Times } from '../../log/times.ts';
import { mergedTimes, withDates } from '../../log/times.ts';
import { END_OF_TIME } from '../../log/watermark.ts';
import type { BackfillTask } from '../../ports/backfills.ts';
import { reporting } from '../../process/attempt.ts';
import { addToStep } from '../../process/own-entries.ts';
import type { Caller } from '../../process/plan/watchdog.ts';
import { callDirectly, createWatchdog } from '../../process/plan/watchdog.ts';
import type { Deployed, Runtime } from '../../process/runtime.ts';
import { deployedNow, feeding, sourceOf } from '../../process/runtime.ts';
import { retry } from '../../storage/retry.ts';
import type { Step } from './step.ts';
import { commitStep, startStep } from './step.ts';
import type { Fill, Share } from './survey.ts';
import { isAheadOfFold, leftOf, sharesOf } from './survey.ts';

interface Work {
  /** Its pipeline item was read after the lane's own cursor, so a deploy or a job that it does not know has yet to swap that. */
  runtime: Deployed;
  source: Source;
  /** Each with a metric that feeds only the windows of its lack. */
  shares: (Share & { metric: Metric })[];
  call: Caller;
  remaining: Remaining;
  byName: Remaining;
  voids: Voids;
}

/** The deployed code of the series' metric, for the series' own windows. */
function metricFor({ metrics }: Source, { series, lack }: Fill): Metric {
  return feeding({ ...(metrics.find(({ name }) => name === series.metric) as Metric), series }, series.id, lack.range);
}

/** The shares that a commit has yet to be planned for. */
function needing({ shares }: Work, covered: Step['covered'], { commit, hash, latest }: IndexedCommit): Work['shares'] {
  return shares.filter(({ id, last, lack }) => {
    const { through } = covered[id] as Covered;
    // One that is not archived can stand for a run of commits, which may have begun before `last`.
    const isBehind = commit > through && (hash === null ? through < last : commit <= last);
    return isBehind && latest + LATEST_MIDNIGHT >= lack.range[0];
  });
}

function noteFailure(covered: Covered, times: Times, events: number, reason: string): void {
  const { failed = { ...times, events: 0, reason } } = covered;
  const first = failed.events > 0 ? failed.reason : reason.slice(0, MAX_REASON_LENGTH);
  covered.failed = { ...mergedTimes([failed, times]), events: failed.events + events, reason: first };
}

async function addCommit(work: Work, step: Step, commit: IndexedCommit, bytes: Uint8Array | undefined): Promise<void> {
  const { source, call } = work;
  const { watermark } = commit;
  const archived = bytes && readEvents(bytes, source);
  const isFed = ({ lack, series }: Share) => lack.inexact && archived?.heading.series.includes(series.id);
  const shares = needing(work, step.covered, commit).filter((share) => !isFed(share));
  const metrics = shares.map(({ metric }) => metric);
  const progress = shares.map(({ id, series }) => [step.covered[id] as Covered, series.window] as const);
  for (const [covered, window] of progress) {
    if (bytes) covered.read++;
    else noteFailure(covered, { spans: withDates(window, earlierThan(commit.latest + 1)), watermark }, 0, NOT_ARCHIVED);
  }
  if (!archived || shares.length === 0) return;
  const voided = placesOf(await work.voids(commit.commit));
  const digests = new Digests();
  for (const event of archived.events) {
    const { identity, place } = event;
    const pending = measureArchived(source, metrics, event, call);
    const outcomes = pending instanceof Promise ? await pending : pending;
    for (const [at, [covered, window]] of progress.entries()) {
      const outcome = outcomes[at] ?? [];
      if (mayBeDate(event)) covered.dated = true;
      if (typeof outcome !== 'string') digests.add(place, work.byName(outcome, commit.commit, event.event));
      if (voided.has(place)) continue;
      if (typeof outcome !== 'string') addToStep(step, work.remaining(outcome, commit.commit, event.event), watermark);
      else noteFailure(covered, { spans: [timesIn(window, event)], watermark }, 1, `${identity}: ${outcome}`);
    }
  }
  step.copies.push({ commit: commit.commit, digests: digests.all(metrics) });
}

/** False if the fold has not caught up after a short wait. A longer one is the sweep's, whose looks cost less than a function's time. */
async function foldCatchesUp({ table, clock, folds }: Runtime, own: Cursor, deadline: number): Promise<boolean> {
  for (let looks = 0; isAheadOfFold(await loadHead(table), own); looks++) {
    if (looks === BACKFILL_WAIT.looks || clock.now() > deadline || !folds) return false;
    if (looks === 0) await retry(clock, () => folds.request(0));
    await clock.sleep(BACKFILL_WAIT.time);
  }
  return true;
}

async function workThrough(work: Work, from: Cursor, first: Cursor, deadline: number): Promise<BackfillTask['status']> {
  const { runtime, shares } = work;
  const { clock, stored } = runtime;
  const begun = Object.fromEntries(shares.map(({ id, covered }) => [id, covered]));
  const storedIn = (cursor: Cursor) => mapValues(begun, (_, id) => coveredIn(cursor, id));
  let own: Cursor | undefined = first;
  let step = startStep(begun, clock.now());
  const upTo = Math.max(...shares.map(({ last }) => last));
  const history = readHistory(runtime, stored, from, {
    after: Math.min(...shares.map(({ covered }) => covered.through)),
    upTo,
    earliest: startOfAll(shares.map(({ lack }) => lack.range)) - LATEST_MIDNIGHT,
    latest: END_OF_TIME,
    wanted: (commit) => needing(work, begun, commit).length > 0,
  });
  for await (const { through, commit, bytes } of history) {
    if (commit) await addCommit(work, step, commit, bytes);
    for (const { id, last } of shares) {
      const covered = step.covered[id] as Covered;
      covered.through = Math.max(covered.through, Math.min(through, last));
    }
    const isFull =
      step.size >= BACKFILL_STEP.cells || clock.now() > Math.min(deadline, step.startedAt + BACKFILL_STEP.time);
    if (through < upTo && !isFull) continue;
    own = await commitStep(runtime, from.lane, own, step);
    if (!own) return 'again';
    if (through === upTo) break;
    if (clock.now() > deadline || isAheadOfFold(await loadHead(runtime.table), own)) return 'again';
    step = startStep(storedIn(own), clock.now());
  }
  await retry(clock, async () => runtime.folds?.request(0));
  return 'done';
}

async function noteTrouble({ table }: Runtime, own: Cursor, cause: string): Promise<Cursor> {
  const text = cause.slice(0, MAX_REASON_LENGTH);
  return changeCursor(table, own, (now: BackfillCursor) =>
    now.backfill?.trouble?.cause === text ? undefined : withTrouble(now, text, table.clock.now()),
  );
}

/** Works on a lane until it owes nothing, the deadline has passed, or the fold must catch up. A failure is stored, and thrown. */
export async function backfillLane(
  runtime: Runtime,
  { lane, died }: BackfillTask,
  deadline: number,
): Promise<BackfillTask['status']> {
  const { table, clock } = runtime;
  const from = await loadCursor(table, lane);
  const ownLane = backfillLaneOf(lane);
  const owedAt = async (cursor: Cursor | undefined) => {
    const deployed = await deployedNow(runtime);
    const shares = deployed.stored.jobs.length > 0 ? [] : await sharesOf(table, deployed.stored, lane, cursor);
    return { deployed, owed: shares.filter((share) => leftOf(share) > 0) };
  };
  if ((await owedAt((await peekCursors(table, [ownLane])).get(ownLane))).owed.length === 0) return 'done';
  let own = await reopenAsEnded(table, ownLane, newPastCursor(ownLane, from.epoch, clock.now()));
  // Before the pipeline item is read, since it can give a later cursor.
  if (died) own = await noteTrouble(runtime, own, 'its worker died');
  const { deployed, owed } = await owedAt(own);
  if (owed.length === 0) return 'done';
  if (!(await foldCatchesUp(runtime, own, deadline))) return 'done';
  try {
    const source = sourceOf(deployed, lane);
    const shares = owed.map((share) => ({ ...share, metric: metricFor(source, share) }));
    const remaining = await remainingIn(table, deployed.stored, lane);
    const byName = await remainingByName(table, deployed.stored, lane);
    // An event that was refused untried would be left out for good, where a replay only parks it.
    const call = died ? createWatchdog(Number.POSITIVE_INFINITY) : callDirectly;
    return await workThrough(
      { runtime: deployed, source, shares, remaining, byName, voids: voidsIn(deployed, lane), call },
      from,
      own,
      deadline,
    );
  } catch (error) {
    if (error instanceof TrimmedError) return 'again';
    await noteTrouble(runtime, own, messageOf(error));
    throw error;
  }
}

/** One call of a worker under the state machine's Map. A lane that fails is left to the next execution. */
export async function workOnBackfill(runtime: Runtime, task: BackfillTask): Promise<BackfillTask> {
  const deadline = runtime.clock.now() + BACKFILL_WORKER_TIME;
  const status = await reporting(runtime)(`backfill ${task.lane}`, () => backfillLane(runtime, task, deadline));
  return { lane: task.lane, status: status ?? 'done' };
}
