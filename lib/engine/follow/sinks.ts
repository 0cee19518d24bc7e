/**
 * A sink sends each final row of its metric, and then whatever changes it.
 *
 * - It goes through the windows as they become final, and again where a review asks. Commits tell it of all other changes.
 * - An amount's ID depends on its row, its number and the amount itself, so no ID can have two.
 * - It sends nothing on a reading unless the pipeline item said the same of the metric before and after.
 */

import pMap from 'p-map';
import type { KeyParts } from '../../define/keys.ts';
import { ROWS_PER_CALL } from '../../define/limits/protocol.ts';
import type { Sink } from '../../define/pipeline/hooks.ts';
import type { Span } from '../../define/pipeline/windows.ts';
import { isSameWindow } from '../../define/pipeline/windows.ts';
import type { Eras } from '../jobs/left-out.ts';
import { loadEras } from '../jobs/left-out.ts';
import { windowsVoided } from '../log/coverage.ts';
import { common, DAWN_OF_TIME, isoOf, meet, onwards } from '../log/intervals.ts';
import { isShardLane, VOID_LANE } from '../log/lane-names.ts';
import { beforeWindow, windowAt } from '../log/owed.ts';
import type { PipelineItem, SinkRecord } from '../log/pipeline-item.ts';
import { hookId, requirePipelineItem } from '../log/pipeline-item.ts';
import type { Series } from '../log/series.ts';
import {
  finalBefore,
  firstStartIn,
  isBeingFilled,
  PASSED,
  scanOf,
  seriesOfSink,
  wholeFor,
  windowsOwed,
} from '../log/sums.ts';
import { END_OF_TIME } from '../log/watermark.ts';
import type { Key } from '../ports/store.ts';
import type { Account } from '../state/calls/accounts.ts';
import { accountOf, deleteFromBefore, loadAccounts } from '../state/calls/accounts.ts';
import { markedRows, markKey } from '../state/calls/marks.ts';
import { resultOf, windowsIn } from '../state/results/changes.ts';
import { rowRangeOf } from '../state/results/range.ts';
import { rowsNamed, storedRows } from '../state/results/read-pages.ts';
import { bucketsOf, firstLiveName, justAfter, keyOf, startIn } from '../state/results/rows.ts';
import { firstRows, higherOf, interleaved } from '../storage/sorted.ts';
import { concurrently } from '../storage/table.ts';
import type { Amount, Sent, SinkReading } from './amounts.ts';
import { amountsDue } from './amounts.ts';
import { keyHashOf } from './aside.ts';
import type { Follower, Run } from './run.ts';
import { settle } from './settle.ts';
import { watching } from './watch.ts';
import type { Looked } from './watcher.ts';
import { byKey, nothingLooked, rowByRow } from './watcher.ts';

interface SinkWatch {
  run: Run;
  sink: Sink;
  record: SinkRecord;
  /** The series of its metric, and the start of the first window that is not final. */
  all: Series[];
  end: number;
  eras: Eras;
}

/** A key's amounts are numbered from elsewhere after each job that has taken it out, so that they get other IDs. */
const NUMBERS_PER_ERA = 2 ** 30;

const accountKey = ({ run }: SinkWatch, name: string) => markKey(run.position.name, run.stored.buckets, name);

const rowsEnd = ({ rowsBefore = END_OF_TIME }: Series) => rowsBefore;

/** All that the meaning of a metric's rows rests on. */
function viewOf(stored: PipelineItem, name: string): string {
  const { metric = '', from, reviews } = stored.sinks?.[name] ?? {};
  const series = seriesOfSink(stored, metric).map(({ id, expired }) => [id, expired]);
  return JSON.stringify([
    stored.deployment.number,
    stored.jobsRecorded,
    isBeingFilled(stored, metric),
    from,
    reviews,
    series,
  ]);
}

