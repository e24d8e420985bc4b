import { AsyncLocalStorage } from 'node:async_hooks';
import { Fleet, times, STORES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const tenant = new AsyncLocalStorage<string>();
const orders = defineCache<string>({ name: 'orders', key: (name) => [name], fresh: '1m' });

describe.each(Object.entries(STORES))("a loader's async context, on %s", (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const readAs = ({ cache }: Pod, name: string) =>
    tenant.run(name, () =>
      cache.getOrLoad(orders, name, async () => (await source.load(), tenant.getStore())),
    );

  test("is its caller's, when another tenant's invalidation wakes the flight", async () => {
    const [holder, pod] = await fleet.start(2);
    const gate = source.pauseNext();
    const early = readAs(holder, 'a');
    await gate.reached;
    await holder.cache.invalidate(orders, 'a');
    const late = readAs(pod, 'a');
    await fleet.settle();
    await tenant.run('b', () => pod.cache.invalidate(orders, 'a'));
    gate.open();
    expect([await early, await late]).toEqual(['a', 'a']);
  });

  test("is its caller's, when it waited for another tenant's load to end", async () => {
    const [pod] = await fleet.start(1, { maxLoads: 1 });
    const names = times(20, (index) => `tenant ${index}`);
    expect(await Promise.all(names.map((name) => readAs(pod, name)))).toEqual(names);
  });
});
