import { startRedis, startRedisCluster, TcpProxy, waitUntil, type RedisServer } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { createCache, type CacheOptions } from '../create-cache.js';
import { StampedeCache } from '../stampede-cache.js';
import { Gate } from '../testing/gate.js';
import { ManualClock } from '../testing/manual-clock.js';
import { RedisStore } from './redis-store.js';

const price = defineCache({ name: 'price', fresh: '10m', near: false });
const tagged = defineCache({ ...price, name: 'tagged', tags: () => ['all'] });
const byId = defineCache<string>({ name: 'by-id', key: (id) => [id], fresh: '10m', near: false });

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

  test('nor is a waiter handed such an entry', async () => {
    const [a, b] = [await open({ sourceStamp: () => 'a' }), await open({ sourceStamp: () => 'b' })];
    const [first, second] = [new Gate(), new Gate()];
    let waits = 0;
    b.onEvent(({ type }) => (waits += Number(type === 'lock-held')));
    const overtaken = a.getOrLoad(byId, 'x', () => first.pass().then(() => 'from a'));
    await first.reached;
    const waiter = b.getOrLoad(byId, 'x', () => second.pass().then(() => 'from b'));
    await waitUntil(() => waits, 'b to wait');
    // A load that began after the waiter came would do for it, but for its source.
    await a.set(byId, 'x', 'from a');
    for (const gate of [first, second]) gate.open();
    expect([await overtaken, await waiter]).toEqual(['from a', 'from b']);
  });

  test('processes share an identity, which a restart of any shard changes', async () => {
    const [a, b, apart] = [await open(), await open(), await open({ namespace: 'other' })];
    const seen = [apart.identity];
    const agreeOnNew = () => a.identity === b.identity && !seen.includes(a.identity) && a.identity;
    const shard = server.nodes.at(-1)!;
    seen.push((await waitUntil(agreeOnNew, 'the first')) as string);

    await shard.call('SAVE');
    await shard.kill();
    await waitUntil(() => a.identity === undefined, 'none');
    await shard.restart();
    seen.push((await waitUntil(agreeOnNew, 'another after a restart')) as string);
    expect(new Set(seen).size).toBe(3);
  });

  test('a flush voids every entry and keeps the identity', async () => {
    const cache = await open({ namespace: 'flushed' });
    const { identity } = cache;
    for (const generation of [1, 2]) {
      await cache.getOrLoad(price, undefined, () => 'before');
      for (const node of server.nodes) await node.call('FLUSHALL');
      expect(await cache.getOrLoad(price, undefined, () => generation)).toBe(generation);
      for (const node of server.nodes) await twoPingsOf(node);
      expect(cache.identity).toBe(identity);
    }
  });
});

/** By the second, the cache has taken in the reply to the first. */
async function twoPingsOf(server: Pick<RedisServer, 'call'>) {
  let own = 0;
  const count = async () =>
    Number(/cmdstat_info:calls=(\d+)/.exec(await server.call<string>('INFO', 'commandstats'))![1]) -
    own++;
  const before = await count();
  await waitUntil(async () => (await count()) >= before + 2, 'two pings');
}

