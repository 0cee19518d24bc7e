import { describe, expect, it, vi } from 'vitest';
import { seededRandom } from '../../../lib/hosts/memory/random.ts';
import { keyLabels } from '../../../lib/tools/view/labels.ts';
import { itemsOf } from '../../compatibility/fixtures.ts';
import { scene, switchWithoutJobs } from '../../compatibility/scene.ts';
import { at, billing } from '../../engine/deploy/billing.ts';
import { createWorld, numbered } from '../../world.ts';
import { serve } from './serve.ts';

// Limits that a small table can reach.
vi.mock('../../../lib/define/limits/cli.ts', async (original) => ({
  ...(await original()),
  SHOWN_ROWS: 3000,
  PEEKED_ROWS: 700,
}));
vi.mock('../../../lib/define/limits/protocol.ts', async (original) => ({
  ...(await original()),
  MAX_EXACT_ROWS: 5000,
}));

const [HOUR, DAY] = [3_600_000, 86_400_000];
const START = Date.UTC(2024, 0, 1);
const iso = (time) => new Date(time).toISOString();
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const pairs = (figures) => figures.map(({ label, value }) => [label, value]);
const windowed = (type, window = '1h') => ({ type, of: 'n', by: 'key', window });

async function served(metric, events, { folding = true, ...options } = {}) {
  const world = createWorld({ time: 'time', metrics: { m: metric }, ...options }, { folding });
  await world.feed(events);
  const { card } = await serve(world);
  return { world, card: (choice) => card('m', choice) };
}

