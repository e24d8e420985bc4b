export const TRIGGERS = ['miss', 'stale', 'early', 'warmer', 'refresh'] as const;
/** Why a load began. `early` is XFetch; `refresh` is a call of `cache.refresh`. */
export type Trigger = (typeof TRIGGERS)[number];

export const OUTCOMES = ['stored', 'fenced', 'unshared', 'refused', 'failed'] as const;
/**
 * How a load ended. `fenced`: an invalidation or another lock holder overtook it. `unshared`: it
 * answered its callers, and Redis could not take it or was not to. `refused`: the loader threw an error that is the caller's fault.
 */
export type Outcome = (typeof OUTCOMES)[number];

export const RESULTS = ['near', 'redis', 'stale', 'miss', 'error'] as const;
/** How a read was answered. `miss` is any read that waited for a load, whoever ran it. */
export type Result = (typeof RESULTS)[number];

/** What metrics and logs listen to. Reads are too many for events: see `Reader.reads`. */
export type CacheEvent = { readonly cache: string } & (
  | { readonly type: 'registered' }
  | { readonly type: 'lock-held' }
  | { readonly type: 'shed' }
  | { readonly type: 'unreadable-entry' }
  | {
      readonly type: 'uncached';
      /** The route or method, if it was one. */
      readonly call?: string;
      /** What is wrong, and how to fix it. */
      readonly reason: string;
    }
  | { readonly type: 'store-failed'; readonly error: unknown }
  | {
      readonly type: 'rebuilt';
      readonly trigger: Trigger;
      readonly outcome: Outcome;
      readonly durationMs: number;
      readonly error?: unknown;
    }
);

/** Runs work that takes time, for so many keys. `cache` is a definition's name, if there is one. */
export type Trace = <Value>(
  operation: 'load' | 'wait' | 'invalidate' | 'expire' | 'set',
  cache: string | undefined,
  keys: number | undefined,
  work: () => Promise<Value>,
) => Promise<Value>;
