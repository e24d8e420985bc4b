import type { DiscoveryService } from '@nestjs/core';
import { WARMER_TICK } from '../core/timing.js';
import type { StampedeCache } from '../stampede-cache.js';
import { bindEach } from './boot-check.js';
import { isCallable, isSingleton, methodsWith, type DecoratedMethod } from './discovery.js';
import { LOADS, type Method, type Spec } from './metadata.js';

type Loads = DecoratedMethod<Pick<Spec, 'definition'>>;

/**
 * Reads each warmed key on a timer, as a steady visitor would. It runs on every pod and needs no
 * leader: Redis decides when a rebuild is due and who runs it.
 */
export class CacheWarmer {
  private timer: NodeJS.Timeout | undefined;

  /** Throws if a warmed definition has no loader that it can call. */
  constructor(
    private readonly cache: StampedeCache,
    discovery: DiscoveryService,
  ) {
    const methods: Loads[] = methodsWith(LOADS, discovery.getProviders());
    for (const { spec } of methods) cache.reader(spec.definition);

    for (const { name, definition, policy } of cache.definitions.readers) {
      if (policy.warm.length === 0) continue;
      const loaders = methods.filter(
        (each) => each.spec.definition === definition && isCallable(each),
      );
      if (loaders.length !== 1) {
        throw new TypeError(`"${name}" is warmed: put @Loads on exactly one provider method.`);
      }
      bindEach('@Loads', loaders, (loads) => this.warmWith(loads));
    }
  }

  start(): void {
    this.timer = setInterval(() => this.cache.warm(), WARMER_TICK).unref();
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private warmWith({ wrapper, owner, name, spec }: Loads): void {
    if (!isSingleton(wrapper)) {
      throw new TypeError(
        'the warmer has no request to make its provider for. Make it a singleton.',
      );
    }
    const types = Reflect.getMetadata('design:paramtypes', owner.prototype as object, name) as
      unknown[] | undefined;
    if ([String, Number, Boolean].some((type) => type === types?.[1])) {
      throw new TypeError(
        'the warmer passes { signal } as its second argument. Put yours in the first.',
      );
    }
    const instance = wrapper.instance as Record<string, Method>;
    this.cache.definitions.warmWith(
      spec.definition,
      (args) => (context) => instance[name]!(args, context),
    );
  }
}
