import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Pod } from '../harness/pod.js';
import { type Sample, sendTraffic } from '../harness/traffic.js';
import type { AggregateLog } from './aggregate-log.js';
import type { Aggregate } from './aggregates.js';
import { pathOf } from './fleets.js';
import {
  type DrillOptions,
  FRESH_MS,
  HOME_KEY,
  type Stage,
  STAGES,
  STALE_UNTIL_MS,
} from './stages.js';

export const EVENT_AT_MS = 1000;
const WARM_UP_MS = 1000;
/** Past the longest fresh time that jitter can draw. */
const EXPIRED_AGE_MS = FRESH_MS * 1.1;

/** What happens to the key. In the last, the drill does nothing and a short fresh time runs out. */
export type KeyEvent = 'DEL' | 'expiry' | 'natural expiries';

/** One stage under traffic through one event. Times count from the first request. */
export interface Episode {
  readonly stage: Stage;
  readonly event: KeyEvent;
  readonly samples: readonly Sample[];
  readonly aggregates: readonly Aggregate[];
}

export interface Scene {
  readonly options: DrillOptions;
  readonly pods: readonly Pod[];
  readonly redis: Redis;
  readonly log: AggregateLog;
}

/** Fills the cache with one request, then runs every pod's code hot. None of it is measured. */
export async function warmUp(stage: Stage, { options, pods, log }: Scene): Promise<void> {
  const traffic = { urls: pods.map(({ url }) => url), path: () => pathOf(stage) };
  await sendTraffic({ ...traffic, rate: 1, durationMs: 1 });
  await sendTraffic({ ...traffic, rate: options.rate, durationMs: WARM_UP_MS });
  await log.quiet();
}

/** Ends when every request is answered and Postgres is quiet, so that episodes do not overlap. */
export async function play(stage: Stage, event: KeyEvent, scene: Scene): Promise<Episode> {
  const { options, pods, redis, log } = scene;
  const [{ startedAt, samples }] = await Promise.all([
    sendTraffic({
      urls: pods.map(({ url }) => url),
      path: () => pathOf(stage),
      rate: options.rate,
      durationMs: options.duration * 1000,
    }),
    sleep(EVENT_AT_MS).then(() => cause(event, stage, redis)),
  ]);
  const aggregates = (await log.since(startedAt)).map((aggregate) => ({
    ...aggregate,
    start: aggregate.start - startedAt,
    end: aggregate.end - startedAt,
  }));
  return { stage, event, samples, aggregates };
}

/** In every stage an entry's TTL is its clock, so shortening the TTL skips the ten minutes. */
async function cause(event: KeyEvent, stage: Stage, redis: Redis): Promise<void> {
  if (event === 'natural expiries') return;
  const lifeLeft = STAGES[stage].servesStale ? STALE_UNTIL_MS - EXPIRED_AGE_MS : 1;
  const found = await (event === 'DEL' ? redis.del(HOME_KEY) : redis.pexpire(HOME_KEY, lifeLeft));
  if (!found) throw new Error(`${HOME_KEY} was not in Redis at the ${event} of stage ${stage}`);
}
