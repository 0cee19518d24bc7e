// What a series lacks of a deployment that has ended.

import { entryIn } from '../../define/pipeline/options.ts';
import { isSameWindow } from '../../define/pipeline/windows.ts';
import { ownRange, windowsLacking } from '../log/coverage.ts';
import type { Interval } from '../log/intervals.ts';
import { ALWAYS, without } from '../log/intervals.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import type { PastDeployment } from '../log/runs.ts';
import type { Lack, Series } from '../log/series.ts';
import { mergedTimes, withDates } from '../log/times.ts';

/** The parts of a lack on either side of each bound, without those that none of its events can be in. */
export function splitLack(series: Series, lack: Lack, [bound, ...rest]: number[]): Lack[] {
  if (bound === undefined) return windowsLacking(series, lack, true).length > 0 ? [lack] : [];
  const [from, to] = lack.range;
  const part = (range: Interval, letter: string) => ({ ...lack, range, id: lack.id && lack.id + letter });
  const parts = from < bound && bound < to ? [part([from, bound], 'a'), part([bound, to], 'b')] : [lack];
  return parts.flatMap((one) => splitLack(series, one, rest));
}

/** The lack of the deployment before can take this one in, unless a backfill has begun on it. */
function canGrow(old: Lack, added: Lack): boolean {
  const isAlike =
    old.orphan === added.orphan &&
    (added.spans.length === 0 || (old.archived === added.archived && old.foreign === added.foreign));
  const follows = old.deployments[1] + 1 === added.deployments[0] && String(old.range) === String(added.range);
  return isAlike && follows && old.id === undefined && !old.failed;
}

/** `series.feeds` must be as it was in that deployment. `tags` are those of the series' streams. */
export function withLacksOf(series: Series, past: PastDeployment, tags: string[]): Series {
  const { number, archived, fed } = past;
  const { metric, window, start, excused, feeds } = series;
  if (excused && start === undefined && number < series.listedBy) return series;
  const facts = {
    ...mergedTimes(past.times.flatMap(([tag, times]) => (tags.includes(tag) ? times : []))),
    // Pairs are not archived.
    archived: archived && series.sources.includes(series.from ?? ''),
    foreign: fed.some(([name, windows]) => name === metric && !isSameWindow(windows, window)),
    orphan: fed.every(([name]) => name !== metric) || undefined,
  };
  const ranges = [
    ...(excused ? [] : without([ALWAYS], [ownRange(series)])),
    ...without([ownRange(series)], feeds ? [feeds] : []),
  ];
  let { lacks } = series;
  for (const range of ranges) {
    const added: Lack = { ...facts, deployments: [number, number], range };
    const old = lacks.find((one) => canGrow(one, added));
    const touches = windowsLacking(series, added, true).length > 0;
    const times = old && touches ? mergedTimes([old, added]) : {};
    if (old) lacks = lacks.with(lacks.indexOf(old), { ...old, ...times, deployments: [old.deployments[0], number] });
    else if (touches) lacks = [...lacks, added];
  }
  return { ...series, lacks };
}

/**
 * A deployment without the series' join has stored none of its rows, which would have had partners at other times too.
 * Without `within` that is every time, so such a join is not asked for the rows from before its first deployment.
 */
export function withPairsOf(
  joins: PipelineItem['joins'],
  { from = '', window }: Series,
  all: PastDeployment[],
): PastDeployment[] {
  const within = entryIn(joins, from)?.within;
  if (within === undefined) return all;
  const widened = ([first, last]: Interval): Interval => (within === null ? ALWAYS : [first - within, last + within]);
  const begun = within === null ? (all.find((past) => past.joins.includes(from))?.number ?? Infinity) : 0;
  return all.map((past) =>
    past.number < begun || past.joins.includes(from)
      ? past
      : {
          ...past,
          times: past.times.map(([tag, times]) => [
            tag,
            { ...times, spans: withDates(window, times.spans.map(widened)) },
          ]),
        },
  );
}
