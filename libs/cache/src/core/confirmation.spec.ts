import { Fleet, times, STORES, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const price = defineCache({ name: 'price', fresh: '10m', near: false });
const profile = defineCache({ name: 'profile', fresh: '10m' });

describe.each(Object.entries(STORES))('confirming a copy, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));

  test('every strict read asks Redis, and sees a write that it has not heard of', async () => {
    const [reader, writer] = await fleet.start(2);
    const read = () => reader.cache.getOrLoad(price, undefined, source.load);
    reader.faults.deaf = true;
    await read();
    reader.faults.calls.length = 0;
    expect([await read(), await read(), reader.faults.calls]).toEqual([
      'v1',
      'v1',
      times(2, () => 'confirm'),
    ]);

    source.value = 'v2';
    await writer.cache.invalidate(price, undefined);
    await writer.cache.getOrLoad(price, undefined, source.load);
    expect([await read(), source.loads]).toEqual(['v2', 2]);
  });

  test('a strict read does not share a confirmation that was sent before it came', async () => {
    const [reader, writer] = await fleet.start(2);
    const read = () => reader.cache.getOrLoad(price, undefined, source.load);
    await read();
    const gate = reader.faults.delayReply('confirm');
    const early = read();
    await gate.reached;
    source.value = 'v2';
    await writer.cache.invalidate(price, undefined);
    const late = read();
    gate.open();
    expect([await early, await late]).toEqual(['v1', 'v2']);
  });

  test('a confirmation that is delayed across an invalidation renews no trust', async () => {
    const [{ cache, faults }] = await fleet.start(1);
    const read = () => cache.getOrLoad(profile, undefined, source.load);
    await read();
    await fleet.elapse(1000);
    const gate = faults.delayReply('confirm');
    const early = read();
    await gate.reached;
    source.value = 'v2';
    await cache.invalidate(profile, undefined);
    gate.open();
    expect([await early, await read()]).toEqual(['v1', 'v2']);
  });

  test('a read whose confirmation goes unanswered does not wait for Redis twice', async () => {
    const [{ cache, faults }] = await fleet.start(1);
    await cache.getOrLoad(price, undefined, source.load);
    [faults.down, faults.calls.length, source.value] = [true, 0, 'v2'];
    expect(await cache.getOrLoad(price, undefined, source.load)).toBe('v2');
    expect(faults.calls).toEqual(['confirm']);
  });
});
