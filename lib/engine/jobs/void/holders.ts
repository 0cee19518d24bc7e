/**
 * What each series has of some of a commit's events. It runs the pipeline's code, and writes nothing.
 *
 * - A series holds an event exactly if the commit's heading or a backfill's note has a digest for it, and no job has taken it out.
 * - What it has is known only if today's code gives that same digest for the whole commit.
 */

import { aggregates } from '../../../define/aggregates/index.ts';
import type { Measurement } from '../../../define/pipeline/measure.ts';
import type { Metric } from '../../../define/pipeline/metric.ts';
import type { Source } from '../../../define/pipeline/source.ts';
import { isSameWindow } from '../../../define/pipeline/windows.ts';
import type { Digest } from '../../archive/digests.ts';
import { Digests } from '../../archive/digests.ts';
import type { Heading, ReadEvent } from '../../archive/events.ts';
import { readEvents } from '../../archive/events.ts';
import { measureArchived, timesIn } from '../../archive/measure.ts';
import type { CopyNote, Notes } from '../../archive/notes.ts';
import { notesOf } from '../../archive/notes.ts';
import { loadJobRecords } from '../../log/actions.ts';
import { ownRange } from '../../log/coverage.ts';
import type { BackfillCursor } from '../../log/fills.ts';
import { backfillLaneOf, coveredIn } from '../../log/fills.ts';
import { type Interval, meet } from '../../log/intervals.ts';
import { peekCursors } from '../../log/lanes.ts';
import type { PipelineItem } from '../../log/pipeline-item.ts';
import type { Series } from '../../log/series.ts';
import { windowsTouched } from '../../log/times.ts';
import { callDirectly } from '../../process/plan/watchdog.ts';
import type { Deployed } from '../../process/runtime.ts';
import { feeding, sourceOf } from '../../process/runtime.ts';
import type { Remaining } from '../left-out.ts';
import { remainingByName, remainingIn } from '../left-out.ts';

/** An event of a commit, without its content. */
export type Chosen = Pick<ReadEvent, 'place' | 'time' | 'isDate' | 'joins'>;

/** Some windows of a series that hold a commit. */
export interface Holder {
  series: Series;
  range: Interval;
  /** `onCommit` hears of the events by it: the commit fed it, or it stands in for a series that the commit fed. */
  direct: boolean;
  /** The commit fed it, and no correction has counted the events otherwise. So this is what a sink has been given. */
  agreed?: boolean;
  /** The chosen events that it has, each with what it added if that is known. */
  events: [event: Chosen, added?: Measurement[]][];
  /** Why they cannot be taken out. */
  obstacle?: string;
}

/** What is known of one lane's past. */
export interface Past {
  stored: PipelineItem;
  source: Source;
  copies: Notes<CopyNote>;
  /** The cursor of its backfills, if one of them left no notes. */
  filled: BackfillCursor | undefined;
  remaining: Remaining;
  /** Also without what was committed during such a job, which may or may not have taken it. */
  surelyRemaining: Remaining;
  byName: Remaining;
  /** The metric of each series that has been dropped. */
  dropped: Map<string, string>;
}

export async function pastOf(runtime: Deployed, lane: string): Promise<Past> {
  const { table, stored } = runtime;
  const drops = (await loadJobRecords(table, stored)).filter((record) => record.type === 'drop');
  const filled = await peekCursors(table, stored.series.some(({ unnoted }) => unnoted) ? [backfillLaneOf(lane)] : []);
  return {
    stored,
    filled: filled.get(backfillLaneOf(lane)),
    source: sourceOf(runtime, lane),
    copies: notesOf(runtime, backfillLaneOf(lane), lane),
    // A job that has no end waits behind the void, and has taken nothing yet.
    remaining: await remainingIn(table, stored, lane, ({ cut, end }) => end && cut),
    surelyRemaining: await remainingIn(table, stored, lane, ({ end }) => end),
    byName: await remainingByName(table, stored, lane),
    dropped: new Map(drops.map(({ series, metric }) => [series, metric])),
  };
}

/** `metric` is today's code for it, if there is any. */
interface Candidate extends Omit<Holder, 'events'> {
  hash: string;
  metric: Metric | undefined;
}

function candidatesOf(
  { stored, source, filled }: Past,
  commit: number,
  heading: Heading,
  copied: Digest[],
): Candidate[] {
  // Without digests, a series may also have been given the commit by a backfill that left no note.
  const awaits = ({ id, lacks }: Series) =>
    lacks.some((lack) => lack.id?.startsWith(id) && commit > coveredIn(filled, lack.id).through);
  const mayHold = (one: Series) =>
    heading.series.includes(one.id) ||
    (one.from === source.name && one.unnoted && !awaits(one) && !copied.some(([id]) => id === one.id));
  const fed = heading.digests ?? stored.series.filter(mayHold).map((one): Digest => [one.id, ownRange(one), '']);
  return [...fed, ...copied].flatMap(([id, range, hash], at) => {
    const series = stored.series.find((one) => one.id === id);
    if (!series) return [];
    const code = source.metrics.find(({ name, type }) => name === series.metric && type === series.type);
    return { series, range, hash, direct: at < fed.length, metric: code && feeding({ ...code, series }, id, range) };
  });
}

