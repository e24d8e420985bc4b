import { Table } from '../records/table.js';
import type { Sale } from './sales.schemas.js';

export const salesTable = new Table<Sale>({
  name: 'sales',
  key: 'id',
  columns: {
    id: { name: 'id', type: 'text' },
    listingId: {
      name: 'listing_id',
      type: 'text',
      references: { table: 'listings', column: 'id' },
    },
    quantity: { name: 'quantity', type: 'integer' },
    soldAt: { name: 'sold_at', type: 'timestamptz' },
    buyerId: { name: 'buyer_id', type: 'text', initial: null },
  },
});
