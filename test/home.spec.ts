import fc from 'fast-check';
import { waitUntil } from '#local-stack';
import {
  insertMarketplace,
  marketplaces,
} from '../apps/catalog-api/src/trending/testing/marketplaces.js';
import {
  expectedCategories,
  expectedListings,
  HOUR,
  WINDOW_LENGTH,
} from '../apps/catalog-api/src/trending/testing/reference-ranking.js';
import { homeSchema } from '../apps/catalog-api/src/home/home.schemas.js';
import { trendingListings } from '../apps/catalog-api/src/trending/trending.schemas.js';
import { startApp, useApp } from './support/app.js';
import { answers, cacheOn, oneSecondOfReads, outboxDelivered, useFleet } from './support/fleet.js';
import { blocked, hold } from './support/locks.js';
import { total } from './support/metrics.js';
import { countPasses } from './support/passes.js';
import { category, listing, sale, stock } from './support/records.js';
import { useServers, variablesFor } from './support/servers.js';

const servers = useServers();
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

describe('against an independent calculation', () => {
  const app = useApp(servers);

  it('gives the ranking, each category with its best listings that are in stock', async () => {
    const { database, http, admin } = app;
    const sizes = fc.tuple(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 3 }));
    const soldOut = fc.subarray(['a', 'B', '_c', '10']);
    let shown = 0;
    const property = fc.asyncProperty(marketplaces, sizes, soldOut, async (made, size, none) => {
      // Time passes between the insert and the ranking, so no row may lie on a window's edge.
      const offEdge = <Row extends { age: number }>(rows: Row[]) =>
        rows.map((row) => ({ ...row, age: (Math.floor(row.age / HOUR) + 0.5) * HOUR }));
      const market = { ...made, sales: offEdge(made.sales), reviews: offEdge(made.reviews) };
      await database.transaction(async (tx) => {
        for (const table of ['sales', 'reviews', 'listings', 'sellers', 'categories'])
          await tx.query(`DELETE FROM ${table}`);
        await insertMarketplace(tx, market);
        await tx.query('UPDATE listings SET stock = 0 WHERE id = ANY ($1)', [none]);
      });
      await outboxDelivered(database);
      await admin.post('/admin/cache/trending/refresh').expect(200);

      for (const [window, length] of Object.entries(WINDOW_LENGTH)) {
        const expected = (expectedCategories(market, length) as any[])
          .slice(0, size[0])
          .map((row) => ({
            ...row,
            attributes: {},
            listings: (expectedListings(market, length, row.slug) as any[])
              .filter(({ id }) => !none.includes(id))
              .slice(0, size[1])
              .map(({ id, title }) => ({ id, title, priceCents: 100, stock: 1, attributes: {} })),
          }));
        const { body } = await http
          .get(`/home?window=${window}&categories=${size[0]}&listings=${size[1]}`)
          .expect('cache-control', 'no-cache');
        expect(body).toEqual({ window, generatedAt: expect.any(String), categories: expected });
        shown += expected.flatMap((row) => row.listings).length;

        for (const { slug, name, attributes, listings } of expected) {
          const shelf = await http.get(`/shelves/${slug}?window=${window}&listings=${size[1]}`);
          const category = { slug, name, attributes };
          expect(shelf.body).toEqual({
            window,
            generatedAt: expect.any(String),
            category,
            listings,
          });
        }
      }
    });
    await fc.assert(property, { seed: 20_270_104, numRuns: 16, endOnFailure: true });
    expect(shown).toBeGreaterThan(30);
  });

  it.each(['categories=21', 'listings=13', 'listings=0', 'window=1y'])('refuses %s', (query) =>
    app.http.get(`/home?${query}`).expect(400, new RegExp(query.split('=')[0]!)),
  );
});

