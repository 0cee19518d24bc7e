// What the page draws for one metric.

import { compareDecimals } from '../../define/aggregates/decimal.ts';
import { UsageError } from '../../define/errors.ts';
import type { KeyParts } from '../../define/keys.ts';
import { CHARTED_KEYS, MOST_BARS, RANKED_KEYS, TOP_ROWS } from '../../define/limits/cli.ts';
import type { Window } from '../../define/pipeline/windows.ts';
import { overlaps } from '../../define/pipeline/windows.ts';
import { chainOf } from '../../engine/log/coverage.ts';
import { isoOf } from '../../engine/log/intervals.ts';
import { keptFrom, standingIn } from '../../engine/read/chain.ts';
import { missingOf, missingText } from '../../engine/read/missing.ts';
import type { TotalOptions } from '../../engine/read/options.ts';
import { windowText } from '../terminal/descriptions.ts';
import {
  type Bounds,
  barsIn,
  boundsOf,
  endOf,
  isDaily,
  lengthOf,
  monthsAt,
  nameOf,
  type Run,
  runName,
  spanAt,
  stepped,
  strideOf,
  zoneOf,
} from './calendar.ts';
import { type Choice, keyId } from './choice.ts';
import { extentOf, neighboursOf } from './extent.ts';
import { keyLabels, partLabel, partText, shown } from './labels.ts';
import { createTotals, type SeriesRead, type Total } from './totals.ts';

interface Amounts {
  /** What came on time. Null if nothing did. */
  value: string | null;
  late?: string;
  /** Both together, merged as the metric's type merges. */
  total: string | null;
}

export interface Named {
  /** What the page's address takes as its `key` or its `window`. */
  id: string;
  label: string;
}

/** One key, one window or a run of windows. */
export interface Figure extends Named, Amounts {
  /** With `lateness`: whether all of its windows have closed, so that `value` will not change. `late` still can. */
  final?: boolean;
  partial?: true;
  /** Why a bar is partial. */
  cause?: string;
  /** Of a bar over time. One that holds several windows has their range. */
  at?: number;
  tick?: string;
  range?: Bounds;
}

export interface ShownRange extends Required<Bounds> {
  label: string;
  zone: string;
  daily: boolean;
  /** The usual time from one bar to the next, and what a bar holds if that is not one window. */
  stride: number;
  each: string | null;
  earlier: Bounds | null;
  later: Bounds | null;
  thisMonth: Bounds;
  lastMonth: Bounds;
}

export interface MetricCard {
  /** What is not in it: earlier windows, or some of the ranking's keys. */
  omitted: 'windows' | 'keys' | null;
  /** False for the text that `first` and `last` can hold, which has no height and no rank. */
  numeric: boolean;
  /** Its bars are drawn as a line that steps. */
  isLevel?: true;
  range: ShownRange | null;
  /** The chosen key, and the way to it, part by part. */
  key: Named | null;
  path: Named[];
  /** What each part of the key is called. */
  parts: string[];
  /** The one window that `whole` and the ranked keys are of, if they are not of the range. */
  window: string | null;
  /** All keys under the chosen one. Null if that cannot be said. */
  whole: Figure | null;
  /** Windows, or for a metric that has none, the greatest keys. */
  bars: Figure[];
  /** A page of the greatest keys. Where there is no more of the key to choose, of the greatest bars. */
  top: Figure[];
  /** How many come before that page, and how many were ranked. */
  skipped: number;
  ranked: number;
  hasMore: boolean;
  /** The key that the search spells, and whether the ranking has it. */
  spelled: (Named & { isListed: boolean }) | null;
  /** How this differs from what was asked for. */
  notes: string[];
}

/** A card before a page of its ranking is chosen and labelled. */
export interface Reading {
  card: Omit<MetricCard, 'top' | 'skipped' | 'hasMore'>;
  ranking: (Figure & { parts?: KeyParts })[];
  cost: number;
}

const NUMBER = /^-?\d{1,1000}(\.\d{1,1000})?$/;
const isNumeric = ({ value, late }: Amounts) => NUMBER.test(value ?? '0') && NUMBER.test(late ?? '0');

export function greatestFirst<T extends Amounts>(all: T[], field: 'value' | 'total'): T[] {
  const exactly = (a: string | null, b: string | null) => (a === b || !a || !b ? 0 : compareDecimals(a, b));
  return all
    .map((one) => ({ one, rank: Number(one[field] ?? Number.NEGATIVE_INFINITY) }))
    .sort((a, b) => b.rank - a.rank || exactly(b.one[field], a.one[field]))
    .map(({ one }) => one);
}

