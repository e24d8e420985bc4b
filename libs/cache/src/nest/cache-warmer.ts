import { Injectable, Optional, type OnModuleInit } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { Interval, SchedulerRegistry } from '@nestjs/schedule';
import { StampedeCache } from '../stampede-cache.js';
import type { AnyDefinition } from '../core/definition.js';
import { WARMER_TICK } from '../core/timing.js';
import { CachedRoutes } from './cached-routes.js';
import { methodsWith } from './discovery.js';
import { LOADS } from './metadata.js';

/**
 * Reads each warmed key on a timer, as a steady visitor would. It runs on every pod and needs no
 * leader: Redis decides when a rebuild is due and who runs it.
 */
@Injectable()
export class CacheWarmer implements OnModuleInit {
  constructor(
    private readonly cache: StampedeCache,
    private readonly discovery: DiscoveryService,
    private readonly routes: CachedRoutes,
    @Optional() private readonly scheduler?: SchedulerRegistry,
  ) {}

  onModuleInit(): void {
    this.routes.onModuleInit();
    const methods = methodsWith<AnyDefinition>(LOADS, this.discovery.getProviders());
    for (const { value } of methods) this.cache.reader(value);

    for (const { name, definition } of this.cache.readers) {
      if (!definition.warm?.length) continue;
      const [loads, ...others] = methods.filter(({ value }) => value === definition);
      if (loads === undefined || others.length > 0) {
        throw new TypeError(`"${name}" is warmed: put @Loads on exactly one provider method.`);
      }
      // Importing it here would run the app's own jobs twice.
      if (!this.scheduler) {
        throw new TypeError(`"${name}" is warmed: add ScheduleModule.forRoot() to the app.`);
      }
      const { method, wrapper } = loads;
      this.cache.warmWith(
        definition,
        (args) => (context) => method.call(wrapper.instance, args, context),
      );
    }
  }

  @Interval(WARMER_TICK)
  tick(): void {
    this.cache.warm();
  }
}
