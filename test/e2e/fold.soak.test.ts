import { afterAll, beforeAll, expect, it } from 'vitest';
import { Tally } from '../../lib/cdk/index.ts';
import { FOLD_SIZES } from '../../lib/define/limits/protocol.ts';
import { executionsOf } from './executions.ts';
import { deploy, eventually, stopSchedule } from './harness.ts';
import { callsOf, linesOf, recount, WINDOWS } from './overlapping.ts';

// No commit is large enough for the Map. So nothing folds until the test calls the sweep, which then finds two.

const plain = { exact: false };
const [lone] = callsOf(1);
let app;

beforeAll(async () => {
  app = await deploy((stack) => {
    const tally = new Tally(stack, 'Fresh', { entry: 'test/e2e/pipelines/fresh.ts' });
    stopSchedule(tally);
    tally.node.tryRemoveChild('FoldMapping');
  });
});
afterAll(() => app?.destroy());

it('folds a large generation on the Map, exactly', async () => {
  const calls = callsOf(FOLD_SIZES.workerCells / WINDOWS + 1);
  for (const half of [0, 1]) {
    await app.send([calls.flatMap((call, at) => (at % 2 === half ? JSON.stringify(call) : [])).join('\n')]);
    await app.caughtUp();
  }
  const expected = recount(calls);
  expect(linesOf(await app.rows('units'))).toEqual(expected);

  await app.sweep();
  const [{ input }] = await eventually(async () => {
    const executions = await executionsOf(app.tally.foldStateMachine);
    expect(executions).toMatchObject([{ status: 'SUCCEEDED' }]);
    return executions;
  });
  expect(input.tasks).toHaveLength(2);
  expect(linesOf(await app.rows('units', plain))).toEqual(expected);

  // No generation opens before the last is done, so this shows that the execution finished its own.
  await app.send([lone]);
  await eventually(async () => {
    await app.sweep();
    expect(await app.rows('calls', plain)).toMatchObject([{ value: `${calls.length + 1}` }]);
  });
  expect(await executionsOf(app.tally.foldStateMachine)).toHaveLength(1);
});
