import fc from 'fast-check';
import { Fleet, TOPOLOGIES, useFleet } from '../testing/fleet.js';
import { Gate } from '../testing/gate.js';
import { defineCache } from './definition.js';

const PODS = 3;
const pod = fc.nat(PODS - 1);
const step = fc.oneof(
  { weight: 5, arbitrary: fc.record({ do: fc.constant('read'), pod }) },
  { weight: 3, arbitrary: fc.record({ do: fc.constant('write'), pod }) },
  { weight: 5, arbitrary: fc.record({ do: fc.constant('resume'), which: fc.nat(5) }) },
  {
    weight: 2,
    arbitrary: fc.record({
      do: fc.constantFrom('delayReply', 'delayRequest'),
      pod,
      call: fc.constantFrom('get', 'lock', 'save', 'change'),
    }),
  },
  fc.record({ do: fc.constant('toggle broadcasts'), pod }),
  fc.record({ do: fc.constant('lose the lock') }),
  fc.record({ do: fc.constant('wait') }),
);

let base: Fleet;
useFleet(TOPOLOGIES['one Redis'], (made) => (base = made));

/** `bound`: how long after a write's acknowledgement another pod may still serve what it replaced. */
test.each([
  { kind: 'strict', options: { near: false }, bound: 0 },
  { kind: 'near', options: {}, bound: 500 },
  { kind: 'stale-tolerant', options: { staleUntil: '1h' as const }, bound: 1000 },
])('in any interleaving, $kind reads all end and none is outdated', async ({ options, bound }) => {
  const definition = defineCache({ name: 'row', fresh: '10m', loadTimeout: '1h', ...options });
  let reads = 0;

  const property = fc.asyncProperty(
    fc.array(step, { minLength: 15, maxLength: 40 }),
    async (steps) => {
      const fleet = new Fleet(base.url, base.redis);
      const pods = await fleet.start(PODS);
      const gates: Gate[] = [];
      const acknowledged: { version: number; pod: number; at: number }[] = [];
      const problems: unknown[] = [];
      let [version, now, running, locksLost, unfinished] = [0, 0, 0, 0, 0];
      let draining = false;

      const load = async () => {
        const loaded = version;
        if (++running > 1 + locksLost) problems.push('loads overlapped');
        if (!draining) await gates[gates.push(new Gate()) - 1]!.pass();
        running--;
        return loaded;
      };
      const track = (work: Promise<unknown>) => {
        unfinished++;
        void work.catch((error) => problems.push(error)).finally(() => unfinished--);
      };
      const read = async (index: number) => {
        const binding = acknowledged.filter(({ pod, at }) => pod === index || now - at >= bound);
        const oldest = Math.max(0, ...binding.map((write) => write.version));
        const got = (await pods[index]!.cache.getOrLoad(definition, undefined, load)) as number;
        if (got < oldest) problems.push(`pod ${index} read ${got} after ${oldest}`);
        reads++;
      };
      const write = async (index: number) => {
        const written = ++version;
        await pods[index]!.cache.invalidate(definition, undefined);
        acknowledged.push({ version: written, pod: index, at: now });
      };
      const wait = async () => {
        now += 250;
        await fleet.elapse(250);
      };

      try {
        for (const next of steps) {
          if (next.do === 'read') track(read(next.pod));
          else if (next.do === 'write') track(write(next.pod));
          else if (next.do === 'resume') gates.splice(next.which % gates.length, 1)[0]?.open();
          else if (next.do === 'toggle broadcasts')
            pods[next.pod]!.faults.deaf = !pods[next.pod]!.faults.deaf;
          else if (next.do === 'lose the lock')
            locksLost += await fleet.redis.del(`{${fleet.key('row:v1')}}:lock`);
          else if (next.do === 'wait') await wait();
          else gates.push(pods[next.pod]!.faults[next.do](next.call));
          await fleet.settle();
        }
        draining = true;
        for (const gate of gates) gate.open();
        for (let i = 0; i < 4; i++) await wait();
        for (let index = 0; index < PODS; index++) track(read(index));
        for (let i = 0; i < 2; i++) await wait();
        expect({ problems, unfinished }).toEqual({ problems: [], unfinished: 0 });
      } finally {
        await fleet.close();
      }
    },
  );

  await fc.assert(property, { seed: 20_270_102, numRuns: Number(process.env.PROPERTY_RUNS ?? 60) });
  expect(reads).toBeGreaterThan(300);
});
