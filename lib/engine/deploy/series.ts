/**
 * Which series a description feeds.
 *
 * - A series is the same for as long as its shape is. One that has been dropped comes back under another ID.
 * - A series with `since` that replaces one of the same shape leaves that the earlier windows, and the new code feeds both.
 */

import { shortHash } from '../../define/keys.ts';
import type { DescribedSeries, Description } from '../../define/pipeline/description.ts';
import { isSink } from '../../define/pipeline/hooks.ts';
import type { SeriesShape } from '../../define/pipeline/metric.ts';
import { entryIn } from '../../define/pipeline/options.ts';
import { isSameWindow } from '../../define/pipeline/windows.ts';
import { chainOf, currentSeries, hasSameRows, linksTo, ownRange, voidedLack } from '../log/coverage.ts';
import type { Cursor } from '../log/cursor.ts';
import { common, DAWN_OF_TIME, meet } from '../log/intervals.ts';
import { firstOpen } from '../log/owed.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import type { Position } from '../log/positions.ts';
import type { PastDeployment } from '../log/runs.ts';
import type { Series } from '../log/series.ts';
import { withDates } from '../log/times.ts';
import { alertedAs } from '../state/calls/marks.ts';

/** What is known of the table when a deployment ends. */
export interface Ending {
  /** Of every lane. */
  cursors: Cursor[];
  /** The deployments before the current one. */
  past: PastDeployment[];
  /** The positions of the sinks that the table has had. */
  sinks: Position[];
  now: number;
}

const identityOf = ({ metric, type, keyParts, version, q, start, level }: SeriesShape) =>
  JSON.stringify([metric, type, keyParts, version, q, start, level]);

/** The listed series that a metric goes on in. */
export function listedFor(all: Series[], shape: SeriesShape): Series | undefined {
  const isSame = (one: Series) => identityOf(one) === identityOf(shape) && isSameWindow(one.window, shape.window);
  const same = all.filter(isSame);
  return same.find(({ current }) => current) ?? same.find(({ id }) => id === shape.id) ?? same.at(-1);
}

function newSeries(stored: PipelineItem, described: DescribedSeries, { past, now }: Ending): Series {
  const { id, metric, window, start, level } = described;
  const number = stored.deployment.number + 1;
  const replaced = currentSeries(stored, metric) ?? stored.series.findLast((one) => one.metric === metric);
  // Its earlier series may have been dropped.
  const isNewName = !replaced && !past.some(({ fed }) => fed.some(([name]) => name === metric));
  const voided = entryIn(stored.voidedIn ?? {}, described.from);
  const corrected = start !== undefined && replaced && hasSameRows(replaced, described) ? replaced : undefined;
  return {
    ...described,
    id: stored.dropped.includes(id) ? shortHash(`${id} ${number}`, id.length) : id,
    listedAt: now,
    current: true,
    sent: null,
    expired: null,
    purged: null,
    listedBy: number,
    ...(!level && (number === 1 || (!window && isNewName)) && { excused: true }),
    ...(replaced?.datesInUtc && { datesInUtc: true }),
    links: replaced && linksTo(replaced, described),
    lacks: voided ? [voidedLack(withDates(described.window, voided), false)] : [],
    owed: [],
    ceded: [],
    ...(start !== undefined && window && { alertsFrom: firstOpen(window, stored.published) }),
    ...(corrected && { alertsAs: alertedAs(corrected), alerted: corrected.alerted }),
  };
}

/** The series as they are, with the metrics of the description that have none yet. */
export function withNewSeries(stored: PipelineItem, description: Description, ending: Ending): Series[] {
  const added = description.series.filter((described) => !listedFor(stored.series, described));
  return [...stored.series, ...added.map((described) => newSeries(stored, described, ending))];
}

/** Says of each series which of its windows the description feeds. */
export function withFeeds(all: Series[], description: Description): Series[] {
  const watched = Object.entries(description.watched).flatMap(([name, metric]) => (isSink(name) ? [] : metric));
  return all.map((series) => {
    const described = description.series.find(({ metric }) => metric === series.metric);
    const newest = described && listedFor(all, described);
    const ranges = newest
      ? chainOf({ series: all }, newest).flatMap((link) => (link.series === series ? [link.range] : []))
      : [];
    const [feeds] = common(ranges, [ownRange(series)]);
    if (!described || !feeds) return { ...series, current: false, feeds: undefined };
    const { from, sources, keyNames, memberName, entityNames, retain } = described;
    const alerted = watched.includes(series.metric) || series.alerted;
    return {
      ...series,
      current: series === newest,
      feeds,
      from,
      sources,
      keyNames,
      memberName,
      entityNames,
      retain,
      alerted,
    };
  });
}

/** Whether its `since` is later than the deploy, and than every event so far. */
export function startsLater({ deployment }: PipelineItem, series: Series): boolean {
  const { start = DAWN_OF_TIME, lacks } = series;
  return start > deployment.at && !lacks.some(({ range }) => meet([range], [ownRange(series)]));
}
