import {
  ConfigurableModuleBuilder,
  Global,
  Module,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { StampedeCache } from '../stampede-cache.js';
import { createCache, type CacheOptions } from '../create-cache.js';
import { registerMetrics, type MetricsOptions } from '../metrics/cache-metrics.js';
import { CacheWarmer } from './cache-warmer.js';
import { CachedRoutes } from './cached-routes.js';
import { FastPath } from './fast-path.js';
import { logEvents } from './log-events.js';

export interface CacheModuleOptions extends CacheOptions {
  readonly metrics?: MetricsOptions;
}

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<CacheModuleOptions>().setClassMethodName('forRoot').build();

function createObservedCache({ metrics, ...options }: CacheModuleOptions): StampedeCache {
  const cache = createCache(options);
  logEvents(cache);
  if (metrics) registerMetrics(cache, metrics);
  return cache;
}

/** Import it once. `StampedeCache` and `@Cached` then work in every module. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [
    { provide: StampedeCache, inject: [MODULE_OPTIONS_TOKEN], useFactory: createObservedCache },
    CachedRoutes,
    CacheWarmer,
    FastPath,
  ],
  exports: [StampedeCache, CachedRoutes],
})
export class StampedeCacheModule
  extends ConfigurableModuleClass
  implements OnModuleInit, OnApplicationShutdown
{
  constructor(private readonly cache: StampedeCache) {
    super();
  }

  onModuleInit(): Promise<void> {
    return this.cache.open();
  }

  /** The last hook, so that requests can drain first. */
  onApplicationShutdown(): Promise<void> {
    return this.cache.close();
  }
}
