import { PATHS, type Path } from './paths.ts';
import type { Result } from './run.ts';
import { withRunners } from './runner.ts';

export interface Campaign {
  seed: number;
  runs: number;
  jobs?: number;
  mostFailures?: number;
  trace?: boolean;
  onProgress?: (soFar: Result) => void;
}

const RUNS_PER_JOB = 20;

export const repeatCommand = (seed: number) => `npm run sim -- --runs 1 --seed ${seed}`;

/** Runs the seeds from `seed` on. */
export function runCampaign({ seed, runs, jobs = 1, mostFailures = 1, trace, onProgress }: Campaign): Promise<Result> {
  const total: Result = { runs: 0, calls: 0, paths: {}, failures: [] };
  let given = 0;
  return withRunners(jobs, async (runners) => {
    const work = runners.map(async (run) => {
      while (given < runs && total.failures.length < mostFailures) {
        const job = { seed: seed + given, runs: Math.min(RUNS_PER_JOB, runs - given), mostFailures, trace };
        given += job.runs;
        const result = await run(job);
        total.runs += result.runs;
        total.calls += result.calls;
        total.failures.push(...result.failures);
        for (const [path, count] of Object.entries(result.paths) as [Path, number][]) {
          total.paths[path] = (total.paths[path] ?? 0) + count;
        }
        onProgress?.(total);
      }
    });
    await Promise.all(work);
    return total;
  });
}

/** The paths that so many runs should have reached, and did not. */
export function missedPaths({ runs, paths }: Pick<Result, 'runs' | 'paths'>): Path[] {
  return (Object.keys(PATHS) as Path[]).filter((path) => runs >= PATHS[path] && !paths[path]);
}
