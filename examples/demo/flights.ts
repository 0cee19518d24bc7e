import { readFileSync } from 'node:fs';
import type { Row } from 'shardtally';

export const CREDIT = 'U.S. Bureau of Transportation Statistics, by way of the vega-datasets package';

export interface Flight {
  date: string;
  distance: number;
  origin: string;
}

/** 20,000 flights of early 2001. */
export function readFlights(): Flight[] {
  return JSON.parse(
    readFileSync(new URL('../../node_modules/vega-datasets/data/flights-20k.json', import.meta.url), 'utf8'),
  );
}

/** Values by a name such as "miles DFW" or "daily 2001-01-31". */
export type Counters = Map<string, string>;

/** The pipeline's three metrics in plain arithmetic. It shares no code with shardtally. */
export function recount(flights: Flight[]): Counters {
  const sums = new Map<string, number>();
  const add = (name: string, amount: number) => sums.set(name, (sums.get(name) ?? 0) + amount);
  for (const { date, distance, origin } of flights) {
    add(`flights ${origin}`, 1);
    add(`miles ${origin}`, distance);
    add(`daily ${date.slice(0, 10).replaceAll('/', '-')}`, 1);
  }
  return new Map([...sums].map(([name, sum]) => [name, String(sum)]));
}

export function countersOf(rows: Row[]): Counters {
  return new Map(rows.map((row) => [`${row.metric} ${row.window?.slice(0, 10) ?? row.key[0]}`, String(row.value)]));
}
