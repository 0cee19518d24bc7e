import { ISO_TIME } from '../../define/pipeline/time-spellings.ts';
import { type DateShape, dateShape } from './dates.ts';
import { isNull, isNullAmongValues, isPlaceholder, LONGEST_PLACEHOLDER } from './nulls.ts';
import { type NumberShape, numberShape, roughly, unadorned } from './numbers.ts';

export type Witness = { line: number; value: string };

/**
 * - A `styled` number has more than digits, a point and a plain sign. An `adorned` one has brackets or a currency.
 * - `pointZero` is 17.0, and `fraction` is 17.5. `rounded` is how a spreadsheet shortens 12 digits or more.
 * - `padded` is 1.200, and `short` is 20: from 1 to 999, with no point.
 */
type Trait = 'styled' | 'adorned' | 'pointZero' | 'fraction' | 'rounded' | 'padded' | 'short';

/** One value in this many may be a slip of the hand. With more, the column is one of codes or lists. */
const SLIP_RATE = 20;
/** Most numbers. They need no other test, since three decimals, which could be thousands, are left out. */
const PLAIN = /^-?(?:0|[1-9]\d*)(?:\.(?:\d\d?|\d{4,}))?$/;
/** Anything but one word of ASCII, which needs no other test either. */
const MAY_BE_TYPED = /^(?![A-Za-z][\w@-]*$)|^[A-Za-z]{3,9}-\d\d?-/;
const TWO_SHORT_ENDS = /^(\d\d)[-/.](?:0?[1-9]|1[0-2])[-/.](0[1-9]|[12]\d|3[01])(?!\d)/;

/** What a whole column holds. Its size does not grow with the file. */
export class Survey {
  readonly name: string;
  isEmpty = true;
  /** `texts` leaves out placeholders. `codes` are those texts that are only digits and marks, such as 007 or 1.2.3. */
  readonly counts = { filled: 0, numbers: 0, dates: 0, texts: 0, codes: 0, quotedTexts: 0, accents: 0 };
  /** The first value of each shape. */
  readonly number: Partial<Record<NumberShape | Trait, Witness>> = {};
  readonly date: Partial<Record<DateShape, Witness>> = {};
  /** The parts that could be the day or the year, in dates such as 26/02/01. */
  readonly ends = { first: new Set<string>(), last: new Set<string>() };
  /** The first word that is no value, and the first that may be none, with quotes and without. */
  readonly none: { sure?: Witness; bare?: Witness; quoted?: Witness } = {};
  /** The first amount in each of its first two currencies. */
  readonly currencies = new Map<string, Witness>();
  /** Its numbers added up, as each mark reads them. */
  readonly sums = { point: 0, comma: 0 };
  /** Phone and account numbers are all of one length, and amounts are not. */
  readonly lengths = new Set<number>();

  constructor(name: string) {
    this.name = name;
  }

  /** A row that may be a total is not `isOrdinary`. It adds nothing to `filled` and `sums`, which it is judged by. */
  add(value: string, line: number, isQuoted: boolean, isOrdinary: boolean): void {
    if (value === '') return;
    const { counts, number } = this;
    this.isEmpty = false;
    if (isOrdinary) counts.filled++;
    if (this.date.iso && value[4] === '-' && value[7] === '-' && ISO_TIME.test(value)) counts.dates++;
    else if (PLAIN.test(value)) {
      const amount = Number(value);
      this.#count(value, amount, amount, isOrdinary);
      if (!value.includes('.')) {
        number.whole ??= { line, value };
        if (amount !== 0 && Math.abs(amount) < 1000) number.short ??= { line, value };
      } else {
        number.point ??= { line, value };
        number[Number.isInteger(amount) ? 'pointZero' : 'fraction'] ??= { line, value };
      }
    } else if (value.length <= LONGEST_PLACEHOLDER && isPlaceholder(value)) {
      const kind = isQuoted ? 'quoted' : isNull(value) ? 'sure' : 'bare';
      if (isNullAmongValues(value)) this.none[kind] ??= { line, value };
    } else {
      const mayBeTyped = MAY_BE_TYPED.test(value);
      if (mayBeTyped && (this.#addDate(value, line) || this.#addNumber(value, line, isOrdinary))) return;
      counts.texts++;
      if (isQuoted) counts.quotedTexts++;
      if (!mayBeTyped) return;
      if (/[\u0300-\uffff]/.test(value)) counts.accents++;
      if (/^[\d.,/ -]+$/.test(value)) counts.codes++;
    }
  }

  #count(value: string, point: number, comma: number, isOrdinary: boolean): void {
    this.counts.numbers++;
    if (this.lengths.size < 2) this.lengths.add(value.length);
    if (!isOrdinary) return;
    this.sums.point += point;
    this.sums.comma += comma;
  }

  #addDate(value: string, line: number): boolean {
    const shape = dateShape(value);
    if (!shape) return false;
    this.counts.dates++;
    this.date[shape] ??= { line, value };
    const [, first, last] = TWO_SHORT_ENDS.exec(value) ?? [];
    if (first) this.ends.first.add(first);
    if (last) this.ends.last.add(last);
    return true;
  }

  #addNumber(value: string, line: number, isOrdinary: boolean): boolean {
    if (/[a-z]{3}|[A-Z]{4}|[:/_]/.test(value)) return false;
    const { number, currency } = unadorned(value);
    const shape = numberShape(number);
    if (!shape) return false;
    const witness = { line, value };
    this.#count(value, roughly(number, 'point'), roughly(number, 'comma'), isOrdinary);
    this.number[shape] ??= witness;
    if (shape === 'eitherPoint' && number.endsWith('0')) this.number.padded ??= witness;
    if (number !== value.replace('−', '-')) this.number.adorned ??= witness;
    if (number !== value || /[^\d.eE+-]/.test(value)) this.number.styled ??= witness;
    if (/^\d(?:[.,]\d{1,10})?E\+(?:1[1-9]|[2-9]\d)$/i.test(value)) this.number.rounded ??= witness;
    if (currency && !this.currencies.has(currency) && this.currencies.size < 2) this.currencies.set(currency, witness);
    return true;
  }

  get kind(): 'number' | 'date' | 'text' {
    const { numbers, dates, texts, codes } = this.counts;
    if (numbers > dates + texts && codes * SLIP_RATE <= numbers) return 'number';
    return dates > numbers + texts && codes * SLIP_RATE <= dates ? 'date' : 'text';
  }
}
