import { range } from 'd3-array';
import { Registry } from 'prom-client';
import { createCache, defineCache, registerMetrics, type StampedeCache } from '#cache';
import { startRedis } from '#local-stack';
import type { Bench, Row, Turn } from '../bench.js';
import { type Measurement, medianOf, ratio } from '../findings.js';
import { timed, timeEach } from '../one-at-a-time.js';
import { millisecondsOf } from '../timing.js';

const BATCH = 1000;
const [FEW, MANY] = [100, 100_000];
/**
 * One call is too short to time, so a run of them is. Only the first finds live entries, but a
 * visit to each of those would take about as long as all the rest, or longer.
 */
const CALLS_IN_A_RUN = 1000;
const TAG = 'all';

const record = defineCache<number, number>({
  name: 'record',
  key: (id) => [id],
  tags: () => [TAG],
  fresh: '10m',
  staleUntil: '1h',
});

const INVALIDATIONS: Record<string, (cache: StampedeCache) => Promise<void>> = {
  invalidateTag: (cache) => cache.invalidateTag(TAG),
  invalidateAll: (cache) => cache.invalidateAll(record),
};

export const CALL_ROWS: Record<string, Row> = {
  'invalidate-all': {
    title: '`invalidateTag` and `invalidateAll`, with 100 and with 100,000 entries',
    scale: 0,
    measure: (bench) => withCache((few) => withCache((many) => invalidations(bench, few, many))),
  },
  calls: {
    title: 'every call that has no other row, one at a time',
    scale: 0,
    measure: (bench) => withCache((cache, redis) => calls(bench, cache, redis)),
  },
};

/** Each cache has a Redis of its own, so that one's entries cannot slow another down. */
async function withCache(
  work: (cache: StampedeCache, redisUrl: string) => Promise<Measurement>,
): Promise<Measurement> {
  const redis = await startRedis();
  const cache = createCache({ redis: redis.url });
  try {
    registerMetrics(cache, { registry: new Registry() });
    await cache.open();
    return await work(cache, redis.url);
  } finally {
    await cache.close();
    await redis.stop();
  }
}

async function fill(cache: StampedeCache, entries: number): Promise<void> {
  for (const first of range(0, entries, BATCH)) {
    const ids = range(first, Math.min(entries, first + BATCH));
    await cache.getOrLoadMany(record, ids, (missing) => missing);
  }
}

async function invalidations(
  bench: Bench,
  few: StampedeCache,
  many: StampedeCache,
): Promise<Measurement> {
  const turn =
    (cache: StampedeCache, entries: number): Turn =>
    async () => {
      const isLive = async (): Promise<boolean> => (await cache.get(record, 0)) !== undefined;
      const sample: Record<string, number> = {};
      for (const [name, invalidate] of Object.entries(INVALIDATIONS)) {
        await fill(cache, entries);
        if (!(await isLive())) throw new Error(`There was nothing for ${name} to invalidate`);
        const ms = await millisecondsOf(async () => {
          for (let left = CALLS_IN_A_RUN; left > 0; left--) await invalidate(cache);
        });
        if (await isLive()) throw new Error(`${name} left an entry`);
        sample[`${name}, ms`] = ms / CALLS_IN_A_RUN;
      }
      return sample;
    };
  const series = await bench.alternate({ few: turn(few, FEW), many: turn(many, MANY) });
  const ratios = Object.keys(INVALIDATIONS).flatMap((name) => [
    { label: `\`${name}\` of 100,000, ms`, value: medianOf(series.many!, `${name}, ms`) },
    {
      ...ratio(series, `${name}, ms`, ['many', 'few'], { atMost: 1.25 }),
      label: 'That ÷ the time for 100',
    },
  ]);
  return { series, ratios };
}

function calls(bench: Bench, cache: StampedeCache, redis: string): Promise<Measurement> {
  const ids = range(BATCH);
  const onOne = (work: () => Promise<unknown>): Turn =>
    timed(work, () => cache.refresh(record, 0, () => 0));
  // An expired entry would be served as it is, and rebuilt while the clock runs.
  const onAll = (work: () => Promise<unknown>): Turn =>
    timed(work, () => cache.invalidateAll(record).then(() => fill(cache, BATCH)));
  return timeEach(bench, {
    '`peek`': onOne(async () => cache.peek(record, 0)),
    '`get`, near hit': onOne(() => cache.get(record, 0)),
    '`get` of an absent key': timed(() => cache.get(record, -1)),
    '`set`': onOne(() => cache.set(record, 0, 0)),
    '`refresh`': onOne(() => cache.refresh(record, 0, () => 0)),
    '`transaction` with one `invalidate`': onOne(() =>
      cache.transaction(() => cache.invalidate(record, 0)),
    ),
    '`expire`': onOne(() => cache.expire(record, 0)),
    '`expireMany` of 1,000': onAll(() => cache.expireMany(record, ids)),
    '`expireAll`': onOne(() => cache.expireAll(record)),
    '`invalidateMany` of 1,000': onAll(() => cache.invalidateMany(record, ids)),
    '`open` and `close`': timed(async () => {
      const another = createCache({ redis });
      await another.open();
      await another.close();
    }),
  });
}
