import { z } from 'zod';
import { attributes } from '../records/attributes.js';
import { batchOf } from '../records/batch.js';
import {
  flag,
  id,
  integer,
  MAX_INTEGER,
  name,
  oneOf,
  record,
  slug,
  time,
} from '../records/fields.js';

const MAX_IDS = 100;
/** A time further ahead would keep every later write out. */
const CLOCK_SKEW_MS = 5 * 60_000;

const fields = {
  sellerId: id,
  category: slug.describe("A category's slug."),
  title: name,
  priceCents: integer(0, Number.MAX_SAFE_INTEGER),
  stock: integer(0, MAX_INTEGER),
  status: oneOf('active', 'archived').optional().describe('Active at first.'),
  attributes: attributes.optional(),
  trending: flag.optional().describe('False keeps it out of rankings and shelves. True at first.'),
  productId: id.nullish().describe('Listings with the same one are variants. A shelf shows one.'),
  updatedAt: time
    .refine(
      (text) => !(Date.parse(text) > Date.now() + CLOCK_SKEW_MS),
      'must not be over five minutes ahead',
    )
    .nullish()
    .describe('When the source made this change. An older write is skipped. Without it, now.'),
};

export const listingSchema = record({ id, ...fields }).meta({
  id: 'ListingInput',
  example: {
    id: 'mug-1',
    sellerId: 'kiln-works',
    category: 'ceramics',
    title: 'Stoneware mug',
    priceCents: 2400,
    stock: 12,
  },
});
export type Listing = z.output<typeof listingSchema>;

export const listingBatch = batchOf(listingSchema, 'id');

export const listingChanges = record(fields)
  .partial()
  .meta({ id: 'ListingChanges', example: { priceCents: 1900 } });
export type ListingChanges = z.output<typeof listingChanges>;

const listingUpdate = record({ id, ...listingChanges.shape }).meta({
  id: 'ListingUpdate',
  example: { id: 'mug-1', priceCents: 1900, stock: 7 },
});
export type ListingUpdate = z.output<typeof listingUpdate>;

export const listingUpdates = batchOf(listingUpdate, 'id');

export const storedListingSchema = listingSchema.required().meta({ id: 'Listing' });
export type StoredListing = Required<Listing>;

export const patchedListingSchema = storedListingSchema
  .extend({
    skipped: z
      .literal(1)
      .optional()
      .describe('Only if the change was older than the stored listing.'),
  })
  .meta({ id: 'PatchedListing' });

/** A repeated parameter adds to the list. Empty places are skipped, and a repeated id counts once. */
export const idsQuery = z.compile(
  z.object({
    ids: z
      .union([z.string(), z.array(z.string())], 'is required, as in ?ids=a,b,c')
      .transform((lists): unknown[] =>
        [...new Set(String(lists).split(','))].filter((each) => each !== ''),
      )
      .pipe(z.array(z.unknown()).max(MAX_IDS, `must have at most ${MAX_IDS} ids`))
      .pipe(z.array(id))
      .meta({ description: 'Up to 100 ids, with commas between them.', example: 'mug-1,mug-2' }),
  }),
);
export type IdsQuery = z.output<typeof idsQuery>;

export const foundListingsSchema = z
  .object({
    listings: z.array(storedListingSchema).describe('In the order asked.'),
    missing: z.array(id).describe('The ids that no listing has, in the order asked.'),
  })
  .meta({ id: 'FoundListings' });
