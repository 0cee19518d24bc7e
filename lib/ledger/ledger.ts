import { UsageError, ValueError } from '../errors.ts';
import { createRowCache, type RowCache } from '../facts/join-rows.ts';
import type { Pipeline } from '../pipeline/compile.ts';
import type { Source } from '../pipeline/source.ts';
import type { Ports } from '../ports/ports.ts';
import { retry } from '../ports/retry.ts';
import type { Stream, StreamSummary } from '../ports/stream.ts';
import { type Table, tableOf } from '../ports/table.ts';
import type { Cursor } from './cursor.ts';
import { originOf, streamTag, tagOf } from './lanes.ts';
import { type PipelineItem, register } from './pipeline-item.ts';
import { adaptive, type Policy } from './policy.ts';

/** The ports, with the store's retries taken care of. It is all that the operator's commands need. */
export interface Services extends Ports {
  table: Table;
}

/** One process's view of a pipeline. What it remembers only saves reads: every write checks a version. */
export interface Ledger extends Services {
  pipeline: Pipeline;
  policy: Policy;
  registered?: PipelineItem;
  cursors: Map<string, Cursor>;
  summaries: Map<Stream, StreamSummary & { askedAt: number }>;
  rows: RowCache;
}

export function servicesOf(ports: Ports): Services {
  return { ...ports, table: tableOf(ports) };
}

export function createLedger(
  pipeline: Pipeline,
  ports: Ports,
  { policy = adaptive }: { policy?: Policy } = {},
): Ledger {
  return { ...servicesOf(ports), pipeline, policy, cursors: new Map(), summaries: new Map(), rows: createRowCache() };
}

/** Makes the pipeline item say what this process's definition does. */
export async function registerAgain(ledger: Ledger): Promise<PipelineItem> {
  const sources = Object.entries(ledger.streams).map(([source, stream]) => [streamTag(stream), source]);
  ledger.registered = await register(ledger.table, ledger.pipeline, Object.fromEntries(sources));
  return ledger.registered;
}

/** The same, once a process. */
export async function registered(ledger: Ledger): Promise<PipelineItem> {
  return ledger.registered ?? registerAgain(ledger);
}

/** The stream as it was at some time after `since`. Kinesis allows an account only 20 of these calls a second. */
export async function describe(ledger: Ledger, stream: Stream, since: number): Promise<StreamSummary> {
  const known = ledger.summaries.get(stream);
  if (known && known.askedAt > since) return known;
  const askedAt = ledger.clock.now();
  const summary = await retry(ledger.clock, () => stream.describe());
  ledger.summaries.set(stream, { ...summary, askedAt });
  return summary;
}

export function streamOf({ streams }: Ports, lane: string): Stream {
  const origin = originOf(streams, lane);
  if (!origin)
    throw new UsageError(`the stream of ${lane} is no longer one of the pipeline's. Give it back to finish its work.`);
  return origin.stream;
}

/** A parcel can outlive its stream, and even its source. Its events then stay parked, with that as the reason. */
export function sourceOf(ledger: Ledger, lane: string): Source {
  const name = originOf(ledger.streams, lane)?.source ?? ledger.registered?.sources[tagOf(lane)] ?? '';
  const decode = () => {
    throw new ValueError(`the pipeline no longer has the source "${name}"`);
  };
  const source = Object.values(ledger.pipeline.sources).find((candidate) => candidate.name === name);
  return source ?? { name, decode, idWithin: 0, lookups: [], metrics: [], sides: [] };
}
