// The flags that choose a metric's rows, and the printing of those rows, for `query` and `run` alike.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { inZone, parseAcross, parseBy, parseStep } from '../../clients/total-text.ts';
import { messageOf, parsed, ShardtallyError, UsageError } from '../../define/errors.ts';
import { LATE_ROWS_AT_ONCE } from '../../define/limits/cli.ts';
import { MAX_EXACT_ROWS } from '../../define/limits/protocol.ts';
import { parseTime } from '../../define/pipeline/time.ts';
import { parseWindow } from '../../define/pipeline/windows.ts';
import { parseZone, wallReader } from '../../define/pipeline/zone.ts';
import { hasTimes } from '../../engine/log/coverage.ts';
import { loadPipelineItem } from '../../engine/log/pipeline-item.ts';
import type { Series } from '../../engine/log/series.ts';
import type { StorePorts } from '../../engine/ports/ports.ts';
import { parseMeasure } from '../../engine/read/levels/options.ts';
import type { Measure } from '../../engine/read/levels/timeline.ts';
import { missingOf } from '../../engine/read/missing.ts';
import { type Reader, readerOver } from '../../engine/read/reader.ts';
import type { Row } from '../../engine/read/rows.ts';
import type { Across, Step } from '../../engine/read/steps.ts';
import { tableOf } from '../../engine/storage/table.ts';
import { peek } from '../files/input.ts';
import { addCsvFlags, type CsvFlags, given, repeated, wholeNumber } from '../terminal/flags.ts';
import { printRows } from '../terminal/output.ts';
import { note, type Terminal } from '../terminal/terminal.ts';
import { plural, quoted } from '../terminal/text.ts';
import { createLateTally } from './late-rows.ts';
import { DECIMAL_DIGITS, writeParquet } from './parquet.ts';
import { type ResultRow, type RowShape, resultColumns } from './result-rows.ts';

export interface ResultFlags extends CsvFlags {
  json?: boolean;
  parquet?: string;
  key?: string[];
  prefix?: string[];
  window?: string;
  at?: string;
  from?: string;
  to?: string;
  top?: number;
  limit?: number;
  total?: boolean;
  by?: (string | number)[];
  step?: Step;
  timeZone?: string;
  across?: Across;
  measure?: Measure;
  unit?: string;
  withLate?: boolean;
  series?: string;
  inexact?: boolean;
}

const TOTALLING = ['total', 'by', 'step', 'across', 'measure', 'unit'] as const;
const RANGE = ['key', 'prefix', 'window', 'from', 'to', 'series'] as const;

const isBareDate = (text = '') => /^\d{4}-\d\d-\d\d$/.test(text);
const isTotal = (flags: ResultFlags) => TOTALLING.some((name) => name in flags);

/** Whether the flags ask for anything but all of a metric's rows, in a table or as JSON. */
export const asksForMore = (flags: ResultFlags) =>
  [...TOTALLING, ...RANGE, 'at', 'top', 'limit', 'timeZone', 'withLate', 'csv', 'parquet'].some(
    (name) => name in flags,
  );

function argument<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(`${messageOf(error).replace(/^expected (.*), but got .*/s, 'Give $1')}.`);
    }
  };
}

export function addResultFlags(command: Command): Command {
  const count = wholeNumber(1, MAX_EXACT_ROWS);
  const option = (flag: string, help: string, ...conflicts: string[]) => new Option(flag, help).conflicts(conflicts);
  return addCsvFlags(command)
    .addOption(option('--parquet <file>', 'write a Parquet file, in place of any that has the name', 'json', 'csv'))
    .optionsGroup('Which rows:')
    .option('--key <part>', 'only this key; give it once for each part', repeated)
    .addOption(option('--prefix <part>', 'only keys whose first parts are these', 'key').argParser(repeated))
    .addOption(option('--window <time>', 'only the window that holds this instant', 'from', 'to', 'step'))
    .addOption(
      option(
        '--at <time>',
        'for a level: the instant to give it at; now by default',
        'window',
        'from',
        'to',
        ...TOTALLING,
      ),
    )
    .option('--from <time>', 'only windows that end after this')
    .option('--to <time>', 'only windows that start before this')
    .option('--top <n>', 'only the n greatest values, greatest first; with --step, those of each step', count)
    .addOption(option('--limit <n>', 'only the first n rows', 'top', ...TOTALLING).argParser(count))
    .option('--with-late', 'with --top or in a total: merge late events into the value')
    .optionsGroup('Totals:')
    .option('--total', 'merge the rows of whole windows into one; the flags below imply it')
    .option('--measure <what>', 'for a level, from --from to --to: area, avg, max, min or last', argument(parseMeasure))
    .option('--unit <duration>', 'what an area is counted in, such as 1h')
    .option(
      '--by <part>',
      "a row for each value of this key part: its field's name, or its position from 0 (repeatable)",
      (text: string, earlier: ResultFlags['by'] = []) => [...earlier, ...argument(parseBy)(text)],
    )
    .option(
      '--step <length>',
      'a row for each step from --from to --to: day, week, month, or a duration such as 1h',
      argument(parseStep),
    )
    .option('--time-zone <name>', 'the zone of a day, week or month, and of a bare date; UTC by default')
    .option(
      '--across <what>',
      "one row from a key's steps: min, max, avg, or a quantile such as 0.95 or p95",
      argument(parseAcross),
    )
    .optionsGroup('Options:');
}

/** A bare date starts at the zone's own midnight. */
function localDate(name: 'from' | 'to', { [name]: text, timeZone }: ResultFlags): string | number | undefined {
  if (timeZone === undefined || !isBareDate(text)) return text;
  return wallReader(parseZone(timeZone))(parsed(name, text, parseTime));
}

