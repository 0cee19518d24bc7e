import { createHash, createHmac } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { allowancesOn } from '../../../lib/clients/portal/allowance.ts';
import { MemoryArchive } from '../../../lib/hosts/memory/archive.ts';
import { createPortalToken } from '../../../lib/index.ts';
import { createWorld } from '../../world.ts';
import { expectDocumentedIn } from '../api/caller.ts';
import { portalOf, SECRET } from './visitor.ts';

const at = (hour) => `2024-12-31T0${hour}:00:00.000Z`;
const hourly = { type: 'sum', of: 'n', by: ['customer', 'model'], window: '1h' };
const SHOWN = { field: 'customer', metrics: ['used', 'people', 'stored', 'again'] };
const metrics = {
  used: hourly,
  people: { type: 'distinct', of: 'n', by: 'customer' },
  stored: { type: 'level', of: 'n', by: 'customer', entity: 'model' },
  hidden: hourly,
};

async function worldWith(events, more = {}) {
  const world = createWorld(
    { time: 'time', metrics: { ...metrics, ...more } },
    { archive: new MemoryArchive(), tuning: { pageBytes: 150 } },
  );
  await world.feed(events);
  await world.fold();
  return world;
}

describe('the door', async () => {
  const world = await worldWith([{ time: at(0), customer: 'a', model: 'm', n: 5 }]);
  const portal = portalOf(world, { ...SHOWN, origins: ['https://app.example.com'] });
  const own = await portal.as('a');
  const { body: document } = await own('/openapi.json');
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const exp = Math.floor(Date.now() / 1000) + 600;
  const signed = (claims, { secret = SECRET, alg = 'HS256' } = {}) => {
    const text = `${part({ alg })}.${part({ sub: 'a', aud: 'shardtally-portal', exp, ...claims })}`;
    return `Bearer ${text}.${createHmac(`sha${alg.slice(2)}`, secret)
      .update(text)
      .digest('base64url')}`;
  };

  test('opens to a token that any JWT library signs', async () => {
    expect((await portal.call(signed({}), '/total', { metric: 'used' })).body.rows).toMatchObject([{ value: '5' }]);
  });

  test.each([
    ['none', undefined],
    ['an empty one', 'Bearer '],
    ['another scheme', signed({}).replace('Bearer', 'Basic')],
    ['an expired one', signed({ exp: exp - 700 })],
    ['one that never expires', signed({ exp: undefined })],
    ['one that lasts over a day', signed({ exp: exp + 86_400 })],
    ['an altered one', signed({}).replace(/\.[^.]+\./, `.${part({ sub: 'b', aud: 'shardtally-portal', exp })}.`)],
    ['an unsigned one', `Bearer ${part({ alg: 'none' })}.${signed({}).split('.')[1]}.`],
    ['another algorithm', signed({}, { alg: 'HS512' })],
    ['another secret', signed({}, { secret: `${SECRET}!` })],
    ['another audience', signed({ aud: 'app' })],
    ...[undefined, '', null, 7, ['a']].map((sub) => [`the value ${JSON.stringify(sub)}`, signed({ sub })]),
  ])('gives 401 on every path to %s, and reads nothing', async (_, authorization) => {
    const { call, failures } = portalOf({ store: {} }, SHOWN);
    for (const path of [...Object.keys(document.paths), '/', '/events']) {
      const answer = await call(authorization, path, { metric: 'used' });
      expect([answer.status, failures]).toEqual([401, []]);
      expectDocumentedIn(document, '/get', answer);
    }
  });

  test('stays shut if the secret cannot be read', async () => {
    const { call } = portalOf(world, { ...SHOWN, key: () => Promise.reject(new Error('denied')) });
    expect((await call(signed({}), '/metrics')).status).toBe(500);
  });

  test('only reads, and lets only the listed sites read its answers', async () => {
    expect((await own('/events', {}, { method: 'POST' })).status).toBe(404);
    expect((await own('/get', {}, { method: 'POST' })).status).toBe(405);
    const allowed = async (origin, method) =>
      (await own('/metrics', {}, { method, headers: { origin } })).headers['access-control-allow-origin'];
    for (const method of ['OPTIONS', 'GET']) {
      expect(await allowed('https://app.example.com', method)).toBe('https://app.example.com');
      expect(await allowed('https://app.example.com.example.org', method)).toBeUndefined();
    }
  });

  test.each([
    [{ value: undefined }, '"value"'],
    [{ value: '' }, '"value"'],
    [{ secret: 'short' }, '32 characters'],
    [{ expiresIn: '25h' }, 'to a day'],
  ])('has no token made with %j', async (options, message) => {
    await expect(createPortalToken({ secret: SECRET, value: 'a', ...options })).rejects.toThrow(message);
  });
});

