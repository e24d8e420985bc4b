import { defineCache } from '#cache';
import { MAX_WAIT } from '../caching/timeouts.js';
import { LONG_TAIL_TURNS } from './ranking-turns.js';
import type { HomeRanking, ListingScores } from './rankings.js';
import {
  TRENDING_WINDOWS,
  type TrendingListings,
  type TrendingWindow,
} from './trending.schemas.js';

export interface WindowArgs {
  window: TrendingWindow;
}

export interface CategoryArgs extends WindowArgs {
  category: string;
}

export const HOME_PAGE: WindowArgs = { window: '7d' };
export const EVERY_WINDOW: readonly WindowArgs[] = TRENDING_WINDOWS.map((window) => ({ window }));

/** The `TRENDING_*` settings replace these. */
const timing = { fresh: '10m', staleUntil: '1h', loadTimeout: '30s' } as const;

export const trendingCache = defineCache<WindowArgs, HomeRanking>({
  name: 'trending',
  version: 3,
  key: ({ window }) => (window === HOME_PAGE.window ? [] : [window]),
  warm: EVERY_WINDOW,
  maxWait: MAX_WAIT,
  ...timing,
});

/** The long tail: three rankings for each category, loaded when someone asks. */
export const categoryTrendingCache = defineCache<CategoryArgs, TrendingListings | undefined>({
  name: 'category-trending',
  key: ({ category, window }) => [category, window],
  nearBytes: 48 * 2 ** 20,
  maxFleetLoads: LONG_TAIL_TURNS,
  maxWait: MAX_WAIT,
  ...timing,
});

/**
 * What a category's ranking is made from. A takedown drops the ranking and leaves these, so it costs
 * a lookup and no aggregate. They last half as long, so a ranking that has turned stale finds none.
 */
export const categoryScoresCache = defineCache<CategoryArgs, ListingScores | undefined>({
  name: 'category-scores',
  key: ({ category, window }) => [category, window],
  fresh: '5m',
  loadTimeout: timing.loadTimeout,
  near: false,
  // `near: false` still keeps copies, to spare fetching. These are read too seldom to be worth any.
  nearBytes: 1,
});
