import type { Reader } from '../../lib/engine/read/reader.ts';
import type { Row } from '../../lib/engine/read/rows.ts';
import { type Book, isDropped, seriesOf } from './book.ts';
import { checkComplete } from './complete.ts';
import { type Asked, commitsAt, faultOfCut, faultOfPlain, faultOfSomeCut, visibleBefore } from './cuts.ts';
import { chainFor } from './deployments.ts';
import { itemsOf } from './events.ts';
import { noteRead } from './finals.ts';
import { readLevel } from './levels.ts';
import { isAlwaysThere, type MetricSpec } from './metrics.ts';
import { collect, releaseOfCommand } from './operators.ts';
import { invoke, spawn } from './process.ts';
import { CURRENT } from './release.ts';
import { MINUTE, SECOND } from './scenario.ts';
import type { Site } from './site.ts';
import { readTotal } from './totals.ts';

// Readers: each asks for some rows of one metric, in up to three pages, and has every answer checked.

const PAGES = 3;

type Read = (site: Site, reader: Reader, metric: MetricSpec, asked: Asked, maxAge?: number) => Promise<Row[]>;

/** A read of one series of a corrected metric names it. */
export const choiceOf = (book: Book, metric: MetricSpec) =>
  metric.family && !metric.chain ? { series: book.listings.get(metric)?.id } : {};

const optionsOf = (book: Book, metric: MetricSpec, asked: Asked, maxAge?: number) => ({
  ...asked,
  ...choiceOf(book, metric),
  ...(maxAge ? { maxAge: `${maxAge}ms` } : {}),
});

const readCut: Read = async ({ world, book }, reader, metric, asked, maxAge = 0) => {
  const began = world.clock.preciseNow() - (maxAge && maxAge + 1);
  const least = visibleBefore(book, began);
  const { rows, positions } = await reader.cut(metric.name, optionsOf(book, metric, asked, maxAge));
  const commits = commitsAt(book, positions, least);
  const reading = { book, metric, asked, rows, began };
  // An earlier release does not know the generations in which this one erases members.
  const erasures = metric.measure === 'distinct' && book.pipeline.deployment ? book.erasures : [];
  if (began < (book.deployments[0]?.at ?? 0) && erasures.some(({ ended }) => !ended || ended.at > began)) return rows;
  const fault = commits ? faultOfCut(reading, commits) : faultOfSomeCut(reading, least);
  if (fault) world.fail('Cut', fault);
  if (positions.some(({ open }) => open.length > 0)) world.reached.add('a cut had an open batch');
  if (asked.after) world.reached.add('an exact read was paged');
  return rows;
};

/** Only a read that asks for no positions can be served from a cut that had to be raised. */
const readExact: Read = async ({ world, book }, reader, metric, asked, maxAge = 0) => {
  const now = world.clock.preciseNow();
  const began = now - (maxAge && maxAge + 1);
  const least = visibleBefore(book, began);
  const rows = await collect(reader.query(metric.name, optionsOf(book, metric, asked, maxAge)));
  const reading = { book, metric, asked, rows, began };
  const fault = faultOfSomeCut(reading, least);
  if (fault) world.fail('Cut', fault);
  if (maxAge && faultOfSomeCut(reading, visibleBefore(book, now))) world.reached.add('a read shared an older cut');
  return reading.rows;
};

const readPlain: Read = async ({ world, book }, reader, metric, asked) => {
  const done = book.head?.done ?? 0;
  const began = world.clock.preciseNow();
  const rows = await collect(reader.query(metric.name, { ...optionsOf(book, metric, asked), exact: false }));
  const reading = { book, metric, asked, rows, began };
  const fault = faultOfPlain(reading, done);
  if (fault) world.fail('Cut', fault);
  if (asked.after) world.reached.add('a plain read was paged');
  return reading.rows;
};

