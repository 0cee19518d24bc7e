import { createHash } from 'node:crypto';
import { FormatError, UnavailableError } from 'shardtally';
import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../lib/define/limits/units.ts';
import { erase } from '../../lib/engine/jobs/list.ts';
import { loadJobRecords } from '../../lib/engine/log/actions.ts';
import { FORMAT } from '../../lib/engine/log/format.ts';
import { loadHead } from '../../lib/engine/log/head.ts';
import { peekPipelineItem } from '../../lib/engine/log/pipeline-item.ts';
import { listBatches } from '../../lib/engine/operate/batches.ts';
import { snapshotLines } from '../../lib/engine/operate/snapshot/file.ts';
import { restore } from '../../lib/engine/operate/snapshot/restore.ts';
import { status } from '../../lib/engine/operate/status.ts';
import { verify } from '../../lib/engine/operate/verify/verify.ts';
import { pinReply } from '../../lib/engine/state/lookups/replies.ts';
import { tableOf } from '../../lib/engine/storage/table.ts';
import { upgrading } from '../../lib/engine/upgrade/jobs.ts';
import { collect, dieAt, switchOn } from '../world.ts';
import { FOLDERS, finishExecutions, itemsOf, loadTable, recordsOf, since, snapshotOf } from './fixtures.ts';
import { customers, definitionOf, orders, scene, switchWithoutJobs } from './scene.ts';

async function opened(folder = undefined) {
  const finals = [];
  const { world, ...streams } = await scene({ onFinal: (rows) => finals.push(...rows) });
  world.clock.advance(MINUTE);
  if (folder) await loadTable(world, folder);
  return { world, finals, ...streams };
}

function sealed(header, items) {
  const sha256 = createHash('sha256')
    .update(`${[header, ...items].join('\n')}\n`)
    .digest('hex');
  return [header, ...items, JSON.stringify({ items: items.length, sha256 })];
}

/** Orders 1 to 15 and 18 to 20 are committed, and 7 and 13 of them are parked. */
const COMMITTED = 120 + 57 - 20 + 16 * 0.25;

async function expectRefused({ world, records }, kind, advice, ...others) {
  const { ports, store } = world;
  const items = store.items();
  const reply = JSON.stringify({ id: `lane/1/${'h'.repeat(8)}/${'q'.repeat(27)}/${'m'.repeat(8)}`, answer: 1 });
  const ways = [
    () => world.deliver(records),
    world.sweep,
    world.redrive,
    world.parked,
    () => world.rows('sum'),
    () => status(ports),
    () => verify(ports, { repair: true }),
    () => pinReply(ports, reply),
    () => collect(snapshotLines(ports)),
    () => restore(ports, () => snapshotOf('format-2')),
    ...others,
  ];
  for (const way of ways) {
    await expect(way()).rejects.toMatchObject({ name: kind.name, message: expect.stringContaining(advice) });
  }
  await world.sweep({ paused: true });
  const [{ name, state }] = recordsOf('format-2', 'executions');
  await world.replays.start(name, state);
  await world.runReplays();
  expect(world.reports.at(-1).cause).toContain(advice);
  expect(store.items()).toEqual(items);
}

