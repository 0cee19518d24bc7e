import { type ChildProcess, fork } from 'node:child_process';
import { functionsNode } from '../../scripts/lambda-node.ts';
import type { Patch } from './loader.ts';
import { oldReleases } from './old-releases.ts';
import type { Job, Result } from './run.ts';

export type Order = Job & { patches?: Patch[] };

/** A process, which takes one order at a time. */
export type Runner = (order: Order) => Promise<Result>;

// A run's garbage dies young, so a larger young generation saves most of the collector's time.
const execArgv = ['--import', 'tsx', '--max-semi-space-size=64', '--min-semi-space-size=32'];

export async function withRunners<T>(count: number, use: (runners: [Runner, ...Runner[]]) => Promise<T>): Promise<T> {
  // Checked out here, or every process would do it at once.
  oldReleases();
  const children = new Set<ChildProcess>();
  const start = (): Runner => {
    let child: ChildProcess | undefined;
    return (order) =>
      new Promise((resolve, reject) => {
        if (!child?.connected)
          child = fork(new URL('worker.ts', import.meta.url), { execArgv, execPath: functionsNode() });
        children.add(child.removeAllListeners('exit'));
        child.once('message', ({ result, error }: { result: Result; error?: string }) =>
          error ? reject(new Error(error)) : resolve(result),
        );
        child.once('exit', (code) => reject(new Error(`the runs from seed ${order.seed} on exited with ${code}`)));
        child.send(order);
      });
  };
  try {
    return await use([start(), ...Array.from({ length: count - 1 }, start)]);
  } finally {
    for (const child of children) child.removeAllListeners('exit').kill();
  }
}
