import type { FoldTuning } from '../../lib/engine/fold/work.ts';
import type { Health } from '../../lib/engine/ports/report.ts';
import type { Key } from '../../lib/engine/ports/store.ts';
import type { ReplayState } from '../../lib/engine/process/replay/replay.ts';
import type { Runtime } from '../../lib/engine/process/runtime.ts';
import type { Reader } from '../../lib/engine/read/reader.ts';
import { MemoryFolds } from '../../lib/hosts/memory/folds.ts';
import { MemoryReplays } from '../../lib/hosts/memory/replays.ts';
import { MemoryStore } from '../../lib/hosts/memory/store.ts';
import { MemoryQueue } from '../harness/queue.ts';
import { type Book, createBook, idOf } from './book.ts';
import { pipelineFor } from './definition.ts';
import { deliverRequest, startFold, tuningFor } from './folds.ts';
import type { Poller } from './mapping.ts';
import { invoke, type Outcome, type Process, spawn } from './process.ts';
import { CURRENT, FIRST, type Release } from './release.ts';
import { later, type World } from './world.ts';

type FunctionName = 'ingest' | 'replay' | 'sweep' | 'fold' | 'follow' | 'backfill';

interface Container {
  process: Process;
  runtime: Runtime;
}

/** One deployment: a table, state machines, queues and functions. A restore makes a second on the same streams. */
export interface Site {
  name: string;
  world: World;
  store: MemoryStore;
  book: Book;
  /** What a new container runs. */
  release: Release;
  version: number;
  /** Whether its deploys are of this release, whether one of those has ended, and the one that is under way. */
  upgraded: boolean;
  isDeployed?: boolean;
  rolling?: Promise<void>;
  /** Switches or restores in a row that have not got to their end. */
  failedTries?: number;
  startAt: number | undefined;
  folds: MemoryFolds;
  /** In place of those that are drawn: the fold's sizes, and how long its executions take to start. */
  tuning?: Partial<FoldTuning>;
  foldDelay?: number;
  server?: { process: Process; reader: Reader };
  replays: MemoryReplays<ReplayState>;
  failures: MemoryQueue;
  pollers: Map<string, Poller>;
  warm: Record<FunctionName, Container[]>;
  spawned: number;
  executions: number;
  /** Whether each execution of the backfills' state machine is still running. */
  backfills: Map<string, boolean>;
  /** The followers whose runs are in the queue or under way. */
  runs: string[];
  /** Whether it may have a gap that no on-failure message will name. */
  silentGaps: boolean;
  onHalfVisible?: () => void;
  onPageWritten?: () => void;
  /** Happens once, in a transaction that has all of `kinds`, when it shows those of `shown` and perhaps no others. */
  midway?: { kinds: string[]; shown: string[]; act(): Promise<unknown> };
  /** Makes much happen in a short time. */
  stir?: () => Promise<void>;
  /** For a scene: it may hold up a write on its way to the table, or a read on its way back. */
  intercept?: (process: Process, writes: boolean, key: Key) => Promise<void> | undefined;
}

function coldStart(site: Site, name: FunctionName): Container {
  const { dice } = site.world;
  const { release } = site;
  const process = spawn(site, name, release);
  const runtime = release.createRuntime(pipelineFor(process), process.ports);
  // In the first release, a commit's own process folds it into the cells, if its policy says so.
  const policy = release === FIRST && dice.pick([undefined, () => true, () => false, () => dice.chance(0.5)]);
  return { process, runtime: policy ? Object.assign(runtime, { policy }) : runtime };
}

/** Invokes a function in any of its warm containers, which can hold stale caches and old code, or in a new one. */
export async function invokeFunction<T>(
  site: Site,
  name: FunctionName,
  work: (runtime: Runtime, process: Process) => Promise<T>,
): Promise<Outcome<T>> {
  const { world } = site;
  const { dice, stormy } = world;
  const pool = site.warm[name];
  const [warm] = stormy && dice.chance(0.1) ? [] : pool.splice(dice.between(0, pool.length - 1), 1);
  const current =
    warm?.process.version === site.version &&
    warm.process.release === site.release &&
    warm.process.ports.startAt === site.startAt;
  // A process can be frozen still when the faults have ended, and nothing would then time its call out.
  const frozen = !stormy && warm?.process.thaw;
  const usable = warm && !warm.process.dead && !frozen && (current || (stormy && dice.chance(0.5)));
  const container = usable ? warm : coldStart(site, name);
  const { process, runtime } = container;
  const folds = name === 'sweep' || name === 'fold';
  const outcome = await invoke(process, () =>
    work(Object.assign(runtime, folds && { tuning: tuningFor(site) }), process),
  );
  if (!process.dead && !process.zombie) pool.push(container);
  return outcome;
}

async function execute(site: Site, name: string): Promise<void> {
  const { world, book } = site;
  const succeeded = await site.replays.run(name, async (input) => {
    if (world.down.replays) throw new Error('the function cannot be invoked');
    const batch = idOf(input.state.manifest);
    const outcome = await invokeFunction(site, 'replay', (runtime, process) => {
      process.batch = batch;
      return process.release.replay(runtime, input);
    });
    if ('value' in outcome) return outcome.value;
    if (outcome.mishap !== 'killer') book.unlucky.add(batch);
    throw new Error(outcome.mishap);
  });
  if (!succeeded) world.reached.add('an execution failed');
  site.executions--;
}

export function createSite(world: World, name: string, release: Release): Site {
  const { clock, dice, scenario } = world;
  const { seed, has } = scenario;
  const store = new MemoryStore({ name, seed, pageBytes: has.shortAnswers ? dice.pick([2000, 10_000]) : undefined });
  const site: Site = {
    name,
    world,
    store,
    book: createBook(world, store),
    release,
    version: world.version,
    upgraded: release === CURRENT,
    startAt: world.startAt,
    folds: new MemoryFolds(clock),
    replays: new MemoryReplays(clock),
    failures: new MemoryQueue({ clock, seed, reorder: true, duplicate: 0.1 }),
    pollers: new Map(),
    warm: { ingest: [], replay: [], sweep: [], fold: [], follow: [], backfill: [] },
    spawned: 0,
    executions: 0,
    backfills: new Map(),
    runs: [],
    silentGaps: false,
  };
  site.replays.onStart = (execution) => {
    site.executions++;
    later(world, dice.spread(5, dice.chance(0.3) ? 200_000 : 1000), () => execute(site, execution));
  };
  site.folds.onRequest = (delay) => deliverRequest(site, delay);
  site.folds.onStart = (execution) => startFold(site, execution);
  return site;
}

/** Sweeps. Undefined if that did not get to its end. */
export async function healthOf(site: Site): Promise<Health | undefined> {
  const outcome = await invokeFunction(site, 'sweep', (runtime, { release }) => release.sweep(runtime));
  return 'value' in outcome ? outcome.value : undefined;
}

/** Whether every step of the sweep went through. */
export async function sweepOnce(site: Site): Promise<boolean> {
  return (await healthOf(site))?.postponed === 0;
}
