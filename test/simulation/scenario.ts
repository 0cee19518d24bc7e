import { type Dice, diceOf } from './dice.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
/** Longer than a stream keeps a record and the table a batch. */
export const AN_AGE = 2 * DAY + HOUR;
export const ID_WITHIN = 365 * DAY;

// Each seed has only some of these. With all at once, the common faults would crowd out the rare paths.

/** The share of seeds that have each feature. */
const FEATURES = {
  lateness: 0.4,
  overlap: 0.2,
  retain: 0.2,
  calendar: 0.06,
  distinct: 0.3,
  aggregates: 0.2,
  ids: 0.25,
  fetch: 0.2,
  inquiries: 0.15,
  join: 0.22,
  twoStreams: 0.15,
  manyEvents: 0.4,
  wideKeys: 0.1,
  /** Batches of over a hundred events, tens of MB and thousands of rows. */
  large: 0.008,
  badEvents: 0.35,
  killers: 0.08,
  heavyEvents: 0.03,
  deploys: 0.25,
  redeliveries: 0.5,
  skips: 0.2,
  droppedHints: 0.3,
  reshards: 0.2,
  remakes: 0.1,
  trims: 0.1,
  awkwardStream: 0.3,
  halfVisible: 0.5,
  shortAnswers: 0.3,
  outages: 0.25,
  days: 0.25,
  verify: 0.15,
  snapshot: 0.15,
  aging: 0.15,
  skew: 0.2,
  smallPages: 0.6,
  smallFolds: 0.3,
  map: 0.35,
  /** A reader that lives long, and shares cuts. */
  server: 0.25,
  ambushes: 0.35,
  /** Kinesis refuses to list the shards, for a round at a time. */
  blindSweeps: 0.08,
  /** The run has a past, in which lanes have ended or retired. */
  past: 0.12,
  /** After the faults, traffic goes on while every generation takes longer than a sweep's interval. */
  slowFolds: 0.05,
  /** The run begins on an earlier release. */
  upgrade: 0.25,
  rollback: 0.25,
  /** After the faults, this starts at a watermark while a note waits or, with `raceToNote`, is being taken. */
  newLane: 0.02,
  wokenLane: 0.02,
  relistedLane: 0.02,
  lateRedrive: 0.02,
  lateGap: 0.02,
  raceToNote: 0.5,
  /** After the faults, a member comes late on one shard, and then on time on another. */
  lateMember: 0.2,
  /** After the faults, one worker is overtaken by another. */
  rivals: 0.03,
  /** Nearly every batch fails while no replay runs, so that a lane fills up with deferred ones. */
  jam: 0.005,
};

/** The same for variants of those, among the seeds that can have them. They have their own dice. */
const VARIANTS = {
  idWithTime: 0.55,
  /** Each deployment changes the form of the IDs. */
  idSwitch: 0.3,
  /** Most events have one of a few times, and so share a slice of IDs. */
  fewTimes: 0.4,
  /** An append to a slice's head lands a hundred times, so that a few batches fill it. */
  fullSlices: 0.3,
  /** What was lost or parked is sent again. */
  resends: 0.5,
  /** Each deployment has a `decode` that gives a record's events in another order. */
  newDecode: 0.3,
  where: 0.12,
  within: 0.4,
  /** Records wait in the stream for over half of its retention. */
  farBehind: 0.06,
  /** The retention is raised at the end of a pause, too late for what has expired, and is later cut again. */
  newRetention: 0.4,
};

/** The same for followers and totals, which have their own dice too. */
const CONSUMERS = {
  totals: 0.15,
  /** Hooks hang and kill as well as throw. All that follow need this. */
  hooks: 0.3,
  feed: 0.7,
  alerts: 0.7,
  /** Each follower's run is asked for over a queue, and has a process of its own. */
  followQueue: 0.6,
  /** Each deployment adds and drops hooks. */
  hookDeploys: 0.4,
  /** One hook fails at every call, for a round and the pause after it. */
  brokenHook: 0.4,
  /** The same after the faults, for days. */
  hookOutage: 0.2,
};

/** The same for history, which has its own dice too. */
const HISTORY = {
  /** All that follow need this. */
  history: 0.4,
  archive: 0.85,
  /** Metrics with `since` are deployed beside twins that were always there. */
  backfills: 0.8,
  /** One metric goes from version to version: with and without `since`, to other windows, out and back. */
  correction: 0.65,
  /** The latest of those deployments is rolled back, and made again. */
  secondThoughts: 0.25,
  /** Backfills have a state machine. Without it, the sweep works on them. */
  backfillMap: 0.65,
  /** For a round at a time the bucket is down, or its objects are missing or damaged. */
  bucketFaults: 0.3,
  /** The run has a past, so that a backfill must read the index, and lanes that have retired. */
  longPast: 0.3,
  discards: 0.35,
  erasures: 0.55,
  drops: 0.3,
  /** The code is fixed and parked events are redriven before the metrics change. */
  redrivenPast: 0.15,
  /** After the faults, a redrive overtakes a discard, and a commit an explanation. */
  overtakenDiscard: 0.15,
  overtakenExplain: 0.1,
  /** An erasure overtakes a backfill's step, the key's new events an erasure, and a drop a fold. */
  overtakenStep: 0.2,
  overtakenEraser: 0.15,
  overtakenFold: 0.25,
};

