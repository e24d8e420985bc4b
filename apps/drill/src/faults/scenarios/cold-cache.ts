import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '#local-stack';
import type { Findings } from '../findings.js';
import { type Fleet, type Scenario, TRENDING_KEYS } from '../fleet.js';
import { STALLED_RANKINGS } from '../outages.js';
import { mostAtOnce, mostPerKey } from '../postgres-view.js';
import {
  admitVisitors,
  hasFailed,
  hasWaited,
  isBadFailure,
  isRefusal,
  isTrending,
  type Leave,
  rush,
  slowest,
  urlsOf,
  type Visit,
} from '../visitors.js';

/** Of the three turns, one is kept for the home page. */
const FLEET_CAP = 2;
const WINDOWS = ['24h', '7d', '30d'];
/** Each pod compares its copies with Redis at least this often. */
const NOTICED_WITHIN_MS = 1000;
const PRICES_IN_THE_JAM = 20;

export const flushAll: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  const leave = await admitVisitors(fleet);
  const since = Date.now();
  await fleet.stack.redisClient.flushall();
  const visits = await countRefills(fleet, findings, since, leave);
  findings.none(
    'Trending reads that waited for a load',
    visits.filter(isTrending).filter(hasWaited),
  );
};

/** No ranking can end before all the pods are up and asked for it, so they all find it missing. */
export const coldStart: Scenario = async (fleet, findings) => {
  await fleet.replacePods();
  const since = Date.now();
  const release = await fleet.inflict(STALLED_RANKINGS);
  const [, leave] = await Promise.all([
    fleet.startPods(),
    fleet
      .untilEach((pod) => pod.isLive(), 'listen')
      .then(() => admitVisitors(fleet))
      .finally(release),
  ]);
  await countRefills(fleet, findings, since, leave);
};

async function countRefills(
  fleet: Fleet,
  findings: Findings,
  since: number,
  leave: Leave,
): Promise<Visit[]> {
  await fleet.untilRedisHoldsTrending();
  await sleep(NOTICED_WITHIN_MS);
  const settledAt = Date.now();
  await sleep(fleet.size.leadMs);
  const visits = await leave();
  const trending = await fleet.postgres.loads('trending', since);
  const prices = await fleet.postgres.loads('price', since);

  findings.note('Reads', visits.length);
  findings.none('Failed reads', visits.filter(hasFailed));
  findings.exactly(
    'Loads of the 3 trending keys',
    trending.length,
    TRENDING_KEYS.length,
    await fleet.givenRedis(),
  );
  findings.note('Calls to Redis that failed', await fleet.redisErrors());
  // Until the new cache has a cursor, and a pod has seen it, that pod reads prices from Postgres.
  findings.note('Most loads of one price', mostPerKey(prices));
  const later = prices.filter(({ start }) => start >= settledAt);
  findings.atMost(
    'Most loads of one price once the pods have noticed',
    mostPerKey(later),
    1,
    'timed',
  );
  return visits;
}

function everyRanking({ categories }: Fleet): string[] {
  return categories.flatMap((slug) =>
    WINDOWS.map((window) => `/trending/${slug}?limit=1&window=${window}`),
  );
}

/** Asks every pod for every category's rankings, and resolves once each has a load for Postgres. */
async function jamLongTail(fleet: Fleet): Promise<{ answers: Promise<Visit[][]> }> {
  const paths = everyRanking(fleet);
  const answers = Promise.all(urlsOf(fleet).map((url) => rush([url], paths)));
  await fleet.postgres.untilBlocked('category', FLEET_CAP);
  const loads = async (state: string): Promise<number> =>
    fleet.metric(`catalog_cache_loads_${state}{cache="category-trending"}`);
  await waitUntil(
    async () => (await loads('queued')) + (await loads('running')) >= paths.length,
    'every load to queue',
  );
  return { answers };
}

export const longTail: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  const keys = everyRanking(fleet).length;
  const since = Date.now();
  const release = await fleet.inflict(STALLED_RANKINGS);
  const { answers } = await jamLongTail(fleet);
  const stalled = await fleet.postgres.blocked('category');
  await release();
  const releasedAt = Date.now();
  const visits = (await answers).flat();
  // A load that nobody waits for is dropped, so visitors who got 503 come back as they were told to.
  const isFull = async (): Promise<boolean> => {
    const again = await rush(urlsOf(fleet), everyRanking(fleet));
    return !again.some(hasFailed);
  };
  await waitUntil(isFull, 'all keys to fill', 60_000);
  findings.note(`All ${keys} keys filled after, ms`, Date.now() - releasedAt);

  const loads = await fleet.postgres.loads('category', since);
  const givenRedis = await fleet.givenRedis();
  findings.atMost(
    'Most aggregates at once',
    Math.max(stalled.length, mostAtOnce(loads)),
    FLEET_CAP,
    givenRedis,
  );
  findings.exactly('Loads', loads.length, keys, givenRedis);
  findings.note('Reads', visits.length);
  findings.note('Reads refused with 503 and Retry-After', visits.filter(isRefusal).length);
  findings.none('Reads that failed otherwise', visits.filter(isBadFailure));
};

/** While no ranking can end and the whole long tail is queued, everything else must go on. */
export const slowAggregates: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  const release = await fleet.inflict(STALLED_RANKINGS);
  const { answers } = await jamLongTail(fleet);

  const deletedAt = Date.now();
  await fleet.stack.redisClient.del(TRENDING_KEYS);
  await fleet.postgres.untilBlocked('trending', 1);
  findings.note("The warmer's first load reached Postgres after, ms", Date.now() - deletedAt);

  const ids = fleet.listingIds.slice(-PRICES_IN_THE_JAM * fleet.pods.length);
  const reads = await rush(
    urlsOf(fleet),
    ids.map((id) => `/listings/${id}`),
  );
  const writes = await Promise.allSettled(
    fleet.pods.map((pod, index) => fleet.shop.write(pod, ids[index]!, { stock: 1 })),
  );
  await release();
  await answers;
  await waitUntil(
    async () => (await fleet.metric('catalog_cache_loads_queued')) === 0,
    'the jam to clear',
    60_000,
  );

  findings.note('Cold price reads', reads.length);
  findings.none('Failed price reads', reads.filter(hasFailed));
  findings.note('Slowest price read, ms', slowest(reads));
  findings.none(
    'Failed writes',
    writes.filter(({ status }) => status === 'rejected'),
  );
};
