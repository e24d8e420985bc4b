import { camelCase, capitalCase, constantCase, kebabCase, snakeCase } from 'change-case';
import fc from 'fast-check';
import { LISTINGS, manySales, SALES, useImporter } from './support/import.js';
import { useServers } from './support/servers.js';

const importer = useImporter(useServers());
const { load, refusal, rows } = importer;

const sold = (time) => `${SALES}\na,mug,1,"${time}"`;
const listed = (price, stock) => `${LISTINGS}\na,kiln,ceramics,A,"${price}","${stock}"`;
const PARIS = { timezone: 'Europe/Paris' };

describe('any form of a file', () => {
  const BREAK = /\r\n|\n|\r/g;
  const units = ['a', 'é', '€', '🫖', '\uFFFD', ' ', ',', ';', '\t', '|', '"', '\\', '\n', '\r\n'];
  const text = fc.string({ unit: fc.constantFrom(...units), maxLength: 8 }).map((s) => `"${s}.`);
  const sellers = fc.uniqueArray(
    fc.record({
      id: fc.stringMatching(/^[0-9][0-9A-Z_-]{0,4}$/),
      name: fc.oneof(text, fc.constantFrom('Plain', "O'Neil", '007')),
      bio: fc.option(text),
    }),
    { minLength: 1, maxLength: 5, selector: ({ id }) => id },
  );
  const forms = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t', '|'),
    newline: fc.constantFrom('\n', '\r\n', '\r'),
    above: fc.subarray(['sep=;', 'Sellers, by name; "all", 2025', '', 'An odd " quote']),
    order: fc.shuffledSubarray(['id', 'name', 'bio', 'joinedOn'], { minLength: 4 }),
    style: fc.constantFrom(camelCase, capitalCase, constantCase),
    padding: fc.constantFrom('', ' ', '   '),
    nothing: fc.constantFrom('', 'NULL', '\\N'),
    encoding: fc.constantFrom('plain', 'utf-8', 'utf-16le', 'utf-16be'),
    chunkBytes: fc.constantFrom(7, 100_000),
    quoteAll: fc.boolean(),
    trailing: fc.boolean(),
    blankRows: fc.boolean(),
    finalNewline: fc.boolean(),
  });

  function write(records, form) {
    const cell = (value) =>
      form.quoteAll || /["\r\n,;\t|]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value;
    const row = (values) =>
      values.map((value) => form.padding + cell(value) + form.padding).join(form.delimiter) +
      (form.trailing ? form.delimiter : '');
    const lines = records.flatMap((record) => [
      ...(form.blankRows ? ['', form.delimiter.repeat(3)] : []),
      row(form.order.map((field) => record[field] ?? form.nothing)),
    ]);
    const header = row(form.order.map((field) => form.style(field)));
    return [...form.above, header, ...lines].join(form.newline);
  }

  function* save(content, { encoding, chunkBytes, finalNewline, newline }) {
    const whole = `${encoding === 'plain' ? '' : '\uFEFF'}${content}${finalNewline ? newline : ''}`;
    const bytes = Buffer.from(whole, encoding.startsWith('utf-16') ? 'utf16le' : 'utf8');
    if (encoding === 'utf-16be') bytes.swap16();
    for (let at = 0; at < bytes.length; at += chunkBytes) yield bytes.subarray(at, at + chunkBytes);
  }

  it('gives the same rows', async () => {
    const property = fc.asyncProperty(sellers, forms, async (records, form) => {
      await importer.database.query("DELETE FROM sellers WHERE id <> 'kiln'");
      await load('sellers', save(write(records, form), form));
      const asRead = (text) => (form.newline === '\r\n' ? text?.replaceAll('\r\n', '\n') : text);
      const expected = records
        .map(({ id, name, bio }) => ({ id, name: asRead(name), bio: asRead(bio) ?? null }))
        .toSorted((a, b) => (a.id < b.id ? -1 : 1));
      expect((await rows('sellers')).slice(0, -1)).toEqual(expected);
    });
    await fc.assert(property, { seed: 7, numRuns: 120 });
  });

  it("names a fault by the file's own line", async () => {
    const property = fc.asyncProperty(sellers, forms, async (records, form) => {
      const content = write([...records, { id: 'bad\x7f', name: 'Last' }], form);
      const line = content.split(BREAK).length;
      expect(await refusal('sellers', save(content, form))).toMatch(`line ${line}, column`);
    });
    await fc.assert(property, { seed: 7, numRuns: 60 });
  });
});

