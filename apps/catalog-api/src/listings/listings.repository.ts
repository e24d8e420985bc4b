import { Injectable } from '@nestjs/common';
import { Loads } from '#cache';
import { Database } from '../database/database.js';
import { OutboxRelay } from '../outbox/outbox-relay.js';
import type { Written } from '../records/batch.js';
import type { IdParams } from '../records/fields.js';
import { listingCache } from './listings.cache.js';
import type { Listing, ListingChanges, StoredListing } from './listings.schemas.js';
import { listingsTable } from './listings.table.js';

@Injectable()
export class ListingsRepository {
  constructor(
    private readonly database: Database,
    private readonly relay: OutboxRelay,
  ) {}

  @Loads(listingCache)
  find({ id }: IdParams): Promise<StoredListing | undefined> {
    return listingsTable.find(this.database, id);
  }

  findMany(ids: readonly string[]): Promise<StoredListing[]> {
    return listingsTable.findMany(this.database, ids);
  }

  upsert(listings: readonly Listing[]): Promise<Written> {
    const ids = listings.map(({ id }) => id);
    return this.relay.announce('listings', ids, listingsTable.upsert(this.database, listings));
  }

  patch(id: string, changes: ListingChanges): Promise<StoredListing | undefined> {
    return this.relay.announce('listings', [id], listingsTable.patch(this.database, id, changes));
  }
}
