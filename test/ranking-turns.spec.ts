import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '#local-stack';
import { useFleet } from './support/fleet.js';
import { blocked, hold } from './support/locks.js';
import { stock } from './support/records.js';
import { countPasses } from './support/passes.js';
import { useServers } from './support/servers.js';

const fleet = useFleet(useServers());

it('without Redis three rankings run at once, warm pods serve stale and a cold one waits', async () => {
  await stock(fleet.writer);
  for (const { http } of fleet.pods) {
    const isFresh = async () =>
      /detail=near/.test((await http.get('/trending')).headers['cache-status']!);
    await waitUntil(isFresh, 'a ranking');
  }
  const passes = await countPasses(fleet.database);
  const commit = await hold(fleet.database, 'LOCK sales');
  for (const { toRedis } of fleet.pods) toRedis.refuse();
  await fleet.database.query("INSERT INTO cache_outbox (subject) VALUES ('rankings')");
  await blocked(fleet.database, 3);
  const cold = await fleet.addPod({ CACHE_NAMESPACE: 'cold' });
  cold.toRedis.refuse();
  const waiting = cold.http.get('/trending').then(({ status }) => status);

  // Nine loads want to run by now, and each asks for a turn several times a second.
  await sleep(1000);
  const running = await fleet.database.query(
    "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
  );
  expect(running).toHaveLength(3);
  for (const { http } of fleet.pods) await http.get('/trending').expect('cache-status', /stale/);
  await commit();
  expect(await waiting).toBe(200);
  for (const { http } of [...fleet.pods, cold]) {
    await waitUntil(
      async () => (await http.get('/health/ready')).body.details.trending.status === 'up',
      'the rebuilds',
    );
  }
  await cold.kill();
  // For each window: the pass that was under way, and one for all who asked after it had begun.
  expect(await passes()).toBeLessThanOrEqual(6);
});