/** Undefined if the run's view no longer holds. The names are in order. */
async function readShares(
  { run, record, all }: SinkWatch,
  names: string[],
): Promise<Map<string, SinkReading> | undefined> {
  const { table, stored, position } = run;
  const readings = new Map(names.map((name): [string, SinkReading] => [name, { shares: [] }]));
  for (const series of all) {
    const own = names.filter((name) => name >= firstLiveName(series) && (startIn(name) as number) < rowsEnd(series));
    for (const row of await rowsNamed(table, series, stored.buckets, own)) {
      if ((row.span as Span).end <= record.from) continue;
      const reading = readings.get(row.name) as SinkReading;
      const [value, late, copied] = [row.value, row.late, row.copied].map((state) => resultOf(series, state));
      reading.shares.push({ series, value, late, copied });
      reading.longKey = row.longKey;
    }
  }
  return viewOf(await requirePipelineItem(table), position.name) === viewOf(stored, position.name)
    ? readings
    : undefined;
}

type Base = NonNullable<SinkRecord['owed']>[number];

/** What the sink has yet to finish of earlier corrections, for a row's key. */
function owedFor({ run: { stored, position }, record, all }: SinkWatch, name: string): Base[] {
  if (!record.owed?.length) return [];
  const hash = keyHashOf(name);
  const left = windowsOwed(stored, { ...position, aside: position.aside.filter((key) => key.hash === hash) });
  return record.owed.flatMap((one) => {
    const series = all.find(({ id }) => id === one.series);
    const kept = series ? onwards(series.expired ?? DAWN_OF_TIME) : [];
    return { ...one, windows: common(common(one.windows, left), kept) };
  });
}

async function look(watch: SinkWatch, names: string[], touched: boolean): Promise<Looked> {
  const { run, sink, record } = watch;
  const { table, stored } = run;
  const looked = nothingLooked();
  const accounts = await loadAccounts<Sent, Amount>(
    table,
    names.map((name) => accountKey(watch, name)),
  );
  const readings = await readShares(watch, names);
  if (!readings) return looked;
  const deployment = stored.deployment.number;
  const present = wholeFor(stored, record).map(({ series, windows }) => ({ series: series.id, deployment, windows }));
  const voided = new Map(watch.all.map((series) => [series.id, windowsVoided(series)]));
  const windowOf = (id?: string) => watch.all.find((one) => one.id === id)?.window ?? null;
  const written = new Map<Key, [key: KeyParts, era: number]>();
  const send = async ({ name, account }: { name: string; account: Account<Sent, Amount> }) => {
    const reading = readings.get(name) as SinkReading;
    const start = startIn(name) as number;
    const hasRow = ({ windows }: Pick<Base, 'windows'>) => meet(windows, [[start, start + 1]]);
    const whole: Base | undefined = present.find(hasRow) ?? owedFor(watch, name).find(hasRow);
    const isChange = !touched && start < (run.position.windows[PASSED] ?? start);
    const key = keyOf({ name, longKey: reading.longKey ?? account.state?.[4] });
    const era = watch.eras(key, Object.keys(account.state?.[2] ?? {}));
    const holdsVoided = meet(voided.get(whole?.series ?? '') ?? [], [[start, start + 1]]);
    const isFedSince = (id: string) => meet(whole?.fed?.[id] ?? [], [[start, start + 1]]);
    const occasion = {
      deployment,
      whole,
      isFedSince,
      isClosedIn: (id: string) => isSameWindow(windowOf(id), windowOf(whole?.series)),
      isChange,
      holdsVoided,
      first: watch.eras(key, []) * NUMBERS_PER_ERA,
    };
    return settle(run, account, reading, {
      part: 'send',
      era,
      read: async () => (await readShares(watch, [name]))?.get(name),
      // A run that is late with an earlier reading must lose its swap, even if the row has come back to what was sent.
      decide: (state, now, first) => amountsDue(state, now, { ...occasion, always: touched && first }),
      call([number, amount, late, partial]) {
        const id = hookId(stored, `${run.position.name} ${name} ${number} ${amount}`);
        const call = { id, metric: sink.metric, key: [...key], window: isoOf(start), amount, late };
        return run.call(() => sink.send({ ...call, ...(partial && { partial }) }), 'send');
      },
      onWrite: (item) => written.set(item, [key, era]),
    });
  };
  const rows = names.map((name, at) => ({ name, account: accounts[at] as Account<Sent, Amount> }));
  await pMap(byKey(rows), (own) => rowByRow(own, looked, send), { concurrency: sink.concurrency });
  await takeBackRemoved(watch, written);
  return looked;
}