/** A step of a duration takes no zone, since `1d` would be mistaken for the zone's day. */
function stepOf({ step, timeZone, from, to }: ResultFlags): Step | undefined {
  if (step !== undefined) return inZone(step, timeZone, ['--time-zone', '--step']);
  if (timeZone === undefined || isBareDate(from) || isBareDate(to)) return undefined;
  throw new UsageError('--time-zone needs a --step of day, week or month, or a bare date in --from or --to');
}

/** The reader's options: those that choose stored rows, and those that only a total has. */
function optionsOf(flags: ResultFlags) {
  const { top, withLate, by, across, measure, unit } = flags;
  const step = stepOf(flags);
  if (step !== undefined) parsed('step', step, parseWindow);
  if (across && !step) throw new UsageError('--across needs --step, such as --step day --across max');
  if (step && !('from' in flags && 'to' in flags)) throw new UsageError('--step needs --from and --to');
  if (withLate && !top && !isTotal(flags)) throw new UsageError('--with-late needs --top or --total');
  const bounds = { from: localDate('from', flags), to: localDate('to', flags) };
  return {
    range: { ...given(flags, ...RANGE), ...bounds, exact: !flags.inexact },
    total: { by, step, across, top, measure, unit },
  };
}

async function* rowsOf(reader: Reader, metric: string, flags: ResultFlags): AsyncIterable<ResultRow> {
  const { at, top, limit, withLate } = flags;
  const { range, total } = optionsOf(flags);
  if (isTotal(flags)) yield* await reader.total(metric, { ...range, ...total, withLate });
  else
    yield* top
      ? await reader.top(metric, top, { ...range, at, withLate })
      : reader.query(metric, { ...range, at, limit });
}

/** A page at a time, so that there can be any number. */
async function* everyRow(reader: Reader, metric: string, flags: ResultFlags): AsyncIterable<ResultRow> {
  const { range, total } = optionsOf(flags);
  // A level has no stored rows to go through.
  if (total.measure)
    return yield* await reader.total(metric, { ...range, ...total, across: undefined, top: undefined });
  let after: Row | undefined;
  for (let count = LATE_ROWS_AT_ONCE; count === LATE_ROWS_AT_ONCE; ) {
    count = 0;
    for await (after of reader.query(metric, { ...range, at: flags.at, after, limit: LATE_ROWS_AT_ONCE })) {
      count++;
      yield after;
    }
  }
}

function shapeOf({ type, window, keyParts, keyNames = [] }: Series, flags: ResultFlags): RowShape {
  const nameOf = (part: string | number) => (typeof part === 'string' ? part : (keyNames[part] ?? null));
  return isTotal(flags)
    ? { type, keyNames: (flags.by ?? []).map(nameOf), windowed: 'step' in flags && !flags.across }
    : { type, keyNames: [...Array(keyParts).keys()].map(nameOf), windowed: window !== null };
}

async function saveRows(terminal: Terminal, file: string, all: AsyncIterable<ResultRow>, shape: RowShape) {
  const rows: ResultRow[] = [];
  // The decimals' scale is known only after the last row.
  for await (const row of all) {
    if (rows.push(row) > MAX_EXACT_ROWS)
      throw new UsageError(`a Parquet file takes at most ${MAX_EXACT_ROWS} rows. Narrow the query.`);
  }
  const asText = await writeParquet(file, rows, shape);
  if (asText) note(terminal, `The values need over ${DECIMAL_DIGITS} digits, so they are written as text.`);
  note(terminal, `Wrote ${plural(rows.length, 'row')} to ${file}.`);
}

/** Reads as far as the first row, which finds any flag that does not fit the metric. */
export async function openResults(ports: StorePorts, metric: string, flags: ResultFlags) {
  const reader = readerOver(ports);
  const [[first], all] = await peek<ResultRow>(rowsOf(reader, metric, flags), () => true);
  const stored = await loadPipelineItem(tableOf(ports));
  if (!stored) {
    throw new ShardtallyError('the pipeline has not been switched on yet. Wait for its deploy to end, or unpause it.');
  }
  const named = stored.series.filter((each) => each.metric === metric && [undefined, each.id].includes(flags.series));
  const series = named.find(({ current }) => current) ?? (named.at(-1) as Series);
  const mayLack = first?.partial || missingOf(stored, series).some(({ lateOnly }) => !lateOnly || flags.withLate);
  const closes = hasTimes(series) && (stored.lateness !== null || stored.published !== null);

  async function print(terminal: Terminal): Promise<void> {
    // The rows that a ranking leaves out may be the very ones that came late, and `across` gives no `late`.
    const hidesLate = Boolean(flags.top || flags.across);
    const late = createLateTally(series);
    async function* tallied() {
      for await (const row of all) {
        late.add(row);
        yield row;
      }
    }
    const [rows, shape] = [hidesLate ? all : tallied(), shapeOf(series, flags)];
    if (flags.parquet !== undefined) await saveRows(terminal, flags.parquet, rows, shape);
    else {
      const columns = resultColumns(shape, first?.final !== undefined, flags.csv ? 'value' : metric, flags.csv);
      if (mayLack) columns.push({ title: 'partial', of: (row) => row.partial ?? false });
      await printRows(terminal, rows, columns, flags);
      if (!first && !flags.json && !flags.csv) note(terminal, `No rows of ${quoted(metric)} match.`);
    }
    if (hidesLate && closes && !flags.withLate) for await (const row of everyRow(reader, metric, flags)) late.add(row);
    late.tell(terminal);
  }
  return { series, mayLack, print };
}
