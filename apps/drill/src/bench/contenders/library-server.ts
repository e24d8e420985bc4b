// One cache, called as a library in a process of its own. HTTP only starts a turn and reports it.
import { isDeepStrictEqual } from 'node:util';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { range } from 'd3-array';
import { LRUCache } from 'lru-cache';
import { Registry } from 'prom-client';
import {
  Cacheable,
  type CacheDefinition,
  createCache,
  defineCache,
  registerMetrics,
  StampedeCache,
  StampedeCacheModule,
} from '#cache';
import { type LibraryPeer, OURS, type Tier } from '../names.js';
import { repeatFor } from '../timing.js';
import { type Contender, PEER_CACHES, type Read } from './peers.js';
import { HOST, PORT, readSetup, REDIS_URL } from './process.js';
import { serveTurns } from './turns.js';

export interface Workload {
  readonly tier: Tier;
  readonly atOnce: number;
  /** How many loaded keys the calls cycle through. With none, every call has a new key. */
  readonly keys: number;
  /** Ours has no room for copies, so that it fetches and parses the value at each read. */
  readonly forgetful?: boolean;
  /** The calls invalidate their keys, and read nothing. */
  readonly removing?: boolean;
  /** How ours is called, if not by `getOrLoad`. */
  readonly via?: 'method';
}

export interface LibrarySetup extends Workload {
  readonly contender: LibraryPeer | typeof OURS | 'lru-cache';
}

const CALLS_PER_CLOCK_READ = 50;
const RECORD = {
  id: 'mug-1',
  sellerId: 'shop-1',
  category: 'mugs',
  title: 'Hand-thrown stoneware mug, speckled blue',
  priceCents: 2400,
  stock: 12,
  status: 'active',
};

const {
  contender,
  tier,
  atOnce,
  keys: keyCount,
  forgetful,
  removing,
  via,
} = readSetup<LibrarySetup>();
const keys = range(keyCount).map((index) => `${contender}-${index}`);
let calls = 0;
let loads = 0;

async function readThrough(load: Read): Promise<Contender> {
  if (contender === 'lru-cache') {
    const cache = new LRUCache<string, object>({
      max: keyCount,
      fetchMethod: (key) => load(key) as Promise<object>,
    });
    return { read: (key) => cache.fetch(key), remove: async (key) => cache.delete(key) };
  }
  if (contender !== OURS) return PEER_CACHES[contender](tier, load);

  const definition = defineCache<string>({
    name: 'record',
    key: (key) => [key],
    fresh: '1h',
    near: tier === 'memory',
    nearBytes: forgetful ? 1 : undefined,
  });
  if (via === 'method') return throughMethod(definition, load);

  // Default options, with metrics on.
  const cache = createCache({ redis: REDIS_URL });
  registerMetrics(cache, { registry: new Registry() });
  await cache.open();
  return {
    read: (key) => cache.getOrLoad(definition, key, () => load(key)),
    remove: (key) => cache.invalidate(definition, key),
  };
}

async function throughMethod(definition: CacheDefinition<string>, load: Read): Promise<Contender> {
  @Injectable()
  class Records {
    @Cacheable(definition)
    find(key: string): Promise<unknown> {
      return load(key);
    }
  }
  const options = { redis: REDIS_URL, metrics: { registry: new Registry() } };
  @Module({ imports: [StampedeCacheModule.forRoot(options)], providers: [Records] })
  class RecordsModule {}

  const app = await NestFactory.createApplicationContext(RecordsModule, { logger: ['error'] });
  const [records, cache] = [app.get(Records), app.get(StampedeCache)];
  return { read: (key) => records.find(key), remove: (key) => cache.invalidate(definition, key) };
}

const { read, remove } = await readThrough(() => {
  loads++;
  return Promise.resolve({ ...RECORD });
});

async function callRepeatedly(): Promise<void> {
  let value: unknown;
  for (let left = CALLS_PER_CLOCK_READ; left > 0; left--) {
    calls++;
    value = await read(keyCount > 0 ? keys[calls % keyCount]! : `${contender}-${calls}`);
  }
  if ((value as typeof RECORD).id !== RECORD.id) throw new Error(`${contender} lost the value`);
}

function removeNext(): Promise<unknown> {
  return remove(keys[++calls % keyCount]!);
}

async function takeTurn(seconds: number): Promise<number> {
  const before = { calls, loads };
  const work = removing ? removeNext : callRepeatedly;
  await Promise.all(range(atOnce).map(() => repeatFor(seconds, work)));
  const [called, loaded] = [calls - before.calls, loads - before.loads];
  if (loaded !== (keyCount > 0 ? 0 : called)) {
    throw new Error(`${contender} loaded ${loaded} times in ${called} calls`);
  }
  return called;
}

for (const key of keys) {
  if (!isDeepStrictEqual(await read(key), RECORD)) throw new Error(`${contender} changed ${key}`);
}

await serveTurns(takeTurn).listen({ port: PORT, host: HOST });
