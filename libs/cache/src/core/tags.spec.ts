import { waitUntil } from '#local-stack';
import { Fleet, testOnRedis, TOPOLOGIES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache, type CacheDefinition } from './definition.js';

const shared = { key: (id: number) => [id], tags: (id: number) => [`shop ${id % 2}`, 'all'] };
const price = defineCache({ name: 'price', ...shared, fresh: '10m', near: false });
const ranking = defineCache({ name: 'ranking', ...shared, fresh: '10m', staleUntil: '1h' });

describe.each(Object.entries(TOPOLOGIES))('tags, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  const onRedis = testOnRedis(startServer);
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const read = ({ cache }: Pod, definition: CacheDefinition<number>, id: number) =>
    cache.getOrLoad(definition, id, source.load);
  const readFour = (pod: Pod) =>
    Promise.all([price, ranking].flatMap((each) => [read(pod, each, 1), read(pod, each, 2)]));

  test('a tag invalidates its entries in every definition, and no others', async () => {
    const [pod] = await fleet.start(1);
    await readFour(pod);
    source.value = 'v2';
    await pod.cache.invalidateTag('shop 1');
    expect(await readFour(pod)).toEqual(['v2', 'v1', 'v2', 'v1']);
  });

  onRedis(
    'it works from a pod that knows no definition, and reaches one that starts later',
    async () => {
      const [listener, deaf, writer] = await fleet.start(3);
      deaf.faults.deaf = true;
      for (const pod of [listener, deaf]) await readFour(pod);
      source.value = 'v2';
      await writer.cache.invalidateTag('shop 1');
      await waitUntil(() => listener.cache.peek(ranking, 1) === undefined, 'the broadcast');
      await fleet.elapse(1000);
      for (const pod of [deaf, await fleet.pod(), listener]) {
        expect(await readFour(pod)).toEqual(['v2', 'v1', 'v2', 'v1']);
      }
    },
  );

  test.each(['first load', 'refresh'])('it beats a %s in flight', async (kind) => {
    const [loader, writer] = await fleet.start(2);
    if (kind === 'refresh') await read(loader, ranking, 1);
    await fleet.elapse(11 * 60_000);
    const gate = source.pauseNext();
    const early = read(loader, ranking, 1);
    await gate.reached;
    source.value = 'v2';
    await writer.cache.invalidateTag('shop 1');
    gate.open();
    await early;
    await waitUntil(() => loader.rebuilds().join().includes('fenced'), 'the fence');
    expect(await read(writer, ranking, 1)).toBe('v2');
  });

  onRedis('an entry whose tags could not be read is not shared', async () => {
    const [pod] = await fleet.start(1);
    pod.faults.loseReply('get');
    expect(await read(pod, price, 1)).toBe('v1');
    await fleet.settle();
    expect(await fleet.keys()).toEqual([]);
  });

  onRedis('it reaches a copy that was loaded while Redis was down', async () => {
    const [pod, writer] = await fleet.start(2);
    pod.faults.down = true;
    await read(pod, ranking, 1);
    [pod.faults.down, source.value] = [false, 'v2'];
    await writer.cache.invalidateTag('shop 1');
    await fleet.elapse(1000);
    expect(await read(pod, ranking, 1)).toBe('v2');
  });

  onRedis('without Redis it rejects, and still drops the copies here', async () => {
    const [pod] = await fleet.start(1);
    await read(pod, ranking, 1);
    [pod.faults.down, source.value] = [true, 'v2'];
    await expect(pod.cache.invalidateTag('shop 1')).rejects.toMatchObject({
      reason: 'unreachable',
    });
    expect(await read(pod, ranking, 1)).toBe('v2');
  });
});
