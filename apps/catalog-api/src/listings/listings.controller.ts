import { Body, Controller, Param } from '@nestjs/common';
import { Cached } from '#cache';
import { notFound } from '../http/problem.js';
import type { Written } from '../records/batch.js';
import { type IdParams, idParams } from '../records/fields.js';
import { GetRecord, PatchRecord, PostBatch } from '../records/routes.js';
import { listingCache } from './listings.cache.js';
import { ListingsRepository } from './listings.repository.js';
import {
  type Listing,
  listingBatch,
  type ListingChanges,
  listingChanges,
  type StoredListing,
  storedListingSchema,
} from './listings.schemas.js';

@Controller('listings')
export class ListingsController {
  constructor(private readonly listings: ListingsRepository) {}

  @GetRecord('Get a listing', storedListingSchema)
  @Cached(listingCache, { audience: 'everyone', public: true })
  async find(@Param({ schema: idParams }) { id }: IdParams): Promise<StoredListing> {
    return (await this.listings.find({ id })) ?? notFound('listing', id);
  }

  @PostBatch('Create or update listings')
  upsert(@Body({ schema: listingBatch }) listings: Listing[]): Promise<Written> {
    return this.listings.upsert(listings);
  }

  @PatchRecord("Change some of a listing's fields", storedListingSchema)
  async patch(
    @Param({ schema: idParams }) { id }: IdParams,
    @Body({ schema: listingChanges }) changes: ListingChanges,
  ): Promise<StoredListing> {
    return (await this.listings.patch(id, changes)) ?? notFound('listing', id);
  }
}
