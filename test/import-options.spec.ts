import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { catalog } from './support/command.js';
import { LISTINGS, manySales, SALES, useImporter } from './support/import.js';
import { useServers } from './support/servers.js';

const importer = useImporter(useServers());
const { load, refusal, rows, run } = importer;

const TIME = '2025-01-31T09:30:00Z';
const column = async (table, name) => (await rows(table)).map((row) => row[name]);

let folder: string;
let rejects: string;
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'import-'));
  rejects = join(folder, 'rejects.csv');
});
afterEach(() => rm(rejects, { force: true }));
afterAll(() => rm(folder, { recursive: true }));

describe('backslashes', () => {
  const file = 'id\tname\tbio\na\t"one"\\ntwo \\\\n\t\\N\nb\treal\\\ttab\treal\\\nbreak\n';

  it('are not guessed at between tabs, even with --rejects', async () => {
    expect(await refusal('sellers', 'id\tname\na\tone\\ntwo', { rejects })).toMatch(
      /line 2, column "name": .*--backslashes escape$/,
    );
  });

  it('are unescaped on request', async () => {
    await load('sellers', file, { backslashes: 'escape' });
    expect((await rows('sellers')).slice(0, 2)).toEqual([
      { id: 'a', name: '"one"\ntwo \\n', bio: null },
      { id: 'b', name: 'real\ttab', bio: 'real\nbreak' },
    ]);
    expect(await refusal('sellers', `${file}c\t\t`, { backslashes: 'escape' })).toMatch('line 5,');
    expect(await refusal('sellers', `${file}c\tC\t\\`, { backslashes: 'escape' })).toMatch(
      'cut off',
    );
  });

  it('leave a CR inside its cell, as MySQL does, unless lines end with one', async () => {
    const options = { backslashes: 'escape', rejects } as const;
    await load('sellers', 'id\tname\na\tone\r\\ntwo\nb\tone\r\\\ntwo\n', options);
    await load('sellers', 'id\tname\rc\tC\r', options);
    expect(await column('sellers', 'name')).toEqual([
      'one\r\ntwo',
      'one\r\ntwo',
      'C',
      'Kiln Works',
    ]);
  });

  it('are text on request, and in any other file', async () => {
    await load('sellers', 'id\tname\na\tC:\\new', { backslashes: 'text' });
    await load('sellers', 'id,name\nb,C:\\new');
    expect(await column('sellers', 'name')).toEqual(['C:\\new', 'C:\\new', 'Kiln Works']);
  });
});

describe('columns', () => {
  it('that are missing come with the options to add', async () => {
    expect(await refusal('categories', 'category,name_en\na,A')).toMatch(
      /lacks slug, name\. It has "category", "name_en"\n.* --map slug=category --map name=name_en$/,
    );
    expect(await refusal('sellers', 'id,Shop $(name)\na,A')).toMatch(
      /--map 'name=Shop \$\(name\)'$/,
    );
  });

  it('are mapped, joined and filled in', async () => {
    const file = `id,No,L'n,A+B,Day,Time\nx,1,23,mug,2025-01-31,09:30Z\nx,12,3,,2025-01-31,10:30Z`;
    await load('sales', file, {
      map: ["id=no+L'n", 'listingId=A+B', 'sold_at=Day+Time'],
      default: ['quantity=2', 'listing_id=mug'],
    });
    expect(await rows('sales')).toMatchObject([
      { id: '12:3', listing_id: 'mug', quantity: 2 },
      { id: '1:23', sold_at: new Date(TIME) },
    ]);
  });

  it('may be one, with a delimiter after it', async () => {
    await load('sellers', 'id;\na;', { map: ['name=id'] });
    expect(await column('sellers', 'id')).toEqual(['a', 'kiln']);
  });

  it('in cents are not taken for a price', async () => {
    const file = 'id,seller_id,category,title,Price (¢),stock\nmug,kiln,ceramics,Mug,100,1';
    expect(await refusal('listings', file)).toMatch(/--map 'price_cents=Price \(¢\)'$/);
    await load('listings', file, { map: ['price_cents=Price (¢)'] });
    expect(await column('listings', 'price_cents')).toEqual(['100']);
  });

  it('can be ignored, though they have the name of a field', async () => {
    const file = `${LISTINGS},Attributes\nmug,kiln,ceramics,Mug,100,1,Colour: red`;
    expect(await refusal('listings', file)).toMatch(/--map attributes=$/m);
    expect(await load('listings', file, { map: ['attributes='] })).toBe(1);
    expect(importer.notes).toContain('Ignoring the columns "Attributes".');
  });

  it('give cents before a price, unless that is mapped', async () => {
    const file = `${LISTINGS},price\nmug,kiln,ceramics,Mug,100,1,19.99`;
    await load('listings', file);
    expect(await column('listings', 'price_cents')).toEqual(['100']);
    await load('listings', file, { map: ['price=price'] });
    expect(await column('listings', 'price_cents')).toEqual(['1999']);
  });

  it.each([
    [{ map: ['qty=id'] }, /"qty" is no field/],
    [{ map: ['id=Order'] }, /lacks "Order" \(for id\)/],
    [{ map: ['quantity=id+quantity'] }, /joins only text and times/],
    [{ default: ['quantity=0'] }, /^--default quantity: "0" must be/],
    [{ map: ['quantity='] }, /lacks "" \(for quantity\)/],
    [{ except: ['id="x'] }, /^--except: .* stray quote/],
    [{ except: ['State=x'] }, /one column named "State"/],
  ])('refuse %j', async (options, message) => {
    expect(await refusal('sales', `${SALES}\n${manySales(1)}`, options)).toMatch(message);
  });
});

