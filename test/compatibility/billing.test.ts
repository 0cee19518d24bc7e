// What came with format 3: a later release must open it, and finish its work.

import { describe, expect, it } from 'vitest';
import { restore } from '../../lib/engine/operate/snapshot/restore.ts';
import { status } from '../../lib/engine/operate/status.ts';
import { verify } from '../../lib/engine/operate/verify/verify.ts';
import { billing, definitionOf, hour } from './billing.ts';
import { recount, rowName } from './billing-recount.ts';
import { FOLDERS, finishExecutions, loadArchive, loadTable, recordsOf, snapshotOf } from './fixtures.ts';

const ALL_TIME = { from: hour(0), to: hour(168), by: 'customer', withLate: true };

function opened(fixture) {
  const calls = recordsOf(fixture, 'calls');
  const stage = billing(definitionOf(6, (hook, call) => calls.push({ hook, call }), true));
  stage.goTo(hour(99.25));
  loadArchive(stage.world, fixture);
  return { ...stage, calls };
}

async function settle(world) {
  await world.sweep({ foldAhead: Infinity });
  await world.runReplays();
  for (const _ of [1, 2]) await world.sweep({ foldAhead: Infinity });
}

const onTime = ({ value }) => Number(value);
const whole = ({ value, late }) => Number(value) + Number(late ?? 0);
const byName = (rows, number = whole) =>
  Object.fromEntries(rows.map((row) => [rowName(row.key, row.window ?? null), number(row)]));
const nonZero = (rows) => Object.fromEntries(Object.entries(rows).filter(([, number]) => number !== 0));

async function checkRows(world, expected) {
  for (const [metric, rows] of Object.entries(expected.rows))
    expect([metric, nonZero(byName(await world.rows(metric)))]).toEqual([metric, rows]);
  for (const [metric, rows] of Object.entries(expected.values))
    expect([metric, byName(await world.rows(metric), onTime)]).toEqual([metric, rows]);
  const totals = async (metric, options) => byName(await world.reader.total(metric, { ...ALL_TIME, ...options }));
  expect(await totals('tokens')).toEqual(expected.tokens);
  expect(await totals('seats', { measure: 'last' })).toEqual(expected.seats);
  expect(await totals('storage', { measure: 'area', unit: '1m' })).toEqual(expected.storageMinutes);
  expect(byName(await world.rows('seats', { at: hour(6) }), onTime)).toEqual(expected.earlySeats);
  // The pings of a round are nanoseconds apart, and the first is the latest.
  expect((await world.reader.get('latest')).value).toBe('10.0');
  expect(await world.total('crowd')).toBeCloseTo(1600, -2);
}

/** The calls of both releases together, as a service that takes each ID once would have them. */
function checkCalls(calls, { rows }) {
  const isStaying = ({ call }) => !['erased', 'leaver'].includes(call.key[0]);
  const taken = new Map();
  for (const { hook, call, failed } of calls.filter(isStaying)) {
    const earlier = taken.get(call.id);
    if (earlier && hook !== 'alert') expect(call).toEqual(earlier.call);
    if (earlier) expect([call, earlier.failed]).toEqual([call, true]);
    taken.set(call.id, { hook, call, failed });
  }
  expect([...taken.values()].filter(({ failed }) => failed)).toEqual([]);
  const callsOf = (wanted, metric) =>
    [...taken.values()].flatMap(({ hook, call }) => (hook === wanted && call.metric === metric ? call : []));
  const namesOf = (some) => some.map(({ key, window }) => rowName(key, window)).sort();
  const due = (metric) => Object.entries(rows[metric]).filter(([name]) => !/^(erased|leaver) | 2025-01-06/.test(name));

  const billed = {};
  for (const { key, window, amount } of callsOf('amount', 'tokens'))
    billed[rowName(key, window)] = (billed[rowName(key, window)] ?? 0) + Number(amount);
  expect(nonZero(billed)).toEqual(Object.fromEntries(due('tokens')));
  const finals = namesOf(callsOf('final', 'tokens'));
  expect(finals).toEqual([...new Set(finals)]);
  expect(finals).toEqual(expect.arrayContaining(due('tokens').map(([name]) => name)));
  const alerts = namesOf(callsOf('alert', 'tokens'));
  expect(alerts).toEqual([...new Set(alerts)]);
  expect(alerts).toEqual(expect.arrayContaining(due('tokens').flatMap(([name, sum]) => (sum >= 250 ? name : []))));
}

async function finishAndCheck({ world, rounds, goTo, calls }, jobs = false) {
  await settle(world);
  goTo(rounds[10].arrivedAt);
  for (const batch of rounds[10].batches) await world.deliver(...batch);
  await settle(world);
  const expected = recount(jobs);
  await checkRows(world, expected);
  checkCalls(calls, expected);
  const { parked, actions } = await status(world.ports);
  const done = actions.map(({ type, done }) => done && type).reverse();
  expect([parked, done.join(' ')]).toEqual([0, `drop erase erase void void${jobs ? ' void erase drop' : ''}`]);
  const partial = (await world.reader.metrics()).filter(({ current, missing }) => current && missing);
  expect(
    partial
      .map(({ metric }) => metric)
      .sort()
      .join(' '),
  ).toBe('calls most newer paid plans reshaped thrown users');
}

describe.each(FOLDERS.slice(2))('%s', (folder) => {
  const base = `${folder}/billing`;

  it('says which windows are partial, and why', async () => {
    const { world } = opened(base);
    await loadTable(world, base);
    await world.switched();
    const hours = (time) => (time ? (Date.parse(time) - hour(0)) / (hour(1) - hour(0)) : '');
    const lines = (await world.reader.metrics()).flatMap(({ metric, missing = [] }) =>
      missing.map(({ from, to, cause }) => `${metric} ${hours(from)}-${hours(to)} ${cause}`),
    );
    const starts = [
      'calls 1-2 events were counted without this series, and the archive does not have them',
      'newer 5-25 events were counted before this series was deployed',
      'dropped 24-99 events were counted while this series was not deployed',
      'retired 82- the deployed definition does not feed this series',
      'thrown 24-25 its code threw on 1 past event(s)',
      'most 5-6 they hold events that were voided',
      'paid - they hold events that were voided',
      'reshaped 0-24 they are before its "since"',
      'reshaped 24-72 a backfill is bringing them in',
      'reshaped 72-96 a backfill waits',
    ];
    expect(starts.filter((start) => !lines.some((line) => line.startsWith(start)))).toEqual([]);
  });

  it('has a table that opens, and whose running executions and other work finish', async () => {
    const stage = opened(base);
    await loadTable(stage.world, base);
    await finishExecutions(stage.world, base);
    const faults = async () => (await verify(stage.world.ports)).findings.filter(({ type }) => type !== 'unchecked');
    expect(await faults()).toEqual([]);
    await finishAndCheck(stage);
    expect(await faults()).toEqual([]);
  });

  it('has a snapshot that restores, and whose work finishes', async () => {
    const stage = opened(base);
    expect((await restore(stage.world.ports, () => snapshotOf(base))).unreachable).toEqual([]);
    await finishAndCheck(stage);
  });

  it.each([
    ...['restored', 'switching', 'summing', 'following'].map((name) => [name, false]),
    ...['voiding', 'erasing', 'dropping'].map((name) => [name, true]),
  ])('has a table that was left %s, and whose work finishes', async (name, jobs) => {
    const stage = opened(`${folder}/midway/${name}`);
    await loadTable(stage.world, `${folder}/midway/${name}`);
    await finishAndCheck(stage, jobs);
  });
});
