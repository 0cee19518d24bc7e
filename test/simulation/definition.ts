import type { Pipeline } from '../../lib/define/pipeline/compile.ts';
import type { Context } from '../../lib/define/pipeline/definition.ts';
import { notePlay } from './book.ts';
import { eventsInOrder } from './commits.ts';
import { CURSED_KEY, itemsOf, type Sent, type Unit } from './events.ts';
import { hookOptions, hooksOf } from './hooks.ts';
import { chokesOn, isIn, isWitness, type MetricSpec } from './metrics.ts';
import type { Process } from './process.ts';
import { ID_WITHIN, SECOND } from './scenario.ts';
import { VOID_LANE } from './stored.ts';
import { weightOf } from './values.ts';
import { TIME_ZONE, type WindowSpec } from './windows.ts';
import type { World } from './world.ts';

// The user's code. Each process has its own copy, so that an event can kill the one that it runs in.

type Subject = Unit | { left: Unit; right: Unit };

/** A service's answer is never the same twice, so a key tells which call it came from. */
export function answerFor(world: World, key: string): string | undefined {
  if (world.dice.chance(0.15)) return undefined;
  const answer = `v${world.answers.size}`;
  world.answers.set(answer, key);
  return answer;
}

export const isCursed = (world: World, key: string) => key === CURSED_KEY && world.version < world.fixedIn;

async function fetch(process: Process, keys: string[]): Promise<Map<string, string | undefined>> {
  const { world } = process.site;
  const trouble = world.stormy && world.dice.chance(0.15);
  await process.ports.clock.sleep(trouble && world.dice.chance(0.3) ? 15 * SECOND : world.dice.spread(1, 200));
  if (trouble || keys.some((key) => isCursed(world, key))) throw new Error('the service is down');
  return new Map(keys.map((key) => [key, answerFor(world, key)]));
}

function windowOf(window: WindowSpec) {
  if (window === 'day') return { calendar: window, timeZone: TIME_ZONE };
  return { size: `${window.size}ms`, every: `${window.every}ms` };
}

