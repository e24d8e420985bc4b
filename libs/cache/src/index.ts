// Everything here is listed in docs/library.md.
export type { DefinitionAdmin, DefinitionReport, EntryReport } from './admin/admin.js';
export type { Cached as CachedValue } from './core/entry.js';
export {
  defineCache,
  type AnyDefinition,
  type CacheDefinition,
  type DefinitionOptions,
} from './core/definition.js';
export { CacheUnavailableError } from './core/errors.js';
export type { CacheEvent } from './core/events.js';
export type { Audience, KeySegment } from './core/key.js';
export type { LoadContext, Loader } from './core/load.js';
export type { Duration, PolicyOptions } from './core/policy.js';
export { createCache, type CacheOptions } from './create-cache.js';
export { registerMetrics, type MetricsOptions } from './metrics/cache-metrics.js';
export { StampedeCacheModule, type CacheModuleOptions } from './nest/cache.module.js';
export { Cached, Loads, type CachedOptions } from './nest/decorators.js';
export { LoadSignal } from './nest/load-signal.js';
export { StampedeCache, type Peeked } from './stampede-cache.js';
