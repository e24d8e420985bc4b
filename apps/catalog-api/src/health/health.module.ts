import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { TrendingModule } from '../trending/trending.module.js';
import { Settings } from '../settings/settings.js';
import { HealthController } from './health.controller.js';
import { Readiness } from './readiness.js';

@Module({
  imports: [
    TrendingModule,
    TerminusModule.forRootAsync({
      inject: [Settings],
      // Terminus would log each probe of a starting pod as an error.
      useFactory: ({ shutdownDelayMs }: Settings) => ({
        logger: false,
        gracefulShutdownTimeoutMs: shutdownDelayMs,
      }),
    }),
  ],
  controllers: [HealthController],
  providers: [Readiness],
})
export class HealthModule {}
