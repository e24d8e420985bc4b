import fc from 'fast-check';
import { reservePort, waitUntil } from '#local-stack';
import { Fleet, readAs, TOPOLOGIES, useFleet } from '../testing/fleet.js';
import { Gate } from '../testing/gate.js';
import { defineCache } from './definition.js';

const PODS = 3;
/** One row, cached three times over. Only key 1 has the tag. */
const ENTRIES = [{ id: 0 }, { id: 0, audience: 'ann' }, { id: 1 }];
const REACHES = { key: [0, 1], tag: [2], definition: [0, 1, 2], set: [0, 1], transaction: [0, 1] };

const pod = fc.nat(PODS - 1);
const entry = fc.nat(ENTRIES.length - 1);
const step = fc.oneof(
  { weight: 12, arbitrary: fc.record({ do: fc.constant('read'), pod, entry }) },
  {
    weight: 4,
    arbitrary: fc.record({ do: fc.constant('read many'), pod, reversed: fc.boolean() }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constant('get'), pod }) },
  {
    weight: 8,
    arbitrary: fc.record({
      do: fc.constant('write'),
      pod,
      by: fc.constantFrom('key', 'tag', 'definition', 'set', 'transaction'),
      fails: fc.constantFrom(false, false, true),
    }),
  },
  { weight: 12, arbitrary: fc.record({ do: fc.constant('resume'), which: fc.nat(5) }) },
  {
    weight: 3,
    arbitrary: fc.record({
      do: fc.constantFrom('delayReply', 'delayRequest'),
      pod,
      call: fc.constantFrom('get', 'confirm', 'lock', 'save', 'change'),
    }),
  },
  { weight: 2, arbitrary: fc.record({ do: fc.constant('toggle broadcasts'), pod }) },
  { weight: 4, arbitrary: fc.record({ do: fc.constant('evict'), which: fc.nat(40) }) },
  { weight: 4, arbitrary: fc.record({ do: fc.constant('wait'), ms: fc.constantFrom(250, 1000) }) },
  fc.record({ do: fc.constant('take a snapshot') }),
  fc.record({ do: fc.constant('go back in time') }),
);

const nobody = await reservePort();
let base: Fleet;
useFleet(TOPOLOGIES['one Redis'], (made) => (base = made));

async function snapshotOf(fleet: Fleet) {
  const dump = async (key: string) =>
    [key, await fleet.redis.pttl(key), await fleet.redis.dumpBuffer(key)] as const;
  return (await Promise.all((await fleet.allKeys()).map(dump))).filter(([, , data]) => data);
}

/** As a failover to a replica that lags does: other data, another replication id, new connections. */
async function restore(fleet: Fleet, snapshot: Awaited<ReturnType<typeof snapshotOf>>) {
  await fleet.redis.replicaof('127.0.0.1', nobody);
  await fleet.redis.replicaof('NO', 'ONE');
  const failover = fleet.redis.multi().flushall();
  for (const [key, ttl, data] of snapshot) failover.restore(key, ttl, data);
  await failover.client('KILL', 'TYPE', 'normal').exec();
  const clients = async () => String(await fleet.redis.client('LIST')).match(/cmd=(eval|info)/g);
  await waitUntil(async () => (await clients())?.length === PODS, 'new connections');
  await waitUntil(() => fleet.pods.every(({ cache }) => cache.isConnected), 'the pods');
}

