import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const WINGS = {
  define: ['limits', 'records', 'aggregates', 'pipeline'],
  engine: [
    'ports',
    'storage',
    'log',
    'state',
    'archive',
    'process',
    'fold',
    'read',
    'upgrade',
    'jobs',
    'deploy',
    'follow',
    'operate',
  ],
  hosts: ['aws', 'memory', 'local', 'cdk'],
  clients: ['producer', 'api', 'portal'],
  tools: ['terminal', 'files', 'view', 'cli'],
};
const LAYERS = Object.values(WINGS).flat();
/** The package's entry points, which only export. */
const ENTRIES = ['cdk', 'testing'];
const WITHOUT_AWS = [...WINGS.define, ...WINGS.engine, 'api', 'portal', 'memory', 'local', 'terminal', 'files', 'view'];

// A bundler would miss the imports of types, which count too.
const IMPORT = /^(?:import|export)\s(?:[^;'`=]*?\sfrom\s+)?'([^']+)'|(?<!['`"].*)\bimport\('([^']+)'\)/gm;

const imports = ['lib', 'functions']
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, String(name))))
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    // Without template literals, in which `init` keeps the code that it writes.
    [
      ...readFileSync(join(ROOT, file), 'utf8')
        .replace(/`(?:\\.|[^`\\])*`/gs, "''")
        .matchAll(IMPORT),
    ].map((match) => {
      const specifier = match[1] ?? match[2];
      const local = specifier.startsWith('.');
      return { file, local, target: local ? relative(ROOT, join(ROOT, dirname(file), specifier)) : specifier };
    }),
  );

const layerOf = (path: string) => (path.startsWith('lib/') ? path.split('/')[2] : path);
/** A file that lies in a wing itself comes before that wing's folders. The entry points and the handlers come last. */
function rankOf(path: string) {
  const [top, wing] = path.split('/');
  if (top !== 'lib' || !WINGS[wing]) return Infinity;
  return layerOf(path).endsWith('.ts') ? LAYERS.indexOf(WINGS[wing][0]) - 0.5 : LAYERS.indexOf(layerOf(path));
}
const listed = (found: typeof imports) => found.map(({ file, target }) => `${file} imports ${target}`);

describe('the folders of lib/', () => {
  it('are the ones in the list, and imports are found in each', () => {
    const folders = readdirSync(join(ROOT, 'lib')).filter((name) => !name.endsWith('.ts'));
    expect(folders.sort()).toEqual([...Object.keys(WINGS), ...ENTRIES].sort());
    for (const [wing, layers] of Object.entries(WINGS)) {
      const inside = readdirSync(join(ROOT, 'lib', wing)).filter((name) => !name.endsWith('.ts'));
      expect(inside.sort()).toEqual([...layers].sort());
    }
    expect(imports.map(({ file }) => layerOf(file))).toEqual(expect.arrayContaining(LAYERS));
  });

  it('import only from the folders above them', () => {
    expect(listed(imports.filter(({ file, local, target }) => local && rankOf(target) > rankOf(file)))).toEqual([]);
  });

  it('have no circle of imports', () => {
    // Whatever is left once the files that import nothing have been taken away, again and again.
    let left = imports.filter(({ local }) => local);
    for (let before = Infinity; left.length < before; ) {
      before = left.length;
      const [importing, imported] = ['file', 'target'].map((end) => new Set(left.map((one) => one[end])));
      left = left.filter(({ file, target }) => importing.has(target) && imported.has(file));
    }
    expect(listed(left)).toEqual([]);
  });

  it('reach the earlier formats only from a deploy, the list of jobs and a restore', () => {
    const outside = imports.filter(({ file, target }) => layerOf(target) === 'upgrade' && layerOf(file) !== 'upgrade');
    expect([...new Set(outside.map(({ file }) => file.slice('lib/engine/'.length)))].sort()).toEqual([
      'deploy/check.ts',
      'deploy/switch.ts',
      'jobs/list.ts',
      'operate/snapshot/restore.ts',
    ]);
  });

  it('reach the AWS SDK only through lib/hosts/aws, if they run in memory', () => {
    const leaks = imports.filter(
      ({ file, target }) => WITHOUT_AWS.includes(layerOf(file)) && /^(@aws-|@smithy\/|lib\/hosts\/aws\/)/.test(target),
    );
    expect(listed(leaks)).toEqual([]);
  });

  it('keep the CDK, which users need not install, inside lib/hosts/cdk', () => {
    const withCdk = new Set(
      imports.filter(({ target }) => /^(aws-cdk-lib|constructs)/.test(target)).map((i) => i.file),
    );
    const leaks = imports.filter(
      ({ file, target }) =>
        layerOf(file) !== 'cdk' &&
        // The command imports it only when it runs.
        !['lib/cdk/index.ts', 'lib/tools/cli/commands/package.ts'].includes(file) &&
        (withCdk.has(file) || (layerOf(target) === 'cdk' && target !== 'lib/hosts/cdk/contract.ts')),
    );
    expect(listed(leaks)).toEqual([]);
    expect(withCdk).not.toContain('lib/hosts/cdk/contract.ts');
  });

  it('import only packages that are installed with shardtally', () => {
    const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    // 'aws-lambda' is only types, and only the handlers may name it: their declarations are not exported.
    const missing = imports.filter(({ file, local, target }) => {
      const name = target.match(/^(@[^/]+\/)?[^/]+/)[0];
      if (local || name.startsWith('node:') || (name === 'aws-lambda' && file.startsWith('functions/'))) return false;
      return !(name in dependencies || name in peerDependencies);
    });
    expect(listed(missing)).toEqual([]);
  });
});

it('has examples that work when they are copied out of the package, but for the demo', () => {
  const names = readdirSync(join(ROOT, 'examples'), { recursive: true }).filter((name) =>
    /^(?!demo).*\.ts$/.test(name),
  );
  expect(names.filter((name) => readFileSync(join(ROOT, 'examples', name), 'utf8').includes("'../../"))).toEqual([]);
});

describe('the seams', () => {
  const files = readdirSync(join(ROOT, 'lib'), { recursive: true }).map((name) => `lib/${name}`);
  const holding = (pattern: RegExp, folder = 'lib/') =>
    files.filter(
      (file) => file.startsWith(folder) && file.endsWith('.ts') && pattern.test(readFileSync(join(ROOT, file), 'utf8')),
    );

  it('are in the manual, in their order', () => {
    const page = readFileSync(join(ROOT, 'docs/internals/how-it-works.md'), 'utf8').split('## The code')[1];
    expect([...page.matchAll(/^\| `\w+\/(\w+)\/` \|/gm)].map(([, name]) => name)).toEqual(LAYERS);
  });

  it('leave only types in ports/', () => {
    expect(holding(/^(export )?(async )?(const|function|class)\b/m, 'lib/engine/ports/')).toEqual([]);
  });

  it('let time and chance into the protocol only through its ports', () => {
    const leaks = holding(/system-clock|Date\.now\(|Math\.random\(/);
    expect(leaks.filter((file) => [...WINGS.define, ...WINGS.engine].includes(layerOf(file)))).toEqual([]);
  });

  it('keep the keys of items from the sweep, snapshots and verify', () => {
    // The file of a snapshot copies keys, and knows none.
    expect(holding(/\b(pk|sk)\b/, 'lib/engine/operate/')).toEqual(['lib/engine/operate/snapshot/file.ts']);
  });

  it('keep each feature from the code that need not know it', () => {
    const outside = (pattern: RegExp, ...owners: string[]) =>
      holding(pattern, 'lib/engine/').filter((file) => !owners.some((owner) => file.startsWith(`lib/engine/${owner}`)));
    expect(outside(/\beras[eiu]/i, 'jobs/', 'upgrade/', 'log/actions.ts', 'log/pipeline-item.ts')).toEqual([]);
    expect(outside(/format [12]|first release|shardtally [12]/i, 'upgrade/')).toEqual([]);
    expect(holding(/'distinct'/)).toEqual(['lib/define/aggregates/index.ts']);
    expect(holding(/'level'/)).toEqual(['lib/define/aggregates/index.ts']);
  });

  it('compare no watermark with the end of time, except in one place', () => {
    expect(holding(/([<>]=?|==) END_OF_TIME|9e15/)).toEqual(['lib/engine/log/watermark.ts']);
  });
});
