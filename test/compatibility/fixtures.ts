// Reads the stored fixtures. One is a folder, or a file in `midway` that has only what differs from such a folder.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { finishGeneration, workOnTask } from '../../lib/engine/fold/fold.ts';
import { workOnBackfill } from '../../lib/engine/operate/backfill/worker.ts';

export const FOLDERS = readdirSync('test/fixtures').filter((name) => name.startsWith('format-'));

/** The fixtures of this name, in each format from `first` on. */
export const since = (first, name) => FOLDERS.slice(first - 1).map((folder) => `${folder}/${name}`);

function linesOf(name) {
  const path = `test/fixtures/${name}`;
  const text = existsSync(path) ? readFileSync(path) : gunzipSync(readFileSync(`${path}.gz`));
  return String(text).trimEnd().split('\n');
}

const parsed = (name) =>
  linesOf(`${name}.jsonl`).map((line) =>
    JSON.parse(line, (field, value) =>
      field === 'bytes' && typeof value === 'string' ? Buffer.from(value, 'base64') : value,
    ),
  );

function layersOf(fixture) {
  const [{ base, removed }, ...changes] = fixture.includes('/midway/') ? parsed(fixture) : [{ base: fixture }];
  return { base, removed: new Set(removed), changes };
}

export const keyOf = ({ pk, sk }) => `${pk} ${sk}`;

/** The objects of a fixture's JSON Lines file, with their `bytes` decoded. */
export const recordsOf = (fixture, name) => parsed(`${layersOf(fixture).base}/${name}`);

export function itemsOf(fixture) {
  const { base, removed, changes } = layersOf(fixture);
  const all = [...recordsOf(base, 'table'), ...changes.filter(({ pk }) => pk)];
  return [...new Map(all.map((item) => [keyOf(item), item])).values()].filter((item) => !removed.has(keyOf(item)));
}

export function objectsOf(fixture) {
  const { base, changes } = layersOf(fixture);
  const isArchived = readdirSync(`test/fixtures/${base}`).some((name) => name.startsWith('archive.'));
  return [...(isArchived ? recordsOf(base, 'archive') : []), ...changes.filter(({ name }) => name)];
}

export const snapshotOf = (folder) => linesOf(`${folder}/snapshot`);

export async function loadTable({ store }, fixture) {
  for (const item of itemsOf(fixture)) await store.put({ item, expect: 'absent' });
}

export function loadArchive({ ports }, fixture) {
  for (const { name, bytes } of objectsOf(fixture)) ports.archive.objects.set(name, bytes);
}

/** Takes the executions that were running to their ends, as their state machines would. */
export async function finishExecutions(world, fixture) {
  const toEnd = (work, first) =>
    world.invoke(async (runtime) => {
      for (let task = first; task.status !== 'done'; ) task = await work(runtime, task);
    });
  for (const { machine, name, state } of recordsOf(fixture, 'executions')) {
    if (!machine) await world.replays.start(name, state);
    for (const task of state.tasks ?? []) await toEnd(machine === 'fold' ? workOnTask : workOnBackfill, task);
    if (machine === 'fold') await world.invoke((runtime) => finishGeneration(runtime, state.generation));
  }
  await world.runReplays();
}
