import { beginSlotMove, ownerOf, startRedisCluster, waitUntil } from '#local-stack';
import type { RedisCluster } from '#local-stack';
import { defineCache } from '../core/definition.js';
import type { StampedeCache } from '../stampede-cache.js';
import { Fleet, times, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { statistic, sum } from '../testing/statistics.js';
import { Traffic } from '../testing/traffic.js';
import { beside } from './keys.js';

const page = defineCache<number>({
  name: 'page',
  key: (id) => [id],
  fresh: '10m',
  staleUntil: '1h',
  near: false,
});

let cluster: RedisCluster;
let fleet: Fleet;
useFleet(
  async () => (cluster = await startRedisCluster()),
  (made) => (fleet = made),
);

const replies = async (error: string) =>
  sum(await Promise.all(cluster.nodes.map((node) => statistic(node, `errorstat_${error}`))));

test('no read fails or goes back in time while every slot in use moves', async () => {
  const traffic = new Traffic(cluster.url);
  try {
    await traffic.start();
    for (const key of traffic.keys) {
      const move = await beginSlotMove(cluster, key);
      await traffic.flow({ reads: 20, writes: 0 });
      await move.moveKeys(key);
      await traffic.flow({ reads: 20, writes: 0 });
      await move.finish();
      await traffic.flow({ reads: 50, writes: 6 });
    }
    await traffic.untilCachingWorks();
    expect(traffic.wrongReads).toEqual([]);
    for (const error of ['ASK', 'TRYAGAIN', 'MOVED'])
      expect(await replies(error)).toBeGreaterThan(0);
  } finally {
    await traffic.close();
  }
});

test.each([
  ['its entry', (key: string) => key],
  ['its lock', (key: string) => beside(key, 'lock')],
])('a load is still fenced when only %s has moved', async (_, moved) => {
  const [loader, writer] = await fleet.start(2);
  const source = new Source('v1');
  const key = fleet.key('page:v1:1');
  await loader.cache.getOrLoad(page, 1, source.load);
  await writer.cache.expire(page, 1);
  const load = source.pauseNext();
  await loader.cache.getOrLoad(page, 1, source.load);
  await load.reached;
  await fleet.redis.pexpire(beside(key, 'lock'), 60_000);

  const move = await beginSlotMove(cluster, key);
  await move.moveKeys(moved(key));
  source.value = 'v2';
  // Neither shard may take it: each would change only the half that it has.
  const refusals = await replies('TRYAGAIN');
  await expect(writer.cache.invalidate(page, 1)).rejects.toMatchObject({ reason: 'unreachable' });
  expect(await replies('TRYAGAIN')).toBeGreaterThan(refusals);
  await move.finish();
  await writer.cache.invalidate(page, 1);

  load.open();
  await waitUntil(() => loader.rebuilds().length === 2, 'the load to end');
  expect(loader.rebuilds()[1]).toBe('stale:fenced');
  expect(await writer.cache.getOrLoad(page, 1, source.load)).toBe('v2');
});

describe('invalidateAll', () => {
  const ids = times(60, (id) => id);
  const readAll = async (cache: StampedeCache, value: string) =>
    new Set(await Promise.all(ids.map((id) => cache.getOrLoad(page, id, () => value))));

  async function filled() {
    const { cache } = await fleet.pod();
    await readAll(cache, 'v1');
    return cache;
  }

  test('reaches every shard', async () => {
    const cache = await filled();
    const owners = await Promise.all((await fleet.keys()).map((key) => ownerOf(cluster, key)));
    expect(new Set(owners).size).toBe(3);
    await (await fleet.pod()).cache.invalidateAll(page);
    expect(await readAll(cache, 'v2')).toEqual(new Set(['v2']));
  });

  test('misses no entry that is on its way to another shard', async () => {
    const cache = await filled();
    const key = fleet.key('page:v1:1');
    const move = await beginSlotMove(cluster, key);
    await move.moveKeys(key);
    await (await fleet.pod()).cache.invalidateAll(page);
    await move.finish();
    expect(await readAll(cache, 'v2')).toEqual(new Set(['v2']));
  });

  test('rejects when a shard is out of reach', async () => {
    const cache = await filled();
    await cluster.nodes[0]!.kill();
    // The client forgets the dead node, and later learns of it again from the others.
    for (let attempt = 0; attempt < 3; attempt++) {
      await expect(cache.invalidateAll(page)).rejects.toMatchObject({ reason: 'unreachable' });
    }
  });
});
