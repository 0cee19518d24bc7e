/**
 * The one item that describes a table: its format, deployment, series and published watermark. It is all that a plain read needs.
 *
 * - Every use of a table starts by reading it, and so by checking the format.
 * - A series is listed before any batch commits to it, and is removed only by `drop`, for good.
 * - `published`, and a series' `sent` and `expired`, only rise, though a job can take `sent` back within its window.
 */

import assert from 'node:assert';
import { UnavailableError } from '../../define/errors.ts';
import { shortHash } from '../../define/keys.ts';
import type { JoinShape } from '../../define/pipeline/description.ts';
import type { SeriesShape } from '../../define/pipeline/metric.ts';
import type { FieldPaths } from '../../define/pipeline/selectors.ts';
import type { Item, Key, Write } from '../ports/store.ts';
import { AGAIN, retryUntil } from '../storage/retry.ts';
import { swapOf, type Table } from '../storage/table.ts';
import { checkFormat, notMigrated } from './format.ts';
import type { Interval } from './intervals.ts';
import type { Series } from './series.ts';

export interface Deployment {
  /** From 1. It is 0 until the first switch has ended. */
  number: number;
  /** Of its description. */
  hash: string;
  at: number;
  /** What was published when it began. */
  watermark: number | null;
  /** The check may hold new code against the commits of the deployments from this one on. */
  comparableFrom: number;
  /** The sources that have an `id` in it, and its joins. */
  ids: string[];
  joins: string[];
}

/** How one source's IDs are stored. */
export interface IdForm {
  /** IDs meet only those of their own space. */
  space: number;
  /** If they are known. */
  names?: FieldPaths;
  withTime: boolean;
  /** The longest `idWithin` that it has had, and the present one. */
  longest: number;
  within?: number;
  /** Claims from before `until` may have been made under a shorter one. */
  shorter?: { within: number; until: number };
  /** Until then, some of its IDs are in the other form. */
  formerUntil: number;
}

export type PastShape = SeriesShape & Pick<Series, 'rowsBefore' | 'filledFrom'>;

export interface SinkRecord {
  metric: string;
  /** It gets the windows that end after this, which only rises. */
  from: number;
  /** The metric's series that have been dropped. Its accounts still have their windows and keys. */
  former?: PastShape[];
  /** Windows that a series had whole when a deployment ended, and that the sink had not got through. Later ones come first. */
  owed?: { series: string; deployment: number; windows: Interval[]; fed?: Record<string, Interval[]> }[];
  /** Rows may have changed with no commit of a shard. Each asks for another look from a window on, and their numbers rise. */
  reviews: [number: number, from: number][];
}

/** Work on what the table already holds. jobs/ says what each type does. */
export interface Job<Task = unknown> {
  id: string;
  type: 'upgrade' | 'tidy' | 'erase' | 'drop' | 'void';
  task: Task;
  /** The part of its work that it is at, and where in that it goes on. */
  at: [part: number, from: string];
  /** Until it is done, nothing else may use the results. Counting goes on. */
  closes?: true;
}

export interface PipelineItem {
  version: number;
  format: number;
  /** The pipeline's name when the table was first used. Hooks' IDs come from it and from `origin`, so neither changes. */
  name: string;
  /** A hash of the streams of its first deployment. A table that an earlier release made has none. */
  origin?: string;
  buckets: number;
  deployment: Deployment;
  /** What a rollback goes back to. */
  previous?: { hash: string; ids: Record<string, Pick<IdForm, 'space'>> };
  /** The hash of the description that a switch is under way to. No code is current meanwhile. */
  next?: string;
  series: Series[];
  lateness: number | null;
  /** The source that each stream last fed, by the tag in its lanes' names. */
  sources: Record<string, string>;
  /** For each source that has ever had an `id`. */
  ids: Record<string, IdForm>;
  /** Each join that the table has had. */
  joins: Record<string, JoinShape>;
  /** By join: the times of the pairs that a voided event can be in. Its row stays in the join. */
  voidedIn?: Record<string, Interval[]>;
  /** The names of the deployed definition's followers. */
  followers: string[];
  /** The metric of each alert and sink among them. */
  watched: Record<string, string>;
  /** Each sink that the table has had, by its follower's name. */
  sinks?: Record<string, SinkRecord>;
  /** When the archive was last switched on. */
  archivedSince?: number;
  /** How often the backfills have been given to their state machine. */
  backfillAttempt?: number;
  /** While they run: the commits that they had left at the last look, and when they were first seen there. */
  backfillSeen?: { left: number; at: number };
  /** Those that are not done, in order. Only the first is worked on. */
  jobs: Job[];
  /** How many jobs have been given a record. */
  jobsRecorded: number;
  /** The IDs of the series that have been dropped. */
  dropped: string[];
  /** At the latest drop. That series may have sent any window that had closed by then. */
  publishedAtDrop?: number | null;
  freshness: number;
  /** When it was first used, upgraded or restored. It tells this table from an earlier one of the same name. */
  createdAt: number;
  /** Records that arrived before this are passed over. It never changes. */
  startAt?: number;
  /** Windows that end by this are final. */
  published: number | null;
  /** Set by a restore, and cleared by the first switch after it. */
  restore: { checksum: string; done: boolean } | null;
}

