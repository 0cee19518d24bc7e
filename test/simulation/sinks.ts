// The checks of the sink. Its amounts are sums of weights, so they say exactly which events it has billed.

import type { SinkCall } from '../../lib/index.ts';
import { type Book, seriesOf } from './book.ts';
import { type Commit, LONGEST_TRANSACTION } from './commits.ts';
import { isTouched } from './erasures.ts';
import { nameOf, type Unit } from './events.ts';
import { isIn, labelOf, type MetricSpec, OMITTED_KEY } from './metrics.ts';
import { waivedFor } from './owed.ts';
import { allCommits, expectedRows, firstStartOf, nameOfRow, placeOf, unitsOfRow, wholeRows } from './rows.ts';
import { ENDED } from './stored.ts';
import { show, unitsIn } from './values.ts';
import { isVoided, mayBeSpoiled, spoiledRows } from './voids.ts';
import { endOf } from './windows.ts';

export interface Amount {
  row: string;
  start: number;
  amount: bigint;
  partial: boolean;
}

/** The series of the metric that the sink sends. */
export function meteredIn(metrics: MetricSpec[]): MetricSpec[] {
  const named = (wanted: string) => metrics.filter(({ name }) => name === wanted);
  return named('billed').length > 0 ? named('billed') : named('windows');
}

export function noteAmount(book: Book, call: SinkCall, delivered: boolean): void {
  const { world, dues, pipeline } = book;
  const { id, late, partial = false } = call;
  const [metric] = meteredIn(world.metrics) as [MetricSpec];
  const [place, amount] = [placeOf(call), BigInt(call.amount)];
  const [row, start] = [nameOfRow(metric.name, place), place.start as number];
  const held = show('weights', call.amount);
  world.trace?.(`the sink ${delivered ? 'has' : 'fails at'} ${row}: ${held}${late ? ', late' : ''}, under ${id}`);
  if ((world.meanings.get(id) ?? `${row} ${amount}`) !== `${row} ${amount}`)
    world.fail('Sink', `the ID ${id} came with two amounts`);
  world.meanings.set(id, `${row} ${amount}`);
  if (meteredIn(world.metrics).every(({ window }) => endOf(window, start) > (pipeline.published ?? 0)))
    world.fail('Sink', `the sink got ${row}, which is open`);
  if (!metric.family) {
    const whole = expectedRows(metric, allCommits(book)).get(row);
    const own = (late ? whole?.late : whole?.onTime) ?? [];
    if (endOf(metric.window, start) <= (dues.meteredAt ?? 0))
      world.fail('Sink', `${row} was final before the sink came`);
    const has = (sign: number) => (n: number) => own.some((unit) => unit.n === n && (unit.undoes ? -1 : 1) === sign);
    if ((amount === 0n && !own.some(({ undoes }) => undoes)) || (partial && !mayBeSpoiled(book, metric, start)))
      world.fail('Sink', `the sink got ${held} for ${row}, which has events and is whole`);
    else if (![1, -1].every((sign) => unitsIn(call.amount, sign).every(has(sign))))
      world.fail('Sink', `the sink got ${held} for ${row}, which has no such ${late ? 'late' : 'timely'} events`);
  }
  if (late) world.reached.add('a sink got a change');
  if (amount < 0) world.reached.add('a sink got a negative amount');
  if (partial) world.reached.add('a sink got a partial row');
  if (dues.amounts.has(id)) world.reached.add('a sink got an amount again');
  if (delivered) dues.amounts.set(id, { row, start, amount, partial });
}

/** Only a series that has come back can leave a row in doubt, and only before the sink has got through it. */
export function noteDoubt({ world, deployments, sunkIn }: Book): void {
  const hasComeBack = (metric: MetricSpec) =>
    /10+1/.test(deployments.map(({ version = 1 }) => Number(isIn(metric, version))).join(''));
  if (!meteredIn(world.metrics).some(hasComeBack) || sunkIn === deployments.length)
    world.fail('Sink', 'the sink is in doubt with no cause');
  world.reached.add('a sink was in doubt, which ends a run');
  world.stop();
}

