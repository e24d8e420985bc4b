// Everything here is described in REFERENCE.md.
export * from './standalone.js';
export { StampedeCacheModule, type CacheModuleOptions } from './nest/cache.module.js';
export { StampedeCacheInterceptor } from './nest/cache.interceptor.js';
export {
  Cacheable,
  Cached,
  Invalidates,
  InvalidatesAll,
  InvalidatesTag,
  Loads,
  type CacheableOptions,
  type CachedOptions,
} from './nest/decorators.js';
export { LoadSignal } from './nest/load-signal.js';
