import type { Redis } from 'ioredis';
import supertest from 'supertest';
import { waitUntil } from '#local-stack';
import { fleetOf, startApp, type TestApp, useApp } from './support/app.js';
import { startPod } from './support/command.js';
import { blocked, hold } from './support/locks.js';
import { scrape, total } from './support/metrics.js';
import { category, listing, review, sale, stock } from './support/records.js';
import { connectRedis } from './support/redis.js';
import { useServers, variablesFor } from './support/servers.js';

const servers = useServers();
let redis: Redis;
beforeAll(() => void (redis = connectRedis(servers)));

const RANKING_LOADS = /^catalog_cache_rebuilds_total\{cache="trending"/;
const ALL_LOADS = /^catalog_cache_rebuilds_total/;

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const hoursAgo = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString();
const recentSale = (fields = {}) => sale({ soldAt: hoursAgo(1), ...fields });
const refresh = ({ admin }: TestApp) => admin.post('/admin/cache/trending/refresh');
const get = async ({ http }: TestApp, path: string) => (await http.get(path).expect(200)).body;
/** But for the namespace auditor's, which comes on a schedule of its own. */
const keysOf = async (namespace: string) =>
  (await redis.keys(`*${namespace}:*`)).filter((key) => !key.includes(':database')).sort();

describe('reading', () => {
  const app = useApp(servers);
  beforeAll(async () => {
    const post = (path: string, items: object[]) => app.admin.post(path).send(items).expect(200);
    // 25 small categories and 25 cups, each with one sale, rank below ceramics and its mug.
    const slugs = range(25).map((index) => `small-${index}`);
    const others = [
      ...[...slugs, 'hidden'].map((slug) => listing({ id: slug, category: slug })),
      ...range(25).map((index) => listing({ id: `cup-${index}` })),
    ];
    await stock(app);
    await post('/categories', [
      ...slugs.map((slug) => category({ slug })),
      category({ slug: 'hidden', trending: false }),
      category({ slug: 'quiet', name: 'Quiet' }),
    ]);
    await post('/listings', others);
    await post('/sales', [
      ...others.map(({ id }) => recentSale({ id, listingId: id })),
      ...[1, 2, 30, 31, 200].map((hours) => sale({ id: hours, soldAt: hoursAgo(hours) })),
    ]);
    await post('/reviews', [review({ reviewedAt: hoursAgo(1) })]);
    await refresh(app).expect(200);
  });

  const generatedAt = expect.stringMatching(/^\d{4}-.*Z$/);
  const mugReviews = { attributes: {}, previousSalesCount: 1, reviewCount: 1, averageRating: 5 };

  it('ranks the categories', async () => {
    const ceramics = { rank: 1, slug: 'ceramics', name: 'Ceramics', activeListings: 26 };
    expect(await get(app, '/trending?limit=1')).toEqual({
      window: '7d',
      generatedAt,
      categories: [{ ...ceramics, ...mugReviews, score: 15.9107, salesCount: 29, unitsSold: 58 }],
    });
  });

  it("ranks a category's listings, without price or stock", async () => {
    const mug = { rank: 1, id: 'mug', title: 'Stoneware mug' };
    expect(await get(app, '/trending/ceramics?limit=1')).toEqual({
      window: '7d',
      generatedAt,
      category: { slug: 'ceramics', name: 'Ceramics', attributes: {} },
      listings: [{ ...mug, ...mugReviews, score: 2.1212, salesCount: 4, unitsSold: 8 }],
    });
    expect((await get(app, '/trending/quiet')).listings).toEqual([]);
  });

  it.each(['unknown', 'hidden'])('answers 404 for the %s category', async (slug) => {
    const { body } = await app.http
      .get(`/trending/${slug}`)
      .expect(404)
      .expect('Content-Type', /problem\+json/)
      .expect('Cache-Control', 'no-store');
    expect(body.detail).toContain(slug);
  });

  describe.each([
    ['/trending', 'categories', [27, 29, 30]],
    ['/trending/ceramics', 'listings', [2, 4, 5]],
  ])('%s', (path, rows, leadersSales) => {
    it('cuts the ranking at the limit, which is 20 by default', async () => {
      const all = (await get(app, `${path}?limit=100`))[rows];
      expect(all).toHaveLength(26);
      expect((await get(app, path))[rows]).toEqual(all.slice(0, 20));
      expect((await get(app, `${path}?limit=3`))[rows]).toEqual(all.slice(0, 3));
    });

    it('takes each window in any letter case', async () => {
      for (const [index, window] of ['24h', '7d', '30d'].entries()) {
        const body = await get(app, `${path}?window=${window.toUpperCase()}`);
        expect([body.window, body[rows][0].salesCount]).toEqual([window, leadersSales[index]]);
        expect(await get(app, `${path}?window=${window}`)).toEqual(body);
      }
    });

    it.each(['window=1y', 'window=7d&window=24h', 'limit=0', 'limit=101', 'limit=1.5', 'limit=x'])(
      'refuses %s by name',
      async (query) => {
        const { body } = await app.http.get(`${path}?${query}`).expect(400);
        expect(body.errors).toMatchObject([{ field: query.split('=')[0] }]);
      },
    );

    it("answers 304 to another app's ETag, for the same body only", async () => {
      const { etag } = (await app.http.get(path).expect(200)).headers;
      const other = await startApp(servers, fleetOf(app));
      await other.http.get(path).set('If-None-Match', etag!).expect(304, '').expect('ETag', etag!);
      await other.http.get(`${path}?limit=2`).set('If-None-Match', etag!).expect(200);
      await other.stop();
    });

    it.each(['gzip', 'br'])('compresses a large body with %s', async (encoding) => {
      const accepting = (accepted: string, query = '') =>
        app.http.get(path + query).set('Accept-Encoding', accepted);
      const plain = await accepting('identity').expect('Vary', 'Accept-Encoding');
      const packed = await accepting(encoding).expect('Vary', 'Accept-Encoding');
      const small = await accepting(encoding, '?limit=1');
      const used = [plain, packed, small].map(({ headers }) => headers['content-encoding']);
      expect(used).toEqual([undefined, encoding, undefined]);
      expect(packed.body).toEqual(plain.body);
    });

    it('tells a CDN what to do, on GET and HEAD alike', async () => {
      const { headers } = await app.http.get(path).expect('Cache-Control', 'public, max-age=5');
      const head = await app.http
        .head(path)
        .set('Accept-Encoding', 'gzip')
        .expect(200)
        .expect('Cache-Status', /^StampedeCache; hit; ttl=\d+; detail=(near|redis)$/);
      for (const name of ['etag', 'cache-control', 'content-type', 'content-length']) {
        expect(head.headers[name]).toBe(headers[name]);
      }
    });
  });

  it('says when a request waited for its load', async () => {
    await app.http.get('/trending/small-0').expect('Cache-Status', 'StampedeCache; fwd=miss');
  });

  it('adds no load and no key for 1,000 tracking parameters and all 100 limits', async () => {
    const paths = ['/trending', '/trending/ceramics'];
    const lasting = async () =>
      (await keysOf(app.settings.cacheNamespace)).filter((key) => !/hidden|unknown/.test(key));
    for (const path of paths) await get(app, path);
    const [loads, keys] = [await total([app], ALL_LOADS), await lasting()];
    for (const index of range(1000)) {
      const query = `?utm_source=mail-${index}&limit=${1 + (index % 100)}`;
      await Promise.all(paths.map((path) => get(app, path + query)));
    }
    expect(await total([app], ALL_LOADS)).toBe(loads);
    expect(keys).toEqual(expect.arrayContaining(await lasting()));
  });
});

describe('without traffic', () => {
  const app = useApp(servers, { CACHE_NAMESPACE: 'catalog' });
  const KEYS = ['catalog:trending:v3', 'catalog:trending:v3:24h', 'catalog:trending:v3:30d'];
  const loads = (count: number) =>
    waitUntil(async () => (await total([app], RANKING_LOADS)) === count, `${count} loads`);
  beforeAll(() => loads(3));

  it('keeps the three windows under their keys, and refills one that is deleted', async () => {
    expect((await keysOf('catalog')).filter((key) => !/:(stamp|mark)/.test(key))).toEqual(KEYS);
    await redis.del(KEYS[0]!);
    await loads(4);
    expect(await redis.get(KEYS[0]!)).toContain('"window":"7d"');
  });

  it('has its counters at 0, and reports the empty rankings', async () => {
    const metrics = await scrape(app);
    const atZero = ['trending', 'category-trending', 'categories'].flatMap((cache) => [
      `catalog_cache_rebuilds_total{cache="${cache}",trigger="stale",outcome="failed"}`,
      `catalog_cache_lock_not_acquired_total{cache="${cache}"}`,
      `catalog_cache_requests_total{cache="${cache}",result="near"}`,
      `catalog_cache_loads_queued{cache="${cache}"}`,
      `catalog_cache_loads_shed_total{cache="${cache}"}`,
    ]);
    atZero.push(
      'catalog_cache_rebuild_duration_seconds_count{cache="categories"}',
      'catalog_cache_redis_circuit_open',
      'catalog_trending_categories{window="30d"}',
    );
    expect(atZero.filter((series) => metrics.get(series) !== 0)).toEqual([]);
    expect(metrics.get('catalog_cache_invalidation_lag_seconds')).toBeGreaterThan(0);
    expect(metrics.get('catalog_trending_age_seconds{window="30d"}')).toBeGreaterThan(0);
  });
});

it('rebuilds once per period in a fleet of three processes', async () => {
  const variables = await variablesFor(servers);
  const key = `${variables.CACHE_NAMESPACE}:trending:v3`;
  const starting = range(3).map(async () => {
    const pod = await startPod(variables);
    servers.dependants.add(() => pod.stop());
    return pod;
  });
  const pods = await Promise.all(starting);
  const seenByAll = async (loads: number) => {
    await waitUntil(async () => (await total(pods, RANKING_LOADS)) >= loads, `${loads} loads`);
    const { generatedAt } = JSON.parse((await redis.get(key))!.split('\n')[1]!);
    for (const { url } of pods) {
      const serves = async () =>
        (await supertest(url).get('/trending')).body.generatedAt === generatedAt;
      await waitUntil(serves, 'the newest ranking');
    }
  };

  await seenByAll(3);
  for (const period of [1, 2, 3]) {
    // An entry's TTL is its clock: this leaves 25 s of its fresh time.
    const [life, fresh] = (await redis.get(key))!.split(' ').slice(2, 4).map(Number);
    await redis.pexpire(key, life! - fresh! + 25_000);
    await seenByAll(3 + period);
  }
  expect(await total(pods, RANKING_LOADS)).toBe(6);
  expect(await total(pods, /^catalog_cache_rebuilds_total.*"warmer",outcome="stored"/)).toBe(3);
  await Promise.all(pods.map((pod) => pod.stop()));
});

describe('writing', () => {
  const app = useApp(servers);
  let other: TestApp;
  const salesShown = async (reader: TestApp, path: string) => {
    const { categories, listings } = await get(reader, path);
    return (categories ?? listings)[0]?.salesCount;
  };
  beforeAll(async () => {
    other = await startApp(servers, fleetOf(app));
    await stock(app);
    await app.admin.post('/sales').send(recentSale()).expect(200);
    await refresh(app).expect(200);
  });

  it('refreshes every ranking with all that was written before the call', async () => {
    const paths = ['?window=24h', '', '?window=30d', '/ceramics'].map((end) => `/trending${end}`);
    const shown = () => Promise.all(paths.map((path) => salesShown(app, path)));
    expect(await shown()).toEqual([1, 1, 1, 1]);

    // Three rebuilds are under way when the sale is written.
    const release = await hold(app.database, 'LOCK reviews');
    const earlier = refresh(other).then(({ status }) => status);
    await blocked(app.database, 3);
    await app.admin
      .post('/sales')
      .send(recentSale({ id: 'second' }))
      .expect(200);
    const later = refresh(app).then(({ body }) => body);
    await release();

    expect(await later).toEqual({ refreshed: 3 });
    expect(await shown()).toEqual([2, 2, 2, 2]);
    expect(await earlier).toBe(200);
  });

  it('refuses a refresh from a stranger, or of what is unknown or not warmed', async () => {
    await app.http.post('/admin/cache/trending/refresh').expect(401);
    await app.admin.post('/admin/cache/unknown/refresh').expect(404);
    await app.admin.post('/admin/cache/categories/refresh').expect(400);
  });

  it('shows a renamed or hidden category on every app', async () => {
    const everywhere = async (path: string, holds: (answer: supertest.Response) => boolean) => {
      for (const { http } of [app, other]) {
        await waitUntil(async () => holds(await http.get(path)), `the change in ${path}`);
      }
    };
    const paths = ['/categories', '/trending', '/trending?window=24h', '/trending/ceramics'];
    for (const path of paths) await everywhere(path, ({ text }) => text.includes('Ceramics'));

    await app.admin
      .post('/categories')
      .send(category({ name: 'Pottery' }))
      .expect(200);
    await app.http
      .get('/categories')
      .expect('Cache-Control', 'no-cache')
      .expect({ categories: [{ slug: 'ceramics', name: 'Pottery', attributes: {} }] });
    for (const path of paths) await everywhere(path, ({ text }) => text.includes('Pottery'));

    await app.admin
      .post('/categories')
      .send(category({ trending: false }))
      .expect(200);
    await everywhere('/trending/ceramics', ({ status }) => status === 404);
    await everywhere('/trending', ({ body }) => body.categories.length === 0);
  });
});
