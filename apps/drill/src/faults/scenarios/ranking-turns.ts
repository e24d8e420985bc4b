import { setTimeout as sleep } from 'node:timers/promises';
import type { Findings } from '../../figures/findings.js';
import { type Fleet, type Scenario, TRENDING_KEYS } from '../fleet.js';
import { type Cure, OUTAGES, STALLED_RANKINGS } from '../outages.js';
import { mostAtOnce, mostPerKey } from '../../harness/postgres-view.js';
import { admitVisitors, hasFailed, hasWaited, isTrending } from '../visitors.js';

const TURNS = 3;
const LOADS_RUNNING = 'catalog_cache_loads_running{cache="trending"}';
/** A load that has no turn asks for one several times in this long. */
const CONTEST_MS = 500;

/**
 * The fleet starts without Redis, gets it, and loses it. Both times no ranking can end until every
 * pod wants to load all three, which is the most that a slow aggregate could pile up.
 */
export const rankingsWithoutRedis: Scenario = async (fleet, findings) => {
  await fleet.replacePods({ freshMs: fleet.size.pileUpFreshMs });
  const restoreRedis = await fleet.inflict(OUTAGES['redis-killed']);
  let release = await fleet.inflict(STALLED_RANKINGS);
  await Promise.all([
    fleet.startPods(),
    fleet
      .untilEach((pod) => pod.isLive(), 'listen')
      .then(() => pileUp(fleet, findings, 'Started without Redis', release))
      .finally(release),
  ]);
  await restoreRedis();
  await fleet.untilWell();

  await fleet.postgres.reset(true);
  const leave = await admitVisitors(fleet);
  await fleet.inflict(OUTAGES['redis-killed']);
  release = await fleet.inflict(STALLED_RANKINGS);
  await pileUp(fleet, findings, 'Redis lost', release);
  const visits = (await leave()).filter(isTrending);
  findings.note('Trending reads meanwhile', visits.length);
  findings.none(
    'Those that failed or waited for a load',
    visits.filter((visit) => hasFailed(visit) || hasWaited(visit)),
  );
};

async function pileUp(
  fleet: Fleet,
  findings: Findings,
  when: string,
  release: Cure,
): Promise<void> {
  const wanted = fleet.pods.length * TRENDING_KEYS.length;
  await fleet.untilEach(
    async (pod) => (await pod.metric(LOADS_RUNNING)) === TRENDING_KEYS.length,
    'want every ranking',
  );
  await sleep(CONTEST_MS);
  const stalled = await fleet.postgres.blocked('trending');
  const releasedAt = Date.now();
  await release();
  await fleet.untilEach(
    async (pod) => (await pod.metric(LOADS_RUNNING)) === 0,
    'have every ranking',
  );
  const passes = await fleet.postgres.loads('trending', 0);

  findings.note(`${when}: loads that wanted to run at once`, wanted);
  const most = Math.max(stalled.length, mostAtOnce(passes));
  findings.atMost(`${when}: most aggregates at once`, most, TURNS);
  // The one that was under way, and one for all who asked after it had begun.
  const ofBurst = passes.filter(({ end }) => end >= releasedAt);
  findings.atMost(`${when}: most aggregates of one window`, mostPerKey(ofBurst), 2, 'timed');
}