describe('the figures', () => {
  const sum = (all) => all.reduce((total, { n }) => total + n, 0);
  const ORACLES = {
    count: (all) => all.length,
    sum,
    min: (all) => Math.min(...all.map(({ n }) => n)),
    max: (all) => Math.max(...all.map(({ n }) => n)),
    avg: (all) => sum(all) / all.length,
    distinct: (all) => new Set(all.map(({ n }) => n)).size,
    approxDistinct: (all) => new Set(all.map(({ n }) => n)).size,
    last: (all) => all.reduce((a, b) => (b.time > a.time ? b : a)).n,
  };

  it('say how many of the latest events had no value', async () => {
    const { card } = await served(windowed('sum'), [{ time: START, n: 1 }, { time: START }, { time: START, m: 1 }]);
    expect((await card()).notes).toEqual(['2 of the latest 3 events had no value for this metric.']);
  });

  it('are those of the events, for every type, from pages and journal, on time and late', async () => {
    const random = seededRandom(7);
    const pick = (count) => Math.floor(random() * count);
    let serial = 0;
    const event = (hour, late) => ({
      time: START + hour * HOUR + serial++,
      a: `a${pick(3)}`,
      b: `b${pick(4)}`,
      n: pick(40) - 9,
      late,
    });
    const metric = (type) => ({ type, ...(type !== 'count' && { of: 'n' }), by: ['a', 'b'], window: '1h' });
    const metrics = Object.fromEntries(Object.keys(ORACLES).map((type) => [type, metric(type)]));
    const world = createWorld({ time: 'time', lateness: '1m', metrics });
    const batches = [
      times(120, (at) => event(at % 6, false)),
      times(30, () => event(pick(4), true)),
      times(40, () => event(6 + pick(2), false)),
      times(30, () => event(pick(4), true)),
    ];
    for (const [at, batch] of batches.entries()) {
      await world.feed(batch);
      if (at === 1) await world.sweep();
    }
    const { card } = await serve(world);
    const hourOf = ({ time }) => iso(time - (time % HOUR));

    for (const [type, oracle] of Object.entries(ORACLES)) {
      const amount = (all) => (all.length === 0 ? null : Number(oracle(all).toFixed(6)));
      const expected = (all) => [amount(all.filter(({ late }) => !late)), amount(all)];
      const amounts = ({ value, total }) => [value, total].map((text) => text && Number(Number(text).toFixed(6)));
      const grouped = (all, by) =>
        Object.fromEntries(all.map(by).map((id) => [id, expected(all.filter((one) => by(one) === id))]));
      const listed = (figures, field) => Object.fromEntries(figures.map((one) => [one[field], amounts(one)]));

      const all = await card(type, { by: 'part' });
      expect([amounts(all.whole), listed(all.top, 'label'), listed(all.bars, 'id')]).toEqual([
        expected(batches.flat()),
        grouped(batches.flat(), ({ a }) => a),
        grouped(batches.flat(), hourOf),
      ]);
      const [from, to] = [START + HOUR, START + 6 * HOUR];
      const some = batches.flat().filter(({ a, time }) => a === 'a1' && time >= from && time < to);
      const one = await card(type, { by: 'part', key: 'a1', from: iso(from), to: iso(to) });
      expect([amounts(one.whole), listed(one.top, 'label')]).toEqual([expected(some), grouped(some, ({ b }) => b)]);
      const totals = one.top.map(({ total }) => Number(total));
      expect(totals).toEqual(totals.toSorted((a, b) => b - a));
    }
  });

  it('stay exact, and can be narrowed by the IDs that they carry', async () => {
    const [time, later] = [START, START + HOUR];
    const { card } = await served(windowed('sum'), [
      { time, key: 'a', n: '9007199254740992.1' },
      { time, key: 'b', n: '9007199254740992.2' },
      { time: later, key: 'a', n: 0.2 },
      { time: later, key: null, n: 5 },
    ]);
    const sum = await card();
    expect(sum.bars.map(({ value }) => value)).toEqual(['18014398509481984.3', '5.2']);
    expect(pairs(sum.top)).toEqual([
      ['a', '9007199254740992.3'],
      ['b', '9007199254740992.2'],
      ['(null)', '5'],
    ]);
    expect((await card({ window: sum.bars[0].id })).top.map(({ label }) => label)).toEqual(['b', 'a']);
    expect((await card({ key: sum.top[0].id })).bars.at(-1).value).toBe('0.2');
  });

  it('never add up windows that overlap', async () => {
    const events = times(300, (at) => ({ time: START + at * HOUR, key: 'a', n: at }));
    const { card } = await served(windowed('sum', { size: '2h', every: '1h' }), events);
    const all = await card({ range: 'all' });
    expect(all).toMatchObject({ window: iso(START + 299 * HOUR), whole: { value: '299' }, top: [{ value: '299' }] });
    expect(all.bars.map(({ value }) => value)).toEqual([...times(199, (at) => String(2 * (100 + at) + 1)), '299']);
    expect((await card({ window: iso(START) })).whole.value).toBe('1');
  });

  it('run across a correction, and say where they are partial and why', async () => {
    const bill = billing();
    await bill.use(3);
    await bill.driver.deploy(bill.define({ version: 2 }));
    await bill.use(3);
    await bill.driver.deploy(bill.define({ version: 3, since: at(5), of: ({ tokens }) => 2 * tokens }));
    await bill.use(1);
    await bill.close();
    const { call, overview } = await serve(bill.driver, bill.driver.ports.store);
    const { series } = (await overview()).metrics.find(({ current }) => current);
    const card = async (range) =>
      JSON.parse((await call(`/api/metric?${new URLSearchParams({ series, ...range })}`)).body);
    const standing = ({ value, final, partial }) => [value, final, partial];

    const latest = await card();
    expect(latest.bars.map(standing)).toEqual(['10', '10', '20', '20'].map((value) => [value, true, undefined]));
    expect([latest.whole, ...latest.top].map(standing)).toEqual(Array(2).fill(['60', true, undefined]));
    const all = await card({ from: at(0), to: at(7) });
    expect([all.whole, ...all.top].map(standing)).toEqual(Array(2).fill(['60', false, true]));
    expect(all.notes).toEqual([
      expect.stringContaining('from 2026-03-01 00:00 UTC and before 2026-03-01 03:00 UTC: events were'),
    ]);
  });

  it('come from a table that the first release wrote, once it is imported', async () => {
    const { world } = await scene({});
    for (const item of itemsOf('format-1')) await world.store.put({ item, expect: 'absent' });
    await switchWithoutJobs(world);
    expect((await (await serve(world)).call('/api/overview')).body).toContain('being upgraded');
    const metrics = await world.reader.metrics();
    expect(metrics.length).toBeGreaterThan(8);
    await world.sweep();
    const { card } = await serve(world);
    for (const { metric, window, keyParts } of metrics) {
      const rows = await world.rows(metric);
      if (window && keyParts > 0) continue;
      const { bars } = await card(metric);
      expect(bars.map(({ value }) => value).sort(), metric).toEqual(rows.map(({ value }) => value).sort());
    }
  });
});

