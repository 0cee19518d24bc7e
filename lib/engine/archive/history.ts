/**
 * A lane's past: its commits in order, from the index and then from the journal.
 *
 * - Every commit that counted an event of the times asked for is given. One of which nothing is known, or whose object has
 *   expired, is given as not archived.
 * - Only the segments and objects of those times are read.
 */

import { pMapIterable } from 'p-map';
import { OBJECTS_AHEAD } from '../../define/limits/protocol.ts';
import type { Cursor } from '../log/cursor.ts';
import { entryItems, headerOf } from '../log/journal.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import { END_OF_TIME } from '../log/watermark.ts';
import type { Table } from '../storage/table.ts';
import { type ArchivePorts, getEvents } from './objects.ts';
import { commitsIn, type IndexedCommit, indexedCommitOf, segmentsAfter, unarchived } from './segments.ts';

export interface HistoryRange {
  /** The commits after the first, up to the second. */
  after: number;
  upTo: number;
  /** Event times, both included. */
  earliest: number;
  latest: number;
  wanted?: (commit: IndexedCommit) => boolean;
}

/** The lane has been gone through up to `through`. `bytes` is the object of a commit that has one. */
export interface Passed {
  through: number;
  commit?: IndexedCommit;
  bytes?: Uint8Array;
}

type Ports = ArchivePorts & { table: Table };

async function* commitsOf(
  ports: Ports,
  stored: PipelineItem,
  cursor: Cursor,
  range: HistoryRange,
): AsyncGenerator<Passed> {
  const { lane, committedAt } = cursor;
  const overlaps = ({ earliest, latest }: Pick<IndexedCommit, 'earliest' | 'latest'>) =>
    latest >= range.earliest && earliest <= range.latest;
  const passing = (through: number, commit: IndexedCommit | undefined): Passed =>
    commit && overlaps(commit) && range.wanted?.(commit) !== false ? { through, commit } : { through };
  // Only code without an archive trims a commit that is not indexed.
  const unknownUntil = Math.min(stored.archivedSince ?? END_OF_TIME, committedAt ?? END_OF_TIME);
  const unknown = (through: number) => passing(through, unarchived(through, unknownUntil));

  const trimmed = Math.min(cursor.trimmed, range.upTo);
  let passed = range.after;
  for await (const segment of passed < trimmed ? segmentsAfter(ports.table, lane, passed) : []) {
    if (segment.first > trimmed) break;
    if (segment.first > passed + 1) yield unknown(segment.first - 1);
    const last = Math.min(segment.last, range.upTo);
    for (const commit of overlaps(segment) ? await commitsIn(ports, lane, segment) : [])
      if (commit.commit > passed && commit.commit <= last) yield passing(commit.commit, commit);
    passed = last;
    yield { through: passed };
    if (passed >= trimmed) break;
  }
  if (passed < trimmed) yield unknown(trimmed);
  for await (const item of entryItems(ports.table, lane, Math.max(passed, trimmed), range.upTo)) {
    const header = headerOf(item);
    yield passing(header.commit, indexedCommitOf(header));
  }
}

/** Throws `TrimmedError` if the journal is trimmed under it. It can then go on from where it was, with a fresh cursor. */
export function readHistory(
  ports: Ports,
  stored: PipelineItem,
  cursor: Cursor,
  range: HistoryRange,
): AsyncIterable<Passed> {
  const load = async ({ through, commit }: Passed): Promise<Passed> => {
    const bytes = commit?.hash ? await getEvents(ports, cursor.lane, commit.hash) : undefined;
    return { through, commit: commit && !bytes ? { ...commit, hash: null } : commit, bytes };
  };
  return pMapIterable(commitsOf(ports, stored, cursor, range), load, { concurrency: OBJECTS_AHEAD });
}
