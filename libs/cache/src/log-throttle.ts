import { LRUCache } from 'lru-cache';

/** Runs `write`, unless it has just run for this `kind`. With `untilItStops`, each repeat counts. */
export type LogThrottle = (
  write: () => void,
  options?: { kind?: string; untilItStops?: boolean },
) => void;

/** Keeps a repeating condition from flooding the log: each kind is quiet for `quietMs` after a line. */
export function logThrottle(quietMs: number = 10_000): LogThrottle {
  const recent = new LRUCache<string, true>({ max: 1000, ttl: quietMs });
  return (write, { kind = '', untilItStops = false } = {}) => {
    if (recent.has(kind, { updateAgeOnHas: untilItStops })) return;
    recent.set(kind, true);
    write();
  };
}
