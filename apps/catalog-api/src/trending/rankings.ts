import type { TrendingCategories, TrendingListing, TrendingListings } from './trending.schemas.js';

export type ListingCard = Pick<TrendingListing, 'id' | 'title' | 'attributes'>;

/** What a shelf limits the number of. */
export interface Kin {
  sellerId: string;
  productId: string | null;
}

/** One category's best listings, best first. */
export interface Leaders {
  /** Enough to replace those that go, with the best of the sold-out ones in case they come back. */
  ids: string[];
  /** Each one's `salesCount`. Like a card's `Kin`, it is not in an entry that a pod of 0.2.0 has made. */
  sales?: number[];
  /** The first that were in stock, to show if their records cannot be read. */
  cards: (ListingCard & Partial<Kin>)[];
}

/** For how long an entry may be kept. It depends on its window's settings and on its pass. */
export interface Timed {
  timing: { freshMs: number; livesForMs: number; passMs: number };
}

/** One window's entry in the cache: the ranking, and the leaders of its first categories. */
export interface HomeRanking extends TrendingCategories, Partial<Timed> {
  leaders: Leaders[];
}

/** One category's entry in the cache. */
export interface CategoryRanking extends TrendingListings, Timed {
  /** All that its shelf may show, best first. */
  leaders: Omit<Leaders, 'cards'>;
  /** For each of `listings`, or null if it had no stock. */
  inStock: (Kin | null)[];
}
