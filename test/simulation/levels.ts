// The checks of levels, by a plain recount: at each instant at which anything can change, the level is worked out anew from all events.

import type { CommitRow } from '../../lib/define/pipeline/definition.ts';
import type { Reader } from '../../lib/engine/read/reader.ts';
import type { TotalRow } from '../../lib/engine/read/total.ts';
import { type Book, isDropped } from './book.ts';
import type { Commit } from './commits.ts';
import { checkSaid, lackedRows, mustBeWhole } from './complete.ts';
import { faultOfAnyCut, visibleBefore } from './cuts.ts';
import { afterErasures, isInDoubt, isTouched } from './erasures.ts';
import { negativeOf, type Unit } from './events.ts';
import { labelOf, type MetricSpec } from './metrics.ts';
import { allCommits, type Expected, expectedRows, firstStartOf, nameOfRow, type Vector, vectorNow } from './rows.ts';
import { DAY, MINUTE, SECOND } from './scenario.ts';
import type { Site } from './site.ts';
import { mayBeSpoiled, spoiledRows } from './voids.ts';

interface Question {
  /** Without `measure`, it asks for the rows at the instant `from`. */
  measure?: 'area' | 'max' | 'min' | 'last';
  from: number;
  to: number;
  step?: number;
  merges: boolean;
  withLate: boolean;
}

/** One row of an answer. It has no `key` if the keys are merged. */
interface Stretch extends Pick<Question, 'measure' | 'from' | 'to' | 'withLate'> {
  key: string | null | undefined;
}

export interface FinalLevel extends Stretch {
  metric: MetricSpec;
  value: string | null;
}

const AT_REST = 4;

const holdOf = ({ level }: MetricSpec) => level?.hold ?? Number.POSITIVE_INFINITY;
const centsOf = ({ amount = 0 }: Unit) => Math.round(100 * amount);
const isOwn = ({ key }: Stretch, row: Expected) => (key ?? row.key[0]) === row.key[0];

/** For each event and each void of one, the time from which `value` has it. */
function visibilityIn(book: Book): (unit: Unit) => number {
  const watermarks = new Map<Unit, number | null>();
  for (const { counted, undoes, watermark } of allCommits(book))
    for (const unit of [
      ...counted.keys(),
      ...(undoes?.rows.flatMap(({ metric, unit }) => (metric.level ? unit : [])) ?? []),
    ])
      watermarks.set(unit, watermark);
  return (unit) => Math.max(unit.time, watermarks.get(unit) ?? 0, watermarks.get(unit.undoes ?? unit) ?? 0);
}

/** Of one key, in cents. */
function levelAt(metric: MetricSpec, units: Unit[], now: number, visibleFrom: (unit: Unit) => number): number {
  const seen = units.filter((unit) => visibleFrom(unit) <= now);
  const standing = seen.filter((unit) => !unit.undoes && !seen.includes(negativeOf(unit)));
  const entityOf = ({ member, n }: Unit) => (metric.level?.changes ? n : metric.level?.entity && member);
  const inOrder = standing.sort((a, b) => a.time - b.time || centsOf(a) - centsOf(b));
  const latest = [...new Map(inOrder.map((unit) => [entityOf(unit), unit])).values()];
  return latest.reduce((sum, unit) => sum + (now < unit.time + holdOf(metric) ? centsOf(unit) : 0), 0);
}

/** An area can have more digits than a float. */
const decimalOf = (cents: bigint) =>
  String(cents)
    .replace(/\d+/, (digits) => digits.padStart(3, '0').replace(/\d\d$/, '.$&'))
    .replace(/\.?0?0$/, '');

function measured(book: Book, metric: MetricSpec, rows: Expected[], stretch: Stretch): bigint {
  const { measure = 'last', from, to, withLate } = stretch;
  const visibleFrom = withLate ? ({ time }: Unit) => time : visibilityIn(book);
  const keys = rows.filter((row) => isOwn(stretch, row)).map(({ onTime }) => onTime);
  const turns = keys.flat().flatMap((unit) => [visibleFrom(unit), unit.time + holdOf(metric)]);
  const instants = [...new Set([from, ...turns.filter((time) => time > from && time < to)])].sort((a, b) => a - b);
  const levels = instants.map((now) => keys.reduce((sum, units) => sum + levelAt(metric, units, now, visibleFrom), 0));
  if (measure === 'area')
    return instants.reduce(
      (area, now, at) => area + BigInt(levels[at] as number) * BigInt((instants[at + 1] ?? to) - now),
      0n,
    );
  return BigInt(measure === 'last' ? (levels.at(-1) as number) : Math[measure](...levels));
}

