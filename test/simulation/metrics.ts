import type { Unit } from './events.ts';
import { HOUR, MINUTE, type Scenario, SECOND } from './scenario.ts';

// Unit number n, an event or a pair, adds 4^n to every sum. So a sum's digits in base 4 say exactly
// which units it holds, and how often.

export interface MetricSpec {
  name: string;
  /** A source, or the join `j`. */
  from: string;
  type: 'sum' | 'distinct';
  /** A total has no window, and the lookups' answers as a second part of its key. */
  total?: true;
  window?: { size: number; every: number };
  retain?: number;
  /** The first version of the code that has it. */
  since: number;
}

export function metricsOf({ has }: Scenario): MetricSpec[] {
  const window = { size: (has.overlap ? 40 : 20) * SECOND, every: 20 * SECOND };
  const retain = has.retain ? (has.days ? HOUR : MINUTE) : undefined;
  const windowed = has.lateness || has.retain;
  const sum = { type: 'sum', since: 1 } as const;
  const metrics: (MetricSpec | false)[] = [
    { ...sum, name: 'total', from: 'a', total: true },
    has.twoStreams && { ...sum, name: 'other', from: 'b', total: true },
    has.join && { ...sum, name: 'pairs', from: 'j', total: true },
    windowed && { ...sum, name: 'windows', from: 'a', window, retain },
    has.join && has.lateness && { ...sum, name: 'pairWindows', from: 'j', window },
    has.distinct && { name: 'members', from: 'a', type: 'distinct', since: 1, ...(windowed && { window, retain }) },
    has.deploys && { ...sum, name: 'added', from: 'a', since: 2 },
  ];
  return metrics.filter((metric) => metric !== false);
}

export function weightOf({ n }: Pick<Unit, 'n'>): bigint {
  return 1n << BigInt(2 * n);
}

/** The numbers of the units in a sum, each as often as it was added. */
export function unitsIn(sum: string): number[] {
  const digits = BigInt(sum).toString(4);
  const numbers: number[] = [];
  for (let n = 0; n < digits.length; n++) {
    for (let times = Number(digits[digits.length - 1 - n]); times > 0; times--) numbers.push(n);
  }
  return numbers;
}

/** The starts of the windows that hold a time, or just null for a metric without any. */
export function startsOf({ window }: MetricSpec, time: number): (number | null)[] {
  if (!window) return [null];
  const starts: number[] = [];
  for (let start = time - (time % window.every); start + window.size > time; start -= window.every) starts.push(start);
  return starts;
}