describe('on a Redis that is tampered with', () => {
  const cleanUps: (() => unknown)[] = [];
  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  });

  async function open(server: RedisServer, options: CacheOptions = {}) {
    const cache = createCache({ redis: server.url, redisTimeoutMs: 10_000, warn() {}, ...options });
    cleanUps.push(
      () => server.stop(),
      () => cache.close(),
    );
    await cache.open();
    await waitUntil(() => cache.identity, 'an identity');
    return cache;
  }

  test('data from before a flush is voided if it comes back', async () => {
    const server = await startRedis();
    const cache = await open(server);
    await cache.getOrLoad(price, undefined, () => 'old');
    await server.call('SWAPDB', '0', '1');
    await twoPingsOf(server);
    await cache.invalidate(price, undefined);
    await server.call('SWAPDB', '0', '1');
    await twoPingsOf(server);
    expect(await cache.getOrLoad(price, undefined, () => 'new')).toBe('new');
  });

  test.each([
    ['a key', (cache) => cache.invalidate(tagged, undefined)],
    ['a tag', (cache) => cache.invalidateTag('all')],
    ['a definition', (cache) => cache.invalidateAll(tagged)],
  ])(
    'a copy from before the invalidation of %s is voided if it is swapped in',
    async (_, change) => {
      const server = await startRedis();
      const [cache, other] = [await open(server), await open(server)];
      for (const reader of [cache, other]) {
        await cache.invalidateAll(tagged);
        await cache.getOrLoad(tagged, undefined, () => 'old');
        for (const key of await server.call<string[]>('KEYS', '*'))
          await server.call('COPY', key, key, 'DB', '1', 'REPLACE');
        await change(cache);
        if (reader === other) for (const _ of [cache, other]) await twoPingsOf(server);
        await server.call('SWAPDB', '0', '1');
        expect(await reader.getOrLoad(tagged, undefined, () => 'new')).toBe('new');
      }
    },
  );

  test('an old copy is voided even if the process that invalidated has gone', async () => {
    const server = await startRedis();
    const reader = await open(server);
    await reader.getOrLoad(tagged, undefined, () => 'old');
    for (const key of await server.call<string[]>('KEYS', '*'))
      await server.call('COPY', key, key, 'DB', '1');
    await twoPingsOf(server);
    const writer = await open(server);
    await writer.invalidate(tagged, undefined);
    await writer.close();
    await server.call('SWAPDB', '0', '1');
    expect(await reader.getOrLoad(tagged, undefined, () => 'new')).toBe('new');
  });

  test('a server that tells no id is warned of once, however often it is met', async () => {
    const server = await startRedis({ args: ['--rename-command', 'INFO', ''] });
    const warnings: string[] = [];
    const cache = await open(server, { warn: (message) => warnings.push(message) });
    const { identity } = cache;
    await server.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await waitUntil(() => cache.identity && cache.identity !== identity, 'a new connection');
    expect(warnings).toEqual([expect.stringContaining('empties the whole cache')]);
  });

  test("a reply that is not the call's own is never used, and ends the connection", async () => {
    const server = await startRedis();
    const proxy = await TcpProxy.start(server);
    cleanUps.push(() => proxy.stop());
    const clock = new ManualClock(); // So that no ping comes in between.
    const store = new RedisStore({
      redis: proxy.url,
      namespace: 'n',
      redisTimeoutMs: 10_000,
      clock,
    });
    const cache = new StampedeCache(store, { namespace: 'n' });
    const writer = await open(server, { namespace: 'n' });
    cleanUps.push(() => cache.close());
    await cache.open();
    const ids = ['mug', 'bowl'];
    for (const id of ids) await writer.set(byId, id, id);

    proxy.hold({ only: /eval/i, direction: 'replies' });
    const mug = cache.getOrLoad(byId, 'mug', () => 'mug');
    await waitUntil(() => proxy.held('replies').includes('"mug"'), 'the reply');
    proxy.drop('replies');
    proxy.restore();
    expect(await Promise.all([mug, cache.getOrLoad(byId, 'bowl', () => 'bowl')])).toEqual(ids);
    await waitUntil(() => cache.isConnected, 'a new connection');
    expect(await cache.get(byId, 'mug')).toBe('mug');
  });

  test('a flush changes the identity of a server that tells no id', async () => {
    const server = await startRedis({ args: ['--rename-command', 'INFO', ''] });
    const cache = await open(server);
    const { identity } = cache;
    await server.call('FLUSHALL');
    const another = () => cache.identity !== identity && cache.identity;
    expect(await waitUntil(another, 'another identity')).toEqual(expect.any(String));
  });
});
