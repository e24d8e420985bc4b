import type { z } from 'zod';
import { batchOf } from '../records/batch.js';
import { EXAMPLE_NOW, id, integer, record, time } from '../records/fields.js';

export const reviewSchema = record({
  id,
  listingId: id,
  rating: integer(1, 5),
  reviewedAt: time,
}).meta({
  id: 'ReviewInput',
  example: { id: 'review-1', listingId: 'mug-1', rating: 5, reviewedAt: EXAMPLE_NOW },
});
export type Review = z.output<typeof reviewSchema>;

export const reviewBatch = batchOf(reviewSchema, 'id');
