import { Fleet, testOnRedis, times, STORES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache, type CacheDefinition } from './definition.js';

const price = defineCache({ name: 'price', fresh: '10m', near: false });
const profile = defineCache({ name: 'profile', fresh: '10m' });
const ranking = defineCache({ name: 'ranking', fresh: '10m', staleUntil: '1h' });
const distrusting = { storeTrustLeft: () => 0 };

describe.each(Object.entries(STORES))('once trust in the store ends, on %s', (_, start) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(start);
  useFleet(start, (made) => ([fleet, source] = [made, new Source()]));
  const read = ({ cache }: Pod, definition: CacheDefinition = price) =>
    cache.getOrLoad(definition, undefined, source.load);

  test('never-stale data, near copies included, comes from its source', async () => {
    const pod: Pod = await fleet.pod({ storeTrustLeft: () => 100 - pod.clock.now() });
    const readAll = () => Promise.all([price, profile, ranking].map((each) => read(pod, each)));
    await readAll();
    source.value = 'v2';
    await fleet.elapse(99);
    expect(await readAll()).toEqual(['v1', 'v1', 'v1']);
    await fleet.elapse(1);
    expect(await readAll()).toEqual(['v2', 'v2', 'v1']);
  });

  test('a slow confirmation counts from when it was sent, and no longer than the trust', async () => {
    let trustedUntil = Infinity;
    const pod: Pod = await fleet.pod({ storeTrustLeft: () => trustedUntil - pod.clock.now() });
    const confirmSlowly = async (ms: number) => {
      const gate = pod.faults.delayReply('confirm');
      const confirming = read(pod, profile);
      await gate.reached;
      await fleet.elapse(ms);
      gate.open();
      await confirming;
    };
    await read(pod, profile);
    await fleet.elapse(1000);
    await confirmSlowly(500);
    pod.faults.calls.length = 0;
    trustedUntil = pod.clock.now() + 100;
    await confirmSlowly(0);
    expect(pod.faults.calls).toEqual(['confirm']);

    source.value = 'v2';
    await fleet.elapse(100);
    expect(await read(pod, profile)).toBe('v2');
  });

  test('a stored load does not answer a read that came after it began', async () => {
    const [pod] = await fleet.start(1, distrusting);
    const gate = source.pauseNext();
    const early = read(pod);
    await gate.reached;
    source.value = 'v2';
    const late = read(pod);
    gate.open();
    expect([await early, await late]).toEqual(['v1', 'v2']);
  });

  test('pods still share loads, but only those that began after the read', async () => {
    const [first, ...others] = await fleet.start(3, distrusting);
    const gate = source.pauseNext();
    const early = read(first);
    await gate.reached;
    source.value = 'v2';
    const late = Promise.all(others.map((pod) => read(pod)));
    await fleet.settle();
    gate.open();
    expect([await early, ...(await late)]).toEqual(['v1', 'v2', 'v2']);
    await fleet.settle();
    expect([source.loads, source.peak]).toEqual([2, 1]);
    expect(await fleet.keys()).toEqual([fleet.key('price:v1')]);
  });

  onRedis('a failing source is still spared, after one try by each process', async () => {
    const pods = await fleet.start(3, distrusting);
    await fleet.redis.set(`{${fleet.key('price:v1')}}:cool`, 9, 'PX', 9000);
    source.error = new Error('down');
    for (let round = 0; round < 2; round++) {
      const errors = await Promise.all(pods.map((pod) => read(pod).catch((error) => error)));
      expect([errors, source.loads]).toEqual([times(3, () => source.error), 3]);
    }
  });
});
