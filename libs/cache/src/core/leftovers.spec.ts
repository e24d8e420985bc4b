import { Fleet, STORES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const priceAt = (version: number) =>
  defineCache({ name: 'price', version, fresh: '10m', near: false });
const [previous, price, next] = [priceAt(1), priceAt(2), priceAt(3)];

describe('what others leave in Redis', () => {
  let fleet: Fleet;
  let source: Source;
  useFleet(STORES['one Redis'], (made) => ([fleet, source] = [made, new Source()]));
  const read = ({ cache }: Pod, definition = price) =>
    cache.getOrLoad(definition, undefined, source.load);

  test.each(['invalidate', 'invalidateAll'] as const)(
    'in a rollout, %s reaches the entries and loads of the versions on either side',
    async (method) => {
      const [old, writer, newer] = await fleet.start(3);
      await read(old, previous);
      const gate = source.pauseNext();
      const overtaken = read(newer, next);
      await gate.reached;
      source.value = 'v2';
      await writer.cache[method](price, undefined);
      gate.open();
      await overtaken;
      expect([await read(old, previous), await read(newer, next)]).toEqual(['v2', 'v2']);
    },
  );

  test('an old fenced result is not served in place of an entry that cannot be read', async () => {
    const [loader, reader] = await fleet.start(2);
    const gate = source.pauseNext();
    const early = read(loader);
    await gate.reached;
    source.value = 'v2';
    await reader.cache.invalidate(price, undefined);
    gate.open();
    await early;
    await read(loader);
    await fleet.redis.append(fleet.key('price:v2'), 'junk');
    expect(await read(reader)).toBe('v2');
  });

  test('nor is a fenced result from before Redis restarted', async () => {
    const [loader, waiter] = await fleet.start(2);
    const gate = source.pauseNext();
    const loading = read(loader);
    await gate.reached;
    const waiting = read(waiter);
    await fleet.settle();
    const handoff = `{${fleet.key('price:v2')}}:handoff`;
    await fleet.redis.set(handoff, 'f another-era 1000 1000 1\n"v0"', 'PX', 60_000);
    await fleet.elapse(250);
    gate.open();
    expect([await loading, await waiting]).toEqual(['v1', 'v1']);
  });
});
