import { type PostgresServer, startPostgres } from '#local-stack';
import { Database } from '../database/database.js';
import { migrate } from '../database/migrations.js';
import { TrendingRepository } from '../trending/trending.repository.js';
import { seed } from './seed.js';

const TABLES = ['categories', 'sellers', 'listings', 'sales', 'reviews'];
const TIMEOUT_MS = 30_000;
const TINY = 0.002;

let postgres: PostgresServer;
let database: Database;

beforeAll(async () => {
  postgres = await startPostgres({ settings: { autovacuum: 'off' } });
});
beforeEach(async () => {
  const url = await postgres.createDatabase();
  await migrate(url);
  database = new Database({ url, poolMax: 3 });
});
afterEach(() => database?.close());
afterAll(() => postgres?.stop());

const sql = (text: string) => database.query<any>(text, [], { timeoutMs: TIMEOUT_MS });

async function run(scale = TINY) {
  const lines: string[] = [];
  await seed(database, { scale, log: (line) => lines.push(line) });
  return lines.join('\n');
}

async function count(rows: string): Promise<number> {
  return (await sql(`SELECT count(*)::integer FROM ${rows}`))[0].count;
}

/** Every row of the catalog, as text. */
async function contents(): Promise<string[]> {
  const selects = TABLES.map((table) => `SELECT '${table}' || t::text AS row FROM ${table} t`);
  return (await sql(`${selects.join(' UNION ALL ')} ORDER BY 1`)).map(({ row }) => row);
}

async function letTimePass(interval: string) {
  await sql(`UPDATE sales SET sold_at = sold_at - interval '${interval}'`);
  await sql(`UPDATE reviews SET reviewed_at = reviewed_at - interval '${interval}'`);
}

function rankings() {
  const rank = async (hours: number) => {
    await database.transaction((tx) => new TrendingRepository(tx).pass({ hours }), {
      timeoutMs: TIMEOUT_MS,
    });
    return (await new TrendingRepository(database).lookUp({ hours })).ranking!;
  };
  return Promise.all([24, 168, 720].map(rank));
}

async function addOwnRows() {
  await sql(`INSERT INTO categories VALUES ('mine', 'Mine')`);
  await sql(`INSERT INTO sellers VALUES ('mine', 'Mine')`);
  await sql(`INSERT INTO listings VALUES ('mine', 'mine', 'mine', 'Mine', 100, 1)`);
  await sql(`INSERT INTO sales VALUES ('mine', 'mine', 1, now())`);
}

/** Makes each statement that writes reviews, the last table of a run, first execute `action`. */
async function beforeReviews(action: string) {
  await sql(
    `CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${action}; RETURN NULL; END $$`,
  );
  await sql('CREATE TRIGGER hook BEFORE INSERT ON reviews EXECUTE FUNCTION hook()');
}

it('gives each category and listing one emoji', async () => {
  await run();
  const rows = await sql(
    'SELECT attributes FROM categories UNION ALL SELECT attributes FROM listings',
  );
  const isEmoji = new RegExp('^\\p{RGI_Emoji}$', 'v');
  expect(rows).toHaveLength(400);
  expect(rows.filter(({ attributes }) => !isEmoji.test(attributes.emoji))).toEqual([]);
});

it('fills an empty database with a lively marketplace of the size asked for', async () => {
  expect(await run(0.02)).toContain('listings: 2,000');

  expect(await count('categories')).toBe(200);
  expect(await count('listings')).toBe(2_000);
  expect((await count('sales WHERE sold_at <= now()')) / 20_000).toBeCloseTo(1, 1);
  expect((await count('reviews WHERE reviewed_at <= now()')) / 4_000).toBeCloseTo(1, 1);
  const atHour = (hour: number) =>
    count(`sales WHERE extract(hour FROM sold_at AT TIME ZONE 'UTC') = ${hour}`);
  expect(await atHour(19)).toBeGreaterThan(3 * (await atHour(7)));

  const blocks = await rankings();
  const leaders = blocks.map((block) =>
    block
      .slice(0, 20)
      .map(({ slug }) => slug)
      .join(),
  );
  expect(new Set(leaders).size).toBe(3);
  const growth = blocks[2]!.map((row) => row.salesCount / row.previousSalesCount);
  expect(Math.max(...growth)).toBeGreaterThan(1.5);
  expect(Math.min(...growth)).toBeLessThan(0.75);

  expect(await count(`pg_class WHERE relname = 'sales' AND relallvisible > 0`)).toBe(1);
  expect(await count(`pg_stats WHERE tablename = 'sales'`)).toBe(5);
});

