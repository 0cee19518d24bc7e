/**
 * The entries of a lane of work on the past, which has no shard.
 *
 * - What the events' own commits took as late goes in an entry of its own, whose watermark is the end of time.
 */

import { shortHash } from '../../define/keys.ts';
import { ROWS_PER_COMMIT_CALL } from '../../define/limits/protocol.ts';
import type { Sums } from '../../define/pipeline/deltas.ts';
import { addAll, deltasOf, reachOf, weightOf } from '../../define/pipeline/deltas.ts';
import type { Measurement } from '../../define/pipeline/measure.ts';
import { underWatermark } from '../../define/pipeline/measure.ts';
import type { Span } from '../../define/pipeline/windows.ts';
import { batchPrefix, ENTRY_CHUNKS } from '../log/batch.ts';
import { countsOf } from '../log/counts.ts';
import type { Cursor } from '../log/cursor.ts';
import { withOwnEntry } from '../log/cursor.ts';
import { ALWAYS } from '../log/intervals.ts';
import type { EntryHeader } from '../log/journal.ts';
import { entryWrite } from '../log/journal.ts';
import { packDeltas } from '../log/packed-deltas.ts';
import { END_OF_TIME } from '../log/watermark.ts';
import type { Write } from '../ports/store.ts';
import { partOf } from '../state/results/changes.ts';
import { writeChunks } from '../storage/chunks.ts';
import type { Runtime } from './runtime.ts';

/** What archived events of many commits come to. */
export interface Gathering {
  value: Sums;
  late: Sums;
  /** The weight of its measurements, which bounds its cells. */
  size: number;
}

export const newGathering = (): Gathering => ({ value: new Map(), late: new Map(), size: 0 });

/** Judges lateness by the watermark of the event's own commit, as the fold would have. Only windows that start in the range count. */
export function addToStep(
  step: Gathering,
  measurements: Measurement[],
  watermark: number | null,
  [from, to] = ALWAYS,
): void {
  const isInRange = (span: Span | null) => !span || (span.start >= from && span.start < to);
  step.size += weightOf(measurements);
  if (watermark === null || measurements.every(({ time }) => time >= watermark))
    addAll(step.value, measurements, isInRange);
  else {
    const judged = measurements.map((one) => underWatermark(one, watermark));
    for (const part of ['value', 'late'] as const)
      addAll(step[part], judged, (span) => isInRange(span) && partOf(span, watermark) === part);
  }
}

/** `heard` is whether `onCommit` gets them. Gives the cursor with those entries. It has yet to take its next version. */
export async function ownEntries(
  { table, pipeline }: Runtime,
  known: Cursor,
  gathered: Gathering,
  { watermark, direct, heard }: Pick<EntryHeader, 'watermark' | 'direct'> & { heard?: boolean },
): Promise<[Cursor, Write[]]> {
  const at = table.clock.now();
  const writes: Write[] = [];
  let cursor = known;
  for (const part of ['value', 'late'] as const) {
    const { deltas, cells } = deltasOf(gathered[part]);
    if (deltas.length === 0) continue;
    const packed = packDeltas(deltas);
    const batch = { lane: cursor.lane, number: cursor.next, hash: shortHash(packed, 8) };
    const { chunks, bytes } = await writeChunks(table, batchPrefix(ENTRY_CHUNKS, batch), packed);
    cursor = withOwnEntry(cursor, { cells, reach: reachOf(deltas) }, at);
    const header: EntryHeader = {
      ...batch,
      commit: cursor.commits,
      at,
      watermark: part === 'late' ? END_OF_TIME : watermark,
      floor: cursor.next,
      definition: pipeline.hash,
      counts: countsOf(),
      lost: 0,
      cells,
      totalCells: cursor.cells,
      reach: cursor.reach,
      replayed: false,
      feedRows: heard && pipeline.onCommit ? ROWS_PER_COMMIT_CALL : 0,
      direct,
      chunks,
    };
    writes.push(entryWrite(header, bytes));
  }
  return [cursor, writes];
}
