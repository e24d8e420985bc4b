import { createKeyv } from '@keyv/redis';
import { createCache as createDedupeCache } from 'async-cache-dedupe';
import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisDriver } from 'bentocache/drivers/redis';
import { createCache as createCacheManager } from 'cache-manager';
import { Redis } from 'ioredis';
import { Keyv } from 'keyv';
import type { LibraryPeer, Tier } from '../names.js';
import { REDIS_URL } from './process.js';

/** Gives a key's value. Every cache holds the loader's object, as its documentation shows. */
export type Read = (key: string) => Promise<unknown>;
export interface Contender {
  readonly read: Read;
  readonly remove: (key: string) => Promise<unknown>;
}
export type ReadThrough = (tier: Tier, load: Read) => Contender;

export const TTL_MS = 3_600_000;

/** With auto-pipelining, the commands of one tick share a write. */
function connect(): Redis {
  return new Redis(REDIS_URL, { enableAutoPipelining: true });
}

/** In memory: no serializing and no key prefix. On Redis: plain JSON, not Keyv's slower default. */
export function keyvStore(tier: Tier): Keyv {
  const inMemory = tier === 'memory';
  const store = inMemory ? new Keyv({ useKeyPrefix: false }) : createKeyv(REDIS_URL);
  store.serialize = inMemory ? undefined : JSON.stringify;
  store.deserialize = inMemory ? undefined : JSON.parse;
  return store;
}

export const PEER_CACHES: Record<LibraryPeer, ReadThrough> = {
  // A memory tier with `serialize: false` over Redis, or Redis alone. The former fails on entries
  // that it refills from Redis, so it needs one that holds none of its keys.
  bentocache(tier, load) {
    const store = bentostore().useL2Layer(redisDriver({ connection: connect() }));
    if (tier === 'memory') store.useL1Layer(memoryDriver({ serialize: false }));
    const cache = new BentoCache({ default: 'store', stores: { store }, ttl: TTL_MS }).use();
    return {
      read: (key) => cache.getOrSet({ key, factory: () => load(key) }),
      remove: (key) => cache.delete({ key }),
    };
  },

  // `wrap` over one store, with no background refresh.
  'cache-manager'(tier, load) {
    const cache = createCacheManager({ stores: [keyvStore(tier)], ttl: TTL_MS });
    return { read: (key) => cache.wrap(key, () => load(key)), remove: (key) => cache.del(key) };
  },

  // String keys, which it need not serialize, with no references and no stale time.
  'async-cache-dedupe'(tier, load) {
    const cache = createDedupeCache({
      ttl: TTL_MS / 1000,
      storage: tier === 'memory' ? { type: tier } : { type: tier, options: { client: connect() } },
    }).define('read', load);
    return { read: (key) => cache.read(key), remove: (key) => cache.clear('read', key) };
  },
};
