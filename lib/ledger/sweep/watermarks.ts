import { IDLE_AFTER } from '../../limits.ts';
import { AGAIN, persist } from '../../ports/retry.ts';
import { concurrently, type Table } from '../../ports/table.ts';
import { checkpoint } from '../checkpoint.ts';
import { type Cursor, changed, END_OF_TIME, heldWatermark } from '../cursor.ts';
import { cursorWrite, loadCursors } from '../lanes.ts';
import { type PipelineItem, pipelineWrite, requirePipelineItem } from '../pipeline-item.ts';

/** A cursor, and whether its shard was seen to have no record beyond it. */
export interface Watched {
  cursor: Cursor;
  caughtUp: boolean;
}

export function isQuiet({ activeAt }: Cursor, now: number): boolean {
  return activeAt === null || now - activeAt >= IDLE_AFTER;
}

/** Where idle lanes may move to: the busy lanes' least watermark, or on with the clock if none is busy. */
function idleWatermark(lanes: Watched[], lateness: number, now: number): number {
  const live = lanes.filter(({ cursor }) => cursor.watermark !== END_OF_TIME);
  const busy = live.filter(({ cursor, caughtUp }) => !(caughtUp && isQuiet(cursor, now)));
  const of = ({ cursor: { watermark, endedAt } }: Watched) =>
    (watermark === END_OF_TIME ? endedAt : watermark) ?? Number.NEGATIVE_INFINITY;
  if (busy.length > 0) return Math.min(...busy.map(of));
  // A lane that has ended counts here, or silent children would leave its windows open.
  return Math.min(now - lateness, Math.max(...lanes.map((lane) => of(lane) + now - lane.cursor.movedAt)));
}

/** One try each, against the cursor that was judged idle, as of `now` before that. A lost swap means that it no longer is. */
export async function raiseIdle(table: Table, lanes: Watched[], lateness: number, now: number): Promise<void> {
  const watermark = idleWatermark(lanes, lateness, now);
  const behind = lanes.filter(
    ({ cursor, caughtUp }) =>
      caughtUp && isQuiet(cursor, now) && watermark > (cursor.watermark ?? Number.NEGATIVE_INFINITY),
  );
  await concurrently(behind, ({ cursor }) => table.put(cursorWrite(changed(cursor, { watermark, movedAt: now }))));
}

/**
 * Checkpoints every lane up to the cursor that was read, then publishes the least watermark of those
 * very cursors. The swap fails if a lane was listed meanwhile. Only an input that has `ended` publishes infinity.
 */
export function publish(table: Table, { ended = false, foldOnly = false } = {}): Promise<PipelineItem> {
  return persist(table.clock, 'publish the watermark', async () => {
    const stored = await requirePipelineItem(table);
    const cursors = await loadCursors(table, stored.lanes);
    await concurrently(cursors, (cursor) => checkpoint(table, stored, cursor));
    const published = Math.min(...cursors.map(heldWatermark));
    const sound = Number.isFinite(published) && (published < END_OF_TIME || ended);
    if (foldOnly || !sound || (stored.published !== null && published <= stored.published)) return stored;
    const held = await table.put(pipelineWrite(stored, { published }));
    return held ? { ...stored, published, version: stored.version + 1 } : AGAIN;
  });
}
