import { setTimeout as sleep } from 'node:timers/promises';
import { range, shuffle } from 'd3-array';
import { type Fleet, type Scenario, TRENDING_KEYS } from '../fleet.js';
import { STALLED_RANKINGS } from '../outages.js';
import { mostPerKey } from '../../harness/postgres-view.js';
import { admitVisitors, hasFailed, rush, slowest, urlsOf, type Visit } from '../visitors.js';

/** Requests that each pod's crawler has open. */
const AT_A_TIME = 100;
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

/** Every pod is crawled for every category's rankings: with nothing saved or cached, and through a flush. */
export const longTail: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  const { sql, redisClient } = fleet.stack;
  const paths = everyRanking(fleet);
  const crawl = async (disturb: () => Promise<unknown>): Promise<Crawl> => {
    const since = Date.now();
    const crawlers = urlsOf(fleet).map(async (url) => {
      const visits: Visit[] = [];
      for (const some of chunksOf(shuffle([...paths]))) visits.push(...(await rush([url], some)));
      return visits;
    });
    const [visits] = await Promise.all([Promise.all(crawlers), disturb()]);
    await fleet.untilRedisHoldsTrending();
    return {
      visits: visits.flat(),
      passes: mostPerKey(await fleet.postgres.loads('trending', since)),
    };
  };

  await sql.query('DELETE FROM rankings');
  const cold = await crawl(async () => undefined);
  const flushed = await crawl(() => redisClient.flushall());
  const visits = [...cold.visits, ...flushed.visits];
  findings.note('Categories', fleet.categories.length);
  findings.note('Reads', visits.length);
  findings.none('Failed reads', visits.filter(hasFailed));
  findings.note('Slowest read, ms', slowest(visits));
  findings.atMost(
    'Most aggregates of one window',
    Math.max(cold.passes, flushed.passes),
    2,
    await fleet.givenRedis(),
  );
  findings.note('Calls to Redis that failed', await fleet.redisErrors());
};

interface Crawl {
  readonly visits: Visit[];
  readonly passes: number;
}

function chunksOf(paths: string[]): string[][] {
  return range(0, paths.length, AT_A_TIME).map((at) => paths.slice(at, at + AT_A_TIME));
}
