import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { createServer } from 'node:tls';
import { jest } from '@jest/globals';
import { Logger } from '@nestjs/common';
import { Redis } from 'ioredis';
import {
  beginSlotMove,
  ownerOf,
  reservePort,
  startRedis,
  startRedisCluster,
  waitUntil,
  type RedisServer,
} from '#local-stack';
import { defineCache } from '../core/definition.js';
import { createCache } from '../create-cache.js';
import { logEvents } from '../nest/log-events.js';
import type { StampedeCache } from '../stampede-cache.js';
import { times } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { statistic } from '../testing/statistics.js';
import { createClient } from './connection.js';

const key = (id: number) => [id];
const price = defineCache({ name: 'price', key, fresh: '10m', near: false });
const ranking = defineCache({
  name: 'ranking',
  key,
  tags: (id) => [`shop ${id}`],
  fresh: '10m',
  staleUntil: '1h',
  maxFleetLoads: 2,
});

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  jest.restoreAllMocks();
});

async function started<Server extends { stop(): Promise<void> }>(starting: Promise<Server>) {
  const server = await starting;
  cleanUps.push(() => server.stop());
  return server;
}

async function open(redis: string | Redis, redisTimeoutMs = 10_000) {
  const cache = createCache({ redis, redisTimeoutMs });
  const failures: string[] = [];
  cache.onEvent((event) => event.type === 'store-failed' && failures.push(String(event.error)));
  cleanUps.push(() => cache.close());
  await cache.open();
  return { cache, failures };
}

const readFive = async (cache: StampedeCache, definition: typeof price, value: string) => [
  ...new Set(await Promise.all(times(5, (id) => cache.getOrLoad(definition, id, () => value)))),
];

/** Two processes share entries of both kinds, and every kind of change takes effect. */
async function expectCaching(url: string, otherUrl = url) {
  const [a, b] = [await open(url), await open(otherUrl)];
  for (const definition of [price, ranking]) {
    await readFive(a.cache, definition, 'v1');
    expect(await readFive(b.cache, definition, 'unused')).toEqual(['v1']);
  }
  await a.cache.invalidateAll(price);
  expect(await readFive(b.cache, price, 'v2')).toEqual(['v2']);
  await b.cache.invalidateMany(price, [0, 1, 2, 3, 4]);
  expect(await readFive(a.cache, price, 'v3')).toEqual(['v3']);
  await a.cache.invalidateTag('shop 1');
  expect(await a.cache.getOrLoad(ranking, 1, () => 'v2')).toBe('v2');
  await a.cache.refresh(ranking, 2, () => 'v2');
  await a.cache.expireAll(ranking);
  await a.cache.getOrLoad(price, 9, () => Promise.reject(new Error('down'))).catch(() => {});
  expect([a.failures, b.failures]).toEqual([[], []]);
}

/** Every command that reaches the server from now on. */
async function monitor(server: RedisServer) {
  const watcher = await new Redis(server.url, {
    lazyConnect: true,
    protocol: 2,
    disableClientInfo: true,
  }).monitor();
  cleanUps.push(() => watcher.disconnect());
  const seen: { words: string[]; inScript: boolean }[] = [];
  watcher.on('monitor', (_time, words, from) => seen.push({ words, inScript: from === 'lua' }));
  return async () => {
    await server.call('ECHO', 'end');
    await waitUntil(() => seen.some(({ words }) => words[1] === 'end'), 'the log');
    return seen;
  };
}

