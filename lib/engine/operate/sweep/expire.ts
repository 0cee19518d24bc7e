/**
 * Applies `retain`.
 *
 * - A window expires only once it is final, if it can be, and `onFinal` and the sinks have had it.
 * - An alert or a sink that is behind stops the clock of its series, so it still finds the rows that it has yet to look at.
 *   It is behind from the moment of a commit, since the fold leaves out a window that has expired.
 * - Nor does a window expire that it owes a key which it has set aside.
 * - A sink's first window rises with the lowest mark of its metric's series, so that its accounts can go too.
 * - The mark rises before anything is deleted.
 */

import { isSink } from '../../../define/pipeline/hooks.ts';
import { mapValues } from '../../../define/pipeline/options.ts';
import { windowsOf } from '../../../define/pipeline/windows.ts';
import { type Sighted, seenUntil } from '../../follow/backlog.ts';
import type { Scene } from '../../follow/run.ts';
import { DAWN_OF_TIME, startOfAll } from '../../log/intervals.ts';
import { firstOpen, sentBefore } from '../../log/owed.ts';
import type { SinkRecord } from '../../log/pipeline-item.ts';
import { changePipelineItem, type PipelineItem } from '../../log/pipeline-item.ts';
import { followsJournal, type Position } from '../../log/positions.ts';
import type { Series } from '../../log/series.ts';
import { seriesOfSink, windowsOwed } from '../../log/sums.ts';
import { trimWindowState } from '../../state/kinds.ts';
import { concurrently, type Table } from '../../storage/table.ts';

/** Windows that start before this have been kept for `retain`, are final if they can be, and are owed to no follower. */
function expiryMark(stored: PipelineItem, series: Series, now: number, followers: Position[]): number {
  const { window, retain } = series;
  const never = Number.NEGATIVE_INFINITY;
  if (!window || retain === null || now === never) return never;
  const marks = [windowsOf(window, now - retain)[0]?.start ?? never];
  if (stored.lateness !== null) marks.push(firstOpen(window, stored.published));
  for (const finals of followers.filter((one) => !followsJournal(one))) marks.push(sentBefore(finals, series));
  return Math.min(...marks);
}

/** Deletes what `retain` lets go. */
export async function expire(
  table: Table,
  { stored, ...lanes }: Scene & Sighted,
  series: Series,
  followers: Position[],
  deadline: number,
): Promise<void> {
  const watching = followers.filter(
    ({ name }) => series.retain !== null && stored.watched[name] === series.metric && (series.feeds || isSink(name)),
  );
  const seen = await concurrently(watching, (one) => seenUntil(table, lanes, one));
  const owed = watching.flatMap((one) =>
    isSink(one.name) ? startOfAll(windowsOwed(stored, one)) : one.aside.map(({ from }) => from),
  );
  const mark = Math.max(
    Math.min(expiryMark(stored, series, Math.min(table.clock.now(), ...seen), followers), ...owed),
    series.expired ?? Number.NEGATIVE_INFINITY,
  );

  if (mark <= DAWN_OF_TIME || mark === series.purged) return;
  // A deploy or a backfill may have given it followers or windows to send since, which the mark does not allow for.
  const owedBy = ({ series: all, followers: names, sinks = {} }: PipelineItem) =>
    JSON.stringify([all.find(({ id }) => id === series.id)?.owed, names, mapValues(sinks, ({ reviews }) => reviews)]);
  const raise = (field: 'expired' | 'purged') =>
    changePipelineItem(table, (now) => {
      const own = now.series.find(({ id }) => id === series.id);
      if (!own || (own[field] ?? mark - 1) >= mark || owedBy(now) !== owedBy(stored)) return undefined;
      const all = now.series.map((one) => (one === own ? { ...own, [field]: mark } : one));
      const risen = (sink: SinkRecord) => {
        const marks = seriesOfSink({ series: all }, sink.metric).map(({ expired }) => expired ?? DAWN_OF_TIME);
        return marks.length > 0 ? { ...sink, from: Math.max(sink.from, Math.min(...marks)) } : sink;
      };
      return { series: all, sinks: now.sinks && mapValues(now.sinks, risen) };
    });
  // Raise the mark before deleting, so that no read takes a half-deleted window for a small one.
  const marked = await raise('expired');
  const raised = marked.series.find(({ id }) => id === series.id)?.expired ?? mark - 1;
  if (raised >= mark && (await trimWindowState(table, marked, series, mark, deadline))) await raise('purged');
}
