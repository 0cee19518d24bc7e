import { TransientError } from '../../lib/define/errors.ts';
import type { Ports } from '../../lib/engine/ports/ports.ts';
import { isRefusal } from './book.ts';
import type { Discarding } from './discards.ts';
import type { Erasing } from './erasures.ts';
import type { Hook } from './hooks.ts';
import { portsFor } from './ports.ts';
import type { Release } from './release.ts';
import { type Fault, MINUTE, SECOND } from './scenario.ts';
import type { Site } from './site.ts';
import type { Voiding } from './voids.ts';
import { later } from './world.ts';

export type Role =
  | 'ingest'
  | 'replay'
  | 'sweep'
  | 'fold'
  | 'follow'
  | 'backfill'
  | 'deploy'
  | 'explain'
  | 'discard'
  | 'erase'
  | 'drop'
  | 'void'
  | 'reply'
  | 'reader'
  | 'redrive'
  | 'verify'
  | 'snapshot'
  | 'restore';

/** Why an invocation gave its caller no result. */
export type Mishap = 'killer' | 'chance' | 'timeout' | 'threw';

export type Outcome<T> = { value: T } | { mishap: Mishap; error?: unknown };

/** A Lambda container, or an operator's command. */
export interface Process {
  site: Site;
  role: Role;
  release: Release;
  /** Of the code that it has. */
  version: number;
  /** It is a check, and may write nothing. */
  checking?: boolean;
  name: string;
  invokedAt: number;
  ports: Ports;
  /** Those that its code has. */
  hooks: Hook[];
  dead: boolean;
  /** Its caller has given up on it, and it runs on all the same. */
  zombie: boolean;
  /** While it is frozen, what it waits for. */
  thaw?: Promise<void>;
  /** Calls that will still be refused, one after the other. */
  refusals: number;
  /** Milliseconds that its slowest calls take. */
  latency: number;
  /** The ID of the batch that it plays, and the heavy events that it holds. */
  batch: string;
  load: number;
  /** What an operator's command is to remove. */
  discarding?: Discarding;
  erasing?: Erasing;
  voiding?: Voiding;
  kill(cause: Mishap): void;
  abandon?: (cause: Mishap) => void;
}

/** Far more than any run that ends has made. */
const MOST_CALLS = 100_000;

const MOST_FAULTY_TRIES = 20;

/** By name, since each release has its own classes. */
const UNAVAILABLE = ['UnavailableError', 'CutLostError'];

export const forever = <T>() => new Promise<T>(() => {});

export function spawn(site: Site, role: Role, release: Release, version = site.version): Process {
  const process = {
    site,
    role,
    release,
    version,
    name: `${site.name} ${release.format < 3 ? 'old ' : ''}${role}${site.spawned++}`,
    invokedAt: 0,
    hooks: [] as Hook[],
    dead: false,
    zombie: false,
    refusals: 0,
    // A sweep that crawls meets the other functions between every two of its steps.
    latency: site.world.dice.pick(
      ['sweep', 'fold', 'follow', 'backfill'].includes(role) ? [5, 20, 300, 6 * SECOND] : [5, 20, 20, 300],
    ),
    batch: '',
    load: 0,
    kill(cause) {
      site.world.trace?.(`${process.name} dies`);
      process.dead = true;
      process.abandon?.(cause);
    },
  } as Process;
  process.ports = portsFor(process);
  return process;
}

/** Settles when the work does, or when its process dies or times out. */
export function invoke<T>(process: Process, work: () => Promise<T>): Promise<Outcome<T>> {
  const { world } = process.site;
  process.load = 0;
  process.invokedAt = world.clock.now();
  return new Promise((resolve) => {
    process.abandon = (mishap) => resolve({ mishap });
    work().then(
      (value) => resolve({ value }),
      (error) => {
        world.trace?.(`${process.name} threw ${error}`);
        // A restore that wakes after another has finished must refuse to go on.
        const refused = process.role === 'restore' && process.zombie && error?.name === 'UsageError';
        if (!refused && !isRefusal(process, String(error)) && !UNAVAILABLE.includes(error?.name))
          world.fail('Crash', `${process.name} threw ${error?.stack}`);
        resolve({ mishap: 'threw', error });
      },
    );
  });
}