/** The same for `startAt`, which has its own dice too. */
const START = {
  startAt: 0.08,
  /** For a while, a deployment has another `startAt`, or none. */
  wrongStart: 0.3,
};

/** The same for deploys, which have their own dice too. */
const DEPLOYS = {
  /** A deploy is rolled back, because its switch failed or some time after it, and is made again. */
  rollbacks: 0.5,
  /** Code with a slip in it meets the check. After the faults it must be refused. */
  slips: 0.12,
  /** After the faults, other IDs are accepted, and then rolled back. */
  otherIds: 0.3,
  /** The archive is switched on only with the first `since`. */
  lateArchive: 0.2,
  /** A metric throws on some of the events from before it was deployed. */
  chokes: 0.3,
  /** The earlier release is the second, and not the first. */
  fromSecond: 0.6,
  /** History, erasures and an upgrade, whatever else was drawn. */
  allAtOnce: 0.1,
  /** The same for a history with windows that close. */
  billing: 0.1,
  /** After the faults, a switch overtakes a commit or another switch, and code comes with none. */
  overtakenDeploy: 0.08,
};

/** The same for the scenes in needles.ts, which have their own dice too. */
const NEEDLES = { halfDiscard: 0.05, erasedAtExpiry: 0.1, lateRestore: 0.05, snapshotAtUpgrade: 0.15 };

/** The same for what is on by default, which has its own dice too. */
const DEFAULTS = {
  /** Records come from the producer, which marks them, and sends some again when it gets no reply. */
  marks: 0.45,
  /** After the faults, a marked batch dies, and its twin comes after a reshard. */
  fallenMarks: 0.3,
  /** At the end, an event is redriven when the mark of its twin has been forgotten. */
  forgotten: 0.1,
  /** A commit holds only a few events, so that deliveries are divided, and batches leave a rest. */
  smallCommits: 0.15,
  /** A metric has the erased field in the second place of its key. */
  secondPart: 0.4,
  /** At the end, a backfill's lane retires while its worker is about to commit. */
  retiredStep: 0.1,
};

/** The same for the scenes in edges.ts, and for an outage of one key, which have their own dice too. */
const EDGES = { oldStream: 0.03, unseenSkip: 0.15, oldEvents: 0.3, keyOutage: 0.6 };

/** The same for what a billing job uses, which has its own dice too. */
const METERING = {
  /** A sink sends the corrected metric, or else the one with windows. */
  sinks: 0.4,
  /** A balance has an alert with `below`. */
  below: 0.2,
  /** The run starts just before the end of a day, which is added up a few rows at a time. */
  midnight: 0.3,
  /** After the faults, alerts and `onCommit` must hear of a commit with no sweep. */
  prompt: 0.2,
};

/** The same for voids, which have their own dice too. All but the first are the scenes in voiders.ts. */
const VOIDS = {
  voids: 0.4,
  rivalStep: 0.1,
  deployedStep: 0.1,
  closingStep: 0.15,
  voidedCopy: 0.15,
  erasedFirst: 0.2,
  resentAfter: 0.15,
  droppedAfter: 0.4,
};

/** The same for levels, which have their own dice too. */
const LEVELS = {
  /** A level is there from the start, or with `backfills` is added for the past, or both. */
  levels: 0.12,
  /** Its events are steps up and down. The readings of any other may have a `hold`. */
  steps: 0.3,
  hold: 0.6,
};

/** The same for the scenes in corrections.ts, which have their own dice too. */
const CORRECTIONS = {
  stoppedFill: 0.1,
  inheritedFill: 0.15,
  copiedTwice: 0.1,
  voidedUnsent: 0.3,
  lateAfterRollback: 0.2,
  voidedOmitted: 0.15,
  voidedAside: 0.15,
};

export const CORRECTED = [
  'stoppedFill',
  'copiedTwice',
  'voidedUnsent',
  'lateAfterRollback',
  'voidedOmitted',
  'voidedAside',
] as const;

export type Feature =
  | 'fromFirst'
  | keyof (typeof DEPLOYS &
      typeof NEEDLES &
      typeof CORRECTIONS &
      typeof DEFAULTS &
      typeof EDGES &
      typeof METERING &
      typeof VOIDS &
      typeof LEVELS &
      typeof FEATURES &
      typeof VARIANTS &
      typeof CONSUMERS &
      typeof HISTORY &
      typeof START);

