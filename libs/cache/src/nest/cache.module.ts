import {
  ConfigurableModuleBuilder,
  Global,
  Module,
  type BeforeApplicationShutdown,
  type NestModule,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { StampedeCache } from '../stampede-cache.js';
import { createCache, type CacheOptions } from '../create-cache.js';
import { registerMetrics, type MetricsOptions } from '../metrics/cache-metrics.js';
import { Bindings } from './bindings.js';
import { bindAll } from './boot-check.js';
import { CacheWarmer } from './cache-warmer.js';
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

/** Import it once. `StampedeCache` and the decorators then work in every module. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [
    { provide: StampedeCache, inject: [MODULE_OPTIONS_TOKEN], useFactory: createObservedCache },
    Bindings,
  ],
  exports: [StampedeCache, Bindings],
})
export class StampedeCacheModule
  extends ConfigurableModuleClass
  implements
    NestModule,
    OnModuleInit,
    OnApplicationBootstrap,
    BeforeApplicationShutdown,
    OnApplicationShutdown
{
  private warmer: CacheWarmer | undefined;

  constructor(
    private readonly cache: StampedeCache,
    private readonly bindings: Bindings,
    private readonly discovery: DiscoveryService,
  ) {
    super();
    bindings.cache = cache;
  }

  /** The one hook that has the HTTP server and comes before its routes. */
  configure(): void {
    this.bindings.attachToServer();
  }

  onModuleInit(): Promise<void> {
    bindAll(this.bindings, this.discovery);
    this.warmer = new CacheWarmer(this.cache, this.discovery);
    return this.cache.open();
  }

  onApplicationBootstrap(): void {
    this.warmer?.start();
  }

  beforeApplicationShutdown(): void {
    this.warmer?.stop();
  }

  /** The last hook, so that requests can drain first. */
  onApplicationShutdown(): Promise<void> {
    return this.cache.close();
  }
}
