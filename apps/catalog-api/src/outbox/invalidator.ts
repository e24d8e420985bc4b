import { Injectable } from '@nestjs/common';
import { type CacheDefinition, StampedeCache } from '#cache';
import { categoriesCache } from '../categories/categories.cache.js';
import { listingCache } from '../listings/listings.cache.js';
import type { IdParams } from '../records/fields.js';
import { sellerCache } from '../sellers/sellers.cache.js';
import { categoryTrendingCache, EVERY_WINDOW, trendingCache } from '../trending/trending.caches.js';
import type { Change, Subject } from './outbox.repository.js';

/** The ids of the rows that changed, or undefined if any may have. */
type Keys = readonly string[] | undefined;

/** Knows which cache entries show which rows. */
@Injectable()
export class Invalidator {
  private readonly bySubject: Record<Subject, (keys: Keys) => Promise<unknown>> = {
    listings: (ids) => this.records(listingCache, ids),
    sellers: (ids) => this.records(sellerCache, ids),
    categories: (slugs) =>
      Promise.all([this.cache.invalidate(categoriesCache, undefined), this.rankings(slugs)]),
    rankings: (slugs) => this.rankings(slugs),
  };

  constructor(private readonly cache: StampedeCache) {}

  /** Rejects unless Redis took every one of them. This pod's own copies obey either way. */
  async apply(changes: readonly Change[]): Promise<void> {
    const work = Object.entries(this.bySubject).map(async ([subject, invalidate]) => {
      const lists = changes.filter((change) => change.subject === subject).map(({ keys }) => keys);
      if (lists.length === 0) return;
      await invalidate(lists.every((keys) => keys !== null) ? lists.flat() : undefined);
    });
    await Promise.all(work);
  }

  /** For a cache that may have missed anything. */
  async distrustRecords(): Promise<void> {
    const definitions = [listingCache, sellerCache, categoriesCache];
    await Promise.all(definitions.map((each) => this.cache.invalidateAll(each)));
  }

  /** They only expire, so that nobody waits. */
  async distrustRankings(): Promise<void> {
    const { cache } = this;
    await Promise.all([
      cache.expireMany(trendingCache, EVERY_WINDOW),
      cache.expireAll(categoryTrendingCache),
    ]);
  }

  private records(definition: CacheDefinition<IdParams>, ids: Keys): Promise<void> {
    if (ids === undefined) return this.cache.invalidateAll(definition);
    return this.cache.invalidateMany(
      definition,
      ids.map((id) => ({ id })),
    );
  }

  /** The home page's rankings only expire, so that nobody waits for their rebuild. */
  private async rankings(slugs: Keys): Promise<void> {
    const own = slugs?.flatMap((category) => EVERY_WINDOW.map((args) => ({ ...args, category })));
    await Promise.all([
      this.cache.expireMany(trendingCache, EVERY_WINDOW),
      own
        ? this.cache.invalidateMany(categoryTrendingCache, own)
        : this.cache.invalidateAll(categoryTrendingCache),
    ]);
  }
}