it('writes the same rows every time', async () => {
  // Ids and the span's ends move with the clock, so this compares a stretch from the middle.
  const from = new Date(Date.now() - 30 * 86_400_000).toISOString();
  const sample = async () => [
    await sql('SELECT * FROM listings JOIN sellers ON sellers.id = seller_id ORDER BY listings.id'),
    await sql(
      `SELECT listing_id, quantity, sold_at FROM sales WHERE sold_at > '${from}' ORDER BY 3 LIMIT 500`,
    ),
  ];
  await run();
  const first = await sample();
  await sql(`TRUNCATE ${TABLES.join()}`);
  await run();
  expect(await sample()).toEqual(first);
});

it('writes nothing to a demo that is up to date, whatever the scale', async () => {
  await run();
  // Keeps the demo current should this test run across midnight.
  await sql(
    `INSERT INTO sales SELECT id || 'b', listing_id, 1, sold_at + interval '24 hours' FROM sales`,
  );
  const before = await contents();
  expect(await run(1)).toMatch(/keeps its scale of 0.002[^]*up to date/);
  expect(await contents()).toEqual(before);
});

it('keeps selling for a week when left alone', async () => {
  await run();
  await letTimePass('7 days');
  for (const block of await rankings()) expect(block.length).toBeGreaterThan(5);
});

it.each(['10 days 5 hours', '400 days'])(
  'brings a demo up to date after %s, changing no row',
  async (age) => {
    await run();
    await letTimePass(age);
    expect((await rankings())[0]).toEqual([]);
    await addOwnRows();
    await sql(`UPDATE listings SET price_cents = 1 WHERE id = 'demo-1'`);
    await sql(`UPDATE sales SET sold_at = '2100-01-01Z' WHERE id = 'demo-run1-1'`);
    for (const table of ['sales', 'reviews'])
      await sql(`DELETE FROM ${table} WHERE listing_id = 'demo-2'`);
    await sql(`DELETE FROM listings WHERE id = 'demo-2'`);
    const before = await contents();

    await run();

    const after = new Set(await contents());
    expect(before.filter((row) => !after.has(row))).toEqual([]);
    expect(await count(`sales WHERE listing_id IN ('mine', 'demo-2')`)).toBe(1);
    for (const block of await rankings()) expect(block.length).toBeGreaterThan(5);
    const recent = await count(`sales WHERE sold_at BETWEEN now() - interval '60 days' AND now()`);
    expect(recent / 2_000).toBeCloseTo(1, 0);
  },
);

it.each([
  ['was never a demo', async () => {}],
  ['was once a demo', () => run().then(() => sql(`TRUNCATE ${TABLES.join()}`))],
])("leaves someone's own database untouched if it %s", async (_, prepare) => {
  await prepare();
  await addOwnRows();
  const before = await contents();
  expect(await run()).toContain('left untouched');
  expect(await contents()).toEqual(before);
});

it("does not take a listing for the demo's because of its id", async () => {
  await addOwnRows();
  await sql(`INSERT INTO listings VALUES ('demo-1', 'mine', 'mine', 'Showroom sofa', 100, 1)`);
  expect(await run()).toContain('left untouched');
  expect(await count('sales')).toBe(1);
});

it('writes nothing if it fails part of the way', async () => {
  await beforeReviews(`RAISE 'out of luck'`);
  await expect(run()).rejects.toThrow('out of luck');
  expect(await contents()).toEqual([]);
  expect(await count('demo_marker')).toBe(0);
});

it('seeds once when several runs start together', async () => {
  const logs = await Promise.all([run(), run(), run()]);
  expect(logs.filter((log) => log.includes('Writing the demo catalog'))).toHaveLength(1);
  expect((await count('sales WHERE sold_at <= now()')) / 2_000).toBeCloseTo(1, 0);
});

it('lets others read and write while it catches up', async () => {
  await run();
  await letTimePass('20 days');
  await beforeReviews('PERFORM pg_advisory_xact_lock(1)');

  const [seeding] = await database.transaction(
    async (gate) => {
      await gate.query('SELECT pg_advisory_xact_lock(1)');
      const paused = run();
      while ((await count('pg_locks WHERE NOT granted')) === 0);

      expect((await rankings())[0]).toEqual([]);
      await sql('UPDATE listings SET stock = stock + 1');
      await addOwnRows();
      return [paused];
    },
    { timeoutMs: TIMEOUT_MS },
  );
  expect(await seeding).toContain('ready');
});

it.each([0, -1, 11, NaN])('refuses the scale %d', async (scale) => {
  await expect(run(scale)).rejects.toThrow('above 0 and at most 10');
});
