import { crc32, gzipSync } from 'node:zlib';
import { laneOf } from '../../lib/engine/log/lane-names.ts';
import type { MemoryStream } from '../../lib/hosts/memory/stream.ts';
import { DAY, MINUTE, SECOND } from './scenario.ts';
import { formsOf } from './twins.ts';
import { AMOUNTS } from './values.ts';
import type { World } from './world.ts';

/**
 * Until the code is fixed, `bad` makes a selector throw, a `killer` kills the process, and so do two `heavy`
 * events in one invocation. No code can count one that is `garbled`, `hopeless` or `ahead` by a year.
 */
export type Flaw = 'bad' | 'killer' | 'heavy' | 'garbled' | 'hopeless' | 'ahead';

/** A thing that must be counted once: an event, or a pair of the join. */
export interface Unit {
  n: number;
  from: string;
  time: number;
  key: string;
  flaw?: Flaw;
  /** The first version of the code to which it is `bad`, if not the very first. */
  badFrom?: number;
  /** The source's `where` skips it. */
  unwanted?: boolean;
  /** Its record arrived before `startAt`. */
  early?: boolean;
  member?: number;
  amount?: number;
  /** A run of keys, for the metric that has a row for each. */
  items?: [first: number, count: number];
  id?: number;
  /** What code with another `id` takes for its ID. */
  alias?: number;
  side?: 'left' | 'right' | 'both';
  joinKey?: string;
  /** For an event. */
  record?: Sent;
  /** For a pair. */
  halves?: [left: Unit, right: Unit];
  /** For what a void adds to a row: the event that it takes out. */
  undoes?: Unit;
}

export interface Sent {
  source: string;
  shard: string;
  lane: string;
  generation: number;
  sequence: bigint;
  /** By Kinesis's word, and in truth. */
  arrivedAt: number;
  sentAt: number;
  data: Buffer;
  partitionKey: string;
  events: Unit[];
}

const KEYS = ['k', 'k#', 'constructor'];
/** Until the code is fixed, the lookups' services fail for this key. */
export const CURSED_KEY = 'é';
/** A sum has at most 400 digits, which is room for 664 units. */
const MOST_UNITS_FOR_PAIRS = 200;
/** A few such records are more than a plan holds decoded at once. */
const PADDING_BYTES = 3_000_000;
const FEW_TIMES_APART = 5 * MINUTE;

/** Scattered, so that they neither pack well nor come in order. */
export function itemsOf({ items: [first, count] = [0, 0] }: Unit): string[] {
  return Array.from({ length: count }, (_, at) => (Math.imul(first + at, 0x9e3779b1) >>> 0).toString(36));
}

const negatives = new WeakMap<Unit, Unit>();

/** Always the same object for one event. */
export function negativeOf(event: Unit): Unit {
  if (!negatives.has(event)) negatives.set(event, { ...event, amount: -(event.amount ?? 0), undoes: event });
  return negatives.get(event) as Unit;
}

export const isHopeless = ({ flaw }: Unit) => flaw === 'garbled' || flaw === 'hopeless' || flaw === 'ahead';

/** A redrive parks it again, since its twin's mark may have been forgotten. */
export const isForgotten = ({ scenario, clock }: World, { record }: Unit) =>
  scenario.has.marks && clock.now() - (record?.sentAt ?? clock.now()) > 7 * DAY - MINUTE;

/** Too long and too random to ride in an item, so that deltas, parcels and pins get pages. */
function wideKey({ dice }: World): string {
  const words = Uint32Array.from({ length: 560 }, () => dice.between(0, 2 ** 32 - 1));
  return Buffer.from(words.buffer).toString('hex');
}

function flawOf({ dice, scenario: { has } }: World): Flaw | undefined {
  if (has.jam ? dice.chance(0.8) : has.killers && dice.chance(0.1)) return 'killer';
  if (has.heavyEvents && dice.chance(0.4)) return 'heavy';
  if (!has.badEvents || !dice.chance(0.3)) return undefined;
  return dice.pick(['bad', 'bad', 'bad', 'bad', 'garbled', 'hopeless', has.lateness ? 'ahead' : 'bad'] as const);
}

