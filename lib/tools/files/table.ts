import { UsageError } from '../../define/errors.ts';
import type { FieldNames } from '../../define/pipeline/field-names.ts';
import { plural, quoted } from '../terminal/text.ts';
import type { FileFlags } from './flags.ts';
import type { Layout } from './layout.ts';
import { type Entry, linesOf, TableEntry } from './lines.ts';
import { folded, namerOf } from './names.ts';
import { isPlaceholder } from './nulls.ts';
import { type Row, rowReader } from './rows.ts';
import { type Style, stylist } from './styles.ts';
import { Survey } from './survey.ts';
import { totalsFinder } from './totals.ts';

interface Reading {
  name: string;
  layout: Layout;
  flags: FileFlags;
  names?: FieldNames;
  remark(text: string): void;
}

interface Column extends Pick<Style, 'convert' | 'isNone'> {
  style: Style;
  at: number;
  fields: string[];
}

const DOUBTFUL = 'it is named like a total, but is not the sum of the rows beside it. Delete it, or rename it';

/**
 * Reads a table twice, since its last row may settle or contradict how a column's numbers or dates are written.
 * Every doubt is thus raised before the first event is given.
 */
export async function readTable(firstRead: AsyncIterable<string>, secondRead: AsyncIterable<string>, reading: Reading) {
  const { name, layout, flags, remark } = reading;
  const header = layout.header.fields.map((field) =>
    field
      .replace(/\s*\n\s*/g, ' ')
      .trim()
      .normalize(),
  );
  const surveys = header.map((name, at) => new Survey(name || `column_${at + 1}`));
  // Rows that may be totals are kept out of the sums that they are compared with, but show how numbers are written.
  const totals = totalsFinder(name, surveys);
  const nulls = flags.null && new Set(flags.null);
  let first: Row | undefined;
  for await (const rows of bodyOf(firstRead, reading, nulls)) {
    for (const row of rows) {
      if (row.fault) continue;
      first ??= row;
      const isOrdinary = totals.passes(row);
      for (let at = 0; at < surveys.length; at++)
        surveys[at]?.add(row.fields[at] ?? '', row.line, row.quoted?.[at] === true, isOrdinary);
    }
  }

  const [title] = layout.skipped;
  if (title)
    remark(`line ${layout.header.line} is the header. What is above it, from ${quoted(title.written)}, is skipped.`);
  const kindOf = totals.settle(flags.totals, remark);
  const unitsLine = first && isUnits(first, surveys) ? first.line : undefined;
  const units = `it has words where numbers belong. If it is the header, give --header-line ${unitsLine}`;
  const columns = columnsOf(header, surveys, reading);
  // A copy of this has its own __proto__, if a column is named so, and assigning to that sets a field like any other.
  const empty = Object.fromEntries(columns.flatMap(({ fields }) => fields.map((field) => [field, ''])));

  function entryOf(row: Row): Entry {
    const { line, fields: values } = row;
    const fault = row.fault ?? (line === unitsLine ? units : kindOf?.(row) && DOUBTFUL);
    if (fault) return { line, text: row.written, fault };
    const event = { ...empty };
    for (const { at, fields, convert, isNone } of columns) {
      const written = values[at] ?? '';
      if (isNone?.(written, row.quoted?.[at] === true)) continue;
      const value = convert ? convert(written) : written;
      for (const field of fields) event[field] = value;
    }
    return new TableEntry(line, event);
  }
  async function* entries(): AsyncIterable<Entry[]> {
    for await (const rows of bodyOf(secondRead, reading, nulls))
      yield (kindOf ? rows.filter((row) => row.fault || kindOf(row) !== 'total') : rows).map(entryOf);
  }
  const styles = new Map(columns.map(({ fields, style }) => [folded(fields[0] as string), style]));
  return { columns: columns.map(({ fields }) => fields[0] as string), styles, entries: entries() };
}

