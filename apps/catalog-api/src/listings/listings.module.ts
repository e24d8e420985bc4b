import { Module } from '@nestjs/common';
import { ListingsController } from './listings.controller.js';
import { ListingsRepository } from './listings.repository.js';

@Module({
  controllers: [ListingsController],
  providers: [ListingsRepository],
  exports: [ListingsRepository],
})
export class ListingsModule {}
