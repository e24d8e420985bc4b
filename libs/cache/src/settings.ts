import type { Clock } from './core/clock.js';
import type { AnyDefinition } from './core/definition.js';
import type { LoadLimits } from './core/limiter.js';
import type { PolicyOptions } from './core/policy.js';
import type { Tracer } from './tracing.js';

export interface CacheSettings extends LoadLimits {
  /** Starts every key. */
  readonly namespace: string;
  /**
   * `false` makes every read call its loader. Invalidations still go to Redis, if there is one, for
   * the processes that cache.
   */
  readonly enabled?: boolean;
  /** Definitions that no route names, so that they are checked and have metrics from the start. */
  readonly definitions?: readonly AnyDefinition[];
  /** Options that replace a definition's own, by its name: for those that come from settings. */
  readonly policies?: Readonly<Record<string, Partial<PolicyOptions>>>;
  /**
   * For an app that also delivers invalidations from a durable log: for how many more milliseconds
   * the Redis of this `identity` is known to have had them all. At zero, never-stale data is read from
   * its source.
   */
  readonly storeTrustLeft?: (identity: string | undefined) => number;
  /**
   * Whether this process can reach what its loaders read. While it cannot, it holds no lock or turn
   * that other processes would wait for, and loads only for its own callers.
   */
  readonly reachesSource?: () => boolean;
  /**
   * Errors that say nothing of the source, and so start no cool-down. Default: a 4xx `status`,
   * other than 408 and 429.
   */
  readonly isCallersFault?: (error: unknown) => boolean;
  /** An OpenTelemetry tracer, which gets a span for each load, wait and invalidation. */
  readonly tracer?: Tracer;
  readonly clock?: Clock;
  /** A number from 0 up to, but not including, 1. */
  readonly random?: () => number;
}

/** 408 and 429 say that the source is in trouble, whoever asks. */
export function hasClientErrorStatus(error: unknown): boolean {
  const status = (error as { status?: unknown } | null | undefined)?.status;
  return (
    typeof status === 'number' && status >= 400 && status < 500 && ![408, 429].includes(status)
  );
}
