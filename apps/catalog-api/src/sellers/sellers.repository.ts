import { Injectable } from '@nestjs/common';
import { Loads } from '#cache';
import { Database } from '../database/database.js';
import { OutboxRelay } from '../outbox/outbox-relay.js';
import type { Written } from '../records/batch.js';
import type { IdParams } from '../records/fields.js';
import { sellerCache } from './sellers.cache.js';
import type { Seller, SellerChanges, StoredSeller } from './sellers.schemas.js';
import { sellersTable } from './sellers.table.js';

@Injectable()
export class SellersRepository {
  constructor(
    private readonly database: Database,
    private readonly relay: OutboxRelay,
  ) {}

  @Loads(sellerCache)
  find({ id }: IdParams): Promise<StoredSeller | undefined> {
    return sellersTable.find(this.database, id);
  }

  upsert(sellers: readonly Seller[]): Promise<Written> {
    const ids = sellers.map(({ id }) => id);
    return this.relay.announce('sellers', ids, sellersTable.upsert(this.database, sellers));
  }

  patch(id: string, changes: SellerChanges): Promise<StoredSeller | undefined> {
    return this.relay.announce('sellers', [id], sellersTable.patch(this.database, id, changes));
  }

  async delete(id: string): Promise<void> {
    await this.relay.announce('sellers', [id], sellersTable.delete(this.database, id));
  }
}
