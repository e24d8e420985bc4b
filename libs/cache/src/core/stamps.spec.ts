import { startRedis, waitUntil, type RedisServer } from '#local-stack';
import {
  Fleet,
  readAs,
  testOnRedis,
  times,
  TOPOLOGIES,
  useFleet,
  type Pod,
} from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { statistic } from '../testing/statistics.js';
import { defineCache, type CacheDefinition } from './definition.js';

const key = (id: number) => [id];
const price = defineCache({ name: 'price', key, tags: () => ['shop'], fresh: '10m', near: false });
const ranking = defineCache({ name: 'ranking', key, fresh: '10m', staleUntil: '1h' });
const tagged = defineCache({ ...ranking, name: 'tagged', tags: () => ['shop'] });

let fleet: Fleet;
let source: Source;
const onFleet = (made: Fleet) => ([fleet, source] = [made, new Source()]);
const read = ({ cache }: Pod, definition: CacheDefinition<number>, id = 1) =>
  cache.getOrLoad(definition, id, source.load);

describe.each(Object.entries(TOPOLOGIES))('stamps, on %s', (_, startServer) => {
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, onFleet);

  test("expiring a key turns its audiences' entries stale, and rebuilds them", async () => {
    const [reader, writer] = await fleet.start(2);
    const readAnn = () => readAs(reader, ranking, 1, 'ann', source.load);
    await readAnn();
    source.value = 'v2';
    await writer.cache.expire(ranking, 1);
    await fleet.elapse(1000);
    expect(await readAnn()).toEqual({ value: 'v1', result: 'stale' });
    await fleet.settle();
    expect(await readAnn()).toEqual({ value: 'v2', result: 'near' });
  });

  test("an operator sees that a tag's invalidation has reached an entry", async () => {
    const [pod] = await fleet.start(1);
    await read(pod, price);
    const state = async () => (await pod.cache.admin()[0]!.inspect('1')).state;
    expect(await state()).toBe('fresh');
    await pod.cache.invalidateTag('shop');
    expect(await state()).toBe('absent');
  });

  onRedis(
    'a copy is not served as stale once the sign of its invalidation is evicted',
    async () => {
      const [deaf, writer] = await fleet.start(2);
      await read(deaf, ranking);
      [deaf.faults.deaf, source.value] = [true, 'v2'];
      await writer.cache.invalidate(ranking, 1);
      expect(await fleet.redis.del(`{${fleet.key('ranking:v1:1')}}:mark`)).toBe(1);
      await fleet.elapse(1000);
      expect(await read(deaf, ranking)).toBe('v2');
    },
  );

  onRedis('a confirmation that failed long ago does not keep an invalidated copy', async () => {
    const [pod, writer] = await fleet.start(2);
    await read(pod, ranking);
    await fleet.elapse(600);
    pod.faults.down = true;
    await read(pod, ranking);
    await fleet.settle();
    expect(pod.faults.calls.at(-1)).toBe('confirm');
    source.value = 'v2';
    await writer.cache.invalidate(ranking, 1);
    await fleet.elapse(8000);
    pod.faults.down = false;
    expect(await read(pod, ranking)).toBe('v2');
  });

  onRedis('nor does one that failed for a route, whose read then went no further', async () => {
    const [pod, writer] = await fleet.start(2);
    await read(pod, ranking);
    await fleet.elapse(1000);
    pod.faults.down = true;
    expect(await pod.cache.reader(ranking).hit('1')).toBeUndefined();
    source.value = 'v2';
    await writer.cache.invalidate(ranking, 1);
    await fleet.elapse(8000);
    pod.faults.down = false;
    expect(await read(pod, ranking)).toBe('v2');
  });

  onRedis('an entry without stamps is a miss', async () => {
    const [pod] = await fleet.start(1);
    await fleet.redis.set(fleet.key('ranking:v1:1'), 'f load 9000 9000 1\n"v0"', 'PX', 9000);
    expect([await read(pod, ranking), await fleet.storedJson('ranking:v1:1')]).toEqual([
      'v1',
      '"v1"',
    ]);
  });
});

