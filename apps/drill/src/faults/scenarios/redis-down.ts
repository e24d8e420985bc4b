import { setTimeout as sleep } from 'node:timers/promises';
import { median, min } from 'd3-array';
import type { Findings } from '../../figures/findings.js';
import { healthOf, type Scenario, TRENDING_KEYS } from '../fleet.js';
import { type Outage } from '../outages.js';
import { mostPerKey, tooSoon } from '../../harness/postgres-view.js';
import {
  admitVisitors,
  hasFailed,
  hasWaited,
  isPrice,
  isTrending,
  slowest,
  type Visit,
} from '../visitors.js';

/** Less than the 250 ms that a pod gives Redis to answer. */
const NO_WAIT_MS = 200;
const NOTICED_MS = 1000;
/** Fresh times are jittered down to this share. */
const SHORTEST_FRESH = 0.9;
/** A warmed key is rebuilt no sooner than half way through its fresh time. */
const MOST_REFRESHES_PER_INTERVAL = 3;
const TRENDING_LOADS = 'catalog_cache_loads_running{cache="trending"}';

export function redisFails(outage: Outage): Scenario {
  return async (fleet, findings) => {
    await fleet.prepare({ freshMs: fleet.size.freshMs });
    const leave = await admitVisitors(fleet);
    const since = Date.now();
    const cure = await fleet.inflict(outage);
    const { outageMs, freshMs } = fleet.size;
    await sleep(outageMs);
    const curedAt = Date.now();
    await cure();
    await fleet.untilEach(
      async (pod) => (await healthOf(pod)).details.redis.status === 'up',
      'reach Redis',
    );
    await fleet.untilRedisHoldsTrending();
    // A pod that is still waiting for its turn began that load without Redis.
    await fleet.untilEach(async (pod) => (await pod.metric(TRENDING_LOADS)) === 0, 'end its loads');
    const backAt = Date.now();
    await sleep(freshMs);
    const visits = (await leave()).filter(({ sentAt }) => sentAt >= since);

    findings.note('Reads', visits.length);
    findings.none('Failed reads', visits.filter(hasFailed));
    findings.none(
      'Trending reads that waited for a load',
      visits.filter(isTrending).filter(hasWaited),
    );
    findings.note('Slowest read, ms', slowest(visits));
    judgeDelay(
      findings,
      visits.filter(({ sentAt }) => sentAt >= since + NOTICED_MS && sentAt < curedAt),
    );

    const loads = await fleet.postgres.loads('trending', since, backAt + freshMs);
    const alone = loads.filter(({ start }) => start < curedAt);
    findings.atLeast('Trending loads in the outage', alone.length, TRENDING_KEYS.length);
    findings.none(
      "Those within one refresh interval of the pod's last",
      tooSoon(alone, SHORTEST_FRESH * freshMs, ({ pod, key }) => pod + key),
    );
    findings.note('All pods back on Redis after, ms', backAt - curedAt);
    findings.atMost(
      'Most loads of one key in the next interval',
      mostPerKey(loads.filter(({ start }) => start >= backAt)),
      MOST_REFRESHES_PER_INTERVAL,
      'timed',
    );
  };
}

/**
 * If reads kept trying a silent Redis, each would wait for its timeout. So one quick trending read
 * shows that they do not, and the usual one then shows how much of a price's time is the machine's.
 */
function judgeDelay(findings: Findings, visits: readonly Visit[]): void {
  const [trending, prices] = [visits.filter(isTrending), visits.filter(isPrice)];
  const took = ({ sentAt, endedAt }: Visit): number => endedAt - sentAt;
  const usual = (reads: Visit[]): number => median(reads, took) ?? NaN;
  findings.atMost('Quickest trending read, ms', min(trending, took) ?? NaN, NO_WAIT_MS, 'timed');
  findings.inTime('Median price read', usual(prices), NO_WAIT_MS, usual(trending));
}
