import { expect, test } from 'vitest';
import { workOnJobs } from '../../../lib/engine/jobs/list.ts';
import { itemsOf } from '../../compatibility/fixtures.ts';
import { scene, switchWithoutJobs } from '../../compatibility/scene.ts';
import { dieAt } from '../../world.ts';

async function tableOfFormat1() {
  const { world } = await scene({ onFinal: () => {} });
  for (const item of itemsOf('format-1')) await world.store.put({ item, expect: 'absent' });
  return world;
}

test("an import that is taken up again keeps the rows whose names start with its last page's bound", async () => {
  const world = await tableOfFormat1();
  const tuning = { pageBytes: 1, pagesPerSplit: 1 };
  const work = (runtime) => workOnJobs({ ...runtime, tuning }, Infinity);
  await switchWithoutJobs(world);
  const inMidImport = dieAt(
    'dieAfter',
    (method, [writes]) => method === 'transact' && writes[0].item.sk === '2024-12-30T01',
  );
  await expect(world.invoke(work, inMidImport)).rejects.toThrow();
  await world.invoke(work);
  // Three orders an hour, of which the 7th and the 13th are parked, and the 16th and the 17th skipped.
  expect((await world.rows('hourly')).map(({ value }) => Number(value))).toEqual([3, 3, 2, 3, 2, 1, 2]);
});

test("a table of format 1 has its head before it has jobs, since a transaction's items can show one by one", async () => {
  const world = await tableOfFormat1();
  const { store } = world;
  const transact = store.transact.bind(store);
  const heads = [];
  store.transact = (writes) => {
    if (writes[0].item.pk === 'pipeline') heads.push(world.items('fold').length);
    return transact(writes);
  };
  await switchWithoutJobs(world);
  expect(heads[0]).toBe(1);
});
