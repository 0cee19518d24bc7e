/**
 * Gives final rows to `onFinal`.
 *
 * - `sent` rises only after the hook has returned, so each row is given at least once.
 * - A row's ID depends only on the table's origin, the series, the window and the key. So calls may be of any size.
 */

import { UnavailableError } from '../../define/errors.ts';
import { ROWS_PER_CALL } from '../../define/limits/protocol.ts';
import type { FinalRow, OnFinal } from '../../define/pipeline/definition.ts';
import { coveredIn } from '../log/fills.ts';
import { foldedCommits, parkedInAll } from '../log/head.ts';
import { common, earlierThan } from '../log/intervals.ts';
import { sendableBefore, sentBefore, unsent } from '../log/owed.ts';
import { changeSeries, hookId, type PipelineItem, requirePipelineItem } from '../log/pipeline-item.ts';
import type { Position } from '../log/positions.ts';
import type { Series } from '../log/series.ts';
import { startsOf } from '../read/chain.ts';
import { rowKeyOf } from '../read/options.ts';
import { type Row, readRows } from '../read/rows.ts';
import type { Table } from '../storage/table.ts';
import { inTurns } from '../storage/turns.ts';
import { type Follower, loadScene, type Run } from './run.ts';

/** The rows that it has yet to send, of the windows that start before `end`, read some at a time. */
async function* finalRows(table: Table, series: Series, end: number): AsyncGenerator<Row> {
  const latest = ({ series: all }: PipelineItem) => all.find(({ id }) => id === series.id);
  for (const windows of common(unsent(series), earlierThan(end))) {
    const { from, to } = startsOf(windows);
    let after = series.sent ?? undefined;
    do {
      const scope = (stored: PipelineItem) => ({
        series: latest(stored) ?? series,
        alone: true,
        prefix: [],
        from,
        to,
        after,
      });
      const found = await readRows(table, scope, { exact: false, limit: ROWS_PER_CALL });
      // A backfill may since have been let into the windows that another run has sent.
      const now = found.rows.length > 0 ? latest(await requirePipelineItem(table)) : series;
      // It has been dropped, and so sent. Any page that it still has is a late worker's.
      if (!now) return;
      for (const row of found.rows.filter((one) => rowKeyOf(one) > (now.sent ?? ''))) {
        // Only under new time-zone rules can a stored window end later than `to` implies.
        if (!row.final && !row.partial) return;
        yield row;
      }
      after = found.next;
    } while (after !== undefined);
  }
}

/** Whether its rows have yet to get what a backfill committed before a deploy stopped it. */
async function awaitsFold(table: Table, { lacks }: Series): Promise<boolean> {
  const stopped = lacks.flatMap(({ id, state, failed }) => (id === undefined || state || failed ? [] : id));
  if (stopped.length === 0) return false;
  // The run's own cursors may be from before that deploy.
  const { head, cursors } = await loadScene(table);
  return cursors.some((own) => stopped.some((id) => coveredIn(own, id).commits > foldedCommits(head, own.lane)));
}

/** Gives `onFinal` the rows of a series that have become final, and only then notes how far it got. True if it got through all. */
async function sendFinals(run: Run, onFinal: OnFinal, series: Series): Promise<boolean> {
  const { table, stored } = run;
  const parked = parkedInAll(run.head, run.cursors);

  // A hook that blocks the process cannot be cut short, so it can use up the time of the series after it.
  if (run.isOverdue()) throw new UnavailableError('there was no time left for it');
  if (await awaitsFold(table, series)) return false;
  const size = run.pace.sizeOf(series.id, ROWS_PER_CALL);
  let rows: FinalRow[] = [];
  let skipped = 0;
  const pass = (sent: string) =>
    changeSeries(table, series.id, (now) => (now.sent === null || now.sent < sent ? { sent } : undefined));
  const flush = async (complete: boolean) => {
    const last = rows.at(-1);
    if (!last) return;
    const sent = rowKeyOf(last);
    const about = { metric: series.metric, series: series.id, window: last.window, complete, parked };
    await run.call(() => onFinal(rows, about), series.id);
    await pass(sent);
    rows = [];
  };
  for await (const row of finalRows(table, series, sendableBefore(stored, series))) {
    const { metric, key, window, value, partial } = row;
    // A call waits for the row after its last, which tells whether it completes the window.
    const complete = window !== rows[0]?.window;
    if (rows.length > 0 && (complete || (value !== null && rows.length >= size))) {
      await flush(complete);
      if (run.isOverdue(series.id)) return false;
    }
    if (window !== null && value !== null) {
      rows.push({
        id: hookId(stored, `${series.id} ${rowKeyOf(row)}`),
        metric,
        key,
        window,
        value,
        ...(partial && { partial }),
      });
    } else if (rows.length === 0 && ++skipped % ROWS_PER_CALL === 0) {
      // Rows that are wholly late are not sent, but a long run of them must not be read again by every sweep.
      await pass(rowKeyOf(row));
      if (run.isOverdue()) return false;
    }
  }
  await flush(true);
  return true;
}

/** A series that the definition has dropped is sent too: its windows hold events that no other series has. */
export function owedSeries(stored: PipelineItem, position: Position): Series[] {
  return stored.series.filter(
    (series) => series.window && sentBefore(position, series) < sendableBefore(stored, series),
  );
}

export function finalFollower(onFinal: OnFinal): Follower {
  return async (run) => {
    const owed = owedSeries(run.stored, run.position);
    await inTurns(run.table.clock, owed, run.deadline, async (series) => {
      if (await run.attempt(`onFinal for ${series.metric}`, () => sendFinals(run, onFinal, series)))
        run.done.windows[series.id] = sendableBefore(run.stored, series);
    });
    return owed.every(({ id }) => id in run.done.windows);
  };
}
