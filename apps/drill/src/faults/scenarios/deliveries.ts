import { setTimeout as sleep } from 'node:timers/promises';
import { mean, min } from 'd3-array';
import { waitUntil } from '#local-stack';
import type { Fleet, Scenario } from '../fleet.js';

const WRITE_EVERY_MS = 40;
const WRITES_PER_POD = 10;
/** Pods whose passes overlap each deliver a row, since none has moved the cursor yet. */
const MOST_PER_WRITE = 2;

/** Writes come at a steady rate, each to a listing of its own, and Redis tells what reaches it. */
export const deliveries: Scenario = async (fleet, findings) => {
  await fleet.prepare();
  await fleet.postgres.reset(false);
  const { pods, shop, stack } = fleet;
  const writers: Record<string, Write> = {
    'API write': (id, index) => shop.write(pods[index % pods.length]!, id, { stock: index }),
    'SQL write': (id) => stack.sql.query('UPDATE listings SET stock = 1 WHERE id = $1', [id]),
  };
  for (const [kind, write] of Object.entries(writers)) {
    const counts = await countInvalidations(fleet, write);
    findings.note(`${kind}s`, counts.length);
    findings.atLeast(`Fewest invalidations for one ${kind}`, min(counts)!, 1);
    findings.atMost(`Mean invalidations for one ${kind}`, mean(counts)!, MOST_PER_WRITE, 'timed');
  }
};

type Write = (id: string, index: number) => Promise<unknown>;

/** For each write, how often Redis was told to delete its listing's entry. */
async function countInvalidations(fleet: Fleet, write: Write): Promise<number[]> {
  const { redisClient, sql } = fleet.stack;
  const ids = fleet.listingIds.slice(1, 1 + WRITES_PER_POD * fleet.pods.length);
  const counts = new Map(ids.map((id) => [`catalog:listing:v3:${id}`, 0]));
  let hasSeenAll = false;
  const monitor = await redisClient.monitor();
  const stopMonitor = fleet.atEnd(async () => monitor.disconnect());
  monitor.on('monitor', (_time: string, [command, ...keys]: string[]) => {
    if (command === 'echo') hasSeenAll = true;
    if (command !== 'DEL') return;
    for (const key of keys) if (counts.has(key)) counts.set(key, counts.get(key)! + 1);
  });

  await Promise.all(
    ids.map((id, index) => sleep(index * WRITE_EVERY_MS).then(() => write(id, index))),
  );
  const isPruned = async (): Promise<boolean> =>
    (await sql.query('SELECT FROM cache_outbox LIMIT 1')).rowCount === 0;
  await waitUntil(isPruned, 'the log to be pruned');
  await redisClient.echo('the end');
  await waitUntil(() => hasSeenAll, "Redis's monitor to catch up");
  await stopMonitor();
  return [...counts.values()];
}