/** Plans the whole commit again, and keeps what each metric still has of the chosen events. */
async function planAgain(past: Past, candidates: Candidate[], commit: number, bytes: Uint8Array, events: Chosen[]) {
  const { source } = past;
  const chosen = new Map(events.map((one) => [one.place, one]));
  const [digests, added, inDoubt] = [new Digests(), new Map<Metric, Holder['events']>(), new Set<Metric>()];
  for (const direct of [true, false]) {
    const metrics = candidates.flatMap((one) => (one.direct === direct && one.metric) || []);
    // Only a backfill asks the source's `where` of an archived event.
    const reading = direct ? { ...source, where: undefined } : source;
    for (const metric of metrics) added.set(metric, []);
    for (const one of metrics.length > 0 ? readEvents(bytes, source).events : []) {
      const pending = measureArchived(reading, metrics, one, callDirectly);
      for (const [at, outcome] of (pending instanceof Promise ? await pending : pending).entries()) {
        if (typeof outcome === 'string') continue;
        digests.add(one.place, direct ? outcome : past.byName(outcome, commit, one.event));
        const [metric, event] = [metrics[at] as Metric, chosen.get(one.place)];
        const own = event ? past.remaining(outcome, commit, one.event) : [];
        if (event && own.length > 0) added.get(metric)?.push([event, own]);
        if (past.surelyRemaining(own, commit, one.event).length < own.length) inDoubt.add(metric);
      }
    }
  }
  return { digests, added, inDoubt };
}

const isIn = ({ window }: Series, range: Interval, event: Chosen) =>
  meet(windowsTouched(window, { spans: [timesIn(window, event)], watermark: null }, true), [range]);

/** Where a series that the commit fed is gone or out of reach, the copy that the metric's reads take stands in for it. */
function withStandIns({ dropped }: Past, heading: Heading, holders: Holder[]): Holder[] {
  return holders.flatMap((copy) => {
    const { series, events } = copy;
    const { metric, feeds } = series;
    if (copy.direct || copy.obstacle || !feeds) return copy;
    const fed = holders.filter((one) => one.direct && one.series.metric === metric);
    if (!fed.some(({ obstacle }) => obstacle) && !heading.series.some((id) => dropped.get(id) === metric)) return copy;
    const undone = new Set(fed.flatMap((one) => (one.obstacle ? [] : one.events.map(([event]) => event))));
    const standsIn = (event: Chosen) => !undone.has(event) && isIn(series, feeds, event);
    return [true, false].map((direct) => ({
      ...copy,
      direct,
      events: events.filter(([one]) => standsIn(one) === direct),
    }));
  });
}

/** A sink may have been given an event as any series of the name counted it, or left it out. */
function withAgreed({ stored, dropped }: Past, copied: Digest[], holders: Holder[]): Holder[] {
  const nameOf = (id: string) => dropped.get(id) ?? stored.series.find((one) => one.id === id)?.metric;
  return holders.flatMap((fed) => {
    const { series, events } = fed;
    if (!fed.direct || fed.obstacle) return fed;
    const alike = holders.filter((one) => !one.obstacle && isSameWindow(one.series.window, series.window));
    const copies = copied.flatMap(([id, range]) => {
      const held = alike.flatMap((one) => (one.series.id === id ? one.events.map(([event]) => event) : []));
      return nameOf(id) === series.metric ? { range, held: new Set(held) } : [];
    });
    const isAgreed = (event: Chosen) =>
      copies.every(({ range, held }) => held.has(event) || !isIn(series, range, event));
    const part = (agreed: boolean) => ({ ...fed, agreed, events: events.filter(([one]) => isAgreed(one) === agreed) });
    return events.every(([one]) => isAgreed(one)) ? part(true) : [part(true), part(false)];
  });
}

export async function holdersOf(past: Past, commit: number, bytes: Uint8Array, events: Chosen[]): Promise<Holder[]> {
  const { heading } = readEvents(bytes, past.source);
  const copied = (await past.copies(commit)).flatMap(({ digests }) => digests);
  const taken = copied.filter(([, , hash]) => hash);
  const candidates = candidatesOf(past, commit, heading, taken);
  const { digests, added, inDoubt } = await planAgain(past, candidates, commit, bytes, events);
  const holders = candidates.map(({ hash, metric, ...holder }): Holder => {
    const { series, range } = holder;
    if (!metric || digests.of(metric) !== hash) {
      const obstacle = hash ? "today's code does not give what was counted" : 'it is not known what was counted';
      return { ...holder, events: events.flatMap((one) => (isIn(series, range, one) ? [[one]] : [])), obstacle };
    }
    const cannot = aggregates[series.type].negate ? undefined : `nothing can be taken out of a ${series.type}`;
    return {
      ...holder,
      events: added.get(metric) ?? [],
      obstacle: inDoubt.has(metric) ? 'it was counted during an erasure' : cannot,
    };
  });
  return withStandIns(past, heading, withAgreed(past, copied, holders));
}
