// Whether a row holds the sums of other rows.
import { isNull, LONGEST_PLACEHOLDER } from './nulls.ts';
import { type DecimalMark, roughly } from './numbers.ts';
import type { Row } from './rows.ts';
import type { Survey } from './survey.ts';

/** A spreadsheet adds up its values before it rounds them for show. */
const ROUNDING = 0.001;
export const MARKS = ['point', 'comma'] as const;

/** Each column's sums, down to some place. */
export interface Sums {
  sums: Survey['sums'][];
}

export type SumOf = (column: number, mark: DecimalMark, own: number) => number;

/** SQL's ROLLUP writes NULL where a spreadsheet leaves a cell empty. */
export const isGap = (field = '') => field === '' || (field.length <= LONGEST_PLACEHOLDER && isNull(field));

export const sumAt = ({ sums }: Sums, column: number, mark: DecimalMark) => sums[column]?.[mark] ?? 0;
export const between =
  (from: Sums, to: Sums): SumOf =>
  (column, mark) =>
    sumAt(to, column, mark) - sumAt(from, column, mark);

/** The share of a row's numbers that are those sums. NaN if it has none but zeros. */
export function shareOf({ fields }: Row, sumOf: SumOf): number {
  const fits = fields.flatMap((field, column) => {
    const readings = MARKS.map((mark) => [mark, roughly(field, mark)] as const).filter(([, own]) => own !== 0);
    const isNear = readings.some(([mark, own]) => Math.abs(sumOf(column, mark, own) - own) < Math.abs(own) * ROUNDING);
    return readings.length > 0 ? [isNear] : [];
  });
  return fits.filter(Boolean).length / fits.length;
}
