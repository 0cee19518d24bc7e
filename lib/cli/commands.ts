import type { Command } from 'commander';
import type { Terminal } from './terminal.ts';

interface Entry {
  name: string;
  summary: string;
  /** Only the command that is asked for is loaded, so that `run` never waits for the AWS SDK. */
  load(): Promise<{ define(command: Command, terminal: Terminal): void }>;
}

/** In the order of the help. */
export const commands: Entry[] = [
  { name: 'init', summary: 'write a starter pipeline and CDK app from a sample file', load: () => import('./init.ts') },
  { name: 'run', summary: 'count files with a pipeline, in memory', load: () => import('./run.ts') },
  { name: 'send', summary: "put a file's events on a deployment's stream", load: () => import('./send.ts') },
  { name: 'query', summary: "print a metric's rows", load: () => import('./query.ts') },
];
