import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { newFolder } from '../../hosts/cdk/synth.ts';
import { jsonLines } from '../../tools/cli/shell.ts';
import { collect } from '../../world.ts';
import { eventually, invoke, newStackName, stopSchedule } from '../harness.ts';
import { callsOf, linesOf, recount as recountCalls } from '../overlapping.ts';
import { deliveryOf, recordsByShard } from '../records.ts';
import { earlier, prepare, present } from './releases.ts';
import { isReadable, nameOf, recount, totalsOf } from './sales.ts';
import { build, ENTRY, NOT_MIGRATED, scan, shopsOf } from './shops.ts';

const PATIENCE = 300_000;
const REFUSAL = /has format version 3, and this shardtally reads version 1/;
const first = await earlier(1);
const plain = { exact: false };

/** Sweeps until the table has none of the first release's cells. */
const sweepAwayCells = (app) =>
  eventually(async () => {
    await app.sweep();
    expect((await scan(app.tally.table)).filter(({ pk }) => pk.S.startsWith('cell#')).length).toBe(0);
  }, PATIENCE);

describe('one stack, from the first release to this one, back, and on again', () => {
  const stackName = newStackName();
  const snapshot = join(newFolder(), 'before.gz');
  const { sent, send, underLoad, finals } = shopsOf(() => app);
  let app;
  let deploys;

  const caughtUp = () => eventually(() => app.caughtUp(), PATIENCE);
  const json = async (...args) => jsonLines((await app.cli([...args, '--json'])).stdout);
  const positions = async () => (await app.reader.cut('cents')).positions;
  const firstCounts = (on, expected) =>
    eventually(async () => expect(await totalsOf(first.readerOf(on))).toEqual(expected), PATIENCE);

  beforeAll(() => {
    deploys = {
      flawed: prepare(first, stackName, build({ FLAWED: 'true' })),
      upgrade: prepare(present, stackName, build({})),
      rollback: prepare(first, stackName, build({})),
    };
  });
  afterAll(() => app?.destroy());

  it("neither reads nor changes the first release's table, but plans its upgrade", async () => {
    app = await deploys.flawed();
    await send(1000);
    await firstCounts(app, recount(sent.filter(isReadable)));
    await eventually(async () => {
      await app.sweep();
      expect((await finals()).map(({ window }) => window)).toContain('2024-01-01T02:00:00.000Z');
    });
    // These stay in the journal alone, unless the schedule gets to them.
    await send(150);
    await firstCounts(app, recount(sent.filter(isReadable)));

    await expect(totalsOf(app.reader)).rejects.toThrow(NOT_MIGRATED);
    for (const command of ['status', 'redrive'])
      expect(await app.cli([command])).toMatchObject({ status: 1, stderr: expect.stringMatching(NOT_MIGRATED) });
    expect(await app.cli(['plan', ENTRY])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/tried on [1-9]/),
    });
    expect(await first.cli(app, 'snapshot', snapshot)).toMatchObject({ status: 0, stderr: '' });
  });

  it('is upgraded under load, with a batch open, and stays exact', async () => {
    // The flawed code can never commit this one, and the redrive comes later. So only a new replay can count it.
    await send(1, { currency: 'held', cents: 1_000_000 });
    await eventually(async () => expect((await first.statusOf(app)).lanes.flatMap(({ open }) => open)).toHaveLength(1));
    await underLoad(async () => {
      app = await deploys.upgrade();
      await sweepAwayCells(app);
    });
    await caughtUp();

    const parked = new Set((await json('parked')).map(({ event }) => event.id));
    expect(sent.filter((each) => parked.has(each.id) && isReadable(each))).toEqual([]);
    expect(parked.size).toBeGreaterThanOrEqual(11);
    expect(await totalsOf(app.reader)).toEqual(recount(sent.filter(({ id }) => !parked.has(id))));

    expect(await json('redrive')).toMatchObject([{ events: parked.size, counted: parked.size, parked: 0 }]);
    expect(await totalsOf(app.reader)).toEqual(recount(sent));
    await expect(totalsOf(first.readerOf(app))).rejects.toThrow(REFUSAL);
  });

  it('counts nothing and loses nothing while it is rolled back', async () => {
    await underLoad(async () => {
      app = await deploys.rollback();
    });
    await send(300);
    // A call of the newer code may still be ending.
    await eventually(async () => {
      const before = await scan(app.tally.table);
      const stream = app.tally.streams.sales;
      for (const [shard, records] of await recordsByShard(stream)) {
        const { through } = (await positions()).find(({ lane }) => lane.startsWith(shard));
        const rest = records.filter(({ SequenceNumber }) => BigInt(SequenceNumber) > BigInt(through));
        await expect(invoke(app.tally.functions.ingest, deliveryOf(stream, shard, rest))).rejects.toThrow(REFUSAL);
      }
      await expect(app.sweep()).rejects.toThrow(REFUSAL);
      expect(await scan(app.tally.table)).toEqual(before);
    });
    expect(await first.cli(app, 'status')).toMatchObject({ status: 1, stderr: expect.stringMatching(REFUSAL) });
  });

  it('is exact once it is upgraded again', async () => {
    await underLoad(async () => {
      app = await deploys.upgrade();
    });
    await caughtUp();
    expect(await totalsOf(app.reader)).toEqual(recount(sent));
    await eventually(async () => {
      await app.sweep();
      expect(await totalsOf(app.reader, plain)).toEqual(recount(sent));
    }, PATIENCE);
    expect(await json('verify', '--all')).toMatchObject([{ ok: true }]);
    expect(await json('status')).toMatchObject([{ parked: 0, lanes: [{ lost: 0 }, { lost: 0 }] }]);
  });

  it('has sent each final row under one ID, with one value', async () => {
    const calls = await eventually(async () => {
      await app.sweep();
      const rows = (await app.rows('hourly')).filter(({ final, value }) => final && value !== null);
      const calls = await finals();
      const valued = (row) => `${nameOf(row)} ${row.value}`;
      expect(new Set(calls.map(valued))).toEqual(new Set(rows.map(valued)));
      return calls;
    }, PATIENCE);
    const names = (some) => new Set(some.map(nameOf));
    expect(new Set(calls.map((row) => `${nameOf(row)} ${row.id}`)).size).toBe(names(calls).size);

    // Of what the first release sent, the next repeats only the window whose call failed.
    const before = names(calls.filter(({ flawed }) => flawed));
    const after = calls.filter(({ flawed }) => !flawed);
    const repeated = after.filter((row) => before.has(nameOf(row)));
    expect(new Set(repeated.map(({ window }) => window))).toEqual(new Set(['2024-01-01T02:00:00.000Z']));
    expect(after.length).toBeGreaterThan(repeated.length);
    console.log({ events: sent.length, finalRows: names(calls).size, sentByBoth: names(repeated).size });
  });

  it("goes back by the first release's snapshot", async ({ onTestFinished }) => {
    const name = newStackName();
    const deploy = (paused) => prepare(first, name, build({}, { streamArn: app.tally.streams.sales, paused }))();
    const restored = await deploy(true);
    onTestFinished(() => restored.destroy());
    expect(await first.cli(restored, 'restore', snapshot)).toMatchObject({ status: 0 });
    await deploy(false);
    // The snapshot has the first 1,150 events, of which the flawed code parked some.
    await firstCounts(restored, recount(sent.filter((each) => each.id >= 1150 || isReadable(each))));
    expect(await first.cli(restored, 'redrive')).toMatchObject({ status: 0 });
    expect(await totalsOf(first.readerOf(restored))).toEqual(recount(sent));
  });
});

it('imports ten thousand rows of overlapping windows', async ({ onTestFinished }) => {
  const stackName = newStackName();
  const build = (stack, { Tally }) =>
    stopSchedule(new Tally(stack, 'Tally', { entry: 'test/e2e/upgrade/overlapping.ts' }));
  const calls = callsOf(100);
  let app = await prepare(first, stackName, build)();
  onTestFinished(() => app.destroy());
  await app.send(calls);
  await eventually(async () => {
    await app.sweep();
    expect(linesOf(await collect(first.readerOf(app).query('units', plain)))).toEqual(recountCalls(calls));
  }, PATIENCE);

  app = await prepare(present, stackName, build)();
  await app.send(calls);
  await app.caughtUp();
  const twice = recountCalls([...calls, ...calls]);
  await sweepAwayCells(app);
  expect(linesOf(await app.rows('units'))).toEqual(twice);
  await eventually(async () => {
    await app.sweep();
    expect(linesOf(await app.rows('units', plain))).toEqual(twice);
  }, PATIENCE);
});