describe('keys', () => {
  it('each lead to their own rows, however odd they are', async () => {
    const keys = [null, '', '(null)', '[null]', '[', ' a', 'a', 'a ', 'a\n', '\ud800', 'a&b=c#?', 'a\u200b'];
    const { card } = await served(
      { type: 'sum', of: 'n', by: 'key' },
      keys.map((key, n) => ({ time: START, key, n })),
    );
    const [first, second] = [await card(), await card({ page: 2 })];
    expect([first.hasMore, second.hasMore, second.skipped]).toEqual([true, false, 10]);
    const figures = [...first.top, ...second.top];
    expect(new Set(first.bars.map(({ label }) => label)).size).toBe(keys.length);
    const values = await Promise.all(figures.map(async ({ id }) => (await card({ key: id })).whole.value));
    expect(values).toEqual(times(keys.length, String).reverse());
  });

  it('are found by any of their parts', async () => {
    const events = [
      ['UK', 'a-17', 1],
      ['UK', 'b', 2],
      ['Peru', 'A-17', 4],
      ['a-17 Inc', 'c', 8],
      ['a-17 Inc', 'd', 16],
    ];
    const { card } = await served(
      { type: 'sum', of: 'n', by: ['a', 'b'] },
      events.map(([a, b, n]) => ({ time: START, a, b, n })),
    );
    expect(pairs((await card({ by: 'part', find: 'a-17' })).top)).toEqual([['a-17 Inc', '24']]);
    expect(pairs((await card({ by: 'part', find: 'a-17', in: 1 })).top)).toEqual([
      ['Peru · A-17', '4'],
      ['UK · a-17', '1'],
    ]);
    expect((await card()).top.map(({ label }) => label).slice(0, 2)).toEqual(['a-17 Inc · d', 'a-17 Inc · c']);
  });

  it('show each place at which long ones differ', () => {
    const path = (project, region) => [`${'a'.repeat(60)}/${project}/${'b'.repeat(60)}/${region}/${'c'.repeat(60)}`];
    const choices = ['red', 'tan'].flatMap((project) => ['eu', 'us'].map((region) => [project, region]));
    const labels = keyLabels(choices.map((choice) => path(...choice)));
    expect(labels).toEqual(
      choices.map(([project, region]) => expect.stringMatching(`^a+…a+/${project}/b+…b+/${region}/c+…c+$`)),
    );
  });
});

describe('the range', () => {
  it.each([
    ['in its pages', true, 5],
    ['in its pages, with many keys', true, 20],
    ['still in the journal', false, 5],
  ])('is the latest 120 windows of many that are %s, and pages through all of them once', async (_, folding, keys) => {
    const events = times(300, (n) => times(keys, (key) => ({ time: START + n * HOUR, key, n }))).flat();
    const { card } = await served(windowed('sum'), events, { folding });
    const all = times(300, (n) => String(keys * n));
    const values = ({ bars }) => bars.map(({ value }) => value);
    let shown = await card();
    expect([shown.omitted, values(shown), shown.range.later]).toEqual(['windows', all.slice(-120), null]);
    for (const way of ['earlier', 'later']) {
      const pages = [values(shown)];
      while (shown.range[way]) {
        shown = await card(shown.range[way]);
        pages.push(values(shown));
      }
      expect((way === 'later' ? pages : pages.reverse()).flat()).toEqual(all);
    }
  });

  it('passes over times that have no rows', async () => {
    const events = times(130, (n) => ({ time: START - n * 9 * DAY, key: 'a', n }));
    const { card } = await served(windowed('sum', '1m'), events);
    const latest = await card();
    const sum = (count, first) => String(count * first + (count * (count - 1)) / 2);
    expect([latest.whole.value, (await card(latest.range.earlier)).whole.value]).toEqual([sum(120, 0), sum(10, 120)]);
  });

  it.each([
    ['day', 'Pacific/Kiritimati', '2024-03-10', '10 Mar 2024', '2024-03-09T10:00:00.000Z'],
    ['day', 'America/Sao_Paulo', '2018-11-04', '4 Nov 2018', '2018-11-04T03:00:00.000Z'],
    ['week', 'America/New_York', '2024-03-10', 'Week of 4 Mar 2024', '2024-03-04T05:00:00.000Z'],
    ['month', 'Europe/London', '2011-05-31', 'May 2011', '2011-04-30T23:00:00.000Z'],
  ])('takes a date as one of its zone, for a %s in %s', async (calendar, timeZone, date, label, start) => {
    const events = [-1, 0].map((ms) => ({ time: Date.parse(start) + ms, key: 'a', n: 5 + ms }));
    const { card } = await served(windowed('sum', { calendar, timeZone }), events);
    const { bars, range } = await card({ from: date, to: iso(Date.parse(date) + DAY).slice(0, 10) });
    expect(bars).toMatchObject([{ id: start, label, value: '5' }]);
    expect((await card(range.earlier)).bars).toMatchObject([{ value: '4' }]);
  });

  it.each([
    ['2024-01-01', '2024-02-01', '2024-03-01'],
    ['2023-12-31', '2024-01-31', '2024-02-29'],
    ['2024-01-31', '2024-02-29', '2024-03-31'],
    ['2024-01-01', '2024-01-08', '2024-01-15'],
  ])('moves from %s and %s on to %s, and back', async (from, to, next) => {
    const events = [-400, 300].map((days) => ({ time: START + days * DAY, key: 'a', n: 1 }));
    const { card } = await served(windowed('sum', { calendar: 'day', timeZone: 'America/New_York' }), events);
    const { later } = (await card({ from, to })).range;
    expect([later, (await card(later)).range.earlier]).toEqual([
      { from: to, to: next },
      { from, to },
    ]);
  });

  it('gathers many windows into bars, and names no part of a month as the whole', async () => {
    const events = times(1500, (day) => ({ time: Date.UTC(2020, 0, 15 + day, 12), key: 'a', n: 1 }));
    const { card } = await served(windowed('sum', '1d'), events);
    const { bars, whole } = await card({ range: 'all' });
    expect([whole.value, ...pairs(bars.slice(0, 2))]).toEqual([
      '1500',
      ['15 Jan 2020 00:00 to 1 Feb 2020 00:00', '17'],
      ['February 2020', '29'],
    ]);
    expect((await card(bars[1].range)).bars).toHaveLength(29);
  });

  it('says that windows have expired', async () => {
    const events = times(10, (n) => ({ time: Date.UTC(2024, 11, 22 + n), key: 'a', n: 1 }));
    const { card, world } = await served({ ...windowed('sum', '1d'), retain: '3d' }, events, { lateness: '1h' });
    for (const _ of [1, 2]) await world.sweep();
    const { notes, bars, whole } = await card({ from: '2024-12-01', to: '2024-12-31' });
    expect(bars.length).toBeLessThan(10);
    expect([notes, whole.value]).toEqual([
      [`Windows before ${bars[0].label} are no longer kept.`],
      String(bars.length),
    ]);
  });
});

