import { setTimeout as sleep } from 'node:timers/promises';
import { TcpProxy, waitUntil } from '#local-stack';
import {
  answers,
  cacheOn,
  oneSecondOfReads,
  outboxDelivered,
  outboxPruned,
  useFleet,
} from './support/fleet.js';
import { total } from './support/metrics.js';
import { category, listing, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const MUG = '/listings/mug';
const KILN = '/sellers/kiln';
const RELAY = /cache_outbox/;
const SUBSCRIBER = /subscribe/i;

const servers = useServers();
const fleet = useFleet(servers);
const patch = (path, body) => fleet.writer.admin.patch(path).send(body).expect(200);
const prices = async (pods = fleet.pods, path = MUG) =>
  (await answers(pods, path)).map((answer) => answer.priceCents ?? answer);

beforeAll(() => stock(fleet.writer));
beforeEach(async () => {
  await outboxDelivered(fleet.database);
  await cacheOn(fleet.pods, MUG, KILN);
});

it('shows a write within 1 s when its pod is killed between commit and invalidation', async () => {
  const doomed = await fleet.addPod();
  await cacheOn([doomed, ...fleet.pods], MUG);
  doomed.toRedis.blackHole();
  const request = doomed.admin
    .patch(MUG)
    .send({ priceCents: 101 })
    .catch(() => undefined);
  const committed = 'SELECT FROM listings WHERE price_cents = 101';
  await waitUntil(async () => (await fleet.database.query(committed)).length, 'the commit');
  await Promise.all([doomed.kill(), request, oneSecondOfReads(fleet.pods, MUG)]);
  expect(await prices()).toEqual([101, 101]);
});

describe('when the writing pod alone cannot reach Redis', () => {
  it('takes the write, and every pod shows it at once', async () => {
    fleet.writer.toRedis.refuse();
    await Promise.all([patch(MUG, { priceCents: 201 }), patch(KILN, { bio: 'Cut off' })]);
    expect(await prices()).toEqual([201, 201]);
    expect(await answers(fleet.pods, KILN)).toMatchObject([{ bio: 'Cut off' }, { bio: 'Cut off' }]);
  });

  it("does so even while the other pod's relay hangs", async () => {
    fleet.writer.toRedis.blackHole();
    fleet.reader.toPostgres.hold({ only: RELAY });
    await patch(MUG, { priceCents: 202 });
    expect(await prices()).toEqual([202, 202]);
  });
});

describe('when Redis refuses writes', () => {
  async function expectStrictPrice(priceCents: number) {
    await patch(MUG, { priceCents });
    expect(await prices()).toEqual([priceCents, priceCents]);
  }

  async function expectCachedAgain(priceCents: number) {
    await cacheOn(fleet.pods, MUG);
    expect(await prices()).toEqual([priceCents, priceCents]);
  }

  it('stays strict, and still delivers invalidations, if it is full', async () => {
    await fleet.redis.config('SET', 'maxmemory', '1');
    try {
      await expect(fleet.redis.set('key', 'value')).rejects.toThrow('OOM');
      await expectStrictPrice(301);
      await patch(KILN, { bio: 'Full' });
      await fleet.writer.admin
        .post('/categories')
        .send(category({ name: 'Full' }))
        .expect(200);
      await outboxDelivered(fleet.database);
    } finally {
      await fleet.redis.config('SET', 'maxmemory', '0');
    }
    await expectCachedAgain(301);
  });

  it('stays strict if it is a read-only replica', async () => {
    const lostPrimary = await TcpProxy.start(servers.redis);
    lostPrimary.refuse();
    await fleet.redis.replicaof('127.0.0.1', lostPrimary.port);
    try {
      await expect(fleet.redis.set('key', 'value')).rejects.toThrow('READONLY');
      await expectStrictPrice(302);
    } finally {
      await fleet.redis.replicaof('NO', 'ONE');
      await lostPrimary.stop();
    }
    await expectCachedAgain(302);
  });

  it('stays strict if it is a primary that lacks replicas, and keeps the old entry', async () => {
    await fleet.redis.config('SET', 'min-replicas-to-write', '1');
    try {
      await expectStrictPrice(303);
      expect(await fleet.redis.get(`${fleet.namespace}:listing:v3:mug`)).toContain('priceCents');
    } finally {
      await fleet.redis.config('SET', 'min-replicas-to-write', '0');
    }
    await expectCachedAgain(303);
  });
});

it('does not keep rebuilding the rankings for a change that Redis cannot be told of', async () => {
  const rebuilds = () => total([fleet.reader], /^catalog_cache_rebuilds_total.*cache="trending"/);
  for (const pod of fleet.pods) pod.toRedis.refuse();
  const before = await rebuilds();
  await fleet.database.query("UPDATE categories SET name = 'In the dark'");
  await waitUntil(async () => (await rebuilds()) >= before + 3, 'a rebuild of each window');
  // Six more passes of the relay find the same row.
  await sleep(1500);
  expect((await rebuilds()) - before).toBeLessThanOrEqual(6);
});

it('shows a write within 1 s when the subscriber dies silently, and subscribes again', async () => {
  const { toRedis } = fleet.reader;
  await waitUntil(() => toRedis.count(SUBSCRIBER), 'the subscriber');
  toRedis.blackHole({ only: SUBSCRIBER });
  await patch(KILN, { bio: 'Unheard' });
  await oneSecondOfReads(fleet.pods, KILN);
  expect(await answers([fleet.reader], KILN)).toMatchObject([{ bio: 'Unheard' }]);

  async function hearsBroadcast() {
    if (toRedis.count(SUBSCRIBER) === 0) return false;
    toRedis.hold({ only: SUBSCRIBER, direction: 'replies' });
    await patch(KILN, { bio: 'Heard' });
    const heard = toRedis.held('replies');
    toRedis.restore();
    return heard.includes('kiln');
  }
  await waitUntil(hearsBroadcast, 'a broadcast on a new link');
});

it('brings no old price back from a snapshot, even to a pod that starts afterwards', async () => {
  const post = (body) => fleet.writer.admin.post('/listings').send(body).expect(200);
  const priced = (priceCents) => ['first', 'second'].map((id) => listing({ id, priceCents }));
  await post(priced(111_111));
  await outboxDelivered(fleet.database);
  await cacheOn(fleet.pods, '/listings/first', '/listings/second');
  await fleet.redis.save();
  await post(priced(5));
  await outboxPruned(fleet.database);

  await servers.redis.kill();
  await servers.redis.restart();
  const newcomer = await fleet.addPod();
  await cacheOn([newcomer, ...fleet.pods], MUG);

  // A listing each, so that neither kind of pod repairs the entry for the other.
  for (const [id, pod] of [
    ['first', newcomer],
    ['second', fleet.reader],
  ] as const) {
    expect(await fleet.redis.get(`${fleet.namespace}:listing:v3:${id}`)).toContain('111111');
    expect(await prices([pod], `/listings/${id}`)).toEqual([5]);
  }
});
