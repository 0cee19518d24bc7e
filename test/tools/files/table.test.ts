import { deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { read } from './read.ts';

const CLEAN = `time,code,country,quantity,price
2010-12-01T08:26:00Z,007,España,1200,2.55
2010-12-13T17:05:00Z,85123A,Côte d'Ivoire,-6,1234.5
2010-12-14T00:00:00Z,1.10,France,3,
`;
const EVENTS = [
  { time: '2010-12-01T08:26:00Z', code: '007', country: 'España', quantity: '1200', price: '2.55' },
  { time: '2010-12-13T17:05:00Z', code: '85123A', country: "Côte d'Ivoire", quantity: '-6', price: '1234.5' },
  { time: '2010-12-14T00:00:00Z', code: '1.10', country: 'France', quantity: '3', price: '' },
];
const SEMICOLONS = CLEAN.replaceAll(',', ';');
const [HEADER] = CLEAN.split('\n');
const utf16 = (text) => Buffer.from(text, 'utf16le');
const withTimes = (...times) => CLEAN.replace(/2010\S+?Z/g, () => times.shift());

const SAME = {
  clean: CLEAN,
  gzip: gzipSync(CLEAN),
  'a byte-order mark': `\ufeff${CLEAN}`,
  'a byte-order mark before a quote': `\ufeff${CLEAN.replace('time', '"time"')}`,
  'UTF-16': utf16(`\ufeff${CLEAN}`),
  'UTF-16, big-endian': utf16(`\ufeff${CLEAN}`).swap16(),
  'UTF-16 with no mark': utf16(CLEAN),
  'UTF-32 with no mark': iconv.encode(CLEAN, 'utf-32be'),
  'gzip twice': gzipSync(gzipSync(CLEAN)),
  zlib: deflateSync(CLEAN),
  'Windows-1252': Buffer.from(CLEAN, 'latin1'),
  'accents apart': CLEAN.normalize('NFD'),
  CRLF: CLEAN.replaceAll('\n', '\r\n'),
  CR: CLEAN.replaceAll('\n', '\r'),
  'no last line end': CLEAN.trimEnd(),
  semicolons: SEMICOLONS,
  tabs: CLEAN.replaceAll(',', '\t'),
  'tabs and quotes': CLEAN.replace(/[^,\n]+/g, '"$&"').replaceAll(',', '\t'),
  bars: CLEAN.replaceAll(',', '|'),
  "Excel's hint": `sep=;\n${SEMICOLONS}`,
  'quotes and spaces': CLEAN.replace(/[^,\n]+/g, ' "$&" '),
  spaces: CLEAN.replaceAll(',', ' , '),
  'blank rows': CLEAN.replaceAll('\n', '\n\n  \n,,,,\n'),
  'a spare column': CLEAN.replaceAll('\n', ',\n'),
  'a title': `Sales, December\n\n${CLEAN}`,
  'a padded title': `Sales,,,,\nExported,2011-01-05,,,\n${CLEAN}`,
  'group names': `When,What,,Amounts,\n${CLEAN}`,
  totals: `${CLEAN}Total,,,1197,1237.05\n`,
  'two files joined': CLEAN.replace('2010-12-14', `\ufeff${HEADER}\n2010-12-14`),
  'two files joined, one in capitals': CLEAN.replace('2010-12-14', `${HEADER.toUpperCase()}\n2010-12-14`),
  'a code fence': `\`\`\`csv\n${CLEAN}\`\`\`\n`,
  'decimal commas': SEMICOLONS.replace('2.55', '2,55').replace('1234.5', '1234,5'),
  'quoted decimal commas': CLEAN.replace('2.55', '"2,55"').replace('1234.5', '"1234,5"'),
  'thousands points': SEMICOLONS.replace('2.55', '2,55').replace('1234.5', '1.234,5').replace('1200', '1.200'),
  'thousands spaces': SEMICOLONS.replace('2.55', '2,55').replace('1234.5', '1\u00a0234,5').replace('1200', '1 200'),
  'thousands commas': CLEAN.replace('1234.5', '"1,234.5"').replace('1200', '"1,200"'),
  'thousands apostrophes': CLEAN.replace('1234.5', "1'234.5").replace('-6', '−6'),
  'a currency': CLEAN.replace('2.55', '$2.55').replace('1234.5', '"$1,234.5"'),
  NULL: CLEAN.replace('3,\n', '3,NULL\n'),
  'American dates': withTimes('12/1/2010 8:26 AM', '12/13/2010 5:05 PM', '12/14/2010 12:00 AM'),
  'British dates': withTimes('01/12/10 08:26', '13/12/10 17:05', '14/12/10 00:00'),
  'German dates': withTimes('01.12.2010 08:26:00', '13.12.2010 17:05:00', '14.12.2010 00:00:00'),
  'years first': withTimes('2010/12/01 8:26', '2010/12/13 17:05', '2010-12-14 0:00'),
  'named months': withTimes('1-Dec-2010 08:26', '"December 13th, 2010 at 5:05 pm"', '"Tue, 14 Dec 2010 00:00:00 GMT"'),
};

describe.each([
  ['a file', 0],
  ['a pipe, a byte at a time', 1],
])('from %s', (_, chunk) => {
  test.each(Object.keys(SAME))('%s gives the clean events', async (name) => {
    const { events, faults } = await read(SAME[name], { chunk });
    expect({ events, faults }).toEqual({ events: EVENTS, faults: [] });
  });
});

const column = async (values, { delimiter = ',', beside = 'x', ...flags } = {}) => {
  const rows = values.map((value) => `${beside}${delimiter}"${value}"\n`);
  return (await read(`other${delimiter}v\n${rows.join('')}`, flags)).events.map((event) => event.v);
};

describe('a column', () => {
  test.each([
    [['007', '0012', '12']],
    [['1.10', '1.100', '1.2.3']],
    [['1.2.10', '2.0.11']],
    [['1.234', '5.678']],
    [['1.234', '20']],
    [['1.200', '0']],
    [['192.168.100.200', '172.116.254.100']],
    [['555 123 456', '555 987 654']],
    [['10-11-12', '12-01-09']],
    [['1, 2, 30', '1/2/3', 'Room 12 2010']],
    [['2010-12-01 08:26:00 +0100 CET', '01 Dec 2010 08:26 EST']],
    [['Smith, John', '1,5', 'a,b']],
    [['1,2,3', '4,5', '6']],
    [['2010-12-01 08:26:00', '2010-12-01']],
    [[' padded ', 'line\nbreak', '13 ℃ \u2126']],
    [['123456789012345678901234567890.10']],
  ])('of %j stays as written', async (values) => {
    expect(await column(values)).toEqual(values);
  });

  test('of pairs beside decimal points stays as written', async () => {
    expect(await column(['1,2', '3,4'], { beside: '2.55' })).toEqual(['1,2', '3,4']);
  });

  test('is settled by its last row', async () => {
    const many = (value) => Array(7000).fill(value);
    expect((await column([...many('1,234'), '1,5'], { delimiter: ';' }))[0]).toBe('1.234');
    expect((await column([...many('1,234'), '1,234.5']))[0]).toBe('1234');
    expect((await column([...many('03/04/2011'), '03/25/2011'], { chunk: 9999 }))[0]).toBe('2011-03-04');
  });

  test.each([
    [['7', '1,234'], {}, /line 3: "1,234" in column "v" could be 1234 or 1.234. Give --decimal point or/],
    [['1.234'], { delimiter: ';' }, /line 2: "1.234" in column "v" could be 1.234 or 1234/],
    [['1.234'], { delimiter: '\t', beside: '13.03.2026' }, /"1.234" in column "v" could be 1.234 or 1234/],
    [['1.234'], { beside: '01.03.2026 08:15' }, /"1.234" in column "v" could be 1.234 or 1234/],
    [['1.234', '20', '1.200'], {}, /"1.234" in column "v" could be 1.234 or 1234/],
    [['1.234'], { beside: '"1,2"' }, /"1.234" in column "v" could be/],
    [['1,234'], { delimiter: ';', beside: '1.10' }, /"1,234" in column "v" could be/],
    [['2.5', '2,5'], {}, /line 3: "2,5" in column "v" has a decimal comma, but "2.5" on line 2/],
    [['48.123', '48.1234'], { decimal: 'comma' }, /line 3: "48.1234" in column "v" does not fit --decimal comma/],
    [['03/04/2011'], {}, /line 2: "03\/04\/2011" in column "v" could be 2011-04-03 or 2011-03-04. Give --date-order/],
    [['26/02/01', '26/02/02'], {}, /line 2: "26\/02\/01" in column "v" may start with its year. Give --date-order ymd/],
    [['25-12-30 08:00', '25-12-31 08:00', '26-01-01 08:00'], {}, /may start with its year/],
    [['13/04/2011', '04/13/2011'], {}, /line 2: .* has the day first, but "04\/13\/2011" on line 3/],
    [['03/04/2011', '04/13/2011'], { dateOrder: 'dmy' }, /line 3: .* does not fit --date-order dmy/],
  ])('of %j with %j is not guessed at', async (values, options, message) => {
    await expect(column(values, options)).rejects.toThrow(message);
  });

  test.each([
    ['1,234', { decimal: 'point' }, '1234'],
    ['1,234', { decimal: 'comma' }, '1.234'],
    ['1,234', { text: ['V'] }, '1,234'],
    ['03/04/2011', { dateOrder: 'dmy' }, '2011-04-03'],
    ['03/04/2011', { dateOrder: 'mdy' }, '2011-03-04'],
    ['03/04/05', { dateOrder: 'ymd' }, '2003-04-05'],
    ['03/04/2011', { beside: '25/04/2011' }, '2011-04-03'],
    ['01/Dec/2010:08:26:00 -0500', {}, '2010-12-01T08:26:00-05:00'],
    ['31/02/2011', {}, '31/02/2011'],
  ])('of %j with %j reads %j', async (value, options, expected) => {
    expect(await column([value], options)).toEqual([expected]);
  });

  test('of dates has a short year last if that changes no more often than the day', async () => {
    expect(await column(['31/12/25', '01/01/26'])).toEqual(['2025-12-31', '2026-01-01']);
    expect(await column(['26/02/01', '26/02/02'], { dateOrder: 'dmy' })).toEqual(['2001-02-26', '2002-02-26']);
  });

  test("that the pipeline's timeFormat reads is left to it", async () => {
    const names = { declared: [], mentioned: ['v'], timePattern: 'dd/MM/yyyy' };
    expect(await column(['03/04/2011'], { names })).toEqual(['03/04/2011']);
  });

  test('of times with no zone gets none, where the source has its own', async () => {
    const names = { declared: [], mentioned: ['v'], zoned: true };
    expect(await column(['13/04/2011 8:00', '13/04/2011 8:00 GMT'], { names })).toEqual([
      '2011-04-13T08:00:00',
      '2011-04-13T08:00:00Z',
    ]);
  });

  test('that is converted is never converted in silence', async () => {
    expect((await read('a;v\nx;2,5\n')).notes).toMatch(/line 2: "2,5" in column "v" is read as 2.5. Give --text v/);
    expect((await read(CLEAN)).notes).toBe('');
  });

  test('in doubt stops nothing if the pipeline never mentions it', async () => {
    expect(await column(['03/04/2011'], { names: { declared: [], mentioned: ['other'] } })).toEqual(['03/04/2011']);
  });
});

describe('the header', () => {
  test.each([
    ['country,2019,2020\nFrance,5,6\n', { country: 'France', 2019: '5', 2020: '6' }],
    [',name,n\n0,a,5\n', { column_1: '0', name: 'a', n: '5' }],
    ['carrier,name\nAA,American\n', { carrier: 'AA', name: 'American' }],
    ['Airlines\ncarrier,name\nAA,American\nUA,United\n', { carrier: 'AA', name: 'American' }],
    ['Exported by,Bob\nDate,2024-05-31\n\nkey,n\na,5\nb,6\nc,7\nd,8\n', { key: 'a', n: '5' }],
    ['Sales, May\n\nkey,n\na,5\nb,6\n', { key: 'a', n: '5' }],
    ['key,n\na,1\nb,2\n\nc,oops\nd,4\ne,5\nf,6\n', { key: 'a', n: '1' }],
    ['key,n\na,oops\n\nb,6\nc,7\n', { key: 'a', n: 'oops' }],
    ['key,n\na,\nb,6\nc,7\n', { key: 'a', n: '' }],
    ['amount\n1,5\n2\n', { amount: '1.5' }],
    ['user,n\nalice,\n41,1\n42,2\n', { user: 'alice', n: '' }],
    ['amount\n1.5\n2\n', { amount: '1.5' }],
    ['name, first;n\na;1,5\n', { 'name, first': 'a', n: '1.5' }],
  ])('is found in %j', async (text, first) => {
    expect((await read(text)).events[0]).toEqual(first);
  });

  test("is the row with the pipeline's names, where two could be", async () => {
    const names = { declared: ['key', 'n'], mentioned: [] };
    expect((await read('key,n\n\na,oops\nb,6\nc,7\nd,8\n', { names })).events[0]).toEqual({ key: 'a', n: 'oops' });
  });

  test('may not come again with its columns in another order', async () => {
    await expect(read('key,quantity,price\na,2,5\nb,3,7\nKey,Price,Quantity\nc,9,1\n')).rejects.toThrow(
      /line 4: "Key,Price,Quantity" is the header with its columns in another order/,
    );
  });

  test('must be there, and name each column once', async () => {
    await expect(read('France,5\nSpain,6\n')).rejects.toThrow(/line 1: "France,5" looks like data.*--header-line 1/);
    expect((await read('France,5\nSpain,6\n', { headerLine: 1 })).events).toEqual([{ France: 'Spain', 5: '6' }]);
    await expect(read('a,n,n\nx,1,2\n')).rejects.toThrow('columns 2 and 3 are both "n"');
  });

  test.each([
    '1741487445.120\t192.0.2.9\t200\n1741487446.5\t192.0.2.7\t404\n',
    'Lyon;2,5\nNice;4\nMetz;1\n',
    'ann@example.com|pro\nbob@example.com|free\n',
    'ann,pro\nbob,free\ncy,pro\n',
    '192.0.2.9 - - [09/Mar/2025:02:30:45 +0000] "GET /" 200\n192.0.2.7 - - [09/Mar/2025:02:30:46 +0000] "GET /" 200\n',
  ])('is missed in %j', async (text) => {
    await expect(read(text)).rejects.toThrow(/line 1: .* has no header/);
  });

  test('may be longer than the start that tells a format', async () => {
    const name = 'a long name '.repeat(20_000).trim();
    expect((await read(`${name},n\nx,1\n`)).events).toEqual([{ [name]: 'x', n: '1' }]);
  });

  test('may name a column __proto__', async () => {
    expect((await read('__proto__,n\nx,1\n')).texts).toEqual(['{"__proto__":"x","n":"1"}']);
  });
});

describe('a bad row', () => {
  test('is blamed by its line, and takes no other row with it', async () => {
    const text = 'k,n\r\n"two\r\nlines",1\r\n\r\nshort\r\na,2,3\r\n"open,4\r\nb,5\r\n"c",6\r\n12" pizza,7\r\n"last,8';
    const { events, lines, faults } = await read(text);
    expect(events.map((event) => event.k)).toEqual(['two\nlines', 'b', 'c', '12" pizza']);
    expect(lines).toEqual([2, 8, 9, 10]);
    expect(faults).toEqual([
      '5: it has 1 field where the header has 2',
      '6: it has 3 fields where the header has 2',
      expect.stringMatching(/^7: a quoted field is not closed/),
      expect.stringMatching(/^11: a quoted field is not closed/),
    ]);
  });

  test.each([...'\t,;'])('is one whose quote a later row seems to close, with %j between fields', async (between) => {
    const rows = ['k,what,n', 'a,"Big sale,1', 'b,cup,2', 'c,pan 9",3', 'd,"two\nlines, one field",4'];
    const { events, faults } = await read(rows.join('\n').replace(/,(?! )/g, between));
    expect(events.map(({ what }) => what)).toEqual(['cup', 'pan 9"', 'two\nlines, one field']);
    expect(faults).toEqual([expect.stringMatching(/^2: a quoted field is not closed/)]);
  });

  test('is not one whose note has as many commas as a row', async () => {
    const { events } = await read('n,who,note\n1,Ann,"Buy\neggs, milk, tea"\n2,Bob,\n');
    expect(events.map(({ note }) => note)).toEqual(['Buy\neggs, milk, tea', '']);
  });

  test('is one whose stray comma pushes an empty last field out', async () => {
    expect((await read('k,n,note\na,1,\nb,2,5,\nc,3,\n')).faults).toEqual([
      '3: it has 4 fields where the header has 3',
    ]);
  });

  test('is a row of units', async () => {
    expect((await read('k,n,price\n,pcs,GBP\na,1,2\nb,3,4\n')).faults).toEqual([
      expect.stringMatching(/^2: it has words/),
    ]);
  });
});

describe('the encoding', () => {
  const latin = (text) => Buffer.from(text, 'latin1');

  test('may first show in the last row', async () => {
    const { events, notes } = await read(latin(`k,n\n${'a long name,1\n'.repeat(5000)}caf\xe9 \x80,2\n`));
    expect(events.at(-1).k).toBe('café €');
    expect(notes.match(/Windows-1252/g)).toHaveLength(1);
  });

  test('of a damaged UTF-8 row is not guessed', async () => {
    expect((await read(latin('k,n\ncaf\xc3\xa9,1\ncaf\xc3,2\n'))).faults).toEqual([
      expect.stringMatching(/^3: .*--encoding/),
    ]);
  });

  test('is not changed by a NUL in a text', async () => {
    expect((await read('k,n\nZoë Roy\0,1\n')).events).toEqual([{ k: 'Zoë Roy\0', n: '1' }]);
  });

  test('of another script is shown as it was read, and can be given', async () => {
    const bytes = iconv.encode('k,n\nМосква,1\n', 'windows-1251');
    expect((await read(bytes)).notes).toMatch(/Windows-1252, as in "Ìîñêâà,1".*--encoding/);
    expect((await read(bytes, { encoding: 'windows-1251' })).events[0].k).toBe('Москва');
  });

  test.each(['Hélène', '5 m³', '£ sign', 'Þórshöfn', 'Ação', '“it’s”'])('of %s is Western', async (word) => {
    expect((await read(iconv.encode(`k,n\n${word},1\n`, 'windows-1252'))).events).toEqual([{ k: word, n: '1' }]);
  });

  test('of a workbook, or of gzip that is cut short, is refused', async () => {
    await expect(read('PK\x03\x04rest')).rejects.toThrow('Save it as CSV');
    await expect(read(gzipSync(CLEAN).subarray(0, 60))).rejects.toThrow('damaged or cut off');
  });
});

test('any text in quotes comes back as it went in, on the line that it started on', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'a,;"\t\n \'|é😀'), maxLength: 8 });
  const tables = fc.array(fc.tuple(text, text), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(
    tables,
    fc.constantFrom(...',;\t'),
    fc.integer({ min: 1, max: 9 }),
    async (rows, between, chunk) => {
      const written = rows.map((row, at) =>
        [at + 10, ...row.map((field) => `"${field.replaceAll('"', '""')}"`)].join(between),
      );
      const { events, lines } = await read(`${['n', 'a', 'b'].join(between)}\n${written.join('\n')}`, { chunk });
      expect(events).toEqual(rows.map(([a, b], at) => ({ n: String(at + 10), a, b })));
      expect(lines).toEqual(rows.map((_, at) => ['', ...written.slice(0, at), ''].join('\n').split('\n').length));
    },
  );
  await fc.assert(property, { seed: 8, numRuns: 200 });
});
