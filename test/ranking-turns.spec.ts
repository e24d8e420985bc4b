import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '#local-stack';
import { RankingTurns } from '../apps/catalog-api/src/trending/ranking-turns.js';
import { Gate } from '../libs/cache/src/testing/gate.js';
import { useFleet } from './support/fleet.js';
import { blocked, hold } from './support/locks.js';
import { stock } from './support/records.js';
import { useServers } from './support/servers.js';

const fleet = useFleet(useServers());

it('without Redis three rankings run at once, warm pods serve stale and a cold one waits', async () => {
  await stock(fleet.writer);
  for (const { http } of fleet.pods) {
    const isFresh = async () =>
      /detail=near/.test((await http.get('/trending')).headers['cache-status']!);
    await waitUntil(isFresh, 'a ranking');
  }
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
  await cold.kill();
});

it('keeps a turn for the home page while categories are crawled', async () => {
  await Promise.all(fleet.pods.map((pod) => pod.kill()));
  const turns = new RankingTurns(fleet.database);
  const take = (isLongTail: boolean, work = async () => {}) =>
    turns.transaction(work, { timeoutMs: 500, isLongTail });
  const running = [new Gate(), new Gate()];
  const ended = running.map((gate) => take(true, () => gate.pass()));
  await Promise.all(running.map(({ reached }) => reached));
  await expect(take(true)).rejects.toThrow('2 other rankings');
  await expect(take(false)).resolves.toBeUndefined();
  for (const gate of running) gate.open();
  await Promise.all(ended);
});