describe('a large metric', () => {
  it('is shown for all of its windows', async () => {
    const events = times(60, (hour) => times(100, (key) => ({ time: START + hour * HOUR, key, n: 1 }))).flat();
    const { card } = await served(windowed('sum'), events);
    const { bars, whole, notes } = await card();
    expect([bars.map(({ value }) => value), whole.value, notes]).toEqual([Array(60).fill('100'), '6000', []]);
  });

  it('has its whole total when its keys are too many to rank, and can still be asked for any key', async () => {
    const world = createWorld({ metrics: { m: { type: 'sum', of: 'n', by: 'key' } } }, { folding: true });
    await world.feed(numbered(1, 9999));
    const { card } = await serve(world);
    const all = await card('m', { find: 'k9999' });
    expect(all).toMatchObject({ omitted: 'keys', whole: { value: '49995000' }, ranked: 0, spelled: { id: 'k9999' } });
    expect((await card('m')).ranked).toBe(3000);
    expect((await card('m', { key: 'k9999' })).whole.value).toBe('9999');
  });

  it('has its distinct values merged', async () => {
    const events = times(4000, (n) => ({ time: START + (n % 2) * HOUR, key: n < 1000 ? 'a' : 'b', n }));
    const { card } = await served(windowed('distinct'), events);
    expect(await card()).toMatchObject({ whole: { value: '4000' }, top: [{ value: '3000' }, { value: '1000' }] });
  });

  it('says why it has no figure of too many distinct values, and shows the other figures', async () => {
    const events = times(5200, (n) => ({ time: START + (n % 2) * HOUR, key: 'ab'[n % 2], n }));
    const { card } = await served(windowed('distinct'), events);
    const notes = [expect.stringMatching(/not shown: a total holds at most 5000 .*"approxDistinct"/)];
    expect(await card()).toMatchObject({ whole: null, top: [], notes, range: { from: '2024-01-01T00:00' } });
    expect(await card({ key: 'a' })).toMatchObject({ whole: { value: '2600' }, bars: [{ value: '2600' }], notes: [] });
    expect(await card({ window: iso(START) })).toMatchObject({
      whole: { value: '2600' },
      top: { length: 1 },
      notes: { length: 1 },
    });
  });
});