export const PIPELINE_KEY = { pk: 'pipeline', sk: 'pipeline' };

export function isPipelineItem({ pk, sk }: Key): boolean {
  return pk === PIPELINE_KEY.pk && sk === PIPELINE_KEY.sk;
}

/** Whether it is of this format, and no migration to that is under way. */
function isOfThisFormat({ format, deployment }: PipelineItem, what: string): boolean {
  checkFormat(format, what);
  return deployment !== undefined;
}

export const isMigrated = ({ body }: Item, what: string) => isOfThisFormat(JSON.parse(body), what);

export function decodePipelineItem({ body, version }: Item, what: string): PipelineItem {
  const stored = { ...JSON.parse(body), version };
  if (isOfThisFormat(stored, what)) return stored;
  throw notMigrated(what);
}

/** For a restore and what it calls, which alone may use a table that is being restored. */
export async function peekPipelineItem(table: Table): Promise<PipelineItem | undefined> {
  const item = await table.get(PIPELINE_KEY);
  return item && decodePipelineItem(item, `the table ${table.name}`);
}

/** Undefined until the pipeline has been deployed. Every use of a table starts here, and so meets these checks. */
export async function loadPipelineItem(table: Table): Promise<PipelineItem | undefined> {
  const stored = await peekPipelineItem(table);
  return stored && unlessRestoring(table, stored).deployment.number > 0 ? stored : undefined;
}

export function unlessRestoring({ name }: Table, stored: PipelineItem): PipelineItem {
  if (stored.restore?.done !== false) return stored;
  throw new UnavailableError(`the table ${name} is being restored. If the restore died, run it again.`);
}

export async function requirePipelineItem(table: Table): Promise<PipelineItem> {
  const stored = await loadPipelineItem(table);
  if (!stored)
    throw new UnavailableError(
      `the pipeline of table ${table.name} has not been switched on yet. Wait for its deploy to end, or unpause it.`,
    );
  return stored;
}

/** The ID under which a hook is told of something, in this table and in any that is restored from it. */
export function hookId({ name, origin }: PipelineItem, what: string): string {
  return shortHash(`${origin === undefined ? name : `${name}@${origin}`} ${what}`, 32);
}

export const isClosedByJob = ({ jobs }: PipelineItem) => jobs[0]?.closes === true;

/** For whoever reads or folds the results. */
export function withResults({ name }: Table, stored: PipelineItem): PipelineItem {
  if (!isClosedByJob(stored)) return stored;
  throw new UnavailableError(`the results of the table ${name} are being upgraded. Try again soon.`);
}

/** Throws unless the change keeps the invariants at the top of this file. */
function assertChange(before: PipelineItem, after: PipelineItem): void {
  const holds = (condition: boolean, invariant: string) => assert(condition, `the pipeline item: ${invariant}`);
  const rises = (from: number | null, to: number | null) => from === null || (to !== null && to >= from);
  holds(rises(before.published, after.published), 'the watermark goes back');
  holds(rises(before.deployment.number, after.deployment.number), 'the deployment goes back');
  holds(before.deployment.number === 0 || hookId(before, '') === hookId(after, ''), "the hooks' IDs change");
  const series = new Map(after.series.map((one) => [one.id, one]));
  for (const { id, expired } of before.series) {
    const now = series.get(id);
    holds(
      now ? rises(expired, now.expired) : after.dropped.includes(id),
      `${id} is gone, or gets expired windows back`,
    );
  }
  const current = after.series.flatMap(({ current, metric }) => (current ? metric : []));
  holds(series.size === after.series.length && new Set(current).size === current.length, 'a series is there twice');
  holds(!after.dropped.some((id) => series.has(id)), 'a dropped series is listed');
}

/** The compare-and-swap from `stored` to a changed copy of it.  */
export function pipelineWrite(stored: PipelineItem, changes: Partial<PipelineItem>): Write {
  const next = { ...stored, ...changes };
  assertChange(stored, next);
  const { version, ...body } = next;
  return swapOf(PIPELINE_KEY, stored.version + 1, body);
}

/** For a caller that has read the item. It applies `change` to the latest, until the swap holds or it asks for none. */
export function changePipelineItem(
  table: Table,
  change: (stored: PipelineItem) => Partial<PipelineItem> | undefined,
): Promise<PipelineItem> {
  return retryUntil(table.clock, 'update the pipeline item', async () => {
    const stored = (await peekPipelineItem(table)) as PipelineItem;
    const changes = change(stored);
    if (!changes) return stored;
    return (await table.put(pipelineWrite(stored, changes)))
      ? { ...stored, ...changes, version: stored.version + 1 }
      : AGAIN;
  });
}

export function changeSeries(table: Table, id: string, change: (series: Series) => Partial<Series> | undefined) {
  return changePipelineItem(table, (stored) => {
    const old = stored.series.find((series) => series.id === id);
    const changes = old && change(old);
    return changes && { series: stored.series.map((series) => (series === old ? { ...series, ...changes } : series)) };
  });
}
