import fc from 'fast-check';
import { type PostgresServer, startPostgres } from '#local-stack';
import { Database, type Queryable } from '../database/database.js';
import { migrate } from '../database/migrations.js';
import { categoryRankingOf, homeRankingOf } from './entries.js';
import { insertMarketplace, marketplaces } from './testing/marketplaces.js';
import {
  expectedCategories,
  expectedListings,
  HOUR,
  type Marketplace,
  WINDOW_LENGTH,
} from './testing/reference-ranking.js';
import { TrendingRepository } from './trending.repository.js';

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
      const result = await check(new TrendingRepository(tx), tx);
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

const ONE_DAY = { hours: 24 };
const PERIOD = {} as any;
const bare = (rows: object[]) => rows.map((row) => ({ ...row, attributes: {} }));

async function lookUpListings(
  trending: TrendingRepository,
  window: { hours: number },
  slug: string,
) {
  const [saved] = (await trending.lookUp(window, slug)).categories;
  return saved && categoryRankingOf(PERIOD, saved).listings;
}

const categoriesOf = (market: Marketplace) =>
  given(market, async (trending) => {
    await trending.pass(ONE_DAY);
    return (await trending.lookUp(ONE_DAY)).ranking;
  });

const listingsOf = (market: Marketplace, slug: string) =>
  given(market, async (trending) => {
    await trending.pass(ONE_DAY);
    return lookUpListings(trending, ONE_DAY, slug);
  });

it('agrees with an independent calculation on generated marketplaces', async () => {
  const agrees = (market: Marketplace) =>
    given(market, async (trending) => {
      for (const length of Object.values(WINDOW_LENGTH)) {
        const window = { hours: length / HOUR };
        await trending.pass(window);
        const { ranking, beganAt, now } = await trending.lookUp(window);
        expect([ranking, beganAt]).toEqual([bare(expectedCategories(market, length)), now]);

        for (const { slug, trending: isShown } of market.categories) {
          const listings = bare(expectedListings(market, length, slug));
          expect(await lookUpListings(trending, window, slug)).toEqual(
            isShown ? listings : undefined,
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
      attributes: {},
    },
  ]);
});

it('ranks nothing in an empty database', async () => {
  expect(await categoriesOf(marketOf({}))).toEqual([]);
  expect(await listingsOf(marketOf({}), 'tea')).toBeUndefined();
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
  expect(await categoriesOf(apart)).toEqual(bare(expectedCategories(apart, DAY)));
  expect(await listingsOf(together, 'tea')).toEqual(bare(expectedListings(together, DAY, 'tea')));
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

it('reads only the sales of its windows, once, without any statistics', async () => {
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
    await trending.pass(ONE_DAY);
    await trending.lookUp(ONE_DAY);
    await trending.lookUp(ONE_DAY, 'tea');
    expect((await rowsRead()) - before).toBe(330);
  });
});

it('saves spares for takedowns, for a hidden category, and for leaders that have sold out', async () => {
  const ids = Array.from({ length: 400 }, (_, index) => `k${100 + index}`);
  const market = marketOf(Object.fromEntries(ids.map((id) => [id, { u: 1 }])), 'tea');
  await given(market, async (trending, tx) => {
    await tx.query('UPDATE listings SET stock = 0 WHERE id = ANY ($1)', [ids.slice(0, 250)]);
    await trending.pass(ONE_DAY);
    const [leaders] = homeRankingOf(PERIOD, await trending.lookUp(ONE_DAY)).leaders;
    expect(leaders!.ids).toEqual([...ids.slice(0, 12), ...ids.slice(250, 350)]);
    expect(leaders!.cards.map(({ id }) => id)).toEqual(ids.slice(250, 262));

    await tx.query('UPDATE categories SET trending = false');
    await trending.pass(ONE_DAY);
    await tx.query('UPDATE categories SET trending = true');
    await tx.query("UPDATE listings SET status = 'archived' WHERE id = ANY ($1)", [
      ids.slice(0, 100),
    ]);
    const listings = await lookUpListings(trending, ONE_DAY, 'tea');
    expect(listings!.map(({ id }) => id)).toEqual(ids.slice(100, 200));
  });
});