/** Why the amounts are not what the sink is owed, if they are not. Those of the key `but` may wait. */
export function unsentAmount(book: Book, but?: string): string | undefined {
  const { world, dues, pipeline } = book;
  const family = meteredIn(world.metrics);
  const [first] = family as [MetricSpec];
  const amounts = [...dues.amounts.values()];
  if (book.isRestored && first.family) return undefined;
  // Rows of other windows stand in for each other, so only windows that overlap are told apart.
  const poolOf = (start: number | null) => (world.scenario.has.overlap ? start : 0);
  const billedIn = (start: number | null) => {
    const own = amounts.filter((one) => poolOf(one.start) === poolOf(start));
    // A restored table may send again what the original sent after the snapshot had read its account.
    const ever = (sign: number) => own.flatMap(({ amount }) => unitsIn(String(amount), sign));
    if (book.isRestored) return [...new Set(ever(1))].filter((n) => !ever(-1).includes(n));
    const sum = String(own.reduce((all, { amount }) => all + amount, 0n));
    return unitsIn(sum, -1).length > 0 ? undefined : unitsIn(sum);
  };
  for (const start of new Set(amounts.map((one) => poolOf(one.start)))) {
    const billed = billedIn(start);
    if (!billed) return 'the sink has had less than nothing';
    // A restored table has the amounts that the original sent after its cut too.
    const isCounted = (n: number) =>
      [book, world.sites[0]?.book].some((one) => one?.fates.get(world.units[n] as Unit) === 'counted');
    const wrong = billed.find((n, at) => billed[at - 1] === n || !isCounted(n));
    if (wrong !== undefined && but === undefined)
      return `the sink has had event ${wrong} twice, or though it did not count`;
  }
  const isSeen = (commit: Commit, end: number, retain = Number.POSITIVE_INFINITY) =>
    commit.at + LONGEST_TRANSACTION + world.scenario.skew < end + retain;
  const waived = Math.max(...family.map((one) => waivedFor(book, 'meter', labelOf(one))));
  const longest = (start: number) => Math.max(...family.map(({ window }) => endOf(window, start)));
  const all = allCommits(book);
  const spoiled = family.flatMap((metric) => spoiledRows(book, metric, ENDED)).flatMap(unitsOfRow);
  // Version 2.0.0 does not say which of a row's events are copies. So only a whole row tells what its backfill had left.
  const wasHalfCopied = [...book.fills.values()].some(
    ({ metric, deployments }) => family.includes(metric) && book.listings.get(metric)?.isOld && deployments[0] <= 2,
  );
  for (const metric of family.filter((one) => book.listings.has(one))) {
    const whole = wholeRows(metric, all);
    // A correction that is whole owes what it has filled in too, even events that the first code left out.
    const isCorrected =
      metric.hasSince &&
      isIn(metric, world.version) &&
      family.every((one) => one.window === metric.window || !book.listings.has(one)) &&
      seriesOf(book, metric)?.lacks?.every(({ range: [, to = 0] }) => to <= firstStartOf(metric));
    const isOwn = ({ fills, undoes, format }: Commit) =>
      !fills && undoes?.direct !== false && (format === 3 || !wasHalfCopied);
    for (const commit of all.filter((one) => isCorrected || isOwn(one))) {
      for (const [name, row] of expectedRows(metric, [commit])) {
        const start = row.start as number;
        const [end, from] = [endOf(metric.window, start), Math.max(dues.meteredAt ?? 0, 0)];
        if (end <= (book.emptiedAt ?? 0) && (commit.fills || seriesOf(book, metric))) continue;
        if (row.key[0] === but && but !== undefined) continue;
        if (but !== undefined && row.key.length === 0) continue;
        if (start < waived || end <= from || longest(start) > (pipeline.published ?? 0)) continue;
        if (
          !isSeen(commit, end, metric.retain) ||
          (commit.fills && metric.retain) ||
          isTouched(book, metric, whole.get(name))
        )
          continue;
        // A series that was dropped while the code had no sink has taken its rows with it.
        if (!seriesOf(book, metric) && book.unmetered) continue;
        const billed = billedIn(start) ?? [];
        const isOwed = (unit: Unit) => {
          if (unit.undoes) return billed.includes(unit.n) && !spoiled.includes(unit.undoes);
          if (isVoided(book, unit) && (metric.family || !spoiled.includes(unit))) return false;
          return (isCorrected || !metric.family || unit.key !== OMITTED_KEY) && !billed.includes(unit.n);
        };
        const missed = unitsOfRow(row).find(isOwed);
        if (missed) return `the sink has not had ${nameOf(missed)} of ${labelOf(metric)} at ${start}`;
      }
    }
  }
  return undefined;
}
