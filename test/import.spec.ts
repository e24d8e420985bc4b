import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { split } from 'shlex';
import { waitUntil } from '#local-stack';
import { startApp } from './support/app.js';
import { catalog } from './support/command.js';
import { LISTINGS, manySales, SALES, useImporter } from './support/import.js';
import { blocked, hold } from './support/locks.js';
import { useServers } from './support/servers.js';

const servers = useServers();
const importer = useImporter(servers);
const { load, refusal, rows } = importer;

const TIME = '2025-01-31T09:30:00Z';
const sample = (name) => fileURLToPath(new URL(`../samples/${name}`, import.meta.url));

describe('all or nothing', () => {
  it('lists faults of every kind in the order of the file', async () => {
    const file = [
      `Id,Listing Id,Quantity,Sold At\nx,vase,1,${TIME}\n${manySales(3000)}y,mug,0,${TIME}\n`,
      `s-0,mug,1,${TIME}\n`,
    ].map((text) => Buffer.from(text));
    expect((await refusal('sales', file)).split('\n  ')).toEqual([
      'The file was refused, and nothing was changed.',
      'line 2, column "Listing Id": "vase" is not among the listings. Import those first',
      'line 3003, column "Quantity": "0" must be a whole number from 1 to 2147483647',
      'line 3004, column "Id": "s-0" repeats that of line 3. If they are lines of one order, use --map \'id=Id+Listing Id\'',
      'To import the good rows and set the others aside, add --rejects sales-rejects.csv',
    ]);
    expect([await rows('sales'), await rows('cache_outbox')]).toEqual([[], []]);
  });

  it('only checks in a dry run', async () => {
    const dryRun = { dryRun: true };
    expect(await load('sales', `${SALES}\n${manySales(2)}`, dryRun)).toBe(2);
    expect(await refusal('sales', `${SALES}\nx,vase,1,${TIME}`, dryRun)).toMatch(/"vase"/);
    expect([await rows('sales'), await rows('cache_outbox')]).toEqual([[], []]);
  });

  it('rewrites nothing when it runs again', async () => {
    const versions = () => importer.database.query('SELECT DISTINCT xmin::text FROM sales');
    await load('sales', `${SALES}\n${manySales(3)}`);
    const first = await versions();
    await load('sales', `${SALES}\n${manySales(3)}`);
    expect(await versions()).toEqual(first);
  });

  it('takes back earlier batches when a reference is deleted after the check', async () => {
    await load('listings', `${LISTINGS}\nvase,kiln,ceramics,Vase,1,1`);
    const commit = await hold(importer.database, "DELETE FROM listings WHERE id = 'vase'");
    const outcome = refusal('sales', `${SALES}\nz,vase,1,${TIME}\n${manySales(12_000)}`);
    await blocked(importer.database, 1);
    await commit();
    expect(await outcome).toMatch(/line 2, column "listing_id": refers to "vase"/);
    expect(await rows('sales')).toEqual([]);
  });
});

describe('beside other writers', () => {
  it('locks rows in key order, whatever the order of the file', async () => {
    await load('sales', `${SALES}\na,mug,1,${TIME}\nz,mug,1,${TIME}`);
    const file = `${SALES}\nz,mug,2,${TIME}\n${manySales(12_000)}a,mug,2,${TIME}`;
    let importing: Promise<number> | undefined;
    await importer.database.transaction(async (tx) => {
      await tx.query("UPDATE sales SET quantity = 3 WHERE id = 'a'");
      importing = load('sales', file);
      await blocked(importer.database, 1);
      await tx.query("SELECT FROM sales WHERE id = 'z' FOR UPDATE NOWAIT");
    });
    expect(await importing).toBe(12_002);
  });

  it("outlasts the database's own timeouts", async () => {
    const name = new URL(importer.url).pathname.slice(1);
    await importer.database.query(`ALTER DATABASE ${name} SET statement_timeout = 100`);
    const commit = await hold(importer.database, 'LOCK sellers IN SHARE MODE');
    const child = catalog(['import', 'sellers', sample('sellers.csv')], {
      DATABASE_URL: importer.url,
    });
    const waiting = `SELECT FROM pg_stat_activity
                     WHERE wait_event_type = 'Lock' AND now() - query_start > '300 ms'`;
    await waitUntil(async () => (await importer.database.query(waiting)).length > 0, 'a long wait');
    await commit();
    await importer.database.query(`ALTER DATABASE ${name} RESET statement_timeout`);
    expect((await child).stdout).toMatch(/^Imported 3 rows into sellers/);
  });
});

