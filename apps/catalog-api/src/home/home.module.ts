import { Module } from '@nestjs/common';
import { ListingsModule } from '../listings/listings.module.js';
import { TrendingModule } from '../trending/trending.module.js';
import { Blocks } from './blocks.js';
import { HomeController } from './home.controller.js';
import { Shelves } from './shelves.js';

@Module({
  imports: [ListingsModule, TrendingModule],
  controllers: [HomeController],
  providers: [Blocks, Shelves],
})
export class HomeModule {}
