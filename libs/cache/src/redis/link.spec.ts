import { Redis } from 'ioredis';
import { startRedis, TcpProxy, waitUntil, type RedisServer } from '#local-stack';
import type { StampedeCache } from '../stampede-cache.js';
import { defineCache } from '../core/definition.js';
import { resolvePolicy } from '../core/policy.js';
import { createCache } from '../create-cache.js';
import { RedisStore } from './redis-store.js';

const item = defineCache<number>({ name: 'item', key: (id) => [id], fresh: '10m' });
const caches: StampedeCache[] = [];
let server: RedisServer;
let redis: Redis;

beforeAll(async () => {
  server = await startRedis();
  redis = new Redis(server.url);
});
afterEach(async () => {
  await Promise.all(caches.splice(0).map((cache) => cache.close()));
  await redis.flushall();
});
afterAll(async () => {
  redis.disconnect();
  await server.stop();
});

async function open(url: string, redisTimeoutMs = 10_000) {
  const cache = createCache({ redis: url, redisTimeoutMs });
  const failures: string[] = [];
  cache.onEvent((event) => event.type === 'store-failed' && failures.push(String(event.error)));
  caches.push(cache);
  await cache.open();
  return { cache, failures };
}

async function openWithRights(...rules: string[]) {
  await redis.acl('SETUSER', 'limited', 'reset', 'on', '>secret', '~*', '+@all', ...rules);
  return open(`redis://limited:secret@${new URL(server.url).host}`);
}

test('a database number that Redis refuses does not fall back on database 0', async () => {
  await (await open(server.url)).cache.getOrLoad(item, 1, () => 'of database 0');
  const { cache, failures } = await open(`${server.url}/99`);
  expect(await cache.getOrLoad(item, 1, () => 'its own')).toBe('its own');
  expect([cache.isConnected, failures[0]]).toEqual([false, expect.stringMatching(/reach/)]);
});

test('a user who may not publish still invalidates every key', async () => {
  const { cache } = await openWithRights('resetchannels');
  for (const id of [1, 2]) await cache.getOrLoad(item, id, () => id);
  await cache.invalidateMany(item, [1, 2]);
  expect(await redis.keys('cache:item:*')).toEqual([]);
});

test('reads of the same copies in one turn have each confirmed once, however many they are', async () => {
  const { cache } = await open(server.url);
  const strict = defineCache<number>({ ...item, name: 'strict', near: false });
  const ids = Array.from({ length: 100 }, (_, id) => id);
  const read = () => cache.getOrLoadMany(strict, ids, (missing) => missing);
  await read();
  await redis.config('RESETSTAT');
  expect(await Promise.all([read(), read(), read()])).toEqual([ids, ids, ids]);
  expect(await redis.info('commandstats')).toContain('cmdstat_getrange:calls=100,');
});

test('an invalidation that cannot fence a running load rejects', async () => {
  const { cache } = await openWithRights('-append');
  await redis.set('{cache:item:v1:1}:lock', 'holder ', 'PX', 60_000);
  await expect(cache.invalidate(item, 1)).rejects.toMatchObject({ reason: 'unreachable' });
});

test('a call that reaches Redis after its timeout leaves no lock behind', async () => {
  const proxy = await TcpProxy.start(server);
  const store = new RedisStore({ redis: proxy.url, namespace: 'cache', redisTimeoutMs: 200 });
  await store.open(() => {});
  const space = { name: 'item', prefix: 'cache:item:v1', policy: resolvePolicy('item', item) };
  const key = { space, id: '1', tags: [] };
  await waitUntil(() => store.available, 'the connection');
  await redis.config('RESETSTAT');
  proxy.hold();
  await expect(store.lock(key, { loadId: 'late', waiting: true })).rejects.toThrow('200 ms');
  await waitUntil(
    () => proxy.held('requests').includes('release 3 late'),
    'the release to be sent',
  );
  proxy.restore();
  await waitUntil(async () => /cmdstat_del:/.test(await redis.info('commandstats')), 'the release');
  expect(await redis.keys('*:lock')).toEqual([]);
  await store.close();
  await proxy.stop();
});
