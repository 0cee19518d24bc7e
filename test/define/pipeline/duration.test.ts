import { expect, test } from 'vitest';
import { UsageError } from '../../../lib/define/errors.ts';
import { compile } from '../../../lib/define/pipeline/compile.ts';
import { parseDuration } from '../../../lib/define/pipeline/duration.ts';

test.each([
  ['0s', 0],
  ['250ms', 250],
  ['1.1s', 1100],
  ['15m', 900_000],
  ['1.5h', 5_400_000],
  ['90d', 7_776_000_000],
])('%s is %i ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(['', '15', '-1s', '1M', '1w', '1h30m', '1 hour', '0.5ms', '99999d', 60_000, null, undefined])(
  '%o is refused with an example',
  (text) => {
    expect(() => parseDuration(text)).toThrow(UsageError);
    expect(() => parseDuration(text)).toThrow(/'\d+[a-z]+'$/);
  },
);

const metrics = { m: { type: 'count' } };
const kept = (retain, window) => ({ metrics: { m: { type: 'count', window, retain } } });
const held = (hold) => ({ time: 't', metrics: { m: { type: 'level', of: 'n', hold } } });
const ids = (idWithin) => ({ id: 'id', idWithin, metrics });
const joined = (within) => ({ joins: { j: { left: { key: 'k' }, right: { key: 'k' }, within } }, metrics });

test.each([
  [kept('12m', { calendar: 'month' }), "'365d'"],
  [kept('60m', { calendar: 'day' }), "'1825d'"],
  [kept('15m', '1d'), "'457d'"],
  [kept('1m', '1h'), "'31d'"],
  [kept('24m', '5m'), "'730d'"],
  [ids('3m'), "'92d'"],
  [joined('6m'), "'183d'"],
  [held('1m'), "'31d'"],
])('minutes that were meant as months are refused: %j', (definition, days) => {
  expect(() => compile(definition)).toThrow(days);
});

test.each([
  kept('12m', '1m'),
  kept('1m', '10s'),
  kept('3m', { size: '1h', every: '1m' }),
  kept('30m', '1h'),
  kept('1440m', '1d'),
  kept('720s', { calendar: 'month' }),
  ids('10m'),
  joined('2m'),
  joined('30m'),
  held('5m'),
])('minutes that make sense are taken: %j', (definition) => {
  expect(() => compile(definition)).not.toThrow();
});
