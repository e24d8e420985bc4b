import type { Scenario } from './fleet.js';
import { OUTAGES } from './outages.js';
import { coldStart, flushAll, longTail, slowAggregates } from './scenarios/cold-cache.js';
import { deliveries } from './scenarios/deliveries.js';
import { coldKeys, missingIds } from './scenarios/floods.js';
import { homePageFlushed } from './scenarios/home-page.js';
import { holderIs } from './scenarios/lock-holder.js';
import { bothFail, postgresFails } from './scenarios/postgres-down.js';
import { rankingsWithoutRedis } from './scenarios/ranking-turns.js';
import { redisAbsentAtBoot, redisFails } from './scenarios/redis-down.js';
import { rollingRestart } from './scenarios/rolling-restart.js';
import { wrongClocks } from './scenarios/wrong-clock.js';

/** In an order that lets most of them keep the pods of the one before. */
export const SCENARIOS: Readonly<Record<string, Scenario>> = {
  'rankings-without-redis': rankingsWithoutRedis,
  'redis-absent': redisAbsentAtBoot,
  'redis-killed': redisFails(OUTAGES['redis-killed']),
  'redis-frozen': redisFails(OUTAGES['redis-frozen']),
  'redis-full': redisFails(OUTAGES['redis-full']),
  'redis-read-only': redisFails(OUTAGES['redis-read-only']),
  'both-down': bothFail,
  'postgres-killed': postgresFails(OUTAGES['postgres-killed'], 'pods'),
  'postgres-frozen': postgresFails(OUTAGES['postgres-frozen'], 'pods'),
  'postgres-failing': postgresFails(OUTAGES['postgres-failing'], 'postgres'),
  'wrong-clock': wrongClocks,
  'cold-start': coldStart,
  flushall: flushAll,
  'home-flushall': homePageFlushed,
  deliveries,
  'holder-paused': holderIs('paused'),
  'holder-killed': holderIs('killed'),
  'long-tail': longTail,
  'slow-aggregates': slowAggregates,
  'flood-cold-keys': coldKeys,
  'flood-missing-ids': missingIds,
  'rolling-restart': rollingRestart,
};
