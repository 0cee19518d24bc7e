import { shortHash } from '../keys.ts';
import { DAY } from '../limits/units.ts';
import type { Pipeline } from './compile.ts';
import { followerNameOf } from './hooks.ts';
import type { Join, JoinSide } from './join.ts';
import type { SeriesShape } from './metric.ts';
import type { FieldPaths } from './selectors.ts';
import type { Source } from './source.ts';
import { lengthOf } from './windows.ts';

/** What a table must know of a definition. It is plain data, so a deploy needs none of the pipeline's code to store it. */
export interface Description extends Placement {
  name: string;
  /** The hash of the pipeline's code. */
  code: string;
  lateness: number | null;
  freshness: number;
  series: DescribedSeries[];
  /** For each source that has an `id`. */
  ids: Record<string, { names: FieldPaths; withTime: boolean; within: number }>;
  joins: Record<string, JoinShape>;
  hooks: string[];
  /** The metric that each alert or sink watches, by the name of its follower. */
  watched: Record<string, string>;
}

/** What the construct adds to a definition. */
export interface Placement {
  /** By source. */
  streams: Record<string, string>;
  archived: boolean;
  startAt?: number;
}

export interface DescribedSeries extends SeriesShape {
  /** The source or the join that it reads, and the sources behind that. */
  from: string;
  sources: string[];
}

export interface JoinShape {
  within: number | null;
  /** Left, then right. Absent where the table has not been told them. */
  sides?: { from: string; names: FieldPaths }[];
}

export type Unplaced = Omit<Description, keyof Placement>;

export function describePipeline(pipeline: Pipeline): Unplaced {
  const { name, hash, lateness = null, freshness, onFinal, onCommit, alerts, sinks } = pipeline;
  const sources = Object.values(pipeline.sources);
  const originOf = (side: JoinSide) => (sources.find(({ sides }) => sides.includes(side)) as Source).name;
  const seriesOf = ({ name: from, metrics }: Source | Join, behind: string[]) =>
    metrics.map(({ series }) => ({ ...series, from, sources: behind }));
  const series = [
    ...sources.flatMap((source) => seriesOf(source, [source.name])),
    ...pipeline.joins.flatMap((join) => seriesOf(join, join.sides.map(originOf))),
  ];
  return {
    name,
    code: hash,
    lateness,
    freshness,
    series: pipeline.metrics.flatMap((metric) => series.filter((one) => one.metric === metric.name)),
    ids: Object.fromEntries(
      sources.flatMap(({ name, idNames: names, idWithTime: withTime, idWithin: within }) =>
        names ? [[name, { names, withTime, within }]] : [],
      ),
    ),
    joins: Object.fromEntries(
      pipeline.joins.map(({ name, within = null, sides }) => [
        name,
        { within, sides: sides.map((side) => ({ from: originOf(side), names: side.keyNames })) },
      ]),
    ),
    hooks: Object.entries({ onFinal, onCommit }).flatMap(([hook, code]) => (code ? hook : [])),
    watched: Object.fromEntries([...alerts, ...sinks].map((hook) => [followerNameOf(hook), hook.metric])),
  };
}

export function descriptionHash({ streams, archived, startAt, ...unplaced }: Description): string {
  return shortHash(JSON.stringify([unplaced, Object.entries(streams).sort(), archived, startAt]), 16);
}

export function followersOf({ hooks, archived, watched }: Description): string[] {
  return [...hooks, ...(archived ? ['archive'] : []), ...Object.keys(watched)];
}

/** A correction takes over the windows that `onFinal` has yet to get, so the archive must still have all of their events. */
export function leastDaysArchived({ hooks, series, lateness }: Unplaced): number {
  const open = series.map(({ window }) =>
    window && hooks.includes('onFinal') ? lengthOf(window) + (lateness ?? 0) : 0,
  );
  return Math.floor(Math.max(0, ...open) / DAY) + 1;
}
