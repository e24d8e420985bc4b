export { type Certificate, makeCertificate } from './certificate.js';
export { ensureInstalled } from './install.js';
export { type Nginx, startNginx } from './nginx.js';
export { startPgBouncer } from './pgbouncer.js';
export { reservePort } from './ports.js';
export { type PostgresOptions, type PostgresServer, startPostgres } from './postgres.js';
export { startPostgresCopy } from './postgres-copy.js';
export { describeExit, type Exit, Program, type ProgramOptions, startProgram } from './program.js';
export { TcpProxy } from './proxy.js';
export { type RedisOptions, type RedisServer, startRedis } from './redis.js';
export { type RedisCluster, startRedisCluster } from './redis-cluster.js';
export { type RedisSentinel, startRedisSentinel } from './redis-sentinel.js';
export { beginSlotMove, ownerOf, type SlotMove } from './resharding.js';
export {
  NGINX,
  OPENSSL,
  pathOf,
  PGBOUNCER,
  PGREP,
  POSTGRES,
  postgresProgram,
  PROMTOOL,
  REDIS,
  type SystemProgram,
} from './server-programs.js';
export type { Server } from './server.js';
export { waitUntil } from './wait-until.js';
