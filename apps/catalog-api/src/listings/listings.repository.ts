import { Injectable } from '@nestjs/common';
import { Loads } from '#cache';
import { Database, type Queryable } from '../database/database.js';
import { OutboxRelay } from '../outbox/outbox-relay.js';
import type { Written } from '../records/batch.js';
import type { IdParams } from '../records/fields.js';
import { listingCache } from './listings.cache.js';
import type { Listing, ListingChanges, ListingUpdate, StoredListing } from './listings.schemas.js';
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

  patchMany(updates: readonly ListingUpdate[]): Promise<Written> {
    const ids = updates.map(({ id }) => id);
    return this.relay.announce('listings', ids, listingsTable.patchMany(this.database, updates));
  }

  delete(id: string): Promise<void> {
    const deleted = this.database.transaction((tx) => deleteWithHistory(tx, id), { isWrite: true });
    return this.relay.announce('listings', [id], deleted);
  }
}

/**
 * The lock waits for those who are adding sales or reviews, and keeps out the next. Only a later
 * statement sees what they added. Those rows are locked in key order, as every batch locks them.
 */
async function deleteWithHistory(tx: Queryable, id: string): Promise<void> {
  const locked = await tx.query('SELECT FROM listings WHERE id = $1 FOR UPDATE', [id]);
  if (locked.length === 0) return;
  for (const table of ['sales', 'reviews']) {
    const own = `SELECT id FROM ${table} WHERE listing_id = $1 ORDER BY id FOR UPDATE`;
    await tx.query(`DELETE FROM ${table} WHERE id = ANY (ARRAY(${own}))`, [id]);
  }
  await listingsTable.delete(tx, id);
}
