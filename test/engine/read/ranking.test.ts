import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { HOUR } from '../../../lib/define/limits/units.ts';
import { scopeFor, totalScopeFor } from '../../../lib/engine/read/options.ts';
import { topRows } from '../../../lib/engine/read/top-rows.ts';
import { topTotals } from '../../../lib/engine/read/top-totals.ts';
import { tableOf } from '../../../lib/engine/storage/table.ts';
import { createWorld } from '../../world.ts';

vi.mock('../../../lib/define/limits/protocol.ts', async (real) => ({ ...(await real()), MAX_EXACT_ROWS: 600 }));

const START = Date.parse('2020-01-01T00:00Z');
const ORACLES = {
  sum: (values) => values.reduce((total, value) => total + value, 0),
  min: (values) => Math.min(...values),
  distinct: (values) => new Set(values).size,
};
const worldOf = (type) =>
  createWorld(
    { time: 'time', metrics: { m: { type, of: 'n', by: ['a', 'b'], window: '1h' } } },
    { tuning: { pageBytes: 200 } },
  );
const eventOf = (a, n, b = 0, hour = 0) => ({ a: `a${1000 + a}`, b: `b${b}`, n, time: START + hour * HOUR });

/** Each way to rank, with what it calls an entrant. All of them hold only a few at once. */
const KINDS = {
  rows: { nameOf: ({ a, b, time }) => [new Date(time).toISOString(), a, b] },
  byFirst: { total: { by: [0] }, nameOf: ({ a }) => [a] },
  byBoth: { total: { by: [0, 1] }, nameOf: ({ a, b }) => [a, b] },
  bySecond: { total: { by: [1] }, nameOf: ({ b }) => [b] },
  ofPrefix: { total: { prefix: 'a1001', by: [1, 0] }, nameOf: ({ a, b }) => a === 'a1001' && [b, a] },
};

async function ranked(ports, kind, count, options = {}) {
  const { total } = KINDS[kind];
  const [top, scope] = total ? [topTotals, totalScopeFor('m', total)] : [topRows, scopeFor('m', {})];
  const rows = await top(tableOf(ports), scope, { exact: true, limit: 3, ...options }, {}, count);
  return rows.map(({ window, key, value }) => `${[window ?? [], key].flat()} ${value}`);
}

function expected(events, type, kind, count) {
  const groups = new Map();
  for (const event of events) {
    const name = KINDS[kind].nameOf(event);
    if (name) groups.set(String(name), [...(groups.get(String(name)) ?? []), event.n]);
  }
  return [...groups]
    .map(([name, values]) => [name, ORACLES[type](values)])
    .sort(([a, x], [b, y]) => y - x || (a < b ? -1 : 1))
    .slice(0, count)
    .map((pair) => pair.join(' '));
}

/** Ports whose store runs `before` ahead of each call. */
function interrupted(world, before) {
  let turn = Promise.resolve();
  const between =
    (method) =>
    (...args) => {
      turn = turn.then(() => before(...args)).then(() => world.store[method](...args));
      return turn;
    };
  const store = Object.fromEntries(['get', 'getMany', 'query'].map((method) => [method, between(method)]));
  return { ...world.ports, store };
}

test('a ranking is that of one cut, whenever batches commit and fold, and whether values rise or fall', async () => {
  const event = fc.tuple(fc.nat(30), fc.integer({ min: -50, max: 50 }), fc.nat(7), fc.nat(2));
  const batch = fc.array(
    event.map((parts) => eventOf(...parts)),
    { minLength: 15, maxLength: 60, size: 'max' },
  );
  const property = fc.asyncProperty(
    fc.constantFrom(...Object.keys(ORACLES)),
    fc.constantFrom(...Object.keys(KINDS)),
    fc.array(batch, { minLength: 5, maxLength: 5 }),
    fc.integer({ min: 1, max: 6 }),
    fc.integer({ min: 10, max: 45 }),
    fc.constantFrom(undefined, HOUR),
    async (type, kind, batches, count, every, maxAge) => {
      const world = worldOf(type);
      await world.feed(batches[0]);
      await world.fold();
      await world.feed(batches[1]);
      expect(await ranked(world.ports, kind, count, { exact: false })).toEqual(expected(batches[0], type, kind, count));
      let [calls, fed] = [0, 2];
      const ports = interrupted(world, async () => {
        if (++calls % every === 0 && fed < batches.length) await world.feed(batches[fed++]).then(() => world.fold());
      });
      const found = await ranked(ports, kind, count, { maxAge });
      const cuts = [2, 3, 4, 5].map((taken) => expected(batches.slice(0, taken).flat(), type, kind, count));
      expect(cuts).toContainEqual(found);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test("a ranking by days' rows passes over no key, wherever the pages end", async () => {
  const cells = fc.tuple(fc.nat(150), fc.integer({ min: 1, max: 999 }), fc.nat(1), fc.nat(71));
  const range = { by: [0], from: START, to: START + 72 * HOUR };
  const isRight = async (drawn) => {
    const [world, events] = [worldOf('sum'), drawn.map((cell) => eventOf(...cell))];
    await world.feed([...events, eventOf(0, 0, 0, 100)]);
    for (const _ of [1, 2, 3]) await world.sweep({ foldAhead: Infinity });
    const rows = await topTotals(tableOf(world.ports), totalScopeFor('m', range), { exact: true, limit: 20 }, {}, 5);
    expect(rows.map(({ key, value }) => `${key} ${value}`)).toEqual(expected(events, 'sum', 'byFirst', 5));
  };
  await fc.assert(fc.asyncProperty(fc.array(cells, { minLength: 400, maxLength: 400 }), isRight), {
    seed: 1,
    numRuns: 4,
    endOnFailure: true,
  });
});

test.each(['rows', 'byFirst'])('%s: there can be more entrants than a read may hold', async (kind) => {
  const world = worldOf('sum');
  const folded = Array.from({ length: 700 }, (_, a) => eventOf(a, a));
  // The best of the pages all fall, and one of the worst rises.
  const tail = [eventOf(1, 5000), ...folded.slice(-20).map((event) => ({ ...event, n: -1000 }))];
  await world.feed(folded);
  await world.fold();
  await world.feed(tail);
  expect(await ranked(world.ports, kind, 3, { limit: 100 })).toEqual(expected([...folded, ...tail], 'sum', kind, 3));
});

test.each(['rows', 'byFirst'])('%s: a ranking ends though folds keep overtaking it with new keys', async (kind) => {
  const world = worldOf('sum');
  const events = Array.from({ length: 10 }, (_, a) => eventOf(a, a));
  await world.feed(events);
  await world.fold();
  let batches = 0;
  const ports = interrupted(world, async (pk) => {
    if (!/^page#.*#0$/.test(pk)) return;
    if (++batches > 40) throw new Error('it goes on and on');
    // Each batch moves an amount to a new key, so a part of a batch would show in the sum.
    await world.feed([eventOf(0, -1), { ...eventOf(0, 1), a: `${100 - batches}` }]).then(() => world.fold());
  });
  const found = await ranked(ports, kind, 100, { limit: 9 });
  expect(ORACLES.sum(found.map((line) => Number(line.split(' ')[1])))).toBe(45);
});
