import { Fleet, testOnRedis, STORES, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';
import type { KeySegment } from './key.js';

const profile = defineCache<void, any>({ name: 'profile', fresh: '10m' });

describe.each(Object.entries(STORES))('keys and values, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));

  test('definitions, versions and awkward segments never share a value', async () => {
    const [writer, reader] = await fleet.start(2);
    const key = (segments: KeySegment[]) => segments;
    const definitions = ['a', 'a-v1', 'b'].map((name) => defineCache({ name, key, fresh: '1m' }));
    const keys = [
      [],
      [''],
      ['', ''],
      ['x:y'],
      ['x', 'y'],
      ['{x}'],
      ['x}:lock'],
      ['x y'],
      ['%'],
      ['*'],
    ];
    const cases = definitions.flatMap((definition) => keys.map((args) => ({ definition, args })));

    for (const [index, { definition, args }] of cases.entries()) {
      expect(await writer.cache.getOrLoad(definition, args, () => index)).toBe(index);
    }
    for (const [index, { definition, args }] of cases.entries()) {
      expect(await reader.cache.getOrLoad(definition, args, source.load)).toBe(index);
    }
    const next = await fleet.pod();
    const version2 = defineCache({ name: 'a', version: 2, key, fresh: '1m' });
    expect(await next.cache.getOrLoad(version2, [], () => 'new shape')).toBe('new shape');
    expect(writer.events.filter(({ type }) => type === 'store-failed')).toEqual([]);
  });

  onRedis('a near copy filled with 100 ms of life left expires with the original', async () => {
    const [a, b] = await fleet.start(2, { policies: { profile: { maxWait: '1h' } } });
    await a.cache.getOrLoad(profile, undefined, source.load);
    const look = b.faults.delayReply('get');
    await fleet.redis.pexpire(fleet.key('profile:v1'), 500_000);
    const read = b.cache.getOrLoad(profile, undefined, source.load);
    await look.reached;
    // The reply is so slow that it arrives with 100 ms to spare, or less.
    await fleet.elapse(499_900);
    look.open();
    expect(await read).toBe('v1');

    source.value = 'v2';
    await fleet.elapse(100);
    expect(b.cache.peek(profile, undefined)).toBeUndefined();
    expect(await b.cache.getOrLoad(profile, undefined, source.load)).toBe('v2');
  });

  onRedis.each<[string, (key: string) => Promise<unknown>]>([
    ['plain text', (key) => fleet.redis.set(key, 'garbage')],
    ['foreign JSON', (key) => fleet.redis.set(key, '{"value":1}', 'EX', 600)],
    ['binary', (key) => fleet.redis.set(key, Buffer.from([0xff, 0, 10, 0xfe]), 'EX', 600)],
    ['a hash', (key) => plantHashes([key])],
    ['an entry with no TTL', (key) => fleet.redis.persist(key)],
    ['an entry with broken JSON', (key) => fleet.redis.append(key, '}')],
    [
      'junk in every key',
      (key) => plantHashes([key, `{${key}}:lock`, `{${key}}:cool`, `{${key}}:handoff`]),
    ],
  ])('%s under the key is a miss, and is repaired', async (_name, spoil) => {
    const [a, b, c] = await fleet.start(3);
    await a.cache.getOrLoad(profile, undefined, source.load);
    await spoil(fleet.key('profile:v1'));
    source.value = 'v2';
    expect(await b.cache.getOrLoad(profile, undefined, source.load)).toBe('v2');
    expect(await c.cache.getOrLoad(profile, undefined, source.load)).toBe('v2');
    expect([source.loads, b.rebuilds()]).toEqual([2, ['miss:stored']]);
  });

  async function plantHashes(keys: string[]) {
    await fleet.redis.del(...keys);
    for (const key of keys) await fleet.redis.hset(key, 'a', 'b');
  }

  test('a value is the same on a miss, a near hit and a Redis hit, and no caller can change it', async () => {
    const [a, b] = await fleet.start(2);
    const row = { at: new Date(0), tags: ['é😀\n\ud800'], gone: undefined };
    const read = ({ cache } = a) => cache.getOrLoad(profile, undefined, () => row) as Promise<any>;
    const expected = { at: '1970-01-01T00:00:00.000Z', tags: ['é😀\n\ud800'] };

    const miss = await read();
    expect(() => miss.tags.push('mine')).toThrow(/not extensible/);
    row.tags.push("the loader's");
    expect([miss, await read(), await read(b)]).toStrictEqual([expected, expected, expected]);
  });

  test('a value that JSON would silently empty is refused by name', async () => {
    const [{ cache }] = await fleet.start(1);
    const error = await cache
      .getOrLoad(profile, undefined, () => ({ roles: new Set(['admin']) }))
      .catch((caught) => caught);
    expect(error.message).toMatch(
      "The value's roles is an instance of Set, which JSON cannot hold.",
    );
  });

  test.each([0, '', false])('%j is a value, not a miss', async (value) => {
    const [a, b] = await fleet.start(2);
    await a.cache.getOrLoad(profile, undefined, () => value);
    await fleet.elapse(60_000);
    expect(await b.cache.getOrLoad(profile, undefined, source.load)).toBe(value);
  });

  test('"not found" is cached briefly, and is never served stale', async () => {
    const [a, b] = await fleet.start(2);
    const ranking = defineCache({ name: 'ranking', fresh: '10m', staleUntil: '1h' });
    source.value = null;
    expect(await a.cache.getOrLoad(ranking, undefined, source.load)).toBeUndefined();
    expect(await b.cache.getOrLoad(ranking, undefined, source.load)).toBeUndefined();
    expect(source.loads).toBe(1);
    source.value = 'v1';
    await fleet.elapse(5000);
    expect(await b.cache.getOrLoad(ranking, undefined, source.load)).toBe('v1');
  });

  test.each([
    ['for notFoundFor', '10m', '2m'],
    ['no longer than a value is fresh', '2m', '10m'],
  ] as const)('"not found" is cached %s', async (_, fresh, notFoundFor) => {
    const [a, b] = await fleet.start(2);
    const user = defineCache({ name: 'user', fresh, notFoundFor });
    const readOnBoth = () =>
      Promise.all([a, b].map(({ cache }) => cache.getOrLoad(user, undefined, source.load)));
    source.value = null;
    await readOnBoth();
    source.value = 'v1';
    await fleet.elapse(60_000);
    expect(await readOnBoth()).toEqual([undefined, undefined]);
    await fleet.elapse(60_000);
    expect(await readOnBoth()).toEqual(['v1', 'v1']);
  });

  test('near copies stay within their bytes, and a flood evicts no warmed one', async () => {
    const [{ cache }] = await fleet.start(1);
    const nearBytes = 50_000;
    const key = (id: number) => [id];
    const byId = defineCache({ name: 'id', key, fresh: '1m', nearBytes, warm: [0] });
    for (let id = 0; id < 100; id++) await cache.getOrLoad(byId, id, () => 'x'.repeat(500));
    expect(cache.reader(byId).near.bytes).toBeLessThan(nearBytes + 3000);
    expect([0, 1, 99].map((id) => cache.peek(byId, id) !== undefined)).toEqual([true, false, true]);
  });
});
