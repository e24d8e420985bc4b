import type { DiscoveryService } from '@nestjs/core';
import type { AnyDefinition } from '../core/definition.js';
import { WARMER_TICK } from '../core/timing.js';
import type { StampedeCache } from '../stampede-cache.js';
import { methodsWith } from './discovery.js';
import { LOADS } from './metadata.js';

/**
 * Reads each warmed key on a timer, as a steady visitor would. It runs on every pod and needs no
 * leader: Redis decides when a rebuild is due and who runs it.
 */
export class CacheWarmer {
  private timer: NodeJS.Timeout | undefined;

  /** Throws if a warmed definition has no loader. */
  constructor(
    private readonly cache: StampedeCache,
    discovery: DiscoveryService,
  ) {
    const methods = methodsWith<AnyDefinition>(LOADS, discovery.getProviders());
    for (const { value } of methods) cache.reader(value);

    for (const { name, definition } of cache.definitions.readers) {
      if (!definition.warm?.length) continue;
      const [loads, ...others] = methods.filter(({ value }) => value === definition);
      if (loads === undefined || others.length > 0) {
        throw new TypeError(`"${name}" is warmed: put @Loads on exactly one provider method.`);
      }
      const { method, wrapper } = loads;
      cache.definitions.warmWith(
        definition,
        (args) => (context) => method.call(wrapper.instance, args, context),
      );
    }
  }

  start(): void {
    this.timer = setInterval(() => this.cache.definitions.warm(), WARMER_TICK).unref();
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
