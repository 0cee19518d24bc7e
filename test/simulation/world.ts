import { MemoryArchive } from '../../lib/hosts/memory/archive.ts';
import { MemoryStream } from '../../lib/hosts/memory/stream.ts';
import { Scheduler } from '../harness/scheduler.ts';
import type { BucketFault } from './bucket.ts';
import { type Change, changesOf } from './changes.ts';
import { type Dice, diceOf } from './dice.ts';
import type { Sent, Unit } from './events.ts';
import type { Alert, Outage } from './hooks.ts';
import { type MetricSpec, metricsOf, watchedOf } from './metrics.ts';
import type { Path } from './paths.ts';
import { MINUTE, type Scenario } from './scenario.ts';
import type { Site } from './site.ts';
import type { Slip } from './slips.ts';
import { SHORT_DAY_START } from './windows.ts';

/** The six promises, and what else a run must keep to. */
export type Rule =
  | 'Once'
  | 'Locked'
  | 'Whole'
  | 'Started'
  | 'Moving'
  | 'Final'
  | 'Cut'
  | 'Feed'
  | 'Alert'
  | 'Sink'
  | 'Twin'
  | 'Partial'
  | 'Billed'
  | 'Explained'
  | 'Removed'
  | 'Voided'
  | 'Pages'
  | 'Fresh'
  | 'Fenced'
  | 'Checked'
  | 'Pinned'
  | 'Alarm'
  | 'Verify'
  | 'Ends'
  | 'Tidy'
  | 'Limits'
  | 'Crash';

export interface Violation {
  rule: Rule;
  detail: string;
}

/** All that lies outside a deployment, and the truth about what was sent. */
export interface World {
  scenario: Scenario;
  dice: Dice;
  clock: Scheduler;
  metrics: MetricSpec[];
  watched: Record<Alert, MetricSpec>;
  /** The deployments that have yet to change the metrics. */
  changes: Change[];
  /** Series that some table has dropped. */
  dropped: Set<MetricSpec>;
  streams: Record<string, MemoryStream>;
  /** The records that arrived before this are none of the pipeline's. */
  startAt?: number;
  /** A restored deployment shares it with the original. */
  bucket: MemoryArchive;
  /** The objects that it has at some time failed to give as they were. */
  spoiled: Set<string | undefined>;
  /** How often each source's stream has been made anew. */
  generations: Record<string, number>;
  records: Sent[];
  units: Unit[];
  /** Every answer that a lookup's service gave, and the key that it was for. */
  answers: Map<string, string>;
  /** Events that the first release has played. Its claims stand whatever becomes of their events. */
  playedByFirst: Set<Unit>;
  /** Events that the selectors throw on, in any code. */
  refused?: Unit[];
  /** What each ID that `onCommit` or `notify` got stands for, and the ID of each alert's row and level. */
  meanings: Map<string, string>;
  alertIds: Map<string, string>;
  /** Whether faults still happen. */
  stormy: boolean;
  down: { mapping?: boolean; replays?: boolean; listing?: boolean; hook?: Outage; bucket?: BucketFault };
  /** Those that are left in this round. */
  ambushes: number;
  /** While a stream is being made anew, nothing is sent. */
  remaking?: Promise<void>;
  /** The tables that deploys go to. */
  sites: Site[];
  /** The version behind each description that a switch was given. */
  described: Map<string, number>;
  /** Versions that are another with one slip. Their numbers are not whole. */
  slips: Map<number, Slip>;
  /** The first version that has the archive. */
  archivedFrom: number;
  /** The latest code, and the first version of it that copes with flawed events. */
  version: number;
  fixedIn: number;
  /** Every version from this one on has the same hooks. */
  hooksFixedIn: number;
  /** Wakes what is frozen for hours or days. */
  sleepers: (() => void)[];
  calls: number;
  reached: Set<Path>;
  /** Ends the run. It does not throw, since the product would catch that. */
  fail(rule: Rule, detail: string): void;
  /** Ends a run in which the product is right to wait for an operator. */
  stop(): void;
  trace?: (line: string) => void;
}

const MIDNIGHT = Date.UTC(2025, 0, 2);

export function createWorld(scenario: Scenario, end: (violation?: Violation) => void): World {
  const { seed, has, shards } = scenario;
  const dice = diceOf(seed * 4 + 1);
  const now = has.calendar ? SHORT_DAY_START - MINUTE : has.midnight ? MIDNIGHT - (1 + (seed % 4)) * MINUTE : undefined;
  const clock = new Scheduler({ seed: seed * 4 + 2, now });
  const streamOf = (id: string) =>
    new MemoryStream({
      id,
      clock,
      shards,
      // Some runs cross from 56 digits to 57.
      firstSequence: 10n ** 56n - BigInt(dice.pick([5, 5000])),
      atTrimmed: dice.pick(['jump', 'jump', 'unknown', 'unknown', 'empty'] as const),
      ...(has.awkwardStream && {
        emptyPages: () => dice.pick([0, 0, 0, 1, 3]),
        pageRecords: dice.between(1, 4),
        throttle: dice.chance(0.5),
      }),
    });
  const sources = has.twoStreams ? ['a', 'b'] : ['a'];
  const metrics = metricsOf(scenario);
  return {
    scenario,
    dice,
    clock,
    metrics,
    watched: watchedOf(scenario, metrics),
    streams: Object.fromEntries(sources.map((source) => [source, streamOf(source)])),
    startAt: has.startAt ? clock.now() + 15 * MINUTE + dice.pick([0, 1, 500, 999]) : undefined,
    changes: changesOf(scenario, metrics),
    dropped: new Set(),
    bucket: new MemoryArchive(),
    spoiled: new Set(),
    generations: Object.fromEntries(sources.map((source) => [source, 0])),
    records: [],
    units: [],
    answers: new Map(),
    playedByFirst: new Set(),
    meanings: new Map(),
    alertIds: new Map(),
    stormy: true,
    down: {},
    ambushes: 0,
    sites: [],
    described: new Map(),
    slips: new Map(),
    archivedFrom: has.archive && !has.lateArchive ? 1 : Number.POSITIVE_INFINITY,
    version: 1,
    fixedIn: Number.POSITIVE_INFINITY,
    hooksFixedIn: Number.POSITIVE_INFINITY,
    sleepers: [],
    calls: 0,
    reached: new Set(),
    fail: (rule, detail) => end({ rule, detail }),
    stop: end,
  };
}

/** Runs a task beside the others. An error that escapes it ends the run. */
export function launch(world: World, task: () => Promise<unknown>): void {
  task().catch((error) => world.fail('Crash', error instanceof Error ? String(error.stack) : String(error)));
}

export function later(world: World, ms: number, task: () => unknown): void {
  launch(world, () => world.clock.sleep(ms).then(task));
}
