import { waitUntil } from '#local-stack';
import { Fleet, testOnRedis, times, TOPOLOGIES, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const ranking = defineCache({ name: 'ranking', fresh: '10m', staleUntil: '1h' });
const warmed = defineCache({ name: 'warmed', fresh: '10m', staleUntil: '1h', warm: [undefined] });
const MINUTE = 60_000;

describe.each(Object.entries(TOPOLOGIES))('one rebuild for the fleet, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));

  test('500 concurrent reads of an empty cache cause one load, 20 times over', async () => {
    const pods = await fleet.start(5);
    const byRound = defineCache<number>({ name: 'round', key: (round) => [round], fresh: '1m' });
    for (let round = 1; round <= 20; round++) {
      source.value = round;
      const gate = source.pauseNext();
      const reads = times(500, (i) => pods[i % 5]!.cache.getOrLoad(byRound, round, source.load));
      await fleet.settle();
      gate.open();
      // No clock moves, so no poll runs: only the holder's broadcast can wake the other pods.
      expect(await Promise.all(reads)).toEqual(times(500, () => round));
      expect(source.loads).toBe(round);
    }
  });

  onRedis('a waiter whose wake-up is lost finds the value at its next poll', async () => {
    const [holder, waiter] = await fleet.start(2);
    waiter.faults.deaf = true;
    const gate = source.pauseNext();
    const held = holder.cache.getOrLoad(ranking, undefined, source.load);
    await gate.reached;
    const waiting = waiter.cache.getOrLoad(ranking, undefined, source.load);
    await fleet.settle();
    gate.open();
    await held;
    await fleet.elapse(250);
    expect([await waiting, source.loads]).toEqual(['v1', 1]);
    expect(waiter.events).toContainEqual({ type: 'lock-held', cache: 'ranking' });
  });

  test('500 stale reads start one refresh, and all return before it ends', async () => {
    const pods = await fleet.start(3);
    await pods[0].cache.getOrLoad(ranking, undefined, source.load);
    await fleet.elapse(11 * MINUTE);
    source.value = 'v2';
    const gate = source.pauseNext();

    const reads = times(500, (i) => pods[i % 3]!.cache.getOrLoad(ranking, undefined, source.load));
    expect(new Set(await Promise.all(reads))).toEqual(new Set(['v1']));
    await gate.reached;
    gate.open();
    for (const { cache } of pods) {
      const read = () => cache.getOrLoad(ranking, undefined, source.load);
      await waitUntil(async () => (await read()) === 'v2', 'the new value');
    }
    expect(source.loads).toBe(2);
    expect(fleet.pods.flatMap((pod) => pod.rebuilds()).sort()).toEqual([
      'miss:stored',
      'stale:stored',
    ]);
  });

  onRedis(
    'a pod that decides to refresh just after another has done so loads nothing',
    async () => {
      const [a, b] = await fleet.start(2);
      b.faults.deaf = true;
      await a.cache.getOrLoad(ranking, undefined, source.load);
      await b.cache.getOrLoad(ranking, undefined, source.load);
      await fleet.elapse(11 * MINUTE);
      source.value = 'v2';

      const late = b.faults.delayRequest('get');
      const read = b.cache.getOrLoad(ranking, undefined, source.load);
      await a.cache.getOrLoad(ranking, undefined, source.load);
      await fleet.settle();
      late.open();
      expect([await read, source.loads]).toEqual(['v2', 2]);
    },
  );

  onRedis(
    'a raw DEL turns the copies stale and causes one rebuild, which nobody waits for',
    async () => {
      const pods = await fleet.start(3);
      const readAll = () =>
        Promise.all(pods.map(({ cache }) => cache.getOrLoad(ranking, undefined, source.load)));
      await readAll();
      await readAll();
      await fleet.redis.del(fleet.key('ranking:v1'));
      source.value = 'v2';
      const gate = source.pauseNext();

      for (let step = 0; step < 4; step++) {
        await fleet.elapse(500);
        expect(await readAll()).toEqual(['v1', 'v1', 'v1']);
      }
      expect(pods.map(({ cache }) => cache.peek(ranking, undefined)?.stale)).toEqual([
        true,
        true,
        true,
      ]);
      gate.open();
      await waitUntil(async () => (await readAll()).every((value) => value === 'v2'), 'v2');
      expect(source.loads).toBe(2);
    },
  );

  test('a hot key costs two checks a second, whatever its traffic', async () => {
    const [{ cache, faults }] = await fleet.start(1);
    await cache.getOrLoad(ranking, undefined, source.load);
    faults.calls.length = 0;
    for (let step = 0; step < 20; step++) {
      await fleet.elapse(100);
      await Promise.all(times(100, () => cache.getOrLoad(ranking, undefined, source.load)));
    }
    expect(faults.calls).toEqual(times(4, () => 'confirm'));
  });

  test('three warmers load once per period, before it turns stale, and never overlap', async () => {
    const pods = await fleet.start(3);
    const tick = async () => {
      for (const { cache } of pods) {
        cache.definitions.warmWith(warmed, () => source.load);
        cache.definitions.warm();
      }
      await fleet.settle();
    };
    await tick();
    for (let period = 1; period <= 3; period++) {
      await fleet.elapse(9 * MINUTE);
      await tick();
      expect(source.loads).toBe(period);

      const slow = source.pauseNext();
      await fleet.elapse(40_000);
      // Longer than a lock lives unless it is renewed.
      for (let second = 0; second < 4; second++) {
        await tick();
        await fleet.elapse(1000);
      }
      slow.open();
      await fleet.settle();
    }
    expect([source.loads, source.peak]).toEqual([4, 1]);
    expect(fleet.pods.flatMap((pod) => pod.rebuilds()).sort()).toEqual([
      'miss:stored',
      ...times(3, () => 'warmer:stored'),
    ]);
  });

  test('a warmer rests for as long as a failed load ran', async () => {
    const [{ cache }] = await fleet.start(1, { policies: { ranking: { warm: [undefined] } } });
    cache.definitions.warmWith(ranking, () => source.load);
    const loadsAfter = async (ms: number) => {
      await fleet.elapse(ms);
      cache.warm();
      await fleet.settle();
      return source.loads;
    };
    source.error = new Error('Timed out');
    const slow = source.pauseNext();
    expect(await loadsAfter(0)).toBe(1);
    await fleet.elapse(20_000);
    slow.open();
    await fleet.settle();
    expect([await loadsAfter(19_000), await loadsAfter(1000)]).toEqual([1, 2]);
  });

  test('XFetch rebuilds early in proportion to the build time and the draw', async () => {
    let draw = 0.5;
    const [pod] = await fleet.start(1, { random: () => draw });
    const read = () => pod.cache.getOrLoad(ranking, undefined, source.load);
    const gate = source.pauseNext();
    const first = read();
    await fleet.elapse(2000);
    gate.open();
    await first;

    await fleet.elapse(10 * MINUTE - 20_000);
    draw = 1 - Math.exp(-2); // two build times: 4 s
    await read();
    await fleet.elapse(1000);
    expect(source.loads).toBe(1);
    draw = 1 - Math.exp(-15); // 30 s
    await read();
    await fleet.settle();
    expect(pod.rebuilds()).toEqual(['miss:stored', 'early:stored']);
  });

  onRedis.each([
    [0, 9 * MINUTE],
    [1 - 2 ** -40, 11 * MINUTE],
  ])('a draw of %d gives a fresh time of %d ms', async (draw, fresh) => {
    const [{ cache }] = await fleet.start(1, { random: () => draw });
    await cache.getOrLoad(ranking, undefined, source.load);
    const header = (await fleet.redis.get(fleet.key('ranking:v1')))!.split(' ');
    expect(header.slice(2, 4).map(Number)).toEqual([60 * MINUTE, fresh]);
  });

  onRedis('an entry built under a longer fresh time obeys the current one', async () => {
    const before = await fleet.pod();
    const after = await fleet.pod({ policies: { ranking: { fresh: '5s' } } });
    await before.cache.getOrLoad(ranking, undefined, source.load);
    await fleet.elapse(6000);
    await after.cache.getOrLoad(ranking, undefined, source.load);
    await fleet.settle();
    expect(after.rebuilds()).toEqual(['stale:stored']);
  });

  test('refresh resolves once the entry holds what was written before it', async () => {
    const [a, b] = await fleet.start(2);
    const gate = source.pauseNext();
    const early = a.cache.getOrLoad(ranking, undefined, source.load);
    await gate.reached;
    source.value = 'v2';
    const refreshed = b.cache.refresh(ranking, undefined, source.load);
    await fleet.settle();
    gate.open();
    await Promise.all([early, refreshed]);
    expect(await fleet.storedJson('ranking:v1')).toBe('"v2"');
    expect([source.loads, source.peak]).toEqual([2, 1]);
  });
});
