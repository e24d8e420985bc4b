import { z } from 'zod';
import { attributes } from '../records/attributes.js';
import { slug } from '../records/fields.js';

/** How many rows a ranking holds. Every `limit` is cut from these. */
export const RANKING_SIZE = 100;

/** The most that the home page shows: so many categories, each with so many listings. */
export const HOME_SIZE = { categories: 20, listings: 12 } as const;

/** Marks the schemas that OpenAPI completes with the windows which this service keeps. */
export const WINDOW_FORMAT = 'trending-window';
const windowName = z.string('must be given once').meta({ format: WINDOW_FORMAT });

/** Forms and URL builders send an unset parameter as `limit=`. */
function tidy(value: unknown): unknown {
  return typeof value === 'string' ? value.trim().toLowerCase() || undefined : value;
}

function digitsAsNumber(value: unknown): unknown {
  return typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
}

/** `WindowPipe` checks it, and fills in the default. */
export const windowParameter = z
  .preprocess(tidy, windowName.optional())
  .describe('How far back to count sales and reviews, in any letter case.');

export function countParameter(usual: number, most: number): z.ZodType<number> {
  const rule = `must be a whole number from 1 to ${most}`;
  return z.preprocess(
    (value) => digitsAsNumber(tidy(value)),
    z.int(rule).min(1, rule).max(most, rule).default(usual),
  );
}

export const trendingQuery = z.compile(
  z.object({
    window: windowParameter,
    limit: countParameter(20, RANKING_SIZE).describe('How many rows to return, from the top.'),
  }),
);
export type TrendingQuery = Required<z.infer<typeof trendingQuery>>;

export const categoryParams = z.compile(
  z.object({ category: slug.describe("A category's slug.") }),
);

const count = z.int().nonnegative();
const rank = z.int().positive().describe('The place in the ranking, from 1.');

const period = {
  window: windowName.describe('The window that was ranked.'),
  generatedAt: z.iso.datetime().describe("When the window ends, by the database's clock."),
};

const category = {
  slug: z.string().meta({ description: "The category's id.", example: 'board-games' }),
  name: z.string().meta({ description: "The category's name.", example: 'Board Games' }),
  attributes,
};

const figures = {
  score: z
    .number()
    .describe('Volume, times growth over the previous window, times rating; to 4 decimals.'),
  salesCount: count.describe(
    "Sales in the window, whatever their quantity. A buyer's sales of a listing count once.",
  ),
  previousSalesCount: count.describe('Sales in the window before it.'),
  unitsSold: count.describe("The sum of the quantities of the window's sales."),
  reviewCount: count.describe('Reviews written in the window.'),
  averageRating: z
    .number()
    .min(1)
    .max(5)
    .nullable()
    .describe('Their mean rating, to 2 decimals; null if there are none.'),
};

export const trendingCategory = z
  .object({
    rank,
    ...category,
    ...figures,
    activeListings: count.describe('Listings of the category that are not archived.'),
  })
  .meta({ id: 'TrendingCategory' });
export type TrendingCategory = z.infer<typeof trendingCategory>;

export const trendingCategories = z
  .object({
    ...period,
    categories: z.array(trendingCategory).describe('Highest score first; ties in order of slug.'),
  })
  .meta({ id: 'TrendingCategories' });
export type TrendingCategories = z.infer<typeof trendingCategories>;

const trendingListing = z
  .object({
    rank,
    id: z.string().describe("The listing's id. `GET /listings/{id}` has its price and stock."),
    title: z.string().describe("The listing's title."),
    attributes,
    ...figures,
  })
  .meta({ id: 'TrendingListing' });
export type TrendingListing = z.infer<typeof trendingListing>;

export const trendingListings = z
  .object({
    ...period,
    category: z.object(category),
    listings: z.array(trendingListing).describe('Highest score first; ties in order of id.'),
  })
  .meta({ id: 'TrendingListings' });
export type TrendingListings = z.infer<typeof trendingListings>;
