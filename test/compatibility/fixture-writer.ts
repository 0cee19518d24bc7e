import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { gzipSync } from 'node:zlib';
import { FORMAT } from '../../lib/engine/log/format.ts';
import { snapshotLines } from '../../lib/engine/operate/snapshot/file.ts';
import { collect } from '../world.ts';
import { itemsOf, keyOf, objectsOf } from './fixtures.ts';

// Writes the files that fixtures.ts reads. It replaces none.

export const FOLDER = `format-${FORMAT}`;

const lineOf = (record) =>
  `${JSON.stringify({ ...record, bytes: record.bytes && Buffer.from(record.bytes).toString('base64') })}\n`;

function write(path, text) {
  mkdirSync(dirname(`test/fixtures/${path}`), { recursive: true });
  writeFileSync(`test/fixtures/${path}`, gzipSync(text), { flag: 'wx' });
}

const writeRecords = (folder, name, records) => write(`${folder}/${name}.jsonl.gz`, records.map(lineOf).join(''));

const objectsIn = ({ ports }) => [...(ports.archive?.objects ?? [])].map(([name, bytes]) => ({ name, bytes }));

/** The table, its archive and a snapshot, with some more lists of records. */
export async function save(folder, world, more) {
  for (const [name, records] of Object.entries({ table: world.store.items(), archive: objectsIn(world), ...more }))
    if (records.length > 0) writeRecords(folder, name, records);
  write(`${folder}/snapshot.gz`, (await collect(snapshotLines(world.ports))).join(''));
}

/** Only what differs from the fixture `base`. */
export function saveChanges(name, world, base) {
  const before = new Map(itemsOf(base).map((item) => [keyOf(item), item]));
  const after = new Map(world.store.items().map((item) => [keyOf(item), item]));
  const isSame = (item) =>
    isDeepStrictEqual(...[item, before.get(keyOf(item)) ?? {}].map((one) => JSON.parse(lineOf(one))));
  const known = new Set(objectsOf(base).map(({ name }) => name));
  writeRecords(`${FOLDER}/midway`, name, [
    { base, removed: [...before.keys()].filter((key) => !after.has(key)) },
    ...[...after.values()].filter((item) => !isSame(item)),
    ...objectsIn(world).filter(({ name }) => !known.has(name)),
  ]);
}

/** From now on, the list gets the input of each replay that is started. */
export function watchReplays(world, executions) {
  const start = world.replays.start.bind(world.replays);
  world.replays.start = (name, state) => start(name, executions[executions.push({ name, state }) - 1].state);
}

/** A state machine whose executions are only listed, and so run for ever. */
export const leftRunning = (machine, executions) => ({
  start: async (name, state) => executions.push({ machine, name, state }),
  isRunning: async (name) => executions.some((each) => each.machine === machine && each.name === name),
  request: async () => {},
});
