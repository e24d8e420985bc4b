import { setTimeout as sleep } from 'node:timers/promises';
import { summarise } from '../../harness/traffic-summary.js';
import { type Scenario, TRENDING_KEYS } from '../fleet.js';
import { browse, hasFailed, hasWaited, urlsOf } from '../visitors.js';

/** A pod compiles its hot code in its first few hundred requests. */
const WARM_UP_LEADS = 4;

/** Every visitor wants the whole block, prices and all, and Redis is flushed under them. */
export const homePageFlushed: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  const { leadMs } = fleet.size;
  const leave = browse(fleet, urlsOf(fleet), ['/home']);
  await sleep(WARM_UP_LEADS * leadMs);
  const since = Date.now();
  await fleet.stack.redisClient.flushall();
  await fleet.untilRedisHoldsTrending();
  await sleep(2 * leadMs);
  const all = await leave();
  const visits = all.filter(({ sentAt }) => sentAt >= since);
  const before = all.filter(({ sentAt }) => sentAt < since && sentAt >= since - leadMs);
  const aggregates = await fleet.postgres.loads('trending', since);

  findings.note('Reads from the flush on', visits.length);
  findings.none('Failed reads', all.filter(hasFailed));
  findings.none('Reads that waited for a ranking', all.filter(hasWaited));
  findings.none(
    'Reads without prices',
    visits.filter(({ body }) => body?.includes('"priceCents":null')),
    'timed',
  );
  const givenRedis = await fleet.givenRedis();
  findings.exactly(
    'Loads of the 3 trending keys',
    aggregates.length,
    TRENDING_KEYS.length,
    givenRedis,
  );
  findings.note('p99 before the flush, ms', summarise(before).p99Ms);
  findings.atMost('p99 from the flush on, ms', summarise(visits).p99Ms, 120, 'timed');
};
