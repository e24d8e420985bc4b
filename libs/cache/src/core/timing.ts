/** The intervals, in milliseconds, that the guarantees are stated in. */

/** A lock that is not renewed for this long is free, so a dead holder delays the fleet no longer. */
export const LOCK_LIFE = 3000;
export const LOCK_RENEWAL = 1000;
/** A lock's holder checks this often that it still reaches its source. */
export const HOLDER_CHECK = 100;

/** Waiters are woken by broadcast. This poll is the backstop for one that is lost. */
export const WAITER_POLL = 250;
/** Those whose own process is loading, or queues to, ask less often. */
export const LOADER_POLL = 1000;

/**
 * A near copy is served unchecked for this long after the read that confirmed it was sent. One in
 * use is rechecked in the background half way through, so its readers never wait.
 */
export const NEVER_STALE_TRUST = 500;
export const MAY_BE_STALE_TRUST = 1000;

export const WARMER_TICK = 250;

/** A hot entry's shard copy dies this long after the read that filled it. */
export const SHARD_COPY_LIFE = 750;

/** Failures count as "in a row" while less than this passes between a cool-down and the next. */
export const FAILURE_MEMORY = 10_000;

/** How long nobody loads a key whose last `failures` loads all failed. */
export function coolDownAfter(failures: number): number {
  return Math.min(250 * 2 ** (failures - 1), 3000);
}

/** Fresh times vary by this share either way, so keys built together do not expire together. */
export const JITTER = 0.1;

/** Node fires a longer timer at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;
