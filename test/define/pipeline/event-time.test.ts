import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { compile } from '../../../lib/define/pipeline/compile.ts';
import { timeReader } from '../../../lib/define/pipeline/event-time.ts';
import { definePipeline } from '../../../lib/index.ts';
import { createTestDriver } from '../../../lib/testing/index.ts';

beforeAll(() => vi.stubEnv('TZ', 'America/New_York'));
afterAll(() => vi.unstubAllEnvs());

const read = (value, format?) => timeReader(format)(value);
const instantOf = (value, format) => timeReader(format, 'UTC')(value);
// The clocks of New York skip this hour.
const TIME = Date.UTC(2025, 2, 9, 2, 30, 45);

test.each([
  ['09/Mar/2025:02:30:45 +0000'],
  ['[08/Mar/2025:21:30:45 -0500]'],
  ['Sun, 09 Mar 2025 02:30:45 GMT'],
  ['Sun, 9 Mar 2025 08:00:45 +0530 (IST)'],
  ['Sat, 08 Mar 2025 21:30:45 EST'],
  ['Sunday, 09-Mar-25 02:30:45 GMT'],
  ['Sun Mar  9 02:30:45 2025'],
  ['Sun Mar 09 03:30:45 CET 2025'],
  ['Sun Mar 09 02:30:45 +0000 2025'],
  ['Sun Mar 09 2025 03:30:45 GMT+0100 (Central European Standard Time)'],
  ['2025-03-09 02:30:45 +0000 UTC'],
  ['2025-03-09 10:30:45 +0800 CST m=+0.000123401'],
  ['2025-03-08 23:30:45 -0300 -03'],
  ['2025-03-09T11:30:45+09:00[Asia/Tokyo]'],
  ['2025-03-09T02:30:45Z[UTC]'],
  ['2025-03-09T02:30:45Z[Etc/UTC]'],
  ['2025/03/09 02:30:45'],
  ['MARCH 9TH, 2025 AT 2:30:45 AM'],
  ['09.03.2025 02:30:45', 'dd.MM.yyyy HH:mm:ss'],
  ['3/8/25 9:30:45 PM -05:00', 'M/d/yy h:mm:ss a XXX'],
  [20250309023045, 'yyyyMMddHHmmss'],
  [TIME / 1000, 'seconds'],
  [`${TIME}`, 'milliseconds'],
  [TIME * 1000, 'microseconds'],
  [`${TIME}000000`, 'nanoseconds'],
  ['2025-03-09T02:30:45Z', 'seconds'],
  [new Date(TIME), 'yyyy'],
])('%o is read, with the timeFormat %s', (value, format = undefined) => {
  expect(instantOf(value, format)).toEqual({ time: TIME, nanos: 0 });
});

test('days count from 1970', () => expect(read('20156', 'days').time).toBe(Date.UTC(2025, 2, 9)));

test('a fraction of a day that was cut short stays in its hour', () => {
  expect(read('20156.3333333333', 'days')).toMatchObject({ time: Date.UTC(2025, 2, 9, 8), nanos: 0 });
});

test.each([
  ['2025-03-09T02:30:45.1234567Z', undefined, 456_700],
  ['2025-03-09 02:30:45.123456789 +0000 UTC', undefined, 456_789],
  [TIME + 123.25, undefined, 250_000],
  [`${TIME / 1000}.123000001`, 'seconds', 1],
  [TIME * 1000 + 123_999, 'microseconds', 999_000],
  [BigInt(TIME) * 1_000_000n + 123_000_007n, 'nanoseconds', 7],
  ['09/03/2025 02:30:45.1235', 'dd/MM/yyyy HH:mm:ss.SSSSSS', 500_000],
])('%o keeps its fraction of a millisecond', (value, format, nanos) => {
  expect(instantOf(value, format)).toEqual({ time: TIME + 123, nanos });
});

