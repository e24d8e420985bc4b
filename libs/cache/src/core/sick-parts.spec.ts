import { Fleet, times, TOPOLOGIES, useFleet, type Pod } from '../testing/fleet.js';
import { Gate } from '../testing/gate.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const price = defineCache<string>({ name: 'price', key: (id) => [id], fresh: '1m', near: false });
const ranking = defineCache({ name: 'ranking', fresh: '1m', staleUntil: '1h' });

let fleet: Fleet;
useFleet(TOPOLOGIES['one Redis'], (made) => (fleet = made));

describe('a process that has lost its source', () => {
  let isReached: boolean;
  let [sick, healthy] = [] as unknown as [Pod, Pod];
  const stuck = () => new Promise<never>(() => {});
  const hang = (reading: Promise<unknown>) => {
    reading.catch(() => undefined);
    return fleet.settle();
  };
  beforeEach(async () => {
    isReached = true;
    [sick, healthy] = [await fleet.pod({ reachesSource: () => isReached }), await fleet.pod()];
  });

  test.each([
    price,
    defineCache<string>({ ...price, maxFleetLoads: 1 }),
    defineCache<string>({ ...price, staleUntil: '1h' }),
  ])('gives up the lock and turn that it has, and takes no more: %#', async (definition) => {
    await hang(sick.cache.getOrLoad(definition, 'before', stuck));
    isReached = false;
    await hang(sick.cache.getOrLoad(definition, 'after', stuck));
    await fleet.elapse(100);
    expect(await fleet.keys()).not.toContainEqual(expect.stringContaining(':lock'));
    const ids = ['before', 'after'];
    expect(await healthy.cache.getOrLoadMany(definition, ids, (all) => all)).toEqual(ids);
  });

  test('still loads for its own callers', async () => {
    isReached = false;
    expect(await sick.cache.getOrLoad(price, 'mug', () => 'back')).toBe('back');
  });

  test("lets a rebuild's lock lapse, and leaves the next to the others", async () => {
    await sick.cache.getOrLoad(ranking, undefined, () => 'old');
    await fleet.elapse(61_000);
    await hang(sick.cache.getOrLoad(ranking, undefined, stuck));
    isReached = false;
    for (let second = 0; second < 3; second++) await fleet.elapse(1000);
    await hang(healthy.cache.getOrLoad(ranking, undefined, () => 'new'));
    expect(await fleet.storedJson('ranking:v1')).toBe('"new"');

    const source = new Source();
    const other = await fleet.pod({ reachesSource: () => false });
    await healthy.cache.expire(ranking, undefined);
    expect(await other.cache.getOrLoad(ranking, undefined, source.load)).toBe('new');
    await fleet.elapse(1000);
    expect(source.loads).toBe(0);
  });
});

describe("one caller's bad key", () => {
  const calls: string[] = [];
  let gate: Gate | undefined;
  const ask = ({ cache }: Pod, ...ids: string[]) =>
    cache
      .getOrLoadMany(price, ids, async (missing) => {
        calls.push(missing.join());
        await gate?.pass();
        if (missing.includes('junk')) throw new Error('Not an id');
        return missing;
      })
      .catch((error: Error) => error.message);
  beforeEach(() => void ([calls.length, gate] = [0, undefined]));

  test('fails no later caller of its other keys', async () => {
    const pod = await fleet.pod();
    expect(await ask(pod, 'mug', 'junk')).toBe('Not an id');
    await fleet.settle();
    expect(await ask(pod, 'mug')).toEqual(['mug']);
  });

  test('fails only those who asked for the whole batch, and the rest load once', async () => {
    const pod = await fleet.pod();
    gate = new Gate();
    const bad = times(3, () => ask(pod, 'mug', 'cup', 'junk'));
    const joined = [ask(pod, 'cup', 'mug'), pod.cache.getOrLoad(price, 'mug', () => 'unused')];
    await gate.reached;
    const persistent = bad[0]!.then(() => ask(pod, 'mug', 'cup', 'junk'));
    gate.open();
    expect(await Promise.all(bad)).toEqual(times(3, () => 'Not an id'));
    expect(await Promise.all(joined)).toEqual([['cup', 'mug'], 'mug']);
    expect(await persistent).toBe('Not an id');
    expect(calls.sort()).toEqual(['cup,mug', 'junk', 'mug,cup,junk']);
  });
});

test('maxWait ends on time, also while a reply from Redis is on its way', async () => {
  const pod = await fleet.pod();
  const hasty = defineCache({ name: 'hasty', fresh: '1m', maxWait: '1s' });
  const slow = pod.faults.delayReply('lock');
  let reason: unknown;
  pod.cache.getOrLoad(hasty, undefined, () => 'late').catch((error) => (reason = error.reason));
  await slow.reached;
  await fleet.elapse(1000);
  slow.open();
  expect(reason).toBe('timeout');
});