test('scripts declare every key, and use only what Redis 6.0 and strict providers allow', async () => {
  const server = await started(startRedis());
  const commands = await monitor(server);
  await expectCaching(server.url);

  let declared: string[] = [];
  const [undeclared, inScripts, outside] = times(3, () => new Set<string>()) as [
    Set<string>,
    Set<string>,
    Set<string>,
  ];
  for (const { words, inScript } of await commands()) {
    const [name = '', ...args] = words;
    (inScript ? inScripts : outside).add(name.toLowerCase());
    if (/^eval/i.test(name)) declared = args.slice(2, 2 + Number(args[1]));
    if (!inScript || name === 'PUBLISH') continue;
    const keys = name === 'DEL' || name === 'EXISTS' ? args : args.slice(0, 1);
    for (const each of keys) if (!declared.includes(each)) undeclared.add(each);
    // Options that came with Redis 6.2 and 7.0.
    expect(args.filter((arg) => /^(GT|LT|XX|GET|PXAT|EXAT|BYSCORE)$/.test(arg))).toEqual([]);
  }
  expect([...undeclared]).toEqual([]);
  expect([...inScripts].sort().join(' ')).toBe(
    'append del exists get getrange pexpire pttl publish set setrange zadd zrange zrangebyscore zrank zrem zremrangebyscore',
  );
  for (const usual of ['hello', 'info', 'eval', 'evalsha', 'subscribe', 'ping', 'echo'])
    outside.delete(usual);
  expect([...outside]).toEqual([]);
  // A command that this version lacks, such as CLIENT SETINFO, shows only here.
  expect(await statistic(server, 'total_error_replies')).toBe(0);
});

describe.each([
  ['has no INFO', ['--rename-command', 'INFO', '']],
  ['refuses INFO', '--user default on nopass ~* +@all -info'.split(' ')],
])('a server that %s', (_, args) => {
  const start = () => started(startRedis({ args }));

  test('caches never-stale data', async () => {
    await expectCaching((await start()).url);
  });

  test('is not believed about what it held before a connection', async () => {
    const server = await start();
    const { cache } = await open(server.url);
    await cache.getOrLoad(price, 1, () => 'v1');
    await server.call('SAVE');
    await cache.invalidate(price, 1);
    await server.kill();
    await server.restart();
    await waitUntil(() => cache.isConnected, 'Redis');
    expect(await server.call('EXISTS', 'cache:price:v1:1')).toBe(1);
    expect(await cache.getOrLoad(price, 1, () => 'v2')).toBe('v2');
  });
});

test('a new replication id is noticed on a connection that stays open, as behind a proxy', async () => {
  const server = await started(startRedis());
  const { cache } = await open(server.url);
  await cache.getOrLoad(price, 1, () => 'v1');
  await server.call('REPLICAOF', '127.0.0.1', await reservePort());
  await server.call('REPLICAOF', 'NO', 'ONE');
  await waitUntil(async () => (await cache.getOrLoad(price, 1, () => 'v2')) === 'v2', 'a ping');
  expect(await cache.getOrLoad(price, 1, () => 'v3')).toBe('v2');
});

test.each(['-@scripting', '-set'])(
  'a Redis that refuses commands (%s) is unusable, with one log line',
  async (rule) => {
    const server = await started(startRedis());
    const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation(() => {});
    await server.call('ACL', 'SETUSER', 'default', rule);
    const { cache } = await open(server.url);
    logEvents(cache);
    expect(cache.isConnected).toBe(false);
    for (const value of ['v1', 'v2']) expect(await readFive(cache, price, value)).toEqual([value]);
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/^Working without Redis: Redis refuses the cache's commands: \w/)],
    ]);

    await server.call('ACL', 'SETUSER', 'default', '+@all');
    await waitUntil(() => cache.isConnected, 'Redis to be usable');
    await expectCaching(server.url);
  },
);

test('a cluster of one shard works behind a plain URL, also beside a process that knows better', async () => {
  const server = await started(
    startRedis({ args: '--cluster-enabled yes --cluster-announce-ip 127.0.0.1'.split(' ') }),
  );
  await server.call('CLUSTER', 'ADDSLOTS', ...times(16_384, (slot) => slot));
  await waitUntil(
    async () => (await server.call<string>('CLUSTER', 'INFO')).includes('state:ok'),
    'the cluster',
  );
  await expectCaching(server.url, server.url.replace('redis:', 'redis+cluster:'));
});

