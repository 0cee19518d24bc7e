import { expect, it } from 'vitest';
import { readerOf } from './by-the-page.ts';
import { FOLDERS, itemsOf } from './fixtures.ts';
import { calls, ERASED } from './metering.ts';

const DAY = 86_400_000;
const items = itemsOf(`${FOLDERS.at(-1)}/metering`);
const sum = (numbers) => numbers.reduce((total, each) => total + Number(each ?? 0), 0);

// Calls up to 1,200 are in the pages, but for a parked one and an erased one. Those up to 1,350 are in the journal.
const folded = calls.slice(0, 1200).filter(({ id, customer }) => id !== 4 && customer !== ERASED);
const inJournal = calls.slice(1200, 1350);
const dayOf = ({ time }) => time - (time % DAY);
const likeIn = (list, call) => list.filter((each) => each.customer === call.customer && dayOf(each) === dayOf(call));

it("finds every customer's row, and the deltas that are not folded, by what docs/internals/format.md says", () => {
  const read = readerOf(items);
  const [found, expected] = [[], []];
  for (const call of [...folded, ...inJournal]) {
    const { value, late, deltas } = read('tokens', [call.customer], dayOf(call));
    found.push([call.id, sum([value, late]), sum(deltas.map(({ state }) => state))]);
    expected.push([call.id, ...[folded, inJournal].map((list) => sum(likeIn(list, call).map(({ tokens }) => tokens)))]);
  }
  expect(found).toEqual(expected);
  expect(items.filter(({ pk, sk }) => pk.startsWith('page#') && sk !== '~~').length).toBeGreaterThan(10);
});

it('finds rows with no key and no window, deltas in chunks, and which deltas are late', () => {
  const read = readerOf(items);
  expect([read('users', []).value, read('refunded', []).value]).toEqual([40, 10.5]);
  // All that the backfill has added is in its one large entry.
  expect(read('added', [calls[0].customer], dayOf(calls[0])).deltas.map(({ state }) => state)).toContain(
    likeIn(folded, calls[0]).length,
  );
  const lateOf = (call) => read('tokens', [call.customer], dayOf(call)).deltas.map(({ late }) => late);
  expect([lateOf(calls[1205]), lateOf(calls[1204])]).toEqual([[true], [false]]);
});