describe('a customer', () => {
  const LONG = 'x'.repeat(120);
  const CUSTOMERS = ['a', 'ab', 'a#', 'a#m', "a'23", 'a"', 'a,m', '!', 'null', 'A', ' a', 'a\0', LONG, `${LONG}y`];
  const customer = fc.constantFrom(...CUSTOMERS);
  const model = fc.constantFrom('m', 'a', 'b#', null);
  const event = fc.record({ customer, model, time: fc.nat(3).map(at), n: fc.integer({ min: 1, max: 99 }) });
  const parts = fc.oneof(fc.tuple(customer, model), fc.tuple(customer), fc.constantFrom([], [null], ['']));
  /** A key's first part that is marked so becomes the customer's own, or the next one that starts with it. */
  const [OWN, KIN] = ['own', 'kin'];
  const marked = fc.constantFrom(OWN, OWN, KIN);
  const key = fc.oneof(fc.tuple(marked, model), fc.tuple(marked), parts);
  const VALUES = {
    key,
    prefix: key,
    ...{ window: fc.nat(3).map(at), at: fc.nat(3).map(at), from: fc.nat(1).map(at), to: fc.constant(at(4)) },
    by: fc.subarray(['customer', 1]),
    ...{ step: fc.constant('1h'), across: fc.constant('max'), timeZone: fc.constant('UTC'), withLate: fc.boolean() },
    ...{
      count: fc.integer({ min: 1, max: 9 }),
      top: fc.integer({ min: 1, max: 3 }),
      limit: fc.integer({ min: 1, max: 2 }),
    },
    ...{ measure: fc.constantFrom('max', 'avg'), unit: fc.constant('1h') },
    metric: fc.constantFrom('used', 'used', 'people', 'stored', 'hidden'),
  };

  test("gets the same answers as if there were no other customer's events, on every route", async () => {
    const { body: document } = await (await portalOf(await worldWith([]), SHOWN).as('a'))('/openapi.json');
    const requests = Object.entries(document.paths).map(([path, { get }]) => {
      const given = get.parameters.filter(({ name }) => name !== 'cursor');
      const often = (name) => (['from', 'to', 'limit', 'by'].includes(name) ? 1 : 6);
      const arbitraryOf = ({ name, required }) =>
        required ? VALUES[name] : fc.oneof(VALUES[name], { weight: often(name), arbitrary: fc.constant(undefined) });
      const arbitrary = fc.tuple(
        fc.constant(path),
        fc.record(Object.fromEntries(given.map((one) => [one.name, arbitraryOf(one)]))),
      );
      return { arbitrary, weight: 1 + given.length };
    });
    const seen = new Set();
    const scenes = [
      fc.array(event, { minLength: 60, maxLength: 90 }),
      customer,
      fc.array(fc.oneof(...requests), { minLength: 25, maxLength: 25 }),
    ];
    const holds = async (events, value, asked) => {
      const worlds = [await worldWith(events), await worldWith(events.filter((one) => one.customer === value))];
      const [among, alone] = await Promise.all(worlds.map((world) => portalOf(world, SHOWN).as(value)));
      const kin = CUSTOMERS.find((one) => one !== value && one.startsWith(value)) ?? 'a';
      for (const [path, given] of asked) {
        const parameters = JSON.parse(
          JSON.stringify(given),
          (_, one) => ({ [OWN]: value, [KIN]: kin })[typeof one === 'string' && one] ?? one,
        );
        for (let cursor; cursor !== null; ) {
          const answer = await among(path, { ...parameters, cursor });
          expect(answer).toEqual(await alone(path, { ...parameters, cursor }));
          expect(JSON.stringify(answer)).not.toContain(parameters.metric === 'hidden' ? '"rows"' : 'hidden');
          const rows = answer.body.rows ?? [answer.body.row ?? []].flat();
          seen.add(`${path} ${answer.status}${rows.some((row) => row.value) ? ' rows' : ''}${cursor ? ' paged' : ''}`);
          cursor = answer.body.next ?? null;
        }
      }
    };
    await fc.assert(fc.asyncProperty(...scenes, holds), { seed: 1, numRuns: 25, endOnFailure: true });
    const reads = ['/get', '/query', '/top', '/total'].flatMap((path) =>
      ['200 rows', 400, 403].map((one) => `${path} ${one}`),
    );
    expect([...seen]).toEqual(
      expect.arrayContaining([
        ...reads,
        '/query 200 rows paged',
        '/total 200 rows paged',
        '/metrics 200',
        '/watermark 200',
      ]),
    );
  });

  const events = ['a', 'a', 'secret'].map((name, hour) => ({ time: at(hour), customer: name, model: 'a', n: 7 }));

  test('reaches no other series or key by a cursor, even one that is made up', async () => {
    const world = await worldWith(events);
    const portal = portalOf(world, SHOWN);
    const [own, other] = [await portal.as('a'), await portal.as('secret')];
    const { next } = (await own('/query', { metric: 'used', limit: 1 })).body;
    expect((await other('/query', { metric: 'used', cursor: next })).status).toBe(400);
    const forged = async (series, after) => {
      const payload = Buffer.from(`${series}\n${after}`).toString('base64url');
      const request = ['/query', 'used', null, null, ['a'], null, null, null, null, false];
      const checksum = createHash('sha256')
        .update(JSON.stringify([request, payload]))
        .digest('base64url')
        .slice(0, 12);
      return (await own('/query', { metric: 'used', cursor: checksum + payload })).body;
    };
    const ids = Object.fromEntries((await world.reader.metrics()).map(({ metric, series }) => [metric, series]));
    expect((await forged(ids.used, `${at(0)}#secres#`)).rows).toMatchObject([{ key: ['a', 'a'], window: at(1) }]);
    expect(await forged(ids.hidden, '!')).toMatchObject({ error: 'bad_request' });
    expect((await own('/query', { metric: 'used', series: ids.hidden })).body.message).toContain('unknown parameter');
  });

  test("sees nothing of a metric whose keys now start with another field, nor why another's event failed", async () => {
    const world = await worldWith(events);
    const of = ({ customer, n }) => (customer === 'a' ? n : customer);
    const changed = {
      used: { ...hourly, by: ['model', 'customer'], version: 2, since: at(0) },
      again: { ...hourly, of, since: at(0) },
    };
    world.deploy({ time: 'time', metrics: { ...metrics, ...changed } });
    for (const _ of [1, 2]) await world.sweep({ foldAhead: Infinity });
    expect(JSON.stringify(await world.reader.metrics())).toContain('secret');
    const own = await portalOf(world, SHOWN).as('a');
    expect((await own('/query', { metric: 'again' })).body.rows).toHaveLength(2);
    expect(JSON.stringify([await own('/metrics'), await own('/query', { metric: 'used' })])).not.toContain('secret');
  });

  test('cannot read without end, and does not use up what the others may read', async () => {
    const { store } = await worldWith(events);
    // Until it is mended, every query has a further portion.
    let [queries, endless] = [0, true];
    const query = async (...args) => (++queries && endless ? { items: [], last: '!' } : store.query(...args));
    const portal = portalOf({ store: { get: (key) => store.get(key), query } }, SHOWN);
    const [greedy, other] = [await portal.as('a'), await portal.as('b')];
    const all = { metric: 'used' };
    const statuses = [];
    for (const _ of Array(5)) statuses.push((await greedy('/total', all)).status);
    expect([statuses, queries <= 8000, portal.failures]).toEqual([[400, 400, 429, 429, 429], true, []]);
    expect((await other('/metrics')).status).toBe(200);
    portal.clock.ahead += 60_000;
    endless = false;
    expect((await greedy('/total', all)).body.rows).toMatchObject([{ value: '14' }]);
  });

  test('is stopped before the function would time out, and so is charged for slow reads', async () => {
    const { store } = await worldWith(events);
    const query = async () => {
      portal.clock.ahead += 200;
      return { items: [], last: '!' };
    };
    const portal = portalOf({ store: { get: (key) => store.get(key), query } }, SHOWN);
    const slow = await portal.as('a');
    const answers = [];
    for (const _ of Array(4)) {
      const before = portal.clock.ahead;
      answers.push([(await slow('/total', { metric: 'used' })).status, portal.clock.ahead - before < 20_000]);
    }
    expect(answers).toEqual([400, 400, 400, 429].map((status) => [status, true]));
  });
});

test('all customers together have an allowance too', () => {
  const spend = allowancesOn({ now: () => 0 });
  expect([...'abcd'].map((name) => spend(name, 5000))).toEqual([true, true, true, false]);
});
