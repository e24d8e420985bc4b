import type { z } from 'zod';
import { batchOf } from '../records/batch.js';
import { id, name, record, textUpTo } from '../records/fields.js';

const fields = {
  name,
  bio: textUpTo(20_000).nullable().optional().describe('Null at first, and null clears it.'),
};

export const sellerSchema = record({ id, ...fields }).meta({
  id: 'SellerInput',
  example: { id: 'kiln-works', name: 'Kiln Works', bio: 'Stoneware, fired with wood.' },
});
export type Seller = z.output<typeof sellerSchema>;

export const sellerBatch = batchOf(sellerSchema, 'id');

export const sellerChanges = record(fields)
  .partial()
  .meta({ id: 'SellerChanges', example: { name: 'Kiln & Wheel' } });
export type SellerChanges = z.output<typeof sellerChanges>;

export const storedSellerSchema = sellerSchema.required().meta({ id: 'Seller' });
export type StoredSeller = Required<Seller>;
