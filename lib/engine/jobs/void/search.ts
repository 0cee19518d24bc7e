// Finds a void's events by the archive's index, lane by lane, a bounded part at a time. It writes nothing.

import { BACKFILL_STEP, VOID_PREVIEW } from '../../../define/limits/protocol.ts';
import { weightOf } from '../../../define/pipeline/deltas.ts';
import type { JoinShape } from '../../../define/pipeline/description.ts';
import type { ReadEvent } from '../../archive/events.ts';
import { readEvents } from '../../archive/events.ts';
import { readHistory } from '../../archive/history.ts';
import type { IndexedCommit } from '../../archive/segments.ts';
import type { Interval } from '../../log/intervals.ts';
import { ALWAYS } from '../../log/intervals.ts';
import { restartIfTrimmed } from '../../log/journal.ts';
import { isShardLane } from '../../log/lane-names.ts';
import { loadCursor } from '../../log/lanes.ts';
import type { PipelineItem } from '../../log/pipeline-item.ts';
import type { Deployed } from '../../process/runtime.ts';
import { sourceOf } from '../../process/runtime.ts';
import { placesOf, voidsIn } from '../left-out.ts';
import type { Choice } from './choice.ts';
import { chooserOf } from './choice.ts';
import type { Chosen, Holder, Past } from './holders.ts';
import { holdersOf, pastOf } from './holders.ts';

/** A commit with chosen events that no void has taken. */
export interface Find extends Pick<IndexedCommit, 'commit' | 'watermark'> {
  events: Chosen[];
  holders: Holder[];
}

/** A number of commits for each lane. */
export type Cut = [lane: string, commits: number][];

/** Where a search goes on: in a lane, after a commit. */
export type Place = Cut[number];

export const START: Place = ['', 0];

export interface Found {
  /** All of `finds` are of its lane. Undefined once nothing is left. */
  next: Place | undefined;
  finds: Find[];
  /** The first few of their events. */
  sample: ReadEvent[];
  /** The hashes of the IDs that have been met, voided already or not, and the fields of `where` that some event of those times has. */
  met: Set<string>;
  /** Chosen events that had been voided already. */
  repeated: number;
  /** Commits of those times that are not in the archive, and events that today's code cannot read. Either may hide some. */
  unarchived: number;
  unreadable: number;
}

const joinsOf = ({ joins }: PipelineItem, source: string) =>
  Object.keys(joins).filter((name) => joins[name]?.sides?.some(({ from }) => from === source) ?? true);

/** It moves `found.next` on, until the lane's end or until the part is full. */
async function searchLane(runtime: Deployed, choice: Choice, [lane, upTo]: Place, found: Found, deadline: number) {
  const { table, clock, stored } = runtime;
  const source = sourceOf(runtime, lane);
  const [chooser, voids] = [chooserOf(choice, source, found.met), voidsIn(runtime, lane)];
  let [past, size] = [undefined as Past | undefined, 0];
  const take = async ({ commit, watermark }: IndexedCommit, bytes: Uint8Array) => {
    const { heading, events: all } = readEvents(bytes, source);
    const events: Chosen[] = [];
    let voided: Set<number> | undefined;
    for (const event of all) {
      if (!(await chooser(event).catch(() => void found.unreadable++))) continue;
      // An object without digests does not name an event's joins either.
      const { place, time, isDate, joins = heading.digests ? [] : joinsOf(stored, source.name) } = event;
      voided ??= placesOf(await voids(commit));
      if (voided.has(place)) found.repeated++;
      else if (events.push({ place, time, isDate, joins }) && found.sample.length < VOID_PREVIEW)
        found.sample.push(event);
    }
    if (events.length === 0) return;
    past ??= await pastOf(runtime, lane);
    const holders = await holdersOf(past, commit, bytes, events);
    found.finds.push({ commit, watermark, events, holders });
    size += events.length + weightOf(holders.flatMap((one) => one.events.flatMap(([, added = []]) => added)));
  };
  await restartIfTrimmed(table, `read the past of ${lane}`, async () => {
    const range = { after: (found.next as Place)[1], upTo, earliest: choice.from, latest: choice.to - 1 };
    for await (const { through, commit, bytes } of readHistory(runtime, stored, await loadCursor(table, lane), range)) {
      if (commit && bytes) await take(commit, bytes);
      else if (commit) found.unarchived++;
      found.next = [lane, through];
      if (size >= BACKFILL_STEP.cells || clock.now() > deadline) return;
    }
  });
}

export async function search(runtime: Deployed, choice: Choice, cut: Cut, [from, after]: Place): Promise<Found> {
  const deadline = runtime.clock.now() + BACKFILL_STEP.time;
  const found: Found = {
    next: undefined,
    finds: [],
    sample: [],
    met: new Set(),
    repeated: 0,
    unarchived: 0,
    unreadable: 0,
  };
  for (const [lane, upTo] of cut.toSorted(([a], [b]) => (a < b ? -1 : 1))) {
    const through = lane === from ? after : 0;
    if (lane < from || through >= upTo || !isShardLane(lane)) continue;
    if (choice.source !== undefined && sourceOf(runtime, lane).name !== choice.source) continue;
    found.next = [lane, through];
    await searchLane(runtime, choice, [lane, upTo], found, deadline);
    if (found.finds.length + found.unarchived + found.unreadable > 0 || runtime.clock.now() > deadline) return found;
  }
  return { ...found, next: undefined };
}

/** For each join that has some of these events, the times of the pairs that they can be in. Pairs are not archived. */
export function pairedTimes({ joins }: PipelineItem, finds: Find[]): Map<string, Interval[]> {
  const events = finds.flatMap((find) => find.events);
  const timesIn = ([name, { within }]: [string, JoinShape]): [string, Interval[]] => [
    name,
    events
      .filter((event) => event.joins?.includes(name))
      .map(({ time }) => (within === null ? ALWAYS : [time - within, time + within + 1])),
  ];
  return new Map(
    Object.entries(joins)
      .map(timesIn)
      .filter(([, times]) => times.length > 0),
  );
}
