import type { FieldNames } from '../../define/pipeline/field-names.ts';
import { type DateOrder, parseByPattern } from '../../define/pipeline/time-spellings.ts';
import { quoted, shellWord } from '../terminal/text.ts';
import { isoDate } from './dates.ts';
import type { FileFlags } from './flags.ts';
import { folded } from './names.ts';
import { isNull, isNullAmongValues } from './nulls.ts';
import { type DecimalMark, plainNumber } from './numbers.ts';
import type { Survey, Witness } from './survey.ts';

/** How one column is read: as written, but for `isNone` and `convert`. A `doubt` is why it cannot be read without a flag. */
export interface Style {
  isNone?: (value: string, isQuoted: boolean) => boolean;
  convert?: (value: string) => string;
  remarks?: string[];
  doubt?: string;
  /** What the same column of another file may contradict. */
  currency?: [sign: string, Witness];
  mark?: Mark;
  /** A value such as 1.234 or 03.04.2011, if nothing in its column says that `mark` is right. */
  guess?: Witness;
}

/** `others` gives the one way that the file's other columns of this kind are written, if there is one. */
type Evidence = FileFlags & { others<Way extends Mark>(...ways: Way[]): Way | 'none' | 'mixed' };
type Mark = DecimalMark | 'dmy' | 'mdy';

const shows = ({ kind, number, date }: Survey, way: Mark) =>
  kind !== 'text' && way in (kind === 'date' ? date : number);

const hasDottedDates = ({ kind, date }: Survey) =>
  kind === 'date' && Object.values(date).some(({ value }) => /^\d\d?\.\d\d?\./.test(value));

/** Gives the style of each of `columns`, which are all that may be converted. */
export function stylist(columns: Survey[], flags: FileFlags, names?: FieldNames): (column: Survey) => Style {
  const marks: Mark[] = ['point', 'comma', 'dmy', 'mdy'];
  const showing = new Map(marks.map((way) => [way, columns.filter((column) => shows(column, way))]));
  const lists = [names?.ids, names?.keys, names?.amounts, names?.mentioned, flags.number];
  const sets = lists.map((list) => new Set(list?.map(folded)));
  const dottedDates = columns.some(hasDottedDates);
  return (column) => {
    const [isId = false, isKey, isAmount, isMentioned, isNumber] = sets.map((set) => set.has(folded(column.name)));
    const others: Evidence['others'] = (...ways) => {
      const found = ways.filter((way) => showing.get(way)?.some((other) => other !== column));
      return found.length > 1 ? 'mixed' : (found[0] ?? 'none');
    };
    const { rounded, adorned, pointZero, fraction, whole } = column.number;
    const { ask, read } = outcomes(column, `--number ${shellWord(column.name)}`, withoutPointZero, [pointZero]);
    const isLabel = (isId || isKey) && !isAmount;
    const style = (): Style => {
      if (rounded && isMentioned && !isAmount && !isNumber)
        return ask(rounded, 'looks like an ID that a spreadsheet has rounded', 'a file that has every digit');
      if (isLabel && pointZero && isNumber) return read(undefined);
      if (isLabel && pointZero && (whole || !fraction) && column.kind === 'number')
        return ask(pointZero, `could be the key ${withoutPointZero(pointZero.value)}, or text of its own`);
      const pattern = names?.timePattern;
      if (pattern && Object.values(column.date).some(({ value }) => parseByPattern(value, pattern))) return {};
      if (column.kind === 'text') return column.counts.accents > 0 ? { convert: composed } : {};
      if (column.kind === 'date') return dateStyle(column, { ...flags, others }, names?.zoned ? '' : 'Z');
      // "$5" can be the name of a plan.
      if (isLabel && adorned) return {};
      const style = numberStyle(column, { ...flags, others }, dottedDates);
      const dotted = column.number.eitherPoint;
      return isLabel && !isNumber && dotted && style.mark === 'comma'
        ? ask(dotted, `could be the key ${plainNumber(dotted.value, 'comma')}, or text of its own`)
        : style;
    };
    const [own, nulls] = [style(), nullStyle(column, isId)];
    return { ...own, ...nulls, remarks: [...(nulls.remarks ?? []), ...(own.remarks ?? [])] };
  };
}

