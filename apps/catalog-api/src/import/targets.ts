import type { z } from 'zod';
import { categorySchema } from '../categories/categories.schemas.js';
import { categoriesTable } from '../categories/categories.table.js';
import { listingSchema } from '../listings/listings.schemas.js';
import { listingsTable } from '../listings/listings.table.js';
import type { Table } from '../records/table.js';
import { reviewSchema } from '../reviews/reviews.schemas.js';
import { reviewsTable } from '../reviews/reviews.table.js';
import { saleSchema } from '../sales/sales.schemas.js';
import { salesTable } from '../sales/sales.table.js';
import { sellerSchema } from '../sellers/sellers.schemas.js';
import { sellersTable } from '../sellers/sellers.table.js';
import type { TableName } from './options.js';

export type Item = Record<string, unknown>;

/** A table, and the schema that its `POST` route holds each item to. */
export interface Target {
  name: TableName;
  table: Table<Item>;
  schema: z.ZodObject<Record<string, z.ZodType>>;
  /** The fields that the aggregates read. A change to a category starts them by its trigger. */
  rankedBy: readonly string[];
}

export const TARGETS: Record<TableName, Target> = {
  categories: target('categories', categoriesTable, categorySchema),
  sellers: target('sellers', sellersTable, sellerSchema),
  listings: target('listings', listingsTable, listingSchema, ['category', 'status', 'trending']),
  sales: target('sales', salesTable, saleSchema, ['listingId', 'quantity', 'soldAt', 'buyerId']),
  reviews: target('reviews', reviewsTable, reviewSchema, ['listingId', 'rating', 'reviewedAt']),
};

function target<Row extends Item>(
  name: TableName,
  table: Table<Row>,
  schema: z.ZodType<Row> & Target['schema'],
  rankedBy: readonly (keyof Row & string)[] = [],
): Target {
  return { name, table: table as unknown as Table<Item>, schema, rankedBy };
}
