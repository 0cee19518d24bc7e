/**
 * The sweep's part in the backfills: it lets those begin that wait, ends those that are done, and sets workers on the rest.
 *
 * - A lack goes only once every lane's share of it is in the pages. What could not be counted stays, as a lack for good.
 * - One that waits is filled only once `onFinal` has had the windows that it changes, and can get none of them again.
 * - No worker is set on a lane that must wait, so waiting costs nothing but the sweep's look.
 */

import { shortHash } from '../../../define/keys.ts';
import { BACKFILL_TASKS } from '../../../define/limits/protocol.ts';
import { lacksIn, NOT_ARCHIVED, windowsLacking } from '../../log/coverage.ts';
import { common, endOfAll } from '../../log/intervals.ts';
import { beforeWindow, sentBefore, unsent } from '../../log/owed.ts';
import type { PipelineItem } from '../../log/pipeline-item.ts';
import { changePipelineItem } from '../../log/pipeline-item.ts';
import type { Position } from '../../log/positions.ts';
import { finalsOf } from '../../log/positions.ts';
import type { Lack, Series } from '../../log/series.ts';
import { withReviews } from '../../log/sums.ts';
import { mergedTimes } from '../../log/times.ts';
import type { Backfills, BackfillTask } from '../../ports/backfills.ts';
import type { Attempt } from '../../process/attempt.ts';
import type { Runtime } from '../../process/runtime.ts';
import { keepRunning } from '../../storage/executions.ts';
import type { Table } from '../../storage/table.ts';
import { fromAnywhere } from '../../storage/turns.ts';
import { troubleOf } from './status.ts';
import type { FillSurvey } from './survey.ts';
import { leftInAll, surveyBackfills } from './survey.ts';
import { backfillLane } from './worker.ts';

const isDone = ({ shares }: FillSurvey) => shares.every(({ left, folded }) => left === 0 && folded);

function remainsOf({ series, lack, shares }: FillSurvey): Lack[] {
  const failures = shares.flatMap(({ covered }) => covered.failed ?? []);
  const { spans, watermark } = mergedTimes(failures);
  const events = failures.reduce((sum, one) => sum + one.events, 0);
  const failed = { events, reason: failures.find((one) => one.events > 0)?.reason ?? NOT_ARCHIVED };
  const left = {
    ...lack,
    spans: common(spans, lack.spans),
    watermark: watermark ?? lack.watermark,
    id: undefined,
    state: undefined,
    failed,
  };
  return windowsLacking(series, left, true).length > 0 ? [left] : [];
}

/** `finals` is the position of `onFinal`. */
export function withGatesOpened({ followers }: PipelineItem, given: Series, finals: Position): Series {
  let series = given;
  for (const lack of lacksIn(given, 'waiting')) {
    const changed = common(windowsLacking(series, lack), unsent(series));
    const lacks = series.lacks.map((one): Lack => (one === lack ? { ...one, state: 'filling' } : one));
    const end = endOfAll(changed);
    // A hook that is added later is not given those windows, as it would get some of their events twice.
    if (followers.includes('onFinal') && sentBefore(finals, series) < end) continue;
    series = { ...series, lacks, sent: changed.length > 0 ? beforeWindow(end) : series.sent };
  }
  return series;
}

async function judgeBackfills(
  table: Table,
  known: PipelineItem,
): Promise<{ stored: PipelineItem; surveys: FillSurvey[] }> {
  const hasWork = known.series.some(({ lacks }) => lacks.some(({ state }) => state));
  if (!hasWork && !known.backfillSeen) return { stored: known, surveys: [] };
  const surveys = await surveyBackfills(table, known);
  const finals = await finalsOf(table);
  const done = new Map(surveys.filter(isDone).map((survey) => [survey.id, remainsOf(survey)]));
  const dated = surveys.flatMap(({ series, shares }) => (shares.some(({ covered }) => covered.dated) ? series.id : []));
  const left = leftInAll(surveys);
  const stored = await changePipelineItem(table, (now) => {
    const { series: all, deployment, jobs, backfillSeen: seen } = now;
    if (deployment.number !== known.deployment.number) return undefined;
    const series = all
      .map((one) => ({ ...one, lacks: one.lacks.flatMap((lack) => done.get(lack.id ?? '') ?? lack) }))
      .map((one): Series => (dated.includes(one.id) ? { ...one, dated: true } : one))
      .map((one) => withGatesOpened(known, one, finals));
    const backfillSeen =
      left === 0 || jobs.length > 0 ? undefined : seen?.left === left ? seen : { left, at: table.clock.now() };
    return JSON.stringify([series, backfillSeen]) === JSON.stringify([all, seen])
      ? undefined
      : { ...withReviews(now, { ...now, series }), backfillSeen };
  });
  return { stored, surveys };
}

/** One execution at a time is enough, though more would do no harm. */
function spread({ table, clock }: Runtime, machine: Backfills, stored: PipelineItem, lanes: string[]): Promise<void> {
  const chosen = fromAnywhere(clock, lanes).slice(0, BACKFILL_TASKS);
  const input = { tasks: chosen.map((lane): BackfillTask => ({ status: 'again', lane })) };
  const last = stored.backfillAttempt ?? 0;
  const raised = ({ backfillAttempt = 0 }: PipelineItem) =>
    backfillAttempt > last ? undefined : { backfillAttempt: last + 1 };
  const execution = { machine, name: shortHash(`${table.name} ${stored.createdAt}`, 16), input };
  return keepRunning(clock, execution, last, async () => (await changePipelineItem(table, raised)).backfillAttempt);
}

/** If there are any, it gives the milliseconds for which they have been stuck. */
export async function sweepBackfills(
  runtime: Runtime,
  known: PipelineItem,
  deadline: number,
  attempt: Attempt,
): Promise<number | undefined> {
  const { table, clock, backfills } = runtime;
  const { stored, surveys } = await judgeBackfills(table, known);
  const owed = surveys.flatMap(({ shares }) =>
    shares.flatMap(({ lane, left, waits }) => (left > 0 && !waits ? lane : [])),
  );
  const lanes = stored.jobs.length > 0 ? [] : [...new Set(owed)];
  if (backfills && lanes.length > 0)
    await attempt('start the backfills', () => spread(runtime, backfills, stored, lanes));
  for (const lane of backfills ? [] : lanes)
    await attempt(`backfill ${lane}`, () => backfillLane(runtime, { status: 'again', lane }, deadline));
  return surveys.length > 0 ? clock.now() - (troubleOf(stored, surveys, clock.now())?.at ?? clock.now()) : undefined;
}