/** A stall ends by itself. A freeze lasts until the story wakes it, which can be days later. */
function suspend(process: Process, fault: 'stall' | 'freeze'): void {
  const { world } = process.site;
  if (process.thaw) return;
  world.trace?.(`${process.name}: ${fault}`);
  const since = world.clock.now();
  const thaw = new Promise<void>((wake) => {
    if (fault === 'freeze') world.sleepers.push(wake);
    else later(world, world.dice.spread(100, 5 * MINUTE), wake);
  }).then(() => {
    process.thaw = undefined;
    if (world.clock.now() - since > 24 * 60 * MINUTE) world.reached.add('a process woke days later');
  });
  process.thaw = thaw;
  later(world, world.dice.spread(SECOND, MINUTE), () => {
    if (process.thaw !== thaw) return;
    process.zombie = true;
    process.abandon?.('timeout');
  });
}

export async function sleep(process: Process, ms: number): Promise<void> {
  await process.site.world.clock.sleep(ms);
  if (process.thaw) await process.thaw;
  if (process.dead) await forever();
}

function faultAt({ role, site: { world, failedTries = 0 } }: Process, writes: boolean): Fault | undefined {
  // These are tried until they end, and each try makes all of its calls anew. Under the most faults only one switch
  // in thousands would end, and no restore of a thousand items, so the tries would use up the run's calls.
  if ((role === 'deploy' || role === 'restore') && failedTries >= MOST_FAULTY_TRIES) return undefined;
  const { faults, faultRate } = world.scenario;
  const strikes = world.stormy && faults.length > 0 && world.dice.chance(faultRate * (writes ? 3 : 1));
  return strikes ? world.dice.pick(faults) : undefined;
}

/** One request to a service. Every other task can run before it lands, and any fault can strike on either side of it. */
export async function call<T>(process: Process, writes: boolean, label: () => string, request: () => Promise<T>) {
  const { world } = process.site;
  const { dice, clock } = world;
  const { release } = process;
  if (process.dead) return forever<T>();
  if (++world.calls > MOST_CALLS) world.fail('Ends', `${MOST_CALLS} calls were made, the last by ${process.name}`);
  const fault = faultAt(process, writes);
  const before = fault !== undefined && dice.chance(0.5);
  if (before && (fault === 'stall' || fault === 'freeze')) suspend(process, fault);
  await clock.sleep(dice.between(1, world.stormy ? process.latency : 20));
  if (process.thaw) await process.thaw;
  if (before && fault === 'kill') process.kill('chance');
  // A request that was on its way when its sender died may still land.
  if (process.dead && (before || dice.chance(0.5))) return forever<T>();

  if (fault === 'blackout' && dice.chance(0.3)) process.refusals = dice.between(8, 20);
  if (fault === 'throttle' || (world.stormy && process.refusals-- > 0)) {
    world.trace?.(`${process.name} ${label()}: refused`);
    throw new release.TransientError('throttled or cancelled');
  }
  if (fault === 'lateRequest') {
    later(world, dice.spread(10, 20 * SECOND), async () => {
      world.trace?.(`${process.name} ${label()}: lands late`);
      await request().catch(() => undefined);
    });
    throw new release.TransientError('timed out');
  }

  let result: T;
  try {
    result = await request();
  } catch (error) {
    world.trace?.(`${process.name} ${label()}: ${error}`);
    if (!(error instanceof TransientError)) world.fail('Limits', `${process.name} ${label()}: ${error}`);
    else if (error.message.startsWith('TransactionConflict')) world.reached.add('a write met a transaction');
    throw new release.TransientError((error as Error).message);
  }
  world.trace?.(`${process.name} ${label()} -> ${JSON.stringify(result, (k, v) => (k === 'bytes' ? undefined : v))}`);
  if (!before && (fault === 'stall' || fault === 'freeze')) suspend(process, fault);
  if (process.thaw) await process.thaw;
  if (fault === 'kill') process.kill('chance');
  if (process.dead) return forever<T>();
  if (fault === 'lostReply') throw new release.TransientError('the reply was lost');
  return result;
}
