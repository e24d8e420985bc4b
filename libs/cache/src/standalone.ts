// The entry point `nestjs-stampede-cache/standalone`: all that needs no Nest.
export type {
  DefinitionAdmin,
  DefinitionReport,
  EntryReport,
  SampledEntry,
} from './admin/admin.js';
export type { BatchLoader } from './batch.js';
export type { Cached as CachedValue, FrozenJson } from './core/entry.js';
export {
  defineCache,
  type AnyDefinition,
  type CacheDefinition,
  type Codec,
  type DefinitionOptions,
} from './core/definition.js';
export { CacheUnavailableError } from './core/errors.js';
export type { CacheEvent } from './core/events.js';
export type { Audience, KeySegment } from './core/key.js';
export type { LoadContext, Loader } from './core/loader-call.js';
export type { Duration, PolicyOptions } from './core/policy.js';
export { createCache, type CacheOptions } from './create-cache.js';
export { registerMetrics, type MetricsOptions } from './metrics/cache-metrics.js';
export { StampedeCache, type Peeked, type WithStatus } from './stampede-cache.js';
export type { Tracer } from './tracing.js';
export { classCodec, richCodec } from './values/codecs.js';
