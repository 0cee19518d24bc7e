/**
 * Decides which lacks are filled, and which series gives `onFinal` each window. A backfill copies events that another
 * series of the name may hold, so the two are decided together.
 *
 * - A series takes over an unsent window of those with the same windows if it can come to hold all that they do, and
 *   the one that was fed that window can come to hold all that it does. So a rollback can take the window back.
 * - In any other window each series sends the events that it took itself, and a backfill waits until it has.
 * - No series takes a window that another may have sent.
 */

import type { Description } from '../../define/pipeline/description.ts';
import type { Window } from '../../define/pipeline/windows.ts';
import { currentSeries, hasSameRows, lacksIn, windowsLacking } from '../log/coverage.ts';
import type { Interval } from '../log/intervals.ts';
import {
  ALWAYS,
  common,
  DAWN_OF_TIME,
  earlierThan,
  endOfAll,
  meet,
  nextStart,
  onwards,
  united,
  without,
} from '../log/intervals.ts';
import { beforeWindow, firstOpen, isPeer, sendableBefore, unsent, windowAt } from '../log/owed.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import type { Lack, Series } from '../log/series.ts';
import { windowsTouched } from '../log/times.ts';
import { END_OF_TIME, isEndOfTime } from '../log/watermark.ts';
import { splitLack } from './lacks.ts';

export interface Handover {
  /** The item from before the switch. */
  stored: PipelineItem;
  description: Description;
  /** The latest start of a window that any commit has touched. */
  reach: number;
  newId(): string;
}

/** For a lack that is being filled: whether the series has yet to send events of it, which another took and will not send. */
function isPromised(series: Series, lack: Lack): boolean {
  return !lack.foreign && !lack.orphan && meet(windowsLacking(series, lack), unsent(series));
}

/** Where a series is no longer fed it gets no further rows. Its backfills stop, unless `onFinal` needs one and the new code can run it. */
function stopped(all: Series[], series: Series, { stored, reach, description }: Handover): Series {
  const { window, feeds } = series;
  const fed = feeds ? [feeds] : [];
  const code = currentSeries({ series: all }, series.metric);
  const canRun = code && code.type === series.type && hasSameRows(series, { ...code, window });
  // It keeps the open window even with no row there, so that `firstUnsent` cannot go back to windows that have closed.
  const end = window && nextStart(window, Math.max(reach, firstOpen(window, stored.published)) + 1);
  const owed = end === null ? [] : common(series.owed, [...earlierThan(end), ...fed]);
  const goesOn = (lack: Lack) =>
    lack.state === 'filling' &&
    description.archived &&
    (meet([lack.range], fed) || (canRun && isPromised({ ...series, owed }, lack)));
  const lacks = series.lacks
    .flatMap((lack) => splitLack(series, lack, [...fed.flat(), ...(lack.state ? [endOfAll(owed)] : [])]))
    .filter((lack) => !window || meet(windowsLacking(series, lack, true), onwards(series.expired ?? DAWN_OF_TIME)))
    .map((lack) => (goesOn(lack) ? lack : { ...lack, state: undefined }));
  const rowsBefore = Math.max(Math.min(series.rowsBefore ?? END_OF_TIME, reach + 1), feeds?.[1] ?? DAWN_OF_TIME);
  return {
    ...series,
    lacks,
    rowsBefore: window && !isEndOfTime(rowsBefore) ? rowsBefore : undefined,
    owed,
  };
}

/** The first window that no series with these windows has sent. */
function firstUnsent({ stored }: Handover, series: Series, window: Window): number {
  // In an upgraded table, a series may have sent later windows than one that is being filled.
  const afterRows = ({ sent }: Series) =>
    sent === null || sent === beforeWindow(windowAt(sent)) ? DAWN_OF_TIME : nextStart(window, windowAt(sent) + 1);
  const sent = stored.series
    .filter((one) => isPeer(one, series) && one.owed.length > 0)
    .map((one) => Math.max(sendableBefore(stored, one), afterRows(one)));
  const dropped = sendableBefore(
    { ...stored, published: stored.publishedAtDrop ?? null },
    { ...series, owed: [ALWAYS] },
  );
  return sent.length > 0 ? Math.max(...sent, dropped) : firstOpen(window, stored.published);
}

function canBeFilled(series: Series, lack: Lack, { description }: Handover, reclaimed: Interval[]): boolean {
  if (!description.archived || !lack.archived || lack.failed || !meet([lack.range], series.feeds ? [series.feeds] : []))
    return false;
  const isWanted = series.start !== undefined || lack.deployments[1] >= series.listedBy || lack.id !== undefined;
  // A series that comes back to a window which it had given up can send it only whole.
  return isWanted || (!lack.foreign && meet([lack.range], reclaimed));
}

