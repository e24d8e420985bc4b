import { Logger } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { StampedeCache } from '../stampede-cache.js';
import type { CacheEvent } from '../core/events.js';

/** An outage fails every key at once, so each kind of trouble is logged at most this often. */
const QUIET_MS = 5000;

export function logEvents(cache: StampedeCache): void {
  const logger = new Logger('StampedeCache');
  const recent = new LRUCache<string, true>({ max: 1000, ttl: QUIET_MS });
  cache.onEvent((event) => {
    const trouble = troubleIn(event);
    // An outage of Redis is logged once, however long it goes on failing calls.
    const updateAgeOnHas = event.type === 'store-failed';
    if (trouble === undefined || recent.has(trouble, { updateAgeOnHas })) return;
    recent.set(trouble, true);
    const error = 'error' in event ? event.error : undefined;
    logger.warn(error instanceof Error ? `${trouble}: ${error.message}` : trouble);
  });
}

function troubleIn(event: CacheEvent): string | undefined {
  switch (event.type) {
    case 'rebuilt':
      return event.outcome === 'failed' ? `Loading "${event.cache}" failed` : undefined;
    case 'shed':
      return `Loads of "${event.cache}" are being shed: its queue is full`;
    case 'unreadable-entry':
      return `An entry of "${event.cache}" cannot be read, and is being rebuilt`;
    case 'store-failed':
      return 'Working without Redis';
    default:
      return undefined;
  }
}
