import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { itWorksInstalledFrom, succeed } from './package.ts';

describe('installed from npm pack', () => {
  itWorksInstalledFrom(async (scratch) => {
    await succeed('npm', ['pack', '--silent', '--pack-destination', scratch], {});
    return join(scratch, readdirSync(scratch)[0]);
  });
});
