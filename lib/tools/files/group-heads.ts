// Finds unlabelled subtotals above their groups. They leave a column empty, as the first row does, and each holds the
// sums of the rows down to the next.
import { between, isGap, type Sums, shareOf } from './row-sums.ts';
import type { Row } from './rows.ts';

/** Of the first row's gaps. The keys of a pivot table come first. */
const COLUMNS_TRIED = 16;
/** More rows with the gap, one below the other, are no nested groups. */
const MOST_LEVELS = 4;

interface Guess {
  column: number;
  heads: Row[];
  /** The latest head, the sums above it, the heads in a row that it ends, and the rows below it. */
  open?: { head: Row; above: Sums; level: number; rows: number };
  /** The groups that have added up, and the rows of the largest. */
  groups: number;
  largest: number;
}

/** `soFar` gives the sums of the rows before the one that it is shown. It keeps about `most` heads. */
export function headsFinder(soFar: () => Sums, most: number) {
  let guesses: Guess[] | undefined;

  /** False if the group does not add up to its head. One that comes to zero says nothing. */
  function close(guess: Guess): boolean {
    const { open } = guess;
    if (!open?.rows) return true;
    const withHead = between(open.above, soFar());
    const share = shareOf(open.head, (column, mark, own) => withHead(column, mark, own) - own);
    if (share > 0.5) Object.assign(guess, { groups: guess.groups + 1, largest: Math.max(guess.largest, open.rows) });
    return !(share <= 0.5);
  }

  function fits(guess: Guess, row: Row): boolean {
    const { open, heads, column } = guess;
    if (open && !isGap(row.fields[column])) return ++open.rows > 0;
    const level = open?.rows === 0 ? open.level + 1 : 1;
    if (level > MOST_LEVELS || !close(guess)) return false;
    heads[Math.min(heads.length, most)] = row;
    guess.open = { head: row, above: soFar(), level, rows: 0 };
    return true;
  }

  return {
    see(row: Row): void {
      guesses ??= [...row.fields.keys()]
        .filter((column) => isGap(row.fields[column]))
        .slice(0, COLUMNS_TRIED)
        .map((column) => ({ column, heads: [], groups: 0, largest: 0 }));
      if (guesses.length > 0) guesses = guesses.filter((guess) => fits(guess, row));
    },
    /** After the last row. Sums match by chance too, so it takes two groups, and one of them with several rows. */
    settle: () => guesses?.find((guess) => close(guess) && guess.groups > 1 && guess.largest > 1),
  };
}