const withoutPointZero = (value: string) => value.replace(/^(-?\d+)\.0+$/, '$1');
export const placeOf = (name: string, { line, value }: Witness) =>
  `line ${line}: ${quoted(value)} in column ${quoted(name)}`;
const keeping = (name: string) => `--text ${shellWord(name)} to keep the column as written`;

/** A word such as N/A is no value where text has no place, as an ID, or where all real text is in quotes. */
function nullStyle({ name, kind, counts, none: { sure, bare, quoted: inQuotes } }: Survey, isId: boolean): Style {
  const takesAny = isId || kind !== 'text';
  const takesBare = takesAny || (counts.texts > 0 && counts.quotedTexts === counts.texts);
  const taken = sure ?? (takesBare ? bare : undefined) ?? (takesAny ? inQuotes : undefined);
  const left = takesAny ? undefined : ((takesBare ? undefined : bare) ?? inQuotes);
  const remarks = [
    taken && `${placeOf(name, taken)} is read as an empty field. Give ${keeping(name)}.`,
    left && `${placeOf(name, left)} is kept as text. If it means no value, give --null=${shellWord(left.value)}.`,
  ].filter((remark) => remark !== undefined);
  const isNone = (value: string, isQuoted: boolean) =>
    (takesAny || !isQuoted) && (takesBare ? isNullAmongValues(value) : isNull(value));
  return { remarks, isNone: taken && isNone };
}

/** macOS saves é as e and an accent. Only such pairs are joined: normalising it all would also swap some symbols. */
function composed(value: string): string {
  if (!/[\u0300-\uffff]/.test(value)) return value;
  return value.replace(/\p{L}\p{M}+|[\u1100-\u11ff]+/gu, (letter) => letter.normalize());
}

/** The outcomes for a column that `flag` settles. The first of `examples` that is changed is shown. */
function outcomes<Choice>(
  { name }: Survey,
  flag: string,
  convert: (value: string, choice: Choice) => string,
  examples: (Witness | undefined)[],
) {
  const at = (witness: Witness) => placeOf(name, witness);
  const keep = keeping(name);
  return {
    at,
    ask: (witness: Witness, cause: string, ways = flag) => ({
      doubt: `${at(witness)} ${cause}. Give ${ways}, or ${keep}.`,
    }),
    read(choice: Choice): Style {
      const example = examples.find((one) => one && convert(one.value, choice) !== one.value);
      const remark = example && `${at(example)} is read as ${convert(example.value, choice)}. Give ${keep}.`;
      return { convert: (value) => convert(value, choice), remarks: remark ? [remark] : [] };
    },
  };
}

