// What billing systems, databases and spreadsheets put in their exports.
import { describe, expect, test } from 'vitest';
import { read } from './read.ts';

const using = (roles) => ({ declared: [], mentioned: Object.values(roles).flat(), ...roles });
const table = (fields) => `n;v\n${fields.map((field) => `1.5;${field}\n`).join('')}`;
const column = async (fields, options = {}) => (await read(table(fields), options)).events.map(({ v }) => v);

describe('an amount', () => {
  test.each([
    [
      ['(7.25)', '(1,200.50)', '( 3 )', '4'],
      ['-7.25', '-1200.50', '-3', '4'],
    ],
    [
      ['7.25-', '– 2.5', "'-8.5", "'+1"],
      ['-7.25', '-2.5', '-8.5', '+1'],
    ],
    [
      ['$7.25', '-$2', '$-3', '($4.50)', '$ (5.00)', '" $ -   "', '6'],
      ['7.25', '-2', '-3', '-4.50', '-5.00', '0', '6'],
    ],
    [
      ['1.200,50 €', '-3,5\u00a0€', '(2,5 €)', '€4'],
      ['1200.50', '-3.5', '-2.5', '4'],
    ],
    [
      ['USD 7.25', '-2.5 USD'],
      ['7.25', '-2.5'],
    ],
    [
      ['R$ 7,25', 'R$ -1,5'],
      ['7.25', '-1.5'],
    ],
    [
      ['7.25', '3', '5', '9', '2.5 CR', '10%', '#REF!'],
      ['7.25', '3', '5', '9', '2.5 CR', '10%', '#REF!'],
    ],
  ])('written %j is %j', async (fields, numbers) => expect(await column(fields)).toEqual(numbers));

  test('in two currencies stops the command', async () => {
    await expect(column(['$5', '$6', '€7'])).rejects.toThrow(/line 4: "€7" .* another currency than "\$5" on line 2/);
  });

  test('such as 1.234 € stops the command, whatever parts the fields', async () => {
    await expect(read('k,n\na,1.234 €\nb,12 €\n')).rejects.toThrow(/line 2: .* could be 1.234 or 1234/);
  });

  test('that is a key is not robbed of its point', async () => {
    const reading = read('v;n\n1.100;2,5\n1100;1\n', { names: using({ keys: ['v'] }) });
    await expect(reading).rejects.toThrow(/line 2: .* could be the key 1100, or text of its own/);
  });

  test('that is a key stays as written', async () => {
    expect(await column(['$5', '(10)'], { names: using({ keys: ['v'] }) })).toEqual(['$5', '(10)']);
  });
});

describe('a word for no value', () => {
  test.each([
    [
      ['ann', 'NULL', 'null', '\\N', '(null)', '"NULL"', 'NA', 'None', 'Null', 'Nat'],
      {},
      ['ann', '', '', '', '', 'NULL', 'NA', 'None', 'Null', 'Nat'],
    ],
    [['"ann"', 'NA', '"NA"', 'nan'], {}, ['ann', '', 'NA', '']],
    [['2.5', 'N/A', 'NaN', '-', '"NULL"'], {}, ['2.5', '', '', '', '']],
    [['e1', 'None', '"NULL"', 'n/a'], { names: using({ ids: ['v'] }) }, ['e1', '', '', '']],
    [['ann', 'None', 'unknown'], { null: ['unknown', 'None'] }, ['ann', '', '']],
    [['ann', 'NULL'], { text: ['v'] }, ['ann', 'NULL']],
  ])('in %j with %j gives %j', async (fields, options, values) =>
    expect(await column(fields, options)).toEqual(values),
  );

  test('is found behind fields with quotes and delimiters in them', async () => {
    const { events } = await read('a,b,c,d\n"x"",""y" ,NULL,"NULL", z \n');
    expect(events).toEqual([{ a: 'x","y', b: '', c: 'NULL', d: 'z' }]);
  });

  test('is never dropped or kept in silence', async () => {
    const { notes } = await read(table(['ann', 'NULL', 'None']));
    expect(notes).toMatch(/line 3: "NULL" .* an empty field.*\n.*line 4: "None" .* kept as text.*--null=None/);
  });
});

describe('a key', () => {
  test.each([
    [{ ids: ['v'] }, ['41', '4.11111E+15'], /line 3: .* a spreadsheet has rounded/],
    [{ keys: ['v'] }, ['9,87654E+11'], /line 2: .* a spreadsheet has rounded/],
    [{ mentioned: ['v'] }, ['1E+17'], /a spreadsheet has rounded/],
    [{ keys: ['v'] }, ['40', '40.0'], /line 3: "40.0" .* could be the key 40.*--number v, or --text v/],
    [{ ids: ['v'] }, ['40.0', '41.0'], /line 2: "40.0"/],
  ])('read as %j and written %j stops the command', async (roles, fields, message) => {
    await expect(column(fields, { names: using(roles) })).rejects.toThrow(message);
  });

  test.each([
    [{ amounts: ['v'] }, {}, ['4.11111E+15', '40', '40.0'], ['4.11111E+15', '40', '40.0']],
    [{ keys: ['v'] }, {}, ['1.0', '1.10'], ['1.0', '1.10']],
    [{ keys: ['v'] }, { number: ['V'] }, ['40', '40.00'], ['40', '40']],
  ])('read as %j with %j goes on', async (roles, flags, fields, values) => {
    expect(await column(fields, { names: using(roles), ...flags })).toEqual(values);
  });
});

