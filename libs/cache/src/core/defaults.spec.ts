import { Fleet, testOnRedis, times, STORES, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const key = (id: number) => [id];
const price = defineCache({ name: 'price', key, fresh: '10m' });
const ranking = defineCache({ name: 'ranking', key, fresh: '10m', staleUntil: '1h' });
const outcome = (read: Promise<unknown>) => read.catch((error) => error);

describe.each(Object.entries(STORES))('a healthy source, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));

  test.each([price, ranking])(
    'answers 500 cold keys of $name that take 200 ms each',
    async (definition) => {
      const [{ cache, clock }] = await fleet.start(1);
      let answered = 0;
      const load = () => new Promise((resolve) => clock.after(200, () => resolve('v1')));
      const reads = times(500, (id) =>
        outcome(cache.getOrLoad(definition, id, load)).finally(() => answered++),
      );
      for (let step = 0; step < 25 && answered < 500; step++) await fleet.elapse(200);
      expect(answered).toBe(500);
      expect(new Set(await Promise.all(reads))).toEqual(new Set(['v1']));
    },
  );

  onRedis('is read by an idle process while a busy one has the key in its queue', async () => {
    const [busy, idle] = [await fleet.pod({ maxLoads: 1 }), await fleet.pod()];
    const gate = source.pauseNext();
    const reads = [busy.cache.getOrLoad(price, 1, source.load)];
    await gate.reached;
    reads.push(busy.cache.getOrLoad(price, 2, source.load));
    await fleet.settle();
    expect(await idle.cache.getOrLoad(price, 2, source.load)).toBe('v1');
    await fleet.elapse(1000);
    expect(await reads[1]).toBe('v1');
    gate.open();
    expect([await reads[0], source.loads]).toEqual(['v1', 2]);
  });

  test('is not asked for a queued key that nobody waits for any more', async () => {
    const [{ cache }] = await fleet.start(1, {
      maxLoads: 1,
      policies: { price: { maxWait: '1s' } },
    });
    const gate = source.pauseNext();
    const reads = times(5, (id) => outcome(cache.getOrLoad(price, id, source.load)));
    await fleet.elapse(1000);
    expect(await Promise.all(reads)).toMatchObject(times(5, () => ({ reason: 'timeout' })));
    gate.open();
    await fleet.settle();
    expect([source.loads, cache.reader(price).flights.size]).toEqual([1, 0]);
  });

  test.each([
    [6, {}],
    [100, { loadTimeout: '2m' as const }],
  ])('answers every process after %d s, given %j', async (seconds, options) => {
    const pods = await fleet.start(2, { policies: { price: options } });
    const gate = source.pauseNext();
    const reads = pods.map(({ cache }) => outcome(cache.getOrLoad(price, 1, source.load)));
    for (let second = 0; second < seconds; second += 2) await fleet.elapse(2000);
    gate.open();
    expect([await Promise.all(reads), source.loads]).toEqual([['v1', 'v1'], 1]);
  });

  test.each([3, 8, undefined])(
    'is not kept waiting by a slow neighbour, with maxLoads %s',
    async (maxLoads) => {
      const [{ cache }] = await fleet.start(1, { maxLoads });
      for (let id = 0; id < 100; id++)
        void outcome(cache.getOrLoad(price, id, () => new Promise(() => {})));
      await fleet.settle();
      expect(await cache.getOrLoad(ranking, 1, source.load)).toBe('v1');
    },
  );

  onRedis.each([
    ['is stored if nobody took over', false, 'miss:stored'],
    ['is not if it was invalidated meanwhile', true, 'miss:fenced'],
  ])('a load whose lock has lapsed %s', async (_name, invalidates, ending) => {
    const [stalled, writer] = await fleet.start(2);
    const gate = source.pauseNext();
    const read = stalled.cache.getOrLoad(price, 1, source.load);
    await fleet.elapse(3200, { paused: [stalled] });
    expect(await fleet.keys()).toEqual([]);
    if (invalidates) await writer.cache.invalidate(price, 1);
    gate.open();
    expect([await read, stalled.rebuilds()]).toEqual(['v1', [ending]]);
  });

  onRedis('a load takes its lapsed lock again', async () => {
    const [stalled, other] = await fleet.start(2);
    const gate = source.pauseNext();
    const first = stalled.cache.getOrLoad(price, 1, source.load);
    await fleet.elapse(3200, { paused: [stalled] });
    await fleet.elapse(1000);
    const second = other.cache.getOrLoad(price, 1, source.load);
    await fleet.settle();
    gate.open();
    expect([await first, await second, source.loads]).toEqual(['v1', 'v1', 1]);
  });

  test.each([
    [404, 50],
    [408, 1],
    [429, 1],
  ])('after an error with status %d, 50 reads cause %d loads', async (status, loads) => {
    const [{ cache }] = await fleet.start(1);
    source.error = Object.assign(new Error('refused'), { status });
    for (let count = 0; count < 50; count++) await outcome(cache.getOrLoad(price, 1, source.load));
    expect(source.loads).toBe(loads);
  });

  describe('with loaders that outlast their timeout', () => {
    async function abandon(count: number) {
      const pod = await fleet.pod({
        maxLoads: 2,
        policies: { price: { loadTimeout: '1s', maxWait: '5m' } },
      });
      const gates = times(count, () => source.pauseNext());
      const reads = times(count, (id) => outcome(pod.cache.getOrLoad(price, id, source.load)));
      for (let second = 0; second < 10; second++) await fleet.elapse(1000);
      return { cache: pod.cache, gates, reads };
    }

    test('a few block nothing', async () => {
      const { cache } = await abandon(2);
      expect(await cache.getOrLoad(price, 99, () => 'v1')).toBe('v1');
    });

    test('no more than twice the cap run, and the queue moves on as they end', async () => {
      const { gates, reads } = await abandon(20);
      expect(source.peak).toBe(4);
      for (const gate of gates) gate.open();
      expect((await Promise.all(reads)).filter((value) => value === 'v1')).toHaveLength(16);
    });

    test('those that never end are written off after a minute', async () => {
      const { cache } = await abandon(4);
      const read = cache.getOrLoad(price, 99, () => 'v1');
      await fleet.elapse(60_000);
      expect(await read).toBe('v1');
    });
  });

  test('a value over the size limit answers its waiters, is reported, and is never sent', async () => {
    const [{ cache, faults, events }] = await fleet.start(1);
    const large = new Source('é'.repeat(5_000_000));
    const read = async () => (await cache.getOrLoad(price, 1, large.load)) === large.value;
    expect([await Promise.all([read(), read()]), large.loads]).toEqual([[true, true], 1]);
    expect([await read(), large.loads]).toEqual([true, 2]);
    expect(events.find(({ type }) => type === 'uncached')).toMatchObject({
      reason: expect.stringContaining('10000002 bytes as JSON, and maxValueBytes allows 8388608'),
    });
    expect(faults.calls).not.toContain('save');

    await cache.set(price, 1, 'small');
    await cache.set(price, 1, large.value as string);
    expect(await cache.get(price, 1)).toBeUndefined();
  });
});
