// All that the page asks for, read no more often than it has to be. Each answer says how old it is.

import { LRUCache } from 'lru-cache';
import { UsageError } from '../../define/errors.ts';
import {
  KEPT_VIEWS,
  LANE_BATCHES,
  PAUSE_REST,
  RECENT_REST,
  REST_PER_LANE,
  REST_PER_PARKED,
  REST_PER_ROW,
  SERVICE_PATIENCE,
  TIMELINE_BATCHES,
} from '../../define/limits/cli.ts';
import { loadPipelineItem } from '../../engine/log/pipeline-item.ts';
import { backlogOf } from '../../engine/operate/backlog.ts';
import { type BatchInfo, listBatches } from '../../engine/operate/batches.ts';
import type { Explainer } from '../../engine/operate/explain/explain.ts';
import { type Causes, parkedCauses } from '../../engine/operate/parked-causes.ts';
import { type Status, status } from '../../engine/operate/status.ts';
import type { RecentEvents } from '../../engine/operate/unvalued.ts';
import { recentEvents } from '../../engine/operate/unvalued.ts';
import type { Ports } from '../../engine/ports/ports.ts';
import { type ReadMemory, withOverview } from '../../engine/read/rows.ts';
import { tableOf } from '../../engine/storage/table.ts';
import { systemClock } from '../../hosts/system-clock.ts';
import { causesLeftOut, eventText, roughly, unvaluedText, windowText } from '../terminal/descriptions.ts';
import { explain as explainFailure } from '../terminal/failure.ts';
import { type Choice, choiceOf, pageOf } from './choice.ts';
import { shown } from './labels.ts';
import { readLevelCard } from './level-card.ts';
import { cardOf, type Reading, readMetric } from './metric-card.ts';
import { type Dated, type Remembered, remembered } from './remembered.ts';
import { rowEvents } from './row-events.ts';

export interface Subject {
  /** The pipeline's name, and where it runs, for the heading. */
  name: string;
  place: string;
  /** Asked again and again, since a deploy can change it while the page is open. */
  isPaused?(): Promise<boolean>;
  /** Why nothing may have been counted yet. It is shown until something is. */
  waiting?: string;
  /** With an archive, it lets a bar lead to its events. */
  explain?: Explainer['ask'];
}

/** What the page gets from each route. */
export type Answer<Name extends keyof Readings> = NonNullable<Awaited<ReturnType<Readings[Name]>>>;
type Readings = ReturnType<typeof createReadings>;

const ageOf = (...all: Dated<unknown>[]) => Math.round(performance.now() - Math.min(...all.map(({ asOf }) => asOf)));

function revisionOf({ value, asOf }: Dated<Status>): Dated<string> {
  const { watermark, lanes, backfills, actions, parked, metrics, jobs } = value;
  const commits = lanes.map(({ commits, open }) => [commits, open]);
  return { value: JSON.stringify([watermark, commits, backfills, actions, parked, metrics, jobs]), asOf };
}

/** Asks a service that the numbers do not depend on. After one failure, it gives the fallback without asking. */
function dispensable(service: string, what: string) {
  const unknown: string[] = [];
  async function ask<T>(question: () => Promise<T>, fallback: T): Promise<T> {
    if (unknown.length > 0) return fallback;
    return systemClock.within(SERVICE_PATIENCE, question()).catch((error) => {
      unknown[0] = `${what} is unknown, since ${service} did not answer: ${shown(explainFailure(error).message)}`;
      return fallback;
    });
  }
  return { ask, unknown };
}

async function readStatus(ports: Ports) {
  const { ask, unknown } = dispensable('Kinesis', 'The lag');
  const [found, stored] = await Promise.all([
    status(ports, (...lane) => ask(() => backlogOf(...lane), { lag: 0, lagUnknown: true })),
    loadPipelineItem(tableOf(ports)),
  ]);
  return { ...found, deployment: stored?.deployment.number ?? null, unknown };
}

async function readPause(isPaused: () => Promise<boolean>) {
  const { ask, unknown } = dispensable('CloudFormation', 'Whether the pipeline is paused');
  return { paused: await ask(isPaused, false), unknown };
}

