import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import supertest from 'supertest';
import { TcpProxy, waitUntil } from '#local-stack';
import { Database } from '../../apps/catalog-api/src/database/database.js';
import { startPod } from './command.js';
import { connectRedis } from './redis.js';
import { ADMIN_TOKEN, type Servers, variablesFor } from './servers.js';

/** The promised second, and a little for the rounding of timers. */
const BOUND_MS = 1005;

export type FleetPod = Awaited<ReturnType<typeof startProxiedPod>>;

/** A real process, which reaches each server through a proxy of its own. */
export async function startProxiedPod(
  servers: Pick<Servers, 'dependants'>,
  env: Record<string, string>,
) {
  const toPostgres = await TcpProxy.start({ url: env.DATABASE_URL! });
  const toRedis = await TcpProxy.start({ url: env.REDIS_URL! });
  const pod = await startPod({ ...env, DATABASE_URL: toPostgres.url, REDIS_URL: toRedis.url });
  async function kill() {
    servers.dependants.delete(kill);
    await pod.stop('SIGKILL');
    await Promise.all([toPostgres.stop(), toRedis.stop()]);
  }
  servers.dependants.add(kill);
  return {
    metricsUrl: pod.metricsUrl,
    http: supertest(pod.url),
    admin: supertest.agent(pod.url).auth(ADMIN_TOKEN, { type: 'bearer' }),
    toPostgres,
    toRedis,
    kill,
  };
}

/** Two pods for the tests of the enclosing block. Network faults end with each test. */
export function useFleet(servers: Servers) {
  const fleet = {} as {
    writer: FleetPod;
    reader: FleetPod;
    pods: FleetPod[];
    /** The servers as another program sees them. */
    database: Database;
    redis: Redis;
    databaseUrl: string;
    namespace: string;
    /** `overrides` are environment variables. */
    addPod(overrides?: Record<string, string>): Promise<FleetPod>;
  };
  beforeAll(async () => {
    const env = await variablesFor(servers);
    fleet.namespace = env.CACHE_NAMESPACE!;
    fleet.databaseUrl = env.DATABASE_URL!;
    fleet.database = new Database({ url: env.DATABASE_URL!, poolMax: 3 });
    fleet.redis = connectRedis(servers);
    servers.dependants.add(() => fleet.database.close());
    fleet.addPod = (overrides) => startProxiedPod(servers, { ...env, ...overrides });
    fleet.pods = [fleet.writer, fleet.reader] = await Promise.all([fleet.addPod(), fleet.addPod()]);
  });
  afterEach(() => {
    for (const pod of fleet.pods) [pod.toPostgres, pod.toRedis].forEach((proxy) => proxy.restore());
  });
  return fleet;
}

/** Resolves once every cache that is in use has had the changes that are committed now. */
export async function outboxDelivered(database: Database) {
  const sql = `
    SELECT FROM cache_cursors WHERE seen_at > now() - interval '2 s' HAVING count(*) > 0 AND bool_and(
      delivered IS NOT NULL AND NOT EXISTS (
        SELECT FROM cache_outbox WHERE NOT pg_visible_in_snapshot(xid, delivered)))`;
  await waitUntil(async () => (await database.query(sql)).length > 0, 'the log to be delivered');
}

export async function outboxPruned(database: Database) {
  const isEmpty = async () => (await database.query('SELECT FROM cache_outbox')).length === 0;
  await waitUntil(isEmpty, 'the log to be pruned');
}

/** Reads until every pod answers from its cache, so that there is an old value to get rid of. */
export async function cacheOn(pods: FleetPod[], ...paths: string[]) {
  for (const path of paths) {
    for (const { http } of pods) {
      const isHit = async () => (await http.get(path)).headers['cache-status']?.includes('; hit');
      await waitUntil(isHit, `a hit on ${path}`);
    }
  }
}

/** Each pod's answer: the body, or the status if that is not 200. */
export function answers(pods: FleetPod[], path: string) {
  return Promise.all(
    pods.map(({ http }) => http.get(path).then(({ ok, body, status }) => (ok ? body : status))),
  );
}

/**
 * Call it once a change has committed. It keeps the paths in use, and resolves a second later. A
 * read that starts after that must see the change, however slow the machine is.
 */
export async function oneSecondOfReads(pods: FleetPod[], ...paths: string[]) {
  const end = performance.now() + BOUND_MS;
  while (performance.now() < end) {
    await Promise.all(paths.map((path) => answers(pods, path)));
    await sleep(Math.max(0, Math.min(50, end - performance.now())));
  }
}
