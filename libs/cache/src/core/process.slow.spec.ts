import { startRedis, startRedisCluster, startRedisSentinel } from '#local-stack';
import { inProcess } from '../testing/in-process.js';

describe.each([
  ['one Redis', startRedis],
  ['Redis Cluster', startRedisCluster],
  ['Sentinel', startRedisSentinel],
])('a process on %s', (_, start) => {
  let server: { url: string; stop(): Promise<void> };
  beforeAll(async () => void (server = await start()));
  afterAll(() => server.stop());

  test('stores a load that blocked its event loop for 3.2 s, and blames nothing on Redis', async () => {
    const program = `
      const cache = createCache({ redis: input, redisTimeoutMs: 1000 });
      const slow = defineCache({ name: 'slow', key: (id) => [id], fresh: '1m', near: false });
      const events = [];
      cache.onEvent(({ type, outcome }) => events.push(outcome ?? type));
      await cache.open();
      let other;
      await cache.getOrLoad(slow, 1, async () => {
        // The stall begins while this read's command is on its way.
        other = cache.getOrLoad(slow, 2, () => 'other');
        await new Promise(setImmediate);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3200);
        return 'stalled';
      });
      await other;
      print([await cache.getOrLoad(slow, 1, () => 'again'), events]);
      await cache.close();`;
    expect(await inProcess(program, server.url)).toEqual([
      'stalled',
      ['registered', 'stored', 'stored'],
    ]);
  });

  test('exits by itself when the cache is closed at any point of opening', async () => {
    const program = `
      const openings = [];
      for (let turns = 0; turns < 400; turns += 1 + (turns >> 4)) {
        const cache = createCache({ redis: input });
        openings.push(cache.open());
        for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
        await cache.close();
      }
      // Awaited together, since on a cluster one that was cut short can take 2 s to settle.
      await Promise.all(openings);
      print('closed');`;
    expect(await inProcess(program, server.url)).toBe('closed');
  });
});

test.each([
  ['pairs of integers', '[n % 10, n % 7]'],
  ['pairs of fractions', '[n + 0.5, n + 0.25]'],
  ['empty objects', '({})'],
  ['records', '({ id: "id-" + id + n, price: n, tags: ["a", "b"] })'],
  ['objects with keys of their own', '({ ["k" + id + "-" + n]: 1 })'],
])('near copies of %s take less than twice nearBytes of the heap', async (_, element) => {
  const server = await startRedis();
  const program = `
    const cache = createCache({ redis: input, redisTimeoutMs: 10_000 });
    const rows = defineCache({ name: 'rows', key: (id) => [id], fresh: '1m' });
    await cache.open();
    const heap = () => (gc(), gc(), process.memoryUsage().heapUsed);
    const before = heap();
    for (let id = 0; id < 400; id++) {
      await cache.getOrLoad(rows, id, () => Array.from({ length: 2000 }, (_, n) => ${element}));
    }
    print((heap() - before) / 2 ** 20);
    await cache.close();`;
  const megabytes = await inProcess(program, server.url).finally(() => server.stop());
  expect(megabytes).toBeGreaterThan(4);
  expect(megabytes).toBeLessThan(32);
});
