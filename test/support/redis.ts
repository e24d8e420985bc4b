import { Redis } from 'ioredis';
import type { Servers } from './servers.js';

/** A client of the servers' Redis, as an operator would have. It closes before the servers do. */
export function connectRedis({ redis, dependants }: Servers) {
  const client = new Redis(redis.url).on('error', () => undefined);
  dependants.add(async () => client.disconnect());
  return client;
}
