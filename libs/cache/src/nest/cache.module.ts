import {
  ConfigurableModuleBuilder,
  Global,
  Inject,
  Module,
  type BeforeApplicationShutdown,
  type NestModule,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import {
  ApplicationConfig,
  DiscoveryModule,
  DiscoveryService,
  HttpAdapterHost,
} from '@nestjs/core';
import { StampedeCache } from '../stampede-cache.js';
import { createCache, type CacheOptions } from '../create-cache.js';
import { registerMetrics, type MetricsOptions } from '../metrics/cache-metrics.js';
import { Bindings, openApps } from './bindings.js';
import { CacheWarmer } from './cache-warmer.js';
import { logEvents, logger } from './log-events.js';
import { BINDINGS } from './metadata.js';

export interface CacheModuleOptions extends CacheOptions {
  readonly metrics?: MetricsOptions;
  /**
   * Names this build, as a commit id does. Decorated routes and methods do not share their own
   * entries with another release. Invalidations still reach both.
   */
  readonly release?: string;
  /** `false` leaves warming to your scheduler, which is to call `cache.warm()`. */
  readonly warmTimer?: boolean;
}

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<CacheModuleOptions>().setClassMethodName('forRoot').build();

function createObservedCache({ metrics, ...options }: CacheModuleOptions): StampedeCache {
  const cache = createCache({ ...options, warn: (message) => logger.warn(message) });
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
    {
      provide: BINDINGS,
      inject: [
        StampedeCache,
        MODULE_OPTIONS_TOKEN,
        ApplicationConfig,
        DiscoveryService,
        HttpAdapterHost,
      ],
      useFactory: (...given: ConstructorParameters<typeof Bindings>) => new Bindings(...given),
    },
  ],
  exports: [StampedeCache, BINDINGS],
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
    @Inject(BINDINGS) private readonly bindings: Bindings,
    @Inject(MODULE_OPTIONS_TOKEN) private readonly options: CacheModuleOptions,
    private readonly discovery: DiscoveryService,
  ) {
    super();
    openApps.add(bindings);
  }

  /** The one hook that has the HTTP server and comes before its routes. */
  configure(): void {
    this.bindings.attachToServer();
  }

  onModuleInit(): Promise<void> {
    this.bindings.bindAll();
    this.warmer = new CacheWarmer(this.cache, this.discovery);
    return this.cache.open();
  }

  onApplicationBootstrap(): void {
    if (this.options.warmTimer !== false) this.warmer?.start();
  }

  beforeApplicationShutdown(): void {
    this.warmer?.stop();
  }

  /** The last hook, so that requests can drain first. */
  onApplicationShutdown(): Promise<void> {
    openApps.delete(this.bindings);
    return this.cache.close();
  }
}
