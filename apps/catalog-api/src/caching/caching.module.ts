import { Module } from '@nestjs/common';
import ms from 'ms';
import { Registry } from 'prom-client';
import { type CacheModuleOptions, StampedeCacheModule } from '#cache';
import { DatabaseLife } from '../database/life.js';
import { OutboxModule } from '../outbox/outbox.module.js';
import { RedisTrust } from '../outbox/redis-trust.js';
import { Settings } from '../settings/settings.js';
import {
  categoryScoresCache,
  categoryTrendingCache,
  trendingCache,
} from '../trending/trending.caches.js';
import { Warmer } from './warmer.js';

/** Connections that loaders can never take, so that writes go on through a storm of misses. */
const KEPT_FOR_WRITES = 2;
/** Past this many waiting loads of one kind, a read gets its 503 at once. */
const MAX_QUEUED_LOADS = 1000;

function cacheOptions(
  settings: Settings,
  registry: Registry,
  trust: RedisTrust,
  life: DatabaseLife,
): CacheModuleOptions {
  return {
    redis: settings.redisUrl,
    namespace: settings.cacheNamespace,
    maxLoads: Math.max(1, settings.dbPoolMax - KEPT_FOR_WRITES),
    maxQueuedLoads: MAX_QUEUED_LOADS,
    definitions: [categoryScoresCache],
    policies: {
      [trendingCache.name]: settings.trending,
      [categoryTrendingCache.name]: settings.trending,
      [categoryScoresCache.name]: {
        fresh: `${Math.ceil(ms(settings.trending.fresh) / 2)}ms`,
        loadTimeout: settings.trending.loadTimeout,
      },
    },
    storeTrustLeft: (identity) => trust.left(identity),
    sourceStamp: () => life.current,
    warmTimer: false,
    metrics: { registry, prefix: 'catalog_' },
  };
}

@Module({
  imports: [
    StampedeCacheModule.forRootAsync({
      imports: [OutboxModule],
      inject: [Settings, Registry, RedisTrust, DatabaseLife],
      useFactory: cacheOptions,
    }),
  ],
  providers: [Warmer],
})
export class CachingModule {}
