import { Injectable } from '@nestjs/common';
import { type CachedValue, StampedeCache } from '#cache';
import { listingCache } from './listings.cache.js';
import { ListingsRepository } from './listings.repository.js';
import type { StoredListing } from './listings.schemas.js';

export type CachedListing = CachedValue<StoredListing>;

/** Reads many listings at once, from the same entries and as strictly as `GET /listings/:id`. */
@Injectable()
export class CachedListings {
  constructor(
    private readonly cache: StampedeCache,
    private readonly listings: ListingsRepository,
  ) {}

  /** In the order of `ids`, which may be up to 1,000, with `undefined` for each that is unknown. */
  findMany(ids: readonly string[]): Promise<(CachedListing | undefined)[]> {
    const list = ids.map((id) => ({ id }));
    return this.cache.getOrLoadMany(listingCache, list, async (missing) => {
      const stored = await this.listings.findMany(missing.map(({ id }) => id));
      const byId = new Map(stored.map((listing) => [listing.id, listing]));
      return missing.map(({ id }) => byId.get(id));
    });
  }
}
