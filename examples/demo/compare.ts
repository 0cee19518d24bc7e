import Table from 'cli-table3';
import type { Counters } from './flights.ts';

const BUSIEST = 5;

/** Counters that differ, are missing, or should not exist. */
export function wrongIn(counters: Counters, truth: Counters): string[] {
  return [...new Set([...truth.keys(), ...counters.keys()])].filter((name) => counters.get(name) !== truth.get(name));
}

const ofMetric = (counters: Counters, metric: string) =>
  [...counters].filter(([name]) => name.startsWith(`${metric} `));
const total = (counters: Counters, metric: string) =>
  ofMetric(counters, metric).reduce((sum, [, value]) => sum + Number(value), 0);

/** A few rows and the totals of each consumer, beside the recount. */
export function comparison(truth: Counters, consumers: Record<string, Counters>): string {
  const columns = [truth, ...Object.values(consumers)];
  const table = new Table({
    head: ['', 'recount', ...Object.keys(consumers)],
    colAligns: ['left', ...columns.map(() => 'right' as const)],
    style: { head: [], border: [], compact: true },
  });
  const row = (label: string, value: (counters: Counters) => number) =>
    table.push([label, ...columns.map((counters) => value(counters).toLocaleString('en-US'))]);

  const busiest = ofMetric(truth, 'flights').sort(([, a], [, b]) => Number(b) - Number(a));
  for (const [name] of busiest.slice(0, BUSIEST)) {
    row(name.replace(' ', ' from '), (counters) => Number(counters.get(name) ?? 0));
  }
  row('all flights', (counters) => total(counters, 'flights'));
  row('all miles', (counters) => total(counters, 'miles'));
  row(`wrong counters, of ${truth.size}`, (counters) => wrongIn(counters, truth).length);
  return table.toString();
}
