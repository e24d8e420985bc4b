import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import { waitUntil } from '#local-stack';
import { fleetOf, startApp, type TestApp, useApp } from './support/app.js';
import { catalog } from './support/command.js';
import { oneSecondOfReads, outboxDelivered } from './support/fleet.js';
import { blocked, hold } from './support/locks.js';
import { logged } from './support/logs.js';
import { scrape } from './support/metrics.js';
import { countPasses } from './support/passes.js';
import { category } from './support/records.js';
import { connectRedis } from './support/redis.js';
import { useServers, variablesFor } from './support/servers.js';

const servers = useServers();
let redis: Redis;
beforeAll(() => void (redis = connectRedis(servers)));

const CATEGORIES = 120;
const slugs = Array.from({ length: CATEGORIES }, (_, index) => `c${index}`);
const health = async ({ http }: TestApp) => (await http.get('/health/ready')).body.details.trending;
const idsIn = async ({ http }: TestApp, path: string) =>
  (await http.get(path).expect(200)).body.listings.map(({ id }) => id);

/** Resolves once the log has been delivered, and every window is fresh. */
async function settled(app: TestApp) {
  await outboxDelivered(app.database);
  const admin = async () => (await app.admin.get('/admin/cache/trending')).body.entries;
  const isFresh = ({ state, locked }) => state === 'fresh' && !locked;
  await waitUntil(async () => (await admin()).every(isFresh), 'the rankings');
}

/** Each category `cN` gets the listings `N` and `N + 120`, which have sold once. 12,000 more have not. */
async function fill(app: TestApp) {
  await app.database.transaction(async (tx) => {
    await tx.query("INSERT INTO sellers VALUES ('kiln', 'Kiln')");
    await tx.query('INSERT INTO categories SELECT slug, slug FROM unnest($1::text[]) AS slug', [
      slugs,
    ]);
    await tx.query(`INSERT INTO listings SELECT n, 'kiln', 'c' || n % ${CATEGORIES}, 'Item', 100, 1
      FROM generate_series(0, 12239) AS n`);
    await tx.query(`INSERT INTO sales SELECT n, n, 1, now() - interval '10 min'
      FROM generate_series(0, ${2 * CATEGORIES - 1}) AS n`);
  });
  await settled(app);
}

/** Each category's `Cache-Status`, or its status if that is not 200. */
async function crawl({ url }: TestApp) {
  const answers = slugs.map(async (slug) => {
    const response = await fetch(`${url}/trending/${slug}`);
    await response.arrayBuffer();
    return response.ok
      ? /miss|stale|hit(?!.*stale)/.exec(response.headers.get('cache-status')!)![0]
      : response.status;
  });
  return [...new Set(await Promise.all(answers))];
}

