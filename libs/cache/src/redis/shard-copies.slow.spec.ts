import { ownerOf, startRedisCluster, type RedisCluster } from '#local-stack';
import { defineCache, type CacheDefinition } from '../core/definition.js';
import { Fleet, times, useFleet, type Pod } from '../testing/fleet.js';
import { Source } from '../testing/source.js';
import { scriptsRunBy, sum } from '../testing/statistics.js';

const mayBeStale = { name: 'hot', fresh: '10m', staleUntil: '1h' } as const;
const noNearCopy = defineCache({ ...mayBeStale, near: false });
const tooLarge = defineCache({ ...mayBeStale, nearBytes: 4000 });
const strict = defineCache({ name: 'hot', fresh: '10m', near: false });

const version = (number: number) => `v${number}`.padEnd(2000);

let cluster: RedisCluster;
let fleet: Fleet;
let source: Source;
useFleet(
  async () => (cluster = await startRedisCluster()),
  (made) => ([fleet, source] = [made, new Source(version(1))]),
);

type Definition = CacheDefinition<void>;

const read = ({ cache }: Pod, definition: Definition) =>
  cache.getOrLoad(definition, undefined, source.load);
const shardCopies = async () => (await fleet.keys()).filter((key) => key.includes(':~'));

async function readInTurn(pod: Pod, definition: Definition, count: number) {
  const values = new Set<unknown>();
  for (let done = 0; done < count; done++) values.add(await read(pod, definition));
  return [...values];
}

/** A pod that has read the key 200 times in the last second. */
async function heated(definition: Definition) {
  const pod = await fleet.pod();
  await Promise.all(times(200, () => read(pod, definition)));
  await fleet.elapse(1000);
  return pod;
}

async function busiestShare(pod: Pod, definition: Definition, reads: number) {
  const scripts = await scriptsRunBy(cluster.nodes, () => readInTurn(pod, definition, reads));
  expect(sum(scripts)).toBeGreaterThanOrEqual(reads);
  return Math.max(...scripts) / sum(scripts);
}

describe.each([
  ['with near copies turned off', noNearCopy],
  ['too large for a near copy', tooLarge],
])('a hot key %s', (_, definition) => {
  test('is read from every shard, and from one again once it has cooled', async () => {
    const pod = await heated(definition);
    expect(await busiestShare(pod, definition, 900)).toBeLessThanOrEqual(0.45);

    await fleet.elapse(1000);
    await readInTurn(pod, definition, 30);
    await fleet.elapse(1000);
    expect(await busiestShare(pod, definition, 30)).toBe(1);
    expect(await shardCopies()).toEqual([]);
    expect(source.loads).toBe(1);
  });

  test('shows an invalidation within 1 s, to a pod that did not hear of it', async () => {
    const [pod, writer] = [await heated(definition), await fleet.pod()];
    pod.faults.deaf = true;
    await readInTurn(pod, definition, 200);
    source.value = version(2);
    await writer.cache.invalidate(definition, undefined);
    await fleet.elapse(1000);
    expect(await readInTurn(pod, definition, 30)).toEqual([version(2)]);
  });

  test('shows an invalidation at once to the pod that made it', async () => {
    const pod = await heated(definition);
    await readInTurn(pod, definition, 30);
    source.value = version(2);
    await pod.cache.invalidate(definition, undefined);
    expect(await readInTurn(pod, definition, 30)).toEqual([version(2)]);
  });
});

test('a hot strict key is never copied, and its concurrent reads share commands', async () => {
  const [pod, writer] = [await heated(strict), await fleet.pod()];
  const scripts = await scriptsRunBy(cluster.nodes, async () => {
    for (let round = 0; round < 20; round++) await Promise.all(times(100, () => read(pod, strict)));
  });
  expect(scripts.filter(Boolean)).toHaveLength(1);
  expect(sum(scripts) / 2000).toBeLessThanOrEqual(0.02);
  expect(await shardCopies()).toEqual([]);

  pod.faults.deaf = true;
  source.value = version(2);
  await writer.cache.invalidate(strict, undefined);
  expect(await read(pod, strict)).toBe(version(2));
});

test('a shard that holds only a copy can fail without causing a load', async () => {
  const pod = await heated(noNearCopy);
  const home = await ownerOf(cluster, fleet.key('hot:v1'));
  const other = cluster.nodes.find((node) => node !== home)!;
  await other.call('ACL', 'SETUSER', 'default', '-@scripting');
  try {
    await readInTurn(pod, noNearCopy, 30);
    expect(source.loads).toBe(1);
    expect(await other.call('INFO', 'errorstats')).toContain('errorstat_NOPERM:count=1\r');
  } finally {
    await other.call('ACL', 'SETUSER', 'default', '+@all');
  }
});
