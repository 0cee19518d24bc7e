import assert from 'node:assert';
import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { DAY, HOUR, MINUTE } from '../../lib/define/limits/units.ts';
import { packKpl } from '../../lib/define/records/kpl.ts';
import { MemoryArchive } from '../../lib/hosts/memory/archive.ts';
import { MemoryStream } from '../../lib/hosts/memory/stream.ts';
import { ManualClock } from '../harness/clock.ts';
import { createWorld, SHARD } from '../world.ts';

// The pipeline and the streams behind the fixtures in `billing`, which have what format 2 lacks.
// Changing this file changes what they mean.

export const hour = (hours) => Date.UTC(2025, 0, 1) + hours * HOUR;

/** In each of these hours, every shard gets a batch. The fixtures were written before the last. */
export const HOURS = [1, 5, 24, 30, 50, 54, 74, 78, 82, 98, 122];
export const LONG = 'x'.repeat(200);
const CUSTOMERS = ['acme', 'Zoë #1', LONG, 'flaky', 'erased', 'leaver'];
/** The hours that a round's late events are dated in. Midnight is read as a bare date. */
const LATE = { 4: 1, 7: 24, 9: 54 };

/** Enough to push the rows of a join out of their root. */
const randomText = (seed) => createHash('shake256', { outputLength: 300 }).update(String(seed)).digest('base64');

export const uses = HOURS.flatMap((hours, round) => {
  const use = (customer, at, time, late) => ({
    id: `${round}.${at}`,
    round,
    late,
    time,
    customer,
    user: `u${(round + at) % 5}`,
    n: round * 10 + at + 0.25,
    change: (round + at) % 3 === 0 ? -2 : 1,
    ...(round === 9 && { tip: at, note: randomText(at) }),
  });
  const own = CUSTOMERS.map((customer, at) => use(customer, at, hour(hours) + (15 + 5 * at) * MINUTE, false));
  const late = round in LATE ? ['acme', 'flaky'] : [];
  return [...own, ...late.map((customer, at) => use(customer, 6 + at, hour(LATE[round]), true))];
});

/** Each round has three, of which the first is about that round's use by "acme". */
export const pings = HOURS.flatMap((hours, round) =>
  [0, 8, 9].map((at) => ({ use: `${round}.${at}`, round, time: hour(hours) + 40 * MINUTE })),
);

/** What the first void took, and what the one that is listed in `voiding` takes. Each has uses of both shards. */
export const VOIDED = { done: ['1.0', '4.1', '4.6', '5.3'], listed: ['2.2', '3.1', '6.0', '6.1'] };

/** The price of `tokens`, whose second and third versions raise it from a later day on. */
export const priceAt = (time, version = 3) => Math.min(version, 1 + Math.floor((time - hour(0)) / DAY));

/** It has every kind of value that JSON lacks. */
export const PLAN = [7n, new Date(5), new Set([1]), new Map([[2, 3]]), Buffer.from('b'), Infinity, ['$', 4]];

function metricsOf(deploy, mended) {
  const [from, by] = ['uses', 'customer'];
  const hourly = { type: 'sum', of: 'n', from, by, window: '1h' };
  const version = deploy < 3 ? 1 : deploy < 4 ? 2 : 3;
  const since = hour(5);
  const refuse = (id) => (use) => (use.id === id && !mended ? 'bad' : use.n);
  const plan = (_, { lookups }) => {
    const [big, date, set, map, bytes, infinite, list] = lookups.plan;
    return `${big + 1n} ${date.getTime()} ${set.has(1)} ${map.get(2)} ${bytes.toString()} ${infinite} ${list}`;
  };
  const during = (first, last, metrics) => (deploy >= first && deploy <= last ? metrics : {});
  return {
    tokens: {
      ...hourly,
      of: ({ n, time }) => n * priceAt(time, version),
      ...(version > 1 && { version, since: hour(24 * (version - 1)) }),
    },
    most: { ...hourly, type: 'max' },
    seats: { type: 'level', change: 'change', from, by },
    storage: { type: 'level', of: 'n', from, by, entity: 'user', hold: '30h' },
    users: { type: 'distinct', of: 'user', from, by },
    recent: { type: 'count', from, window: '1h', retain: '2d' },
    pings: { type: 'count', from: 'pings', window: '1h' },
    latest: { type: 'last', of: ({ use }) => (use !== '6.8' || mended ? use : assert.fail('no use')), from: 'pings' },
    crowd: {
      type: 'approxDistinct',
      from: 'pings',
      each: ({ use }) => Array.from({ length: use === '0.0' ? 1600 : 0 }, (_, at) => at),
      of: (at) => at,
    },
    paid: { type: 'sum', from: 'paid', of: ({ right }) => refuse('7.0')(right) },
    near: { type: 'count', from: 'near' },
    tips: { type: 'sum', of: 'tip', from },
    calls: { ...hourly, type: 'count', of: undefined, ...(deploy > 1 && { version: 2, since: hour(0) }) },
    ...during(1, 4, { retired: hourly }),
    ...during(1, 2, { dropped: hourly }),
    ...during(3, 9, {
      newer: hourly,
      thrown: { ...hourly, of: refuse('2.1'), since },
    }),
    reshaped: deploy < 5 ? hourly : { ...hourly, window: '1d', since: hour(24) },
    ...during(5, 9, {
      plans: {
        type: 'count',
        from,
        by: plan,
        where: ({ id }) => id !== '3.2' || mended || assert.fail('no plan'),
        window: '1d',
        since: hour(24),
      },
    }),
  };
}

