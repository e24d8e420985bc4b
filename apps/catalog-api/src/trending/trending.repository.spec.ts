import fc from 'fast-check';
import { type PostgresServer, startPostgres } from '#local-stack';
import { Database, type Queryable } from '../database/database.js';
import { DatabaseUnavailableError } from '../database/errors.js';
import { migrate } from '../database/migrations.js';
import { insertMarketplace, marketplaces } from './testing/marketplaces.js';
import {
  expectedCategories,
  expectedListings,
  HOUR,
  type Marketplace,
  WINDOW_LENGTH,
} from './testing/reference-ranking.js';
import { scoreCategories, TrendingRepository } from './trending.repository.js';
import { TRENDING_WINDOWS } from './trending.schemas.js';

const TIMEOUT_MS = 30_000;
const DAY = 24 * HOUR;

let postgres: PostgresServer;
let database: Database;

beforeAll(async () => {
  postgres = await startPostgres({ settings: { autovacuum: 'off' } });
  const url = await postgres.createDatabase();
  await migrate(url);
  database = new Database({ url, poolMax: 2 });
});

afterAll(async () => {
  await database?.close();
  await postgres?.stop();
});

/** Ranks inside the transaction that wrote the rows, where `now()` stands still, then undoes it. */
function given<T>(
  market: Marketplace,
  check: (trending: TrendingRepository, tx: Queryable) => Promise<T>,
) {
  return database.transaction(
    async (tx) => {
      await tx.query('SAVEPOINT empty');
      await insertMarketplace(tx, market);
      const joined = { transaction: (work) => work(tx) } as Pick<Database, 'transaction'>;
      const result = await check(new TrendingRepository(joined as Database), tx);
      await tx.query('ROLLBACK TO empty');
      return result;
    },
    { timeoutMs: TIMEOUT_MS },
  );
}

interface Activity {
  u: number;
  p?: number;
  ratings?: number[];
}

/** One listing for each key, with that activity in the last day, by default in its own category. */
function marketOf(activity: Record<string, Activity>, category?: string): Marketplace {
  const entries = Object.entries(activity);
  const slugs = category ? [category] : Object.keys(activity);
  return {
    categories: slugs.map((slug) => ({ slug, name: `All ${slug}`, trending: true })),
    listings: entries.map(([id]) => ({
      id,
      category: category ?? id,
      title: id,
      status: 'active',
    })),
    sales: entries.flatMap(([listing, { u, p = 0 }]) => [
      ...Array(u).fill({ listing, quantity: 2, age: HOUR }),
      ...Array(p).fill({ listing, quantity: 2, age: DAY + HOUR }),
    ]),
    reviews: entries.flatMap(([listing, { ratings = [] }]) =>
      ratings.map((rating) => ({ listing, rating, age: HOUR })),
    ),
  };
}

const categoriesOf = (market: Marketplace) =>
  given(market, async (_, tx) => (await scoreCategories(tx, '24h')).categories);

const listingsOf = (market: Marketplace, slug: string) =>
  given(market, async (trending) => (await trending.listings(slug, '24h', TIMEOUT_MS))?.listings);

it('agrees with an independent calculation on generated marketplaces', async () => {
  const agrees = (market: Marketplace) =>
    given(market, async (repository, tx) => {
      const [clock] = await tx.query<{ now: Date }>('SELECT now()');
      for (const window of TRENDING_WINDOWS) {
        const period = { window, generatedAt: clock!.now.toISOString() };
        const length = WINDOW_LENGTH[window];
        const block = await scoreCategories(tx, window);
        expect(block).toEqual({ ...period, categories: expectedCategories(market, length) });

        for (const { slug, name, trending } of market.categories) {
          const page = await repository.listings(slug, window, TIMEOUT_MS);
          const listings = expectedListings(market, length, slug);
          expect(page).toEqual(
            trending ? { ...period, category: { slug, name }, listings } : undefined,
          );
        }
      }
    });
  await fc.assert(fc.asyncProperty(marketplaces, agrees), { seed: 1, numRuns: 80 });
});

it('gives the figures of an example worked by hand', async () => {
  // sqrt(4) * 14 / 12 * (34 / 8) / 5
  expect(await categoriesOf(marketOf({ tea: { u: 4, p: 2, ratings: [5, 5, 4] } }))).toEqual([
    {
      rank: 1,
      slug: 'tea',
      name: 'All tea',
      score: 1.9833,
      salesCount: 4,
      previousSalesCount: 2,
      unitsSold: 8,
      reviewCount: 3,
      averageRating: 4.67,
      activeListings: 1,
    },
  ]);
});

it('ranks nothing in an empty database', async () => {
  const trending = new TrendingRepository(database);
  expect((await trending.home('7d', TIMEOUT_MS)).categories).toEqual([]);
  expect(await trending.listings('tea', '7d', TIMEOUT_MS)).toBeUndefined();
});