function stretchOf(
  { merges, step, ...question }: Question,
  { key, window }: Pick<TotalRow, 'key' | 'window'>,
): Stretch {
  const from = window ? Date.parse(window) : question.from;
  return { ...question, key: key[0], from, to: step ? from + step : question.to };
}

/** A row that is left out stands for 0. */
function faultOf(book: Book, metric: MetricSpec, question: Question, read: TotalRow[], rows: Expected[]) {
  const { from, step, merges } = question;
  const windows = step ? [from, from + step].map((start) => new Date(start).toISOString()) : [undefined];
  const keys = merges ? [[]] : rows.map(({ key }) => key);
  const stray = read.find(({ key }) => key.length > 0 && !keys.some(([one]) => one === key[0]));
  if (stray) return `has a row for ${stray.key}, which has no event`;
  for (const place of windows.flatMap((window) => keys.map((key) => ({ key, window })))) {
    const stretch = stretchOf(question, place);
    const [value, whole] = [stretch, { ...stretch, withLate: true }].map((one) => measured(book, metric, rows, one));
    const row = read.find(({ key, window }) => key[0] === stretch.key && (window ?? undefined) === place.window);
    const [got, wanted] = [
      `${row?.value ?? 0} + ${row?.late ?? 0}`,
      `${decimalOf(value)} + ${decimalOf(whole - value)}`,
    ];
    if (got !== wanted) return `has ${got} for ${place.key} from ${stretch.from}, and not ${wanted}`;
  }
  return undefined;
}

/** The bounds are often the very instants at which something changes, or next to them. */
function askFor({ world: { dice, units, clock }, book }: Site, metric: MetricSpec): Question {
  const instant = () => {
    const time = dice.pick(units.filter(({ flaw }) => flaw !== 'ahead'))?.time ?? clock.now();
    const near = dice.pick([time, time, time + (metric.level?.hold ?? MINUTE), book.pipeline.published ?? time]);
    return near + dice.pick([0, 0, -1, 1, -20 * SECOND, 5 * SECOND]);
  };
  const [from, to] = [instant(), instant()].sort((a, b) => a - b) as [number, number];
  const measure = dice.pick([undefined, 'area', 'area', 'max', 'min', 'last'] as const);
  if (!measure) return { from: to, to: to + 1, merges: false, withLate: false };
  const step = dice.chance(0.2) ? Math.max(SECOND, Math.ceil((to - from) / 2)) : undefined;
  const merges = metric.by === 'nothing' || dice.chance(0.4);
  return { measure, from, to: step ? from + 2 * step : to + 1, step, merges, withLate: dice.chance(0.3) };
}

async function ask(reader: Reader, { name }: MetricSpec, question: Question, options: object): Promise<TotalRow[]> {
  const { measure, from, to, step, merges, withLate } = question;
  if (!measure) return (await reader.cut(name, { ...options, at: from })).rows;
  const more = { ...(step && { step: `${step}ms` }), ...(measure === 'area' && { unit: '1ms' }) };
  return reader.total(name, { ...options, measure, from, to, by: merges ? [] : [0], withLate, ...more });
}

/** It must say `partial` if an event that it lacks, or a voided one that it holds, can tell on its range. */
function checkStanding(book: Book, metric: MetricSpec, stretch: Stretch, row: TotalRow, least: Vector, began: number) {
  const { world, pipeline } = book;
  const what = `${labelOf(metric)} ${JSON.stringify(stretch)}`;
  const visibleFrom = stretch.withLate ? ({ time }: Unit) => time : visibilityIn(book);
  const tells = (unit: Unit) =>
    Math.max(visibleFrom(unit), stretch.from) < Math.min(unit.time + holdOf(metric), stretch.to);
  const [lacked, spoiled] = [
    lackedRows(book, metric, row.final && !stretch.withLate ? vectorNow(book) : least),
    spoiledRows(book, metric, began),
  ].map((rows) => rows.flatMap((one) => (isOwn(stretch, one) ? one.onTime.filter(tells) : []))) as [Unit[], Unit[]];
  checkSaid(book, metric, what, row, { lacked, spoiled });
  if (row.partial) world.reached.add('a level was partial');
  if (row.late) world.reached.add('a level had a late point');
  if (row.final && stretch.to > (pipeline.published ?? 0)) world.fail('Final', `${what} is final before its end`);
  if (row.final && !stretch.withLate) book.finalLevels.push({ ...stretch, metric, value: row.value });
}

