import { defineCache } from '#cache';
import { MAX_WAIT } from '../caching/timeouts.js';
import { USUAL_WINDOW } from '../settings/windows.js';
import type { CategoryRanking, HomeRanking, Timed } from './rankings.js';

export interface WindowArgs {
  window: string;
}

export interface CategoryArgs extends WindowArgs {
  category: string;
}

const ofRankings = {
  // The `TRENDING_*` settings replace these three, and say which windows are warmed.
  fresh: '10m',
  staleUntil: '1h',
  loadTimeout: '30s',
  maxWait: MAX_WAIT,
  freshFor: ({ timing }: Partial<Timed>) => timing!.freshMs,
  lifetime: ({ timing }: Partial<Timed>) => timing!.livesForMs,
} as const;

export const trendingCache = defineCache<WindowArgs, HomeRanking>({
  name: 'trending',
  version: 3,
  key: ({ window }) => (window === USUAL_WINDOW ? [] : [window]),
  ...ofRankings,
});

/** The long tail: a ranking for each category and window, looked up when someone asks. */
export const categoryTrendingCache = defineCache<CategoryArgs, CategoryRanking | undefined>({
  name: 'category-trending',
  version: 2,
  key: ({ category, window }) => [category, window],
  nearBytes: 48 * 2 ** 20,
  ...ofRankings,
});

/** The key in Redis of a window's ranking of the categories. */
export function trendingKey(namespace: string, args: WindowArgs): string {
  const { name, version, key } = trendingCache;
  return [namespace, name, `v${version}`, ...(key!(args) as string[])].join(':');
}