export const NEWCOMERS = ['newLane', 'wokenLane', 'relistedLane', 'lateRedrive', 'lateGap'] as const;

export type Newcomer = (typeof NEWCOMERS)[number];

export const OVERTAKEN = [
  'overtakenDiscard',
  'overtakenExplain',
  'overtakenStep',
  'overtakenEraser',
  'overtakenFold',
] as const;

/** What can go wrong at a call to a port, and the share of seeds in which it does. */
const FAULTS = { kill: 0.6, stall: 0.6, freeze: 0.4, throttle: 0.4, blackout: 0.2, lostReply: 0.5, lateRequest: 0.3 };

export type Fault = keyof typeof FAULTS;

export interface Scenario {
  seed: number;
  has: Record<Feature | Fault, boolean>;
  faults: Fault[];
  /** The chance of a fault at one read. A write has three times as much. */
  faultRate: number;
  shards: number;
  /** Undefined leaves the table empty at the start, and so with the product's own number. */
  buckets: number | undefined;
  rounds: number;
  recordsPerRound: number;
  batchSize: number;
  lateness: number | undefined;
  freshness: number | undefined;
  /** How far a process's clock can be from the true time, either way. */
  skew: number;
  /** How far apart in time the halves of a pair can be. */
  within: number;
}

function draw<Name extends string>(dice: Dice, shares: Record<Name, number>): Record<Name, boolean> {
  const drawn = Object.entries<number>(shares).map(([name, share]) => [name, dice.chance(share)]);
  return Object.fromEntries(drawn);
}

