import { waitUntil } from '#local-stack';
import { Fleet, testOnRedis, times, TOPOLOGIES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache, type CacheDefinition } from './definition.js';

const key = (id: number) => [id];
const price = defineCache({ name: 'price', key, fresh: '10m', near: false });
const profile = defineCache({ name: 'profile', key, fresh: '10m' });
const ranking = defineCache({ name: 'ranking', key, fresh: '10m', staleUntil: '1h' });
const warmed = defineCache({ name: 'warmed', key, fresh: '10m', staleUntil: '1h', warm: [1] });
const named = (definitions: CacheDefinition<number>[]) =>
  definitions.map((definition) => [definition.name, definition] as const);
const each = (...definitions: CacheDefinition<number>[]) => test.each(named(definitions));
const MINUTE = 60_000;

describe.each(Object.entries(TOPOLOGIES))('invalidation, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  const eachOnRedis = (...definitions: CacheDefinition<number>[]) =>
    onRedis.each(named(definitions));
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const read = ({ cache }: Pod, definition: CacheDefinition<number>, id = 1) =>
    cache.getOrLoad(definition, id, source.load);
  const stored = ({ name }: CacheDefinition<number>) => fleet.storedJson(`${name}:v1:1`);
  const hears = async (pod: Pod, type: string) =>
    startServer &&
    waitUntil(() => pod.faults.heard.some((n) => n.type === type && n.prefix.endsWith('1')), type);

  each(
    price,
    profile,
    ranking,
  )(
    'a load of %s that a write overtakes is not stored, nor given to later readers',
    async (_name, definition) => {
      const [loader, writer, other] = await fleet.start(3);
      loader.faults.deaf = true;
      const [first, second] = [source.pauseNext(), source.pauseNext()];
      const early = [read(loader, definition)];
      await first.reached;
      early.push(read(other, definition));
      await fleet.settle();

      source.value = 'v2';
      await writer.cache.invalidate(definition, 1);
      const late = [loader, writer, other].map((pod) => read(pod, definition));
      await fleet.settle();
      expect(source.loads).toBe(1);
      first.open();
      // Those who came before the write are not kept waiting for another load, on any pod.
      expect(await Promise.all(early)).toEqual(['v1', 'v1']);
      await second.reached;
      expect(await stored(definition)).toBeUndefined();

      second.open();
      await fleet.elapse(250);
      expect(await Promise.all(late)).toEqual(['v2', 'v2', 'v2']);
      expect([source.loads, source.peak]).toEqual([2, 1]);
    },
  );

  test.each([
    ['stale', ranking, 11 * MINUTE],
    ['early', ranking, 10 * MINUTE - 20_000],
    ['warmer', warmed, 10 * MINUTE - 20_000],
  ])('a write that overtakes a refresh (%s) fences it', async (trigger, definition, age) => {
    let draw = 0.5;
    const [pod, writer] = await fleet.start(2, { random: () => draw });
    pod.faults.deaf = true;
    const build = source.pauseNext();
    const first = read(pod, definition);
    await fleet.elapse(1000);
    build.open();
    await first;
    await fleet.elapse(age);
    if (trigger === 'early') draw = 1 - Math.exp(-30);

    const refresh = source.pauseNext();
    await read(pod, definition);
    await refresh.reached;
    source.value = 'v2';
    draw = 0.5;
    await writer.cache.invalidate(definition, 1);
    refresh.open();
    await fleet.settle();
    expect([await stored(definition), pod.rebuilds()[1]]).toEqual([undefined, `${trigger}:fenced`]);
    expect(await read(writer, definition)).toBe('v2');
  });

  eachOnRedis(profile, ranking)(
    'a reply of %s that is delayed across an invalidation refills no near cache',
    async (_name, definition) => {
      const [writer, slow] = await fleet.start(2);
      await read(writer, definition);
      await fleet.settle();
      const reply = slow.faults.delayReply('get');
      const early = read(slow, definition);
      await reply.reached;
      source.value = 'v2';
      await writer.cache.invalidate(definition, 1);
      await hears(slow, 'invalidated');
      const late = read(slow, definition);
      reply.open();
      expect([await early, await late, await read(slow, definition)]).toEqual(['v1', 'v2', 'v2']);
    },
  );

  test('the reply to a store that is delayed across an invalidation refills no near cache', async () => {
    const [pod] = await fleet.start(1);
    const reply = pod.faults.delayReply('save');
    const early = read(pod, profile);
    await reply.reached;
    source.value = 'v2';
    await pod.cache.invalidate(profile, 1);
    reply.open();
    expect([await early, await read(pod, profile)]).toEqual(['v1', 'v2']);
  });

  onRedis('a strict read shares no reply that was sent before it arrived', async () => {
    const [writer, reader] = await fleet.start(2);
    await read(writer, price);
    const reply = reader.faults.delayReply('get');
    const early = read(reader, price);
    await reply.reached;
    source.value = 'v2';
    await writer.cache.invalidate(price, 1);
    const late = read(reader, price);
    reply.open();
    expect([await early, await late]).toEqual(['v1', 'v2']);
  });

  onRedis(
    'an invalidated value never comes back as stale, though loads fail and the broadcast is lost',
    async () => {
      const [writer, hearing, deaf] = await fleet.start(3);
      for (const pod of fleet.pods) await read(pod, ranking);
      deaf.faults.deaf = true;
      source.error = new Error('down');
      await writer.cache.invalidate(ranking, 1);
      await hears(hearing, 'invalidated');
      for (const pod of [writer, hearing]) await expect(read(pod, ranking)).rejects.toThrow('down');
      await fleet.elapse(1000);
      await expect(read(deaf, ranking)).rejects.toThrow('down');
    },
  );

  test('nor does it after its successor has come and gone', async () => {
    const [writer, idle] = await fleet.start(2);
    await read(idle, ranking);
    idle.faults.deaf = true;
    source.value = null;
    await writer.cache.invalidate(ranking, 1);
    await read(writer, ranking);
    await fleet.elapse(30 * MINUTE);
    expect(await read(idle, ranking)).toBeUndefined();
  });

  each(
    price,
    profile,
    ranking,
  )('a cached absence of %s ends at its creation', async (_name, definition) => {
    const [writer, reader] = await fleet.start(2);
    source.value = null;
    expect([await read(writer, definition), await read(reader, definition)]).toEqual([
      undefined,
      undefined,
    ]);
    source.value = 'v1';
    await writer.cache.expire(definition, 1);
    expect(await read(writer, definition)).toBe('v1');
    await waitUntil(async () => (await read(reader, definition)) === 'v1', 'the broadcast');
  });

  onRedis.each([
    [profile, 500],
    [ranking, 1000],
  ])('a pod that misses the broadcast sees the write in time (%#)', async (definition, bound) => {
    const [writer, deaf] = await fleet.start(2);
    deaf.faults.deaf = true;
    await read(deaf, definition);
    source.value = 'v2';
    await writer.cache.invalidate(definition, 1);
    expect(await read(deaf, definition)).toBe('v1');
    await fleet.elapse(bound);
    expect(await read(deaf, definition)).toBe('v2');
  });

  test('an expired entry is served while one rebuild runs, and a load that it overtakes is stored stale', async () => {
    const [a, b] = await fleet.start(2);
    await read(a, ranking);
    await read(b, ranking);
    source.value = 'v2';
    await a.cache.expire(ranking, 1);
    await hears(b, 'expired');
    const [overtaken, next] = [source.pauseNext(), source.pauseNext()];
    expect([await read(a, ranking), await read(b, ranking)]).toEqual(['v1', 'v1']);
    await overtaken.reached;

    source.value = 'v3';
    await b.cache.expire(ranking, 1);
    overtaken.open();
    await fleet.elapse(1000);
    expect([await read(a, ranking), await read(b, ranking)]).toEqual(['v2', 'v2']);
    await next.reached;
    next.open();
    await waitUntil(async () => (await read(b, ranking)) === 'v3', 'the second rebuild');
    expect([source.loads, source.peak]).toEqual([3, 1]);
  });

  test('invalidating a hot key causes one load for the fleet', async () => {
    const pods = await fleet.start(3);
    const storm = () => Promise.all(times(300, (i) => read(pods[i % 3]!, price)));
    await storm();
    source.value = 'v2';
    await pods[0].cache.invalidate(price, 1);
    expect([new Set(await storm()), source.loads]).toEqual([new Set(['v2']), 2]);
  });

  test('a key whose every load is overtaken starves no reader, on any pod', async () => {
    const [a, b, writer] = await fleet.start(3);
    let version = 0;
    const overtakenLoad = async () => {
      const loaded = version++;
      await writer.cache.invalidate(price, 1);
      return loaded;
    };
    for (let round = 0; round < 10; round++) {
      const before = version;
      const reads = times(20, (i) => (i % 2 ? a : b).cache.getOrLoad(price, 1, overtakenLoad));
      for (const value of await Promise.all(reads)) expect(value).toBeGreaterThanOrEqual(before);
      await fleet.settle();
    }
    expect(await stored(price)).toBeUndefined();
  });

  test('many keys are invalidated at once, and the others are left alone', async () => {
    const [writer, reader] = await fleet.start(2);
    const readAll = () => Promise.all(times(300, (id) => read(reader, price, id)));
    await readAll();
    source.value = 'v2';
    await writer.cache.invalidateMany(
      price,
      times(250, (id) => id),
    );
    expect(await readAll()).toEqual(times(300, (id) => (id < 250 ? 'v2' : 'v1')));
  });

  each(
    price,
    profile,
    ranking,
  )(
    'invalidating all of %s fences its loads, reaches near copies and spares other definitions',
    async (_name, definition) => {
      const [writer, reader] = await fleet.start(2);
      const namesake = defineCache({ ...definition, name: `${definition.name}-v1` });
      const bystander = await fleet.pod();
      await read(bystander, namesake);
      const readAll = () => Promise.all(times(50, (id) => read(reader, definition, id)));
      await readAll();
      const gate = source.pauseNext();
      const inFlight = read(writer, definition, 99);
      await gate.reached;

      source.value = 'v2';
      await writer.cache.invalidateAll(definition);
      gate.open();
      await inFlight;
      if (definition !== price) await hears(reader, 'invalidated');
      expect(new Set([...(await readAll()), await read(reader, definition, 99)])).toEqual(
        new Set(['v2']),
      );
      await fleet.elapse(1000);
      expect(await read(bystander, namesake)).toBe('v1');
    },
  );

  test('expiring all of a definition keeps its entries, as stale', async () => {
    const [writer, reader] = await fleet.start(2);
    const readAll = async () =>
      new Set(await Promise.all(times(20, (id) => read(reader, ranking, id))));
    await readAll();
    source.value = 'v2';
    await writer.cache.expireAll(ranking);
    await hears(reader, 'expired');
    expect(await readAll()).toEqual(new Set(['v1']));
    await waitUntil(async () => !(await readAll()).has('v1'), 'the rebuilds');
    expect(source.loads).toBe(40);
  });

  test('an invalidation that cannot reach Redis rejects, and still drops the copy here', async () => {
    const [pod] = await fleet.start(1);
    await read(pod, ranking);
    source.value = 'v2';
    pod.faults.down = true;
    await expect(pod.cache.invalidate(ranking, 1)).rejects.toMatchObject({ reason: 'unreachable' });
    expect(await read(pod, ranking)).toBe('v2');
  });
});
