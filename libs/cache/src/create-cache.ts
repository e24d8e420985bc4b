import { systemClock } from './core/clock.js';
import { LONGEST_TIMER } from './core/timing.js';
import { MemoryStore } from './memory/memory-store.js';
import { RedisStore, type RedisStoreOptions } from './redis/redis-store.js';
import type { CacheSettings } from './settings.js';
import { StampedeCache } from './stampede-cache.js';

export interface CacheOptions
  extends
    Omit<CacheSettings, 'namespace'>,
    Pick<RedisStoreOptions, 'redisTimeoutMs' | 'sourceStamp'> {
  /** Starts every key and channel, so that apps can share a Redis. Default `cache`. */
  readonly namespace?: string;
  /**
   * A URL, or an ioredis client whose settings the cache copies for connections of its own.
   * `false` keeps everything in this one process, for development and tests. It is required unless
   * `enabled` is `false`.
   */
  readonly redis?: RedisStoreOptions['redis'] | false;
  /** @internal */
  readonly warn?: (message: string) => void;
}

/** Makes a cache. Call `open` before its first use, and `close` at the end. */
export function createCache({ namespace = 'cache', redis, ...rest }: CacheOptions): StampedeCache {
  if (!/^[\w.:-]+$/.test(namespace)) {
    throw new TypeError('A cache namespace is letters, digits, "_", ".", ":" and "-".');
  }
  // An unset variable must not turn a fleet into pods that never hear of each other's writes.
  if (!redis && redis !== false && rest.enabled !== false) {
    throw new TypeError('Set `redis` to a URL or an ioredis client, or to false for one process.');
  }
  const options = { ...rest, namespace };
  const { redisTimeoutMs, sourceStamp, warn = (message) => process.emitWarning(message) } = options;
  if (redisTimeoutMs !== undefined && !(redisTimeoutMs <= LONGEST_TIMER)) {
    throw new TypeError('redisTimeoutMs is a number of milliseconds, and can be 24 days at most.');
  }
  const store = redis
    ? new RedisStore({ redis, namespace, redisTimeoutMs, sourceStamp, warn })
    : new MemoryStore(options.clock ?? systemClock);
  return new StampedeCache(store, options);
}