/** A job may have passed the places of these accounts since their rows were read. */
async function takeBackRemoved({ run }: SinkWatch, written: Map<Key, [key: KeyParts, era: number]>) {
  const { table } = run;
  const stored = written.size > 0 ? await requirePipelineItem(table) : run.stored;
  if (stored.jobsRecorded === run.stored.jobsRecorded) return;
  const eras = await loadEras(table, stored, run.position.name);
  await concurrently(written, async ([item, [key, era]]) => {
    if (eras(key, []) <= era) return;
    const account = accountOf<Sent, Amount>(item, await table.get(item));
    await deleteFromBefore(table, account, eras(key, Object.keys(account.state?.[2] ?? {})));
  });
}

/** In order, the rows that some series has or that have an account, after a name and up to a window. */
async function* namesIn(watch: SinkWatch, after: string, end: number, bucket?: number): AsyncGenerator<string> {
  const { table, stored, position } = watch.run;
  async function* ofSeries(series: Series) {
    const to = Math.min(end, rowsEnd(series)) - 1;
    const range = rowRangeOf({ series, prefix: [], bucket, to }, stored.buckets);
    for await (const { name } of storedRows(table, { ...range, from: higherOf(range.from, justAfter(after)) }))
      yield name;
  }
  const buckets =
    bucket === undefined ? [...new Set(watch.all.flatMap((one) => bucketsOf(one, stored.buckets)))] : [bucket];
  const accounted = buckets.map((one) => markedRows(table, position.name, one, justAfter(after), beforeWindow(end)));
  let last = '';
  for await (const name of interleaved([...watch.all.map(ofSeries), ...accounted], (a, b) => a < b)) {
    if (name !== last) yield name;
    last = name;
  }
}

async function scan(watch: SinkWatch, take: (names: string[]) => Promise<boolean>): Promise<boolean> {
  const { run } = watch;
  const end = beforeWindow(watch.end);
  let { review, after } = scanOf(run.stored, run.position);
  while (after < end) {
    const { rows, more } = await firstRows(namesIn(watch, after, watch.end), ROWS_PER_CALL);
    if (!(await take(rows))) return false;
    after = more ? (rows.at(-1) as string) : end;
    run.done.scan = { review, after };
    run.done.windows[PASSED] = windowAt(after);
    await run.save();
  }
  return true;
}

export function sinkFollower(sink: Sink): Follower {
  return watching(async (run) => {
    const { table, stored, position } = run;
    const record = stored.sinks?.[position.name] as SinkRecord;
    const all = seriesOfSink(stored, sink.metric);
    const [from, to] = [firstStartIn(stored, record), finalBefore(stored, record)];
    const watch: SinkWatch = {
      run,
      sink,
      record,
      all,
      end: to,
      eras: await loadEras(table, stored, position.name),
    };
    let scanning = false;
    return {
      async touchedBy(entry) {
        // A review covers what a backfill has changed.
        const found =
          isShardLane(entry.lane) || entry.lane === VOID_LANE
            ? windowsIn(entry, (id) => all.find((one) => one.id === id))
            : [];
        return [...found].flatMap(({ window, span, places }) =>
          span && span.end > record.from && span.start < to
            ? places.map((place) => window + entry.deltas.keys[place])
            : [],
        );
      },
      stepOf: () => ({ rows: ROWS_PER_CALL, part: 'send' }),
      look: (names, again) => look(watch, names, again || !scanning),
      namesIn: (stretch) =>
        namesIn(watch, beforeWindow(Math.max(from, stretch.from)), Math.min(to, stretch.to + 1), stretch.bucket),
      scan(take) {
        scanning = true;
        return scan(watch, take);
      },
    };
  });
}