/** Such as "pcs" and "GBP": words over columns of numbers or dates, and nothing over the others. */
function isUnits({ fields, written }: Row, surveys: Survey[]): boolean {
  const typed = surveys.map(({ counts: { numbers, dates, texts } }) => numbers + dates > 1 && texts <= 1);
  const words = fields.filter((field, at) => typed[at] && field && !isPlaceholder(field));
  const isAlone = typed.includes(false) && fields.every((field, at) => !field || typed[at]);
  return !/\d/.test(written) && words.length > (isAlone ? 0 : 1);
}

/** Tells a repeat of the header, in any letter case. One in another order is refused, since the rows below it would be misread. */
function repeatFinder(name: string, header: Row): (row: Row) => boolean {
  const lowered = (fields: string[]) => fields.map((field) => field.toLowerCase());
  const titles = lowered(header.fields);
  const [known, sorted] = [new Set(titles), titles.toSorted()];
  return ({ fields, line, written }) => {
    if (titles.length < 2 || !known.has(fields[0]?.toLowerCase() ?? '')) return false;
    const own = lowered(fields.slice(0, titles.length));
    if (titles.every((title, at) => title === own[at])) return true;
    own.sort();
    if (sorted.some((title, at) => title !== own[at])) return false;
    throw new UsageError(
      `${name}, line ${line}: ${quoted(written)} is the header with its columns in another order. Save each table as a file of its own.`,
    );
  };
}

/** The rows below the header, without its repeats where files were joined. A field among `nulls` is made empty. */
async function* bodyOf(
  text: AsyncIterable<string>,
  { name, layout: { delimiter, header, width } }: Reading,
  nulls?: Set<string>,
): AsyncIterable<Row[]> {
  const { length } = header.fields;
  const named = header.fields.findLastIndex((field) => field !== '') + 1;
  const isRepeat = repeatFinder(name, header);
  // A stray delimiter shifts every value after it, so a row may have spare empty fields only if most rows do.
  const fits = ({ fields }: Row) =>
    fields.length === length ||
    fields.length === named ||
    (fields.length === width && width > named && fields.slice(length).every((field) => field === ''));
  const read = rowReader(delimiter, [length, named, width]);
  const body = (all: Row[]) => {
    const rows = all.filter((row) => row.line > header.line && !isRepeat(row));
    for (const row of rows) {
      if (!fits(row)) row.fault ??= `it has ${plural(row.fields.length, 'field')} where the header has ${length}`;
      if (nulls) row.fields = row.fields.map((field) => (nulls.has(field) ? '' : field));
    }
    return rows;
  };
  for await (const lines of linesOf(text)) yield body(read(lines, false));
  yield body(read([], true));
}

function columnsOf(header: string[], surveys: Survey[], { name, layout, flags, names, remark }: Reading): Column[] {
  const kept = new Set(flags.text?.map(folded));
  const open = new Set(surveys.filter((survey) => !kept.has(folded(survey.name))));
  const styleOf = stylist([...open], { ...flags, delimiter: layout.delimiter }, names);
  const namingOf = namerOf(header, names);
  const owners = new Map<string, number>();
  const columns: Column[] = [];
  for (const [at, survey] of surveys.entries()) {
    if (header[at] === '' && survey.isEmpty) continue;
    const { fields, needed } = namingOf(survey.name);
    const taken = fields.find((field) => owners.has(field));
    if (taken !== undefined && needed) {
      const both = `columns ${(owners.get(taken) as number) + 1} and ${at + 1}`;
      throw new UsageError(`${name}, line ${layout.header.line}: ${both} are both ${quoted(taken)}. Rename one.`);
    }
    if (taken !== undefined) continue;
    for (const field of fields) owners.set(field, at);

    const style = open.has(survey) ? styleOf(survey) : {};
    if (style.doubt && needed) throw new UsageError(`${name}, ${style.doubt}`);
    if (needed) style.remarks?.forEach(remark);
    columns.push({ at, fields, convert: style.convert, isNone: style.isNone, style });
  }
  return columns;
}
