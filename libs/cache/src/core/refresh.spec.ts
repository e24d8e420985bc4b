import { Fleet, STORES, useFleet } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const ranking = defineCache({ name: 'ranking', fresh: '10m', staleUntil: '1h' });

describe.each(Object.entries(STORES))('a refresh, on %s', (_, startServer) => {
  let fleet: Fleet;
  let source: Source;
  useFleet(startServer, (made) => ([fleet, source] = [made, new Source()]));

  test('ends on every pod with the first load that began after it, though expiries keep coming', async () => {
    const [a, b, expirer] = await fleet.start(3);
    await a.cache.getOrLoad(ranking, undefined, source.load);
    const gates = [source.pauseNext(), source.pauseNext(), source.pauseNext()];
    const ended: string[] = [];
    const refresh = (name: string, { cache } = a) =>
      cache.refresh(ranking, undefined, source.load).then(() => ended.push(name));

    const first = refresh('first');
    await gates[0]!.reached;
    const later = Promise.all([refresh('same pod'), refresh('other pod', b)]);
    await fleet.settle();
    gates[0]!.open();
    await first;
    await gates[1]!.reached;
    expect(ended).toEqual(['first']);

    await expirer.cache.expire(ranking, undefined);
    gates[1]!.open();
    await later;
    expect(ended).toHaveLength(3);
  });
});
