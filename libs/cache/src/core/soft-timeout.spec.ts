import { Fleet, STORES, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const feed = defineCache({ name: 'feed', fresh: '1m', staleUntil: '1h', softTimeout: '100ms' });

describe.each(Object.entries(STORES))('a soft timeout, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  let pods: Pod[];
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));
  const readAll = () =>
    Promise.all(pods.map(({ cache }) => cache.getOrLoad(feed, undefined, source.load)));
  beforeEach(async () => {
    pods = await fleet.start(2);
    await readAll();
    await fleet.elapse(2 * 60_000);
    source.value = 'v2';
  });

  test('gives the fresh value on every pod if it comes in time', async () => {
    const gate = source.pauseNext();
    const reads = readAll();
    await fleet.elapse(99);
    gate.open();
    expect([await reads, source.loads]).toEqual([['v2', 'v2'], 2]);
  });

  test('gives the stale value if it does not, and the load goes on', async () => {
    const gate = source.pauseNext();
    const reads = readAll();
    await fleet.elapse(100);
    expect(await reads).toEqual(['v1', 'v1']);
    gate.open();
    expect([await readAll(), source.loads]).toEqual([['v2', 'v2'], 2]);
  });

  test('gives the stale value at once if the load fails', async () => {
    source.error = new Error('down');
    expect(await readAll()).toEqual(['v1', 'v1']);
  });
});
