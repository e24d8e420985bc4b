import { startRedis, startRedisCluster, waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { createCache, type CacheOptions } from '../create-cache.js';

const price = defineCache({ name: 'price', fresh: '10m', near: false });

describe.each([
  ['one Redis', async () => ((server) => ({ ...server, nodes: [server] }))(await startRedis())],
  ['Redis Cluster', () => startRedisCluster()],
])('on %s', (_, start) => {
  let server: Awaited<ReturnType<typeof start>>;
  const opened: { close(): Promise<void> }[] = [];
  beforeAll(async () => void (server = await start()));
  afterEach(() => Promise.all(opened.splice(0).map((cache) => cache.close())));
  afterAll(() => server.stop());

  async function open(options: CacheOptions = {}) {
    const cache = createCache({ redis: server.url, redisTimeoutMs: 10_000, ...options });
    opened.push(cache);
    await cache.open();
    await waitUntil(() => cache.identity, 'an identity');
    return cache;
  }

  test('an entry is not served to a process whose source is in another state', async () => {
    const [a, b, same] = [
      await open({ sourceStamp: () => 'a' }),
      await open({ sourceStamp: () => 'b' }),
      await open({ sourceStamp: () => 'b' }),
    ];
    await a.getOrLoad(price, undefined, () => 'from a');
    expect(await b.getOrLoad(price, undefined, () => 'from b')).toBe('from b');
    expect(await same.getOrLoad(price, undefined, () => 'again')).toBe('from b');
  });

  test('processes share an identity, which any shard that starts over changes', async () => {
    const [a, b, apart] = [await open(), await open(), await open({ namespace: 'other' })];
    const seen = [apart.identity];
    const agreeOnNew = () => a.identity === b.identity && !seen.includes(a.identity) && a.identity;
    const shard = server.nodes.at(-1)!;
    seen.push((await waitUntil(agreeOnNew, 'the first')) as string);

    await shard.call('FLUSHALL');
    seen.push((await waitUntil(agreeOnNew, 'another after a flush')) as string);
    await shard.call('SAVE');
    await shard.kill();
    await waitUntil(() => a.identity === undefined, 'none');
    await shard.restart();
    seen.push((await waitUntil(agreeOnNew, 'another after a restart')) as string);
    expect(new Set(seen).size).toBe(4);
  });
});
