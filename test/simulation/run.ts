import type { Path } from './paths.ts';
import { type Fault, type Feature, scenarioOf } from './scenario.ts';
import { play } from './story.ts';
import { createWorld, launch, type Violation } from './world.ts';

export interface Job {
  seed: number;
  runs: number;
  /** Only the seeds that draw all of these are run, and count as runs. */
  needs?: (Feature | Fault)[];
  /** It stops after this many. */
  mostFailures: number;
  trace?: boolean;
}

export interface Result {
  runs: number;
  calls: number;
  /** In how many runs each path was reached. */
  paths: Partial<Record<Path, number>>;
  failures: (Violation & { seed: number })[];
}

async function runSeed(seed: number, trace: boolean, result: Result): Promise<void> {
  let end: (violation?: Violation) => void = () => {};
  const ended = new Promise<Violation | undefined>((resolve) => {
    end = resolve;
  });
  const world = createWorld(scenarioOf(seed), end);
  if (trace) {
    const { has, ...sizes } = world.scenario;
    console.log(JSON.stringify({ ...sizes, has: Object.keys(has).filter((name) => has[name as Feature]) }));
    world.trace = (line) => console.log(`${world.clock.now()} ${line}`);
  }
  // On Lambda, a rejection that nothing handles ends the process.
  const onUnhandled = (error: unknown) => world.fail('Crash', `unhandled: ${(error as Error)?.stack}`);
  process.on('unhandledRejection', onUnhandled);
  launch(world, () => play(world).then(() => end()));
  const violation = await world.clock.run(ended).catch((error): Violation => ({ rule: 'Ends', detail: error.message }));
  await new Promise(setImmediate);
  process.off('unhandledRejection', onUnhandled);

  result.runs++;
  result.calls += world.calls;
  for (const path of world.reached) result.paths[path] = (result.paths[path] ?? 0) + 1;
  if (violation) result.failures.push({ seed, ...violation });
}

export async function runJob({ seed, runs, needs = [], mostFailures, trace = false }: Job): Promise<Result> {
  const result: Result = { runs: 0, calls: 0, paths: {}, failures: [] };
  for (let next = seed; result.runs < runs && result.failures.length < mostFailures; next++) {
    const { has } = scenarioOf(next);
    if (needs.every((need) => has[need])) await runSeed(next, trace, result);
  }
  return result;
}
