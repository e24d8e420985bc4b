import { setTimeout as sleep } from 'node:timers/promises';
import { max } from 'd3-array';
import { ensureInstalled, NGINX, startNginx, waitUntil } from '#local-stack';
import type { Pod } from '../../harness/pod.js';
import type { Fleet, Scenario } from '../fleet.js';
import { holding, STALLED_LOOKUPS } from '../outages.js';
import { admitVisitors, hasFailed, rush, slowest } from '../visitors.js';

/** As many as Compose has. */
const MOST_PODS = 3;
const WRITE_EVERY_MS = 10;
/** nginx leaves a pod out for this long after it has failed to reach it. */
const FAIL_TIMEOUT_MS = 2000;

interface Departure {
  readonly wasUnreadyWhileLive: boolean;
  readonly hasDrained: boolean;
  readonly hasFreedLock: boolean;
  readonly exitCode: number | undefined;
  readonly tookMs: number;
}

export const rollingRestart: Scenario = async (fleet, findings) => {
  await fleet.prepare({ pods: Math.min(MOST_PODS, fleet.size.pods) });
  await ensureInstalled([NGINX]);
  const nginx = await startNginx(fleet.pods.map(({ url }) => new URL(url).host));
  fleet.atEnd(() => nginx.stop());
  const leave = await admitVisitors(fleet, [nginx.url]);
  const stopWriting = keepWriting(fleet, nginx.url);

  const departures: Departure[] = [];
  for (const [index, pod] of fleet.pods.entries()) {
    if (index > 0) await sleep(FAIL_TIMEOUT_MS);
    departures.push(await terminate(fleet, pod, fleet.categories[index]!));
    await pod.program.start();
  }
  const [visits, writes] = await Promise.all([leave(), stopWriting()]);

  const pods = departures.length;
  const count = (test: (departure: Departure) => boolean): number => departures.filter(test).length;
  findings.note('Reads', visits.length);
  findings.none('Failed reads', visits.filter(hasFailed));
  findings.note('Slowest read, ms', slowest(visits));
  findings.note('Writes', writes.length);
  findings.none(
    'Failed writes',
    writes.filter((isWritten) => !isWritten),
  );
  findings.exactly(
    'Pods seen not ready while still serving',
    count((one) => one.wasUnreadyWhileLive),
    pods,
    'timed',
  );
  findings.exactly(
    'Pods that finished a write in flight',
    count((one) => one.hasDrained),
    pods,
  );
  findings.exactly(
    'Pods that freed their lock',
    count((one) => one.hasFreedLock),
    pods,
  );
  findings.exactly(
    'Pods that exited with 0',
    count((one) => one.exitCode === 0),
    pods,
  );
  findings.note(
    'Slowest exit, ms',
    max(departures, ({ tookMs }) => tookMs)!,
  );
};

/** Sends SIGTERM to a pod that holds a lock for a background refresh, and has a write in flight. */
async function terminate(fleet: Fleet, pod: Pod, category: string): Promise<Departure> {
  const { redisClient } = fleet.stack;
  const key = `catalog:category-trending:v2:${category}:7d`;
  const ask = (): Promise<unknown> => rush([pod.url], [`/trending/${category}`]);
  const isLocked = async (): Promise<boolean> => (await redisClient.exists(`{${key}}:lock`)) === 1;
  await ask();
  const releaseRankings = await fleet.inflict(STALLED_LOOKUPS);
  await redisClient.del(key);
  await waitUntil(() => ask().then(isLocked), 'the pod to take the lock');

  const id = fleet.listingIds.at(-1)!;
  const releaseRow = await fleet.inflict(
    holding(`SELECT FROM listings WHERE id = '${id}' FOR UPDATE`),
  );
  const write = succeeds(fleet.shop.write(pod, id, { stock: 1 }));
  await fleet.postgres.untilBlocked('write', 1);

  const since = Date.now();
  const stopped = pod.program.stop();
  await waitUntil(async () => !(await pod.isReady()), 'readiness to drop');
  const wasUnreadyWhileLive = await pod.isLive();
  await waitUntil(async () => !(await pod.isLive()), 'the pod to stop listening');
  await releaseRow();
  await stopped;
  const tookMs = Date.now() - since;
  const hasFreedLock = !(await isLocked());
  await releaseRankings();
  const { code: exitCode } = await pod.program.exited;
  return { wasUnreadyWhileLive, hasDrained: await write, hasFreedLock, exitCode, tookMs };
}

/** Returns the function that stops the writing, and tells of each write whether it succeeded. */
function keepWriting(fleet: Fleet, url: string): () => Promise<boolean[]> {
  const outcomes: boolean[] = [];
  let isWanted = true;
  const writing = (async () => {
    while (isWanted) {
      const priceCents = outcomes.length;
      outcomes.push(
        await succeeds(fleet.shop.write({ url }, fleet.listingIds[0]!, { priceCents })),
      );
      await sleep(WRITE_EVERY_MS);
    }
    return outcomes;
  })();
  return fleet.atEnd(() => {
    isWanted = false;
    return writing;
  });
}

function succeeds(write: Promise<void>): Promise<boolean> {
  return write.then(
    () => true,
    () => false,
  );
}
