/**
 * What a table of format 1 or 2 is in format 3, as pure functions.
 *
 * - All of its commits are one run in each lane, of deployment 2. Deployment 1 has no run, and stands for the times
 *   before the archive. Deployment 3 is current, and has a description that no code has.
 * - Those formats do not say which commits fed a series without `since`. So what such a series lacks can never be
 *   filled, and times that are not known count as lacking.
 */

import { MAX_CLOCK_AHEAD } from '../../define/limits/events.ts';
import { MINUTE } from '../../define/limits/units.ts';
import { mapValues } from '../../define/pipeline/options.ts';
import { linksTo, NOT_ARCHIVED, ownRange } from '../log/coverage.ts';
import { withReach } from '../log/cursor.ts';
import type { BackfillCursor, Covered } from '../log/fills.ts';
import { backfillLaneOf } from '../log/fills.ts';
import { anyBody, FORMAT, isMarked, marked } from '../log/format.ts';
import { generationWrite } from '../log/generation.ts';
import type { Head } from '../log/head.ts';
import { firstHead, HEAD_KEY, headWrite, withNextVersion, withOpened } from '../log/head.ts';
import { ALWAYS, common, DAWN_OF_TIME, earlierThan, nextStart, onwards } from '../log/intervals.ts';
import { isShardLane, tagOf } from '../log/lane-names.ts';
import { cursorWrite, isCursor } from '../log/lanes.ts';
import type { Job, PipelineItem } from '../log/pipeline-item.ts';
import { isPipelineItem } from '../log/pipeline-item.ts';
import type { Position } from '../log/positions.ts';
import { pastWrite, runWrite } from '../log/runs.ts';
import type { Lack, Series } from '../log/series.ts';
import type { Times } from '../log/times.ts';
import { END_OF_TIME } from '../log/watermark.ts';
import type { Item, Key, Write } from '../ports/store.ts';
import { ID_PREFIX } from '../state/ids/owners.ts';
import { swapOf } from '../storage/table.ts';
import type { OldCursor, OldPipelineItem, OldSeries } from './earlier.ts';
import { oldCursor, oldPipelineItem } from './earlier.ts';

const [BEFORE_ARCHIVE, EARLIER, MIGRATED] = [1, 2, 3];

/** How far the clocks of two functions, or an event's and ours, are taken to be apart. */
const SKEW = MINUTE;

const until = (time: number): Times => ({ spans: earlierThan(time), watermark: null });

/** How far the windows can reach that came from the cells of format 1, and that no cursor accounts for. */
export function importedReach(pipelineItem: Item, now: number): number | null {
  const old = oldPipelineItem(pipelineItem);
  return old.upgrade ? now + MAX_CLOCK_AHEAD : old.importedReach;
}

/** The swap from an old head or cursor to the same in this format. */
export function converted(item: Item, now: number, reach: number | null = null): Write {
  if (!isCursor(item)) {
    const { idEpoch, ...body } = JSON.parse(item.body);
    return marked(swapOf(item, item.version + 1, { ...body, deployment: MIGRATED }, item.bytes));
  }
  const { importFrom, fedAfter, covered, ...cursor } = oldCursor(item);
  const progress = mapValues(covered ?? {}, ({ failed: events, failure, missingUntil, ...kept }): Covered => {
    const times = until(events > 0 ? END_OF_TIME : (missingUntil ?? DAWN_OF_TIME) + 1);
    return events > 0 || missingUntil !== undefined
      ? { ...kept, failed: { ...times, events, reason: failure ?? NOT_ARCHIVED } }
      : kept;
  });
  const hasRun = cursor.commits > 0 && isShardLane(cursor.lane);
  const next: BackfillCursor = {
    ...withReach({ ...cursor, deployment: MIGRATED }, reach),
    run: hasRun ? { deployment: EARLIER, after: 0, ...until(now) } : undefined,
    backfill: covered && { covered: progress },
  };
  const write = cursorWrite(next);
  return { ...write, item: { ...write.item, bytes: Buffer.from(item.body) } };
}

interface Earlier {
  old: OldPipelineItem;
  cursors: OldCursor[];
  /** No event is dated at or after this. */
  bound: number;
}

function hasBackfillLeft({ old, cursors }: Earlier, { id, backfill }: OldSeries): boolean {
  const isLeft = ({ lane, commits, fedAfter }: OldCursor) => {
    const covered = cursors.find((one) => one.lane === backfillLaneOf(lane))?.covered?.[id];
    const isOwn = isShardLane(lane) && old.sources[tagOf(lane)] === backfill?.source;
    return isOwn && ((covered?.through ?? 0) < (fedAfter?.[id] ?? commits) || Boolean(covered?.failed));
  };
  return backfill !== undefined && (backfill.partial || cursors.some(isLeft));
}

