import { type Server, TcpProxy } from '#local-stack';
import type { Stack } from '../harness/stack.js';

export type Cure = () => Promise<unknown>;
/** Does the harm, and resolves to what undoes it. */
export type Outage = (stack: Stack) => Promise<Cure>;

/** The pods connect as this role, so that their rights can be taken away. */
export const POD_ROLE = 'pods';

async function kill(server: Server): Promise<Cure> {
  await server.kill();
  return () => server.restart();
}

async function freeze(server: Pick<Server, 'freeze' | 'thaw'>): Promise<Cure> {
  server.freeze();
  return async () => server.thaw();
}

export const OUTAGES = {
  'redis-killed': ({ redis }) => kill(redis),
  'redis-frozen': ({ redis }) => freeze(redis),
  'redis-full': async ({ redisClient }) => {
    await redisClient.config('SET', 'maxmemory', 1);
    return () => redisClient.config('SET', 'maxmemory', 0);
  },
  /** It becomes the replica of a primary that never answers, and so keeps its data. */
  'redis-read-only': async ({ redis, redisClient }) => {
    const primary = await TcpProxy.start(redis);
    primary.refuse();
    await redisClient.replicaof('127.0.0.1', primary.port);
    return () => redisClient.replicaof('NO', 'ONE').finally(() => primary.stop());
  },
  'postgres-killed': ({ postgres }) => kill(postgres),
  'postgres-frozen': ({ postgres }) => freeze(postgres),
  /** Every query fails at once, and Postgres logs each. */
  'postgres-failing': async ({ sql }) => {
    await sql.query(`REVOKE SELECT ON ALL TABLES IN SCHEMA public FROM ${POD_ROLE}`);
    return () => sql.query(`GRANT SELECT ON ALL TABLES IN SCHEMA public TO ${POD_ROLE}`);
  },
} satisfies Record<string, Outage>;

/** Another program runs the statement and keeps its locks. */
export function holding(statement: string): Outage {
  return async ({ sql }) => {
    const client = await sql.connect();
    await client.query(`BEGIN; ${statement}`);
    return () => client.query('COMMIT').finally(() => client.release());
  };
}

/** Every aggregate reads the reviews, and nothing else does. */
export const STALLED_RANKINGS: Outage = holding('LOCK reviews');
export const STALLED_LOOKUPS: Outage = holding('LOCK rankings');
