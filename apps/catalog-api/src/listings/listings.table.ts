import { Table } from '../records/table.js';
import type { Listing } from './listings.schemas.js';

export const listingsTable = new Table<Listing>({
  name: 'listings',
  key: 'id',
  columns: {
    id: { name: 'id', type: 'text' },
    sellerId: { name: 'seller_id', type: 'text', references: { table: 'sellers', column: 'id' } },
    category: {
      name: 'category',
      type: 'text',
      references: { table: 'categories', column: 'slug' },
    },
    title: { name: 'title', type: 'text' },
    priceCents: { name: 'price_cents', type: 'bigint' },
    stock: { name: 'stock', type: 'integer' },
    status: { name: 'status', type: 'text', initial: 'active' },
    attributes: { name: 'attributes', type: 'json', initial: {} },
    trending: { name: 'trending', type: 'boolean', initial: true },
    productId: { name: 'product_id', type: 'text', initial: null },
    updatedAt: { name: 'updated_at', type: 'timestamptz', initial: null, isClock: true },
  },
});