function numberStyle(column: Survey, { others, delimiter, decimal }: Evidence, dottedDates: boolean): Style {
  const { point, comma, dotted, eitherPoint, eitherComma, spaced, styled, padded, short } = column.number;
  const either = eitherComma ?? eitherPoint;
  const flag = '--decimal point or --decimal comma';
  const { at, ask, read: convert } = outcomes(column, flag, plainNumber, [either, styled, dotted, eitherPoint]);
  const [currency] = column.currencies;
  const read = (mark: DecimalMark): Style => ({
    ...(mark === 'point' && !styled ? {} : convert(mark)),
    currency,
    mark: (point ?? comma ?? either) && mark,
    guess: point || comma || decimal ? undefined : either,
  });
  const [one, another] = column.currencies.values();
  if (one && another) {
    const cause = `is in another currency than ${quoted(one.value)} on line ${one.line}`;
    return ask(another, cause, 'the currency a column of its own');
  }
  if (point && comma) {
    return decimal
      ? read(decimal)
      : ask(comma, `has a decimal comma, but ${quoted(point.value)} on line ${point.line} does not`);
  }
  // A column's own evidence outranks the flag, which may be meant for another column.
  const misfit = decimal && (decimal === 'point' ? comma : point);
  if (misfit && either) return ask(misfit, `does not fit --decimal ${decimal}`, 'the other');
  if (point) return read('point');
  if (decimal) return misfit ? {} : read(decimal);

  const elsewhere = others('point', 'comma');
  if (comma) {
    // Beside decimal points, in a file with commas between its fields, "1,2" is a list.
    if (delimiter !== ',' || elsewhere !== 'point') return read('comma');
    if (eitherPoint) return ask(comma, 'has a decimal comma, but other columns have points');
    return { remarks: [`${at(comma)} is kept as text. If it is a number, give --decimal comma.`] };
  }
  if (!either && !dotted) return spaced?.value.includes(' ') && column.lengths.size === 1 ? {} : read('point');

  // Other columns may hold versions or lists, so they are believed only as far as the delimiter bears them out.
  if (elsewhere === 'comma' ? delimiter !== ',' : dotted && delimiter === ';' && elsewhere === 'none')
    return read('comma');
  if (!either) return {};
  // Those who write the currency last mostly write decimal commas, as do those who part fields with semicolons or
  // dates with dots. And whoever pads a fraction to 1.200 would write 20 as 20.000.
  const isContinental =
    delimiter === ';' || dottedDates || (padded && short) || /\d\s*(?:€|kr|zł|Kč|Ft)/.test(either.value);
  const mayHaveCommas =
    elsewhere === 'comma' || (isContinental ? elsewhere !== 'point' : elsewhere === 'mixed' && delimiter !== ',');
  const isPoint = eitherComma ? !eitherPoint && elsewhere === 'point' && delimiter !== ';' : !mayHaveCommas;
  if (isPoint && !dotted) return read('point');
  return ask(either, `could be ${plainNumber(either.value, 'point')} or ${plainNumber(either.value, 'comma')}`);
}

function dateStyle(column: Survey, { others, dateOrder }: Evidence, unnamed: string): Style {
  const { dmy, mdy, either, dotted, clear, impossible } = column.date;
  const examples = [either, dotted, dmy, mdy, clear, impossible];
  const convert = (value: string, order: DateOrder) => isoDate(value, order, unnamed);
  const { ask, read: converted } = outcomes(column, '--date-order dmy or --date-order mdy', convert, examples);
  const read = (order: DateOrder): Style => ({
    ...converted(order),
    mark: order === 'ymd' ? undefined : (dmy ?? mdy ?? either ?? dotted) && order,
    guess: dmy || mdy || dateOrder ? undefined : (either ?? dotted),
  });
  if (!examples.some(Boolean)) return {};
  if (dmy && mdy) {
    return dateOrder
      ? read(dateOrder)
      : ask(dmy, `has the day first, but ${quoted(mdy.value)} on line ${mdy.line} has the month first`);
  }
  const own = dmy ?? mdy;
  const first = own ?? either ?? dotted;
  if (first && !dateOrder && column.ends.last.size > column.ends.first.size)
    return ask(first, 'may start with its year', '--date-order ymd, dmy or mdy');
  if (own && dateOrder && isoDate(own.value, dateOrder) === own.value && dateOrder !== (dmy ? 'dmy' : 'mdy')) {
    return ask(own, `does not fit --date-order ${dateOrder}`, 'another');
  }
  if (dateOrder || own || !either) return read(dateOrder ?? (mdy ? 'mdy' : 'dmy'));
  const elsewhere = others('dmy', 'mdy');
  if (elsewhere === 'dmy' || elsewhere === 'mdy') return read(elsewhere);
  return ask(
    either,
    `could be ${isoDate(either.value, 'dmy').slice(0, 10)} or ${isoDate(either.value, 'mdy').slice(0, 10)}`,
  );
}
