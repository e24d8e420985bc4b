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

export interface Fault {
  readonly story: string;
  /** The labels of the one or two figures that decide it. */
  readonly shows: readonly [string, string?];
  readonly play: Scenario;
}

/** In an order that lets most of them keep the pods of the one before. */
export const SCENARIOS: Readonly<Record<string, Fault>> = {
  'rankings-without-redis': {
    story: 'Without Redis, every pod wants all three rankings',
    shows: ['Redis lost: most aggregates at once'],
    play: rankingsWithoutRedis,
  },
  'redis-killed': {
    story: 'Redis is killed',
    shows: ['Failed reads', 'Slowest read, ms'],
    play: redisFails(OUTAGES['redis-killed']),
  },
  'redis-frozen': {
    story: 'Redis hangs',
    shows: ['Failed reads', 'Slowest read, ms'],
    play: redisFails(OUTAGES['redis-frozen']),
  },
  'both-down': {
    story: 'Redis and Postgres are killed',
    shows: ['Failed trending reads', 'Recovery, ms'],
    play: bothFail,
  },
  'postgres-frozen': {
    story: 'Postgres hangs until the rankings run out',
    shows: ['Slowest 503, ms', 'Recovery, ms'],
    play: postgresFails(OUTAGES['postgres-frozen'], 'pods'),
  },
  'postgres-failing': {
    story: 'Every query fails',
    shows: ['Most loads of a ranking in 5 s', 'Recovery, ms'],
    play: postgresFails(OUTAGES['postgres-failing'], 'postgres'),
  },
  'wrong-clock': {
    story: 'Two clocks are ten minutes off',
    shows: ['Early rebuilds'],
    play: wrongClocks,
  },
  'cold-start': {
    story: 'All pods start on an empty Redis',
    shows: ['Failed reads', 'Loads of the 3 trending keys'],
    play: coldStart,
  },
  'home-flushall': {
    story: '`FLUSHALL`, with all traffic on `/home`',
    shows: ['Failed reads', 'p99 from the flush on, ms'],
    play: homePageFlushed,
  },
  deliveries: {
    story: 'Listings change 25 times a second',
    shows: ['Mean invalidations for one API write'],
    play: deliveries,
  },
  'holder-killed': {
    story: "A lock's holder dies in mid-load",
    shows: ['Failed waiters', 'Takeover, ms'],
    play: holderKilled,
  },
  'long-tail': {
    story: 'Every pod is crawled for 1,800 rankings, cold and through `FLUSHALL`',
    shows: ['Failed reads', 'Most aggregates of one window'],
    play: longTail,
  },
  'flood-cold-keys': {
    story: 'One pod is asked for 2,000 uncached prices at once',
    shows: ['Slowest 503, ms', 'Home-page p99, ms'],
    play: coldKeys,
  },
  'rolling-restart': {
    story: 'Three pods behind nginx restart in turn',
    shows: ['Failed reads', 'Failed writes'],
    play: rollingRestart,
  },
};
