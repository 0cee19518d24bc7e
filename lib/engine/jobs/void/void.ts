/**
 * A void takes counted events out again: it commits what they added, with the opposite sign, in a lane of its own.
 *
 * - A step's entries, its note, the lacks that it leaves and the job's position are one transaction. So it counts once.
 * - Its entries take the noted watermark, and it swaps the head. So a `value` that is or may be final stands.
 * - What came late is taken from `late`.
 */

import { FormatError, messageOf, UsageError } from '../../../define/errors.ts';
import { MAX_PIPELINE_BYTES, VOIDED_SPANS } from '../../../define/limits/protocol.ts';
import { KB } from '../../../define/limits/units.ts';
import { negateAll } from '../../../define/pipeline/deltas.ts';
import type { Metric } from '../../../define/pipeline/metric.ts';
import { entryIn } from '../../../define/pipeline/options.ts';
import { overlaps, windowsOf } from '../../../define/pipeline/windows.ts';
import { timesIn } from '../../archive/measure.ts';
import type { Noted } from '../../archive/notes.ts';
import { putNotes, withNotes } from '../../archive/notes.ts';
import type { JobKind, Order, Part } from '../../fold/job-work.ts';
import { foldFor, reachCut } from '../../fold/job-work.ts';
import type { JobRecord, VoidBody } from '../../log/actions.ts';
import { actionWrite, loadJobRecords, reloadAction } from '../../log/actions.ts';
import { voidedLack } from '../../log/coverage.ts';
import { withFence } from '../../log/cursor.ts';
import { newPastCursor } from '../../log/fills.ts';
import { headWrite, loadHead, withWorkAtNoted } from '../../log/head.ts';
import type { Interval } from '../../log/intervals.ts';
import { ALWAYS, isoOf } from '../../log/intervals.ts';
import { VOID_LANE } from '../../log/lane-names.ts';
import { cursorWrite, reopenAsEnded } from '../../log/lanes.ts';
import type { Job, PipelineItem } from '../../log/pipeline-item.ts';
import { pipelineWrite, requirePipelineItem } from '../../log/pipeline-item.ts';
import type { Series } from '../../log/series.ts';
import { fewSpans, withDates } from '../../log/times.ts';
import type { Write } from '../../ports/store.ts';
import { requestFold } from '../../process/fold-request.ts';
import type { Gathering } from '../../process/own-entries.ts';
import { addToStep, newGathering, ownEntries } from '../../process/own-entries.ts';
import type { Deployed, Runtime } from '../../process/runtime.ts';
import { deployedNow, feeding } from '../../process/runtime.ts';
import { partOf } from '../../state/results/changes.ts';
import { AGAIN, retryUntil } from '../../storage/retry.ts';
import type { VoidNote } from '../left-out.ts';
import type { Choice, VoidOptions } from './choice.ts';
import { chooseVoid } from './choice.ts';
import type { Holder } from './holders.ts';
import type { Find, Found, Place } from './search.ts';
import { pairedTimes, START, search } from './search.ts';

/** Of the pipeline item. A deploy leaves this much more room, for work such as this. */
const MOST_BYTES = MAX_PIPELINE_BYTES + 40 * KB;

type VoidRecord = JobRecord & VoidBody;

function negativesOf(finds: Find[], isWanted: (holder: Holder) => unknown): Gathering {
  const gathered = newGathering();
  // Each commit has metrics of its own. With one for each series, an entry has each row once.
  const shared = new Map<string, Metric>();
  const sharedFor = ({ id }: Series, metric: Metric) => {
    if (!shared.has(id)) shared.set(id, feeding(metric, id, ALWAYS));
    return shared.get(id) as Metric;
  };
  for (const { holders, watermark } of finds)
    for (const { series, range, events } of holders.filter((one) => isWanted(one) && !one.obstacle))
      for (const [, added = []] of events) {
        const own = added.map((one) => ({ ...one, metric: sharedFor(series, one.metric) }));
        addToStep(gathered, own, watermark, range);
      }
  negateAll(gathered.value);
  negateAll(gathered.late);
  return gathered;
}

/** Its lacks for voids grow by these times. Events that came late for all of their windows leave `value` whole. */
function withVoided(series: Series, spans: Interval[], late: boolean, most: number): Series {
  if (spans.length === 0) return series;
  const old = series.lacks.find(({ voided, watermark }) => voided && (watermark !== null) === late);
  const lack = voidedLack(fewSpans([...(old?.spans ?? []), ...spans], { most, apart: 0 }), late);
  return { ...series, lacks: [...series.lacks.filter((one) => one !== old), lack] };
}

function withOutOfReach(stored: PipelineItem, finds: Find[]): Partial<PipelineItem> {
  const paired = pairedTimes(stored, finds);
  const most = Math.min(VOIDED_SPANS.most, Math.ceil(VOIDED_SPANS.inAll / 2 / stored.series.length));
  const series = stored.series.map((one) => {
    const { id, window, from = '' } = one;
    const instantsOf = ([event]: Holder['events'][number]) => {
      const [first, end] = timesIn(window, event);
      return [first, end - 1];
    };
    const [onTime, late] = [withDates(window, paired.get(from) ?? []), [] as Interval[]];
    for (const { holders, watermark } of finds)
      for (const { events } of holders.filter((holder) => holder.obstacle && holder.series.id === id))
        for (const time of new Set(events.flatMap(instantsOf))) {
          const spans = window ? windowsOf(window, time) : [];
          const isLate = window && spans.every((span) => partOf(span, watermark) === 'late');
          // Its whole window, so that neighbours make one span.
          const { start = time, end = time + 1 } = (window && !overlaps(window) && spans[0]) || {};
          (isLate ? late : onTime).push([start, end]);
        }
    return withVoided(withVoided(one, onTime, false, most), late, true, most);
  });
  const voidedIn = { ...stored.voidedIn };
  for (const [join, spans] of paired)
    voidedIn[join] = fewSpans([...(entryIn(voidedIn, join) ?? []), ...spans], { most, apart: 0 });
  return { series, ...(paired.size > 0 && { voidedIn }) };
}

