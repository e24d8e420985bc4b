import { Module } from '@nestjs/common';
import { Registry } from 'prom-client';
import { type CacheModuleOptions, StampedeCacheModule } from '#cache';
import { signatureCache } from '../audit/namespace-auditor.js';
import { DatabaseLife } from '../database/life.js';
import { DatabaseReach } from '../database/reach.js';
import { OutboxModule } from '../outbox/outbox.module.js';
import { RedisTrust } from '../outbox/redis-trust.js';
import { Settings } from '../settings/settings.js';
import { categoryTrendingCache, trendingCache } from '../trending/trending.caches.js';

/** Connections that loaders can never take, so that writes go on through a storm of misses. */
const KEPT_FOR_WRITES = 2;
/** Past this many waiting loads of one kind, a read gets its 503 at once. */
const MAX_QUEUED_LOADS = 1000;

function cacheOptions(
  settings: Settings,
  registry: Registry,
  trust: RedisTrust,
  life: DatabaseLife,
  reach: DatabaseReach,
): CacheModuleOptions {
  const { windows } = settings;
  // Each window's entries shorten it to their own.
  const fresh = `${Math.max(...windows.map(({ freshMs }) => freshMs))}ms` as const;
  const ofRankings = { ...settings.trending, fresh };
  return {
    redis: settings.redisUrl,
    namespace: settings.cacheNamespace,
    maxLoads: Math.max(1, settings.dbPoolMax - KEPT_FOR_WRITES),
    maxQueuedLoads: MAX_QUEUED_LOADS,
    definitions: [signatureCache],
    policies: {
      [trendingCache.name]: { ...ofRankings, warm: windows.map(({ name }) => ({ window: name })) },
      [categoryTrendingCache.name]: ofRankings,
    },
    storeTrustLeft: (identity) => trust.left(identity),
    reachesSource: () => reach.isReached,
    sourceStamp: () => life.current,
    warmTimer: false,
    metrics: { registry, prefix: 'catalog_' },
  };
}

@Module({
  imports: [
    StampedeCacheModule.forRootAsync({
      imports: [OutboxModule],
      inject: [Settings, Registry, RedisTrust, DatabaseLife, DatabaseReach],
      useFactory: cacheOptions,
    }),
  ],
})
export class CachingModule {}
