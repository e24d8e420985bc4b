import { randomUUID } from 'node:crypto';
import { startRedis, waitUntil } from '#local-stack';
import { answers, cacheOn, oneSecondOfReads, useFleet, type FleetPod } from './support/fleet.js';
import { stock } from './support/records.js';
import { useServers } from './support/servers.js';

const MUG = '/listings/mug';
const RELAY = /cache_outbox/;

const servers = useServers();
const fleet = useFleet(servers);
let price = 0;

beforeAll(() => stock(fleet.writer));

async function expectWriteSeen(writer: FleetPod, readers: FleetPod[]) {
  await writer.admin.patch(MUG).send({ priceCents: ++price }).expect(200);
  expect(await answers(readers, MUG)).toMatchObject(readers.map(() => ({ priceCents: price })));
}

async function startOtherRedis() {
  const redis = await startRedis();
  servers.dependants.add(() => redis.stop());
  return redis;
}

it.each([
  ['Redis', async () => ({ REDIS_URL: (await startOtherRedis()).url })],
  ['database of one Redis', async () => ({ REDIS_URL: `${servers.redis.url}/3` })],
  ['namespace', async () => ({ CACHE_NAMESPACE: randomUUID() })],
])('pods on another %s see every write, and have theirs seen', async (_, settings) => {
  const moved = await fleet.addPod(await settings());
  const all = [moved, ...fleet.pods];
  for (const writer of [moved, fleet.writer]) {
    await cacheOn(all, MUG);
    // With its relay held back, only the writer's wait can keep the other side from the old price.
    const other = writer === moved ? fleet.pods : [moved];
    for (const pod of other) pod.toPostgres.hold({ only: RELAY });
    await expectWriteSeen(writer, all);
    for (const pod of other) pod.toPostgres.restore();
  }

  await cacheOn(all, MUG);
  await fleet.database.query('UPDATE listings SET price_cents = $1', [++price]);
  await oneSecondOfReads(all, MUG);
  await cacheOn(all, MUG);
  expect(await answers(all, MUG)).toMatchObject(all.map(() => ({ priceCents: price })));
  await moved.kill();
});

it('waits for another cache whose cursor a crash of Postgres has just taken', async () => {
  const other = await fleet.addPod({ CACHE_NAMESPACE: randomUUID() });
  await cacheOn([other], MUG);
  other.toPostgres.hold({ only: RELAY });
  await fleet.database.query('TRUNCATE cache_cursors'); // As recovery does to an unlogged table.
  await expectWriteSeen(fleet.writer, [other]);
  await other.kill();
});

it('empties a cache that comes back into use after its cursor has gone', async () => {
  const settings = { CACHE_NAMESPACE: randomUUID() };
  const first = await fleet.addPod(settings);
  await cacheOn([first], MUG);
  await first.kill();
  await expectWriteSeen(fleet.writer, fleet.pods);
  const cursors = async () => (await fleet.database.query('SELECT FROM cache_cursors')).length;
  await waitUntil(async () => (await cursors()) === 1, 'the cursor to be dropped');

  const second = await fleet.addPod(settings);
  await cacheOn([second], MUG);
  expect(await answers([second], MUG)).toMatchObject([{ priceCents: price }]);
  await second.kill();
});

it("does not take one Redis's trust along to another", async () => {
  const redis = await startOtherRedis();
  const there = await fleet.addPod({ REDIS_URL: redis.url });
  const mover = await fleet.addPod();
  await cacheOn([there], MUG);
  await there.kill();
  await expectWriteSeen(fleet.writer, fleet.pods);

  await cacheOn([mover], MUG);
  mover.toPostgres.hold({ only: RELAY });
  mover.toRedis.pointAt(redis);
  mover.toRedis.cut();
  const end = performance.now() + 1000;
  while (performance.now() < end) {
    expect(await answers([mover], MUG)).toMatchObject([{ priceCents: price }]);
  }
  await mover.kill();
});

it('a pod that is left with a deposed primary serves no old price, then or later', async () => {
  const [deposed, promoted] = [await startOtherRedis(), await startOtherRedis()];
  await promoted.call('REPLICAOF', '127.0.0.1', deposed.port);
  const pods = await Promise.all([1, 2].map(() => fleet.addPod({ REDIS_URL: deposed.url })));
  const [cutOff, moving] = pods as [FleetPod, FleetPod];
  await cacheOn(pods, MUG);
  await waitUntil(() => promoted.call('EXISTS', `${fleet.namespace}:listing:v3:mug`), 'the copy');

  await promoted.call('REPLICAOF', 'NO', 'ONE');
  for (const pod of [moving, cutOff]) {
    pod.toRedis.pointAt(promoted);
    pod.toRedis.cut();
    for (const writer of pods) {
      await cacheOn(pods, MUG);
      await expectWriteSeen(writer, pods);
    }
  }
  await Promise.all(pods.map((pod) => pod.kill()));
});