function labelled(figures: Reading['ranking']): Figure[] {
  const labels = keyLabels(figures.map(({ parts }) => parts ?? []));
  return figures.map(({ parts, ...figure }, at) => (parts ? { ...figure, label: labels[at] as string } : figure));
}

export function figureOf(named: Named, { value, late, total, final, partial }: Total): Figure {
  const text = (result: string) => (NUMBER.test(result) ? result : shown(result));
  return {
    ...named,
    value: value && text(value),
    late: late && text(late),
    total: total && text(total),
    final,
    partial,
  };
}

/** The positions of the parts by which keys are ranked. */
export function rankedBy({ series }: SeriesRead, { byPart, part }: Choice): number[] {
  return [...Array(byPart ? part + 1 : series.keyParts).keys()];
}

/** The keys that a search finds, whatever their case and the spaces around them, and the way to the chosen one. */
export function keysOf({ series }: SeriesRead, { prefix, search, part }: Choice, rows: Total[]) {
  const plain = (text: string) => text.trim().toLowerCase();
  const textOf = ({ key }: Total) => partText(key[part] ?? null);
  const found = search === '' ? rows : rows.filter((row) => plain(textOf(row)).includes(plain(search)));
  const alike = search === '' ? [] : found.filter((row) => plain(textOf(row)) === plain(search));
  const spelt = alike.length > 1 ? alike.filter((row) => textOf(row) === search) : alike;
  const ids = new Set(spelt.map(({ key }) => keyId(key.slice(0, part + 1))));
  const guess = alike.length === 0 && part === prefix.length && plain(search) && keyId([...prefix, search.trim()]);
  const id = ids.size === 1 ? [...ids][0] : guess;
  return {
    keys: found.map((row) => ({
      ...figureOf({ id: keyId(row.key), label: '' }, row),
      parts: row.key.slice(prefix.length),
    })),
    spelled: id ? { id, label: shown(search.trim()), isListed: !guess } : null,
    key: prefix.length > 0 ? { id: keyId(prefix), label: keyLabels([prefix]).join() } : null,
    path: prefix.map((one, at) => ({ id: keyId(prefix.slice(0, at + 1)), label: partLabel(one) })),
    parts: Array.from({ length: series.keyParts }, (_, at) =>
      shown(series.keyNames?.[at] ?? (series.keyParts > 1 ? `part ${at + 1}` : 'key')),
    ),
  };
}

/** Why some times are partial. */
export function causeIn({ overview, series }: SeriesRead, start: number, end: number): string {
  const causes = missingOf(overview.stored, series).flatMap(({ from, to, cause }) =>
    (from === null || Date.parse(from) < end) && (to === null || Date.parse(to) > start) ? cause : [],
  );
  return shown([...new Set(causes)].join('; '));
}

const inMinutes = (text: string) => text.replace(/T(\d\d:\d\d):00\.000Z/g, ' $1 UTC');

export const missingNotes = ({ overview, series }: SeriesRead) =>
  missingOf(overview.stored, series).map((one) => `This metric ${shown(inMinutes(missingText(one)))}`);

/** Windows that overlap get a bar each, so only so many of them are read. */
function withinBars(shape: Window, run: Run, chosen = run.last): Run {
  if (lengthOf(shape, run) <= MOST_BARS) return run;
  const first = Math.min(chosen, stepped(shape, run.last, 1 - MOST_BARS));
  return { first, last: stepped(shape, first, MOST_BARS - 1) };
}

/** The windows to read: those asked for, as far as they are kept. */
async function periodOf(read: SeriesRead, shape: Window, choice: Choice) {
  const extent = await extentOf(read, shape, choice);
  if (!extent) return undefined;
  const expired = keptFrom(chainOf(read.overview.stored, read.series));
  const kept = expired === undefined ? extent.first : stepped(shape, spanAt(shape, expired - 1).start, 1);
  const gone = `Windows before ${nameOf(shape, kept)} are no longer kept.`;
  if (kept > extent.last) throw new UsageError(gone);
  const isApart = overlaps(shape);
  const asked = { first: Math.max(extent.first, kept), last: extent.last };
  const run = isApart ? withinBars(shape, asked, choice.window) : asked;
  const chart = barsIn(shape, run);
  const range: ShownRange = {
    ...boundsOf(shape, run),
    ...{ label: runName(shape, run), zone: zoneOf(shape), daily: isDaily(shape), stride: strideOf(chart.each) },
    each: chart.each === shape ? null : chart.nests ? windowText(chart.each).replace(/ in .*/, '') : 'several windows',
    ...(await neighboursOf(read, shape, choice, { ...extent, ...run })),
    ...monthsAt(shape, read.table.clock.now()),
  };
  const notes = [
    kept > extent.first && gone,
    choice.isWidened && `A total takes whole windows, so this is ${range.label}.`,
    isApart && 'These windows overlap, so they are not added up.',
    run !== asked && `The range is shortened to ${MOST_BARS} windows.`,
  ];
  const window = choice.window ?? (isApart ? run.last : undefined);
  const times: TotalOptions = window === undefined ? { from: run.first, to: endOf(shape, run) } : { window };
  return {
    shape,
    chart,
    range,
    notes,
    window,
    times,
    label: window === undefined ? range.label : nameOf(shape, window),
  };
}