describe('with every category warm', () => {
  const app = useApp(servers);
  let folder: string;
  let passes: () => Promise<number>;
  const sql = (statement: string) => app.database.query(statement);
  async function importing(table: string, csv: string, ...options: string[]) {
    await writeFile(join(folder, 'file.csv'), csv);
    const env = { DATABASE_URL: app.settings.databaseUrl };
    const result = await catalog(['import', table, join(folder, 'file.csv'), ...options], env);
    expect(result).toMatchObject({ exitCode: 0 });
  }

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'rankings-'));
    await fill(app);
  });
  afterAll(() => rm(folder, { recursive: true }));
  beforeEach(async () => {
    await settled(app);
    await waitUntil(async () => (await crawl(app)).join() === 'hit', 'every category');
    passes = await countPasses(app.database);
  });

  const backlog = () =>
    app.database.transaction(async (tx) => {
      await tx.query(`INSERT INTO cache_outbox (subject, key)
        SELECT 'listings', n % 9000 FROM generate_series(1, 36000) AS n`);
    });

  it.each<[string, () => Promise<unknown>]>([
    ['an imported price', () => importing('listings', 'id,priceCents\n1,250\n', '--update')],
    ['an unchanged import', () => importing('categories', 'slug,name\nc1,c1\n')],
    ['an imported seller', () => importing('sellers', 'id,name\nkiln,Kiln Works\n')],
    ['12,000 prices by SQL', () => sql('UPDATE listings SET price_cents = price_cents + 1')],
    ['a backlog of 36,000 stock changes', backlog],
    ['unchanged categories by SQL', () => sql('UPDATE categories SET name = name')],
    [
      'an unchanged category by the API',
      () =>
        app.admin
          .post('/categories')
          .send(category({ slug: 'c1', name: 'c1' }))
          .expect(200),
    ],
    ['stock by the API', () => app.admin.patch('/listings/1').send({ stock: 9 }).expect(200)],
  ])('%s costs no aggregate, and drops no ranking', async (_, write) => {
    await write();
    await settled(app);
    expect([await crawl(app), await passes()]).toEqual([['hit'], 0]);
  });

  it('makes nobody wait for an import of sales, which then shows everywhere', async () => {
    const soldAt = new Date(Date.now() - 60_000).toISOString();
    const release = await hold(app.database, 'LOCK reviews');
    await importing('sales', `id,listingId,quantity,soldAt\nmore,125,1,${soldAt}\n`);
    await blocked(app.database, 3);
    expect(await crawl(app)).toEqual(['hit']);
    await release();
    await settled(app);
    expect(await crawl(app)).not.toContain('miss');
    await waitUntil(async () => (await idsIn(app, '/trending/c5'))[0] === '125', 'the sale');
    expect(await passes()).toBe(3);
  });

  it('answers a crawl and a takedown after a flush, while the aggregates are held up', async () => {
    const release = await hold(app.database, 'LOCK reviews');
    await redis.flushall();
    await blocked(app.database, 3);
    await app.admin.delete('/admin/cache/category-trending').expect(204);
    const [statuses] = await Promise.all([
      crawl(app),
      app.admin.patch('/listings/7').send({ status: 'archived' }),
    ]);
    expect([statuses, await idsIn(app, '/trending/c7')]).toEqual([['miss'], ['127']]);
    await release();
    await settled(app);
    expect(await passes()).toBe(3);
  });

  it('shares one aggregate among all categories when Postgres has lost what it saved', async () => {
    await sql('DELETE FROM rankings');
    await app.http.get('/trending/unknown').expect(404);
    await app.admin.delete('/admin/cache/category-trending').expect(204);
    expect([await crawl(app), await passes()]).toEqual([['miss'], 1]);
  });

  it('serves a pass that is overdue while the next is held up', async () => {
    const release = await hold(app.database, 'LOCK reviews');
    await sql("UPDATE rankings SET ended_at = ended_at - interval '21 min' WHERE hours = 168");
    await app.admin.delete('/admin/cache/category-trending').expect(204);
    expect(await crawl(app)).toEqual(['miss']);
    await blocked(app.database, 1);
    await release();
    await waitUntil(async () => (await passes()) === 1, 'the pass');
  });

  it("serves the other windows' categories while one window has no pass", async () => {
    const release = await hold(app.database, 'LOCK reviews');
    await sql('DELETE FROM rankings WHERE hours = 720');
    const lacking = slugs
      .slice(0, 6)
      .map(async (slug) => app.http.get(`/shelves/${slug}?window=30d`));
    await blocked(app.database, 1);
    await app.admin.delete('/admin/cache/category-trending?key=c1:7d').expect(204);
    const { status } = await app.http.get('/shelves/c1');
    await release();
    expect(status).toBe(200);
    await Promise.all(lacking);
    await waitUntil(async () => (await passes()) === 1, 'the pass');
  });

  it('shows a title, a picture and a move there and back within 1 s, with no aggregate', async () => {
    const shown = async (change: string) => {
      await sql(`UPDATE listings SET ${change} WHERE id = '9'`);
      await oneSecondOfReads([app as any], '/trending/c9');
      return (await app.http.get('/trending/c9')).body.listings.find(({ id }) => id === '9');
    };
    expect(await shown("title = 'Renamed'")).toMatchObject({ title: 'Renamed' });
    expect(await shown(`attributes = '{"image":"a.png"}'`)).toMatchObject({
      attributes: { image: 'a.png' },
    });
    expect(await shown("category = 'c10'")).toBeUndefined();
    expect(await shown("category = 'c9'")).toMatchObject({ rank: 2 });
    expect(await passes()).toBe(0);
  });

  it('counts a ranking’s life from its pass, however late it is looked up', async () => {
    await sql("UPDATE rankings SET began_at = now() - interval '59 min' WHERE category IS NULL");
    await app.admin.patch('/listings/11').send({ status: 'archived' }).expect(200);
    await app.http.get('/trending/c11').expect('cache-control', 'public, max-age=5');
    const { entries } = (await app.admin.get('/admin/cache/category-trending?key=c11:7d')).body;
    expect([entries[0].livesForMs <= 60_000, await passes()]).toEqual([true, 0]);

    await sql("UPDATE rankings SET began_at = now() - interval '61 min' WHERE category IS NULL");
    await app.admin.patch('/listings/11').send({ status: 'active' }).expect(200);
    const { generatedAt } = (await app.http.get('/trending/c11')).body;
    expect([Date.now() - Date.parse(generatedAt) < 60_000, await passes()]).toEqual([true, 1]);
  });

  it('has a new pod fill the table before it is ready, if only Redis has the rankings', async () => {
    await sql('DELETE FROM rankings');
    const release = await hold(app.database, 'LOCK reviews');
    const other = await startApp(servers, fleetOf(app));
    await blocked(app.database, 3);
    await other.http.get('/health/ready').expect(503);
    await release();
    await waitUntil(async () => (await other.http.get('/health/ready')).ok, 'readiness');
    await other.stop();
    expect(await passes()).toBe(3);
  });
});

