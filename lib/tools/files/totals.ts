// Finds the rows that add up other rows. "Total" can be a key like any other, so a row's numbers or gaps must bear it out.
import { UsageError } from '../../define/errors.ts';
import { MAX_TOTAL_FIELDS } from '../../define/limits/cli.ts';
import { plural, quoted } from '../terminal/text.ts';
import type { FileFlags } from './flags.ts';
import { headsFinder } from './group-heads.ts';
import { numberShape, roughly, unadorned } from './numbers.ts';
import { between, isGap, MARKS, type SumOf, type Sums, shareOf, sumAt } from './row-sums.ts';
import type { Row } from './rows.ts';
import type { Survey } from './survey.ts';

const WORDS =
  'total|totals|totale|totaal|totalt|totaux|sum|summe|summa|suma|gesamt|gesamtsumme|gesamtergebnis|ergebnis';
const WORD = `(?:(?:grand|sub|sous|zwischen)[ -]?)?(?:${WORDS})`;
/** One test of a whole row that rules out most. */
const HAS_WORD = /tota|sum|gesamt|ergebnis|合計|合计|小計|小计|итого/i;
/** As in "Total costs", "Acme Total" and "Subtotal (Acme)". */
const LABEL = new RegExp(
  String.raw`^\W*${WORD}(?![\w./@-])|[\s(]${WORD}(?:\W*| \(.*\))$|合計|合计|小計|小计|^итого`,
  'i',
);
const ONLY_WORD = new RegExp(`^(?:${WORD}|total général):?$`, 'i');
/** No key is named so. */
const SURE = /\b(?:grand|sub|sous)[ -]?total|zwischensumme|gesamt(?:summe|ergebnis)/i;
/** The ordinary rows above some place: their number, and each column's sums. */
interface Above extends Sums {
  rows: number;
}

const isNumber = (field: string) => numberShape(unadorned(field).number) !== undefined;

/** The text that may mark a row as a total. It is '' for a row of nothing but numbers whose first field is empty. */
function labelOf({ written, fields }: Row): string | undefined {
  if (HAS_WORD.test(written)) return fields.find((field) => LABEL.test(field));
  return fields[0] === '' && fields.every((field) => field === '' || isNumber(field)) ? '' : undefined;
}