describe('on two pods', () => {
  const fleet = useFleet(servers);
  const cups = range(40).map((index) => `cup-${10 + index}`);
  const loadsOf = (cache: string) =>
    total(fleet.pods, new RegExp(`^catalog_cache_rebuilds_total\\{cache="${cache}"`));
  const firstIds = async (path: string) =>
    (await answers(fleet.pods, path)).map((body) =>
      (body.listings ?? body.categories[0].listings).map(({ id }) => id).join(),
    );
  const onBoth = (...ids: number[]) => range(2).map(() => ids.map((n) => `cup-${n}`).join());

  beforeAll(async () => {
    const post = (path: string, items: object[]) =>
      fleet.writer.admin.post(path).send(items).expect(200);
    const soldAt = new Date(Date.now() - 3_600_000).toISOString();
    await stock(fleet.writer);
    await post('/categories', [category({ attributes: { emoji: '🏺' } }), category({ slug: 'b' })]);
    await post(
      '/listings',
      cups.map((id) => listing({ id, attributes: { picture: `${id}.png` } })),
    );
    await post(
      '/sales',
      cups.map((id) => sale({ id, listingId: id, soldAt })),
    );
    await outboxDelivered(fleet.database);
    await fleet.writer.admin.post('/admin/cache/trending/refresh').expect(200);
    await oneSecondOfReads(fleet.pods, '/home');
  });

  it('gives attributes there and in both rankings, which show nothing of the leaders', async () => {
    const [[home], [trending], [ceramics]] = await Promise.all(
      ['/home', '/trending', '/trending/ceramics'].map((path) => answers([fleet.reader], path)),
    );
    expect([homeSchema.parse(home), trendingListings.parse(ceramics)]).toEqual([home, ceramics]);
    const { listings, ...first } = home.categories[0];
    expect(trending).toEqual({ ...home, categories: [first] });
    expect([first, ceramics.category]).toMatchObject(
      range(2).map(() => ({ attributes: { emoji: '🏺' } })),
    );
    for (const [{ attributes }] of [listings, ceramics.listings])
      expect(attributes).toEqual({ picture: 'cup-10.png' });
  });

  let lastPrice = 7000;
  it.each(['/home?listings=12', '/shelves/ceramics', `/listings?ids=${cups.join()}`])(
    'gives %s an ETag that follows its prices, and compresses it',
    async (path) => {
      const { writer, reader } = fleet;
      const plain = await writer.http.get(path).set('accept-encoding', 'identity').expect(200);
      const packed = await reader.http
        .get(path)
        .expect('content-encoding', 'gzip')
        .expect('cache-control', 'no-cache');
      const { etag } = plain.headers;
      expect([packed.body, packed.headers.etag]).toEqual([plain.body, etag]);
      await reader.http.get(path).set('if-none-match', etag!).expect(304, '');
      await reader.http.head(path).set('if-none-match', etag!).expect(304);

      const priceCents = ++lastPrice;
      await writer.admin.patch('/listings/cup-10').send({ priceCents }).expect(200);
      await reader.http
        .get(path)
        .set('if-none-match', etag!)
        .expect(200, new RegExp(`:${priceCents},`));
    },
  );

  it.each([
    ['/shelves/unknown', 404],
    ['/shelves/ceramics?listings=101', 400],
    ['/shelves/ceramics?window=1y', 400],
  ])('answers %s with %d', (path, status) =>
    fleet.reader.http
      .get(path)
      .expect(status)
      .expect('content-type', /problem/),
  );

  it('replaces a listing with the response to its write, and runs no aggregate', async () => {
    const { admin } = fleet.writer;
    const before = await loadsOf('trending');
    const path = '/home?listings=2';
    const writes = [
      [() => admin.patch('/listings/cup-10').send({ stock: 0 }), [11, 12]],
      [() => admin.patch('/listings/cup-11').send({ status: 'archived' }), [12, 13]],
      [() => admin.delete('/listings/cup-12'), [13, 14]],
      [() => admin.patch('/listings/cup-14').send({ category: 'b' }), [13, 15]],
      [() => admin.patch('/listings/cup-10').send({ stock: 1 }), [10, 13]],
    ] as const;
    for (const [write, ids] of writes) {
      expect((await write()).ok).toBe(true);
      expect(await firstIds(path)).toEqual(onBoth(...ids));
      expect(await firstIds('/shelves/ceramics?listings=2')).toEqual(onBoth(...ids));
    }
    await answers(fleet.pods, '/home?window=30d&categories=20&listings=12');
    expect(await loadsOf('trending')).toBe(before);
  });

  it("drops takedowns from a category's ranking within 1 s, with no aggregate", async () => {
    const path = '/trending/ceramics?limit=2';
    await cacheOn(fleet.pods, path);
    const passes = await countPasses(fleet.database);
    for (const id of cups.slice(0, 10)) {
      await fleet.writer.admin.patch(`/listings/${id}`).send({ status: 'archived' });
      await answers(fleet.pods, path);
    }
    await cacheOn(fleet.pods, path);
    await fleet.database.query("DELETE FROM sales WHERE id = 'cup-20'");
    await fleet.database.query("DELETE FROM listings WHERE id = 'cup-20'");
    await oneSecondOfReads(fleet.pods, path);
    expect(await firstIds(path)).toEqual(onBoth(21, 22));
    expect((await answers([fleet.reader], path))[0].listings[0].rank).toBe(1);
    expect(await passes()).toBe(0);
  });

  it('logs one row for a category, however many listings a transaction takes down', async () => {
    const rows = await fleet.database.transaction(async (tx) => {
      await tx.query("UPDATE listings SET status = 'archived' WHERE id >= 'cup-40'");
      return tx.query(
        "SELECT key FROM cache_outbox WHERE subject = 'offers' AND xid = pg_current_xact_id()",
      );
    });
    expect(rows).toEqual([{ key: 'ceramics' }]);
  });

  it.each(['refuse', 'hold'] as const)(
    'answers with no prices if Postgres does %s',
    async (how) => {
      const { http, toPostgres } = fleet.reader;
      await http.get('/home?listings=1');
      await outboxDelivered(fleet.database);
      await cacheOn([fleet.reader], '/shelves/ceramics');
      toPostgres[how]();
      const { body } = await waitUntil(async () => {
        const response = await http.get('/home?listings=1').expect(200);
        return response.body.categories[0].listings[0].priceCents === null && response;
      }, 'the trust to end');
      expect(body.categories[0].listings).toMatchObject([{ id: 'cup-21', stock: null }]);
      const shelf = await http.get('/shelves/ceramics?listings=1').expect(200);
      expect(shelf.body.listings).toEqual(body.categories[0].listings);
      if (how === 'refuse') await http.get('/shelves/b?window=24h').expect(503);
    },
  );
});

it('is not ready until it holds all three windows', async () => {
  const env = await variablesFor(servers);
  const first = await startApp(servers, env);
  await waitUntil(async () => (await first.http.get('/health/ready')).ok, 'readiness');
  const commit = await hold(first.database, 'LOCK sales');
  await first.admin.delete('/admin/cache/trending?key=30d').expect(204);
  await blocked(first.database, 1);
  const second = await startApp(servers, env);
  await second.http.get('/trending').expect(200);
  await second.http.get('/health/ready').expect(503);
  await commit();
  await waitUntil(async () => (await second.http.get('/health/ready')).ok, 'readiness');
});
