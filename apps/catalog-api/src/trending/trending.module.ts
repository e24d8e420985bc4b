import { Module } from '@nestjs/common';
import { Passes } from './passes.js';
import { TrendingController } from './trending.controller.js';
import { TrendingMetrics } from './trending.metrics.js';
import { TrendingService } from './trending.service.js';
import { Warmer } from './warmer.js';

@Module({
  controllers: [TrendingController],
  providers: [Passes, TrendingService, TrendingMetrics, Warmer],
  exports: [TrendingService, Warmer],
})
export class TrendingModule {}
