import { FormatError, messageOf } from '../../../define/errors.ts';
import type { WindowDeltas } from '../../../define/pipeline/deltas.ts';
import type { EntryHeader } from '../../log/journal.ts';
import { DISCARD, type Entry, entryOf, loadEntryItems, TrimmedError } from '../../log/journal.ts';
import { loadCursor } from '../../log/lanes.ts';
import { plainDeltas } from '../../log/packed-deltas.ts';
import type { PipelineItem } from '../../log/pipeline-item.ts';
import { requirePipelineItem } from '../../log/pipeline-item.ts';
import { planAgain } from '../../process/plan/again.ts';
import type { Runtime } from '../../process/runtime.ts';
import { deployedAs, isCurrent } from '../../process/runtime.ts';
import { isPaired } from '../../state/joins/pairs.ts';

export interface DeltaCheck {
  result: 'same' | 'different' | 'unchecked';
  detail?: string;
}

const unchecked = (detail: string): DeltaCheck => ({ result: 'unchecked', detail });
/** Pairs are counted in whatever order their keys finish, so the order of deltas says nothing. */
function linesOf(deltas: WindowDeltas[], { series: listed }: PipelineItem): string[] {
  return deltas
    .filter(({ series }) => listed.some(({ id }) => id === series))
    .flatMap(({ series, span, states }) => states.map((state) => JSON.stringify([series, span, state])))
    .sort();
}

async function compare(runtime: Runtime, entry: EntryHeader, deltas: WindowDeltas[]): Promise<DeltaCheck> {
  const { table } = runtime;
  if (entry.definition === DISCARD && deltas.length === 0) return { result: 'same' };
  const { run } = await loadCursor(table, entry.lane);
  const stored = await requirePipelineItem(table);
  const isOfRun = run?.deployment === stored.deployment.number && entry.commit > run.after;
  const isEarlier = !isOfRun && entry.counts.counted + entry.counts.pairs > 0;
  if (entry.definition !== runtime.pipeline.hash || isEarlier || !isCurrent(runtime, stored))
    return unchecked('it was counted by another deployment');
  const again = await planAgain(deployedAs(runtime, stored), entry);
  if (again.absent.ids > 0) return unchecked('its event IDs have expired');
  if (!again.absent.sides.every(isPaired)) return unchecked('the rows of its join have expired');
  const [expected, actual] = [linesOf(again.deltas, stored), linesOf(deltas, stored)];
  const same = expected.length === actual.length && expected.every((line, at) => line === actual[at]);
  return same ? { result: 'same' } : { result: 'different', detail: 'its deltas are not what its records give' };
}

/** Plans a committed batch again, from the stream and its facts, and compares the journal's deltas. It writes nothing. */
export async function checkBatch(
  runtime: Runtime,
  { lane, commit }: { lane: string; commit: number },
): Promise<DeltaCheck> {
  const { table } = runtime;
  const trimmed = unchecked('its journal entry is trimmed');
  let found: [Entry, WindowDeltas[]];
  try {
    const [item] = await loadEntryItems(table, lane, [commit]);
    if (!item) return trimmed;
    const entry = await entryOf(table, item);
    found = [entry, plainDeltas(entry.deltas)];
  } catch (error) {
    if (!(error instanceof FormatError || error instanceof TrimmedError || error instanceof TypeError)) throw error;
    return (await loadCursor(table, lane)).trimmed >= commit
      ? trimmed
      : { result: 'different', detail: 'its deltas cannot be read' };
  }
  return compare(runtime, ...found).catch((error) => unchecked(messageOf(error)));
}
