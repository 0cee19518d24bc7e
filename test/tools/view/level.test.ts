import { expect, it } from 'vitest';
import { explainPart } from '../../../lib/engine/operate/explain/part.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { createWorld } from '../../world.ts';
import { serve } from './serve.ts';

const STORAGE = { storage: { type: 'level', of: 'gb', by: ['customer', 'region'], entity: 'volume' } };
const reading = (time, customer, region, gb) => ({ time: `2024-12-31T${time}Z`, customer, region, gb, volume: 'v' });

async function storageWorld() {
  const world = createWorld({ time: 'time', lateness: '1m', metrics: STORAGE }, { archive: new MemoryArchive() });
  await world.feed([
    reading('10:00', 'acme', 'eu', 5),
    reading('12:30', 'acme', 'eu', 2),
    reading('11:00', 'bolt', 'eu', 4),
  ]);
  await world.sweep();
  await world.feed([reading('11:00', 'acme', 'us', 10)]);
  return world;
}
const lines = (figures) => figures.map(({ label, value, late }) => [label, value, late].join(' ').trim());

it("shows a level's keys now or at the end of a range, and one key's peaks and events", async () => {
  const world = await storageWorld();
  const explain = (request) => world.invoke((runtime) => explainPart(runtime, request));
  const { card, events } = await serve(world, world.store, { explain });
  const now = await card('storage', { by: 'part' });
  expect(lines([now.whole, ...now.top])).toEqual(['At 2025-01-01 00:00:00 16', 'acme 12', 'bolt 4']);
  const then = await card('storage', { key: 'acme', to: '2024-12-31T12:00' });
  expect(lines([then.whole, ...then.top])).toEqual(['At 2024-12-31 11:59:59 5 10', 'us 0 10', 'eu 5']);
  expect(then.whole).toMatchObject({ total: '15', final: true });
  expect(lines((await card('storage', { find: 'BOL' })).top)).toEqual(['bolt · eu 4']);

  const key = '["acme","eu"]';
  const one = await card('storage', { key, from: '2024-12-31T12:28', to: '2024-12-31T12:32' });
  expect(one.bars.map(({ value, final }) => `${value} ${final}`)).toEqual(['5 true', '5 false', '2 false', '2 false']);
  expect(one.range.earlier).toEqual({ from: '2024-12-31T12:24', to: '2024-12-31T12:28' });
  expect((await card('storage', { key, range: 'all' })).range).toMatchObject({ from: '2024-12-31T10:00' });
  expect(await events('storage', { key, to: '2024-12-31T12:00' })).toMatchObject({ count: 1, agrees: true });
});

it('shows a level now if the range has not ended, and still moves by its length', async () => {
  const world = await storageWorld();
  await world.feed([{ ...reading('10:00', 'acme', 'eu', 70), time: '2025-01-01T00:03Z' }]);
  const explain = (request) => world.invoke((runtime) => explainPart(runtime, request));
  const { card, events } = await serve(world, world.store, { explain });
  const choice = { key: '["acme","eu"]', ...(await card('storage')).range.thisMonth };
  const { whole, bars, range } = await card('storage', choice);
  expect(lines([whole, bars.at(-1)])).toEqual(['At 2025-01-01 00:00:00 2', '1 Jan 2025 00:00 2']);
  expect(range).toMatchObject({ earlier: { from: '2024-12-01T00:00', to: '2025-01-01T00:00' }, later: null });
  expect(await events('storage', choice)).toMatchObject({ count: 2, agrees: true });
});

it('shows no figure of a level that is too large, and still finds one key', async () => {
  const world = createWorld({ time: 'time', metrics: STORAGE }, { folding: true, tuning: { pageBytes: 60 } });
  await world.feed(Array.from({ length: 2100 }, (_, at) => reading('10:00', `c${at}`, 'eu', at)));
  const { card } = await serve(world);
  expect(await card('storage', { find: 'c7' })).toMatchObject({
    ...{ whole: null, top: [], spelled: { id: 'c7', isListed: false } },
    notes: [expect.stringContaining('too many points')],
  });
  expect((await card('storage', { key: 'c7' })).whole.value).toBe('7');
});
