import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '#local-stack';
import { type Fleet, type Scenario, TRENDING_KEYS } from '../fleet.js';
import { STALLED_RANKINGS } from '../outages.js';
import { mostAtOnce, mostPerKey } from '../../harness/postgres-view.js';
import { admitVisitors, hasFailed, isBadFailure, isRefusal, rush, urlsOf } from '../visitors.js';

/** Of the three turns, one is kept for the home page. */
const FLEET_CAP = 2;
const WINDOWS = ['24h', '7d', '30d'];
/** Each pod compares its copies with Redis at least this often. */
const NOTICED_WITHIN_MS = 1000;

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
};

function everyRanking({ categories }: Fleet): string[] {
  return categories.flatMap((slug) =>
    WINDOWS.map((window) => `/trending/${slug}?limit=1&window=${window}`),
  );
}

/** Every pod is asked for every category's rankings, and none can end until all have been queued. */
export const longTail: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  const paths = everyRanking(fleet);
  const keys = paths.length;
  const since = Date.now();
  const release = await fleet.inflict(STALLED_RANKINGS);
  const answers = Promise.all(urlsOf(fleet).map((url) => rush([url], paths)));
  await fleet.postgres.untilBlocked('category', FLEET_CAP);
  const gauge = (state: string): Promise<number> =>
    fleet.metric(`catalog_cache_loads_${state}{cache="category-trending"}`);
  await waitUntil(
    async () => (await gauge('queued')) + (await gauge('running')) >= keys,
    'every load to queue',
  );
  const stalled = await fleet.postgres.blocked('category');
  await release();
  const releasedAt = Date.now();
  const visits = (await answers).flat();
  // A load that nobody waits for is dropped, so visitors who got 503 come back as they were told to.
  const isFull = async (): Promise<boolean> => {
    const again = await rush(urlsOf(fleet), paths);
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
  findings.note('Reads refused with 503', visits.filter(isRefusal).length);
  findings.none('Reads that failed otherwise', visits.filter(isBadFailure));
};
