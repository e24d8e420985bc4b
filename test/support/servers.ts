import { randomUUID } from 'node:crypto';
import {
  type PostgresOptions,
  type PostgresServer,
  type RedisServer,
  startPostgres,
  startRedis,
} from '#local-stack';
import { migrate } from '../../apps/catalog-api/src/database/migrations.js';

export const ADMIN_TOKEN = 'token-for-the-tests-only';

export type Variables = Record<string, string>;

export interface Servers {
  postgres: PostgresServer;
  redis: RedisServer;
  /** Stops the apps that still use the servers. Jest runs `afterAll` hooks first to last. */
  dependants: Set<() => Promise<unknown>>;
}

/** Real servers for the tests of one file. */
export function useServers(postgres: PostgresOptions = {}): Servers {
  const servers = { dependants: new Set() } as Servers;
  beforeAll(async () => {
    servers.postgres = await startPostgres(postgres);
    servers.redis = await startRedis();
  });
  afterAll(async () => {
    await Promise.all([...servers.dependants].map((stop) => stop()));
    await Promise.all([servers.postgres?.stop(), servers.redis?.stop()]);
  });
  return servers;
}

export async function migratedDatabase({ postgres }: Servers) {
  const url = await postgres.createDatabase();
  await migrate(url);
  return url;
}

/** A pod's settings. Unless overridden, it has a database, a namespace and ports of its own. */
export async function variablesFor(
  servers: Servers,
  overrides: Variables = {},
): Promise<Variables> {
  return {
    DATABASE_URL: overrides.DATABASE_URL ?? (await migratedDatabase(servers)),
    REDIS_URL: servers.redis.url,
    PORT: '0',
    METRICS_PORT: '0',
    ADMIN_TOKEN,
    SHUTDOWN_DELAY: '1ms',
    CACHE_NAMESPACE: randomUUID(),
    ...overrides,
  };
}
