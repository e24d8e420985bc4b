import {
  startRedis,
  startRedisCluster,
  startRedisSentinel,
  TcpProxy,
  waitUntil,
  type RedisServer,
} from '#local-stack';
import { defineCache } from '../core/definition.js';
import { createCache } from '../create-cache.js';
import { statistic } from '../testing/statistics.js';
import { Traffic } from '../testing/traffic.js';

const cleanUps: (() => Promise<unknown>)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function started<Server extends { stop(): Promise<void> }>(starting: Promise<Server>) {
  const server = await starting;
  cleanUps.push(() => server.stop());
  return server;
}

async function trafficOn({ url }: { url: string }) {
  const traffic = new Traffic(url);
  cleanUps.push(() => traffic.close());
  await traffic.start();
  return traffic;
}

/** A sentinel disconnects a server's clients as it promotes it. */
const promotionOf = (node: RedisServer) =>
  waitUntil(
    async () => (await node.call<string[]>('ROLE').catch(() => []))[0] === 'master',
    'a promotion',
  );

async function subscribersOn(nodes: RedisServer[], { namespace }: Traffic) {
  const ask = (node: RedisServer) =>
    node
      .call<[string, number]>('PUBSUB', 'NUMSUB', `${namespace}:changes:0`)
      .catch(() => ['', 0] as const);
  return (await Promise.all(nodes.map(ask))).reduce((total, [, count]) => total + count, 0);
}

/** Waits until the fleet shares its loads again, and every pod hears broadcasts again. */
async function recovery(traffic: Traffic, survivors: RedisServer[]) {
  await traffic.flow();
  await traffic.untilCachingWorks();
  await waitUntil(async () => (await subscribersOn(survivors, traffic)) === 3, 'three subscribers');
}

test('a cluster hands one shard over in good order, and loses the primary of another', async () => {
  const { url, nodes } = await started(startRedisCluster({ replicas: 1 }));
  const traffic = await trafficOn({ url });

  await nodes[4]!.call('CLUSTER', 'FAILOVER');
  await promotionOf(nodes[4]!);
  await traffic.flow();

  await nodes[0]!.kill();
  await traffic.flow({ writes: 0 });
  await promotionOf(nodes[3]!);
  await recovery(traffic, nodes.slice(1));
  expect(traffic.wrongReads).toEqual([]);
});

describe('Sentinel', () => {
  test('replaces a dead primary with a replica that missed its last invalidations', async () => {
    const { url, nodes } = await started(startRedisSentinel());
    const [primary, replica] = nodes as [RedisServer, RedisServer];
    const traffic = await trafficOn({ url });

    await traffic.untilCachingWorks();
    const hasEveryRow = async () =>
      (await replica.call('EXISTS', ...traffic.keys)) === traffic.keys.length;
    await waitUntil(hasEveryRow, 'the replica to hold every row');
    await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
    await primary.call('CLIENT', 'KILL', 'TYPE', 'replica');
    await traffic.resume();
    await primary.kill();
    await promotionOf(replica);
    await recovery(traffic, [replica]);
    expect(traffic.wrongReads).toEqual([]);
  });

  test('deposes a primary that still takes writes', async () => {
    const { url, nodes, sentinel } = await started(startRedisSentinel());
    const [primary, replica] = nodes as [RedisServer, RedisServer];
    const traffic = await trafficOn({ url });

    await sentinel.call('SENTINEL', 'FAILOVER', 'main');
    const isLeft = async () => !/cmd=eval/.test(await primary.call<string>('CLIENT', 'LIST'));
    await waitUntil(isLeft, 'the pods to leave the old primary');
    // They left on the sentinel's word, before it got round to demoting that server.
    expect(await primary.call('ROLE')).toContain('master');
    traffic.forgive();
    await recovery(traffic, [replica]);
    expect(traffic.wrongReads).toEqual([]);
  });
});

describe('a demoted primary behind a name that has moved on', () => {
  const price = defineCache({ name: 'price', fresh: '10m', near: false });

  async function setUp() {
    const [old, next] = await Promise.all([started(startRedis()), started(startRedis())]);
    const name = await started(TcpProxy.start(old));
    const cache = createCache({ redis: name.url, redisTimeoutMs: 10_000 });
    const events: string[] = [];
    cache.onEvent(({ type }) => events.push(type));
    cleanUps.push(() => cache.close());
    await cache.open();
    async function demote() {
      name.pointAt(next);
      // It never catches up, and so keeps what it has.
      await old.call('CONFIG', 'SET', 'masterauth', 'wrong');
      await old.call('REPLICAOF', '127.0.0.1', next.port);
    }
    const read = (value: string) => cache.getOrLoad(price, undefined, () => value);
    const untilCachedOnNext = () =>
      waitUntil(async () => {
        await read('new');
        return next.call('EXISTS', 'cache:price:v1');
      }, 'an entry on the new primary');
    return { old, cache, events, demote, read, untilCachedOnNext };
  }

  test('refuses a lock: the pod loads at once, and finds the new primary', async () => {
    const { old, events, demote, read, untilCachedOnNext } = await setUp();
    await demote();
    expect(await read('new')).toBe('new');
    expect(await statistic(old, 'errorstat_READONLY')).toBeGreaterThan(0);
    expect(events).toContain('store-failed');
    expect(events).not.toContain('lock-held');
    await untilCachedOnNext();
  });

  test('refuses an invalidation: the caller is told, and the pod finds the new primary', async () => {
    const { cache, demote, untilCachedOnNext } = await setUp();
    await demote();
    await expect(cache.invalidate(price, undefined)).rejects.toMatchObject({
      cause: { message: expect.stringContaining('READONLY') },
    });
    await untilCachedOnNext();
  });

  test('is not believed about never-stale data that it still holds', async () => {
    const { demote, read, untilCachedOnNext } = await setUp();
    await read('old');
    await demote();
    expect(await read('new')).toBe('new');
    await untilCachedOnNext();
  });
});
