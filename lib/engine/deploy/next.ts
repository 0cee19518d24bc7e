// The pipeline item of the next deployment, as a pure function. The switch stores it, and the check only looks at it.

import { isDeepStrictEqual } from 'node:util';
import { shortHash } from '../../define/keys.ts';
import { BUCKETS, FRESHNESS } from '../../define/limits/protocol.ts';
import { DAY } from '../../define/limits/units.ts';
import type { Description } from '../../define/pipeline/description.ts';
import { descriptionHash, followersOf } from '../../define/pipeline/description.ts';
import { entryIn, mapValues } from '../../define/pipeline/options.ts';
import type { Cursor } from '../log/cursor.ts';
import { FORMAT } from '../log/format.ts';
import { streamTag, tagOf } from '../log/lane-names.ts';
import { reachOfAll } from '../log/lanes.ts';
import type { IdForm, PipelineItem } from '../log/pipeline-item.ts';
import type { PastDeployment } from '../log/runs.ts';
import type { Series } from '../log/series.ts';
import { sinksAfter, withReviews } from '../log/sums.ts';
import { mergedTimes } from '../log/times.ts';
import { groupedBy } from '../storage/table.ts';
import { handOver } from './handover.ts';
import { withLacksOf, withPairsOf } from './lacks.ts';
import type { Ending } from './series.ts';
import { withFeeds, withNewSeries } from './series.ts';

/** What the check has learnt for the switch. */
export interface Accepted {
  /** Whether it let any change through. */
  any: boolean;
  /** The sources whose events get other IDs. */
  ids: string[];
}

export const NOTHING_ACCEPTED: Accepted = { any: false, ids: [] };

/** For a table that has none. */
export function firstItem(now: number): PipelineItem {
  return {
    version: 0,
    format: FORMAT,
    name: '',
    buckets: BUCKETS,
    deployment: { number: 0, hash: '', at: now, watermark: null, comparableFrom: 1, ids: [], joins: [] },
    series: [],
    lateness: null,
    sources: {},
    freshness: FRESHNESS.usual,
    createdAt: now,

    ids: {},
    joins: {},
    followers: [],
    watched: {},
    jobs: [],
    jobsRecorded: 0,
    dropped: [],

    published: null,
    restore: null,
  };
}

/** The current deployment, once these cursors take no more of its commits. */
export function endedDeployment({ deployment, followers, series }: PipelineItem, cursors: Cursor[]): PastDeployment {
  const runs = cursors.flatMap(({ lane, run }) =>
    run?.deployment === deployment.number ? { tag: tagOf(lane), run } : [],
  );
  return {
    number: deployment.number,
    at: deployment.at,
    archived: followers.includes('archive'),
    times: groupedBy(runs, ({ tag }) => tag).map((group) => [group[0].tag, mergedTimes(group.map(({ run }) => run))]),
    fed: series.flatMap(({ metric, window, current }) => (current ? [[metric, window]] : [])),
    joins: deployment.joins,
  };
}

function idsOf(stored: PipelineItem, description: Description, accepted: Accepted, now: number): PipelineItem['ids'] {
  const { deployment, previous } = stored;
  const resumed = previous?.hash === descriptionHash(description) ? previous.ids : {};
  const formOf = (source: string, { names, withTime, within }: Description['ids'][string]): IdForm => {
    const old = entryIn(stored.ids, source);
    if (!old) return { withTime, longest: within, within, formerUntil: 0, space: 0, names };
    const longest = Math.max(within, old.longest);
    // No check can tell whether the IDs of a source that has been without any are those that it had before.
    const isKnown = deployment.ids.includes(source) || (!names.includes(null) && isDeepStrictEqual(names, old.names));
    const space = isKnown && !accepted.ids.includes(source) ? old.space : deployment.number + 1;
    // Old code can still claim in the former form for a while, though it cannot commit.
    const formerUntil = old.withTime === withTime ? old.formerUntil : now + longest + DAY;
    const was = old.within ?? (old.longest || within);
    const shorter = was < within ? { within: Math.min(was, old.shorter?.within ?? was), until: now } : old.shorter;
    return { withTime, longest, within, shorter, formerUntil, space: entryIn(resumed, source)?.space ?? space, names };
  };
  const forms = Object.entries(description.ids).map(([source, id]) => [source, formOf(source, id)]);
  return { ...stored.ids, ...Object.fromEntries(forms) };
}

function seriesOf(
  stored: PipelineItem,
  description: Description,
  sources: PipelineItem['sources'],
  ending: Ending,
): Series[] {
  const { cursors, past } = ending;
  const ended = endedDeployment(stored, cursors);
  const streams = [...Object.entries(stored.sources), ...Object.entries(sources)];
  const lacking = withNewSeries(stored, description, ending).map((series) => {
    const tags = streams.flatMap(([tag, source]) => (series.sources.includes(source) ? tag : []));
    const isListed = stored.series.includes(series);
    const joins = isListed ? stored.joins : description.joins;
    const missed = withPairsOf(joins, series, [...past, ended]).slice(isListed ? -1 : 0);
    return missed.reduce((all, one) => withLacksOf(all, one, tags), series);
  });
  const reach = reachOfAll(cursors);
  let ids = 0;
  const newId = () => `${ended.number + 1}.${ids++}.`;
  return handOver(withFeeds(lacking, description), { stored, description, reach, newId });
}

export function nextItem(
  stored: PipelineItem,
  description: Description,
  accepted: Accepted,
  ending: Ending,
): PipelineItem {
  const { name, lateness, freshness, startAt, watched, archived } = description;
  const { deployment: old } = stored;
  const [hash, number, { now }] = [descriptionHash(description), old.number + 1, ending];
  const tags = Object.entries(description.streams).map(([source, id]) => [streamTag({ id }), source]);
  const sources = { ...stored.sources, ...Object.fromEntries(tags) };
  const [ids, joins] = [Object.keys(description.ids), Object.keys(description.joins)];
  const isComparable =
    !accepted.any && hash !== stored.previous?.hash && String([ids, joins]) === String([old.ids, old.joins]);
  const origin = shortHash(JSON.stringify(Object.entries(description.streams).sort()), 16);
  const spaces = mapValues(stored.ids, ({ space }) => ({ space }));
  const next: PipelineItem = {
    ...stored,
    ...(number === 1 && { name, origin, startAt }),
    deployment: {
      number,
      hash,
      at: now,
      watermark: stored.published,
      comparableFrom: isComparable ? old.comparableFrom : number,
      ids,
      joins,
    },
    previous: number === 1 || hash === old.hash ? stored.previous : { hash: old.hash, ids: spaces },
    next: undefined,
    series: seriesOf(stored, description, sources, ending),
    // A rollback comes with what was accepted when its description was first deployed.
    ids: idsOf(stored, description, hash === old.hash ? NOTHING_ACCEPTED : accepted, now),
    joins: { ...stored.joins, ...description.joins },
    followers: followersOf(description),
    ...(archived && !stored.followers.includes('archive') && { archivedSince: now }),
    watched,
    freshness,
    lateness,
    sources,
    restore: null,
  };
  const over = Math.min(now - (lateness ?? 0), reachOfAll(ending.cursors));
  return { ...next, ...withReviews(stored, { ...next, sinks: sinksAfter(stored, next, ending.sinks, over) }) };
}
