import type { CommitCall } from '../../lib/define/pipeline/definition.ts';
import type { Book } from './book.ts';
import type { Commit } from './commits.ts';
import { lineOf } from './cuts.ts';
import { hooksOf } from './hooks.ts';
import { lineOfPoint, pointsOf } from './levels.ts';
import type { MetricSpec } from './metrics.ts';
import { commitsOwed } from './owed.ts';
import { allCommits, expectedRows, placeOf } from './rows.ts';
import { valuesOf } from './values.ts';

// The checks of `onCommit`. A call does not name its commit, so the oracle finds that from its rows.
// The original table and a restored one call the same consumer, so an ID must mean the same in both.

const linesOf = (book: Book, metric: MetricSpec, commit: Commit) =>
  metric.level
    ? pointsOf(book, metric, commit)
    : [...expectedRows(metric, [commit]).values()].map((row) => lineOf(metric, row, valuesOf(metric.measure, row)));

/** Each row that the commit must give, and the ID of the call that has had it. */
function partsOf(book: Book, commit: Commit): Map<string, string | undefined> {
  const given = commit.fills || commit.undoes?.heard === false ? [] : book.world.metrics;
  commit.parts ??= new Map(given.flatMap((metric) => linesOf(book, metric, commit)).map((line) => [line, undefined]));
  return commit.parts;
}

function isFed(book: Book, commit: Commit): boolean {
  const spared = commit.dropped?.flatMap((metric) => linesOf(book, metric, commit)) ?? [];
  return [...partsOf(book, commit)].every(([line, id]) => book.dues.heard.has(id ?? '') || spared.includes(line));
}

const firstUnfed = (book: Book, lane: string) =>
  commitsOwed(book, 'onCommit', lane).find((commit) => !isFed(book, commit));

const numberOf = ({ commits }: Book, commit: Commit) => (commits.get(commit.manifest.lane)?.indexOf(commit) ?? 0) + 1;
const nameOfCommit = (book: Book, commit: Commit) => `commit ${numberOf(book, commit)} of ${commit.manifest.lane}`;

const holdersOf = (book: Book, lines: string[]) =>
  allCommits(book).filter((commit) => lines.every((line) => partsOf(book, commit).has(line)));

const callsWith = (book: Book, commit: Commit, lines: string[]) =>
  new Set(lines.flatMap((line) => partsOf(book, commit).get(line) ?? []));

/** Gives a call that was taken for this commit's to another that it fits, if there is one. */
function reassign(book: Book, from: Commit, id: string): boolean {
  const lines = (book.world.meanings.get(id) as string).split('; ');
  const to = holdersOf(book, lines).find((commit) => callsWith(book, commit, lines).size === 0);
  for (const line of to ? lines : []) {
    partsOf(book, from).set(line, undefined);
    partsOf(book, to as Commit).set(line, id);
  }
  return to !== undefined;
}

/** Takes from other commits the calls that fit what this one has yet to get. True if it then has all. */
function reclaim(book: Book, commit: Commit): boolean {
  for (const other of allCommits(book).filter((one) => one.manifest.lane !== commit.manifest.lane))
    for (const id of new Set([...partsOf(book, other).values()].flatMap((one) => one ?? []))) {
      const lines = (book.world.meanings.get(id) as string).split('; ');
      if (holdersOf(book, lines).includes(commit)) reassign(book, other, id);
    }
  return isFed(book, commit);
}

function commitWith(book: Book, id: string, lines: string[]): Commit | undefined {
  const { world } = book;
  const isNext = (commit: Commit) => Number(commit === firstUnfed(book, commit.manifest.lane));
  const holders = holdersOf(book, lines).sort((a, b) => isNext(b) - isNext(a));
  const fresh = holders.filter((commit) => callsWith(book, commit, lines).size === 0);
  // Only the calls of a commit that has several can fit two commits, since they may have no row that says which events it holds.
  const begun = fresh.find((commit) => [...partsOf(book, commit).values()].some(Boolean));
  const commit =
    holders.find((one) => [...partsOf(book, one).values()].includes(id)) ??
    begun ??
    fresh[0] ??
    holders.find((one) => [...callsWith(book, one, lines)].every((other) => reassign(book, one, other)));
  if (commit) return commit;
  const fault = holders[0] ? `${nameOfCommit(book, holders[0])} has given under another ID` : 'no commit gives';
  world.fail('Feed', `onCommit got [${lines.slice(0, 5).join('; ')}], which ${fault}`);
  return undefined;
}

/** A void's points that are alike come apart if they were late for different watermarks. */
function withPointsJoined(rows: CommitCall['rows']): CommitCall['rows'] {
  const joined = new Map<unknown, CommitCall['rows'][number]>();
  for (const row of rows) {
    const { point } = row;
    const name = point ? lineOfPoint({ ...row, point: { ...point, count: 0 } }) : row;
    joined.set(
      name,
      point ? { ...row, point: { ...point, count: point.count + (joined.get(name)?.point?.count ?? 0) } } : row,
    );
  }
  return [...joined.values()];
}

export function noteFed(book: Book, { id, rows }: CommitCall, delivered: boolean): void {
  const { world, dues } = book;
  const lines = withPointsJoined(rows).map((row) => {
    const metric = world.metrics.find(({ name }) => name === row.metric) as MetricSpec;
    return metric.level ? lineOfPoint(row) : lineOf(metric, placeOf(row), [row.value, row.late]);
  });
  if (lines.length === 0 || new Set(lines).size < lines.length) world.fail('Feed', `${id} has a row twice, or none`);
  const is = lines.join('; ');
  const was = world.meanings.get(id) ?? is;
  if (was !== is) world.fail('Feed', `the ID ${id} came with [${was}], and now with [${is}]`);
  world.meanings.set(id, is);
  const commit = commitWith(book, id, lines);
  if (!commit) return;
  const name = nameOfCommit(book, commit);
  world.trace?.(`onCommit ${delivered ? 'has' : 'fails at'} ${name}, under ${id}`);
  if (!hooksOf(world, commit.version, commit.format).includes('onCommit'))
    world.fail('Feed', `onCommit got ${name}, whose code did not have it`);
  const unfed = firstUnfed(book, commit.manifest.lane);
  if (unfed && numberOf(book, unfed) < numberOf(book, commit) && !reclaim(book, unfed))
    world.fail('Feed', `onCommit got ${name} before ${nameOfCommit(book, unfed)}`);

  for (const line of lines) partsOf(book, commit).set(line, id);
  if (lines.length < partsOf(book, commit).size) world.reached.add('a commit came in several calls');
  if (book.retired.has(commit.manifest.lane)) world.reached.add('onCommit got a commit of a lane that had retired');
  if (commit.undoes) world.reached.add('onCommit got a void');
  if (dues.heard.has(id)) world.reached.add('onCommit got a commit again');
  if (delivered) dues.heard.add(id);
}

/** A commit that `onCommit` has yet to have. */
export function unfedCommit(book: Book): string | undefined {
  const [commit] = [...book.commits.keys()].flatMap((lane) => firstUnfed(book, lane) ?? []);
  return commit && `onCommit has not had ${nameOfCommit(book, commit)}`;
}