describe('the command', () => {
  it('takes the samples to a ranking, and a new price to a running pod', async () => {
    const app = await startApp(servers);
    const env = { DATABASE_URL: app.settings.databaseUrl };
    async function pipe(table, input) {
      const child = catalog(['import', table, '-'], env);
      child.stdin.end(input);
      expect(await child).toMatchObject({ exitCode: 0, stderr: '' });
    }
    const ranked = async () => (await app.http.get('/trending')).body.categories;
    const price = async () => (await app.http.get('/listings/mug-1')).body.priceCents;
    const recent = async (table) =>
      (await execa(process.execPath, [sample('recent.js'), sample(`${table}.csv`)])).stdout;

    for (const table of ['categories', 'sellers', 'listings', 'reviews']) {
      await pipe(table, await recent(table));
    }
    expect([await ranked(), await price()]).toEqual([[], 2400]);
    await pipe('sales', await recent('sales'));
    await waitUntil(async () => (await ranked()).length > 0, 'the ranking');
    expect(await ranked()).toMatchObject([
      { slug: 'ceramics', salesCount: 4, previousSalesCount: 1, averageRating: 5 },
      { slug: 'prints' },
      { slug: 'textiles' },
    ]);

    await pipe('listings', `${LISTINGS}\nmug-1,kiln-works,ceramics,Mug,1900,1`);
    await waitUntil(async () => (await price()) === 1900, 'the new price');
  });

  it("follows the guide's shop export", async () => {
    await load('sellers', 'id,name\nkiln-works,Kiln Works');
    const guide = await readFile(sample('../docs/your-data.md'), 'utf8');
    const commands = guide.replaceAll('\\\n', '').match(/(?<=^npx catalog ).*samples\/shop-.*/gm);
    let output = '';
    for (const command of commands!) {
      const args = split(command).map((arg) => arg.replace(/^samples\//, sample('')));
      output = (await catalog(args, { DATABASE_URL: importer.url })).stdout;
    }
    expect(output).toMatch('Records: 5 new, 0 changed, 0 unchanged.\nDropped 2 rows');
    expect((await rows('sales')).at(-1)).toEqual({
      id: '#1005:PLATE/S',
      buyer_id: null,
      listing_id: 'PLATE/S',
      quantity: 2,
      sold_at: new Date('2025-02-02T20:47Z'),
    });
    expect((await rows('listings'))[2]).toMatchObject({
      title: 'Vase 12" tall',
      price_cents: '108900',
      stock: 0,
    });
  });

  it('changes nothing when it is interrupted as it writes', async () => {
    const commit = await hold(importer.database, 'LOCK cache_outbox IN SHARE MODE');
    const child = catalog(['import', 'sales', '-'], { DATABASE_URL: importer.url });
    child.stdin.end(`${SALES}\n${manySales(3)}`);
    await blocked(importer.database, 1);
    child.kill('SIGINT');
    expect(await child).toMatchObject({ exitCode: 130, all: 'Stopped. Nothing was changed.' });
    await commit();
    // This waits for the import's transaction to end.
    await importer.database.query('LOCK sales');
    expect(await rows('sales')).toEqual([]);
  });

  it.each([
    [['orders', '-'], /Allowed choices are categories, sellers/],
    [['sales', '-', '--date-order', 'ymd'], /Allowed choices are dmy, mdy/],
    [['sales', 'missing.csv'], /no such file.*missing\.csv/],
    [['sales', sample('sellers.csv')], /line 1: the header lacks listing_id, quantity, sold_at/],
  ])('refuses %j', async (args, message) => {
    const { exitCode, stderr } = await catalog(['import', ...args], { DATABASE_URL: importer.url });
    expect([exitCode, stderr]).toEqual([1, expect.stringMatching(message)]);
  });

  it('explains itself without any setting', async () => {
    expect((await catalog(['import', '--help'])).stdout).toMatch(/--timezone.*price_cents/s);
  });
});
