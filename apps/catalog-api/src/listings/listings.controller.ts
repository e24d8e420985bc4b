import { Body, Controller, Get, Header, Param, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Cached } from '#cache';
import { encodingFor } from '#cache/http/representation.js';
import { ApiProblem, notFound } from '../http/problem.js';
import { send } from '../http/send.js';
import type { Written } from '../records/batch.js';
import { type IdParams, idParams } from '../records/fields.js';
import { DeleteRecord, GetRecord, PatchBatch, PatchRecord, PostBatch } from '../records/routes.js';
import { FoundListings } from './found-listings.js';
import { listingCache } from './listings.cache.js';
import { ListingsRepository } from './listings.repository.js';
import {
  foundListingsSchema,
  type IdsQuery,
  idsQuery,
  type Listing,
  listingBatch,
  type ListingChanges,
  listingChanges,
  type ListingUpdate,
  listingUpdates,
  patchedListingSchema,
  type StoredListing,
  storedListingSchema,
} from './listings.schemas.js';

@Controller('listings')
export class ListingsController {
  constructor(
    private readonly listings: ListingsRepository,
    private readonly found: FoundListings,
  ) {}

  @Get()
  @Header('Cache-Control', 'no-cache')
  @ApiOperation({ summary: 'Get up to 100 listings' })
  @ApiOkResponse({ description: 'Each as fresh as alone.', standardSchema: foundListingsSchema })
  @ApiProblem(400, 'An id is invalid, or there are too many.')
  @ApiProblem(431, 'The URL and the headers are over 16 KiB. Ask for fewer ids.')
  @ApiProblem(503, 'Try again after `Retry-After` seconds.')
  async findMany(
    @Query({ schema: idsQuery }) { ids }: IdsQuery,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Buffer | null> {
    const isCompressed = encodingFor(reply.request.headers['accept-encoding']) !== 'identity';
    return send(reply, await this.found.bodyOf(ids, isCompressed));
  }

  @GetRecord('Get a listing', storedListingSchema)
  @Cached(listingCache, { audience: 'everyone', public: true })
  async find(@Param({ schema: idParams }) { id }: IdParams): Promise<StoredListing> {
    return (await this.listings.find({ id })) ?? notFound('listing', id);
  }

  @PostBatch('Create or update listings')
  upsert(@Body({ schema: listingBatch }) listings: Listing[]): Promise<Written> {
    return this.listings.upsert(listings);
  }

  @PatchRecord("Change some of a listing's fields", patchedListingSchema)
  async patch(
    @Param({ schema: idParams }) { id }: IdParams,
    @Body({ schema: listingChanges }) changes: ListingChanges,
  ): Promise<StoredListing> {
    return (await this.listings.patch(id, changes)) ?? notFound('listing', id);
  }

  @PatchBatch('Change some fields of many listings, as a price and stock feed does')
  patchMany(@Body({ schema: listingUpdates }) updates: ListingUpdate[]): Promise<Written> {
    return this.listings.patchMany(updates);
  }

  @DeleteRecord('Delete a listing, with its sales and reviews')
  delete(@Param({ schema: idParams }) { id }: IdParams): Promise<void> {
    return this.listings.delete(id);
  }
}
