import { Module } from '@nestjs/common';
import { RankingTurns } from './ranking-turns.js';
import { TrendingController } from './trending.controller.js';
import { TrendingMetrics } from './trending.metrics.js';
import { TrendingRepository } from './trending.repository.js';
import { TrendingService } from './trending.service.js';

@Module({
  controllers: [TrendingController],
  providers: [RankingTurns, TrendingRepository, TrendingService, TrendingMetrics],
  exports: [TrendingService],
})
export class TrendingModule {}