export function createReadings(ports: Ports, { name, place, isPaused = async () => false, waiting, explain }: Subject) {
  const table = tableOf(ports);
  const memory: ReadMemory = {};
  const lastStatus = remembered<Awaited<ReturnType<typeof readStatus>>>(({ lanes }) => lanes.length * REST_PER_LANE);
  const lastPause = remembered<Awaited<ReturnType<typeof readPause>>>(() => PAUSE_REST);
  const lastBatches = remembered<BatchInfo[]>();
  const lastRecent = remembered<RecentEvents[]>(() => RECENT_REST);
  const lastCauses = remembered<Causes>(({ read }) => read * REST_PER_PARKED);
  const lastViews = new LRUCache<string, Remembered<Reading>>({
    max: KEPT_VIEWS,
    memoMethod: () => remembered<Reading>(({ cost }) => cost * REST_PER_ROW),
  });
  const current = () => lastStatus(() => readStatus(ports));

  const readView = (id: string, choice: Choice) =>
    withOverview(table, { exact: true }, memory, async (stored, overview) => {
      const series = stored?.series.find((one) => one.id === id);
      if (!overview || !series) throw new UsageError('that series has been dropped.');
      return (series.level ? readLevelCard : readMetric)({ table, memory, overview, series }, choice);
    });
  const seriesIn = ({ value }: Dated<Status>, query: URLSearchParams) =>
    value.metrics.find(({ series }) => series === query.get('series'));

  return {
    async status() {
      const [now, pause] = await Promise.all([current(), lastPause(() => readPause(isPaused))]);
      const { lanes, metrics, fold, followers, backfills } = now.value;
      const limit = Math.min(LANE_BATCHES, Math.ceil(TIMELINE_BATCHES / lanes.length));
      const batches = await lastBatches(() => listBatches(ports, { limit }), revisionOf(now));
      return {
        ...now.value,
        ...{ name, place, paused: pause.value.paused, batches: batches.value, age: ageOf(now, batches) },
        explains: explain !== undefined && followers.some(({ follower }) => follower === 'archive'),
        unknown: [...now.value.unknown, ...pause.value.unknown],
        waiting: lanes.some(({ commits }) => commits > 0) ? undefined : waiting,
        lag: now.value.unknown.length > 0 ? 'unknown' : roughly(Math.max(0, ...lanes.map(({ lag }) => lag))),
        lanes: lanes.map((lane) => ({ ...lane, lagText: lane.lagUnknown ? 'unknown' : roughly(lane.lag) })),
        fold: { ...fold, lagText: roughly(fold.lag) },
        followers: followers.map((one) => ({ ...one, lagText: roughly(one.lag) })),
        backfills: backfills.map((one) => ({ ...one, timeText: one.timeLeft === null ? null : roughly(one.timeLeft) })),
        metrics: metrics.flatMap((info) =>
          info.current ? { ...info, window: info.window && windowText(info.window) } : [],
        ),
      };
    },

    async parked() {
      const now = await current();
      const { parked, lanes } = now.value;
      // Commits count too, since a redrive can park as many events as it took, for other reasons.
      const changes = lanes.map((lane) => lane.parked > 0 && [lane.parked, lane.commits]);
      const found = await lastCauses(() => parkedCauses(ports), { ...now, value: JSON.stringify([parked, changes]) });
      const reasons = found.value.causes.map(({ cause, count, samples: all }) => {
        const samples = all.map((one) => ({ id: one.id, reason: shown(one.reason), event: shown(eventText(one)) }));
        return { reason: shown(cause), count, example: samples[0]?.event, samples };
      });
      return { reasons, leftOut: causesLeftOut(found.value), age: ageOf(found) };
    },

    async metric(query: URLSearchParams) {
      const now = await current();
      const info = seriesIn(now, query);
      if (!info) return undefined;
      const [choice, page] = [choiceOf(info, query, table.clock.now()), pageOf(query)];
      const last = lastViews.memo(JSON.stringify([info.series, choice]));
      const reading = await last(() => readView(info.series, choice), revisionOf(now));
      const card = cardOf(reading.value, page);
      const recent = await lastRecent(() => recentEvents(table), revisionOf(now));
      const unvalued = recent.value.filter(({ metric, withoutValue }) => metric === info.metric && withoutValue > 0);
      const notes = [...card.notes, ...unvalued.map((one) => `${unvaluedText(one)} had no value for this metric.`)];
      return { ...card, notes, age: ageOf(reading) };
    },

    async events(query: URLSearchParams, gone: AbortSignal) {
      const info = seriesIn(await current(), query);
      return info?.current && explain
        ? rowEvents(table, explain, info.metric, choiceOf(info, query, table.clock.now()), gone)
        : undefined;
    },
  };
}
