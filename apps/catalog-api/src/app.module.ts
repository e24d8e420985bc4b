import { type DynamicModule, Module } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { ScheduleModule } from '@nestjs/schedule';
import { AdminModule } from './admin/admin.module.js';
import { AuditModule } from './audit/audit.module.js';
import { AdminGuard } from './auth/admin.guard.js';
import { CachingModule } from './caching/caching.module.js';
import { CategoriesModule } from './categories/categories.module.js';
import { DatabaseModule } from './database/database.module.js';
import { HealthModule } from './health/health.module.js';
import { HomeModule } from './home/home.module.js';
import { FailureLog } from './http/failure-log.js';
import { ProblemFilter } from './http/problem.filter.js';
import { ValidationPipe } from './http/validation.pipe.js';
import { ListingsModule } from './listings/listings.module.js';
import { MetricsModule } from './metrics/metrics.module.js';
import { OutboxModule } from './outbox/outbox.module.js';
import { ReviewsModule } from './reviews/reviews.module.js';
import { SalesModule } from './sales/sales.module.js';
import { SellersModule } from './sellers/sellers.module.js';
import type { Settings } from './settings/settings.js';
import { SettingsModule } from './settings/settings.module.js';
import { TrendingModule } from './trending/trending.module.js';

/** No guard or interceptor is global: one would make cached routes private, or slower. */
@Module({
  imports: [
    ScheduleModule.forRoot(),
    DatabaseModule,
    MetricsModule,
    OutboxModule,
    CachingModule,
    HealthModule,
    TrendingModule,
    HomeModule,
    CategoriesModule,
    SellersModule,
    ListingsModule,
    SalesModule,
    ReviewsModule,
    AdminModule,
    AuditModule,
  ],
  providers: [
    AdminGuard,
    FailureLog,
    { provide: APP_PIPE, useClass: ValidationPipe },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
export class AppModule {
  static forRoot(settings: Settings): DynamicModule {
    return { module: AppModule, imports: [SettingsModule.forRoot(settings)] };
  }
}
