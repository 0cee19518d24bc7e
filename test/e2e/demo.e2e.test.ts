import { expect, it } from 'vitest';
import { wrongIn } from '../../examples/demo/compare.ts';
import { run } from './harness.ts';

const cells = (output: string, label: string) =>
  output
    .split('\n')
    .find((line) => line.includes(label))
    .split('│')
    .slice(2, -1)
    .map((cell) => Number(cell.replaceAll(',', '')));

it('stays exact through crashes that make a plain ADD consumer count twice', async () => {
  const { status, stdout, stderr } = await run('npm', ['start', '--silent']);
  expect(status, stdout + stderr).toBe(0);
  for (const death of ['ingest before', 'ingest after', 'replay before', 'replay after']) {
    expect(stdout).toContain(`${death} its commit`);
  }
  const [recount, tally, add] = cells(stdout, 'all flights');
  expect([recount, tally]).toEqual([20_000, 20_000]);
  expect(add).toBeGreaterThan(20_000);
  expect(cells(stdout, 'wrong counters')[1]).toBe(0);
  expect(stdout).toContain('Bureau of Transportation Statistics');
});

it('runs the same job in memory', async () => {
  const { status, stdout, stderr } = await run('npm', ['start', '--silent', '--', '--memory']);
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/, [1-9]\d* of them replayed/);
  expect(cells(stdout, 'all flights')).toEqual([20_000, 20_000]);
});

it('takes a counter that differs, is missing or is extra for a wrong one', () => {
  const counters = (values) => new Map<string, string>(Object.entries(values));
  expect(wrongIn(counters({ a: '1', b: '3', d: '0' }), counters({ a: '1', b: '2', c: '1' }))).toEqual(['b', 'c', 'd']);
});
