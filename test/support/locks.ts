import { waitUntil } from '#local-stack';
import type { Database } from '../../apps/catalog-api/src/database/database.js';

/** Runs `sql` in a transaction that keeps its locks until the returned function commits it. */
export function hold(database: Database, sql: string): Promise<() => Promise<void>> {
  return new Promise((held, failed) => {
    const ended: Promise<void> = database.transaction(
      async (tx) => {
        await tx.query(sql);
        await new Promise<void>((commit) => held(() => (commit(), ended)));
      },
      { timeoutMs: 60_000 },
    );
    ended.catch(failed);
  });
}

/** Resolves once `count` statements in this database are waiting for a lock. */
export async function blocked(database: Database, count: number) {
  const sql = `SELECT FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event_type = 'Lock'`;
  await waitUntil(async () => (await database.query(sql)).length >= count, `${count} blocked`);
}

/** Starts the requests one by one behind the locks of `sql`, lets them go, and gives their statuses. */
export async function queueBehind(
  database: Database,
  sql: string,
  ...requests: PromiseLike<{ status: number }>[]
) {
  const commit = await hold(database, sql);
  const statuses: PromiseLike<number>[] = [];
  try {
    for (const request of requests) {
      statuses.push(request.then(({ status }) => status));
      await blocked(database, statuses.length);
    }
  } finally {
    await commit();
  }
  return Promise.all(statuses);
}