function lacksOf(earlier: Earlier, series: OldSeries, excused: boolean): Lack[] {
  const { old, bound } = earlier;
  const { id, metric, current, backfill, start, since, hooksUntil } = series;
  const lasting = (times: Times, range = ALWAYS): Lack => ({
    ...times,
    deployments: [BEFORE_ARCHIVE, EARLIER],
    range,
    archived: false,
    foreign: false,
    inexact: true,
  });
  const lacks = excused
    ? []
    : [
        start === undefined
          ? lasting(until(Math.min(bound, since + MAX_CLOCK_AHEAD)))
          : { ...lasting(until(bound), [DAWN_OF_TIME, start]), archived: true },
      ];
  const successor = old.series.slice(old.series.indexOf(series) + 1).find((one) => one.metric === metric);
  if (hasBackfillLeft(earlier, series)) {
    const times = { ...until(bound), watermark: backfill?.published ?? null };
    lacks.push({
      ...times,
      deployments: [EARLIER, EARLIER],
      range: ownRange(series),
      archived: true,
      foreign: false,
      inexact: true,
      id,
      // Even if it is not current, so that the check sees which windows of `onFinal` wait for it. But a successor
      // without `since` sends its own events.
      state: current || !successor || successor.backfill ? 'filling' : undefined,
    });
  } else if (!backfill && (successor || !current)) {
    // The windows before a handover were final when it was made, unless it lies at the successor's start.
    const watermark = hooksUntil !== undefined && hooksUntil > (successor?.start ?? hooksUntil) ? hooksUntil : null;
    lacks.push(lasting({ ...until(bound), watermark }));
  }
  return lacks;
}

function seriesOf(earlier: Earlier): Series[] {
  const { old, cursors, bound } = earlier;
  const counting = cursors.filter(({ commits }) => commits > 0);
  // Series are listed in the order of their deploys, whatever the clocks said. The first ones may have been dropped.
  const first = old.series[0]?.since;
  const isFirst = ({ since }: OldSeries) =>
    since === first && counting.every((cursor) => since <= cursor.madeAt + SKEW);
  const all: Series[] = [];
  for (const series of old.series) {
    const { since, backfill, hooksFrom = DAWN_OF_TIME, hooksUntil = END_OF_TIME, ...kept } = series;
    const { metric, window, current } = series;
    const replaced = all.findLast((one) => one.metric === metric);
    // Its rows do not say which of their events are copies, so a sink must not add those of the series before it.
    if (backfill && window && replaced && !replaced.current) replaced.rowsBefore = series.start;
    const excused = !replaced && (isFirst(series) || counting.length === 0 || !window);
    const held = window ? earlierThan(nextStart(window, bound + MAX_CLOCK_AHEAD)) : [];
    const shape = { ...kept, from: backfill?.source };
    all.push({
      ...shape,
      sources: backfill ? [backfill.source] : [...new Set(Object.values(old.sources))],
      listedAt: since,
      listedBy: MIGRATED,
      datesInUtc: true,
      ...(excused && { excused }),
      ...(backfill && { unnoted: true }),
      feeds: current ? ownRange(series) : undefined,
      links: replaced && linksTo(replaced, shape),
      lacks: counting.length > 0 ? lacksOf(earlier, series, excused) : [],
      owed: common([[hooksFrom, hooksUntil]], window && current ? [ALWAYS] : held),
      ceded: common(onwards(hooksUntil), held),
      alertsFrom: series.hooksFrom,
    });
  }
  return all;
}

/** The head of a table of format 1 starts with generation 1 open, which imports the old cells and the commits that they lack. */
function firstHeadOf({ old: { upgrade, published }, cursors }: Earlier, now: number): Write[] {
  const listed = cursors.filter(({ lane }) => upgrade?.lanes.includes(lane));
  const listing = (upgrade?.listing ?? 0) + 1;
  const head: Head = {
    ...firstHead(),
    lanes: new Map(listed.map(({ lane, importFrom = 0 }) => [lane, { commits: importFrom, cells: 0, awaited: 0 }])),
    listing,
    noted: published,
    deployment: MIGRATED,
  };
  if (!upgrade) return [headWrite(withNextVersion(head))];
  const lanes = new Map(
    listed.map(({ lane, importFrom = 0, commits, cells }) => [lane, { from: importFrom, to: commits, cells }]),
  );
  const generation = { number: 1, openedAt: now, listing, cells: 0, lanes };
  return [headWrite(withOpened(head, generation)), generationWrite(generation)];
}

export const FINALS_KEY = { pk: 'follower', sk: 'onFinal' };

const isFinals = ({ pk, sk }: Key) => pk === FINALS_KEY.pk && sk === FINALS_KEY.sk;

/** Format 2 has `onFinal` at the end of time in a series that has handed over. In this one, it can get later windows back. */
export function convertedFinals(item: Item, pipelineItem: Item): Write {
  const { series } = oldPipelineItem(pipelineItem);
  const body: Pick<Position, 'windows'> = anyBody(item);
  const windows = mapValues(body.windows, (before, id) =>
    Math.min(before, series.find((one) => one.id === id)?.hooksUntil ?? before),
  );
  return marked(swapOf(item, item.version + 1, { ...body, windows }, item.bytes));
}

