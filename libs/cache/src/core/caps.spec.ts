import { waitUntil } from '#local-stack';
import { Fleet, testOnRedis, times, STORES, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const key = (id: number) => [id];
const price = defineCache<number>({ name: 'price', key, fresh: '1m' });
const stale = { key, fresh: '1m', staleUntil: '1h', loadTimeout: '30s' } as const;
const ranking = defineCache<number>({ name: 'ranking', ...stale, warm: [99] });
const capped = defineCache<number>({ name: 'capped', ...stale, maxFleetLoads: 2 });

describe.each(Object.entries(STORES))('the caps on loads, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));

  test('a fleet-wide cap holds across pods, and every key fills in the end', async () => {
    const pods = await fleet.start(3);
    const gates = times(12, () => source.pauseNext());
    const reads = times(12, (id) => pods[id % 3]!.cache.getOrLoad(capped, id, source.load));
    for (let second = 0; second < 4; second++) await fleet.elapse(1000);
    expect(source.loads).toBe(2);

    // No clock moves from here on: each turn is passed on by broadcast.
    for (const gate of gates) gate.open();
    expect(await Promise.all(reads)).toEqual(times(12, () => 'v1'));
    expect([source.loads, source.peak]).toEqual([12, 2]);
  });

  onRedis("a dead pod's turns lapse within a lock's life", async () => {
    const [dead, alive] = await fleet.start(2);
    const gates = times(2, () => source.pauseNext());
    for (const id of [1, 2]) dead.cache.getOrLoad(capped, id, source.load).catch(() => {});
    await Promise.all(gates.map((gate) => gate.reached));
    const read = alive.cache.getOrLoad(capped, 3, source.load);
    await fleet.elapse(1000, { paused: [dead] });
    expect(source.loads).toBe(2);
    await fleet.elapse(2000, { paused: [dead] });
    expect(await read).toBe('v1');
  });

  test('slow aggregates leave room for price reads, and a warmed key goes before them', async () => {
    const [{ cache }] = await fleet.start(1, { maxLoads: 4 });
    const order: number[] = [];
    const gate = source.pauseNext();
    const rank = (id: number) =>
      cache.getOrLoad(ranking, id, () => (order.push(id), source.load()));
    const reads = times(10, rank);
    await fleet.settle();
    reads.push(rank(99));
    await fleet.settle();
    expect(await cache.getOrLoad(price, 1, () => 250)).toBe(250);
    expect(order).toHaveLength(1);

    gate.open();
    await Promise.all(reads);
    expect(order[1]).toBe(99);
  });

  test('a loader that reads its own key fails at once', async () => {
    const [{ cache }] = await fleet.start(1);
    const read = (): Promise<unknown> => cache.getOrLoad(price, 1, read);
    await expect(read()).rejects.toThrow('reads the entry that it is loading');
  });

  test('two loaders that read each other fail at once', async () => {
    const [{ cache }] = await fleet.start(1);
    const read = (id: number): Promise<unknown> => cache.getOrLoad(price, id, () => read(3 - id));
    await expect(read(1)).rejects.toThrow('reads the entry that it is loading');
  });

  test('a loader may read other keys, even with a cap of one', async () => {
    const [{ cache }] = await fleet.start(1, { maxLoads: 1 });
    const sumTo = async (n: number): Promise<number> =>
      (await cache.getOrLoad(price, n, async () =>
        n === 0 ? 0 : n + (await sumTo(n - 1)),
      )) as number;
    expect(await Promise.all([sumTo(4), sumTo(3)])).toEqual([10, 6]);
  });

  test("loaders that fill the fleet's cap may read their own definition, and stay under it", async () => {
    const [{ cache }] = await fleet.start(1);
    let [running, peak] = [0, 0];
    const counted = (id: number) =>
      cache.getOrLoad(capped, id, async () => {
        peak = Math.max(peak, ++running);
        await fleet.settle();
        running--;
        return id;
      });
    const branch = (id: number) =>
      cache.getOrLoad(capped, id, () => Promise.all([counted(10 * id), counted(10 * id + 1)]));
    expect(await Promise.all([1, 2, 3].map(branch))).toEqual([
      [10, 11],
      [20, 21],
      [30, 31],
    ]);
    expect(peak).toBeLessThanOrEqual(2);
  });

  test("a loader may reach its own capped definition through another's", async () => {
    const [{ cache }] = await fleet.start(1, { policies: { capped: { maxFleetLoads: 1 } } });
    const inner = () => cache.getOrLoad(capped, 2, source.load);
    expect(await cache.getOrLoad(capped, 1, () => cache.getOrLoad(price, 1, inner))).toBe('v1');
  });

  test('loaders that read another definition still count against the cap', async () => {
    const [{ cache }] = await fleet.start(1, { maxLoads: 2 });
    const gates = times(10, () => source.pauseNext());
    const loader = (id: number) => () =>
      Promise.all([source.load(), cache.getOrLoad(ranking, id, () => id)]);
    const reads = times(10, (id) => cache.getOrLoad(price, id, loader(id)));
    await fleet.settle();
    for (const gate of gates) gate.open();
    expect(await Promise.all(reads)).toEqual(times(10, (id) => ['v1', id]));
    expect(source.peak).toBe(2);
  });

  test('a lock that is granted during shutdown is freed, and starts no load', async () => {
    const [{ cache, faults }] = await fleet.start(1);
    const gate = faults.delayReply('lock');
    const read = cache.getOrLoad(price, 1, source.load).catch((error) => error);
    await gate.reached;
    const closing = cache.close();
    gate.open();
    await closing;
    expect([await read, source.loads]).toMatchObject([{ reason: 'closing' }, 0]);
    expect(await fleet.keys()).toEqual([]);
  });

  onRedis(
    'a lock that is taken after its caller gave up delays the others by one lock life',
    async () => {
      const [lost, other] = await fleet.start(2);
      const lostSource = new Source();
      lost.faults.loseReply('lock');
      await lost.cache.getOrLoad(price, 1, lostSource.load);
      expect(await fleet.keys()).toEqual([`{${fleet.key('price:v1:1')}}:lock`]);

      const read = other.cache.getOrLoad(price, 1, source.load);
      await fleet.elapse(1000);
      expect(source.loads).toBe(0);
      await fleet.elapse(2000);
      expect(await read).toBe('v1');
      await waitUntil(() => other.rebuilds().includes('miss:stored'), 'the store');
    },
  );
});