test.each([
  [1741487445, /epoch seconds; set timeFormat: 'seconds'/],
  ['1741487445000000', /timeFormat: 'microseconds'/],
  [20156, /count of days since 1970; set timeFormat: 'days'/],
  ['20156', /timeFormat: 'days'/],
  [45725.1, /spreadsheet's count of days/],
  [202503, /timeFormat: 'yyyyMM'/],
  [2025030902, /timeFormat: 'yyyyMMddHH'/],
  ['202503090230', /timeFormat: 'yyyyMMddHHmm'/],
  [250309023045, /timeFormat: 'yyMMddHHmmss'/],
  ['20250309023045123', /timeFormat: 'yyyyMMddHHmmssSSS'/],
  ['09/03/2025', /in which order .* set timeFormat/],
  ['25/03/2025', /in which order/],
  ['09-Mar-25', /in which order/],
  ['2025-03-09 02:30:45 CST', /its zone can stand for several/],
  ['2025-03-09 02:30:45 Europe/Paris', /has no offset/],
  ['30 Feb 2025', /is not a time/],
  ['1.74149E+12', /is not a time/],
])('%o is not guessed at', (value, message) => expect(() => read(value)).toThrow(message));

test.each([
  ['0001-01-01T00:00:00Z'],
  ['0001-01-01T00:00:00.0000000-08:00'],
  ['0001-01-01 00:00:00 +0000 UTC'],
  [-62135596800000],
  [-62135596800, 'seconds'],
  ['1970-01-01T00:00:00.000Z'],
  ['1970-01-01T00:00:00+02:00'],
  [0],
  [-1],
  ['0', 'seconds'],
  [new Date(0)],
  ['1753-01-01'],
  ['1900-01-01 00:00:00'],
  ['30/12/1899', 'dd/MM/yyyy'],
])('%o is unset', (value, format = undefined) => expect(() => read(value, format)).toThrow('never set'));

test.each([1, 1000, 30_000, 86_400_000])('%i is still milliseconds', (time) => expect(read(time).time).toBe(time));

test.each([
  [TIME, 'seconds', 'outside the years'],
  [TIME, 'nanoseconds', 'too small to be nanoseconds'],
  ['soon', 'days', 'give days since 1970'],
  ['31/02/2025', 'dd/MM/yyyy', 'does not fit the timeFormat "dd/MM/yyyy"'],
  ['09/03/25', 'dd/MM/yyyy', 'does not fit'],
])('%o does not fit %s', (value, format, message) => expect(() => read(value, format)).toThrow(message));

test.each([
  ['second', 'check its spelling'],
  ['YYYY-MM-DD', 'the year as yyyy'],
  ['yyyy-mm-dd', 'the month as MM'],
  ['yyyy-MM-dd HH:MM', 'the minute as mm'],
  ['yyyy-MM-dd hh:mm', 'the hour as HH'],
  ['yyyy-MM-ddTHH:mm', 'in quotes'],
  ["yyyy-MM-dd'T'HH:mmZ", 'XXX'],
  ['dd/MM HH:mm', 'no year'],
  ['%Y-%m-%d', 'the year as yyyy'],
  [5, 'must be a string'],
])('the timeFormat %j is refused', (timeFormat, message) => {
  expect(() => definePipeline({ time: 't', timeFormat, metrics: { n: { type: 'count' } } })).toThrow(message);
});

test.each([
  ['2025-01-15 08:00', undefined, '2025-01-15T07:00Z'],
  ['2025-07-15T08:00:00', undefined, '2025-07-15T06:00Z'],
  ['15 July 2025 8:00 AM', undefined, '2025-07-15T06:00Z'],
  ['2025-07-15', undefined, '2025-07-14T22:00Z'],
  ['15/07/2025 08:00', 'dd/MM/yyyy HH:mm', '2025-07-15T06:00Z'],
  [20284, 'days', '2025-07-14T22:00Z'],
  ['20284.9375', 'days', '2025-07-15T20:30Z'],
  // The clocks skip the first, and show the second twice.
  ['2025-03-30 02:30', undefined, '2025-03-30T01:30Z'],
  ['2025-10-26 02:30', undefined, '2025-10-26T00:30Z'],
  ['2025-10-26 03:00', undefined, '2025-10-26T02:00Z'],
  // These name their zone.
  ['2025-07-15 08:00Z', undefined, '2025-07-15T08:00Z'],
  ['Tue, 15 Jul 2025 08:00:00 GMT', undefined, '2025-07-15T08:00Z'],
  ['15/07/2025 08:00 -01', 'dd/MM/yyyy HH:mm X', '2025-07-15T09:00Z'],
  ['20250715 0800Z', "yyyyMMdd HHmm'Z'", '2025-07-15T08:00Z'],
  [1752566400, 'seconds', '2025-07-15T08:00Z'],
])('%o with the timeFormat %s is %s, where the timeZone is Paris', (value, timeFormat, iso) => {
  const definition = { time: 't', timeFormat, timeZone: 'Europe/Paris', metrics: { n: { type: 'count' } } };
  expect(compile(definition).sources.default.readTime(value).time).toBe(Date.parse(iso));
});

test('a bare date is that date in every calendar, and a time with no zone is in UTC', async () => {
  const days = (timeZone) => ({ type: 'sum', of: 'n', window: { calendar: 'day', timeZone } });
  const metrics = { east: days('Asia/Tokyo'), utc: days('UTC'), west: days('America/Denver') };
  const driver = createTestDriver({ time: 't', metrics });
  await driver.send([
    { t: '2025-02-01', n: 1 },
    { t: '2025-02-01 00:00', n: 20 },
  ]);
  expect((await driver.rows()).map(({ metric, window, value }) => `${metric} ${window.slice(5, 13)} ${value}`)).toEqual(
    ['east 01-31T15 21', 'utc 02-01T00 21', 'west 01-31T07 20', 'west 02-01T07 1'],
  );
});

test.each([
  [{ timeZone: 'Europe/Paris' }, '"timeZone" needs "time"'],
  [{ time: 't', timeZone: 'Paris' }, 'not a known time zone'],
])('%j is refused', (source, message) => {
  expect(() => definePipeline({ ...source, metrics: { n: { type: 'count' } } })).toThrow(message);
});

test('timeFormat needs time', () => {
  expect(() => definePipeline({ timeFormat: 'days', metrics: { n: { type: 'count' } } })).toThrow('needs "time"');
});

test.each(['BST', 'ist', 'CST', 'EST', 'AST'])('the zone %s is refused as ambiguous', (timeZone) => {
  const metrics = { n: { type: 'count', window: { calendar: 'day', timeZone } } };
  expect(() => createTestDriver({ metrics })).toThrow(/ambiguous abbreviation.*IANA/);
});

describe('first and last within one millisecond', () => {
  const events = [
    { at: '2025-03-09T02:30:45.000500Z', k: 'x', state: 'a middle' },
    { at: '2025-03-09T02:30:45.000900Z', k: 'x', state: 'done' },
    { at: '2025-03-09T02:30:45.000000001Z', k: 'x', state: 'started' },
  ];
  const ends = (more) => ({ first: { type: 'first', ...more }, last: { type: 'last', ...more } });
  const results = async (driver) => [(await driver.rows('first'))[0].value, (await driver.rows('last'))[0].value];

  test.each([1, 3])('go by the fraction, in batches of %i', async (batchSize) => {
    const driver = createTestDriver({ time: 'at', metrics: ends({ of: 'state' }) }, { batchSize });
    await driver.send(events);
    expect(await results(driver)).toEqual(['started', 'done']);
  });

  test('do so in a backfill', async () => {
    const driver = createTestDriver({ time: 'at', metrics: { n: { type: 'count' } } }, { archive: true });
    await driver.send(events);
    await driver.settle();
    await driver.deploy({ time: 'at', metrics: ends({ of: 'state', since: '2025-01-01' }) });
    await driver.settle();
    expect(await results(driver)).toEqual(['started', 'done']);
  });

  test("do so in a join, by the left row's time", async () => {
    const driver = createTestDriver({
      sources: { keys: {}, states: { time: 'at' } },
      joins: { both: { left: { from: 'states', key: 'k' }, right: { from: 'keys', key: 'k' } } },
      metrics: ends({ from: 'both', of: 'left.state' }),
    });
    await driver.send(events, { source: 'states' });
    await driver.settle();
    await driver.send([{ k: 'x' }], { source: 'keys' });
    expect(await results(driver)).toEqual(['started', 'done']);
  });
});
