import { setTimeout as sleep } from 'node:timers/promises';
import { median } from 'd3-array';
import { waitUntil } from '#local-stack';
import { summarise } from '../../harness/traffic-summary.js';
import type { Findings } from '../../figures/findings.js';
import { type Fleet, type Scenario, TRENDING_PATHS } from '../fleet.js';
import { holding } from '../outages.js';
import {
  browse,
  hasFailed,
  hasWaited,
  isBadFailure,
  isRefusal,
  rush,
  slowest,
} from '../visitors.js';

/** The service's for one kind of data, with the default pool of 10. */
const LOADER_CAP = 7;
const QUEUE_CAP = 1000;
export const MEMORY_CAP_MB = 250;
const HOME_PAGE_RATE = 50;
const SAMPLE_EVERY_MS = 200;

/** No load can end until the pod has taken in every key, as when Postgres is slow. */
async function floodWithColdKeys(fleet: Fleet, findings: Findings): Promise<void> {
  const pod = fleet.pods[0]!;
  const paths = fleet.listingIds.slice(0, fleet.size.coldKeys).map((id) => `/listings/${id}`);
  const shed = (): Promise<number> => pod.metric('catalog_cache_loads_shed_total');
  const shedBefore = await shed();

  const release = await fleet.inflict(holding('LOCK listings'));
  let isOver = false;
  const answers = rush([pod.url], paths).finally(() => (isOver = true));
  await fleet.postgres.untilBlocked('price', LOADER_CAP);
  // Not all of it: on a slow machine, loads that time out make room for the last arrivals.
  const most = (paths.length - LOADER_CAP - QUEUE_CAP) * 0.9;
  await waitUntil(async () => isOver || (await shed()) - shedBefore >= most, 'the overflow');
  findings.atMost(
    'Loaders in Postgres at once',
    (await fleet.postgres.blocked('price')).length,
    LOADER_CAP,
  );
  findings.atMost('Loads queued', await pod.metric('catalog_cache_loads_queued'), QUEUE_CAP);
  const home = await rush([pod.url], TRENDING_PATHS);
  findings.none('Home-page reads that failed while the queue was full', home.filter(hasFailed));
  await release();

  const visits = await answers;
  const refused = visits.filter(isRefusal);
  findings.note('Reads answered', visits.length - visits.filter(hasFailed).length);
  findings.note('Reads refused with 503', refused.length);
  findings.atLeast(
    'Those refused on arrival, and not after a wait',
    (await shed()) - shedBefore,
    1,
  );
  findings.none('Reads that failed otherwise', visits.filter(isBadFailure));
  findings.note('Median refusal, ms', median(refused, ({ latencyMs }) => latencyMs) ?? NaN);
  findings.note('Slowest 503, ms', slowest(refused));
}

/** A flood spread over a fleet would be easier on each pod, so it goes to one, whose memory and home page are watched. */
export const coldKeys: Scenario = async (fleet, findings) => {
  await fleet.prepare({ pods: 2 });
  await fleet.postgres.reset(false);
  const pod = fleet.pods[0]!;
  const leave = browse(fleet, [pod.url], TRENDING_PATHS, HOME_PAGE_RATE);
  await sleep(fleet.size.leadMs);

  let isFlooded = true;
  let peakBytes = 0;
  const watch = async (): Promise<void> => {
    while (isFlooded) {
      await sleep(SAMPLE_EVERY_MS);
      peakBytes = Math.max(peakBytes, (await pod.usage()).residentBytes);
    }
  };
  await Promise.all([
    floodWithColdKeys(fleet, findings).finally(() => (isFlooded = false)),
    watch(),
  ]);

  const home = await leave();
  findings.none(
    'Home-page reads that failed or waited for a load',
    home.filter((visit) => hasFailed(visit) || hasWaited(visit)),
  );
  findings.note('Home-page p50, ms', summarise(home).p50Ms);
  findings.note('Home-page p99, ms', summarise(home).p99Ms);
  findings.atMost('Peak resident memory, MB', peakBytes / 1e6, MEMORY_CAP_MB, 'timed');
};
