// The examples of earlier releases, unchanged, as a user's project that has installed this one.
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { releaseSource } from '../../scripts/releases.ts';
import { ROOT } from '../e2e/harness.ts';
import { scratchFolder, succeed } from '../e2e/package.ts';

const packed = scratchFolder();

beforeAll(async () => {
  const tarball = await succeed('npm', ['pack', '--silent', '--pack-destination', packed], {});
  await succeed('tar', ['-xf', tarball.trim()], { cwd: packed });
  symlinkSync(join(ROOT, 'node_modules'), join(packed, 'node_modules'));
});

describe.each([
  [1, 6],
  [2, 23],
])('the examples of %i.0.0', (release, tests) => {
  const cwd = scratchFolder();
  const tool = (name, args, env = {}) => succeed(join(ROOT, 'node_modules/.bin', name), args, { cwd, env });
  const files = (ending) => readdirSync(cwd, { recursive: true }).filter((path) => ending.test(path));
  let apps;

  beforeAll(() => {
    const source = releaseSource(release);
    for (const name of ['examples', 'package-lock.json'])
      cpSync(join(source, name), join(cwd, name), { recursive: true });
    // The demo's runner and the deployed tests import their release's internals, which no user's program can.
    for (const path of files(/\.ts$/))
      if (readFileSync(join(cwd, path), 'utf8').includes("from '../../")) rmSync(join(cwd, path));
    apps = files(/\/app\.ts$/);
    const { paths: _, ...compilerOptions } = JSON.parse(readFileSync(join(source, 'tsconfig.json'))).compilerOptions;
    const exclude = ['**/*.test.ts'];
    writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['examples'], exclude }));
    writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
    mkdirSync(join(cwd, 'node_modules'));
    for (const name of readdirSync(join(ROOT, 'node_modules')).filter((name) => !name.startsWith('.vite')))
      symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
    symlinkSync(join(packed, 'package'), join(cwd, 'node_modules/shardtally'));
  });

  it('compile', async () => {
    expect(await tool('tsc', ['--noEmit', '--listFiles'])).toContain('package/dist/lib/cdk/index.d.ts');
  });

  it('pass their tests', async () => {
    const report = await tool('vitest', ['run', '--maxWorkers=1', '--testTimeout=60000', '--reporter=json']);
    expect(JSON.parse(report)).toMatchObject({ numPassedTests: tests });
  });

  it('synthesize their apps', async () => {
    expect(apps.length).toBeGreaterThan(4);
    for (const app of apps) {
      const CDK_OUTDIR = join(cwd, 'out', app);
      await tool('tsx', [app], { CDK_OUTDIR });
      const template = readdirSync(CDK_OUTDIR).find((name) => name.endsWith('.template.json'));
      expect(readFileSync(join(CDK_OUTDIR, template), 'utf8')).toContain('DeployFunction');
    }
  });
});
