import { Fleet, testOnRedis, times, STORES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

type Token = { text: string; expiresIn: any };
const lifetime = ({ expiresIn }: Token) => expiresIn;
const base = { fresh: '10m', lifetime } as const;
const token = defineCache<void, Token>({ name: 'token', ...base });
const stale = defineCache<void, Token>({ name: 'stale', ...base, staleUntil: '1h' });

describe.each(Object.entries(STORES))('lifetime, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const issue = (text: string, expiresIn: unknown) => (source.value = { text, expiresIn });
  const read = async ({ cache }: Pod, definition = token) =>
    (await cache.getOrLoad(definition, undefined, source.load as any))!.text;

  test.each([
    [token, 60_000],
    [stale, '1m'],
  ])('ends a value on every pod, whatever the jitter: %#', async (definition, expiresIn) => {
    const pods = await fleet.start(2, { random: () => 0.999 });
    issue('first', expiresIn);
    await read(pods[0], definition);
    issue('second', expiresIn);
    await fleet.elapse(20_000);
    for (const pod of pods) expect(await read(pod, definition)).toBe('first');
    await fleet.elapse(40_000);
    for (const pod of pods) expect(await read(pod, definition)).toBe('second');
  });

  test('is not passed by a stale copy while the store and the source are down', async () => {
    const [pod] = await fleet.start(1);
    issue('first', '20m');
    await read(pod, stale);
    [pod.faults.down, source.error] = [true, new Error('Upstream is down')];
    await fleet.elapse(20 * 60_000 - 1);
    expect(await read(pod, stale)).toBe('first');
    await fleet.elapse(1);
    await expect(read(pod, stale)).rejects.toThrow('Upstream is down');
  });

  test('is not passed while a stale value is held back for softTimeout', async () => {
    const soft = defineCache<void, Token>({ ...stale, fresh: '1m', softTimeout: '2s' });
    const [pod] = await fleet.start(1);
    issue('first', '2m');
    await read(pod, soft);
    await fleet.elapse(119_000);
    issue('second', '2m');
    const gate = source.pauseNext();
    const held = read(pod, soft);
    await fleet.elapse(2000);
    gate.open();
    expect(await held).toBe('second');
  });

  onRedis('counts the time that the value took to reach Redis', async () => {
    const [pod, other] = await fleet.start(2);
    issue('first', '10s');
    const slow = pod.faults.delayRequest('save');
    const first = read(pod);
    await slow.reached;
    await fleet.elapse(2000);
    slow.open();
    await first;
    issue('second', '10s');
    await fleet.elapse(8000);
    expect(await read(other)).toBe('second');
  });

  test.each([0, -5, '0s'])('of %p answers the callers, and stores nothing', async (expiresIn) => {
    const pods = await fleet.start(2);
    issue('first', expiresIn);
    const gate = source.pauseNext();
    const reads = [read(pods[0])];
    await gate.reached;
    reads.push(read(pods[0]), read(pods[1]));
    await fleet.settle();
    gate.open();
    expect(await Promise.all(reads)).toEqual(times(3, () => 'first'));
    issue('second', expiresIn);
    expect([await read(pods[0]), await read(pods[1]), source.loads]).toEqual([
      'second',
      'second',
      3,
    ]);
  });

  test('holds for set and for each value of a batch, and never lengthens a life', async () => {
    const [pod, other] = await fleet.start(2);
    const keyed = defineCache<number, Token>({ ...base, name: 'keyed', key: (id) => [id] });
    const tokenOf = (expiresIn: number) => ({ text: 'text', expiresIn });
    const ids = [30_000, 90_000, 1e12];
    await pod.cache.getOrLoadMany(keyed, ids, (missing) => missing.map(tokenOf));
    await pod.cache.set(keyed, 1, tokenOf(30_000));
    const areStored = () =>
      Promise.all([1, ...ids].map(async (id) => Boolean(await other.cache.get(keyed, id))));
    expect(await areStored()).toEqual([true, true, true, true]);
    await fleet.elapse(30_000);
    expect(await areStored()).toEqual([false, false, true, true]);
    await fleet.elapse(600_000);
    expect(await areStored()).toEqual([false, false, false, false]);
  });

  test.each([
    ['1m', 60_000],
    ['1d', 600_000],
  ])(
    'is apart from freshFor, whose %s makes a value stale at %d ms',
    async (expiresIn, freshMs) => {
      const timed = defineCache<void, Token>({ ...stale, lifetime: undefined, freshFor: lifetime });
      const [pod, other] = await fleet.start(2, { random: () => 0.5 });
      issue('first', expiresIn);
      await read(pod, timed);
      issue('second', expiresIn);
      await fleet.elapse(freshMs - 5000);
      await read(other, timed);
      await fleet.settle();
      expect(source.loads).toBe(1);
      await fleet.elapse(5000);
      expect(await read(other, timed)).toBe('first');
      await fleet.settle();
      expect(await read(other, timed)).toBe('second');
    },
  );

  test.each([undefined, '3600', 'soon'])('refuses %p', async (expiresIn) => {
    const [pod] = await fleet.start(1);
    issue('first', expiresIn);
    await expect(read(pod)).rejects.toThrow('lifetime must return milliseconds or a duration');
  });
});