/**
 * Deploy 1 has no archive, 2 begins a new space of IDs, 3 changes the form of the IDs, and 6 only changes `freshness`.
 * `hear` gets each call of a hook. Unless it is `mended`, the code throws on a few events.
 */
export function definitionOf(deploy, hear, mended = false) {
  const pingOf = (line) => ({ use: line.split(' ')[0], time: line.split(' ')[1], seen: new Date(0) });
  const send = (call) => hear('amount', call);
  const notify = (call) => hear('alert', call);
  return {
    name: 'billing',
    lateness: '10m',
    freshness: deploy < 6 ? '1m' : '2m',
    sources: {
      uses: {
        time: ({ time }) => (time % DAY ? time : new Date(time).toISOString().slice(0, 10)),
        id: 'id',
        idWithTime: deploy >= 3,
        idWithin: deploy < 3 ? '7d' : '14d',
        lookups: { plan: { key: () => 'all', fetch: () => ({ all: PLAN }) } },
      },
      pings: { time: 'time', decode: (bytes) => String(bytes).split('\n').map(pingOf) },
    },
    joins: {
      paid: {
        left: { from: 'pings', key: 'use', where: ({ use }) => use.endsWith('.0') },
        right: { from: 'uses', key: 'id', where: ({ id }) => id.endsWith('.0') },
      },
      near: {
        left: { from: 'pings', key: () => 'all', where: ({ use }) => use.startsWith('9.') },
        right: { from: 'uses', key: () => 'all', where: ({ note }) => note },
        within: '1h',
      },
    },
    metrics: metricsOf(deploy, mended),
    sinks: { meter: { metric: 'tokens', send }, audit: { metric: 'calls', send } },
    alerts: { high: { metric: 'tokens', at: [250], notify }, low: { metric: 'calls', below: [1], notify } },
    onFinal: (rows) => {
      for (const row of rows) if (row.metric === 'tokens') hear('final', row);
    },
  };
}

/** As docs/internals/format.md describes it. */
function marked(data, time, serial) {
  const mark = Buffer.alloc(18);
  mark.writeUIntBE(time, 0, 6);
  mark.writeUInt32BE(serial, 10);
  mark.writeUInt32BE(crc32(data), 14);
  return { data, partitionKey: `ping~st~${mark.toString('base64url')}` };
}

/** The rounds take turns: one record with a mark, an aggregate whose user records have marks, and one with a mark of its own. */
function pingRecordOf(round) {
  const own = pings.filter((ping) => ping.round === round);
  const [{ time }] = own;
  const lines = own.map(({ use }, at) => `${use} ${new Date(time).toISOString().replace('Z', `00000${3 - at}Z`)}`);
  if (round % 3 === 0) return marked(Buffer.from(lines.join('\n')), time, round * 10);
  const parts = lines.map((line, at) => marked(Buffer.from(line), time, round * 10 + at));
  if (round % 3 === 1) return { data: packKpl(parts), partitionKey: parts[0].partitionKey };
  return marked(packKpl(parts.map(({ data }) => ({ data, partitionKey: 'ping' }))), time, round * 10);
}

/** A world whose streams hold every record, and each round's batches. The last round sends again all since deploy 2. */
export function billing(definition) {
  const clock = new ManualClock();
  const stream = (id, shards) => new MemoryStream({ id, clock, shards, retention: 2 * DAY });
  const streams = { uses: stream('uses', 2), pings: stream('pings', 1) };
  const world = createWorld(definition, { clock, streams, archive: new MemoryArchive() });
  const rounds = HOURS.map((hours, round) => {
    const arrivedAt = hour(hours) + 45 * MINUTE;
    const isSent = (own) => own === round || (own > 0 && round === HOURS.length - 1);
    const ofUses = streams.uses.openShards().map((shard, half) => {
      const events = uses.filter((use) => isSent(use.round) && Number(use.id.at(-1)) % 2 === half);
      return [world.put(events, { shard, arrivedAt }), { shard }];
    });
    const records = HOURS.flatMap((_, own) =>
      isSent(own) ? streams.pings.put(SHARD, { ...pingRecordOf(own), arrivedAt }) : [],
    );
    return { arrivedAt, batches: [...ofUses, [records, { source: 'pings' }]] };
  });
  const goTo = (time) => clock.advance(Math.max(0, time - clock.now()));
  return { world, rounds, goTo };
}