function askFor({ world: { dice, units } }: Site, { by, window }: MetricSpec): Asked {
  const unit = dice.pick(units);
  const asked: Asked = { limit: dice.pick([undefined, undefined, 2, 4]) };
  if (unit && by !== 'nothing' && dice.chance(0.25))
    asked.prefix = by === 'items' ? (itemsOf(unit)[0] ?? '') : unit.key;
  if (unit && window && dice.chance(0.2)) asked.from = unit.time;
  if (unit && window && dice.chance(0.2)) asked.to = unit.time + dice.pick([1, MINUTE]);
  return asked;
}

async function readPages(
  site: Site,
  reader: Reader,
  metric: MetricSpec,
  read: Read,
  maxAge?: number,
  isOld = false,
): Promise<void> {
  const { scenario, dice } = site.world;
  if (metric.level) return readLevel(site, reader, metric, maxAge);
  if ((scenario.has.totals || metric.family) && !isOld && dice.chance(0.7))
    await readTotal(site, reader, metric, maxAge);
  const asked = askFor(site, metric);
  for (let pages = 0; pages < PAGES; pages++) {
    const now = site.world.clock.preciseNow();
    const least = visibleBefore(site.book, now);
    const rows = await read(site, reader, metric, asked, maxAge);
    if (isDropped(site.book, metric)) return;
    noteRead(site.book, metric, rows);
    checkComplete(site.book, metric, rows, least, now - (maxAge ?? 0));
    if (rows.length !== asked.limit) return;
    asked.after = rows.at(-1);
  }
}

/** A server's reader, which lives until it is killed, and whose calls overlap. */
async function readFromServer(site: Site, metric: MetricSpec): Promise<void> {
  const { dice } = site.world;
  // Once the faults are over, nothing would wake one that is frozen.
  if (!site.server || site.server.process.dead || (!site.world.stormy && site.server.process.thaw)) {
    const process = spawn(site, 'reader', CURRENT);
    site.server = { process, reader: CURRENT.readerOver(process.ports) };
  }
  const { process, reader } = site.server;
  const maxAge = dice.pick([undefined, SECOND, MINUTE, 10 * MINUTE, 10 * MINUTE]);
  await invoke(process, () => readPages(site, reader, metric, dice.chance(0.8) ? readExact : readCut, maxAge));
}

export async function readOnce(site: Site, only?: string): Promise<void> {
  const { world, book } = site;
  const { dice, scenario } = world;
  // The book hears of a transaction before all of it can be read.
  const isShown = (metric: MetricSpec) =>
    site.store.peek({ pk: 'pipeline', sk: 'pipeline' })?.body.includes(`"${seriesOf(book, metric)?.id}"`);
  const known = world.metrics.filter(
    (metric) => isShown(metric) && seriesOf(book, metric) && (only ?? metric.name) === metric.name,
  );
  if (known.length === 0) return;
  const release = releaseOfCommand(site);
  const changing = known.filter((one) => !isAlwaysThere(one));
  // The earlier releases call rows final that are not.
  const lasting = known.filter(isAlwaysThere);
  const chosen = dice.pick(release !== CURRENT ? lasting : changing.length > 0 && dice.chance(0.6) ? changing : known);
  if (!chosen) return;
  const metric = (dice.chance(0.6) && chainFor(book, chosen)) || chosen;
  // A shared cut may be from before a deploy, and then rightly refuses a metric that is new.
  if (scenario.has.server && isAlwaysThere(metric) && dice.chance(0.8)) return readFromServer(site, metric);
  const process = spawn(site, 'reader', release);
  const read = release === CURRENT ? dice.pick([readCut, readCut, readExact, readPlain, readPlain]) : readCut;
  await invoke(process, () =>
    readPages(site, release.readerOver(process.ports), metric, read, undefined, release !== CURRENT).catch((error) => {
      if (error.name !== 'UsageError' || !isDropped(book, metric)) throw error;
    }),
  );
}