describe('reads', () => {
  it.each([camelCase, capitalCase, constantCase, kebabCase, snakeCase])(
    'a header in %p',
    async (style) => {
      const header = SALES.split(',').map((name) => style(name));
      expect(await load('sales', `${header.join()}\n${manySales(1)}`)).toBe(1);
    },
  );

  it.each([
    ['2025-01-31 09:30:00.123+00', {}, '2025-01-31T09:30:00.123Z'],
    ['2025-01-31 09:30:00+05:30', PARIS, '2025-01-31T04:00:00.000Z'],
    ['2025-01-31 09:30:00 -0800', {}, '2025-01-31T17:30:00.000Z'],
    ['2025-01-31 09:30:00 UTC', PARIS, '2025-01-31T09:30:00.000Z'],
    ['2025/7/1 9:30', PARIS, '2025-07-01T07:30:00.000Z'],
    ['2025-01-31 12:05 AM', { timezone: 'UTC' }, '2025-01-31T00:05:00.000Z'],
    ['2025-01-31 1:05:00 pm', { timezone: '+05:30' }, '2025-01-31T07:35:00.000Z'],
    ['2025-01-31', PARIS, '2025-01-30T23:00:00.000Z'],
    ['2025-03-30 01:59:59', PARIS, '2025-03-30T00:59:59.000Z'],
    ['1/31/2026 9:30', PARIS, '2026-01-31T08:30:00.000Z'],
    ['5/5/2026', { timezone: 'UTC' }, '2026-05-05T00:00:00.000Z'],
    ['01.02.26 9:30Z', { dateOrder: 'dmy' }, '2026-02-01T09:30:00.000Z'],
    ['1/2/2026, 9:30 PM', { ...PARIS, dateOrder: 'mdy' }, '2026-01-02T20:30:00.000Z'],
    ['Jan 31, 2026 9:30', PARIS, '2026-01-31T08:30:00.000Z'],
    ['1799020000', {}, '2027-01-03T23:46:40.000Z'],
    ['1799020000123', PARIS, '2027-01-03T23:46:40.123Z'],
    ['2025-10-26 02:30', { ...PARIS, repeatedHour: 'first' }, '2025-10-26T00:30:00.000Z'],
    ['2025-10-26 02:30', { ...PARIS, repeatedHour: 'second' }, '2025-10-26T01:30:00.000Z'],
    ['2025-03-30 03:00:00', PARIS, '2025-03-30T01:00:00.000Z'],
  ])('the time %s with %j', async (time, options, instant) => {
    await load('sales', sold(time), options);
    expect((await rows('sales'))[0].sold_at.toISOString()).toBe(instant);
  });

  it.each([
    ['12.0', 12],
    ['12,00', 12],
    ['\u00A07 ', 7],
    ['1 234', 1234],
    ['1\u202F234', 1234],
    ['1,234,567', 1_234_567],
  ])('the count %s', async (cell, stock) => {
    await load('listings', listed(1, cell));
    expect((await rows('listings'))[0]).toMatchObject({ id: 'a', stock });
  });

  it('flags', async () => {
    const flags = ['t', 'TRUE', '1', 'yes', 'f', 'False', '0', 'no'];
    const lines = flags.map((flag, at) => `${at},Name,${flag}`);
    await load('categories', ['slug,name,trending', ...lines].join('\n'));
    const read = (await rows('categories')).slice(0, -1).map(({ trending }) => trending);
    expect(read).toEqual([true, true, true, true, false, false, false, false]);
  });

  it('a missing column as left out, and an empty cell as null', async () => {
    await load('sellers', 'id,name\nkiln,Renamed');
    expect(await rows('sellers')).toEqual([{ id: 'kiln', name: 'Renamed', bio: 'Stoneware' }]);
    await load('sellers', 'id,name,bio\nkiln,Renamed,');
    expect(await rows('sellers')).toMatchObject([{ bio: null }]);
  });

  it('joined exports and an underlined header, but not a second header in another order', async () => {
    expect(await load('sellers', 'id,name\n--,----\na,Ann\nID,Name\nb,Bob')).toBe(2);
    expect(await refusal('sellers', 'id,name\na,Ann\nname,id\nBob,b')).toMatch('second header');
  });

  it('no UTF-8 text as another encoding', async () => {
    const options = { encoding: 'windows-1252' };
    expect(await refusal('sellers', 'id,name\na,Métier', options)).toMatch('Leave out --encoding');
  });

  it('a named encoding', async () => {
    const file = Buffer.from('id,name\nkiln,Caf\xE9 \x80', 'latin1');
    await load('sellers', file, { encoding: 'windows-1252' });
    expect(await rows('sellers')).toMatchObject([{ name: 'Café €' }]);
  });

  it('joined files, and names unknown columns once', async () => {
    const header = 'id,city,name,city';
    expect(await load('sellers', `${header}\n007,,A,\n${header}\n7,,B,`)).toBe(2);
    expect((await rows('sellers')).map(({ id }) => id)).toEqual(['007', '7', 'kiln']);
    expect(importer.notes).toEqual(['Ignoring the columns "city".']);
  });

  it('a header alone', async () => {
    expect(await load('sales', `${SALES}\n`)).toBe(0);
  });
});