const noteOf = ({ commit, events, holders }: Find): VoidNote => ({
  commit,
  places: events.map(({ place }) => place),
  held: holders.map(({ series, range, obstacle }) => [series.id, range, !obstacle]),
});

/** The swap of a void's record. */
async function recordWrite(
  { table }: Runtime,
  { cut, ...known }: VoidRecord,
  events: number,
  more?: Partial<VoidBody>,
) {
  const [record, version] = await reloadAction(table, known);
  return actionWrite({ ...record, events: record.events + events, ...more }, version + 1, cut);
}

/** It commits nothing if the job has moved on, or a deploy has begun. */
async function commitFinds(runtime: Deployed, record: VoidRecord, found: Found, next: Place): Promise<void> {
  const { finds, unarchived, unreadable } = found;
  const { table, clock, stored: planned } = runtime;
  const [lane] = next;
  const noted: Noted | undefined = await putNotes(runtime, lane, finds.map(noteOf));
  const fed = negativesOf(finds, ({ agreed }) => agreed);
  const disputed = negativesOf(finds, ({ direct, agreed }) => direct && !agreed);
  const copied = negativesOf(finds, ({ direct }) => !direct);
  const events = finds.reduce((sum, find) => sum + find.events.length, 0);
  const stateOf = ({ deployment, next, dropped, jobs: [job] }: PipelineItem) =>
    JSON.stringify([deployment.number, next, job?.id, job?.at, dropped.length]);
  await retryUntil(clock, 'commit the void', async () => {
    const stored = await requirePipelineItem(table);
    if (stateOf(stored) !== stateOf(planned)) return;
    const before = await reopenAsEnded(table, VOID_LANE, newPastCursor(VOID_LANE, 0, clock.now()));
    const head = await loadHead(table);
    if (!head.lanes.has(VOID_LANE)) return AGAIN;
    const watermark = head.noted;
    const [first, direct] = await ownEntries(runtime, before, fed, { watermark, direct: true, heard: true });
    const [second, heard] = await ownEntries(runtime, first, disputed, { watermark, heard: true });
    const [third, ofCopies] = await ownEntries(runtime, second, copied, { watermark });
    const [last, notes] = withNotes(third, noted, watermark);
    const cursor = withFence(last);
    const job = stored.jobs[0] as Job;
    const jobs = stored.jobs.with(0, { ...job, at: [job.at[0], JSON.stringify(next)] });
    const changes = withOutOfReach(stored, finds);
    if (Buffer.byteLength(JSON.stringify({ ...stored, ...changes })) > MOST_BYTES)
      throw new UsageError(
        "the table's list of series has no room to say which rows it leaves partial. Drop some past series",
      );
    const writes: Write[] = [
      pipelineWrite(stored, { ...changes, jobs }),
      await recordWrite(runtime, record, events, unarchived + unreadable > 0 ? { unsure: true } : {}),
      headWrite(withWorkAtNoted(head, cursor)),
      cursorWrite(cursor),
    ];
    if (!(await table.transact([...writes, ...direct, ...heard, ...ofCopies, ...notes]))) return AGAIN;
    await requestFold(runtime, before, cursor);
  });
}

/** One step of the void that is first in the list, where the pipeline's code is. It answers as a part of a job does. */
export async function voidStep(given: Runtime, asked: Pick<Job, 'id' | 'at'>): Promise<boolean | string> {
  const runtime = await deployedNow(given);
  const { table, stored } = runtime;
  const [job] = stored.jobs as Job<Choice>[];
  const [, from] = asked.at;
  if (job?.id !== asked.id || String(job.at) !== String(asked.at)) return from;
  const record = (await loadJobRecords(table, stored)).find(({ id }) => id === job.id) as VoidRecord;
  try {
    const found = await search(runtime, job.task, [...record.cut], from ? JSON.parse(from) : START);
    if (!found.next) return true;
    if (found.finds.length + found.unarchived + found.unreadable === 0) return JSON.stringify(found.next);
    await commitFinds(runtime, record, found, found.next);
    return from;
  } catch (error) {
    // An object that has expired, or an archive that has been taken away, must not hold up the list for ever.
    if (!(error instanceof FormatError || error instanceof UsageError)) throw error;
    return (await table.put(await recordWrite(runtime, record, 0, { stopped: messageOf(error) }))) || from;
  }
}

const takeOut: Part = async (work) => {
  const { id, at } = work.job;
  await foldFor(work);
  return (await work.withCode?.({ id, at })) ?? false;
};

export const voiding: JobKind<Choice> = { partsOf: () => [reachCut, takeOut, reachCut] };

export function voidOrder(stored: PipelineItem, options: VoidOptions): Order {
  const task = chooseVoid(stored, options);
  return {
    record: { type: 'void', from: isoOf(task.from), to: isoOf(task.to), reason: options.reason, events: 0 },
    task,
  };
}
