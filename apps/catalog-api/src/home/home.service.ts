import { Injectable } from '@nestjs/common';
import { type Peeked, StampedeCache } from '#cache';
import { trendingCache } from '../trending/trending.caches.js';
import { TrendingService } from '../trending/trending.service.js';
import type { Home, HomeQuery } from './home.schemas.js';
import { Shelves } from './shelves.js';

/** Joins a ranking, which may be stale, with prices, which may not. */
@Injectable()
export class HomeService {
  constructor(
    private readonly cache: StampedeCache,
    private readonly trending: TrendingService,
    private readonly shelves: Shelves,
  ) {}

  /** `cacheStatus` is about the ranking. */
  async read(query: HomeQuery): Promise<{ block: Home; cacheStatus: string }> {
    const args = { window: query.window };
    const wasHeld = this.cache.peek(trendingCache, args) !== undefined;
    const { window, generatedAt, categories, leaders } = await this.cache.getOrLoad(
      trendingCache,
      args,
      () => this.trending.categories(args),
    );
    const cacheStatus = statusOf(wasHeld ? this.cache.peek(trendingCache, args) : undefined);

    const shown = categories.slice(0, query.categories);
    const listings = await this.shelves.fill(
      shown.map(({ slug }, index) => ({ slug, leaders: leaders[index]! })),
      query.listings,
    );
    const filled = shown.map((category, index) => ({ ...category, listings: listings[index]! }));
    return { block: { window, generatedAt, categories: filled }, cacheStatus };
  }
}

/** In the form that the cached routes use. */
function statusOf(held: Peeked<unknown> | undefined): string {
  if (!held) return 'StampedeCache; fwd=miss';
  const seconds = Math.floor(held.freshForMs / 1000);
  const [ttl, detail] = held.stale ? [Math.min(seconds, -1), 'stale'] : [seconds, 'near'];
  return `StampedeCache; hit; ttl=${ttl}; detail=${detail}`;
}