test('a silent shard cuts a process off from its own keys only', async () => {
  const cluster = await started(startRedisCluster());
  for (const node of cluster.nodes)
    await node.call('CONFIG', 'SET', 'cluster-node-timeout', 600_000);
  const { cache } = await open(cluster.url, 1000);
  const ids = times(60, (id) => id);
  const owners = await Promise.all(ids.map((id) => ownerOf(cluster, `cache:price:v1:${id}`)));
  let isBatch = false;
  const readAll = (value: string) =>
    isBatch
      ? cache.getOrLoadMany(price, ids, (missing) => missing.map(() => value))
      : Promise.all(ids.map((id) => cache.getOrLoad(price, id, () => value)));

  for (const silent of cluster.nodes) {
    isBatch = silent === cluster.nodes[1];
    await waitUntil(
      async () => (await readAll('cached')) && !(await readAll('alone')).includes('alone'),
      'hits',
    );
    await cache.invalidateAll(price);
    await readAll('cached');
    silent.freeze();
    cleanUps.push(() => silent.thaw());
    // The second time, that shard's circuit is open.
    for (let round = 0; round < 2; round++) {
      expect(await readAll('alone')).toEqual(
        owners.map((owner) => (owner === silent ? 'alone' : 'cached')),
      );
    }
    expect(cache.isConnected).toBe(true);
    silent.thaw();
  }
});

test('changes that wait for one shard neither block the others nor are repeated on them', async () => {
  const cluster = await started(startRedisCluster());
  const { cache } = await open(cluster.url);
  const [failing] = cluster.nodes;
  const all = times(60, (id) => id);
  const owners = await Promise.all(all.map((id) => ownerOf(cluster, `cache:price:v1:${id}`)));
  const healthy = all.filter((id) => owners[id] !== failing);
  await failing!.call('ACL', 'SETUSER', 'default', '-@scripting');

  for (const invalidate of [
    () => cache.invalidateMany(price, all),
    () => cache.invalidateAll(price),
    () =>
      cache.invalidateMany(
        price,
        times(5000, (id) => id),
      ),
  ]) {
    await expect(invalidate()).rejects.toMatchObject({ reason: 'unreachable' });
    const source = new Source();
    for (let round = 0; round < 3; round++) {
      await Promise.all(healthy.map((id) => cache.getOrLoad(price, id, source.load)));
    }
    expect(source.loads).toBe(healthy.length);
  }
});

test("a shard's entries stay hits while the slot of its stamps begins to move", async () => {
  const cluster = await started(startRedisCluster());
  const { cache } = await open(cluster.url);
  await readFive(cache, price, 'v1');
  const home = await ownerOf(cluster, 'cache:price:v1:0');
  const [stamp] = await home.call<string[]>('KEYS', '*}:stamp');
  await beginSlotMove(cluster, stamp!);
  expect(await readFive(cache, price, 'v2')).toEqual(['v1']);
});

describe('TLS', () => {
  /** A server that notes the name that it is asked for, and goes no further. */
  async function nameSentBy(connect: (port: number) => Promise<Redis> | string) {
    const asked: string[] = [];
    const listener = createServer({
      SNICallback: (name, done) => (asked.push(name), done(new Error('No.'))),
    });
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    cleanUps.push(() => listener.close());
    await open(await connect((listener.address() as AddressInfo).port));
    return waitUntil(() => asked[0], 'a server name');
  }

  test.each([
    'rediss://localhost:PORT',
    'rediss+cluster://localhost:PORT',
    'rediss+sentinel://localhost:PORT/main',
  ])('to %s names the server', async (url) => {
    expect(await nameSentBy((port) => url.replace('PORT', String(port)))).toBe('localhost');
  });

  test('to the primary that sentinels tell of names it as they do', async () => {
    const name = await nameSentBy(async (port) => {
      const sentinel = await started(
        startRedis({
          sentinel: [
            'sentinel resolve-hostnames yes',
            'sentinel announce-hostnames yes',
            `sentinel monitor main localhost ${port} 1`,
          ],
        }),
      );
      const client = createClient(`rediss+sentinel://127.0.0.1:${sentinel.port}/main`) as Redis;
      return client.duplicate({ sentinelTLS: undefined });
    });
    expect(name).toBe('localhost');
  });
});
