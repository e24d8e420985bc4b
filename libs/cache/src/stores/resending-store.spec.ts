import { startRedis, TcpProxy, waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { createCache } from '../create-cache.js';
import { Fleet, times, TOPOLOGIES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';

const key = (id: number) => [id];
const price = defineCache({
  name: 'price',
  key,
  tags: (id) => [`t${id}`],
  fresh: '10m',
  near: false,
});
const topologies = Object.entries(TOPOLOGIES).filter(([, startServer]) => startServer);

describe.each(topologies)('an invalidation that Redis missed, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const read = ({ cache }: Pod, id = 1) => cache.getOrLoad(price, id, source.load);

  async function miss(pod: Pod, invalidate: (pod: Pod) => Promise<unknown>) {
    [pod.faults.down, source.value] = [true, 'v2'];
    await expect(invalidate(pod)).rejects.toMatchObject({ reason: 'unreachable' });
    await fleet.elapse(2000);
    pod.faults.down = false;
  }

  describe.each<[string, (pod: Pod) => Promise<void>]>([
    ['a key', ({ cache }) => cache.invalidate(price, 1)],
    ['a tag', ({ cache }) => cache.invalidateTag('t1')],
    ['a definition', ({ cache }) => cache.invalidateAll(price)],
  ])('of %s', (_name, invalidate) => {
    test('binds its caller from the first read after the outage', async () => {
      const [writer] = await fleet.start(1);
      await read(writer);
      await miss(writer, invalidate);
      expect(await read(writer)).toBe('v2');
    });

    test('reaches the others with no further call', async () => {
      const [writer, other] = await fleet.start(2);
      await read(other);
      await miss(writer, invalidate);
      await fleet.elapse(250);
      expect(await read(other)).toBe('v2');
      writer.faults.calls.length = 0;
      await fleet.elapse(1000);
      expect(writer.faults.calls).toEqual([]);
    });

    test("fences its caller's running load", async () => {
      const [writer, other] = await fleet.start(2);
      const gate = source.pauseNext();
      const early = read(writer);
      await gate.reached;
      await miss(writer, invalidate);
      gate.open();
      expect([await early, await read(other)]).toEqual(['v1', 'v2']);
    });
  });

  test('is sent once more as the cache closes', async () => {
    const [writer, other] = await fleet.start(2);
    await read(other);
    await miss(writer, ({ cache }) => cache.invalidate(price, 1));
    await writer.cache.close();
    expect(await read(other)).toBe('v2');
  });

  test.each<[string, (pod: Pod) => Promise<unknown>]>([
    [
      'keys',
      ({ cache }) =>
        cache.invalidateMany(
          price,
          times(1001, (id) => id),
        ),
    ],
    ['tags', ({ cache }) => Promise.all(times(1001, (id) => cache.invalidateTag(`t${id}`)))],
  ])('of more %s than the queue holds becomes one, for each anchor', async (_name, invalidate) => {
    const [writer, other] = await fleet.start(2);
    const readEnds = () => Promise.all([0, 1000].map((id) => read(other, id)));
    await readEnds();
    await miss(writer, invalidate);
    writer.faults.calls.length = 0;
    await fleet.elapse(250);
    expect([await readEnds(), writer.faults.calls]).toEqual([
      ['v2', 'v2'],
      times(16, () => 'change'),
    ]);
  });
});

test('an invalidation in a real outage reaches the other processes when it ends', async () => {
  const server = await startRedis();
  const proxy = await TcpProxy.start(server);
  const [writer, other] = [proxy, server].map(({ url }) =>
    createCache({ redis: url, redisTimeoutMs: 10_000 }),
  );
  try {
    await Promise.all([writer!.open(), other!.open()]);
    await other!.getOrLoad(price, 1, () => 'v1');
    proxy.refuse();
    await expect(writer!.invalidate(price, 1)).rejects.toMatchObject({ reason: 'unreachable' });
    expect(await other!.getOrLoad(price, 1, () => 'v2')).toBe('v1');
    proxy.restore();
    await waitUntil(
      async () => (await other!.getOrLoad(price, 1, () => 'v2')) === 'v2',
      'the resend',
    );
  } finally {
    await Promise.all([writer!.close(), other!.close()]);
    await proxy.stop();
    await server.stop();
  }
});
