import { once } from 'node:events';
import { request } from 'node:http';
import { waitUntil } from '#local-stack';
import { Database } from '../apps/catalog-api/src/database/database.js';
import { sendTraffic } from '../apps/drill/src/harness/traffic.js';
import { useApp } from './support/app.js';
import { blocked, hold } from './support/locks.js';
import { scrape } from './support/metrics.js';
import { sale, stock } from './support/records.js';
import { ADMIN_TOKEN, useServers } from './support/servers.js';

const IDENTICAL = 'catalog_db_identical_queries';
const SALE_AGE = 'catalog_newest_sale_age_seconds';

const servers = useServers();
const app = useApp(servers, { DB_POOL_MAX: '3' });
beforeAll(() => stock(app));

/** A scrape may go without Postgres's figures on a busy machine. */
const scrapeWhere = (holds) =>
  waitUntil(async () => {
    const metrics = await scrape(app);
    return holds(metrics) ? metrics : undefined;
  }, holds.toString());

it("serves Node's metrics on their own port, with `_total` on counters only", async () => {
  const text = await (await fetch(app.metricsUrl)).text();
  expect(text).toContain('process_cpu_seconds_total');
  expect(text).toContain('catalog_db_pool_waits_total 0');
  expect(text).not.toMatch(/_total gauge/);
  expect((await fetch(new URL('/other', app.metricsUrl))).status).toBe(404);
  await app.http.get('/metrics').expect(404);
});

it('counts requests by method, route and status', async () => {
  for (const id of ['mug', 'mug', 'none']) await app.http.get(`/listings/${id}`);
  const metrics = await scrape(app);
  const of = (part, labels, bound = '') =>
    metrics.get(
      `http_request_duration_seconds_${part}{${bound}method="GET",route="/listings/:id",${labels}}`,
    );
  expect(of('count', 'status="200"')).toBe(2);
  expect(of('bucket', 'status="200"', 'le="+Inf",')).toBe(2);
  expect(of('sum', 'status="200"')).toBeGreaterThan(0);
  expect(of('count', 'status="404"')).toBe(1);
});

it('gains no series from 10,000 new URLs or aborted requests', async () => {
  async function visit(n) {
    await app.http.get(`/sellers/s${n}?q=${n}`);
    await app.http.get(`/nowhere/${n}`);
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, expect: '100-continue' };
    const aborted = request(`${app.url}/sellers/s${n}`, { method: 'PATCH', headers });
    await once(
      aborted.on('error', () => {}),
      'continue',
    );
    aborted.destroy();
  }
  const series = async () =>
    [...(await scrape(app)).keys()].filter((key) => key.startsWith('http_'));
  await visit(0);
  const before = await series();
  for (let n = 1; n <= 50; n++) await visit(n);
  const paths = (n) => (n % 10 === 0 ? `/sellers/t${n}` : `/nowhere/${n}?q=${n}`);
  for (let wave = 0; wave < 100; wave++) {
    const path = (n) => paths(100 * wave + n);
    await sendTraffic({ urls: [app.url], rate: 100_000, durationMs: 1, path });
  }
  expect(await series()).toEqual(before);
}, 180_000);

it('reports the age of the newest sale that has happened', async () => {
  expect((await scrape(app)).has(SALE_AGE)).toBe(false);
  const at = (hours) => sale({ id: hours, soldAt: new Date(Date.now() + hours * 3_600_000) });
  await app.admin
    .post('/sales')
    .send([at(-5), at(-1), at(1)])
    .expect(200);
  const metrics = await scrapeWhere((all) => all.has(SALE_AGE));
  expect(metrics.get(SALE_AGE)! / 3600).toBeCloseTo(1, 1);
});

it('sees identical queries, whatever their literals, while the pool is exhausted', async () => {
  const pool = app.nest.get(Database);
  const commit = await hold(app.database, 'LOCK sales');
  const run = (sql) => pool.query(sql, [], { timeoutMs: 30_000 });
  const queries = [
    run(`SELECT FROM sales WHERE id = 'a' LIMIT 1`),
    run(`SELECT FROM sales  WHERE id = 'b' LIMIT 20`),
    run('SELECT count(*) FROM sales'),
  ];
  await blocked(app.database, 3);
  const metrics = await scrapeWhere((all) => all.get(IDENTICAL) === 2);
  const queued = run('SELECT 1');
  await commit();
  await Promise.all([...queries, queued]);

  expect(metrics.get('catalog_db_pool_in_use_connections')).toBe(3);
  expect(metrics.get('catalog_db_pool_max_connections')).toBe(3);
  const after = await scrapeWhere((all) => all.get(IDENTICAL) === 0);
  expect(after.get('catalog_db_pool_waits_total')).toBeGreaterThan(0);
});

it('does not count short queries, though some are always running', async () => {
  let busy = true;
  const loops = [1, 2, 3, 4].map(async () => {
    while (busy) await app.database.query('SELECT pg_sleep(0.02)');
  });
  await waitUntil(async () => (await scrape(app)).get(IDENTICAL) !== undefined, 'a reading');
  const readings = [];
  for (let n = 0; n < 9; n++) readings.push((await scrape(app)).get(IDENTICAL));
  busy = false;
  await Promise.all(loops);
  // A stalled machine can make a short query long, but not in most of the readings.
  expect(readings.filter((copies) => copies === 0).length).toBeGreaterThan(4);
});

it.each([
  ['freeze', 'thaw'],
  ['kill', 'restart'],
])("scrapes without Postgres's figures after a %s", async (fault, cure) => {
  await servers.postgres[fault]();
  const metrics = await scrape(app).finally(() => servers.postgres[cure]());
  expect(metrics.has('catalog_db_pool_max_connections')).toBe(true);
  expect(metrics.has(IDENTICAL)).toBe(false);
  await scrapeWhere((all) => all.has(IDENTICAL));
});
