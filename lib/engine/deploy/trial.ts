/**
 * Tries new code on each lane's latest batches, beside what was committed for them.
 *
 * - It writes nothing, asks no lookup and calls no hook.
 * - A batch that cannot be tried is left out, whatever the cause. The deploy may be the cure for an outage.
 */

import pMap from 'p-map';
import { messageOf } from '../../define/errors.ts';
import { MAX_CHANGES } from '../../define/limits/events.ts';
import { TRIAL } from '../../define/limits/protocol.ts';
import { compile } from '../../define/pipeline/compile.ts';
import type { WindowDeltas } from '../../define/pipeline/deltas.ts';
import { measure } from '../../define/pipeline/measure.ts';
import type { Metric } from '../../define/pipeline/metric.ts';
import { entryIn, mapValues } from '../../define/pipeline/options.ts';
import type { Select } from '../../define/pipeline/selectors.ts';
import type { Slip } from '../../define/pipeline/text-check.ts';
import { checkText } from '../../define/pipeline/text-check.ts';
import type { Cursor } from '../log/cursor.ts';
import { entryItems, entryOf } from '../log/journal.ts';
import { originOf, tagOf } from '../log/lane-names.ts';
import { plainDeltas } from '../log/packed-deltas.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import type { Ports } from '../ports/ports.ts';
import type { Counts } from '../ports/report.ts';
import { planAgain } from '../process/plan/again.ts';
import type { Plan } from '../process/plan/plan.ts';
import type { Deployed, Runtime } from '../process/runtime.ts';
import { createRuntime, deployedAs, sourceOf } from '../process/runtime.ts';
import { groupedBy } from '../storage/table.ts';

export interface TriedBatch {
  source: string;
  /** Whether it was tried with the source's own IDs. */
  hasIds: boolean;
  /** What the deployed code made of it. */
  counts: Counts;
  deltas: WindowDeltas[];
  again: Plan;
}

export interface Trial {
  batches: TriedBatch[];
  slips: Slip[];
  /** Why some batches could not be tried. */
  untried: string[];
}

/** The new code, and the ports to try it on. */
export interface Candidate {
  definition: object;
  ports: Ports;
}

/** Such a metric may throw on events from before its field was sent. That makes it partial, and parks none of them. */
function probed(metric: Metric): Metric {
  const where: Select = (event, context) => {
    try {
      measure([metric], { event, context, time: metric.series.start ?? 0 }, 0);
    } catch {
      // Its selectors have been watched, which is all that it is here for.
    }
    return false;
  };
  return { ...metric, each: undefined, where };
}

/** Whether the latest batches have placed their rows as the new code would look for them. */
export function hasRowsOf(before: PipelineItem, after: PipelineItem, join: string): boolean {
  return before.deployment.joins.includes(join) && before.joins[join]?.within === after.joins[join]?.within;
}

/** The new code on the table as it will be, but for the IDs and the joins that no committed batch has. */
function onTrial(runtime: Runtime, before: PipelineItem, after: PipelineItem): Deployed {
  const deployed = deployedAs(runtime, { ...after, ids: before.ids });
  const { ids } = before.deployment;
  const isBackfilled = ({ name, series }: Metric) =>
    series.start !== undefined && !before.series.some(({ metric }) => metric === name);
  const sources = mapValues(deployed.pipeline.sources, (source) => ({
    ...source,
    // With a `longest` of 0, it is not known whether the source had IDs.
    id: ids.includes(source.name) && entryIn(before.ids, source.name)?.longest ? source.id : undefined,
    sides: source.sides.filter(({ join }) => hasRowsOf(before, after, join)),
    metrics: source.metrics.map((metric) => (isBackfilled(metric) ? probed(metric) : metric)),
  }));
  return { ...deployed, pipeline: { ...deployed.pipeline, sources } };
}

export async function tryOut(
  { definition, ports }: Candidate,
  before: PipelineItem,
  after: PipelineItem,
  cursors: Cursor[],
): Promise<Trial> {
  const text = checkText(definition);
  const runtime = onTrial(createRuntime(compile(text.definition), ports), before, after);
  const { table, clock } = runtime;
  const deadline = clock.now() + TRIAL.time;
  const batches: TriedBatch[] = [];
  const untried = new Set<string>();
  let room = MAX_CHANGES / 2;
  const tryLane = async ({ lane, commits, trimmed, run }: Cursor) => {
    const first = Math.max(trimmed, run?.after ?? commits, commits - TRIAL.batches) + 1;
    let [events, code]: [number, string?] = [0];
    for (let commit = commits; commit >= first && events < TRIAL.events && clock.now() < deadline; commit--) {
      const entry = await entryOf(table, (await entryItems(table, lane, commit - 1, commit).next()).value);
      const { counts, definition: its } = entry;
      if (counts.counted === 0) continue;
      code ??= its;
      // A run that a migration has made can hold the commits of any number of definitions.
      if (its !== code) return;
      if (entry.cells > room) return void untried.add('a batch changes too many rows to be tried');
      room -= entry.cells;
      const again = await planAgain(runtime, entry, { watched: true, byRecord: true });
      const { name: source, id } = sourceOf(runtime, lane);
      batches.push({ source, hasIds: id !== undefined, counts, deltas: plainDeltas(entry.deltas), again });
      events += counts.events;
    }
  };
  const lanes = cursors
    .filter(
      ({ lane, run }) => run && run.deployment >= before.deployment.comparableFrom && originOf(ports.streams, lane),
    )
    .sort((a, b) => (b.committedAt ?? 0) - (a.committedAt ?? 0));
  // Each source's latest lanes, so that a busy one does not crowd out the others.
  const bySource = groupedBy(lanes, ({ lane }) => tagOf(lane));
  const chosen = bySource.flatMap((own) => own.slice(0, Math.ceil(TRIAL.lanes / bySource.length)));
  const note = (error: unknown) => untried.add(messageOf(error));
  const all = pMap(chosen, (cursor) => tryLane(cursor).catch(note), { concurrency: TRIAL.atOnce });
  await clock.within(TRIAL.time, all).catch(note);
  return { batches: [...batches], slips: text.slips(true), untried: [...untried] };
}