function addPairs(world: World, event: Unit): void {
  const { units, dice, scenario } = world;
  const pair = (left: Unit, right: Unit) => {
    if (left.side === 'right' || right.side === 'left' || Math.abs(left.time - right.time) > scenario.within) return;
    const flaw = scenario.has.badEvents && dice.chance(0.2) ? 'bad' : undefined;
    units.push({ n: units.length, from: 'j', time: left.time, key: String(left.joinKey), flaw, halves: [left, right] });
  };
  for (const other of units.filter(({ joinKey }) => joinKey === event.joinKey)) {
    pair(event, other);
    if (other !== event) pair(other, event);
  }
}

/** Gives an event its own ID, or a recent event's. Returns the event of which it is then a resend, if any. */
function drawId(world: World, event: Unit, mayRepeat: boolean): Unit | undefined {
  const { dice, units, scenario } = world;
  const recent = units.filter(({ from, flaw }) => from === event.from && flaw !== 'ahead').slice(-4);
  const earlier = recent.length > 0 && mayRepeat && dice.chance(0.35) ? dice.pick(recent) : undefined;
  event.id = earlier?.id ?? event.n;
  if (!earlier || event.flaw === 'ahead') return undefined;
  const { plain, withTime } = formsOf(scenario);
  // The row of a join stands for every event with its ID, so those must not differ.
  if ((plain && scenario.has.join) || (withTime && dice.chance(0.7))) return earlier;
  if (withTime && dice.chance(0.5)) event.time = earlier.time + 1;
  return undefined;
}

function newEvent(world: World, from: string, traits?: Partial<Unit>, resendOf?: Unit): Unit {
  const { dice, units, clock, scenario } = world;
  const { has } = scenario;
  const flaw = world.stormy ? flawOf(world) : undefined;
  const offset = dice.pick([0, 0, -10 * SECOND, -MINUTE, -3 * MINUTE, 30 * SECOND]);
  const cursed = (has.fetch || has.inquiries) && has.badEvents && dice.chance(0.05);
  const event: Unit = {
    n: units.length,
    from,
    time: clock.now() + (flaw === 'ahead' ? 365 * DAY : Math.round((offset * dice.between(0, 100)) / 100)),
    key: has.wideKeys && dice.chance(0.2) ? wideKey(world) : cursed ? CURSED_KEY : dice.pick(KEYS),
    alias: -1 - units.length,
    flaw,
    member: dice.between(1, 4),
    amount: dice.pick(AMOUNTS),
    ...traits,
  };
  if (has.large && dice.chance(0.04)) event.items = [dice.between(0, 1000), Math.round(dice.spread(50, 1500))];
  if (has.fewTimes && !traits) event.time -= event.time % FEW_TIMES_APART;
  if (has.resends && flaw === 'bad' && dice.chance(0.6)) event.badFrom = world.version + 1;
  if (has.where && world.stormy && dice.chance(0.3)) event.unwanted = true;
  if (has.marks) event.id = event.n;
  const original = resendOf ?? (has.ids ? drawId(world, event, !traits) : undefined);
  if (original)
    Object.assign(event, { id: original.id }, ![flaw, original.flaw].includes('ahead') && { time: original.time });
  units.push(event);
  if (!has.join || units.length >= MOST_UNITS_FOR_PAIRS) return event;
  // Two events that differ in time may still get one ID and one time, by `fewTimes`.
  const twin = original ?? (has.ids && units.find(({ id, time }) => id === event.id && time === event.time));
  if (twin && twin !== event) {
    Object.assign(event, { side: twin.side, joinKey: twin.joinKey });
    if (twin.side) addPairs(world, event);
  } else if (dice.chance(0.8)) {
    const bySource = from === 'a' ? 'left' : 'right';
    event.side = has.twoStreams ? bySource : dice.pick(['left', 'left', 'right', 'right', 'both'] as const);
    event.joinKey = has.large ? `x${dice.between(0, 40)}` : dice.pick(['x', 'x', 'y#']);
    addPairs(world, event);
  }
  return event;
}

