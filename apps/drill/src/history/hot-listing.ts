import { setTimeout as sleep } from 'node:timers/promises';
import { max, range } from 'd3-array';
import type { Pod } from '../harness/pod.js';
import { Roster } from '../harness/roster.js';
import { Stack } from '../harness/stack.js';
import { summarise } from '../harness/traffic-summary.js';
import { sendTraffic, type Traffic } from '../harness/traffic.js';
import { describeFailures, type Findings, PODS, withAudit } from './part.js';
import { Shop } from './shop.js';

const ID = 'hot';
const WRITE_RATE = 200;
const READS_PER_WRITE = 10;
/** Unmeasured, at a quarter of the rates, so that the pods' code is compiled. */
const WARM_UP_SECONDS = 4;
/** A write's row in the outbox may be delivered by another pod before its own announces it. */
const MOST_LOADS_PER_WRITE = 2;

const COUNT_LOADS = `
  SELECT coalesce(sum(calls), 0)::int AS loads FROM pg_stat_statements
  WHERE query LIKE 'SELECT % FROM listings WHERE id = $1'`;

/** One listing is written and read at fixed rates, through all the pods in turn. */
export function runHotListing({ seconds }: { seconds: number }): Promise<Findings> {
  const postgres = { shared_preload_libraries: 'pg_stat_statements' };
  return Stack.use({ scale: 0, postgres }, async (stack) => {
    await stack.sql.query('CREATE EXTENSION pg_stat_statements');
    const pods = await Promise.all(range(PODS).map(() => stack.startPod()));
    const shop = new Shop(stack);
    await shop.open(pods[0]!, [ID]);
    await play(shop, pods, WRITE_RATE / 4, WARM_UP_SECONDS);

    await stack.sql.query('SELECT pg_stat_statements_reset()');
    const [traffic, writes] = await play(shop, pods, WRITE_RATE, seconds);
    const { rows } = await stack.sql.query<{ loads: number }>(COUNT_LOADS);
    return withAudit(new Roster(stack, pods), judge(traffic, writes, rows[0]!.loads));
  });
}

/** Each write gives its latency, counted like a read's from when it was due. */
type Writes = PromiseSettledResult<number>[];

function play(
  shop: Shop,
  pods: readonly Pod[],
  writeRate: number,
  seconds: number,
): Promise<[Traffic, Writes]> {
  const start = performance.now();
  const writes = range(writeRate * seconds).map(async (index) => {
    const dueMs = (index * 1000) / writeRate;
    await sleep(dueMs);
    await shop.write(pods[index % pods.length]!, ID, { priceCents: index + 1 });
    return performance.now() - start - dueMs;
  });
  const reads = sendTraffic({
    urls: pods.map(({ url }) => url),
    rate: writeRate * READS_PER_WRITE,
    durationMs: seconds * 1000,
    path: () => `/listings/${ID}`,
  });
  return Promise.all([reads, Promise.allSettled(writes)]);
}

function judge({ samples }: Traffic, writes: Writes, loads: number): Findings {
  const { p50Ms, p99Ms, maxMs } = summarise(samples);
  const failedReads = samples.flatMap(({ status, error }) =>
    status === 200 ? [] : (error ?? status),
  );
  const failedWrites = writes.flatMap((write) =>
    write.status === 'rejected' ? [write.reason as unknown] : [],
  );
  const slowestWrite = max(writes, (write) =>
    write.status === 'fulfilled' ? write.value : undefined,
  );
  const isInProportion = loads > 0 && loads <= MOST_LOADS_PER_WRITE * writes.length;
  return {
    figures: {
      Reads: samples.length,
      Writes: writes.length,
      'Failed reads': failedReads.length,
      'Failed writes': failedWrites.length,
      'Loads in Postgres': loads,
      'Read p50 ms': p50Ms.toFixed(1),
      'Read p99 ms': p99Ms.toFixed(1),
      'Slowest read ms': maxMs.toFixed(1),
      'Slowest write ms': slowestWrite?.toFixed(1) ?? 'none',
    },
    breaches: [
      ...describeFailures('reads', failedReads),
      ...describeFailures('writes', failedWrites),
      ...(isInProportion ? [] : [`Postgres saw ${loads} loads for ${writes.length} writes`]),
    ],
  };
}