export function definitionFor(process: Process): object {
  const { world, book } = process.site;
  const slip = world.slips.get(process.version);
  const version = Math.floor(process.version);
  const { has, lateness, freshness, within } = world.scenario;
  const fixed = version >= world.fixedIn;
  process.hooks = hooksOf(world, version, process.release.format);

  const unitOf = (subject: Subject): Unit => {
    if ('n' in subject) return subject;
    const { left, right } = subject;
    const pair = world.units.find(({ halves }) => halves?.[0].n === left.n && halves[1].n === right.n);
    if (!pair) world.fail('Once', `events ${left.n} and ${right.n} were paired, and do not match`);
    return pair ?? left;
  };
  const answerOf = (subject: Subject, { lookups }: Context) =>
    'n' in subject ? `${lookups.fetched ?? '-'}/${lookups.inquired ?? '-'}` : '-/-';
  const weigh = (subject: Subject, context: Context) => {
    const unit = unitOf(subject);
    if (process.dead) throw new Error('the process is dead');
    if (slip === 'throws') throw new Error('a slip');
    // A void plans a commit again, in the sweep or in the replays' function.
    const isPlay = !process.checking && process.role !== 'sweep' && process.batch !== VOID_LANE;
    if (!unit.halves && isPlay) notePlay(book, process.batch, unit.n, answerOf(subject, context));
    if (process.release.format === 1) world.playedByFirst.add(world.units[unit.n] as Unit);
    if (unit.flaw === 'hopeless' || (unit.flaw === 'bad' && !fixed && version >= (unit.badFrom ?? 0)))
      throw new Error('a bad event');
    if (world.refused?.some(({ n }) => n === unit.n)) throw new Error('a refused event');
    if (!isPlay) return slip === 'noValue' ? undefined : weightOf(unit);
    if (unit.flaw === 'killer' && !fixed) process.kill('killer');
    if (unit.flaw === 'heavy' && !fixed && ++process.load > 1) process.kill('chance');
    return weightOf(unit);
  };
  const metricOf = (metric: MetricSpec) => {
    const { from, measure, by, window, retain, level, omits, since } = metric;
    const key = (subject: Subject) => unitOf(subject).key;
    const named = from === 'j' ? 'left.joinKey' : 'key';
    const weight = isWitness(metric) ? weigh : (subject: Subject) => weightOf(unitOf(subject));
    const isWanted = (item: Subject, { parent }: Context) => {
      const subject = (parent ?? item) as Subject;
      if (['backfill', 'sweep'].includes(process.role) && chokesOn(metric, unitOf(subject)))
        throw new Error('an old event');
      return key(subject) !== omits;
    };
    const field = /distinct/i.test(measure) ? 'member' : 'amount';
    const each = (event: Unit) => itemsOf(event).map((item) => ({ item, [field]: event[field] }));
    return {
      from,
      type: measure === 'weights' ? 'sum' : measure,
      ...(measure !== 'count' && { [level?.changes ? 'change' : 'of']: measure === 'weights' ? weight : field }),
      ...(level?.entity && { entity: 'member' }),
      ...(level?.hold && { hold: `${level.hold}ms` }),
      ...(measure === 'quantile' && { q: 0.5 }),
      ...{
        answers: { by: slip === 'swappedKey' ? [answerOf, named] : [named, answerOf] },
        key: { by: named },
        second: { by: ['member', named] },
        items: { each, by: 'item' },
        nothing: {},
      }[by],
      window: window && windowOf(window),
      retain: retain && `${retain}ms`,
      ...((omits || metric.chokes) && { where: isWanted }),
      ...(metric.version && { version: metric.version }),
      ...(since !== undefined && { since: new Date(since).toISOString() }),
    };
  };
  const decode = (bytes: Uint8Array) => {
    const lines = Buffer.from(bytes).toString().split('\n');
    const record = world.units[Number(/\d+/.exec(lines[0] ?? ''))]?.record as Sent;
    const lineOf = (event: Unit) => lines[record.events.indexOf(event)] as string;
    return eventsInOrder(book, record, version).map((one) => (one.flaw === 'garbled' ? {} : JSON.parse(lineOf(one))));
  };
  const withTime = has.idWithTime !== (has.idSwitch && version % 2 === 0) && process.release.format > 1;
  const source = {
    ...(has.newDecode && { decode }),
    ...(has.where && { where: ({ unwanted }: Unit) => !unwanted }),
    ...(withTime && { idWithTime: true }),
    time: 'time',
    ...(has.ids && {
      id: slip === 'idField' ? 'alias' : slip === 'idFunction' ? ({ alias }: Unit) => alias : 'id',
      idWithin: `${ID_WITHIN}ms`,
    }),
    lookups: {
      ...(has.fetch && { fetched: { key: 'key', maxKeys: 2, fetch: (keys: string[]) => fetch(process, keys) } }),
      ...(has.inquiries && { inquired: { key: 'key', queue: true, timeout: '300ms' } }),
    },
  };
  const side = (from: string, opposite: string) => ({
    from,
    key: slip === 'joinKey' ? 'key' : 'joinKey',
    where: (e: Unit) => e.side !== opposite,
  });
  const join = { left: side('a', 'right'), right: side(has.twoStreams ? 'b' : 'a', 'left') };
  const metrics = world.metrics.filter((metric) => isIn(metric, version));
  return {
    sources: Object.fromEntries(Object.keys(world.streams).map((name) => [name, source])),
    joins: has.join
      ? { j: { ...join, ...(has.within && { within: `${within}ms` }), ...(slip === 'within' && { within: '1h' }) } }
      : {},
    metrics: Object.fromEntries(metrics.map((metric) => [metric.name, metricOf(metric)])),
    ...(freshness && process.release.format > 1 && { freshness: `${freshness}ms` }),
    ...(has.lateness && { lateness: `${lateness}ms` }),
    ...hookOptions(process),
  };
}

export function pipelineFor(process: Process): Pipeline {
  return process.release.compile(definitionFor(process), { hash: String(process.version) });
}