/** The upgrade comes first. An erasure that was under way starts over, which takes nothing out twice. */
function jobsOf(earlier: Earlier): Job[] {
  const { series, upgrade, erasing, dropping = [] } = earlier.old;
  const job = (type: Job['type'], id: string, task: object): Job => ({ id, type, task, at: [0, ''] });
  const task = { cells: upgrade ? series.map(({ id, keyParts }) => ({ id, keyParts })) : [] };
  const dropped = seriesOf({ ...earlier, old: { ...earlier.old, series: dropping } });
  const places = series.flatMap(({ id, keyParts }) =>
    erasing?.series.includes(id) ? [[id, erasing.member ? keyParts : 0]] : [],
  );
  return [
    { ...job('upgrade', 'upgrade', task), closes: true },
    ...(erasing ? [job('erase', erasing.id, { prefix: erasing.prefix, places })] : []),
    ...dropped.map((one) => job('drop', one.id, one)),
    job('tidy', 'tidy', task),
  ];
}

export interface Migration {
  stored: PipelineItem;
  /** The items of the past. */
  past: Write[];
  runs: Write[];
  /** For a table that has no head. */
  head: Write[];
}

/** For the cursors of all lanes, of which none can take another commit. */
export function migration(item: Item, cursorItems: Item[], now: number): Migration {
  const [old, cursors] = [oldPipelineItem(item), cursorItems.map(oldCursor)];
  const bound =
    cursors.reduce((most, { reach }) => Math.max(most, reach ?? most), Math.max(now, old.importedReach ?? now)) + SKEW;
  const earlier = { old, cursors, bound };
  const series = seriesOf(earlier);
  const counting = cursors.filter(({ lane, commits }) => commits > 0 && isShardLane(lane));
  const archived = old.followers.includes('archive');
  const unarchived = archived && counting.some(({ madeAt }) => madeAt + SKEW < (old.archivedSince ?? 0));
  const [ids, joins] = [Object.keys(old.ids), Object.keys(old.joins)];
  const pastOf = (number: number, times: Times | undefined, isArchived: boolean) =>
    pastWrite({
      number,
      at: old.createdAt,
      archived: isArchived,
      times: times ? [...new Set(counting.map(({ lane }) => tagOf(lane)))].map((tag) => [tag, times]) : [],
      fed: series.flatMap(({ metric, window, current }) => (current ? [[metric, window]] : [])),
      joins,
    });
  const alerts = old.followers.flatMap((name) =>
    series.filter(({ id }) => name.endsWith(`#${id}`)).map(({ metric }) => [name, metric]),
  );
  const { upgrade, erasures, erasing, dropping, importedReach: _, ...kept } = old;
  const stored: PipelineItem = {
    ...kept,
    format: FORMAT,
    createdAt: now,
    deployment: { number: MIGRATED, hash: '', at: now, watermark: old.published, comparableFrom: EARLIER, ids, joins },
    series,
    jobs: jobsOf(earlier),
    jobsRecorded: erasures,
    ids: mapValues(old.ids, (form) => ({ ...form, space: 0 })),
    joins: mapValues(old.joins, (within) => ({ within })),
    watched: Object.fromEntries(alerts),
  };
  return {
    stored,
    past: [
      pastOf(BEFORE_ARCHIVE, unarchived ? until((old.archivedSince ?? 0) + SKEW) : undefined, false),
      pastOf(EARLIER, until(bound), archived),
    ],
    runs: counting.map(({ lane, commits }) => runWrite(lane, { deployment: EARLIER, after: 0, through: commits })),
    head: firstHeadOf(earlier, now),
  };
}

/** The items that stand in place of those of an old table that are migrating, which are given. */
export function migratedItems(items: Item[], now: number): { stored: PipelineItem; items: Item[] } {
  const pipelineItem = items.find(isPipelineItem) as Item;
  const { stored, past, runs, head } = migration(pipelineItem, items.filter(isCursor), now);
  const others = items
    .filter((item) => item !== pipelineItem)
    .map((item) =>
      isFinals(item)
        ? convertedFinals(item, pipelineItem).item
        : isMarked(item)
          ? item
          : converted(item, now, importedReach(pipelineItem, now)).item,
    );
  const added = [...past, ...runs, ...(others.some(({ pk }) => pk === HEAD_KEY.pk) ? [] : head)];
  return { stored, items: [...others, ...added.map(({ item }) => item)] };
}

/** Whether `migratedItems` needs an item of an old table, and replaces it. */
export function isMigrating(item: Item): boolean {
  return isPipelineItem(item) || isCursor(item) || isFinals(item) || item.pk === HEAD_KEY.pk;
}

/**
 * Code of format 1 scans all IDs last, so its snapshot has claims that name a batch if the table was upgraded meanwhile.
 * Its cut was read before the fence, so they are all of batches after it.
 */
export function isStray({ pk, body }: Item, format: unknown): boolean {
  return format === 1 && pk.startsWith(ID_PREFIX) && !body.startsWith('"');
}
