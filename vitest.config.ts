import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^shardtally$/, replacement: here('lib/index.ts') },
      { find: /^shardtally\/(cdk|testing)$/, replacement: here('lib/$1/index.ts') },
    ],
  },
  test: {
    include: ['test/**/*.test.ts', 'examples/**/*.test.ts'],
    setupFiles: ['test/offline.ts'],
    testTimeout: 120_000,
    hookTimeout: 240_000,
  },
});
