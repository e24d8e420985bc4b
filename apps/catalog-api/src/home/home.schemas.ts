import { z } from 'zod';
import type { CachedValue } from '#cache';
import { attributes } from '../records/attributes.js';
import {
  countParameter,
  HOME_SIZE,
  trendingCategories,
  trendingCategory,
  windowParameter,
} from '../trending/trending.schemas.js';

export const homeQuery = z.compile(
  z.object({
    window: windowParameter,
    categories: countParameter(8, HOME_SIZE.categories).describe('How many categories to return.'),
    listings: countParameter(4, HOME_SIZE.listings).describe('How many listings for each.'),
  }),
);
export type HomeQuery = z.infer<typeof homeQuery>;

const UNVOUCHED = 'As of the request, or null if that cannot be vouched for.';

const homeListing = z.object({
  id: z.string(),
  title: z.string(),
  priceCents: z.int().nullable().describe(UNVOUCHED),
  stock: z.int().nullable().describe(UNVOUCHED),
  attributes,
});
export type HomeListing = CachedValue<z.infer<typeof homeListing>>;

export const homeSchema = trendingCategories.extend({
  categories: z.array(
    trendingCategory.extend({
      listings: z.array(homeListing).describe('The best that are active and in stock.'),
    }),
  ),
});
export type Home = CachedValue<z.infer<typeof homeSchema>>;