export async function readMetric(read: SeriesRead, choice: Choice): Promise<Reading> {
  const { series, overview } = read;
  const { prefix } = choice;
  const isOneKey = prefix.length === series.keyParts;
  const period = series.window ? await periodOf(read, series.window, choice) : undefined;
  const { total, cost } = createTotals(read, choice.withLate);
  const options = { ...(prefix.length > 0 && { prefix }), ...period?.times };
  let refusal: string | undefined;
  /** The reader refuses a total that is too large for it. The others are still shown. */
  const rowsOf = async (more: TotalOptions, steps?: number[]) => {
    if (series.window && !period) return undefined;
    return total({ ...options, ...more }, steps).catch((error) => {
      if (!(error instanceof UsageError)) throw error;
      refusal ??= `Some figures are not shown: ${error.message}`;
      return undefined;
    });
  };
  const [all, stepwise, byKey] = await Promise.all([
    rowsOf({}),
    period && rowsOf({}, period.chart.steps),
    isOneKey ? undefined : rowsOf({ by: rankedBy(read, choice) }),
  ]);

  const standing = standingIn(overview.stored, { series, prefix });
  const overTime = (stepwise?.rows ?? []).flatMap((row, step): Figure | [] => {
    const bar = period?.chart.bars[step];
    if (!bar || row.total === null) return [];
    const { shape } = period;
    const { first, last, label, at, tick } = bar;
    // A window that overlaps the next one closes later than its step ends.
    const final = row.final && standing({ from: first, to: last }, spanAt(shape, last).end).final;
    return {
      ...figureOf({ id: isoOf(first), label }, { ...row, final }),
      ...{ at, tick, cause: row.partial && causeIn(read, first, endOf(shape, bar)) },
      range: first < last ? boundsOf(shape, bar) : undefined,
    };
  });
  const none: Total = { metric: series.metric, key: [], value: null, total: null };
  const whole = figureOf({ id: keyId(prefix), label: period?.label ?? '' }, all?.rows[0] ?? none);
  const { keys, ...chosen } = keysOf(read, choice, byKey?.rows ?? []);
  const numeric = [...keys, ...overTime, whole].every(isNumeric);
  const ofOneKey = series.window ? overTime.toReversed() : whole.total === null ? [] : [whole];
  const listed = isOneKey ? ofOneKey : keys;
  const ranking = (numeric ? greatestFirst(listed, choice.withLate ? 'total' : 'value') : listed).slice(0, RANKED_KEYS);

  const card: Reading['card'] = {
    ...chosen,
    omitted: byKey?.isCut ? 'keys' : period?.range.earlier ? 'windows' : null,
    numeric,
    range: period?.range ?? null,
    window: period?.window === undefined ? null : isoOf(period.window),
    whole: !all && refusal ? null : whole,
    bars: series.window ? overTime : labelled(ranking.slice(0, CHARTED_KEYS)),
    ranked: listed.length,
    notes: [
      ...missingNotes(read),
      ...(period?.notes ?? []),
      refusal,
      byKey?.isCut &&
        'The total is of all keys, but they are too many to rank here. Search for a whole key, or use "shardtally query --top".',
    ].filter((note) => typeof note === 'string'),
  };
  return { card, ranking, cost: cost() };
}

export function cardOf({ card, ranking }: Reading, page: number): MetricCard {
  const skipped = TOP_ROWS * Math.max(0, Math.min(page, Math.ceil(ranking.length / TOP_ROWS)) - 1);
  const top = labelled(ranking.slice(skipped, skipped + TOP_ROWS));
  return { ...card, top, skipped, hasMore: skipped + TOP_ROWS < ranking.length };
}
