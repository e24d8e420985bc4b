import { Body, Controller, Param } from '@nestjs/common';
import { Cached } from '#cache';
import { notFound } from '../http/problem.js';
import type { Written } from '../records/batch.js';
import { type IdParams, idParams } from '../records/fields.js';
import { DeleteUnlessListed, GetRecord, PatchRecord, PostBatch } from '../records/routes.js';
import { sellerCache } from './sellers.cache.js';
import { SellersRepository } from './sellers.repository.js';
import {
  type Seller,
  sellerBatch,
  type SellerChanges,
  sellerChanges,
  type StoredSeller,
  storedSellerSchema,
} from './sellers.schemas.js';

@Controller('sellers')
export class SellersController {
  constructor(private readonly sellers: SellersRepository) {}

  @GetRecord('Get a seller', storedSellerSchema)
  @Cached(sellerCache, { audience: 'everyone', public: true })
  async find(@Param({ schema: idParams }) { id }: IdParams): Promise<StoredSeller> {
    return (await this.sellers.find({ id })) ?? notFound('seller', id);
  }

  @PostBatch('Create or update sellers')
  upsert(@Body({ schema: sellerBatch }) sellers: Seller[]): Promise<Written> {
    return this.sellers.upsert(sellers);
  }

  @PatchRecord("Change some of a seller's fields", storedSellerSchema)
  async patch(
    @Param({ schema: idParams }) { id }: IdParams,
    @Body({ schema: sellerChanges }) changes: SellerChanges,
  ): Promise<StoredSeller> {
    return (await this.sellers.patch(id, changes)) ?? notFound('seller', id);
  }

  @DeleteUnlessListed('Delete a seller who has no listings')
  delete(@Param({ schema: idParams }) { id }: IdParams): Promise<void> {
    return this.sellers.delete(id);
  }
}
