import { expect, it } from 'vitest';
import { snapshotLines } from '../../../lib/engine/operate/snapshot/file.ts';
import { restore } from '../../../lib/engine/operate/snapshot/restore.ts';
import { status } from '../../../lib/engine/operate/status.ts';
import { checkBatch } from '../../../lib/engine/operate/verify/deltas.ts';
import { verify } from '../../../lib/engine/operate/verify/verify.ts';
import { HOUR, MINUTE } from '../../day.ts';
import { COUNTS, collect, createWorld, numbered } from '../../world.ts';

/** A stream that got 100 events, and some junk, an hour before the pipeline's start. */
function started() {
  const world = createWorld();
  const old = world.put([...numbered(1, 100), 'junk']);
  world.clock.advance(HOUR + 500);
  world.ports.startAt = world.clock.now();
  const check = (commit) => world.invoke((runtime) => checkBatch(runtime, commit));
  const audit = async (options) => (await verify(world.ports, { check, ...options })).findings.map(({ type }) => type);
  return { world, old, audit };
}

it('takes earlier records for no gap and no lag', async () => {
  const { world, audit } = started();
  world.clock.advance(10 * MINUTE);
  expect((await world.sweep()).lag).toBe(0);
  expect((await status(world.ports)).lanes[0].lag).toBe(0);
  await world.feed(numbered(101, 105));
  expect(await audit({ repair: true })).toEqual([]);
  await world.runReplays();
  expect(await world.total()).toBe(5);
});

it('counts and parks no early record that is delivered, by ingest or by a replay', async () => {
  const { world, old, audit } = started();
  const { startAt } = world.ports;
  const around = () => [startAt, startAt - 1, startAt + 1].flatMap((arrivedAt) => world.put([{}], { arrivedAt }));
  await world.deliver([...old, ...around()]);
  await world.defer(around());
  await world.runReplays();
  expect([await world.total(), await world.parked(), await audit()]).toEqual([4, [], []]);
});

it("finds records that Lambda skipped before a shard's first batch, and only those from the start on", async () => {
  const { world, audit } = started();
  world.put(numbered(1, 2), { arrivedAt: world.ports.startAt - 100 });
  world.put(numbered(101, 103));
  await world.feed(numbered(104, 105));
  expect(await audit()).toEqual(['gap']);
  await audit({ repair: true });
  await world.runReplays();
  expect([await world.total(), await audit()]).toEqual([5, []]);
});

it("takes the rest of the mapping's starting second for no gap", async () => {
  const { world, audit } = started();
  world.put(numbered(1, 2), { arrivedAt: world.ports.startAt - 100 });
  await world.feed(numbered(101, 105));
  expect(await audit()).toEqual([]);
});

it.each([0, 1])(
  'takes an early record that the mapping has started beyond for no lag, after %i batches',
  async (batches) => {
    const { world, old } = started();
    if (batches > 0) await world.deliver(old.slice(0, 50));
    world.put([{}], { arrivedAt: world.ports.startAt - 100 });
    world.clock.advance(10 * MINUTE);
    expect((await world.sweep()).lag).toBe(0);
    world.put([{}]);
    world.clock.advance(MINUTE);
    expect((await world.sweep()).lag).toBe(MINUTE);
  },
);

it('finds a skipped record that a search for startAt would land beyond', async () => {
  const { world, audit } = started();
  const { stream, ports } = world;
  const [, early, last] = [1, -2000, 2].flatMap((ms) => world.put([{}], { arrivedAt: ports.startAt + ms }));
  const open = stream.open.bind(stream);
  stream.open = (shard, position) => open(shard, position.since > early.arrivedAt ? { at: last.sequence } : position);
  await world.deliver([last]);
  await audit({ repair: true });
  await world.runReplays();
  expect(await world.total()).toBe(2);
});

it('raises no alarm for early records that Lambda skipped, and counts the rest of their range', async () => {
  const { world, old } = started();
  await world.skip([...old, ...world.put(numbered(101, 103))]);
  const { lossyLanes } = await world.sweep();
  await world.runReplays();
  expect([lossyLanes, await world.total()]).toEqual([0, 3]);
});

it('replays a batch that begins long before startAt, though its first pages are empty', async () => {
  const { world, old } = started();
  await world.defer([...old, ...world.put(numbered(101, 103))]);
  world.stream.behavior.emptyPages = 10;
  await world.runReplays();
  expect([await world.total(), (await world.cursor()).lost]).toEqual([3, 0]);
});

it("verifies and repairs by the table's startAt while code with another is in the functions", async () => {
  const { world, audit } = started();
  const { startAt } = world.ports;
  world.put(numbered(1, 2));
  world.clock.advance(HOUR);
  world.put(numbered(3, 3));
  await world.feed(numbered(4, 5));
  world.ports.startAt = startAt + 2 * HOUR;
  expect(await audit({ repair: true })).toEqual(['repaired', 'unchecked']);
  world.ports.startAt = startAt;
  await world.runReplays();
  expect(await world.total()).toBe(5);
});

it('restores nothing into a deployment with another startAt', async () => {
  const { world } = started();
  await world.feed(numbered(1, 2));
  const lines = await collect(snapshotLines(world.ports));
  const other = createWorld(undefined, { clock: world.clock, streams: world.ports.streams });
  await expect(restore(other.ports, () => lines)).rejects.toThrow(new Date(world.ports.startAt).toISOString());
  expect(other.store.items()).toEqual([]);
  other.ports.startAt = world.ports.startAt;
  await restore(other.ports, () => lines);
  expect(await other.total()).toBe(2);
});

it.each([
  ['added', undefined, 5, 'Take it out'],
  ['changed', 5, 6, "Set it to '1970-01-01T00:00:00.005Z'"],
  ['taken out', 5, undefined, "Set it to '1970-01-01T00:00:00.005Z'"],
])(
  'refuses a deploy in which startAt is %s, and counts nothing if it comes with no deploy',
  async (_, first, then, advice) => {
    const world = createWorld();
    world.ports.startAt = first;
    await world.feed(numbered(1, 3));
    const records = world.put(numbered(4, 5));
    world.ports.startAt = then;
    await expect(world.check(COUNTS, ['events', 'byKey', 'startAt'])).rejects.toThrow(advice);
    await expect(world.deliver(records)).rejects.toThrow('not the deployed one');
    world.ports.startAt = first;
    await world.deliver(records);
    expect(await world.total()).toBe(5);
  },
);
