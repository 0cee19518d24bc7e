import { batchId } from '../facts/batch.ts';
import { padded } from '../pipeline/keys.ts';
import type { Ports } from '../ports/ports.ts';
import { retry } from '../ports/retry.ts';
import type { Item } from '../ports/store.ts';
import type { Stream } from '../ports/stream.ts';
import { concurrently } from '../ports/table.ts';
import { compareSequences, type StreamRecord } from '../records/record.ts';
import type { DeltaCheck } from './check.ts';
import { arrivedBefore, type Cursor, isClosed } from './cursor.ts';
import { fillGap } from './gaps.ts';
import { type EntryHeader, entryKey, headerOf } from './journal.ts';
import { chosenCursors } from './lane-choice.ts';
import { loadCursor, originOf, shardOf } from './lanes.ts';
import { type Services, servicesOf } from './ledger.ts';
import { type Manifest, manifestsOf, matches, type RangeManifest } from './manifest.ts';
import { type Patience, whenRoom } from './redrive.ts';
import { PATIENT, readShard } from './shard-reader.ts';

export interface Finding {
  /**
   * `gap`: records that no batch covers. `repaired`: a gap that is now handed to a replay.
   * `overlap`, `digest`, `journal` and `deltas`: the table is not what the protocol writes.
   * `unchecked`: no fault, only something that could not be checked.
   */
  type: 'gap' | 'repaired' | 'overlap' | 'digest' | 'journal' | 'deltas' | 'unchecked';
  lane: string;
  batch: string | null;
  detail: string;
}

export interface Verification {
  /** Records read again, batches whose digest matched, and commits whose deltas did. */
  records: number;
  digests: number;
  deltas: number;
  findings: Finding[];
}

export interface VerifyOptions extends Patience {
  lane?: string;
  repair?: boolean;
  /** `checkBatch`, run wherever the pipeline's code is. Without it, deltas are not checked. */
  check?: (commit: { lane: string; commit: number }) => Promise<DeltaCheck>;
  /** Called as the counts grow. It may throw to stop. */
  onProgress?: (soFar: Verification) => void;
}

interface Audit {
  services: Services;
  options: VerifyOptions;
  result: Verification;
  cursor: Cursor;
  find(type: Finding['type'], manifest: Manifest | undefined, detail: string): void;
}

/** Reads the shard once, beside its ranges in order. Returns the batches that follow records which nothing covers. */
async function checkCoverage(
  audit: Audit,
  stream: Stream,
  ranges: RangeManifest[],
): Promise<Map<RangeManifest, number>> {
  const { services, result, find, cursor } = audit;
  const gaps = new Map<RangeManifest, number>();
  const batches = ranges.filter(({ kind }) => kind === 'stream');
  const [start] = batches;
  if (!start) return gaps;
  let at = 0;
  let held: StreamRecord[] = [];
  let oldest: string | undefined;
  const close = (range: RangeManifest) => {
    if (matches(range, held)) result.digests++;
    else if (!oldest || compareSequences(oldest, range.first.sequence) > 0)
      find('unchecked', range, 'Kinesis no longer has its records');
    else
      find('digest', range, `its ${range.count} records are not the ${held.length} that the stream has in its range`);
    held = [];
    at++;
  };
  const from =
    start.after && !arrivedBefore(start.after.arrivedAt, cursor.epoch) ? { after: start.after.sequence } : 'oldest';
  const read = { clock: services.clock, stream, shard: shardOf(cursor.lane), limit: 5000, patience: PATIENT };
  for await (const page of readShard(read, from)) {
    for (const record of page) {
      oldest ??= record.sequence;
      const past = (range?: RangeManifest) => range && compareSequences(record.sequence, range.last.sequence) > 0;
      while (past(ranges[at])) close(ranges[at] as RangeManifest);
      const range = ranges[at];
      if (!range) break;
      result.records++;
      if (compareSequences(record.sequence, range.first.sequence) >= 0) held.push(record);
      else {
        const next = range.kind === 'stream' ? range : ranges.slice(at).find(({ kind }) => kind === 'stream');
        if (next) gaps.set(next, (gaps.get(next) ?? 0) + 1);
      }
      if (record.sequence === range.last.sequence) close(range);
    }
    audit.options.onProgress?.(result);
    if (at === ranges.length) break;
  }
  while (ranges[at]) close(ranges[at] as RangeManifest);
  return gaps;
}