/** As docs/internals/format.md has it. A twin's bytes differ here, so that the oracle can tell it apart, and so does its checksum. */
function markedKey(world: World, data: Buffer, original?: Sent): string {
  const last = world.records.at(-1);
  // Another program has passed on a key, with data of its own.
  if (!original && last && world.stormy && world.dice.chance(0.1)) return last.partitionKey;
  const mark = Buffer.from(original?.partitionKey.slice(-24) ?? 'A'.repeat(24), 'base64url');
  if (!original) mark.writeUIntBE(world.clock.now(), 0, 6);
  if (!original) mark.writeUInt32BE(world.records.length, 6);
  mark.writeUInt32BE(crc32(data), 14);
  return `key~st~${mark.toString('base64url')}`;
}

export function streamOf({ streams }: World, source: string): MemoryStream {
  return streams[source] as MemoryStream;
}

/**
 * Puts a record of JSON lines on a shard: by default, any that is open. `traits` replace those that are drawn.
 * With `originals`, it holds a resend of each.
 */
export async function send(
  world: World,
  source = world.dice.pick(Object.keys(world.streams)),
  to?: string,
  traits?: Partial<Unit>,
  originals?: Unit[],
  size = originals?.length,
) {
  const { dice, clock, scenario, units } = world;
  while (world.remaking) await world.remaking;
  const stream = streamOf(world, source);
  const { createdAt } = await stream.describe();
  const shard = to ?? dice.pick(stream.openShards());
  const large = scenario.has.large && world.stormy && units.length < MOST_UNITS_FOR_PAIRS;
  const count = large ? Math.round(dice.spread(1, 130)) : scenario.has.manyEvents ? dice.between(1, 3) : 1;
  const events = Array.from({ length: size ?? count }, (_, at) => newEvent(world, source, traits, originals?.[at]));
  const lines = events.map((one) => (one.flaw === 'garbled' ? `#${one.n}` : JSON.stringify(one))).join('\n');
  const data = large && dice.chance(0.4) ? gzipSync(lines + ' '.repeat(PADDING_BYTES)) : Buffer.from(lines);
  const jitter = scenario.has.awkwardStream || scenario.has.startAt ? dice.between(0, 2 * SECOND) : 0;
  const partitionKey = scenario.has.marks ? markedKey(world, data, originals?.[0]?.record) : '';
  const { sequence, arrivedAt } = stream.put(shard, {
    data,
    partitionKey,
    arrivedAt: Math.max(createdAt, clock.now() - jitter),
  });
  const lane = laneOf(stream, shard);
  const generation = world.generations[source] ?? 0;
  const record: Sent = {
    source,
    shard,
    lane,
    generation,
    sequence: BigInt(sequence),
    arrivedAt,
    sentAt: clock.now(),
    data,
    partitionKey,
    events,
  };
  for (const event of events) Object.assign(event, { record }, arrivedAt < (world.startAt ?? 0) && { early: true });
  world.records.push(record);
  world.trace?.(`sent ${lane} ${sequence}: ${events.map(nameOf).join(', ')}`);
  return record;
}

export function isInStream(world: World, { source, shard, generation, sequence }: Sent): boolean {
  const [oldest] = streamOf(world, source).records(shard, { limit: 1 });
  return generation === world.generations[source] && oldest !== undefined && BigInt(oldest.sequence) <= sequence;
}

export function nameOf({ n, halves, flaw, id, unwanted, early, undoes }: Unit): string {
  const notes = [
    halves?.map((half) => half.n).join(' with '),
    flaw,
    unwanted && 'unwanted',
    early && 'early',
    id !== undefined && `ID ${id}`,
  ].filter(Boolean);
  return `${halves ? 'pair' : undoes ? 'the void of event' : 'event'} ${n}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}
