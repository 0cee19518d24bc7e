import { UnavailableError, UsageError, ValueError } from '../../define/errors.ts';
import { ID_WITHIN } from '../../define/limits/events.ts';
import type { Pipeline } from '../../define/pipeline/compile.ts';
import type { Description } from '../../define/pipeline/description.ts';
import { describePipeline, descriptionHash } from '../../define/pipeline/description.ts';
import type { Metric } from '../../define/pipeline/metric.ts';
import { mapValues } from '../../define/pipeline/options.ts';
import type { Source } from '../../define/pipeline/source.ts';
import type { Cursor } from '../log/cursor.ts';
import type { Interval } from '../log/intervals.ts';
import { isBounded } from '../log/intervals.ts';
import { originOf, tagOf } from '../log/lane-names.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import { requirePipelineItem } from '../log/pipeline-item.ts';
import type { Ports } from '../ports/ports.ts';
import type { Stream, StreamSummary } from '../ports/stream.ts';
import type { IdCache } from '../state/ids/claimant.ts';
import { createIdCache } from '../state/ids/claimant.ts';
import { createRowCache, type RowCache } from '../state/joins/rows.ts';
import { retry } from '../storage/retry.ts';
import { type Table, tableOf } from '../storage/table.ts';
import type { Bookmarks } from './replay/shard-reader.ts';

/** The ports, with the store's retries taken care of. It is all that the operator's commands need. */
export interface Services extends Ports {
  table: Table;
  bookmarks: Bookmarks;
}

/** One process's view of a pipeline. What it remembers only saves reads: every write checks a version. */
export interface Runtime extends Services {
  pipeline: Pipeline;
  description: Description;
  /** As it was last found current. */
  deployed?: Deployed;
  cursors: Map<string, Cursor>;
  summaries: Map<Stream, StreamSummary & { askedAt: number }>;
  rows: RowCache;
  ids: IdCache;
}

/** A runtime under one deployment. Its pipeline has a metric for each series that this feeds. */
export interface Deployed extends Runtime {
  stored: PipelineItem;
}

export function servicesOf(ports: Ports): Services {
  return { ...ports, table: tableOf(ports), bookmarks: new Map() };
}

export function createRuntime(pipeline: Pipeline, ports: Ports): Runtime {
  return {
    ...servicesOf(ports),
    pipeline,
    description: {
      ...describePipeline(pipeline),
      streams: mapValues(ports.streams, ({ id }) => id),
      archived: ports.archive !== undefined,
      startAt: ports.startAt,
    },
    cursors: new Map(),
    summaries: new Map(),
    rows: createRowCache(),
    ids: createIdCache(),
  };
}

/** A metric that feeds one series, in the windows that start in a range. */
export function feeding(metric: Metric, id: string, range: Interval): Metric {
  const [start, until] = range.map((bound) => (isBounded(bound) ? bound : undefined));
  return { ...metric, series: { ...metric.series, id, start }, until };
}

export function deployedAs(runtime: Runtime, stored: PipelineItem): Deployed {
  const fedBy = (metric: Metric) =>
    stored.series.flatMap(({ id, metric: name, feeds }) =>
      name === metric.name && feeds ? feeding(metric, id, feeds) : [],
    );
  const fed = <Owner extends { metrics: Metric[] }>(owner: Owner) => ({
    ...owner,
    metrics: owner.metrics.flatMap(fedBy),
  });
  const { sources, joins } = runtime.pipeline;
  const pipeline = { ...fed(runtime.pipeline), sources: mapValues(sources, fed), joins: joins.map(fed) };
  return { ...runtime, deployed: undefined, pipeline, stored };
}

export function isCurrent({ description }: Runtime, { deployment, next }: PipelineItem): boolean {
  return next === undefined && deployment.hash === descriptionHash(description);
}

/** As an outage, so that no replay looks for an event to blame, and the records wait in the stream. */
export function notCurrent(): UnavailableError {
  return new UnavailableError(
    'this code is not the deployed one, so it counts nothing and calls no hook. Nothing is lost. A deploy that is ' +
      'under way will end this. If the code came in another way, as by --hotswap, run "cdk deploy".',
  );
}

/** Throws unless this code has the current description. */
export async function deployedNow(runtime: Runtime): Promise<Deployed> {
  const stored = await requirePipelineItem(runtime.table);
  if (!isCurrent(runtime, stored)) throw notCurrent();
  return deployedAs(runtime, stored);
}

/** The same, but it asks once a process, and again for a cursor that has been raised since. */
export async function requireDeployed(runtime: Runtime, cursor?: Cursor): Promise<Deployed> {
  const known = runtime.deployed;
  if (known && known.stored.deployment.number >= (cursor?.deployment ?? 0)) return known;
  runtime.deployed = undefined;
  runtime.deployed = await deployedNow(runtime);
  return runtime.deployed;
}

/** The stream as it was at some time later than `after`. Kinesis allows an account only 20 of these calls a second. */
export async function describe(runtime: Runtime, stream: Stream, after: number): Promise<StreamSummary> {
  const known = runtime.summaries.get(stream);
  if (known && known.askedAt > after) return known;
  const askedAt = runtime.clock.now();
  const summary = await retry(runtime.clock, () => stream.describe());
  runtime.summaries.set(stream, { ...summary, askedAt });
  return summary;
}

export function streamOf({ streams }: Ports, lane: string): Stream {
  const origin = originOf(streams, lane);
  if (!origin)
    throw new UsageError(`the stream of ${lane} is no longer one of the pipeline's. Give it back to finish its work.`);
  return origin.stream;
}

/** A parcel can outlive its stream, and even its source. Its events then stay parked, with that as the reason. */
export function sourceOf(runtime: Deployed, lane: string): Source {
  const name = originOf(runtime.streams, lane)?.source ?? runtime.stored.sources[tagOf(lane)] ?? '';
  const decode = () => {
    throw new ValueError(`the pipeline no longer has the source "${name}"`);
  };
  const source = Object.values(runtime.pipeline.sources).find((candidate) => candidate.name === name);
  return (
    source ?? {
      name,
      decode,
      readTime: decode,
      idWithTime: false,
      idWithin: ID_WITHIN,
      lookups: [],
      metrics: [],
      sides: [],
    }
  );
}