async function checkStream(audit: Audit, manifests: Manifest[]): Promise<void> {
  const { services, options, cursor, find } = audit;
  const stream = originOf(services.streams, cursor.lane)?.stream;
  if (!stream) return find('unchecked', undefined, "its stream is no longer one of the pipeline's");
  const { createdAt } = await retry(services.clock, () => stream.describe());
  const ranges: RangeManifest[] = [];
  for (const manifest of manifests) {
    if (manifest.kind === 'redrive' || manifest.number === cursor.next) continue;
    if (arrivedBefore(manifest.last.arrivedAt, createdAt))
      find('unchecked', manifest, 'its stream has since been made anew');
    else ranges.push(manifest);
  }
  ranges.sort((a, b) => compareSequences(a.first.sequence, b.first.sequence));
  ranges.forEach((range, at) => {
    const before = ranges[at - 1];
    if (before && compareSequences(before.last.sequence, range.first.sequence) >= 0)
      find('overlap', range, `it overlaps ${batchId(before)}`);
  });
  // A part of a gap can outlast the batch that it came before, and then lies outside what is read.
  const floor = ranges.find(({ kind }) => kind === 'stream')?.after;
  const inside = ranges.filter(
    ({ kind, first }) =>
      kind === 'stream' ||
      !floor ||
      arrivedBefore(floor.arrivedAt, createdAt) ||
      compareSequences(first.sequence, floor.sequence) > 0,
  );
  for (const [batch, count] of await checkCoverage(
    { ...audit, cursor: { ...cursor, epoch: createdAt } },
    stream,
    inside,
  )) {
    if (options.repair) await whenRoom(services, cursor.lane, options, () => fillGap(services, batch, createdAt));
    find(options.repair ? 'repaired' : 'gap', batch, `${count} records before it are in no batch`);
  }
}

function readable(item: Item): EntryHeader | undefined {
  try {
    return headerOf(item);
  } catch {
    return undefined;
  }
}

async function checkJournal(audit: Audit, manifests: Manifest[]): Promise<void> {
  const { services, options, result, cursor, find } = audit;
  const { lane, trimmed, commits } = cursor;
  const uncommitted = new Map(manifests.map((manifest) => [manifest.number, manifest]));
  const missing = new Set(Array.from({ length: commits - trimmed }, (_, at) => trimmed + 1 + at));
  const faults: [commit: number, manifest: Manifest | undefined, detail: string][] = [];
  for await (const item of services.table.query(entryKey(lane, 0).pk, {
    from: padded(trimmed + 1),
    to: padded(commits),
  })) {
    const commit = Number(item.sk);
    missing.delete(commit);
    const entry = readable(item);
    if (!entry) {
      faults.push([commit, undefined, `entry ${commit} cannot be read`]);
      continue;
    }
    const manifest = uncommitted.get(entry.number);
    uncommitted.delete(entry.number);
    const bounds = manifest && manifest.kind !== 'redrive' ? [manifest.first.sequence, manifest.last.sequence] : null;
    if (
      manifest?.hash !== entry.hash ||
      entry.commit !== commit ||
      String(bounds) !== String(entry.bounds) ||
      !isClosed(cursor, entry.number)
    ) {
      faults.push([commit, manifest, `entry ${commit} does not match a closed manifest, or commits one twice`]);
      continue;
    }
    const { result: outcome, detail = '' } = (await options.check?.({ lane, commit })) ?? {
      result: 'unchecked',
      detail: 'no pipeline code was at hand',
    };
    if (outcome === 'same') result.deltas++;
    else find(outcome === 'different' ? 'deltas' : 'unchecked', manifest, detail);
    options.onProgress?.(result);
  }
  for (const commit of missing) faults.push([commit, undefined, `entry ${commit} is missing`]);
  const now = await loadCursor(services.table, lane);
  for (const [commit, manifest, detail] of faults) if (commit > now.trimmed) find('journal', manifest, detail);
  for (const manifest of uncommitted.values()) {
    if (!isClosed(cursor, manifest.number)) find('unchecked', manifest, 'it is still open');
    else if (now.trimmed > 0) find('unchecked', manifest, 'its journal entry is trimmed, or was not in the snapshot');
    else find('journal', manifest, 'it is closed, and has no journal entry');
  }
}

/** Reads the stream again, and holds the manifests and the journal against it. It writes only to repair. */
export async function verify(ports: Ports, options: VerifyOptions = {}): Promise<Verification> {
  const services = servicesOf(ports);
  const result: Verification = { records: 0, digests: 0, deltas: 0, findings: [] };
  await concurrently(await chosenCursors(services.table, options.lane), async (cursor) => {
    const find: Audit['find'] = (type, manifest, detail) => {
      result.findings.push({ type, lane: cursor.lane, batch: manifest ? batchId(manifest) : null, detail });
    };
    const audit = { services, options, result, cursor, find };
    const manifests: Manifest[] = [];
    for await (const manifest of manifestsOf(services.table, cursor)) manifests.push(manifest);
    await checkStream(audit, manifests);
    await checkJournal(audit, manifests);
  });
  return result;
}
