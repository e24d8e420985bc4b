import { Module } from '@nestjs/common';
import { FirstSales } from './first-sales.js';
import { Passes } from './passes.js';
import { TrendingController } from './trending.controller.js';
import { TrendingMetrics } from './trending.metrics.js';
import { TrendingService } from './trending.service.js';
import { Warmer } from './warmer.js';

@Module({
  controllers: [TrendingController],
  providers: [FirstSales, Passes, TrendingService, TrendingMetrics, Warmer],
  exports: [FirstSales, TrendingService, Warmer],
})
export class TrendingModule {}
