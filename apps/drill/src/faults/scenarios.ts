import type { Scenario } from './fleet.js';
import { OUTAGES } from './outages.js';
import { coldStart, longTail } from './scenarios/cold-cache.js';
import { deliveries } from './scenarios/deliveries.js';
import { coldKeys } from './scenarios/floods.js';
import { homePageFlushed } from './scenarios/home-page.js';
import { holderKilled } from './scenarios/lock-holder.js';
import { bothFail, postgresFails } from './scenarios/postgres-down.js';
import { rankingsWithoutRedis } from './scenarios/ranking-turns.js';
import { redisFails } from './scenarios/redis-down.js';
import { rollingRestart } from './scenarios/rolling-restart.js';
import { wrongClocks } from './scenarios/wrong-clock.js';

/** In an order that lets most of them keep the pods of the one before. */
export const SCENARIOS: Readonly<Record<string, Scenario>> = {
  'rankings-without-redis': rankingsWithoutRedis,
  'redis-killed': redisFails(OUTAGES['redis-killed']),
  'redis-frozen': redisFails(OUTAGES['redis-frozen']),
  'both-down': bothFail,
  'postgres-frozen': postgresFails(OUTAGES['postgres-frozen'], 'pods'),
  'postgres-failing': postgresFails(OUTAGES['postgres-failing'], 'postgres'),
  'wrong-clock': wrongClocks,
  'cold-start': coldStart,
  'home-flushall': homePageFlushed,
  deliveries,
  'holder-killed': holderKilled,
  'long-tail': longTail,
  'flood-cold-keys': coldKeys,
  'rolling-restart': rollingRestart,
};
