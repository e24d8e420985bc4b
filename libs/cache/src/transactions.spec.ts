import { AsyncLocalStorage } from 'node:async_hooks';
import { defineCache } from './core/definition.js';
import { Fleet, TOPOLOGIES, useFleet, type Pod } from './testing/fleet.js';
import { Gate } from './testing/gate.js';
import { Source } from './testing/source.js';

const base = { key: (id: number) => [id], tags: () => ['shop'], fresh: '1m' } as const;
const price = defineCache<number>({ name: 'price', ...base, near: false });
const ranking = defineCache<number>({ name: 'ranking', ...base, staleUntil: '1h' });
const uncommitted = async () => 'uncommitted';

describe.each(Object.entries(TOPOLOGIES))('transaction, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const read = ({ cache }: Pod) => cache.getOrLoad(price, 1, source.load);

  test('reads inside see their own writes, and publish nothing', async () => {
    const [{ cache }, other] = await fleet.start(2);
    await cache.getOrLoad(ranking, 1, source.load);
    const work = async () => {
      expect(await cache.getOrLoad(ranking, 1, uncommitted)).toBe('uncommitted');
      expect(await cache.getOrLoad(price, 1, uncommitted)).toBe('uncommitted');
      expect(await cache.getOrLoadMany(price, [1, 2], (ids) => ids)).toEqual([1, 2]);
      expect([await cache.get(ranking, 1), cache.peek(ranking, 1)]).toEqual([undefined, undefined]);
      await cache.set(price, 1, 'uncommitted');
      await cache.refresh(price, 1, uncommitted);
      throw new Error('Rolled back');
    };
    await expect(cache.transaction(work)).rejects.toThrow('Rolled back');
    expect(await read(other)).toBe('v1');
  });

  test.each([
    ['invalidate', ({ cache }: Pod) => cache.invalidate(price, 1)],
    ['invalidateTag', ({ cache }: Pod) => cache.invalidateTag('shop')],
    ['expireAll', ({ cache }: Pod) => cache.expireAll(price)],
    ['set', ({ cache }: Pod) => cache.set(price, 1, 'uncommitted')],
  ])('%s is not undone by a read before the commit', async (_name, change) => {
    const [pod, other] = await fleet.start(2);
    const commit = new Gate();
    const ended = pod.cache.transaction(async () => {
      await change(pod);
      await commit.pass();
      return (source.value = 'v2');
    });
    await commit.reached;
    expect([await read(pod), await read(other), source.loads]).toEqual(['v1', 'v1', 1]);
    commit.open();
    expect([await ended, await read(other)]).toEqual(['v2', 'v2']);
  });

  test('on shards, a page is not left as it was rebuilt before its row had gone', async () => {
    const [writer, other] = await fleet.start(2);
    const page = defineCache({ name: 'page', fresh: '1m', near: false });
    const readPage = () => other.cache.getOrLoad(page, undefined, () => read(other));
    await readPage();
    source.value = 'v2';
    const isSharded = startServer === TOPOLOGIES['Redis Cluster'];
    const slowShard = isSharded ? writer.faults.delayRequest('change') : undefined;
    const written = writer.cache.transaction(async () => {
      await writer.cache.invalidate(price, 1);
      await writer.cache.invalidate(page, undefined);
    });
    await fleet.settle();
    expect(await readPage()).toBe(isSharded ? 'v1' : 'v2');
    slowShard?.open();
    await written;
    expect(await readPage()).toBe('v2');
  });

  test('no background refresh inherits it', async () => {
    const [{ cache }] = await fleet.start(1);
    const connection = new AsyncLocalStorage<string>();
    const load = () => connection.getStore() ?? 'pool';
    await cache.getOrLoad(ranking, 1, load);
    await fleet.elapse(61_000);
    const work = () => connection.run('transaction', () => cache.getOrLoad(ranking, 1, load));
    expect(await cache.transaction(work)).toBe('transaction');
    await fleet.settle();
    expect(await cache.getOrLoad(ranking, 1, load)).toBe('pool');
  });

  test('an inner one is sent when it ends, and again with the outer', async () => {
    const [pod] = await fleet.start(1);
    const commit = new Gate();
    await read(pod);
    const outer = pod.cache.transaction(async () => {
      source.value = 'inner';
      await pod.cache.transaction(() => pod.cache.invalidate(price, 1));
      await commit.pass();
      source.value = 'outer';
    });
    await commit.reached;
    expect(await read(pod)).toBe('inner');
    commit.open();
    await outer;
    expect(await read(pod)).toBe('outer');
  });

  test('work that outlives it invalidates at once', async () => {
    const [pod] = await fleet.start(1);
    const [later, unrelated] = [new Gate(), new Gate()];
    const open = pod.cache.transaction(() => unrelated.pass());
    await read(pod);
    const { straggler } = await pod.cache.transaction(() => ({
      straggler: later.pass().then(() => pod.cache.invalidate(price, 1)),
    }));
    source.value = 'v2';
    later.open();
    await straggler;
    expect(await read(pod)).toBe('v2');
    unrelated.open();
    await open;
  });

  test('gives its result while Redis is down, and sends the invalidation later', async () => {
    const [pod, other] = await fleet.start(2);
    await read(other);
    [pod.faults.down, source.value] = [true, 'v2'];
    const work = () => pod.cache.invalidate(price, 1).then(() => 'committed');
    expect(await pod.cache.transaction(work)).toBe('committed');
    pod.faults.down = false;
    await fleet.elapse(250);
    expect(await read(other)).toBe('v2');
  });
});
