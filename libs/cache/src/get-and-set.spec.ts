import { waitUntil } from '#local-stack';
import { defineCache } from './core/definition.js';
import { Fleet, readAs, testOnRedis, STORES, useFleet } from './testing/fleet.js';
import { Source } from './testing/source.js';

const base = { key: (id: number) => [id], tags: () => ['shop'], fresh: '1m' } as const;
const strict = defineCache<number>({ name: 'strict', ...base, near: false });
const near = defineCache<number>({ name: 'near', ...base });
const stale = defineCache<number>({ name: 'stale', ...base, staleUntil: '1h' });

describe.each(Object.entries(STORES))('get and set, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));

  test('getOrLoadWithStatus tells how each read was answered', async () => {
    const [{ cache }] = await fleet.start(1);
    const read = (definition: typeof near) => cache.getOrLoadWithStatus(definition, 1, () => 'v');
    const statuses = async () =>
      (await Promise.all([strict, stale].map(read))).map(({ value, cacheStatus }) =>
        `${String(value)} ${cacheStatus}`.replace(/ttl=\d+/, 'ttl=N'),
      );
    expect(await statuses()).toEqual(Array(2).fill('v StampedeCache; fwd=miss'));
    expect(await statuses()).toEqual(
      ['redis', 'near'].map((detail) => `v StampedeCache; hit; ttl=N; detail=${detail}`),
    );
    await cache.expire(stale, 1);
    expect((await read(stale)).cacheStatus).toBe('StampedeCache; hit; ttl=-1; detail=stale');
  });

  test.each([strict, near, stale])('share the entries of getOrLoad: $name', async (definition) => {
    const [pod, other] = await fleet.start(2);
    other.faults.deaf = true;
    expect(await pod.cache.get(definition, 1)).toBeUndefined();
    await pod.cache.getOrLoad(definition, 1, source.load);
    expect(await other.cache.get(definition, 1)).toBe('v1');
    await pod.cache.set(definition, 1, 'set');
    expect(await pod.cache.get(definition, 1)).toBe('set');
    await fleet.elapse(definition === strict ? 0 : 1000);
    expect(await other.cache.getOrLoad(definition, 1, source.load)).toBe('set');
    await other.cache.invalidateTag('shop');
    expect([await other.cache.get(definition, 1), source.loads]).toEqual([undefined, 1]);
  });

  test('set fences a running load, and answers those who wait for it', async () => {
    const [loader, writer] = await fleet.start(2);
    const gate = source.pauseNext();
    const read = loader.cache.getOrLoad(near, 1, source.load);
    await gate.reached;
    await writer.cache.set(near, 1, 'set');
    expect(await read).toBe('set');
    gate.open();
    await fleet.elapse(1000);
    expect(loader.rebuilds()).toEqual(['miss:fenced']);
    for (const { cache } of [loader, writer]) expect(await cache.get(near, 1)).toBe('set');
  });

  test("set drops the entries of the key's routes, and caches an absence", async () => {
    const [pod] = await fleet.start(1);
    await readAs(pod, near, 1, 'ann', source.load);
    await pod.cache.set(near, 1, null);
    expect(await readAs(pod, near, 1, 'ann', source.load)).toMatchObject({ result: 'miss' });
    expect(await pod.cache.getOrLoad(near, 1, source.load)).toBeUndefined();
  });

  test('calls that are not awaited take effect in their order', async () => {
    const [{ cache }] = await fleet.start(1);
    await Promise.all([cache.set(strict, 1, 'a'), cache.set(strict, 1, 'b')]);
    expect(await cache.get(strict, 1)).toBe('b');
    await Promise.all([cache.set(strict, 1, 'c'), cache.invalidate(strict, 1)]);
    expect(await cache.get(strict, 1)).toBeUndefined();
    await Promise.all([cache.invalidate(strict, 1), cache.set(strict, 1, 'd')]);
    expect(await cache.get(strict, 1)).toBe('d');
  });

  test('of sets that race, one wins', async () => {
    const pods = await fleet.start(3);
    await pods[0].cache.set(strict, 1, 'first');
    for (let round = 0; round < 10; round++) {
      await Promise.all(pods.map(({ cache }, index) => cache.set(strict, 1, `${round}.${index}`)));
      expect(await pods[1].cache.get(strict, 1)).toMatch(`${round}.`);
    }
  });

  test('a set that Redis missed rejects, and is sent again as an invalidation', async () => {
    const [pod, other] = await fleet.start(2);
    await pod.cache.set(strict, 1, 'old');
    pod.faults.down = true;
    await expect(pod.cache.set(strict, 1, 'new')).rejects.toMatchObject({ reason: 'unreachable' });
    expect(await pod.cache.get(strict, 1)).toBeUndefined();
    pod.faults.down = false;
    await fleet.elapse(250);
    expect(await other.cache.get(strict, 1)).toBeUndefined();
  });

  test('a set outlasts an invalidation that was still to be sent', async () => {
    const [pod] = await fleet.start(1);
    pod.faults.down = true;
    await pod.cache.invalidate(strict, 1).catch(() => {});
    pod.faults.down = false;
    await pod.cache.set(strict, 1, 'new');
    await fleet.elapse(250);
    expect(await pod.cache.get(strict, 1)).toBe('new');
  });

  test('set refuses what a load would, and changes nothing', async () => {
    const [{ cache }] = await fleet.start(1);
    await cache.set(near, 1, 'kept');
    await expect(cache.set(near, 1, new Map())).rejects.toThrow('richCodec()');
    expect(await cache.get(near, 1)).toBe('kept');
  });

  test('get gives a stale value only where the definition allows it', async () => {
    const [{ cache }] = await fleet.start(1);
    for (const definition of [near, stale]) await cache.set(definition, 1, 'old');
    await fleet.elapse(61_000);
    expect([await cache.get(near, 1), await cache.get(stale, 1)]).toEqual([undefined, 'old']);
  });

  onRedis('get does not give a copy that has outlived its entry', async () => {
    const [{ cache }] = await fleet.start(1);
    await cache.getOrLoad(stale, 1, source.load);
    await fleet.redis.del(fleet.key('stale:v1:1'));
    await fleet.elapse(1000);
    expect([await cache.get(stale, 1), await cache.get(stale, 1)]).toEqual([undefined, undefined]);
  });

  onRedis('other processes hear of a set at once', async () => {
    const [pod, other] = await fleet.start(2);
    await other.cache.getOrLoad(stale, 1, source.load);
    await pod.cache.set(stale, 1, 'set');
    await waitUntil(async () => (await other.cache.get(stale, 1)) === 'set', 'the broadcast');
    expect(source.loads).toBe(1);
  });
});

describe('set, on a full Redis', () => {
  let fleet: Fleet;
  useFleet(STORES['one Redis'], (made) => (fleet = made));

  test('rejects, takes no more room, and still ends the old value', async () => {
    const [pod, other] = await fleet.start(2);
    await pod.cache.set(strict, 1, 'old');
    await fleet.redis.config('SET', 'maxmemory', '1');
    await expect(pod.cache.set(strict, 1, 'new')).rejects.toMatchObject({ reason: 'unreachable' });
    pod.clock.advance(250);
    await fleet.settle();
    expect(await other.cache.get(strict, 1)).toBeUndefined();
  });
});