/** It is shown each row before `surveys` are. `name` is the file's. */
export function totalsFinder(name: string, surveys: Survey[]) {
  /** A row with no label is here if it holds sums and has a gap in a `solid` column. */
  const found: { row: Row; label?: string; above: Above }[] = [];
  const most = Math.ceil(MAX_TOTAL_FIELDS / surveys.length);
  const start: Above = { rows: 0, sums: [] };
  let rows = 0;
  let top: Row | undefined;
  let bottom: Row | undefined;
  /** The columns that no event so far leaves empty. */
  let solid = [...surveys.keys()];
  /** The sums of the rows that are not ordinary, most of which may yet be events. */
  const aside = surveys.map(() => ({ point: 0, comma: 0 }));
  const above = (): Above => ({ rows, sums: surveys.map(({ sums }) => ({ ...sums })) });
  const hasGap = ({ fields }: Row) => solid.some((column) => isGap(fields[column]));
  const ofOthers: SumOf = (column, mark, own) =>
    (surveys[column]?.sums[mark] ?? 0) + sumAt({ sums: aside }, column, mark) - own;

  const sumsOfAll = (column: number) => ({ point: ofOthers(column, 'point', 0), comma: ofOthers(column, 'comma', 0) });
  const grouped = headsFinder(() => ({ sums: [...surveys.keys()].map(sumsOfAll) }), most);

  /** Whether a row with a gap adds up the rows since an earlier total. If it does not, its gaps are ordinary. */
  function endsGroup(row: Row): boolean {
    const here = above();
    const share = (from: Above) => shareOf(row, between(from, here));
    const whole = share(start);
    if (whole >= 0.5 || (whole >= 0 && found.findLast((one) => share(one.above) >= 0.5))) return true;
    // A group may come to zero.
    if (whole >= 0 || found.length === 0) solid = solid.filter((column) => !isGap(row.fields[column]));
    return false;
  }

  function addsUp({ row, label = '', above: here }: (typeof found)[number], at: number, end: Above): boolean {
    const ranges = [
      [found[at - 1]?.above ?? start, here],
      [here, found[at + 1]?.above ?? end],
      [start, here],
      [start, end],
    ] as const;
    const least = ONLY_WORD.test(label) || (label && found.length > 1) ? 1 : 2;
    return (
      ranges.some(([from, to]) => to.rows - from.rows >= least && shareOf(row, between(from, to)) > 0) ||
      (rows + found.length > 2 && shareOf(row, ofOthers) > 0)
    );
  }

  /** Sums match by chance too. So a lone total must be at an end of the table. */
  function unlabelled(): { groups: Row[]; ends: Row[] } {
    const groups = found.filter(({ row, label }) => !label && hasGap(row)).map(({ row }) => row);
    const isGrouped = (groups.length > 1 || (bottom && hasGap(bottom))) && rows > Math.max(2, groups.length);
    const isTotal = (row: Row, other: Row) => {
      const lacks = surveys.some(
        ({ counts }, at) => isGap(row.fields[at]) && !isGap(other.fields[at]) && counts.filled >= rows - 1,
      );
      // Without a gap, only the sum speaks for it, and 1, 2, 3 and 6 are likely enough.
      const least = lacks ? 2 : row === bottom && /\d[.,]?\d/.test(row.written) ? 3 : Infinity;
      return rows + found.length > least && shareOf(row, ofOthers) > 0.5;
    };
    const ends = top && bottom && (isTotal(bottom, top) ? bottom : isTotal(top, bottom) && top);
    return { groups: isGrouped ? groups : [], ends: ends ? [ends] : [] };
  }

  /** A pivot table's subtotals can look like any other row. Only its grand total gives them away. */
  function refuseLevels(end: Above): void {
    const [only, another] = found.filter(({ label }) => label);
    if (!only?.label || another || only.above.rows < rows || rows < 4 || !ONLY_WORD.test(only.label)) return;
    const times = [2, 3].find((n) => shareOf(only.row, (column, mark) => sumAt(end, column, mark) / n) > 0.5);
    if (!times) return;
    throw new UsageError(
      `${name}, line ${only.row.line}: the other rows add up to ${times} times ${quoted(only.row.written)}, so some look like subtotals. Save the table without them, or give --totals count if every row is an event.`,
    );
  }

  return {
    /** Whether the row is an ordinary one, which `surveys` are to count. */
    passes(row: Row): boolean {
      const label = labelOf(row);
      if (!label) {
        grouped.see(row);
        top ??= row;
        bottom = row;
        if (!(hasGap(row) && endsGroup(row)) && label === undefined) return ++rows > 0;
      }
      // Past the limit, the latest takes the last place, since a grand total comes last.
      found[Math.min(found.length, most)] = { row, label, above: above() };
      for (const [column, sums] of aside.entries())
        for (const mark of MARKS) sums[mark] += roughly(row.fields[column] ?? '', mark);
      return false;
    },

    /** After the last row: a function that says what a row is, or none if every row is an event. */
    settle(flag: FileFlags['totals'], remark: (text: string) => void) {
      if (flag === 'count') return undefined;
      const end = above();
      refuseLevels(end);
      const lacks = ({ fields }: Row) =>
        rows > 0 && surveys.some(({ counts }, column) => !fields[column] && counts.filled === rows);
      // Among many rows of one key, some will match a sum by chance. So a label is judged by most of its rows.
      const votes = new Map<string | undefined, number>();
      for (const [at, one] of found.entries()) {
        const { row, label } = one;
        if (label === undefined) continue;
        const isTotal = SURE.test(label) || (label !== '' && lacks(row)) || addsUp(one, at, end);
        votes.set(label, (votes.get(label) ?? 0) + (isTotal ? 1 : -1));
      }
      const isVoted = (label?: string) => (votes.get(label) ?? 0) > 0;
      const { groups, ends } = unlabelled();
      const labelled = found.filter(({ label }) => isVoted(label));
      const { heads = [], column } = grouped.settle() ?? {};
      const totals = [...new Set([...labelled.map(({ row }) => row), ...groups, ...heads, ...ends])];
      const [first] = totals.sort((a, b) => a.line - b.line);
      const kept = found.find(({ label }) => label && !isVoted(label));
      if (kept?.label && !(first && flag))
        remark(`line ${kept.row.line}: ${quoted(kept.label)} is no sum of other rows, so it is an event.`);
      if (!first) return undefined;
      // An event would have an ID or a date before its name, or numbers that are not the sums.
      const isFoot =
        totals.length === 1 &&
        labelled[0]?.above.rows === rows &&
        ONLY_WORD.test(first.fields.find(Boolean) ?? '') &&
        !(shareOf(first, ofOthers) < 0.5);
      const others = totals.length > 1 ? `, as ${plural(totals.length - 1, 'other row does', 'other rows do')}` : '';
      const said = `line ${first.line}: ${quoted(first.written)} looks like a total of other rows${others}`;
      if (!flag && !isFoot)
        throw new UsageError(
          `${name}, ${said}. Give --totals skip to leave such rows out, or --totals count if they are events.`,
        );
      remark(`${said}. Such rows are skipped.`);
      return (row: Row): 'total' | 'doubtful' | undefined => {
        const label = labelOf(row);
        if (label) return isVoted(label) || SURE.test(label) ? 'total' : flag && 'doubtful';
        if (column !== undefined && isGap(row.fields[column])) return 'total';
        return isVoted(label) || row.line === ends[0]?.line || (groups.length > 0 && hasGap(row)) ? 'total' : undefined;
      };
    },
  };
}