async function finishAndCheck({ world, records, last, finals }) {
  await world.deliver(last.records, last.to);
  await world.deliver(records);
  await world.sweep();
  await world.runReplays();
  await world.redrive();
  await world.sweep();

  const values = async (metric) =>
    Object.fromEntries((await world.rows(metric)).map(({ key, value }) => [key[0] ?? '', value]));
  const single = {
    sum: '830',
    min: '1.25',
    max: '40.25',
    avg: '20.75',
    first: '1.25',
    last: '40.25',
    approxDistinct: '40',
    median: '20',
    tags: '110',
  };
  for (const [metric, value] of Object.entries(single))
    expect([metric, await values(metric)]).toEqual([metric, { '': value }]);
  // Of the first 30 orders, two were parked and two skipped. The others' answers were pinned by the old version.
  expect(await values('rated')).toEqual({ old: String(26 * 2), new: String(14 * 3) });
  expect(await values('names')).toEqual({ [customers[0].name]: '14', [customers[1].name]: '13', '': '13' });

  const whole = async (metric) =>
    (await world.rows(metric)).map(({ value, late }) => Number(value) + Number(late ?? 0));
  expect(await whole('hourly')).toEqual([...Array(13).fill(3), 1]);
  expect(await whole('sliding')).toEqual([6, 12, 12, 12, 12, 12, 10, 4]);
  expect(await whole('daily')).toEqual([15, orders.length - 15]);
  // The old version had sent the first two hours.
  expect(finals.find(({ metric }) => metric === 'hourly').window).toBe('2024-12-30T02:00:00.000Z');
  expect([await world.parked(), (await world.cursor()).deferred]).toEqual([[], []]);
  const metrics = await world.reader.metrics();
  expect(metrics.filter(({ current, missing }) => !current || missing)).toEqual([]);
}

describe.each(FOLDERS)('%s', (folder) => {
  it('passes the check, which tries its batches and writes nothing', async () => {
    const { world } = await opened(folder);
    const items = world.store.items();
    expect(await world.check(definitionOf({}))).toMatchObject({ untried: [] });
    const { metrics, ...rest } = definitionOf({});
    const misspelt = { ...rest, metrics: { ...metrics, median: { ...metrics.median, of: 'di' } } };
    await expect(world.check(misspelt)).rejects.toThrow('metric "median" would get no value');
    expect(world.store.items()).toEqual(items);
  });

  it('redrives just after the switch', async () => {
    const { world } = await opened(folder);
    await world.switched();
    // The other parked order is in a redrive that the old version had opened.
    await world.redrive();
    await world.fold();
    expect([await world.parked(), await world.total('sum')]).toMatchObject([[{ event: { id: 7 } }], COMMITTED + 13.25]);
  });

  it('holds every kind of open work', async () => {
    const { world } = await opened(folder);
    await world.switched();
    const open = (await listBatches(world.ports)).filter(({ committedAt }) => !committedAt);
    expect(open.map(({ kind, state }) => `${kind} ${state}`).sort()).toEqual([
      'gap deferred',
      'redrive deferred',
      'stream deferred',
      'stream locked',
    ]);
  });

  it('has a snapshot that restores, and whose work finishes', async () => {
    const stage = await opened();
    expect((await restore(stage.world.ports, () => snapshotOf(folder))).unreachable).toEqual([]);
    await finishAndCheck(stage);
  });
});

const UPGRADES = ['migrating', 'importing', 'tidying'].flatMap((name) => since(3, `midway/${name}`));

it.each([...FOLDERS, ...UPGRADES])(
  '%s has a table that opens, and whose work and running executions finish',
  async (folder) => {
    const stage = await opened(folder);
    await finishExecutions(stage.world, folder);
    expect((await stage.world.cursor()).deferred).toEqual([]);
    await finishAndCheck(stage);
    expect(stage.world.items('cell')).toEqual([]);
    expect((await verify(stage.world.ports)).findings.filter(({ type }) => type !== 'unchecked')).toEqual([]);
  },
);