/** `bound`: how long after Redis has taken a write another pod may still serve what it replaced. */
test.each([
  { kind: 'strict', options: { near: false }, bound: 0 },
  { kind: 'near', options: {}, bound: 500 },
  { kind: 'stale-tolerant', options: { staleUntil: '1h' as const }, bound: 1000 },
])('in any interleaving, $kind reads all end and none is outdated', async ({ options, bound }) => {
  const definition = defineCache<number>({
    name: 'row',
    key: (id) => [id],
    tags: (id) => (id === 1 ? ['shop'] : []),
    fresh: '10m',
    loadTimeout: '1h',
    ...options,
  });
  const answered = { miss: 0, hit: 0 };

  const property = fc.asyncProperty(
    fc.array(step, { minLength: 40, maxLength: 80 }),
    async (steps) => {
      const fleet = new Fleet(base.url, base.redis);
      const pods = await fleet.start(PODS);
      const gates: Gate[] = [];
      /** `at` is when Redis took it, and is infinite until then. */
      const writes: { version: number; pod: number; entries: number[]; at: number }[] = [];
      const problems: unknown[] = [];
      const running = ENTRIES.map(() => 0);
      let [version, now, locksLost, unfinished] = [0, 0, 0, 0];
      let [draining, hasStartedOver, isSetting] = [false, false, false];
      let snapshot = await snapshotOf(fleet);

      const load = async (entry: number) => {
        const loaded = version;
        if (++running[entry]! > 1 + locksLost) problems.push('loads overlapped');
        if (!draining) await gates[gates.push(new Gate()) - 1]!.pass();
        running[entry]!--;
        return loaded;
      };
      const track = (work: Promise<unknown>) => {
        unfinished++;
        void work.catch((error) => problems.push(error)).finally(() => unfinished--);
      };
      /** To be called as a read starts. Gives the check of its value. */
      const judgeOf = (index: number, entry: number) => {
        const relevant = writes.filter(({ entries }) => entries.includes(entry));
        const newest = (some: typeof writes) => Math.max(0, ...some.map((each) => each.version));
        const own = newest(relevant.filter(({ pod }) => pod === index));
        const others = newest(relevant.filter(({ at }) => now - at >= bound));
        return (value: any, isStale: boolean) => {
          // Once Redis has started over, a copy that missed a broadcast is stale until it is rebuilt.
          const oldest = Math.max(own, hasStartedOver && isStale ? 0 : others);
          if (!(value >= oldest))
            problems.push(`pod ${index} read ${value} of ${entry} after ${oldest}`);
        };
      };
      const read = async (index: number, entry: number, mayBeStale = true) => {
        const judge = judgeOf(index, entry);
        const { id, audience } = ENTRIES[entry]!;
        const { value, result } = await readAs(pods[index]!, definition, id, audience, () =>
          load(entry),
        );
        judge(value, mayBeStale && result === 'stale');
        answered[result === 'miss' ? 'miss' : 'hit']++;
      };
      const readMany = async (index: number, ids: number[]) => {
        const judges = ids.map((id) => judgeOf(index, 2 * id));
        const values = await pods[index]!.cache.getOrLoadMany(definition, ids, (missing) =>
          Promise.all(missing.map((id) => load(2 * id))),
        );
        judges.forEach((judge, at) => judge(values[at], 'staleUntil' in options));
      };
      const get = async (index: number) => {
        const judge = judgeOf(index, 0);
        judge((await pods[index]!.cache.get(definition, 0)) ?? Infinity, false);
      };
      const write = async (index: number, by: keyof typeof REACHES, fails: boolean) => {
        const { cache, faults } = pods[index]!;
        // A set is for a value with one writer, who starts no write until it has ended.
        if (isSetting) return;
        const written = { version: ++version, pod: index, entries: REACHES[by], at: Infinity };
        if (by === 'transaction') fails = false;
        if (fails) faults.failNextChange();
        const invalidate = {
          key: () => cache.invalidate(definition, 0),
          tag: () => cache.invalidateTag('shop'),
          definition: () => cache.invalidateAll(definition),
          set: () => (
            (isSetting = true),
            cache.set(definition, 0, version).finally(() => (isSetting = false))
          ),
          transaction: () =>
            cache.transaction(async () => {
              await cache.getOrLoad(definition, 0, () => -1);
              await cache.invalidate(definition, 0);
            }),
        }[by];
        const rejected = await invalidate().then(
          () => false,
          () => true,
        );
        if (rejected !== fails) problems.push(`an invalidation was rejected: ${rejected}`);
        writes.push(fails ? written : { ...written, at: now });
      };
      const wait = async (ms: number) => {
        now += ms;
        await fleet.elapse(ms);
        for (const each of writes) {
          if (each.at === Infinity && !pods[each.pod]!.faults.isHolding('change')) each.at = now;
        }
      };
      const evict = async (which: number) => {
        const keys = await fleet.allKeys();
        const key = keys[which % keys.length] ?? 'none';
        await fleet.redis.del(key);
        if (key.endsWith(':lock')) locksLost++;
        if (key.endsWith('}:stamp')) hasStartedOver = true;
      };
      const finish = async () => {
        await wait(1000);
        for (let second = 0; second < 8 && unfinished > 0; second++) await wait(1000);
      };

      try {
        for (const next of steps) {
          if (next.do === 'read') track(read(next.pod, next.entry));
          else if (next.do === 'read many')
            track(readMany(next.pod, next.reversed ? [1, 0] : [0, 1]));
          else if (next.do === 'get') track(get(next.pod));
          else if (next.do === 'write') track(write(next.pod, next.by, next.fails));
          else if (next.do === 'resume') gates.splice(next.which % gates.length, 1)[0]?.open();
          else if (next.do === 'toggle broadcasts')
            pods[next.pod]!.faults.deaf = !pods[next.pod]!.faults.deaf;
          else if (next.do === 'evict') await evict(next.which);
          else if (next.do === 'wait') await wait(next.ms);
          else if (next.do === 'take a snapshot') snapshot = await snapshotOf(fleet);
          else if (next.do === 'go back in time') {
            [hasStartedOver, locksLost] = [true, locksLost + 1];
            await restore(fleet, snapshot);
          } else gates.push(pods[next.pod]!.faults[next.do](next.call));
          await fleet.settle();
        }
        draining = true;
        for (const gate of gates) gate.open();
        await finish();
        // A lock that came back with a snapshot lapses, and every stale copy is then rebuilt once.
        await wait(3000);
        for (const mayBeStale of [true, false]) {
          for (let index = 0; index < PODS; index++) {
            for (const entry of ENTRIES.keys()) track(read(index, entry, mayBeStale));
          }
          await finish();
        }
        expect({ problems, unfinished }).toEqual({ problems: [], unfinished: 0 });
      } finally {
        await fleet.close();
      }
    },
  );

  await fc.assert(property, { seed: 20_270_102, numRuns: Number(process.env.PROPERTY_RUNS ?? 40) });
  expect(Math.min(answered.miss, answered.hit)).toBeGreaterThan(300);
});
