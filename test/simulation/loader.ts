// Loads the simulation with patches. Each file is compiled once, so a process that has tried one mistake is warm for the next.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';
import { buildSync, transformSync } from 'esbuild';
import { LRUCache } from 'lru-cache';
import { oldReleases } from './old-releases.ts';
import type { Job, Result } from './run.ts';

/** Replaces text that a file of the product holds exactly once. */
export interface Patch {
  file: string;
  from: string;
  to: string;
}

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const fromNode = createRequire(import.meta.url);

/** No selector of the simulation loops, and a real timeout takes a thread for each call. */
const NO_TIMEOUTS = {
  createContext: () => ({}),
  Script: class {
    runInContext = (context: { work(): unknown }) => context.work();
  },
};

/** Line breaks and indentation do not count, so that reformatting breaks no patch. */
function patched(text: string, { file, from, to }: Patch): string {
  const words = from.trim().split(/\s+/);
  const parts = text.split(new RegExp(words.map((word) => word.replace(/\W/g, '\\$&')).join('\\s+')));
  if (parts.length !== 2) throw new Error(`${file} has ${parts.length - 1} places for the patch of: ${from}`);
  return parts.join(to);
}

/** By file and text. */
const compiled = new LRUCache<string, ReturnType<typeof compileFunction>>({
  max: 2000,
  memoMethod(key) {
    const [filename = '', text = ''] = key.split('\0');
    const { code } = transformSync(text, { loader: 'ts', format: 'cjs', supported: { 'dynamic-import': false } });
    return compileFunction(code, ['module', 'require'], { filename });
  },
});

function createLoader(textOf: (path: string) => string, provided: Record<string, unknown>) {
  const modules = new Map<string, { exports: unknown }>();
  return function load(path: string): unknown {
    if (!modules.has(path)) {
      const module = { exports: {} };
      modules.set(path, module);
      const require = (name: string) =>
        name.startsWith('.') ? load(resolve(dirname(path), name)) : (provided[name] ?? fromNode(name));
      compiled.memo(`${path}\0${textOf(path)}`)(module, require);
    }
    return modules.get(path)?.exports;
  };
}

const read = (path: string) => readFileSync(path, 'utf8');
const provided: Record<string, unknown> = { 'node:vm': NO_TIMEOUTS };
for (const { name, entry, text } of oldReleases())
  provided[name] = createLoader((path) => (path === entry ? text : read(path)), provided)(entry);

export function loadSimulation(patches: Patch[]): (job: Job) => Promise<Result> {
  const unapplied = new Set(patches);
  const textOf = (path: string) =>
    patches.filter((one) => join(ROOT, one.file) === path && unapplied.delete(one)).reduce(patched, read(path));
  const { runJob } = createLoader(textOf, provided)(join(ROOT, 'test/simulation/run.ts')) as typeof import('./run.ts');
  for (const { file } of unapplied) throw new Error(`${file} is not part of the simulation, and cannot be patched`);
  return runJob;
}

/** The sound simulation as one file. It takes a third less time, but its stacks name no source. */
export function bundleSimulation(): (job: Job) => Promise<Result> {
  const entry = join(ROOT, 'test/simulation/run.ts');
  const { outputFiles } = buildSync({
    entryPoints: [entry],
    bundle: true,
    packages: 'external',
    format: 'esm',
    write: false,
  });
  return (createLoader(() => outputFiles[0]?.text ?? '', provided)(entry) as typeof import('./run.ts')).runJob;
}