describe('filters', () => {
  const states = ['paid', 'Canceled', 'sent', ''];
  const file = [`${SALES},Status`, ...states.map((s, at) => `${at},mug,1,${TIME},${s}`)].join('\n');

  it.each([
    [{ only: ['status=PAID', 'Status=sent'] }, ['0', '2']],
    [{ except: ['Status=canceled,'] }, ['0', '2']],
    [{ only: ['Status=paid,sent'], except: ['id=0'] }, ['2']],
  ])('%j keep %j', async (options, ids) => {
    expect(await run('sales', file, options)).toMatchObject({ dropped: 4 - ids.length });
    const note = expect.stringMatching('no value.*--inherit');
    const notes = 'only' in options ? [note] : [];
    expect([await column('sales', 'id'), importer.notes]).toEqual([ids, notes]);
  });

  it.each([
    [{}, /add --except Status=canceled$/],
    [{ except: ['Status=cancelled'] }, /no row has "cancelled".*"canceled"/],
    [{ except: ['Status=canceled'] }, /kept the rows with no value/],
  ])('%j come with a warning', async (options, note) => {
    await load('sales', file, options);
    expect(importer.notes).toContainEqual(expect.stringMatching(note));
  });

  it('are offered for a return', async () => {
    expect(await refusal('sales', `${SALES}\na,mug,-1,${TIME}`)).toMatch(/--except quantity=-1$/m);
  });
});