describe.each(FOLDERS.slice(0, FORMAT - 1))('%s, an earlier format,', (folder) => {
  it('is refused in every way in before the switch, however long that takes', async () => {
    const stage = await opened(folder);
    stage.world.paused = true;
    stage.world.clock.advance(30 * 60 * MINUTE);
    await expectRefused(stage, UnavailableError, 'Deploy this version first');
  });

  it('is migrated whole by a switch that dies at any call, and is run again', async () => {
    const migrated = async (mishap) => {
      const { world } = await opened(folder);
      world.paused = true;
      await world.invoke(switchOn, mishap).catch((error) => expect(error.message).toContain('killed'));
      await world.switched();
      // Retries wait, so the times of the two runs differ.
      const timeless = (field, value) => (field === 'at' ? 0 : value);
      const contentOf = ({ pk, body, bytes }) =>
        pk === 'pipeline' ? JSON.parse(body, timeless) : [body, bytes?.join()];
      return Object.fromEntries(world.store.items().map((item) => [`${item.pk} ${item.sk}`, contentOf(item)]));
    };
    let calls = 0;
    const calm = await migrated(() => void calls++);
    expect(calls).toBeGreaterThan(15);
    for (let last = 0; last < calls; last += last < 40 ? 1 : 23) {
      let made = 0;
      expect(await migrated(() => (made++ === last ? 'dieAfter' : undefined))).toEqual(calm);
    }
  });
});

it('gives no end to a job that was listed while a worker of the upgrade slept', async () => {
  const { world } = await opened('format-2');
  await switchWithoutJobs(world);
  const table = tableOf(world.ports);
  // As if 2.0.0 had made an erasure, without which no record is read.
  const stale = { table, head: await loadHead(table), stored: { ...(await peekPipelineItem(table)), jobsRecorded: 1 } };
  await world.sweep();
  const isListing = (method, [writes]) => method === 'transact' && writes.some(({ item }) => item.pk === 'action');
  const listing = world.invoke(
    (runtime) => erase(runtime, { metric: 'names', key: 'x' }),
    dieAt('dieAfter', isListing),
  );
  await expect(listing).rejects.toThrow('killed');
  await upgrading.partsOf({ cells: [] }).at(-1)(stale);
  expect(await loadJobRecords(table, await peekPipelineItem(table))).toMatchObject([{ type: 'erase', end: undefined }]);
});

it('restores a snapshot of format 2 that lists a generation of an erasure which had ended', async () => {
  const [header, ...lines] = snapshotOf('format-2').slice(0, -1);
  const erases = { id: 'ended', series: 'any', bucket: 0, from: '', to: '~~' };
  const body = JSON.stringify({ openedAt: 0, listing: 4, cells: 0, erases });
  const generation = JSON.stringify({ pk: 'generation', sk: '000000000003', version: 0, body, bytes: btoa('[]') });
  const edited = lines.map((line) => line.replace('\\"opened\\":2', '\\"opened\\":3'));
  const { world } = await opened();
  await restore(world.ports, () => sealed(header, [generation, ...edited]));
  expect(await loadHead(tableOf(world.ports))).toMatchObject({ done: 4, opened: 4 });
});

describe('the import of format 1', () => {
  const folder = 'format-1';

  it.each([false, true])('keeps reads and snapshots waiting until a sweep has done it (paused: %s)', async (paused) => {
    const { world, last } = await opened(folder);
    const jobs = async () => (await status(world.ports)).jobs.map(({ job }) => job);
    await switchWithoutJobs(world);
    await world.deliver(last.records, last.to);
    expect(await jobs()).toEqual(['upgrade', 'tidy']);
    for (const read of [
      () => world.rows('sum'),
      () => world.rows('sum', { exact: false }),
      () => world.reader.total('sum'),
      () => listBatches(world.ports),
      () => verify(world.ports),
      () => collect(snapshotLines(world.ports)),
    ])
      await expect(read()).rejects.toThrow('being upgraded');
    await world.sweep({ paused });
    expect([await world.total('sum'), world.items('cell'), await jobs()]).toEqual([COMMITTED, [], []]);
    expect(world.items('journal').filter(({ body }) => body.startsWith('{'))).toEqual([]);
  });

  it('is done by the switch, if the table is small, and a snapshot of that restores', async () => {
    const { world } = await opened(folder);
    await world.switched();
    const lines = await collect(snapshotLines(world.ports));
    const stage = await opened();
    await restore(stage.world.ports, () => lines);
    await finishAndCheck(stage);
  });

  it('counts the events whose IDs were claimed in format 2 while the old version was still taking its snapshot', async () => {
    const { world, records, last } = await opened(folder);
    await world.deliver(last.records, last.to);
    for (const record of records) await world.deliver([record]);
    const claims = world.items('id').filter(({ body }) => body.startsWith('['));
    expect(claims.length).toBeGreaterThan(5);
    const [header, ...items] = snapshotOf(folder).slice(0, -1);
    items.splice(-1, 0, ...claims.map((claim) => JSON.stringify(claim)));

    const stage = await opened();
    await restore(stage.world.ports, () => sealed(header, items));
    await finishAndCheck(stage);
  });
});

