import type {
  TrendingCategories,
  TrendingCategory,
  TrendingListing,
  TrendingListings,
} from './trending.schemas.js';

/** What the aggregates give: scores, which are slow to work out and may be old. */
export interface CategoryScores extends Omit<TrendingCategories, 'categories'> {
  categories: Omit<TrendingCategory, 'attributes'>[];
}

export interface ListingScores extends Omit<TrendingListings, 'category' | 'listings'> {
  category: Omit<TrendingListings['category'], 'attributes'>;
  listings: Omit<TrendingListing, 'attributes'>[];
}

export type ListingCard = Pick<TrendingListing, 'id' | 'title' | 'attributes'>;

/** One category's best listings, best first. */
export interface Leaders {
  /** Enough to replace those that go, with the best of the sold-out ones in case they come back. */
  ids: string[];
  /** The first that were in stock, to show if their records cannot be read. */
  cards: ListingCard[];
}

/** One window's entry in the cache: the ranking, and the leaders of its first categories. */
export interface HomeRanking extends TrendingCategories {
  leaders: Leaders[];
}
