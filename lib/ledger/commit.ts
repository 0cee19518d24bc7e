import { messageOf } from '../errors.ts';
import { batchId, shelfOf } from '../facts/batch.ts';
import { stow } from '../ports/pages.ts';
import { AGAIN, persist } from '../ports/retry.ts';
import { fresh } from '../ports/table.ts';
import { checkpoint } from './checkpoint.ts';
import { type Cursor, isOpen, lowestOpen, watermarkFor, withCommit } from './cursor.ts';
import { type Entry, type EntryHeader, entryKey } from './journal.ts';
import { cursorWrite, reopenLane, wakeLane } from './lanes.ts';
import { type Ledger, registered } from './ledger.ts';
import type { Manifest } from './manifest.ts';
import { parcelWrite } from './parcel.ts';
import type { Plan } from './plan/plan.ts';

/** The batch is counted whatever happens here, so a failure only leaves the fold to a later batch or the sweep. */
async function foldIfDue(ledger: Ledger, cursor: Cursor, entry: Entry): Promise<Cursor> {
  if (!ledger.policy(cursor, ledger.clock.now())) return cursor;
  try {
    return await checkpoint(ledger.table, await registered(ledger), cursor, entry);
  } catch (error) {
    ledger.report({ type: 'postponed', step: `checkpoint ${cursor.lane}`, cause: messageOf(error) });
    return cursor;
  }
}

/**
 * Closes the batch and puts its journal entry in one transaction: the moment at which the counters change.
 * When this returns, the batch is closed, by this play or another.
 */
export async function commit(ledger: Ledger, known: Cursor, manifest: Manifest, plan: Plan): Promise<Cursor> {
  const { table, clock, pipeline } = ledger;
  const { lane, number, hash } = manifest;
  const { counts, cells, lost, latest } = plan;
  const deltas = await stow(table, shelfOf('journalpage', manifest), JSON.stringify(plan.deltas));
  const parcel = plan.parcel && (await stow(table, shelfOf('parcelpage', manifest), JSON.stringify(plan.parcel)));
  const parked = counts.parked + counts.parkedPairs;
  const watermark = latest === null || pipeline.lateness === undefined ? null : latest - pipeline.lateness;

  let cursor = known;
  const entry = await persist(clock, `commit ${batchId(manifest)}`, async () => {
    if (cursor.next === number) cursor = await wakeLane(table, cursor);
    if (!isOpen(cursor, manifest)) return undefined;
    const at = clock.now();
    const next = withCommit(cursor, manifest, { cells, parked, lost, active: latest !== null, watermark }, at);
    const header: EntryHeader = {
      lane,
      number,
      hash,
      commit: next.commits,
      at,
      bounds: manifest.kind === 'redrive' ? null : [manifest.first.sequence, manifest.last.sequence],
      watermark: watermarkFor(cursor, manifest),
      floor: lowestOpen(next),
      definition: pipeline.hash,
      counts,
      lost,
      cells,
      replayed: number !== cursor.next,
      pages: deltas.pages,
    };
    const writes = [cursorWrite(next), fresh(entryKey(lane, next.commits), header, deltas.bytes)];
    if (parcel) {
      const { pages, bytes } = parcel;
      writes.push(
        parcelWrite({ lane, number, hash, commit: next.commits, at, count: parked, redrive: null, pages }, bytes),
      );
    }
    if (await table.transact(writes)) {
      cursor = next;
      return { ...header, deltas: plan.deltas };
    }
    // The condition may have failed against this very request's first try. Only the cursor can tell.
    cursor = await reopenLane(table, lane);
    return AGAIN;
  });
  if (!entry) return cursor;

  const by = entry.replayed ? 'replay' : 'ingest';
  ledger.report({ type: 'committed', batch: batchId(manifest), records: manifest.count, by, ...counts });
  if (lost > 0) ledger.report({ type: 'lost', lane, records: lost, cause: 'Kinesis no longer has a locked range' });
  return foldIfDue(ledger, cursor, entry);
}