describe('when Redis loses or refuses data', () => {
  let server: RedisServer;
  useFleet(async () => (server = await startRedis()), onFleet);
  afterEach(async () => {
    await fleet.redis.config('SET', 'maxmemory', '0');
    await fleet.redis.flushall();
  });

  /** Writes many times the limit, while `keepHot` reads the entries that must outlast that. */
  async function overfill(policy: string, keepHot: () => Promise<unknown>) {
    await fleet.redis.config('SET', 'maxmemory-policy', policy);
    await fleet.redis.config('SET', 'maxmemory', '8mb');
    await fleet.redis.config('RESETSTAT');
    for (let wave = 0; wave < 30; wave++) {
      await keepHot();
      await Promise.all(
        times(100, (n) => fleet.redis.set(`${wave} ${n}`, 'x'.repeat(10_000), 'EX', 600)),
      );
    }
    await keepHot();
    expect(await statistic(server, 'evicted_keys')).toBeGreaterThan(1000);
  }

  describe.each(['volatile-lru', 'allkeys-lru', 'allkeys-random', 'volatile-ttl'])(
    'under %s',
    (policy) => {
      test('a tag reaches all 200 of its entries, and a key all 50 of its audiences', async () => {
        const [reader, writer] = await fleet.start(2);
        const byTag = () => Promise.all(times(200, (id) => read(reader, price, id)));
        const asUser = async (user: number) =>
          (await readAs(reader, price, 999, `u${user}`, source.load)).value;
        const byUser = () => Promise.all(times(50, asUser));
        await overfill(policy, () => Promise.all([byTag(), byUser()]));
        source.value = 'v2';
        await writer.cache.invalidate(price, 999);
        expect(new Set(await byUser())).toEqual(new Set(['v2']));
        await writer.cache.invalidateTag('shop');
        expect(new Set(await byTag())).toEqual(new Set(['v2']));
      });
    },
  );

  describe('at its limit under noeviction', () => {
    const fill = async () => {
      await fleet.redis.config('SET', 'maxmemory-policy', 'noeviction');
      await fleet.redis.config('SET', 'maxmemory', '1');
    };

    test.each<[string, (pod: Pod) => Promise<void>]>([
      ['key', ({ cache }) => cache.invalidate(tagged, 1)],
      ['tag', ({ cache }) => cache.invalidateTag('shop')],
      ['definition', ({ cache }) => cache.invalidateAll(tagged)],
    ])('the invalidation of a %s works, and nothing new is stored', async (_, invalidate) => {
      const [deaf, writer] = await fleet.start(2);
      await read(deaf, tagged);
      await fill();
      [deaf.faults.deaf, source.value] = [true, 'v2'];
      await invalidate(writer);
      await fleet.elapse(1000);
      expect([await read(deaf, tagged), deaf.rebuilds()]).toEqual([
        'v2',
        ['miss:stored', 'miss:unshared'],
      ]);
    });

    test("a process that has rebuilt for itself keeps that over Redis's stale entry", async () => {
      const [pod] = await fleet.start(1);
      await read(pod, ranking);
      await fill();
      await fleet.elapse(11 * 60_000);
      source.value = 'v2';
      for (let second = 0; second < 5; second++) {
        await read(pod, ranking);
        await fleet.elapse(1000);
      }
      expect([await read(pod, ranking), source.loads]).toEqual(['v2', 2]);
    });
  });

  test('after FLUSHALL a copy is served while one rebuild runs', async () => {
    const pods = await fleet.start(3);
    await pods[0].cache.invalidateAll(ranking);
    const readAll = () => Promise.all(pods.map((pod) => read(pod, ranking)));
    await readAll();
    await fleet.redis.flushall();
    source.value = 'v2';
    const gate = source.pauseNext();
    for (let second = 0; second < 2; second++) {
      await fleet.elapse(1000);
      expect(await readAll()).toEqual(['v1', 'v1', 'v1']);
    }
    gate.open();
    await waitUntil(async () => (await readAll()).every((value) => value === 'v2'), 'v2');
    expect(source.loads).toBe(2);
  });

  test.each<[string, CacheDefinition<number>, (pod: Pod) => Promise<void>]>([
    ['key', ranking, ({ cache }) => cache.invalidate(ranking, 1)],
    ['tag', tagged, ({ cache }) => cache.invalidateTag('shop')],
    ['definition', ranking, ({ cache }) => cache.invalidateAll(ranking)],
  ])('but not if its %s has been invalidated since', async (_, definition, invalidate) => {
    const [deaf, writer] = await fleet.start(2);
    await read(deaf, definition);
    await fleet.redis.flushall();
    [deaf.faults.deaf, source.value] = [true, 'v2'];
    await invalidate(writer);
    await fleet.elapse(1000);
    expect(await read(deaf, definition)).toBe('v2');
  });

  test('a snapshot brings no invalidated value back, and a copy that was current is not waited for', async () => {
    const [pod] = await fleet.start(1);
    await Promise.all([read(pod, ranking, 1), read(pod, ranking, 2)]);
    await server.call('SAVE');
    source.value = 'v2';
    await pod.cache.invalidate(ranking, 1);
    await server.kill();
    await server.restart();
    await waitUntil(() => pod.cache.isConnected && fleet.redis.status === 'ready', 'Redis');

    expect(await fleet.storedJson('ranking:v1:1')).toBe('"v1"');
    expect(await read(await fleet.pod(), ranking, 1)).toBe('v2');
    await fleet.elapse(1000);
    expect(await readAs(pod, ranking, 2, undefined, source.load)).toEqual({
      value: 'v1',
      result: 'stale',
    });
    await fleet.settle();
    expect(await read(pod, ranking, 2)).toBe('v2');
  });

  test('a tag and a whole definition cost the same few commands, whatever Redis holds', async () => {
    const [pod] = await fleet.start(1);
    const commandsFor = async (entries: number) => {
      await Promise.all(times(entries, (id) => read(pod, price, id)));
      await fleet.redis.config('RESETSTAT');
      await pod.cache.invalidateTag('shop');
      await pod.cache.invalidateAll(price);
      return statistic(server, 'total_commands_processed');
    };
    const few = await commandsFor(1);
    await fleet.redis.eval("for n = 1, 100000 do redis.call('SET', 'other:' .. n, n) end", 0);
    // Heartbeats of the subscription and this test's own commands count too.
    expect(Math.max(few, await commandsFor(2000))).toBeLessThan(45);
  });
});
