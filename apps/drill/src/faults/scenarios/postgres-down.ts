import { setTimeout as sleep } from 'node:timers/promises';
import { groups, max, sort } from 'd3-array';
import type { Findings } from '../../figures/findings.js';
import { type Fleet, healthOf, type Scenario, TRENDING_KEYS, TRENDING_PATHS } from '../fleet.js';
import { type Outage, OUTAGES } from '../outages.js';
import { type Load, mostPerKey } from '../../harness/postgres-view.js';
import {
  admitVisitors,
  builtAt,
  hasFailed,
  isBadFailure,
  isRefusal,
  isStale,
  isTrending,
  machineDelay,
  rush,
  slowest,
  urlsOf,
  type Visit,
} from '../visitors.js';

const WINDOW_MS = 5000;
const MOST_LOADS_PER_WINDOW = 6;
const RECOVERY_MS = 5000;
/** A caller's longest wait, and the time to tell it. */
const DEADLINE_MS = 5250;
/** An entry's times count from the end of its load, and `generatedAt` from the start. */
const BUILD_MS = 500;
const LONGEST_FRESH = 1.1;

const TRENDING_LOADS = 'catalog_cache_rebuilds_total{cache="trending"';

/** Where Postgres is gone, only the pods can count their loads, and they do not say of which key. */
export function postgresFails(outage: Outage, witness: 'postgres' | 'pods'): Scenario {
  return async (fleet, findings) => {
    const { freshMs, lifeMs } = fleet.size;
    await fleet.prepare({ freshMs, lifeMs });
    const leave = await admitVisitors(fleet);
    const cure = await fleet.inflict(outage);
    const since = Date.now();
    const loadsBefore = await fleet.metric(TRENDING_LOADS);
    const refusals = await outlastStaleLife(fleet);
    const loadsSince = (await fleet.metric(TRENDING_LOADS)) - loadsBefore;
    const windows = (Date.now() - since) / WINDOW_MS;
    const givenRedis = await fleet.givenRedis();
    await cure();
    const curedAt = Date.now();
    await fleet.untilWell();
    const recoveryMs = Date.now() - curedAt;

    const visits = [...(await leave()), ...refusals];
    // A load that the outage caught ends after it, and its life only begins then.
    judgeStaleLife(
      fleet,
      findings,
      visits.filter(({ endedAt }) => endedAt <= curedAt),
    );
    const delay = machineDelay(visits);
    findings.inTime('Recovery', recoveryMs, RECOVERY_MS, delay);
    findings.note('Reads refused with 503', visits.filter(isRefusal).length);
    findings.none('Reads that failed otherwise', visits.filter(isBadFailure));
    findings.inTime('Slowest 503', slowest(visits.filter(isRefusal)), DEADLINE_MS, delay);

    // Each pod may try once, to have the source's own error for its callers.
    const mostLoads = MOST_LOADS_PER_WINDOW + fleet.size.pods;
    if (witness === 'pods') {
      const rate = loadsSince / TRENDING_KEYS.length / Math.max(1, windows);
      return findings.atMost('Mean loads of a ranking in 5 s', rate, mostLoads, givenRedis);
    }
    const trending = mostInWindow(await fleet.postgres.loads('turn', since, curedAt));
    const prices = mostInWindow(await fleet.postgres.loads('price', since, curedAt));
    findings.atMost('Most loads of a ranking in 5 s', trending, mostLoads, givenRedis);
    findings.atMost('Most loads of a price in 5 s', prices, mostLoads, 'timed');
  };
}

export const bothFail: Scenario = async (fleet, findings) => {
  const { freshMs, outageMs } = fleet.size;
  await fleet.prepare({ freshMs });
  const leave = await admitVisitors(fleet);
  const cures = [
    await fleet.inflict(OUTAGES['redis-killed']),
    await fleet.inflict(OUTAGES['postgres-killed']),
  ];
  await sleep(outageMs);
  const visits = await leave();
  const states = await Promise.all(
    fleet.pods.map(
      async (pod) => (await pod.isLive()) && (await pod.isReady()) && (await healthOf(pod)).status,
    ),
  );
  for (const cure of cures) await cure();
  const curedAt = Date.now();
  await fleet.untilWell();

  findings.none('Failed trending reads', visits.filter(isTrending).filter(hasFailed));
  findings.atLeast('Trending reads marked stale', visits.filter(isStale).length, 1);
  findings.none('Reads that failed without 503 and Retry-After', visits.filter(isBadFailure));
  findings.exactly(
    'Pods live, ready and degraded',
    states.filter((state) => state === 'degraded').length,
    states.length,
  );
  findings.inTime('Recovery', Date.now() - curedAt, RECOVERY_MS, machineDelay(visits));
};

/** With Postgres down, waits until the last ranking built must have run out. Resolves to each pod's answers then. */
export async function outlastStaleLife(fleet: Fleet): Promise<Visit[]> {
  await sleep(fleet.size.lifeMs + BUILD_MS);
  return (await Promise.all(urlsOf(fleet).map((url) => rush([url], TRENDING_PATHS)))).flat();
}

export function judgeStaleLife(
  { size }: Fleet,
  findings: Findings,
  visits: readonly Visit[],
): void {
  const trending = sort(visits.filter(isTrending), ({ sentAt }) => sentAt);
  const served = trending.filter((visit) => !hasFailed(visit));
  const age = (visit: Visit): number => visit.sentAt - builtAt(visit);

  const early = groups(trending, ({ url, path }) => url + path).flatMap(([, ofOneCopy]) =>
    ofOneCopy.filter(hasFailed).filter(({ sentAt, endedAt }) => {
      const held = ofOneCopy.findLast((visit) => !hasFailed(visit) && visit.endedAt < sentAt);
      return held !== undefined && endedAt < builtAt(held) + size.lifeMs;
    }),
  );

  findings.atLeast('Trending reads marked stale', served.filter(isStale).length, 1);
  const oldestFresh =
    max(
      served.filter((visit) => !isStale(visit)),
      age,
    ) ?? NaN;
  const delay = machineDelay(visits);
  const freshMs = Math.round(LONGEST_FRESH * size.freshMs);
  findings.inTime('Oldest ranking not marked so', oldestFresh, freshMs + BUILD_MS, delay);
  findings.inTime('Oldest ranking served', max(served, age) ?? NaN, size.lifeMs + BUILD_MS, delay);
  findings.none('Trending reads refused within its life', early, 'timed');
  const refusing = new Set(trending.filter(isRefusal).map(({ url }) => url));
  findings.exactly('Pods that refused it afterwards', refusing.size, size.pods);
}

function mostInWindow(loads: readonly Load[]): number {
  const from = ({ start: first }: Load): Load[] =>
    loads.filter(({ start }) => start >= first && start < first + WINDOW_MS);
  return max(loads, (load) => mostPerKey(from(load))) ?? NaN;
}
