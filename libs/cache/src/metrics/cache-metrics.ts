import type { Registry } from 'prom-client';
import type { StampedeCache } from '../stampede-cache.js';
import { OUTCOMES, RESULTS, TRIGGERS } from '../core/events.js';
import type { Flight } from '../core/flight.js';
import type { Reader } from '../core/reader.js';
import { loadPromClient } from './prom-client.cjs';

export interface MetricsOptions {
  /** A prom-client `Registry`. Its type is not named, since that package is optional. */
  readonly registry: { registerMetric(metric: never): void };
  /** Goes before each name: `shop_` gives `shop_cache_requests_total`. */
  readonly prefix?: string;
}

interface Description {
  readonly name: string;
  readonly help: string;
  readonly labelNames: string[];
  readonly registers: Registry[];
}

const HOT_RANKS = [1, 2, 3];

/** Adds the cache's metrics to a registry. Labels hold definitions' names, never keys. */
export function registerMetrics(cache: StampedeCache, options: MetricsOptions): void {
  const { Counter, Gauge, Histogram } = loadPromClient();
  const metric = (name: string, help: string, ...labelNames: string[]): Description => ({
    name: `${options.prefix ?? ''}cache_${name}`,
    help,
    labelNames,
    registers: [options.registry as Registry],
  });
  const gauge = (
    name: string,
    help: string,
    read: (reader: Reader) => number | undefined,
  ): unknown =>
    new Gauge({
      ...metric(name, help, 'cache'),
      collect(): void {
        this.reset();
        for (const reader of cache.definitions.readers) {
          const value = read(reader);
          if (value !== undefined) this.set({ cache: reader.name }, value);
        }
      },
    });

  new Counter({
    ...metric('requests_total', 'Reads, by how they were answered.', 'cache', 'result'),
    collect(): void {
      this.reset();
      for (const { name, reads } of cache.definitions.readers) {
        for (const result of RESULTS) this.inc({ cache: name, result }, reads[result]);
      }
    },
  });
  new Gauge({
    ...metric('redis_circuit_open', '1 while Redis is out of reach and this pod works alone.'),
    collect(): void {
      this.set(Number(!cache.isConnected));
    },
  });
  new Gauge({
    ...metric(
      'hot_key_reads_per_second',
      'Reads of the hottest keys in this pod.',
      'cache',
      'rank',
    ),
    collect(): void {
      for (const { name, hotKeys } of cache.admin().map((each) => each.report())) {
        for (const rank of HOT_RANKS) {
          this.set({ cache: name, rank }, hotKeys[rank - 1]?.readsPerSecond ?? 0);
        }
      }
    },
  });
  gauge('loads_running', 'Loaders running now.', ({ flights }) =>
    countDistinct(flights, ({ load }) => load?.call?.isRunning && load.call),
  );
  gauge('loads_queued', 'Loads waiting for a place under the cap.', ({ flights }) =>
    countDistinct(flights, ({ admitted, load }) => !load?.call?.isRunning && admitted?.permit),
  );
  gauge('near_bytes', 'Estimated memory of the near copies.', ({ near }) => near.bytes);
  gauge('warm_age_seconds', 'Age of the oldest warmed entry that this pod holds.', oldestWarmAge);
  gauge('stale_until_seconds', 'Age at which an entry is no longer served.', ({ policy }) =>
    policy.staleUntil === undefined ? undefined : policy.staleUntil / 1000,
  );

  const rebuilds = new Counter(
    metric('rebuilds_total', 'Loads that this pod ran.', 'cache', 'trigger', 'outcome'),
  );
  const duration = new Histogram({
    ...metric('rebuild_duration_seconds', 'Time in the loader.', 'cache'),
    buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
  });
  const counters = {
    'lock-held': new Counter(
      metric(
        'lock_not_acquired_total',
        "Times that another pod's load was found running.",
        'cache',
      ),
    ),
    uncached: new Counter(
      metric(
        'uncached_calls_total',
        'Calls that a mistake in the app kept out of the cache.',
        'cache',
      ),
    ),
    shed: new Counter(metric('loads_shed_total', 'Loads refused by a full queue.', 'cache')),
    'store-failed': new Counter(metric('redis_errors_total', 'Failed Redis calls.', 'cache')),
    'unreadable-entry': new Counter(
      metric('unreadable_entries_total', 'Entries in Redis that could not be decoded.', 'cache'),
    ),
  };

  const startAtZero = (name: string): void => {
    duration.zero({ cache: name });
    for (const counter of Object.values(counters)) counter.inc({ cache: name }, 0);
    for (const trigger of TRIGGERS) {
      for (const outcome of OUTCOMES) rebuilds.inc({ cache: name, trigger, outcome }, 0);
    }
  };
  for (const { name } of cache.definitions.readers) startAtZero(name);
  cache.onEvent((event) => {
    if (event.type === 'registered') return startAtZero(event.cache);
    if (event.type !== 'rebuilt') return counters[event.type].inc({ cache: event.cache });
    rebuilds.inc({ cache: event.cache, trigger: event.trigger, outcome: event.outcome });
    duration.observe({ cache: event.cache }, event.durationMs / 1000);
  });
}

function oldestWarmAge({ warmIds, near, deps }: Reader): number | undefined {
  const builtAt = [...warmIds].flatMap((id) => near.get(id)?.builtAt ?? []);
  return builtAt.length > 0 ? (deps.clock.now() - Math.min(...builtAt)) / 1000 : undefined;
}

/** The flights of a batch share one permit and one call. */
function countDistinct(flights: Reader['flights'], partOf: (flight: Flight) => unknown): number {
  return new Set([...flights.values()].map(partOf).filter(Boolean)).size;
}
