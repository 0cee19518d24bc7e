import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const tests = (kind: string) => [`test/**/*${kind}.test.ts`, `examples/**/*${kind}.test.ts`];

const withoutData = process.env.SHARDTALLY_DATA ? [] : ['**/*.data.test.ts', '**/*.data.*.test.ts'];
const globalSetup = 'test/e2e/endpoint.ts';

const deployed = (name: string, include: string[], testTimeout: number) => ({
  name,
  include,
  exclude: withoutData,
  globalSetup,
  testTimeout,
});

const long = ['.soak', '.slow', '.data'].flatMap(tests);
const notUnit = [...withoutData, ...['.e2e', '.localstack'].flatMap(tests), ...long];

// Loading the CDK and the SDK takes longer than most files' tests, so files share a process.
const sharing = { isolate: false, setupFiles: ['test/afresh.ts'] };

// These cannot: a mock would outlive its file, and the benchmark's chart library changes Set's prototype.
const alone = ['test', 'examples']
  .flatMap((folder) => readdirSync(here(folder), { recursive: true }).map((path) => `${folder}/${path}`))
  .filter((path) => path.endsWith('.test.ts') && readFileSync(here(path), 'utf8').includes('vi.mock('))
  .concat('test/bench/smoke.test.ts');

const SOAKS_ON_LOCALSTACK = ['drill', 'fold', 'history', 'deploys/refusals']
  .map((name) => `test/e2e/${name}.soak.test.ts`)
  .concat('test/examples/eventbridge.soak.test.ts');

const PROJECTS: Record<string, object[]> = {
  test: [
    { name: 'unit', include: tests(''), exclude: [...notUnit, ...alone], ...sharing },
    { name: 'alone', include: alone, exclude: notUnit },
    { ...deployed('e2e', tests('.e2e'), 240_000), ...sharing },
  ],
  soak: [deployed('soak', long, 1_800_000)],
  localstack: [
    deployed('localstack', [...['.e2e', '.slow', '.localstack'].flatMap(tests), ...SOAKS_ON_LOCALSTACK], 1_800_000),
  ],
};

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^shardtally$/, replacement: here('lib/index.ts') },
      { find: /^shardtally\/(cdk|testing)$/, replacement: here('lib/$1/index.ts') },
    ],
  },
  test: {
    setupFiles: ['test/offline.ts'],
    // The command line imports each pipeline as a bundle, which Vite would take a second to transform.
    server: { deps: { external: [/\/shardtally-\w+\/pipeline\.mjs$/] } },
    // esbuild is written in Go, and spends a third of its time on a function's bundle collecting garbage.
    env: { GOGC: '800' },
    testTimeout: 120_000,
    hookTimeout: 240_000,
    // Installs, browsers and deployed tests often wait, so it takes three workers to keep two cores busy.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    // A project that inherited the number above would ignore --maxWorkers.
    projects: PROJECTS[mode]?.map((test) => ({ extends: true as const, test: { ...test, maxWorkers: 0 } })),
  },
}));
