/**
 * The table's past. A run is the commits of one lane under one deployment.
 *
 * - A run's item is put once its lane has been raised past that deployment, and before the next is current. It never changes.
 * - A deployment's item is put in the transaction that makes the next current, and never changes.
 */

import { padded } from '../../define/keys.ts';
import type { Window } from '../../define/pipeline/windows.ts';
import type { Item, Write } from '../ports/store.ts';
import { unzipJson, zipJson } from '../storage/chunks.ts';
import { AGAIN, retryUntil } from '../storage/retry.ts';
import type { Table } from '../storage/table.ts';
import { insertOf } from '../storage/table.ts';
import type { Times } from './times.ts';

/** The commits after the first, up to the second. */
export interface ClosedRun {
  deployment: number;
  after: number;
  through: number;
}

export interface PastDeployment {
  number: number;
  at: number;
  archived: boolean;
  /** Of its runs, by the tag of their stream. */
  times: [tag: string, times: Times][];
  /** The windows that it fed under each metric's name. */
  fed: [metric: string, window: Window | null][];
  joins: string[];
}

const DEPLOYMENTS = 'deployment';
const runPartition = (lane: string) => `run#${lane}`;

export function runWrite(lane: string, { deployment, after, through }: ClosedRun): Write {
  return insertOf({ pk: runPartition(lane), sk: padded(deployment) }, { after, through });
}

/** Those before a deployment, in order. */
export async function loadRuns(table: Table, lane: string, current: number): Promise<ClosedRun[]> {
  const runs: ClosedRun[] = [];
  for await (const { sk, body } of table.query(runPartition(lane), { to: padded(current - 1) }))
    runs.push({ ...JSON.parse(body), deployment: Number(sk) });
  return runs;
}

export function pastWrite({ number, ...body }: PastDeployment): Write {
  return insertOf({ pk: DEPLOYMENTS, sk: padded(number) }, null, zipJson(body));
}

/** All that came before a deployment, in order. */
export function loadPast(table: Table, current: number): Promise<PastDeployment[]> {
  return retryUntil(table.clock, 'read the past deployments', async () => {
    const items = await table.getAll(
      Array.from({ length: Math.max(0, current - 1) }, (_, at) => ({ pk: DEPLOYMENTS, sk: padded(at + 1) })),
    );
    if (!items.every((item) => item !== undefined)) return AGAIN;
    return items.map(({ bytes }, at) => ({ ...unzipJson<PastDeployment>(bytes, 'a past deployment'), number: at + 1 }));
  });
}

/** For a snapshot whose cut lies in this deployment. */
export async function* pastItems(table: Table, current: number, lanes: string[]): AsyncGenerator<Item> {
  for (const past of await loadPast(table, current)) yield pastWrite(past).item;
  for (const lane of current > 1 ? lanes : []) yield* table.query(runPartition(lane), { to: padded(current - 1) });
}