/** Whether a series with other windows may send the lack's events: it took them, or has copied some that no series took. */
function isSentElsewhere({ stored }: Handover, series: Series, lack: Lack): boolean {
  const [first, last] = lack.deployments;
  const hasCopied = (other: Series) => {
    const untouched = other.lacks.filter(
      ({ id, failed, deployments }) => !id && !failed && deployments[0] <= first && deployments[1] >= last,
    );
    return meet(
      without(
        windowsTouched(other.window, lack, false),
        untouched.map(({ range }) => range),
      ),
      other.owed,
    );
  };
  const others = stored.series.filter((one) => one.metric === series.metric && !isPeer(one, series));
  return lack.foreign || (lack.orphan === true && last < stored.deployment.number && others.some(hasCopied));
}

/** `shared` are the windows in which other series send events that its lacks would bring in. */
function withFills(series: Series, handover: Handover, reclaimed: Interval[], shared: Interval[]): Series {
  const lacks = series.lacks.map((lack): Lack => {
    if (lack.state || !canBeFilled(series, lack, handover, reclaimed)) return lack;
    const twice = common(
      windowsLacking(series, lack),
      common(unsent(series), isSentElsewhere(handover, series, lack) ? [ALWAYS] : shared),
    );
    return { ...lack, id: lack.id ?? handover.newId(), state: twice.length > 0 ? 'waiting' : 'filling' };
  });
  return { ...series, lacks };
}

/** The windows that a rollback could take back: it would feed them to another series with these windows, and could fill that. */
function returnable({ stored, description }: Handover, series: Series): Interval[] {
  if (!description.archived || !stored.followers.includes('archive')) return [];
  return stored.series.flatMap((one) => {
    if (one.id === series.id || !one.feeds || !isPeer(one, series)) return [];
    const lost = one.lacks.filter(({ archived, foreign }) => !archived && !foreign);
    return without(
      [one.feeds],
      lost.flatMap((lack) => windowsLacking(one, lack)),
    );
  });
}

function takeOver(all: Series[], id: string, handover: Handover): Series[] {
  const series = all.find((one) => one.id === id) as Series;
  const { window, feeds } = series;
  if (!feeds) return all;
  if (!window) return all.with(all.indexOf(series), withFills(series, handover, [], []));
  const peers = all.filter((one) => one !== series && isPeer(one, series));
  const free = common(onwards(Math.max(firstUnsent(handover, series, window), series.expired ?? DAWN_OF_TIME)), [
    feeds,
  ]);
  const reclaimed = common(series.ceded, free);
  const split = (lacks: Lack[], bounds: number[]) =>
    lacks.flatMap((lack) => (lack.state || !lack.archived || lack.failed ? lack : splitLack(series, lack, bounds)));
  const lacks = split(series.lacks, reclaimed.flat());
  const lasting = lacks.filter(
    (lack) => !lack.foreign && !lack.failed && !canBeFilled(series, lack, handover, reclaimed),
  );
  const partial = lasting.flatMap((lack) => windowsLacking(series, lack));
  const theirs = peers.flatMap(({ owed }) => owed);
  const shared = without(theirs, without(returnable(handover, series), partial));
  const taken = without(free, shared);
  const open = firstOpen(window, handover.stored.published);
  const heir: Series = {
    ...series,
    lacks: lacks.flatMap((lack) => split([lack], lack.foreign ? [open] : taken.flat())),
    owed: united([...series.owed, ...without(free, series.ceded), ...taken]),
    ceded: without(series.ceded, taken),
  };
  return all.map((one) => {
    if (one === series) return withFills(heir, handover, reclaimed, without([ALWAYS], taken));
    if (!peers.includes(one)) return one;
    return { ...one, owed: without(one.owed, taken), ceded: united([...one.ceded, ...common(one.owed, taken)]) };
  });
}

/** For series that say what the new deployment feeds, and what they lack of those before. */
export function handOver(series: Series[], handover: Handover): Series[] {
  return series.reduce(
    (all, { id }) => takeOver(all, id, handover),
    series.map((one) => stopped(series, one, handover)),
  );
}

/** The metrics of which `onFinal` would miss some events: they lie in a window that no series can send whole. */
export function stranded(before: PipelineItem, after: PipelineItem): string[] {
  const isStranded = (series: Series) => {
    const { id, window, feeds, ceded } = series;
    if (!window) return false;
    const old = before.series.find((one) => one.id === id);
    const open = common(feeds ? [feeds] : [], onwards(firstOpen(window, after.published)));
    // A backfill has been let into an open window while there was no hook to wait for.
    if (!before.followers.includes('onFinal') && meet(without(open, unsent(series)), series.owed)) return true;
    const comesBack = without(open, old?.feeds ? [old.feeds] : []);
    const wasFilling = ({ id = '' }: Lack) =>
      old && lacksIn(old, 'filling').some((one) => id.startsWith(one.id as string));
    return (
      meet(comesBack, ceded) || lacksIn(series, undefined).some((lack) => wasFilling(lack) && isPromised(series, lack))
    );
  };
  return after.followers.includes('onFinal')
    ? [...new Set(after.series.filter(isStranded).map(({ metric }) => metric))]
    : [];
}
