import { waitUntil } from '#local-stack';
import { podName, type Scenario } from '../fleet.js';
import { STALLED_LOOKUPS } from '../outages.js';
import { browse, hasFailed, rush, slowest, urlsOf } from '../visitors.js';

const TAKEOVER_MS = 4000;

/** The first pod takes a cold key's lock and is killed in mid-load, while the others' callers wait. */
export const holderKilled: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  const { postgres } = fleet;
  const holder = fleet.pods[0]!;
  const path = `/trending/${fleet.categories[0]}?limit=1`;

  const since = Date.now();
  const release = await fleet.inflict(STALLED_LOOKUPS);
  const holdersOwn = rush([holder.url], [path]);
  await postgres.untilBlocked('category', 1);
  const leave = browse(fleet, urlsOf(fleet).slice(1), [path]);
  const stoppedAt = Date.now();
  await holder.program.kill();

  const isOther = (pod: string): boolean => pod !== podName(0);
  await waitUntil(async () => (await postgres.blocked('category')).some(isOther), 'a takeover');
  findings.atMost('Takeover, ms', Date.now() - stoppedAt, TAKEOVER_MS, 'timed');
  await release();
  const visits = await leave();
  await holdersOwn;

  const loads = (await postgres.loads('category', since)).filter(({ pod }) => isOther(pod));
  findings.note('Waiters', visits.length);
  findings.none('Failed waiters', visits.filter(hasFailed), 'timed');
  findings.note('Longest wait, ms', slowest(visits));
  findings.exactly('Loads by the other pods', loads.length, 1, await fleet.givenRedis());
  await holder.program.start();
};
