import type { Book } from './book.ts';
import type { Commit } from './commits.ts';
import { type Hook, hooksOf } from './hooks.ts';
import type { Process } from './process.ts';
import type { Amount } from './sinks.ts';
import type { StoredCursor, StoredPipeline } from './stored.ts';

// What each hook is owed. Nothing is held back for one that is not there. So what code without it trims is waived,
// and what expires while it is not deployed.

export interface Dues {
  /** The IDs of the calls of `onCommit` and `notify` that did their work. */
  heard: Set<string>;
  /** What the sink has taken, by ID, and what was published at its first deploy. */
  amounts: Map<string, Amount>;
  meteredAt?: number | null;
  /** By hook and lane, the commits. By hook and metric, the windows that start before this. */
  waived: Map<string, number>;
}

const HOOKS: Hook[] = ['onFinal', 'onCommit', 'quota', 'limit', 'meter', 'low'];

const lackedBy = ({ hooks }: Process) => HOOKS.filter((hook) => !hooks.includes(hook));

const notDeployedIn = ({ pipeline }: Book) =>
  HOOKS.filter((hook) => !pipeline.followers?.some((name) => name.includes(hook)));

export function waivedFor({ dues }: Book, hook: Hook, laneOrMetric: string): number {
  return dues.waived.get(`${hook} ${laneOrMetric}`) ?? 0;
}

/** A lane's commits that were made by code with the hook, and are not waived. */
export function commitsOwed(book: Book, hook: Hook, lane: string): Commit[] {
  const commits = (book.commits.get(lane) ?? []).slice(waivedFor(book, hook, lane));
  return commits.filter(({ version, format, fills }) => !fills && hooksOf(book.world, version, format).includes(hook));
}

/** Called before the book has the cursor. */
export function noteTrim(process: Process, lane: string, { trimmed }: StoredCursor): void {
  const { book } = process.site;
  if (trimmed <= (book.cursors.get(lane)?.trimmed ?? 0) || process.role === 'restore') return;
  for (const hook of lackedBy(process)) book.dues.waived.set(`${hook} ${lane}`, trimmed);
}

/** Called before the book has the pipeline item. */
export function noteExpiry(process: Process, { series }: StoredPipeline): void {
  const { book } = process.site;
  for (const { id, metric, version, expired } of series) {
    if (expired === null || expired === book.pipeline.series.find((one) => one.id === id)?.expired) continue;
    for (const hook of process.release.format < 3 ? lackedBy(process) : notDeployedIn(book))
      book.dues.waived.set(`${hook} ${version > 1 ? `${metric}@${version}` : metric}`, expired);
  }
}

/**
 * A restored table owes all that the original did when the snapshot ended. But for a hook that was not deployed then,
 * a snapshot need hold no journal of a lane that has been trimmed.
 */
export function inheritDues(book: Book, dues: Dues, trimmedLanes: string[]): void {
  book.dues = dues;
  for (const hook of notDeployedIn(book)) {
    for (const lane of trimmedLanes) dues.waived.set(`${hook} ${lane}`, book.cursors.get(lane)?.trimmed ?? 0);
  }
}
