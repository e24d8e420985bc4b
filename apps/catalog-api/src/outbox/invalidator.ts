import { Injectable } from '@nestjs/common';
import { type CacheDefinition, StampedeCache } from '#cache';
import { categoriesCache } from '../categories/categories.cache.js';
import { listingCache } from '../listings/listings.cache.js';
import type { IdParams } from '../records/fields.js';
import { sellerCache } from '../sellers/sellers.cache.js';
import { Settings } from '../settings/settings.js';
import {
  categoryTrendingCache,
  trendingCache,
  type WindowArgs,
} from '../trending/trending.caches.js';
import type { Change, Subject } from './outbox.repository.js';

/** The ids of the rows that changed, or undefined if any may have. */
type Keys = readonly string[] | undefined;

type Reactions = Partial<Record<Subject, (keys: Keys) => Promise<unknown>>>;

/** Knows which cache entries show which rows. */
@Injectable()
export class Invalidator {
  private readonly windows: WindowArgs[];
  private readonly ofRecords: Reactions = {
    listings: (ids) => this.records(listingCache, ids),
    sellers: (ids) => this.records(sellerCache, ids),
    categories: () => this.cache.invalidate(categoriesCache, undefined),
  };
  private readonly ofRankings: Reactions = {
    categories: (slugs) => Promise.all([this.rerank(), this.offers(slugs)]),
    offers: (slugs) => this.offers(slugs),
    rankings: () => this.rerank(),
  };

  constructor(
    private readonly cache: StampedeCache,
    settings: Settings,
  ) {
    this.windows = settings.windows.map(({ name }) => ({ window: name }));
  }

  /**
   * Rejects unless Redis took every one of them. This pod's own copies obey either way.
   * @param announced what this pod has been asked to write, which may have changed nothing
   */
  async apply(logged: readonly Change[], announced: readonly Change[]): Promise<void> {
    await Promise.all([
      ...react(this.ofRecords, [...announced, ...logged]),
      ...react(this.ofRankings, logged),
    ]);
  }

  /** For a cache that may have missed anything. */
  async distrustRecords(): Promise<void> {
    const definitions = [listingCache, sellerCache, categoriesCache];
    await Promise.all(definitions.map((each) => this.cache.invalidateAll(each)));
  }

  /** The windows only expire, so that nobody waits. Each one's pass then expires its categories. */
  rerank(): Promise<void> {
    return this.cache.expireMany(trendingCache, this.windows);
  }

  private records(definition: CacheDefinition<IdParams>, ids: Keys): Promise<void> {
    if (ids === undefined) return this.cache.invalidateAll(definition);
    return this.cache.invalidateMany(
      definition,
      ids.map((id) => ({ id })),
    );
  }

  /** What these categories' rankings show is wrong, and costs a lookup to put right. */
  private offers(slugs: Keys): Promise<void> {
    if (slugs === undefined) return this.cache.invalidateAll(categoryTrendingCache);
    const list = slugs.flatMap((category) => this.windows.map((args) => ({ ...args, category })));
    return this.cache.invalidateMany(categoryTrendingCache, list);
  }
}

function react(reactions: Reactions, changes: readonly Change[]): Promise<unknown>[] {
  return Object.entries(reactions).flatMap(([subject, invalidate]) => {
    const lists = changes.filter((change) => change.subject === subject).map(({ keys }) => keys);
    if (lists.length === 0) return [];
    return invalidate(lists.every((keys) => keys !== null) ? lists.flat() : undefined);
  });
}