it.each([
  ['a microsecond from now', -1, 0, 0],
  ['now', 0, 1, 0],
  ['just inside the window', DAY - 1, 1, 0],
  ["at the window's start", DAY, 0, 1],
  ['just inside the previous window', 2 * DAY - 1, 0, 1],
  ["at the previous window's start", 2 * DAY, 0, 0],
])('counts a sale and a review dated %s where they belong', async (_, age, current, previous) => {
  const market = marketOf({ tea: { u: 1 } });
  market.sales.push({ listing: 'tea', quantity: 1, age });
  market.reviews.push({ listing: 'tea', rating: 5, age });
  const figures = { salesCount: 1 + current, previousSalesCount: previous, reviewCount: current };
  expect(await categoriesOf(market)).toMatchObject([figures]);
  expect(await listingsOf(market, 'tea')).toMatchObject([figures]);
});

it.each<[Activity, Activity]>([
  [
    { u: 2, p: 2 },
    { u: 8, p: 26 },
  ],
  [
    { u: 2, p: 0 },
    { u: 18, p: 60 },
  ],
  [
    { u: 3, p: 3 },
    { u: 27, p: 101 },
  ],
  [
    { u: 5, p: 14 },
    { u: 5, p: 11, ratings: [1] },
  ],
])('ties %j with %j, and orders them bytewise', async (one, other) => {
  for (const activity of [
    { a: one, Z: other },
    { a: other, Z: one },
  ]) {
    expect(await categoriesOf(marketOf(activity))).toMatchObject([{ slug: 'Z' }, { slug: 'a' }]);
    expect(await listingsOf(marketOf(activity, 'tea'), 'tea')).toMatchObject([
      { id: 'Z' },
      { id: 'a' },
    ]);
  }
});

it('orders by the unrounded score', async () => {
  expect(
    await categoriesOf(marketOf({ a: { u: 1, p: 1001 }, b: { u: 1, p: 1000 } })),
  ).toMatchObject([
    { slug: 'b', score: 0.0087 },
    { slug: 'a', score: 0.0087 },
  ]);
});

it('keeps the best hundred', async () => {
  const activity = Object.fromEntries(
    Array.from({ length: 130 }, (_, index) => [`k${index}`, { u: 1 + (index % 3) }]),
  );
  const [apart, together] = [marketOf(activity), marketOf(activity, 'tea')];
  expect(await categoriesOf(apart)).toEqual(expectedCategories(apart, DAY));
  expect(await listingsOf(together, 'tea')).toEqual(expectedListings(together, DAY, 'tea'));
});

it('counts an archived listing for its category, but does not list it', async () => {
  const market = marketOf({ gone: { u: 3, ratings: [2] }, here: { u: 1 } }, 'tea');
  market.listings[0]!.status = 'archived';
  expect(await categoriesOf(market)).toMatchObject([
    { salesCount: 4, reviewCount: 1, activeListings: 1 },
  ]);
  expect(await listingsOf(market, 'tea')).toMatchObject([{ id: 'here', averageRating: null }]);

  market.listings[1]!.status = 'archived';
  expect(await categoriesOf(market)).toEqual([]);
  expect(await listingsOf(market, 'tea')).toEqual([]);
});

it('adds up quantities past 32 bits', async () => {
  const market = marketOf({ tea: { u: 0 } });
  market.sales = Array(3).fill({ listing: 'tea', quantity: 2 ** 31 - 1, age: HOUR });
  expect(await categoriesOf(market)).toMatchObject([{ unitsSold: 3 * (2 ** 31 - 1) }]);
});

it('reads only the sales of its windows, and of its category, without any statistics', async () => {
  const market = marketOf({ tea: { u: 20, p: 10 }, coffee: { u: 300 } });
  for (let index = 0; index < 20_000; index++) {
    market.sales.push({ listing: 'tea', quantity: 1, age: 3 * DAY + index * HOUR });
  }
  await given(market, async (trending, tx) => {
    const rowsRead = async () => {
      const [row] = await tx.query<{ count: number }>(
        `SELECT (seq_tup_read + idx_tup_fetch)::integer AS count
         FROM pg_stat_xact_user_tables WHERE relname = 'sales'`,
      );
      return row!.count;
    };
    const before = await rowsRead();
    await scoreCategories(tx, '24h');
    expect((await rowsRead()) - before).toBe(330);
    await trending.listings('tea', '24h', TIMEOUT_MS);
    expect((await rowsRead()) - before).toBe(330 + 30);
  });
});

it('gives up at its deadline', async () => {
  await database.transaction(async (tx) => {
    await tx.query('LOCK TABLE sales');
    const trending = new TrendingRepository(database);
    await expect(trending.home('7d', 50)).rejects.toThrow(DatabaseUnavailableError);
    await expect(trending.listings('tea', '7d', 50)).rejects.toThrow(DatabaseUnavailableError);
  });
});
