import { Module } from '@nestjs/common';
import { CachedListings } from './cached-listings.js';
import { FoundListings } from './found-listings.js';
import { ListingsController } from './listings.controller.js';
import { ListingsRepository } from './listings.repository.js';

@Module({
  controllers: [ListingsController],
  providers: [FoundListings, CachedListings, ListingsRepository],
  exports: [CachedListings, ListingsRepository],
})
export class ListingsModule {}
