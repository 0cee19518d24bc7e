/**
 * The check: refuses a deploy that would give wrong numbers, before any worker has its code.
 *
 * - It writes nothing.
 * - The current and the previous description pass untried. CloudFormation asks for those in a rollback, which must not fail.
 */

import { messageOf } from '../../define/errors.ts';
import type { Description } from '../../define/pipeline/description.ts';
import { descriptionHash } from '../../define/pipeline/description.ts';
import { everyCursor } from '../log/lanes.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import { peekPipelineItem, unlessRestoring } from '../log/pipeline-item.ts';
import { loadPast } from '../log/runs.ts';
import type { Ports, StorePorts } from '../ports/ports.ts';
import { groupedBy, tableOf } from '../storage/table.ts';
import { asMigrated } from '../upgrade/migrate.ts';
import { compare } from './compare.ts';
import { findingsOf } from './findings.ts';
import type { Accepted } from './next.ts';
import { firstItem, NOTHING_ACCEPTED, nextItem } from './next.ts';
import type { Refusal } from './refusal.ts';
import { isAccepted, refusalError } from './refusal.ts';
import type { Trial } from './trial.ts';
import { tryOut } from './trial.ts';

export interface Forecast {
  before: PipelineItem;
  /** The pipeline item as the switch would leave it now. */
  after: PipelineItem;
  /** Those that were not accepted. */
  refusals: Refusal[];
  accepted: Accepted;
  /** The events that the new code was tried on, and why it was not tried on some. */
  tried: number;
  untried: string[];
}

export interface CheckOptions {
  accept: readonly string[];
  /** Loads the new code. It is asked only if there is something to try. */
  load(): Promise<{ definition: object; ports: Omit<Ports, keyof StorePorts> }>;
}

export async function forecast(
  given: StorePorts,
  description: Description,
  { accept, load }: CheckOptions,
): Promise<Forecast> {
  const { clock } = given;
  const store = await asMigrated(given);
  const table = tableOf({ store, clock });
  const before = unlessRestoring(table, (await peekPipelineItem(table)) ?? firstItem(clock.now()));
  const [cursors, past] = await Promise.all([everyCursor(table), loadPast(table, before.deployment.number)]);
  const after = nextItem(before, description, NOTHING_ACCEPTED, { cursors, past, sinks: [], now: clock.now() });
  const nothing: Trial = { batches: [], slips: [], untried: [] };
  const hash = descriptionHash(description);
  const isKnown = hash === before.deployment.hash || hash === before.previous?.hash;
  const tryNewCode = async () => {
    const { definition, ports } = await load();
    return tryOut({ definition, ports: { ...ports, store, clock } }, before, after, cursors);
  };
  const trial =
    isKnown || !cursors.some(({ run }) => run)
      ? nothing
      : await tryNewCode().catch((error) => ({ ...nothing, untried: [messageOf(error)] }));
  const found = isKnown
    ? []
    : [...compare(before, after, description), ...findingsOf(trial, before, after, description)];
  // A name and a trial can tell of the same fault, each with its own example.
  const all = groupedBy(found, ({ word, fault }) => `${word} ${fault.split(': ')[0]}`).map(([first]) => first);
  const passed = all.filter((one) => isAccepted(one, accept));
  return {
    before,
    after,
    refusals: all.filter((one) => !passed.includes(one)),
    accepted: { any: passed.length > 0, ids: passed.flatMap(({ idsOf }) => idsOf ?? []) },
    tried: trial.batches.reduce((sum, { counts }) => sum + counts.events, 0),
    untried: trial.untried,
  };
}

/** Throws a `DefinitionError` that says what is refused, and the ways out. */
export async function check(ports: StorePorts, description: Description, options: CheckOptions): Promise<Forecast> {
  const found = await forecast(ports, description, options);
  if (found.refusals.length > 0) throw refusalError(found.refusals);
  return found;
}
