// The ranking worked out row by row, in exact arithmetic, sharing nothing with the SQL.

/** Ages are microseconds before now, the resolution of Postgres. Future rows have negative ones. */
export interface Marketplace {
  categories: { slug: string; name: string; trending: boolean }[];
  listings: { id: string; category: string; title: string; status: string; trending?: boolean }[];
  sales: { listing: string; quantity: number; age: number; buyer?: string | null }[];
  reviews: { listing: string; rating: number; age: number }[];
}

export const HOUR = 3_600_000_000;
export const WINDOW_LENGTH = { '24h': 24 * HOUR, '7d': 7 * 24 * HOUR, '30d': 30 * 24 * HOUR };

export function expectedCategories(market: Marketplace, length: number) {
  const entries = market.categories
    .filter(({ trending }) => trending)
    .map(({ slug, name }) => {
      const listings = market.listings.filter(({ category }) => category === slug);
      const activeListings = listings.filter(({ status }) => status === 'active').length;
      return {
        key: slug,
        listings: listings.filter(mayTrend),
        fields: { slug, name, activeListings },
      };
    })
    .filter(({ fields }) => fields.activeListings > 0);
  return rank(market, length, entries);
}

export function expectedListings(market: Marketplace, length: number, slug: string) {
  const entries = market.listings
    .filter(({ category, status }) => category === slug && status === 'active')
    .filter(mayTrend)
    .map(({ id, title }) => ({ key: id, listings: [{ id }], fields: { id, title } }));
  return rank(market, length, entries);
}

interface Entry {
  key: string;
  listings: { id: string }[];
  fields: object;
}

function rank(market: Marketplace, length: number, entries: Entry[]) {
  return entries
    .map((entry) => ({ ...entry, ...measure(market, length, entry) }))
    .filter(({ figures }) => figures.salesCount > 0)
    .sort(
      (a, b) =>
        Number(b.square.over * a.square.under - a.square.over * b.square.under) ||
        Buffer.compare(Buffer.from(a.key), Buffer.from(b.key)),
    )
    .slice(0, 100)
    .map(({ fields, figures }, index) => ({ rank: index + 1, ...fields, ...figures }));
}

function measure({ sales, reviews }: Marketplace, length: number, { listings }: Entry) {
  const ids = new Set(listings.map(({ id }) => id));
  const inWindow = (back: number) => (row: { listing: string; age: number }) =>
    ids.has(row.listing) && Math.floor(row.age / length) === back;
  const current = sales.filter(inWindow(0));
  const ratings = reviews.filter(inWindow(0)).map(({ rating }) => rating);
  const [u, p, n, r] = [
    purchases(current),
    purchases(sales.filter(inWindow(1))),
    ratings.length,
    sum(ratings),
  ];

  const square = {
    over: BigInt(u) * BigInt((u + 10) * (r + 20)) ** 2n,
    under: BigInt((p + 10) * (n + 5) * 5) ** 2n,
  };
  const figures = {
    score: roundHalfUp((((Math.sqrt(u) * (u + 10)) / (p + 10)) * ((r + 20) / (n + 5))) / 5, 4),
    salesCount: u,
    previousSalesCount: p,
    unitsSold: sum(current.map(({ quantity }) => quantity)),
    reviewCount: n,
    averageRating: n === 0 ? null : roundHalfUp(r / n, 2),
  };
  return { square, figures };
}

function mayTrend({ trending = true }: Marketplace['listings'][number]) {
  return trending;
}

/** A buyer's sales of one listing are one purchase. */
function purchases(sales: Marketplace['sales']) {
  return new Set(sales.map(({ listing, buyer }, at) => (buyer ? `${listing} ${buyer}` : at))).size;
}

function sum(values: number[]) {
  return values.reduce((total, value) => total + value, 0);
}

/** The nudge lifts an exact half that floating point has put just below it. */
function roundHalfUp(value: number, decimals: number) {
  return Math.round(value * 10 ** decimals + 1e-8) / 10 ** decimals;
}