describe('--rejects', () => {
  it('takes rows with any fault, and they import once mended', async () => {
    const lines = [`a;mug;1`, `b;vase;1`, `c;mug;0`, `a;mug;2`, `d;mug;1;5`];
    const file = ['No;listing_id;quantity', ...lines].join('\n');
    const options = { map: ['id=No'], default: [`sold_at=${TIME}`] };
    expect(await run('sales', file, { ...options, rejects })).toMatchObject({
      rows: 1,
      rejected: 4,
    });
    const text = await readFile(rejects, 'utf8');
    expect(parse(text, { bom: true, relax_column_count: true })).toEqual([
      ['rejected_line', 'rejected_because', 'No', 'listing_id', 'quantity'],
      ['3', expect.stringMatching('"listing_id": "vase" is not among'), 'b', 'vase', '1'],
      ['4', expect.stringMatching('"quantity": "0" must'), 'c', 'mug', '0'],
      ['5', expect.stringMatching('repeats that of line 2'), 'a', 'mug', '2'],
      ['6', expect.stringMatching('has 4 cells'), 'd', 'mug', '1', '5'],
    ]);
    const mended = text
      .replace(',"vase"', ',mug')
      .replace(',"0"', ',3')
      .replace(',"a"', ',e')
      .replace(',"5"', '');
    await load('sales', mended, options);
    expect(await column('sales', 'quantity')).toEqual([1, 1, 3, 1, 2]);
  });

  it('holds no formula, and gives the same text back', async () => {
    const titles = ['=1+1', '+1', '-1', '@A1', "'=1", 'a;=1', 'a,\n"=1', "'tis"];
    const lines = titles.map(
      (title, at) => `${at},new,ceramics,"${title.replaceAll('"', '""')}",1,1,`,
    );
    await load('listings', [`${LISTINGS},=A1`, ...lines].join('\n'), { rejects });
    const text = await readFile(rejects, 'utf8');
    expect(text).not.toMatch(/[,;\n]"*[-=+@]/);
    await load('sellers', 'id,name\nnew,New');
    await load('listings', text);
    expect(await column('listings', 'title')).toEqual([...titles, 'Mug']);
  });

  it('does not let in a first row that a comma has shifted', async () => {
    const file = 'id,name,bio\na,Kiln, Inc,\nb,B,';
    expect(await refusal('sellers', file, { rejects })).toMatch('line 3: has 3 cells');
  });

  it.each(['3 €', '1.234 €'])(
    'sets no price of %s aside, where it would be the only currency',
    async (price) => {
      const lines = ['$1', price].map((each, at) => `${at},kiln,ceramics,Cup,${each},1`);
      const file = [LISTINGS.replace('price_cents', 'price'), ...lines].join('\n');
      expect(await refusal('listings', file, { rejects })).toMatch(
        `line 3, column "price": "${price}" is not in $`,
      );
      expect(await column('listings', 'id')).toEqual(['mug']);
      expect(existsSync(rejects)).toBe(false);
    },
  );

  it('changes nothing if it cannot be written', async () => {
    const options = { rejects: join(folder, 'missing', 'rejects.csv') };
    expect(await refusal('sales', `${SALES}\n${manySales(1)}bad`, options)).toMatch('ENOENT');
    expect(await rows('sales')).toEqual([]);
  });

  it.each(['named', 'piped'])('never overwrites its input, when that is %s', async (how) => {
    const text = 'id,name\na,A\nb,';
    await writeFile(rejects, text);
    const args = ['import', 'sellers', how === 'named' ? rejects : '-', '--rejects', rejects];
    const command = catalog(args, { DATABASE_URL: importer.url });
    command.stdin.end(text);
    expect(await command).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching('would overwrite'),
    });
    expect(await readFile(rejects, 'utf8')).toBe(text);
    expect(await column('sellers', 'id')).toEqual(['kiln']);
  });

  it('writes no file if no row is refused, so that the same command runs again', async () => {
    await load('sellers', 'id,name\na,A', { rejects });
    expect(existsSync(rejects)).toBe(false);
  });

  it('exits 0 with the count', async () => {
    const input = join(folder, 'sellers.csv');
    await writeFile(input, 'id,name\na,A\nb,');
    const args = ['import', 'sellers', input, '--rejects', rejects];
    expect(await catalog(args, { DATABASE_URL: importer.url })).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching('Rejected 1 row'),
    });
  });
});

describe('--update', () => {
  const update = true;

  it("changes only the file's columns", async () => {
    await load('listings', 'id,price\nmug,19.90', { update });
    expect(await rows('listings')).toMatchObject([
      { title: 'Mug', price_cents: '1990', stock: 12 },
    ]);
    await load('sellers', 'id,bio\nkiln,', { update });
    expect(await rows('sellers')).toEqual([{ id: 'kiln', name: 'Kiln Works', bio: null }]);
  });

  it('creates nothing', async () => {
    const file = 'id,stock\nmug,1\nvase,1';
    expect(await run('listings', file, { update, rejects })).toMatchObject({
      changed: 1,
      rejected: 1,
    });
    expect(await refusal('listings', 'id,qty\nmug,1', { update })).toMatch('no field to update');
  });
});

it.each([true, false])(
  'counts new, changed and unchanged records (dry run: %s)',
  async (dryRun) => {
    const file = (...lines) => ['slug,name,trending,attributes', ...lines].join('\n');
    await load('categories', file('a,A,no,{"x":1}', 'b,B,no,{"x":1}', 'c,C,no,', 'd,D,no,{"x":1}'));
    const next = file('a,A,f,{"x": 1}', 'b,B,,', 'c,C,yes,', 'd,D,no,{"x":2}', 'e,E,,');
    expect(await run('categories', next, { dryRun })).toMatchObject({
      new: 1,
      changed: 2,
      unchanged: 2,
    });
  },
);

describe('gzip', () => {
  const archive = gzipSync(`${SALES}\n${manySales(4000)}`);

  it('is read', async () => {
    expect(await load('sales', [archive.subarray(0, 1), archive.subarray(1)])).toBe(4000);
  });

  it.each([4, 2000])(
    'changes nothing without its last %i bytes, even with --rejects',
    async (lost) => {
      expect(await refusal('sales', archive.subarray(0, -lost), { rejects })).toMatch('cut off');
      expect(await rows('sales')).toEqual([]);
    },
  );
});
