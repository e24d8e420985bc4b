import { Injectable } from '@nestjs/common';
import { type CacheDefinition, StampedeCache } from '#cache';
import { categoriesCache } from '../categories/categories.cache.js';
import { listingCache } from '../listings/listings.cache.js';
import type { IdParams } from '../records/fields.js';
import { sellerCache } from '../sellers/sellers.cache.js';
import {
  type CategoryArgs,
  categoryScoresCache,
  categoryTrendingCache,
  EVERY_WINDOW,
  trendingCache,
} from '../trending/trending.caches.js';
import type { Change, Subject } from './outbox.repository.js';

/** The ids of the rows that changed, or undefined if any may have. */
type Keys = readonly string[] | undefined;

/** Knows which cache entries show which rows. */
@Injectable()
export class Invalidator {
  private readonly bySubject: Record<Subject, (keys: Keys) => Promise<unknown>> = {
    // Nothing tells which categories a change to all listings has touched, as in a TRUNCATE.
    listings: (ids) =>
      ids
        ? this.records(listingCache, ids)
        : Promise.all([this.records(listingCache, undefined), this.offers(undefined)]),
    sellers: (ids) => this.records(sellerCache, ids),
    categories: (slugs) =>
      Promise.all([this.cache.invalidate(categoriesCache, undefined), this.rankings(slugs)]),
    offers: (slugs) => this.offers(slugs),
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
      cache
        .invalidateAll(categoryScoresCache)
        .finally(() => cache.expireAll(categoryTrendingCache)),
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
    await Promise.all([
      this.cache.expireMany(trendingCache, EVERY_WINDOW),
      // In this order, or a ranking could be made again from the old scores.
      this.ofCategories(categoryScoresCache, slugs).finally(() => this.offers(slugs)),
    ]);
  }

  private offers(slugs: Keys): Promise<void> {
    return this.ofCategories(categoryTrendingCache, slugs);
  }

  private ofCategories(definition: CacheDefinition<CategoryArgs>, slugs: Keys): Promise<void> {
    if (slugs === undefined) return this.cache.invalidateAll(definition);
    const list = slugs.flatMap((category) => EVERY_WINDOW.map((args) => ({ ...args, category })));
    return this.cache.invalidateMany(definition, list);
  }
}
