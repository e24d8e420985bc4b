import type { z } from 'zod';
import { batchOf } from '../records/batch.js';
import { EXAMPLE_NOW, id, integer, MAX_INTEGER, record, time } from '../records/fields.js';

export const saleSchema = record({
  id,
  listingId: id,
  quantity: integer(1, MAX_INTEGER),
  soldAt: time,
  buyerId: id
    .nullish()
    .describe("One buyer's sales of one listing count once. It is never served."),
}).meta({
  id: 'SaleInput',
  example: { id: 'order-1', listingId: 'mug-1', quantity: 2, soldAt: EXAMPLE_NOW },
});
export type Sale = z.output<typeof saleSchema>;

export const saleBatch = batchOf(saleSchema, 'id');
