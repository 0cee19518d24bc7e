// The kinds of item that came with format 2: a later release must open them, and finish their work.

import { describe, expect, it } from 'vitest';
import { voidEvents } from '../../lib/engine/jobs/list.ts';
import { voidStep } from '../../lib/engine/jobs/void/void.ts';
import { explain } from '../../lib/engine/operate/explain/explain.ts';
import { explainPart } from '../../lib/engine/operate/explain/part.ts';
import { restore } from '../../lib/engine/operate/snapshot/restore.ts';
import { status } from '../../lib/engine/operate/status.ts';
import { verify } from '../../lib/engine/operate/verify/verify.ts';
import { collect } from '../world.ts';
import { finishExecutions, itemsOf, loadArchive, loadTable, recordsOf, since, snapshotOf } from './fixtures.ts';
import { calls, definitionOf, ERASED, metering, OPENED_AFTER, START } from './metering.ts';

const FOLDER = 'format-2/metering';

function opened(folder = FOLDER) {
  const heard = { finals: [], commits: [], alerts: [] };
  const stage = metering(definitionOf(3, heard));
  stage.world.clock.advance(OPENED_AFTER);
  loadArchive(stage.world, folder);
  return { ...stage, heard, folder };
}

/** By day and customer. The erased customer's second call came after the erasure. */
function recount(of) {
  const sums = {};
  for (const call of calls.filter(({ id, customer }) => customer !== ERASED || id > 1200)) {
    const name = `${new Date(call.time).toISOString().slice(0, 10)} ${call.customer}`;
    sums[name] = (sums[name] ?? 0) + of(call);
  }
  return sums;
}

async function finishAndCheck({ world, between, heard, folder }) {
  const sweeps = async () => {
    for (let round = 0; round < 4; round++) {
      await world.sweep({ foldAhead: Infinity });
      await world.runReplays();
    }
  };
  await world.deliver(between(1350));
  await sweeps();
  await world.redrive();
  await sweeps();

  const whole = async (metric) =>
    Object.fromEntries(
      (await world.rows(metric)).map(({ window, key, value, late }) => [
        `${window.slice(0, 10)} ${key}`,
        Number(value) + Number(late ?? 0),
      ]),
    );
  expect(await whole('tokens')).toEqual(recount(({ tokens }) => tokens));
  expect(await whole('added')).toEqual(recount(() => 1));
  expect([await world.total('users'), await world.total('refunded')]).toEqual([40, 0 + 10.5 + 1490.5]);
  // Format 2 does not say whether any event was dated before a "since".
  const earlier = { from: null, to: '2024-01-01T00:00:00.000Z', cause: 'they are before its "since"' };
  expect((await world.reader.metrics()).map(({ metric, missing }) => [metric, missing])).toMatchObject([
    ...['tokens', 'users', 'refunded'].map((metric) => [metric, undefined]),
    ['added', folder.startsWith('format-2') || folder.endsWith('migrated') ? [earlier] : undefined],
  ]);
  expect(await status(world.ports)).toMatchObject({
    parked: 0,
    backfills: [{ state: 'whole' }],
    actions: { length: 3 },
  });

  // The earlier version had sent its alerts, and fed the first batch to `onCommit`.
  expect(heard.alerts).toEqual([]);
  const fed = heard.commits.flatMap(({ rows }) => rows).filter(({ metric }) => metric === 'tokens');
  expect(fed.map(({ key }) => key[0])).toContain(calls[1499].customer);
  expect(fed.map(({ key }) => key[0])).not.toContain(calls[1001].customer);

  const row = { key: [calls[1002].customer], window: calls[1002].time };
  const events = await world.invoke((runtime) =>
    collect(explain(runtime.table, 'tokens', row, { ask: (request) => explainPart(runtime, request) })),
  );
  expect(events.map(({ event }) => event)).toEqual([calls[1002]]);
}

it.each([...since(2, 'metering'), ...since(3, 'midway/migrated')])(
  '%s has a table that opens, and whose running executions and other work finish',
  async (folder) => {
    const stage = opened(folder);
    const { world } = stage;
    await loadTable(world, folder);
    expect(await world.check(definitionOf(3))).toMatchObject({ untried: [] });
    const machines = recordsOf(folder, 'executions').map(({ machine }) => machine);
    expect(new Set(machines)).toEqual(new Set(['backfill', 'fold', undefined]));
    await finishExecutions(world, folder);
    const { done, opened: last } = await world.head();
    expect([done, (await world.cursor()).deferred]).toEqual([last, []]);
    await finishAndCheck(stage);
    expect((await verify(world.ports)).findings.filter(({ type }) => type !== 'unchecked')).toEqual([]);
  },
);

it.each(since(2, 'metering'))('%s has a snapshot that restores, and whose work finishes', async (folder) => {
  const stage = opened(folder);
  expect((await restore(stage.world.ports, () => snapshotOf(folder))).unreachable).toEqual([]);
  await finishAndCheck(stage);
});

