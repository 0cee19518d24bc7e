import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const tests = (kind: string) => [`test/**/*${kind}.test.ts`, `examples/**/*${kind}.test.ts`];

const withoutData = process.env.SHARDTALLY_DATA ? [] : ['**/*.data.test.ts', '**/*.data.*.test.ts'];
const globalSetup = 'test/e2e/endpoint.ts';

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^shardtally$/, replacement: here('lib/index.ts') },
      { find: /^shardtally\/(cdk|testing)$/, replacement: here('lib/$1/index.ts') },
    ],
  },
  test: {
    setupFiles: ['test/offline.ts'],
    testTimeout: 120_000,
    hookTimeout: 240_000,
    // Deployed tests mostly wait, so even two cores keep two workers busy.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: (mode === 'soak'
      ? [{ name: 'soak', include: tests('.soak'), exclude: withoutData, globalSetup, testTimeout: 1_800_000 }]
      : [
          { name: 'unit', include: tests(''), exclude: [...withoutData, ...tests('.e2e'), ...tests('.soak')] },
          { name: 'e2e', include: tests('.e2e'), exclude: withoutData, globalSetup, testTimeout: 240_000 },
        ]
    ).map((test) => ({ extends: true as const, test })),
  },
}));