it('names the one window that runs out of time, and lets Postgres rest', async () => {
  const env = await variablesFor(servers, { TRENDING_LOAD_TIMEOUT: '1500ms' });
  const app = await startApp(servers, env);
  await fill(app);
  await app.database.query('CREATE SEQUENCE tries');
  await app.database.query(`CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM nextval('tries'), pg_sleep(10); RETURN NULL; END $$`);
  await app.database.query(`CREATE TRIGGER dawdle AFTER INSERT ON rankings FOR EACH ROW
    WHEN (NEW.hours = 720 AND NEW.figures IS NOT NULL) EXECUTE FUNCTION dawdle()`);
  await app.database.query('DELETE FROM rankings WHERE hours = 720');
  await app.admin.delete('/admin/cache/trending?key=30d').expect(204);

  await waitUntil(() => logged(/The 30d ranking was not rebuilt.*timeout/).length > 0, 'the log');
  // The rest is made to outlast the test, however slow the machine is.
  await app.database.query(
    "UPDATE rankings SET began_at = began_at - interval '1 min' WHERE hours = 720",
  );
  for (const path of ['/trending', '/trending/c1', '/shelves/c2']) {
    await app.http.get(`${path}?window=30d`).expect(503);
    await app.http.get(path).expect(200);
  }
  expect(await app.database.query('SELECT last_value::integer FROM tries')).toEqual([
    { last_value: 1 },
  ]);
  expect(await health(app)).toEqual({
    status: 'degraded',
    message: 'There is no ranking of 30d to serve.',
  });
  const metrics = await scrape(app);
  const failures = (window: string) =>
    metrics.get(`catalog_trending_failures_total{window="${window}"}`);
  expect([failures('7d'), failures('30d')]).toEqual([0, 1]);
  expect(metrics.get('catalog_trending_timeout_used_ratio{window="7d"}')).toBeGreaterThan(0);
  await app.stop();
});

describe('TRENDING_WINDOWS', () => {
  const app = useApp(servers, { TRENDING_WINDOWS: '1H@30s, 2d' });
  beforeAll(() => fill(app));

  it('says which windows the routes take, and the first is the default without 7d', async () => {
    for (const path of ['/trending', '/trending/c1', '/home', '/shelves/c1']) {
      await app.http.get(path).expect(200, /"window":"1h"/);
      await app.http.get(`${path}?window=2D`).expect(200, /"window":"2d"/);
      await app.http.get(`${path}?window=7d`).expect(400, /must be one of 1h, 2d/);
    }
  });

  it('gives each window its own fresh time', async () => {
    const { entries } = (await app.admin.get('/admin/cache/trending')).body;
    const freshness = entries.map(({ key, ageMs, freshForMs }) => [
      key.split(':').at(-1),
      ageMs + freshForMs,
    ]);
    const about = (ms: number) => ({
      asymmetricMatch: (own: number) => Math.abs(own - ms) <= ms / 10,
    });
    expect(freshness).toEqual([
      ['1h', about(30_000)],
      ['2d', about(600_000)],
    ]);
  });

  it('is followed by OpenAPI, readiness and the page', async () => {
    const { paths } = (await app.http.get('/docs-json')).body;
    for (const path of ['/trending', '/shelves/{category}']) {
      const { schema } = paths[path].get.parameters.find(({ name }) => name === 'window');
      expect(schema).toMatchObject({ enum: ['1h', '2d'], default: '1h' });
    }
    expect(await health(app)).toMatchObject({ status: 'up' });
    const { text } = await app.http.get('/');
    expect(text.match(/value="\w+"[^>]*>[^<]*/g)).toEqual([
      expect.stringMatching(/^value="1h".*:trending:v3:1h" checked \/>1 hour$/),
      expect.stringMatching(/^value="2d".*:trending:v3:2d" \/>2 days$/),
    ]);
  });

  it('lets pods with other windows share a Redis, and lose no takedown', async () => {
    const other = await startApp(servers, fleetOf(app));
    await waitUntil(async () => (await other.http.get('/health/ready')).ok, 'readiness');
    const before = await idsIn(app, '/trending/c3');
    await other.admin.patch('/listings/3').send({ status: 'archived' }).expect(200);
    await oneSecondOfReads([app as any], '/trending/c3');
    expect([before, await idsIn(app, '/trending/c3')]).toEqual([['123', '3'], ['123']]);
    await other.stop();
  });
});