describe(FOLDER, () => {
  it('takes a level with no "hold", though it does not know when its events were dated', async () => {
    const stage = opened();
    await restore(stage.world.ports, () => snapshotOf(FOLDER));
    await finishAndCheck(stage);
    const { metrics, ...rest } = definitionOf(3);
    const level = { type: 'level', from: 'calls', change: 'tokens', since: '2024-01-01' };
    expect((await stage.world.check({ ...rest, metrics: { ...metrics, level } })).refusals).toEqual([]);
  });

  it('leaves a correction whole that has yet to be filled when an event is voided', async () => {
    const stage = opened();
    const { world } = stage;
    await restore(world.ports, () => snapshotOf(FOLDER));
    await finishAndCheck(stage);
    const { metrics, ...rest } = definitionOf(3);
    world.deploy({ ...rest, metrics: { ...metrics, tokens: { ...metrics.tokens, version: 2, since: '2024-01-01' } } });
    const { id, customer, time } = calls[2];
    const options = { ids: [id], source: 'calls', from: time, to: time + 1 };
    await world.invoke((runtime) => voidEvents({ ...runtime, withCode: (job) => voidStep(runtime, job) }, options));
    for (const _ of [1, 2, 3]) await world.sweep({ foldAhead: Infinity });
    const { value, late = 0, partial } = await world.reader.get('tokens', { key: customer, window: time });
    expect([Number(value) + Number(late), partial]).toEqual([calls[1302].tokens, undefined]);
  });

  it('leaves the rows of an event that is voided partial, fed or filled, until a correction', async () => {
    const stage = opened();
    const { world } = stage;
    await restore(world.ports, () => snapshotOf(FOLDER));
    await finishAndCheck(stage);
    const { id, customer, time, tokens } = calls[2];
    const options = { ids: [id], source: 'calls', from: time, to: time + 1 };
    await world.invoke((runtime) => voidEvents({ ...runtime, withCode: (job) => voidStep(runtime, job) }, options));
    const row = (metric) => world.reader.get(metric, { key: customer, window: time });
    const both = tokens + calls[1302].tokens;
    expect([await row('tokens'), await row('added')]).toMatchObject([{ partial: true }, { partial: true }]);
    expect(Number((await row('tokens')).value) + Number((await row('tokens')).late ?? 0)).toBe(both);

    const { metrics, ...rest } = definitionOf(3);
    world.deploy({ ...rest, metrics: { ...metrics, tokens: { ...metrics.tokens, version: 2, since: '2024-01-01' } } });
    for (const _ of [1, 2, 3]) await world.sweep({ foldAhead: Infinity });
    const { value, late = 0, partial } = await row('tokens');
    expect([Number(value) + Number(late), partial]).toEqual([both - tokens, undefined]);
  });

  it('keeps its start', async () => {
    const { world } = opened();
    await loadTable(world, FOLDER);
    world.ports.startAt = undefined;
    await expect(world.check(definitionOf(3))).rejects.toThrow(new Date(START).toISOString());
  });
});

describe('a past series of format 2 that has yet to send some windows', () => {
  const [BEFORE, SENT] = ['2024-12-29', '2024-12-30'].map(Date.parse);
  const filledUntil = (published) => ({ source: 'calls', partial: false, published });

  /** `tokens` has taken its place, and has sent a day. Gives the rows that `onFinal` gets of that day after the upgrade. */
  async function sentAgain(past, present, change) {
    const { world, heard } = opened();
    for (const item of itemsOf(FOLDER)) {
      const stored = item.pk === 'pipeline' && JSON.parse(item.body);
      const [tokens, ...others] = stored.series ?? [];
      const own = {
        id: 'past',
        current: false,
        sent: null,
        start: 0,
        hooksFrom: BEFORE,
        backfill: filledUntil(BEFORE),
      };
      const series = [{ ...tokens, ...own, ...past }, { ...tokens, ...present }, ...others];
      const body = stored ? JSON.stringify({ ...stored, series }) : item.body;
      await world.store.put({ item: { ...item, body }, expect: 'absent' });
    }
    const { metrics, ...rest } = definitionOf(3, heard);
    const definition = { ...rest, metrics: { ...metrics, tokens: { ...metrics.tokens, ...change } } };
    await world.check(definition);
    world.deploy(definition);
    await finishExecutions(world, FOLDER);
    for (const _ of [1, 2, 3, 4]) await world.sweep({ foldAhead: Infinity });
    return heard.finals.filter(({ metric, window }) => metric === 'tokens' && Date.parse(window) === SENT);
  }

  it('lets no correction take over what its successor has sent', async () => {
    const present = { start: SENT, hooksFrom: SENT, backfill: filledUntil(START - 6000) };
    expect(await sentAgain({ hooksUntil: SENT }, present, { version: 2, since: '2024-01-01' })).toEqual([]);
  });

  it('is not filled with what a successor without "since" has sent', async () => {
    expect(await sentAgain({}, {}, {})).toEqual([]);
  });
});
