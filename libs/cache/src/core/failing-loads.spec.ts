import { waitUntil } from '#local-stack';
import type { StampedeCache } from '../stampede-cache.js';
import { Fleet, testOnRedis, times, STORES, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';
import { CacheUnavailableError } from './errors.js';

const ranking = defineCache({ name: 'ranking', fresh: '10m', staleUntil: '1h', loadTimeout: '2s' });
const slow = defineCache({ name: 'slow', fresh: '10m', loadTimeout: '30s' });
const strict = defineCache({ name: 'strict', fresh: '10m', near: false, tags: () => ['tag'] });
const outcome = (read: Promise<unknown>) => read.catch((error) => error);

describe.each(Object.entries(STORES))('loads that go wrong, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const lock = (name: string) => `{${fleet.key(`${name}:v1`)}}:lock`;
  const cool = (name: string) => `{${fleet.key(`${name}:v1`)}}:cool`;

  test.each(['throws', 'rejects', 'hangs'])(
    'a loader that %s frees the lock, and fails 200 waiters with one try for each process',
    async (how) => {
      const pods = await fleet.start(2);
      // After earlier failures the cool-down is long enough to outlast a busy machine's pauses.
      await fleet.redis?.set(cool('ranking'), 9, 'PX', 9000);
      const signals: AbortSignal[] = [];
      const loader = ({ signal }: { signal: AbortSignal }) => {
        signals.push(signal);
        if (how === 'throws') throw new Error('broken');
        return how === 'rejects' ? Promise.reject(new Error('broken')) : new Promise(() => {});
      };

      const reads = times(200, (i) =>
        outcome(pods[i % 2]!.cache.getOrLoad(ranking, undefined, loader)),
      );
      const tries = new Set(pods).size;
      for (let tried = 1; how === 'hangs' && tried <= tries; tried++) {
        await waitUntil(() => signals.length === tried, 'the next try');
        await fleet.elapse(2000);
      }
      for (const error of await Promise.all(reads)) {
        expect(error).toMatchObject(how === 'hangs' ? { reason: 'failed' } : { message: 'broken' });
        expect(error instanceof CacheUnavailableError).toBe(how === 'hangs');
      }
      expect(signals.map(({ aborted }) => aborted)).toEqual(times(tries, () => how === 'hangs'));
      expect(await fleet.keys()).not.toContain(lock('ranking'));
    },
  );

  test('a failing source is spared by a cool-down that the fleet shares, and stale is served', async () => {
    const pods = await fleet.start(3);
    const readAll = () =>
      Promise.all(pods.map(({ cache }) => cache.getOrLoad(ranking, undefined, source.load)));
    await readAll();
    await fleet.elapse(11 * 60_000);
    source.error = new Error('down');
    source.loads = 0;

    for (let elapsed = 0; elapsed < 5000; elapsed += 250) {
      expect(await readAll()).toEqual(['v1', 'v1', 'v1']);
      await fleet.elapse(250);
    }
    expect(source.loads).toBeGreaterThanOrEqual(3);
    expect(source.loads).toBeLessThanOrEqual(6);

    [source.error, source.value] = [undefined, 'v2'];
    await fleet.elapse(3000);
    await waitUntil(async () => (await readAll()).every((value) => value === 'v2'), 'recovery');
    expect(await fleet.keys()).not.toContain(cool('ranking'));
  });

  test('without Redis, a slow rebuild replaces the copy that was served while it ran', async () => {
    const [{ cache, faults }] = await fleet.start(1);
    const read = () => cache.getOrLoad(ranking, undefined, source.load);
    await read();
    await fleet.elapse(11 * 60_000);
    [faults.down, source.value] = [true, 'v2'];
    const gate = source.pauseNext();
    for (let step = 0; step < 3; step++) {
      expect(await read()).toBe('v1');
      await fleet.elapse(600);
    }
    gate.open();
    await fleet.settle();
    expect([await read(), source.loads]).toEqual(['v2', 2]);
  });

  test('stale is served to the end of its life and no further', async () => {
    const [{ cache }] = await fleet.start(1);
    const read = () => outcome(cache.getOrLoad(ranking, undefined, source.load));
    await read();
    source.error = new Error('down');
    await fleet.elapse(59 * 60_000);
    expect(await read()).toBe('v1');
    await fleet.elapse(60_000);
    expect(await read()).toBe(source.error);
  });

  test("callers get the loader's own error all through a cool-down, on every process", async () => {
    const pods = await fleet.start(3);
    source.error = new RangeError('down');
    for (let elapsed = 0; elapsed < 5000; elapsed += 250) {
      for (const { cache } of pods) {
        await expect(cache.getOrLoad(slow, undefined, source.load)).rejects.toBe(source.error);
      }
      await fleet.elapse(250);
    }
    expect(source.loads).toBeLessThanOrEqual(6 + pods.length);
  });

  test.each<[string, (cache: StampedeCache) => Promise<void>]>([
    ['its key', (cache) => cache.invalidate(strict, undefined)],
    ['its tag', (cache) => cache.invalidateTag('tag')],
    ['everything', (cache) => cache.invalidateAll(strict)],
  ])('invalidating %s ends a cool-down, even with the broadcast lost', async (_, invalidate) => {
    const [reader, writer] = await fleet.start(2);
    await fleet.redis?.set(cool('strict'), 9, 'PX', 9000);
    reader.faults.deaf = true;
    source.error = new Error('no such row');
    await expect(reader.cache.getOrLoad(strict, undefined, source.load)).rejects.toThrow('no such');
    source.error = undefined;
    await invalidate(writer.cache);
    expect(await reader.cache.getOrLoad(strict, undefined, source.load)).toBe('v1');
  });

  test('without Redis too, an invalidation ends a cool-down', async () => {
    const [{ cache, faults }] = await fleet.start(1);
    [faults.down, source.error] = [true, new Error('no such row')];
    for (let count = 0; count < 2; count++) {
      await expect(cache.getOrLoad(strict, undefined, source.load)).rejects.toBe(source.error);
    }
    source.error = undefined;
    await outcome(cache.invalidate(strict, undefined));
    expect([await cache.getOrLoad(strict, undefined, source.load), source.loads]).toEqual([
      'v1',
      2,
    ]);
  });

  test('a failure that an invalidation has overtaken starts no cool-down', async () => {
    const [reader, writer] = await fleet.start(2);
    await fleet.redis?.set(cool('strict'), 9, 'PX', 9000);
    source.error = new Error('no such row');
    const gate = source.pauseNext();
    const early = outcome(reader.cache.getOrLoad(strict, undefined, source.load));
    await gate.reached;
    await writer.cache.invalidate(strict, undefined);
    gate.open();
    expect(await early).toBe(source.error);
    source.error = undefined;
    expect(await fleet.keys()).not.toContain(cool('strict'));
    expect(await reader.cache.getOrLoad(strict, undefined, source.load)).toBe('v1');
  });

  test("a caller's own mistake reaches it unchanged and starts no cool-down", async () => {
    const [pod] = await fleet.start(1);
    source.error = Object.assign(new Error('forbidden'), { status: 403 });
    await expect(pod.cache.getOrLoad(ranking, undefined, source.load)).rejects.toBe(source.error);
    expect(await fleet.keys()).toEqual([]);
    expect(pod.rebuilds()).toEqual(['miss:refused']);
  });

  test.each([
    ['spares the next caller a cool-down', new RangeError('no such page'), 'refused', 2],
    ['replaces the rule for a 4xx', Object.assign(new Error(), { status: 403 }), 'failed', 1],
  ])('isCallersFault %s', async (_, error, ending, loads) => {
    const pod = await fleet.pod({ isCallersFault: (thrown) => thrown instanceof RangeError });
    // After earlier failures the cool-down is long enough to outlast a busy machine's pauses.
    await fleet.redis?.set(cool('slow'), 9, 'PX', 9000);
    source.error = error;
    const read = () => outcome(pod.cache.getOrLoad(slow, undefined, source.load));
    expect([await read(), await read()]).toEqual([error, error]);
    expect(pod.rebuilds()).toEqual(times(loads, () => `miss:${ending}`));
  });

  test('a caller waits no longer than maxWait, and the load goes on', async () => {
    const [{ cache }] = await fleet.start(1, { policies: { slow: { maxWait: '5s' } } });
    const gate = source.pauseNext();
    const impatient = outcome(cache.getOrLoad(slow, undefined, source.load));
    for (let second = 0; second < 5; second++) await fleet.elapse(1000);
    expect(await impatient).toMatchObject({ reason: 'timeout' });
    gate.open();
    expect([await cache.getOrLoad(slow, undefined, source.load), source.loads]).toEqual(['v1', 1]);
  });

  onRedis.each(['succeeds', 'fails'])(
    'a load that outlives its lock and %s stores nothing and leaves the next lock alone',
    async (ending) => {
      const [late, next] = await fleet.start(2);
      const lateSource = new Source('old');
      const lateGate = lateSource.pauseNext();
      const lateRead = outcome(late.cache.getOrLoad(slow, undefined, lateSource.load));
      await fleet.elapse(3000, { paused: [late] });

      const nextGate = source.pauseNext();
      const nextRead = next.cache.getOrLoad(slow, undefined, source.load);
      await nextGate.reached;
      const nextLock = await fleet.redis.get(lock('slow'));
      if (ending === 'fails') lateSource.error = new Error('broken');
      lateGate.open();
      await lateRead;
      expect(await fleet.keys()).toEqual([lock('slow')]);
      expect(await fleet.redis.get(lock('slow'))).toBe(nextLock);

      nextGate.open();
      await nextRead;
      expect(await late.cache.getOrLoad(slow, undefined, lateSource.load)).toBe('v1');
    },
  );

  onRedis('a late store does not overwrite what the next holder stored', async () => {
    const [late, next, reader] = await fleet.start(3);
    const gate = source.pauseNext();
    const lateRead = late.cache.getOrLoad(slow, undefined, source.load);
    await fleet.elapse(3000, { paused: [late] });
    source.value = 'v2';
    await next.cache.getOrLoad(slow, undefined, source.load);
    gate.open();
    await lateRead;
    expect(await reader.cache.getOrLoad(slow, undefined, source.load)).toBe('v2');
    expect(late.rebuilds()).toEqual(['miss:fenced']);
  });

  test('loads stay under the cap, hold no lock while queued, and overflow is shed', async () => {
    const [{ cache }] = await fleet.start(1, { maxLoads: 2, maxQueuedLoads: 3 });
    const byId = defineCache<number>({ name: 'id', key: (id) => [id], fresh: '1m' });
    const gates = times(2, () => source.pauseNext());
    const reads = times(8, (id) => outcome(cache.getOrLoad(byId, id, source.load)));
    for (let second = 0; second < 4; second++) await fleet.elapse(1000);
    expect((await fleet.keys()).map((key) => key.split(':').at(-1))).toEqual(
      times(startServer ? 2 : 0, () => 'lock'),
    );

    for (const gate of gates) gate.open();
    const results = (await Promise.all(reads))
      .map((result) => result.reason ?? result)
      .sort((a, b) => a.localeCompare(b));
    expect(results).toEqual([...times(3, () => 'overloaded'), ...times(5, () => 'v1')]);
    expect(source.peak).toBe(2);
  });

  test('closing aborts the load and frees its lock', async () => {
    const [{ cache }] = await fleet.start(1);
    const gate = source.pauseNext();
    const read = outcome(cache.getOrLoad(slow, undefined, source.load));
    await gate.reached;
    await cache.close();
    expect(await read).toMatchObject({ reason: 'closing' });
    expect(await fleet.keys()).toEqual([]);
  });
});