export function scenarioOf(seed: number): Scenario {
  const dice = diceOf(seed * 4);
  const variantDice = diceOf(seed * 4 + 2 ** 30);
  const has = {
    ...draw(dice, { ...FEATURES, ...FAULTS }),
    ...draw(variantDice, VARIANTS),
    ...draw(diceOf(seed * 4 + 2 ** 30 + 1), CONSUMERS),
    ...draw(diceOf(seed * 4 + 2 ** 31), HISTORY),
    ...draw(diceOf(seed * 4 + 2 ** 31 + 3), START),
    ...draw(diceOf(seed * 4 + 3 * 2 ** 30), DEPLOYS),
    ...draw(diceOf(seed * 4 + 3 * 2 ** 30 + 1), NEEDLES),
    ...draw(diceOf(seed * 4 + 3 * 2 ** 30 + 2), DEFAULTS),
    ...draw(diceOf(seed * 4 + 3 * 2 ** 30 + 3), EDGES),
    ...draw(diceOf(seed * 4 + 2 ** 29), METERING),
    ...draw(diceOf(seed * 4 + 640 * 2 ** 22 + 1), VOIDS),
    ...draw(diceOf(seed * 4 + 457 * 2 ** 22 + 2), LEVELS),
    ...draw(diceOf(seed * 4 + 211 * 2 ** 22 + 1), CORRECTIONS),
    fromFirst: false,
  };
  if (has.allAtOnce) Object.assign(has, { history: true, erasures: true, upgrade: true });
  if (has.billing) Object.assign(has, { history: true, correction: true, lateness: true });
  has.startAt &&= !has.upgrade && !has.jam && !has.calendar;
  has.wrongStart &&= has.startAt;
  has.fromSecond &&= has.upgrade;
  has.fromFirst = has.upgrade && !has.fromSecond;
  has.history &&= !has.jam;
  has.correction &&= has.history;
  for (const variant of ['archive', 'discards', 'erasures', 'drops'] as const) has[variant] &&= has.history;
  has.backfills ||= !has.correction;
  for (const variant of [
    'backfills',
    'lateArchive',
    'secondThoughts',
    'backfillMap',
    'bucketFaults',
    'longPast',
    'redrivenPast',
  ] as const)
    has[variant] &&= has.archive;
  has.overtakenDiscard &&= has.discards;
  has.overtakenExplain &&= has.archive;
  has.overtakenStep &&= has.backfills && has.erasures;
  has.overtakenEraser &&= has.erasures;
  has.overtakenFold &&= has.drops;
  // A series that comes back after a drop is another, which the book cannot tell from the first.
  has.secondThoughts &&= !has.drops;
  has.rollbacks &&= !has.drops;
  has.lateArchive &&= !has.upgrade;
  has.chokes &&= has.backfills && !has.fromSecond;
  has.halfDiscard &&= has.discards;
  has.erasedAtExpiry &&= has.erasures && has.retain;
  has.lateRestore &&= has.erasures;
  has.snapshotAtUpgrade &&= has.fromFirst && has.ids && !has.trims;
  has.otherIds &&= has.ids && !has.join;
  has.past ||= has.longPast;
  has.badEvents ||= has.discards || has.redrivenPast;
  // Nothing can notice records that vanish early, unread, between a snapshot and its restore.
  has.trims &&= !has.snapshot;
  for (const scene of [...NEWCOMERS, 'lateMember'] as const) has[scene] &&= has.lateness && !has.calendar;
  has.lateMember &&= has.distinct;
  has.remakes ||= has.wokenLane || has.relistedLane;
  has.skips ||= has.lateGap;
  has.badEvents ||= has.lateRedrive;
  // A page for each of thousands of rows would only be slow.
  has.smallPages &&= !has.large;
  has.smallFolds &&= !has.large;
  has.large &&= !has.jam;
  for (const variant of ['idWithTime', 'idSwitch', 'resends', 'newDecode'] as const) has[variant] &&= has.ids;
  for (const variant of ['fewTimes', 'fullSlices'] as const) has[variant] &&= has.idWithTime || has.idSwitch;
  for (const variant of ['newDecode', 'where', 'within'] as const) has[variant] &&= !has.upgrade || has.fromSecond;
  // The search for a killer names it by its position.
  has.newDecode &&= has.manyEvents && !has.killers && !has.heavyEvents && !has.jam;
  has.within &&= has.join;
  has.newRetention &&= has.days && !has.upgrade;
  has.marks &&= !has.ids && !has.upgrade && !has.jam;
  for (const variant of ['fallenMarks', 'forgotten'] as const) has[variant] &&= has.marks;
  has.smallCommits &&= !has.large && !has.upgrade;
  has.retiredStep &&= has.backfills && has.backfillMap && !has.forgotten && !has.resends;
  has.secondPart &&= has.erasures && !has.upgrade;
  // Only a large commit comes in several calls.
  has.hooks ||= has.large;
  has.feed ||= !has.alerts;
  for (const variant of ['feed', 'alerts', 'followQueue', 'hookDeploys', 'brokenHook', 'hookOutage'] as const)
    has[variant] &&= has.hooks;
  has.sinks &&= has.lateness && !has.large;
  has.below &&= has.alerts && !has.upgrade && !has.large;
  has.midnight &&= has.lateness && !has.overlap && !has.calendar;
  has.totals ||= has.midnight;
  has.prompt &&= has.followQueue && !has.skew && !has.large;
  for (const variant of Object.keys(VOIDS) as Feature[]) has[variant] &&= has.archive && has.voids;
  has.closingStep &&= has.lateness && !has.calendar;
  has.voidedCopy &&= has.backfills;
  has.erasedFirst &&= has.erasures;
  has.droppedAfter &&= has.sinks && has.correction && has.drops;
  has.resentAfter &&= has.ids || has.marks;
  for (const scene of ['voidedUnsent', 'voidedOmitted', 'voidedAside'] as const) has[scene] &&= has.sinks && has.voids;
  has.lateAfterRollback &&= has.sinks;
  for (const scene of CORRECTED)
    has[scene] &&= has.correction && has.archive && has.lateness && !has.calendar && !has.drops && !has.hookDeploys;
  has.inheritedFill &&= has.fromSecond && has.backfills && has.voids && !has.secondThoughts && !has.snapshot;
  has.ambushes &&= !has.inheritedFill;
  has.levels &&= !has.large && (has.backfills || !has.upgrade);
  has.steps &&= has.levels;
  has.hold &&= has.levels && !has.steps;
  const rounds = dice.between(has.days ? 2 : 1, has.days ? 3 : 2);
  return {
    seed,
    has,
    faults: (Object.keys(FAULTS) as Fault[]).filter((fault) => has[fault]),
    faultRate: dice.spread(0.01, 0.12),
    shards: has.jam ? 1 : dice.pick(has.twoStreams ? [1, 1, 1, 2] : [1, 1, 2, 2, 3]),
    buckets: dice.chance(0.03) ? undefined : dice.pick([1, 1, 2]),
    rounds,
    recordsPerRound: Math.ceil((has.jam ? 15 : dice.spread(4, dice.chance(0.05) ? 50 : 16)) / rounds),
    batchSize: has.jam ? 1 : has.large ? 100 : dice.pick([1, 2, 3, 6]),
    lateness: has.lateness ? dice.pick([0, 5 * SECOND, MINUTE]) : undefined,
    freshness: dice.pick([undefined, undefined, 5 * SECOND, 20 * SECOND, 15 * MINUTE]),
    skew: has.skew ? dice.pick([200, 3 * SECOND, 25 * SECOND]) : 0,
    within: has.within ? variantDice.pick([2 * SECOND, 10 * SECOND, MINUTE]) : Number.POSITIVE_INFINITY,
  };
}
