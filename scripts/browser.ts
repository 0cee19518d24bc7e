import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { ToolUnavailable } from './python-tool.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

function installed(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  return [...onPath, chromium.executablePath()].find(existsSync);
}

async function succeeds([command = '', ...args]: string[]): Promise<boolean> {
  const child = spawn(command, args, { stdio: ['ignore', 'ignore', 'inherit'] });
  const [status] = await once(child, 'close').catch(() => [1]);
  return status === 0;
}

/** Only on Debian itself: Ubuntu's package of this name is a snap, which does not start in a container. */
async function installDebianPackage(): Promise<void> {
  if (!existsSync('/etc/os-release') || !/^ID=debian$/m.test(readFileSync('/etc/os-release', 'utf8'))) return;
  const asRoot = process.getuid?.() === 0 ? [] : ['sudo', '--non-interactive'];
  // Several test files can get here at once, and apt does not wait for its own locks.
  const apt = [...asRoot, 'flock', '/etc/apt', 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq'];
  console.error("Installing Debian's Chromium");
  if (await succeeds([...apt, 'update']))
    await succeeds([...apt, 'install', '-y', '--no-install-recommends', 'chromium']);
}

async function downloadWithPlaywright(): Promise<void> {
  const cli = join(dirname(createRequire(import.meta.url).resolve('playwright-core/package.json')), 'cli.js');
  console.error("Downloading Playwright's Chromium");
  await succeeds([process.execPath, cli, 'install', '--no-shell', 'chromium']);
}

/** The path of the Chromium that CHROME_BIN names, of one that is installed, or of one that this installs. */
export async function browserPath(): Promise<string> {
  if (process.env.CHROME_BIN) return process.env.CHROME_BIN;
  for (const install of [installDebianPackage, downloadWithPlaywright]) if (!installed()) await install();
  const path = installed();
  if (path) return path;
  throw new ToolUnavailable(
    'the live page is tested in Chromium, and none could be installed. Install one, or set CHROME_BIN.',
  );
}