describe('refuses', () => {
  it.each([
    ['2025-01-31 09:30:00', {}, /line 2, column "sold_at": .* has no offset.*--timezone/],
    ['2025-01-31', {}, /--timezone/],
    ['01/02/2025 09:30', PARIS, /day-first or month-first/],
    ['45688.4', PARIS, /must be a time/],
    ['2025013109', PARIS, /must be a time/],
    ['25-01-31', PARIS, /short year/],
    ['1/31/2025', { ...PARIS, dateOrder: 'dmy' }, /no date under --date-order dmy/],
    ['2025-02-30 09:30', PARIS, /no date and time/],
    ['2025-02-30 09:30Z', {}, /must be an RFC 3339 time/],
    ['2025-03-30 02:30:00', PARIS, /never came in Europe\/Paris/],
    ['2025-10-26 02:30:00', PARIS, /came twice.*\+02:00 or \+01:00.*--repeated-hour second$/m],
    ['2025-01-31', { timezone: 'BST' }, /--timezone BST is unknown/],
    ['2025-01-31', { timezone: 'Europe/Pariss' }, /is unknown/],
    ['2025-01-31', { encoding: 'ansi' }, /--encoding ansi is unknown/],
  ])('the time %s with %j', async (time, options, message) => {
    expect(await refusal('sales', sold(time), options)).toMatch(message);
  });

  it.each([
    ['24.00', '1', /"24.00" has decimals.*--map price=price_cents$/m],
    ['24,5', '1', /has decimals/],
    ['1,234', '1', /thousands or decimals/],
    ['1', '1.000', /"stock": "1.000" could be thousands or decimals/],
    ['2.4E+03', '1', /may have been rounded/],
    ['$24', 'n/a', /"\$24" must be a whole.*\n.*"n\/a" must be a whole/],
    ['1', '1.5', /must be a whole number/],
    ['1', '-2', /--translate stock=negative:0$/m],
    ['1', '', /--default stock=1, or stock=0 if/],
    ['1', '0x10', /must be a whole number/],
    ['9007199254740993', '1', /must be a whole number/],
    ['NULL', '', /"NULL" is no value.*\n.*"" is no value/],
  ])('the price %s with the stock %s', async (price, stock, message) => {
    expect(await refusal('listings', listed(price, stock))).toMatch(message);
  });

  it.each([
    ['an empty file', '\uFEFF\n', /It is empty/],
    ['a file without a header', 'a,A\nb,B', /lacks id, name.*\n.*needs a header/],
    ['a missing column', 'Title\nid;shop\na;A', /line 2: the header lacks name.*"shop"/],
    [
      'a repeated column',
      'id,name,Name\na,A,B',
      /columns 2 and 3 both name name.*--map name=name$/,
    ],
    ['a rounded id', 'id,name\n1.2E+15,A', /a spreadsheet has rounded/],
    ['a total row', 'id,name\na,A\nTotal,', /line 3, column "name": "" is no value/],
    ['a short row', 'id,name,bio\na,A', /line 2: has 2 cells, but the header has 3/],
    ['an unquoted comma', 'id,name,\na,Kiln, Inc', /line 2: has 3 cells.*needs quotes/],
    ['one that moves an empty cell', 'id,name,bio\na,A,\nb,Kiln, Inc,', /line 3: has 4 cells/],
    ['an open quote', 'id,name\na,A\nb,"B\nc,C\n', /line 3, column "name": .*never closed/],
    ['two stray quotes', 'id,name\na,"A\nb,"B"\n', /line 2, column "name": .*not closed/],
    ['a quote after a closing one', 'id,name\na,"A" "\nb,B"', /line 2, column "name"/],
    ['a NUL', 'id,name\na,A\0', /line 2, column "name": .*NUL/],
    ['Latin-1', Buffer.from('id,name\na,A\nb,é\n', 'latin1'), /line 3: is not UTF-8.*--encoding/],
    ['unmarked UTF-16', Buffer.from('id,name\na,A', 'utf16le'), /--encoding utf-16le/],
    ['JSON Lines', '{"id":"a","name":"A"}\n', /This is JSON/],
    ['a workbook', zipStartingWith('xl/workbook.xml'), /\.(xlsx format|zip archive)/],
  ])('%s', async (_, file, message) => {
    expect(await refusal('sellers', file)).toMatch(message);
  });

  it('a wrong byte far into a file, by its line', async () => {
    const file = [`${SALES}\n${manySales(3000)}`, 'x,mug,1,2025-01-31T09:30:00Z\r', '\n\xE9,'];
    const chunks = file.map((text) => Buffer.from(text, 'latin1'));
    expect(await refusal('sales', chunks)).toMatch(/\n {2}line 3003: is not UTF-8/);
  });

  it.each([
    ['an open quote', 'a,"', 'text\n', /line 2: starts a row of over a million/],
    ['a line of delimiters', 'a', ',', /line 2: starts a row of over a million/],
    ['bad rows', '', 'bad\x7f,A\n', /line 21, .*\n {2}There may be more/],
  ])('%s without reading to the end', async (_, start, repeated, message) => {
    function* endless() {
      yield Buffer.from(`id,name\n${start}`);
      for (;;) yield Buffer.from(repeated.repeat(20_000));
    }
    expect(await refusal('sellers', endless())).toMatch(message);
  });
});

/** The local header of a ZIP file's first entry. */
function zipStartingWith(name) {
  const header = Buffer.alloc(30);
  header.write('PK\x03\x04');
  header.writeUInt16LE(name.length, 26);
  return Buffer.concat([header, Buffer.from(name)]);
}