/** Pages can be of several generations. So unless all is at rest, a plain read is held only to what it calls final. */
export async function readLevel(site: Site, reader: Reader, metric: MetricSpec, maxAge = 0, atRest = false) {
  const { world, book } = site;
  const question = askFor(site, metric);
  const exact = !question.measure || maxAge > 0 || world.dice.chance(0.7);
  const began = world.clock.preciseNow() - (maxAge && maxAge + 1);
  const least = visibleBefore(book, began);
  const options = exact ? { ...(maxAge > 0 && { maxAge: `${maxAge}ms` }) } : { exact };
  const read = await ask(reader, metric, question, options);
  if (isDropped(book, metric)) return;
  for (const row of read) {
    const stretch = stretchOf(question, row);
    checkStanding(book, metric, stretch, row, least, began);
    const isCovered = !metric.level?.hold || stretch.from >= firstStartOf(metric) + metric.level.hold;
    if (atRest && row.partial && isCovered && mustBeWhole(book, metric) && !mayBeSpoiled(book, metric))
      world.fail('Twin', `at rest, ${labelOf(metric)} is partial from ${stretch.from}, though the archive has all`);
  }
  if (!(exact || atRest) || isInDoubt(book, metric, began)) return;
  const fault = faultOfAnyCut(book, metric, [], atRest ? vectorNow(book) : least, (commits) =>
    faultOf(
      book,
      metric,
      question,
      read,
      afterErasures({ book, metric, asked: {}, rows: [], began }, expectedRows(metric, commits)),
    ),
  );
  if (fault) world.fail('Cut', `the level ${labelOf(metric)}, asked for ${JSON.stringify(question)}, ${fault}`);
}

/** Whatever was once called final must be what all commits give. */
export async function auditLevel(site: Site, reader: Reader, metric: MetricSpec): Promise<void> {
  const { world, book } = site;
  for (let left = AT_REST; left > 0; left--) await readLevel(site, reader, metric, 0, true);
  const rows = [...expectedRows(metric, allCommits(book)).values()];
  if (rows.some(({ onTime }) => onTime.some(({ undoes }) => undoes))) world.reached.add('a point was voided');
  for (const final of book.finalLevels.filter((one) => one.metric === metric)) {
    if (rows.some((row) => isOwn(final, row) && isTouched(book, metric, row))) continue;
    const value = decimalOf(measured(book, metric, rows, final));
    if (value !== final.value)
      world.fail(
        'Final',
        `${labelOf(metric)} was final at ${final.value} from ${final.from} to ${final.to}, and is ${value}`,
      );
  }
}

/** What `explain` is asked, so that it lists every event of a key. */
export const allTimes = (now: number) =>
  ({ from: now - 400 * DAY, to: now + DAY, measure: 'area', unit: '1ms' }) as const;

export const lineOfPoint = ({ metric, key, value, late, point }: CommitRow) =>
  `${nameOfRow(metric, { start: null, key })}: ${JSON.stringify([value, late, point?.time, point?.entity, point?.count])}`;

/** The rows that `onCommit` must get for a commit. Points that are alike make one. */
export function pointsOf(book: Book, metric: MetricSpec, commit: Commit): string[] {
  const visibleFrom = visibilityIn(book);
  const rows = new Map<string, Required<Pick<CommitRow, 'point'>> & CommitRow>();
  for (const { key, onTime } of expectedRows(metric, [commit]).values())
    for (const unit of onTime) {
      const amount = String((unit.undoes ?? unit).amount);
      const entity = metric.level?.entity ? [String(unit.member)] : [];
      const point = { time: new Date(unit.time).toISOString(), entity, count: 0 };
      const part = visibleFrom(unit) > unit.time ? 'late' : 'value';
      const row = { metric: metric.name, key, window: null, value: null, [part]: amount, point };
      const known = rows.get(lineOfPoint(row)) ?? row;
      rows.set(lineOfPoint(row), known);
      known.point.count += unit.undoes ? -1 : 1;
    }
  return [...rows.values()].map(lineOfPoint);
}
