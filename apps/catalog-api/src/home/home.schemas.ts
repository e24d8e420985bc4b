import { z } from 'zod';
import type { CachedValue } from '#cache';
import { attributes } from '../records/attributes.js';
import { MAX_INTEGER } from '../records/fields.js';
import {
  countParameter,
  HOME_SIZE,
  RANKING_SIZE,
  trendingCategories,
  trendingCategory,
  trendingListings,
  windowParameter,
} from '../trending/trending.schemas.js';

const steering = {
  perSeller: countParameter(RANKING_SIZE, RANKING_SIZE).describe(
    'The most listings of one seller on a shelf.',
  ),
  minSales: countParameter(1, MAX_INTEGER).describe(
    'The least `salesCount` of a listing on a shelf.',
  ),
};

export const homeQuery = z.compile(
  z.object({
    window: windowParameter,
    categories: countParameter(8, HOME_SIZE.categories).describe('How many categories to return.'),
    listings: countParameter(4, HOME_SIZE.listings).describe('How many listings for each.'),
    ...steering,
  }),
);
export type HomeQuery = Required<z.infer<typeof homeQuery>>;

export const shelfQuery = z.compile(
  z.object({
    window: windowParameter,
    listings: countParameter(24, RANKING_SIZE).describe('How many listings to return.'),
    ...steering,
  }),
);
export type ShelfQuery = Required<z.infer<typeof shelfQuery>>;

const UNVOUCHED = 'As of the request, or null if that cannot be vouched for.';

const homeListing = z
  .object({
    id: z.string(),
    title: z.string(),
    priceCents: z.int().nullable().describe(UNVOUCHED),
    stock: z.int().nullable().describe(UNVOUCHED),
    attributes,
  })
  .meta({ id: 'ShelfListing' });
export type HomeListing = CachedValue<z.infer<typeof homeListing>>;

const listings = z.array(homeListing).describe('The best that are active and in stock.');

export const categoryPageSchema = trendingListings.extend({ listings }).meta({ id: 'Shelf' });
export type CategoryPage = CachedValue<z.infer<typeof categoryPageSchema>>;

export const homeSchema = trendingCategories
  .extend({
    categories: z.array(trendingCategory.extend({ listings }).meta({ id: 'HomeCategory' })),
  })
  .meta({ id: 'Home' });
export type Home = CachedValue<z.infer<typeof homeSchema>>;
