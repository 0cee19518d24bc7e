import { expect, it } from 'vitest';
import { compile } from '../../../lib/define/pipeline/compile.ts';
import { describePipeline, leastDaysArchived } from '../../../lib/define/pipeline/description.ts';

const onFinal = () => {};

it.each([
  ['1h', { onFinal }, 1],
  ['1d', { onFinal }, 2],
  [{ size: '7d', every: '1d' }, { onFinal, lateness: '3d' }, 11],
  [{ calendar: 'month' }, { onFinal }, 32],
  [{ calendar: 'month' }, {}, 1],
])('the archive must outlast a window of %j that onFinal waits for (%#)', (window, more, days) => {
  const metrics = { all: { type: 'count' }, usage: { type: 'count', window } };
  expect(leastDaysArchived(describePipeline(compile({ time: 'time', lateness: '6h', metrics, ...more })))).toBe(days);
});
