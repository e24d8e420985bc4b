import 'reflect-metadata';
import { randomUUID } from 'node:crypto';
import {
  Module,
  StandardSchemaValidationPipe,
  type INestApplication,
  type ModuleMetadata,
  type PipeTransform,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import request from 'supertest';
import { startRedis, type RedisServer } from '#local-stack';
import { StampedeCache } from '../stampede-cache.js';
import { StampedeCacheModule, type CacheModuleOptions } from '../nest/cache.module.js';
import { createClient, type RedisClient } from '../redis/connection.js';
import { ManualClock } from './manual-clock.js';

export const ADAPTERS = {
  Fastify: () => new FastifyAdapter(),
  Express: () => new ExpressAdapter(),
};

export interface AppOptions extends ModuleMetadata {
  adapter?: keyof typeof ADAPTERS;
  cache?: Partial<CacheModuleOptions>;
  pipes?: PipeTransform[];
  configure?: (app: any) => unknown;
  settings?: object;
}

/** Starts Redis for the file. The apps of one test share a namespace, and are closed after it. */
export function useNestApps() {
  let server: RedisServer;
  let redis: RedisClient;
  let namespace: string;
  const apps: INestApplication[] = [];

  beforeAll(async () => {
    server = await startRedis();
    redis = createClient(server.url);
    await redis.connect();
  });
  beforeEach(() => void (namespace = `t${randomUUID().slice(0, 8)}`));
  afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));
  afterAll(async () => {
    redis.disconnect();
    await server.stop();
  });

  return {
    keys: () => redis.keys(`${namespace}:*`),
    redis: () => redis,
    server: () => server,
    namespace: () => namespace,
    async start({
      adapter = 'Fastify',
      cache,
      pipes,
      configure,
      settings: own,
      imports = [],
      ...rest
    }: AppOptions) {
      const clock = new ManualClock();
      const options = { redis: server.url, redisTimeoutMs: 10_000, namespace, clock, ...cache };
      @Module({ ...rest, imports: [StampedeCacheModule.forRoot(options), ...imports] })
      class AppModule {}

      const settings = {
        logger: false as const,
        abortOnError: false,
        forceCloseConnections: true,
        ...own,
      };
      const app = await NestFactory.create(AppModule, ADAPTERS[adapter](), settings);
      apps.push(app);
      app.useGlobalPipes(...(pipes ?? [new StandardSchemaValidationPipe()]));
      await configure?.(app);
      await app.listen(0, '127.0.0.1');
      const url = await app.getUrl();
      const made = app.get(StampedeCache);
      /** Why calls have run uncached. */
      const uncached: string[] = [];
      made.onEvent((event) => event.type === 'uncached' && uncached.push(event.reason));
      return { app, url, clock, cache: made, http: request(url), uncached };
    },
  };
}
