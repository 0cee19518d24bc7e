/**
 * What the page draws for a level: its keys at one instant, and one whole key's peaks over a range.
 *
 * - All figures are of one cut, and the headline names its instant.
 * - A read is bounded. One that would be too large shows no figure at all.
 */

import { addResults } from '../../define/aggregates/decimal.ts';
import { PAGE_WINDOWS, RANKED_KEYS, SHOWN_ROWS } from '../../define/limits/cli.ts';
import { HOUR } from '../../define/limits/units.ts';
import type { Interval } from '../../engine/log/intervals.ts';
import { isoOf } from '../../engine/log/intervals.ts';
import { cursorsAfter } from '../../engine/read/exact-read.ts';
import { firstPoint, readLevel } from '../../engine/read/levels/levels.ts';
import { cacheFor } from '../../engine/read/rows.ts';
import type { TotalRow } from '../../engine/read/total.ts';
import { windowText } from '../terminal/descriptions.ts';
import { barsIn, boundsOf, MINUTES, monthsAt, moved, runName, spanAt, strideOf } from './calendar.ts';
import { type Choice, keyId } from './choice.ts';
import {
  causeIn,
  figureOf,
  greatestFirst,
  keysOf,
  missingNotes,
  type Reading,
  rankedBy,
  type ShownRange,
} from './metric-card.ts';
import { metered, type SeriesRead, type Total } from './totals.ts';

const TOO_LARGE =
  'There are too many points to read here. Search for a whole key, choose a shorter range, or use "shardtally query".';

class TooLarge extends Error {}

/** What came late to a level is a difference from its value. */
const totalOf = (row: TotalRow): Total => ({ ...row, total: row.value && addResults(row.value, row.late ?? '0') });
const minuteOf = (time: number) => spanAt(MINUTES, time).start;

export async function readLevelCard(read: SeriesRead, choice: Choice): Promise<Reading> {
  const { table, memory, overview, series } = read;
  const { stored, head } = overview;
  const { prefix } = choice;
  const now = Math.floor(table.clock.now());
  const at = choice.at ?? now;
  const isOneKey = prefix.length === series.keyParts;
  const exact = { ...overview, table, cache: cacheFor(memory, stored), cursors: await cursorsAfter(table, head) };
  let cost = 0;
  async function rowsOf(range: Interval, measure: 'last' | 'max', by: number[], steps?: number[]) {
    const meter = metered(table, (spent) => {
      if (spent > SHOWN_ROWS) throw new TooLarge();
    });
    const scope = { series, prefix, by, steps, asked: { range, measure } };
    const found = await readLevel({ table: meter.table, stored, exact }, scope).catch((error) => {
      if (!(error instanceof TooLarge)) throw error;
    });
    cost += meter.cost();
    return found?.rows.map(totalOf);
  }

  const first = isOneKey && choice.all ? await firstPoint({ table, stored, exact }, { series, prefix }) : undefined;
  const run = { first: minuteOf(Math.min(at, first ?? choice.from ?? at - PAGE_WINDOWS * HOUR)), last: minuteOf(at) };
  // A range that has not ended is drawn up to now, and is still the one that the form shows and moves.
  const asked = { ...run, last: choice.to ?? run.last };
  const { bars, steps, each } = barsIn(MINUTES, run);
  const [whole] = (await rowsOf([at, at + 1], 'last', [])) ?? [];
  const byKey = whole && !isOneKey ? await rowsOf([at, at + 1], 'last', rankedBy(read, choice)) : [];
  const peaks = whole && isOneKey ? await rowsOf([run.first, at + 1], 'max', [], steps.with(-1, at + 1)) : [];
  const { keys, ...chosen } = keysOf(read, choice, byKey ?? []);
  const range: ShownRange = {
    ...boundsOf(MINUTES, asked),
    ...{ label: runName(MINUTES, run), zone: 'UTC', daily: false, stride: strideOf(each) },
    each: `the peak of ${windowText(each).replace(/^(\w+) in .*/, 'a $1')}`,
    earlier: moved(MINUTES, asked, -1),
    later: at < now ? moved(MINUTES, asked, 1) : null,
    ...monthsAt(MINUTES, now),
  };
  const label = `At ${isoOf(at).slice(0, 19).replace('T', ' ')}`;
  const card: Reading['card'] = {
    ...chosen,
    omitted: whole ? null : 'keys',
    numeric: true,
    isLevel: true,
    range,
    window: null,
    whole: whole ? figureOf({ id: keyId(prefix), label }, whole) : null,
    bars: bars.flatMap((bar, step) => {
      const row = peaks?.[step];
      if (!row) return [];
      const cause = row.partial && causeIn(read, bar.first, bar.last + MINUTES.size);
      const figure = figureOf({ id: isoOf(bar.first), label: bar.label }, row);
      return { ...figure, at: bar.at, tick: bar.tick, cause, range: boundsOf(MINUTES, bar) };
    }),
    ranked: keys.length,
    notes: [...missingNotes(read), ...(whole && byKey && peaks ? [] : [TOO_LARGE])],
  };
  return { card, ranking: greatestFirst(keys, choice.withLate ? 'total' : 'value').slice(0, RANKED_KEYS), cost };
}
