import { readdir } from 'node:fs/promises';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import type { Queryable } from './database.js';
import { DatabaseUnavailableError, sqlState } from './errors.js';

const DIRECTORY = fileURLToPath(new URL('../../../../migrations', import.meta.url));
const TABLE = 'pgmigrations';
const CONNECT_TIMEOUT_MS = 10_000;
const UNDEFINED_TABLE = '42P01';

/** Logical replication copies the table's rows, and not its sequence. */
const CATCH_UP_IDS = `
  DO $$ BEGIN
    PERFORM setval(pg_get_serial_sequence('public.${TABLE}', 'id'), max(id)) FROM public.${TABLE};
  EXCEPTION WHEN undefined_table OR insufficient_privilege THEN NULL;
  END $$`;

/**
 * Applies the pending migrations, all or none, and returns their names. Callers take turns under
 * a lock that belongs to the transaction: the runner's own belongs to the session, which PgBouncer
 * hands to other clients.
 */
export async function migrate(url: string): Promise<string[]> {
  // Loaded here because `serve` shares this file and has no use for it.
  const { runner, PG_MIGRATE_LOCK_ID } = await import('node-pg-migrate');
  const client = new pg.Client({
    connectionString: url,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
  });
  // A lost connection also rejects the statement in flight, which is where it is reported.
  client.on('error', () => {});
  await client.connect().catch((error: unknown) => {
    throw new DatabaseUnavailableError(error);
  });
  try {
    await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
    await client.query('SELECT pg_advisory_xact_lock($1)', [PG_MIGRATE_LOCK_ID]);
    await client.query(CATCH_UP_IDS);
    const applied = await runner({
      dbClient: client,
      dir: DIRECTORY,
      migrationsTable: TABLE,
      direction: 'up',
      singleTransaction: true,
      noLock: true,
      // The runner orders history by each transaction's start, which is not the order of the lock.
      checkOrder: false,
      log: () => {},
    });
    // The runner has committed if it applied anything.
    if (applied.length === 0) await client.query('COMMIT');
    return applied.map(({ name }) => name);
  } finally {
    await client.end();
  }
}

/** Throws if the schema is behind this release. One that is ahead, as in a rollout, is fine. */
export async function assertMigrated(database: Queryable): Promise<void> {
  const pending = await pendingMigrations(database);
  if (pending.length === 0) return;
  throw new Error(
    `The database schema is behind: it lacks ${pending.join(', ')}. Run "catalog migrate" first.`,
  );
}

async function pendingMigrations(database: Queryable): Promise<string[]> {
  const applied = await database
    .query<{ name: string }>(`SELECT name FROM public.${TABLE}`)
    .catch((error: unknown) => {
      if (sqlState(error) === UNDEFINED_TABLE) return [];
      throw error;
    });
  const files = await readdir(DIRECTORY);
  return files
    .filter((file) => file.endsWith('.sql'))
    .map((file) => basename(file, '.sql'))
    .filter((name) => !applied.some((row) => row.name === name))
    .sort();
}
