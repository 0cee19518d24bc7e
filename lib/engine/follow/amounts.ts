// What a sink owes for one row: its figure, less what has been sent. It is pure.

import { isDeepStrictEqual } from 'node:util';
import { addResults, negated } from '../../define/aggregates/decimal.ts';
import { ShardtallyError } from '../../define/errors.ts';
import type { KeyParts } from '../../define/keys.ts';
import type { Series } from '../log/series.ts';
import type { Decision } from './settle.ts';

/** What a row holds in one series. */
export interface Share {
  series: Pick<Series, 'id' | 'listedBy'>;
  value?: string;
  late?: string;
  copied?: string;
}

export interface SinkReading {
  shares: Share[];
  longKey?: KeyParts;
}

export type Sent = [
  /** The number of the next amount. */
  next: number,
  total: string,
  /** What each series had taken from the shards when it was last seen, which outlasts its rows. */
  taken: Record<string, string>,
  /** The deployment in which it was last written. */
  writtenIn: number,
  /** If the row's name has only a hash of it. */
  longKey?: KeyParts,
];

export type Amount = [number: number, amount: string, late: boolean, partial?: true];

export interface Occasion {
  deployment: number;
  /** The series that has all of the window's events, or that had them until an earlier deployment ended. */
  whole: { series: string; deployment: number } | undefined;
  /** Whether a series has been fed the window since. The whole row shows all else that changes in the others. */
  isFedSince(series: string): boolean;
  /** Whether a series has the whole one's windows. This one had closed by then, so all that it has been fed since is late. */
  isClosedIn(series: string): boolean;
  /** The window has been sent before, so a row that is new in it is a change. */
  isChange: boolean;
  /** The row holds events that a void could not take out. */
  holdsVoided: boolean;
  /** The account is swapped even if nothing has changed. */
  always: boolean;
  /** The number of a new account's first amount. */
  first: number;
}

const IN_DOUBT =
  'a correction was rolled back before the sink had got through it, and the sink cannot tell which events it had counted. Correct the metric with a "since" that reaches back to that window';

const sumOf = (amounts: (string | undefined)[]) =>
  amounts.reduce<string>((sum, one) => addResults(sum, one ?? '0'), '0');

const takenBy = ({ value, late, copied = '0' }: Share) => sumOf([value, late, negated(copied)]);

/** The row's figure, and whether that rests on a whole row. */
function figureOf(before: Sent | undefined, shares: Share[], occasion: Occasion): [string, boolean] {
  const { whole, isFedSince, isClosedIn } = occasion;
  const [, sent = '0', known = {}, writtenIn = 0] = before ?? [];
  const gainOf = (share: Share) => sumOf([takenBy(share), negated(known[share.series.id] ?? '0')]);
  const isBack = ({ series }: Share) => isFedSince(series.id) && series.listedBy <= (whole?.deployment ?? 0);
  // A void takes an event from both a series that is back and the whole row, so an account that has had that row goes on by gains.
  if (!whole || writtenIn > whole.deployment || (writtenIn === whole.deployment && shares.some(isBack)))
    return [sumOf([sent, ...shares.map(gainOf)]), false];
  // A row does not say when it gained an event or a copy. One from before the rollback would be in the whole row too.
  const isInDoubt = (share: Share) =>
    (share.late !== undefined || !isClosedIn(share.series.id)) &&
    (share.series.id === whole.series ? share.copied !== undefined : gainOf(share) !== '0');
  if (shares.filter(isBack).some(isInDoubt)) throw new ShardtallyError(IN_DOUBT);
  const partOf = (share: Share) => {
    if (share.series.id === whole.series) return sumOf([share.value, share.late]);
    return !isBack(share) && isFedSince(share.series.id) ? gainOf(share) : '0';
  };
  return [sumOf(shares.map(partOf)), true];
}

export function amountsDue(
  before: Sent | undefined,
  { shares, longKey }: SinkReading,
  occasion: Occasion,
): Decision<Sent, Amount> {
  const { deployment, whole, isChange, always, first } = occasion;
  const [next = first, sent = '0', known = {}, , key = longKey] = before ?? [];
  const taken = { ...known, ...Object.fromEntries(shares.map((share) => [share.series.id, takenBy(share)])) };
  const [total, isSet] = figureOf(before, shares, occasion);
  const isWhole = whole?.deployment === deployment;
  const used = shares.filter(({ series }) => !isWhole || series.id === whole.series);
  // Copies are not told apart into those that came on time and late.
  const hasCopies = !isWhole && (isSet || used.some(({ copied }) => copied !== undefined));
  const timely = hasCopies ? [total].filter((one) => one !== '0') : used.flatMap(({ value }) => value ?? []);
  const values = before || isChange ? [] : timely;
  const change = sumOf([total, negated(sent), ...values.map(negated)]);
  const amounts: [string, boolean][] = [];
  if (values.length > 0) amounts.push([sumOf(values), false]);
  if (change !== '0') amounts.push([change, true]);
  if (amounts.length === 0 && !(always && before) && isDeepStrictEqual(taken, known)) return undefined;
  const state: Sent = [next + amounts.length, total, taken, deployment];
  if (key) state[4] = key;
  const calls = amounts.map(
    ([amount, late], at): Amount =>
      isWhole && !occasion.holdsVoided ? [next + at, amount, late] : [next + at, amount, late, true],
  );
  return { state, calls };
}