describe('rows of totals', () => {
  const linesOf = async (rows, totals?) => (await read(`who,what,n\n${rows.replaceAll('/', '\n')}`, { totals })).lines;

  test.each([
    ['x,a,1/x,b,5/x Total,,6/y,a,2/y Total,,2/Grand Total,,8', 4, [2, 3, 5]],
    ['x,a,1/x,b,5/x,Subtotal,6/y,a,2/y,Subtotal,2', 4, [2, 3, 5]],
    ['Total x,all,6/x,a,1/x,b,5/Total y,all,2/y,a,2', 2, [3, 4, 6]],
    ['TOTAL DUE,USD,$8.00/x,a,$9.00/y,a,($1.00)', 2, [3, 4]],
    ['x,a,1/y,b,5/,,6', 4, [2, 3]],
    ['x,a,1/x,b,5/x,,6/y,a,2/y,,2/z,a,3/z,b,4/z,,7/,,15', 4, [2, 3, 5, 7, 8]],
    ['x,a,1/x,b,5/x,NULL,6/y,a,2/y,b,-2/y,NULL,0/NULL,NULL,6', 4, [2, 3, 5, 6]],
    ['x,,6/x,a,1/x,b,5/y,,2/y,a,2', 2, [3, 4, 6]],
    ['x,NULL,6/x,a,1/x,b,5/y,NULL,0/y,a,2/y,b,-2/z,NULL,6/z,a,6', 2, [3, 4, 6, 7, 9]],
    [',,9/x,,6/x,a,1/x,b,5/y,,3/y,a,3', 2, [4, 5, 7]],
    ['x,USD,1/,USD,2/y,USD,9/,USD,12', 5, [2, 3, 4]],
    ['x,a,10/y,b,20/,,30/VAT,b,6', 4, [2, 3, 5]],
    [',USD,8/x,USD,3/y,USD,5', 2, [3, 4]],
    ['x,a,10/y,b,20/z,b,5/Balance due,USD,35', 5, [2, 3, 4]],
    ['1,x,10/2,y,25/3,Total,7', 4, [2, 3]],
    ['x,a,10/y,b,25/Total,,7', 4, [2, 3]],
    ['x,a,1/y,b,5/Summe,EUR,6/z,a,2/z,b,7/Summe,EUR,9', 4, [2, 3, 5, 6]],
  ])('in %s stop the command, until a flag says what they are', async (rows, line, events) => {
    await expect(linesOf(rows)).rejects.toThrow(new RegExp(`line ${line}: .* a total .*--totals skip`));
    expect(await linesOf(rows, 'skip')).toEqual(events);
    expect(await linesOf(rows, 'count')).toHaveLength(rows.split('/').length);
  });

  test.each([
    ['x,a,"1.000,5"/y,b,2/Total,all,"1.002,5"', [2, 3]],
    ['x,a,1/Total Wine,a,30/,,4/y,b,2/Total,all,37', [2, 3, 4, 5]],
    ['x,a,1.5/y,b,2/Total,c,7', [2, 3, 4]],
    ['x,a,1/y,b,2/z,,3/x,a,9/y,b,4', [2, 3, 4, 5, 6]],
    ['x,,3/x,a,1/x,b,2/y,,7/y,a,5/y,b,9', [2, 3, 4, 5, 6, 7]],
    ['x,,1/x,a,1/y,,1/y,a,1/z,a,5/z,,5/z,b,8', [2, 3, 4, 5, 6, 7, 8]],
    ['x,a,1/x,a,1/Total Wine,a,2/y,b,4/Total Wine,a,9/Total Wine,b,3', [2, 3, 4, 5, 6, 7]],
    ['x,a,1/y,b,2/x,requests_total,3/TotalEnergies,a,6', [2, 3, 4, 5]],
  ])('need no flag in %s', async (rows, events) => expect(await linesOf(rows)).toEqual(events));

  test.each(['Grand Total', 'Total'])(
    'that only a %s gives away stop the command, even to be skipped',
    async (label) => {
      const pivot = `Acme,a,30/x,a,10/y,a,20/Beta,a,3/x,a,1/y,a,2/${label},a,33`;
      await expect(linesOf(pivot, 'skip')).rejects.toThrow(/line 8: the other rows add up to 2 times/);
    },
  );

  test('that do not add up are pointed out', async () => {
    expect((await read('who,n\nx,1\nx,5\nTotal,9\n')).notes).toContain('line 4: "Total" is no sum of other rows');
  });

  test('that do not add up are bad rows, where others are skipped', async () => {
    const { faults } = await read('who,n\nx,1\nx,5\nx Total,6\ny,2\ny,2\ny Total,5\n', { totals: 'skip' });
    expect(faults).toEqual([expect.stringMatching(/^7: it is named like a total/)]);
  });
});
