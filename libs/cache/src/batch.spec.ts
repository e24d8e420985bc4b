import fc from 'fast-check';
import { defineCache, type CacheDefinition } from './core/definition.js';
import { Fleet, testOnRedis, times, TOPOLOGIES, useFleet, type Pod } from './testing/fleet.js';
import { Gate } from './testing/gate.js';
import { richCodec } from './values/codecs.js';

const base = { key: (id: number) => [id], fresh: '1m' } as const;
const price = defineCache<number, string>({ name: 'price', ...base, near: false });
const capped = defineCache<number, string>({ name: 'capped', ...base, maxFleetLoads: 1 });
const ranking = defineCache<number, string>({ name: 'ranking', ...base, staleUntil: '1h' });

/** A table in which negative ids are missing. */
class Table {
  version = 1;
  readonly calls: number[][] = [];
  private readonly gates: Gate[] = [];

  pauseNext() {
    return this.gates[this.gates.push(new Gate()) - 1]!;
  }

  readonly load = async (ids: number[]) => {
    this.calls.push(ids);
    const rows = ids.map((id) => (id < 0 ? undefined : `${id} v${this.version}`));
    await this.gates.shift()?.pass();
    return rows;
  };
}

describe.each(Object.entries(TOPOLOGIES))('getOrLoadMany, on %s', (_, startServer) => {
  let fleet: Fleet;
  let table: Table;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, table] = [made, new Table()]));
  const many = ({ cache }: Pod, ids: number[], of: CacheDefinition<number, string> = price) =>
    cache.getOrLoadMany(of, ids, table.load);
  const one = ({ cache }: Pod, id: number) =>
    cache.getOrLoad(price, id, async () => (await table.load([id]))[0]);

  test('loads what is missing in one call, and keeps order, repeats and absence', async () => {
    const [pod, other] = await fleet.start(2);
    await one(pod, 2);
    const values = ['3 v1', undefined, '2 v1', '3 v1', '1 v1'];
    expect(await many(pod, [3, -1, 2, 3, 1])).toEqual(values);
    expect(await many(other, [3, -1, 2, 3, 1])).toEqual(values);
    expect(await many(pod, [])).toEqual([]);
    expect(table.calls).toEqual([[2], [3, -1, 1]]);
  });

  test('asks for all its hits before any reply, held copies and others alike', async () => {
    const [pod, other] = await fleet.start(2);
    await many(other, [1, 2, 3, 4]);
    await many(pod, [1, 2]);
    pod.faults.calls.length = 0;
    const read = many(pod, [1, 2, 3, 4]);
    const sentAtOnce = [...pod.faults.calls];
    await read;
    const calls = startServer ? ['get', 'get', 'confirm'] : ['confirm'];
    expect([sentAtOnce, pod.faults.calls]).toEqual([calls, calls]);
  });

  onRedis(
    'overlapping reads of one turn each learn which of their copies are current',
    async () => {
      const [pod, other] = await fleet.start(2);
      const all = times(120, (id) => id);
      const ids = fc.shuffledSubarray(all, { minLength: 1, maxLength: 70 });
      const versions = all.map(() => 1);
      pod.faults.deaf = true;
      await many(pod, all);
      const property = fc.asyncProperty(
        ids,
        fc.array(ids, { maxLength: 6 }),
        async (changed, lists) => {
          table.version++;
          for (const id of changed) versions[id] = table.version;
          await other.cache.invalidateMany(price, changed);
          const expected = lists.map((list) => list.map((id) => `${id} v${versions[id]}`));
          expect(await Promise.all(lists.map((list) => many(pod, list)))).toEqual(expected);
          await many(pod, all);
        },
      );
      await fc.assert(property, { seed: 1, numRuns: 15, endOnFailure: true });
    },
  );

  test.each(['confirm', 'get', 'lock'])('waits for a slow %s to make one call', async (call) => {
    const [pod, other] = await fleet.start(2);
    await many(pod, [1]);
    await fleet.elapse(1);
    if (startServer) await other.cache.invalidate(price, 1);
    else await (fleet as any).store.change({ kind: 'invalidated', space: pod.cache.reader(price) });
    const slow = pod.faults.delayReply(call);
    const read = many(pod, [1, 2, 3]);
    await slow.reached;
    await fleet.settle();
    slow.open();
    await read;
    expect(table.calls).toEqual([[1], [1, 2, 3]]);
  });

  test('takes one slot under the cap, for 1,000 keys, and refuses more', async () => {
    const [pod] = await fleet.start(1, { maxLoads: 1, maxQueuedLoads: 1 });
    const gate = table.pauseNext();
    const first = one(pod, 5000);
    await gate.reached;
    const ids = times(1000, (id) => id);
    const batch = many(pod, ids);
    await fleet.settle();
    expect(table.calls).toHaveLength(1);
    const running = table.pauseNext();
    gate.open();
    await running.reached;
    const last = one(pod, 5001);
    await fleet.settle();
    expect(table.calls).toEqual([[5000], ids]);
    running.open();
    await Promise.all([first, batch, last]);
    await expect(many(pod, [...ids, 1000])).rejects.toThrow('up to 1000 keys, and was given 1001');
  });

  onRedis("takes one turn under the fleet's cap", async () => {
    const [pod, other] = await fleet.start(2);
    const gate = table.pauseNext();
    const reads = [many(pod, [1, 2, 3], capped)];
    await gate.reached;
    reads.push(many(other, [4, 5, 6], capped));
    await fleet.elapse(1000);
    expect(table.calls).toEqual([[1, 2, 3]]);
    gate.open();
    await Promise.all(reads);
    expect(table.calls[1]).toEqual([4, 5, 6]);
  });

  test('fences only the key that is invalidated during the call', async () => {
    const [pod, writer] = await fleet.start(2);
    const gate = table.pauseNext();
    const read = many(pod, [1, 2]);
    await gate.reached;
    table.version = 2;
    await writer.cache.invalidate(price, 2);
    gate.open();
    await read;
    expect(await many(writer, [1, 2])).toEqual(['1 v1', '2 v2']);
  });

  test("does not wait for another's load before it runs its own", async () => {
    const [pod, other] = await fleet.start(2);
    const gate = table.pauseNext();
    const holder = many(other, [2, 1]);
    await gate.reached;
    const read = many(pod, [1, 3, 2, 4]);
    await fleet.settle();
    expect(table.calls[1]).toEqual([3, 4]);
    gate.open();
    expect(await read).toEqual(['1 v1', '3 v1', '2 v1', '4 v1']);
    await holder;
  });

  test('overlapping batches and single reads load each key once, and all end', async () => {
    const pods = await fleet.start(3, { maxLoads: 2 });
    const read = fc.tuple(fc.nat(2), fc.uniqueArray(fc.nat(11), { minLength: 1, maxLength: 8 }));
    let from = 0;
    const property = fc.asyncProperty(fc.array(read, { minLength: 2 }), async (reads) => {
      [from, table.calls.length] = [from + 100, 0];
      const lists = reads.map(([, ids]) => ids.map((id) => from + id));
      const values = reads.map(([index], at) => {
        const [pod, ids] = [pods[index]!, lists[at]!];
        return ids.length === 1 ? one(pod, ids[0]!).then((value) => [value]) : many(pod, ids);
      });
      expect(await Promise.all(values)).toEqual(lists.map((ids) => ids.map((id) => `${id} v1`)));
      expect(table.calls.flat()).toHaveLength(new Set(lists.flat()).size);
    });
    await fc.assert(property, { seed: 20_270_104, numRuns: 25 });
  });

  test('serves stale values, and rebuilds them in one call', async () => {
    const [pod] = await fleet.start(1);
    await many(pod, [1, 2, 3], ranking);
    table.version = 2;
    await fleet.elapse(61_000);
    expect(await many(pod, [1, 2, 3], ranking)).toEqual(['1 v1', '2 v1', '3 v1']);
    await fleet.settle();
    expect(await many(pod, [1, 2, 3], ranking)).toEqual(['1 v2', '2 v2', '3 v2']);
    expect(table.calls).toHaveLength(2);
  });

  test('makes one call without the store', async () => {
    const [pod] = await fleet.start(1);
    pod.faults.down = true;
    expect(await many(pod, [1, 2])).toEqual(['1 v1', '2 v1']);
    expect(table.calls).toEqual([[1, 2]]);
  });

  test.each([
    [['only'], 'was given 2 keys, and returned 1 values'],
    [new Map(), 'returned no array'],
  ])('refuses a loader that returns %p, and stores nothing', async (values: any, message) => {
    const [pod] = await fleet.start(1);
    await expect(pod.cache.getOrLoadMany(price, [1, 2], () => values)).rejects.toThrow(message);
    await fleet.elapse(1000);
    expect(await many(pod, [1, 2])).toEqual(['1 v1', '2 v1']);
  });

  test('refuses a loader that reorders its keys', async () => {
    const [pod] = await fleet.start(1);
    const sorting = (ids: number[]) => table.load(ids.sort((a, b) => a - b));
    await expect(pod.cache.getOrLoadMany(price, [2, 1], sorting)).rejects.toThrow(
      'changed its list',
    );
  });

  test('keeps its keys from the single reads that follow it', async () => {
    const [pod] = await fleet.start(1);
    await Promise.all([many(pod, [1, 2]), one(pod, 1), one(pod, 2)]);
    expect(table.calls).toEqual([[1, 2]]);
  });

  test("two calls whose loaders read each other's keys both end", async () => {
    const pods = await fleet.start(2);
    const gates = [new Gate(), new Gate()];
    const read = (index: number, ids: number[], parent: number) =>
      pods[index]!.cache.getOrLoadMany(price, ids, async (missing) => {
        await gates[index]!.pass();
        return Promise.all(missing.map(() => one(pods[index]!, parent)));
      });
    const reads = [read(0, [3, 30], 40), read(1, [4, 40], 30)];
    await Promise.all(gates.map(({ reached }) => reached));
    for (const gate of gates) gate.open();
    expect((await Promise.all(reads)).map(([value]) => value)).toEqual(['40 v1', '30 v1']);
  });

  test('reads a hit again if its lifetime ends while a miss loads', async () => {
    const [pod] = await fleet.start(1);
    const token = defineCache<number, string>({ name: 'token', ...base, lifetime: () => '1s' });
    await many(pod, [1], token);
    const gate = table.pauseNext();
    const read = many(pod, [1, 2], token);
    await gate.reached;
    table.version = 2;
    await fleet.elapse(1000);
    gate.open();
    expect(await read).toEqual(['1 v2', '2 v1']);
  });

  test('lets its loader read the keys that it is loading, and others', async () => {
    const [pod] = await fleet.start(1, { maxLoads: 1 });
    const viaSingles = (ids: number[]) => Promise.all(ids.map((id) => one(pod, id)));
    expect(await pod.cache.getOrLoadMany(price, [1, 2], viaSingles)).toEqual(['1 v1', '2 v1']);
    const viaBatch = async () => (await many(pod, [3, 4, 5])).join();
    expect(await pod.cache.getOrLoad(price, 3, viaBatch)).toBe('3 v1,4 v1,5 v1');
  });

  test('a call that passes its timeout fails each key, and counts as one hung loader', async () => {
    const [pod] = await fleet.start(1, { maxLoads: 1 });
    const gate = table.pauseNext();
    const read = many(pod, [1, 2, 3]).catch((error) => error.reason);
    await gate.reached;
    for (let second = 0; second < 15; second++) await fleet.elapse(2000);
    expect(await read).toBe('failed');
    expect(await one(pod, 4)).toBe('4 v1');
  });

  test('gives each value its codec', async () => {
    const [pod] = await fleet.start(1);
    const dates = defineCache<number, Date>({ name: 'dates', ...base, codec: richCodec() });
    const values = await pod.cache.getOrLoadMany(dates, [1], (ids) => ids.map((n) => new Date(n)));
    expect(values[0]!.getTime()).toBe(1);
  });
});