describe('a correction that was rolled back in format 2', () => {
  const HANDOVER = Date.parse('2024-12-30T02:00Z');
  const stored = JSON.parse(itemsOf('format-2').find(({ pk }) => pk === 'pipeline').body);
  const hourly = stored.series.find(({ metric }) => metric === 'hourly');
  const backfill = { source: 'orders', partial: true, published: null };
  const correction = {
    ...hourly,
    id: 'correction',
    version: 2,
    current: false,
    start: 0,
    hooksFrom: HANDOVER,
    backfill,
  };

  /** As that format left an item, once `hourly` had sent its windows up to the handover. */
  const rolledBack = (item) => {
    const edited = (change) => ({ ...item, body: JSON.stringify({ ...JSON.parse(item.body), ...change }) });
    if (item.sk === 'onFinal') return edited({ windows: { ...JSON.parse(item.body).windows, [hourly.id]: 9e15 } });
    if (item.pk !== 'pipeline') return item;
    const series = stored.series.map((one) => (one === hourly ? { ...one, hooksUntil: HANDOVER } : one));
    return edited({ series: [...series, correction] });
  };

  it.each(['table', 'snapshot'])('is refused with no archive, and if accepted sends again, from a %s', async (from) => {
    const { world, finals, records, last } = await opened();
    const [header, ...lines] = snapshotOf('format-2').slice(0, -1);
    const edited = lines.map((line) => JSON.stringify(rolledBack(JSON.parse(line))));
    if (from === 'snapshot') await restore(world.ports, () => sealed(header, edited));
    else for (const item of itemsOf('format-2')) await world.store.put({ item: rolledBack(item), expect: 'absent' });
    await expect(world.check(definitionOf({}))).rejects.toThrow(
      '"hourly" has open windows that "onFinal" could get only in part',
    );

    await world.deliver(last.records, last.to);
    await world.deliver(records);
    const time = '2025-01-04T05:00:00.000Z';
    world.clock.advance(Date.parse(time) - world.clock.now());
    await world.feed([{ ...orders[0], id: 41, time }]);
    await world.feed([{ id: 'c9', time }], last.to);
    for (let round = 0; round < 4; round++) {
      await world.sweep();
      await world.runReplays();
      world.clock.advance(120 * MINUTE);
    }
    expect(finals.findLast(({ metric }) => metric === 'hourly')).toMatchObject({ window: time, value: '1' });
  });
});

it.each([FORMAT, FORMAT + 1])(
  'refuses a table of a newer format in every way in, whose head starts with %i:',
  async (mark) => {
    const stage = await opened('format-2');
    const { world } = stage;
    await world.switched();
    for (const item of ['pipeline', 'fold', 'cursor'].flatMap(world.items)) {
      const body = item.pk === 'pipeline' ? JSON.stringify({ format: FORMAT + 1 }) : mark + item.body.slice(1);
      await world.store.put({ item: { ...item, body }, expect: item.version });
    }
    const deploy = [() => world.check(definitionOf({})), () => world.invoke(switchOn)];
    await expectRefused(stage, FormatError, 'Upgrade shardtally', ...deploy);
  },
);
