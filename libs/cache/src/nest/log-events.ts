import { Logger } from '@nestjs/common';
import { logThrottle } from '../log-throttle.js';
import type { StampedeCache } from '../stampede-cache.js';
import type { CacheEvent } from '../core/events.js';

/** An outage fails every key at once, so each kind of trouble is logged at most this often. */
const QUIET_MS = 5000;

export const logger: Logger = new Logger('StampedeCache');

export function logEvents(cache: StampedeCache): void {
  const throttled = logThrottle(QUIET_MS);
  cache.onEvent((event) => {
    const trouble = troubleIn(event);
    if (trouble === undefined) return;
    const error = 'error' in event ? event.error : undefined;
    const detail = 'reason' in event ? event.reason : error instanceof Error && error.message;
    const line = detail ? `${trouble}: ${detail}` : trouble;
    // Each cause of an outage of Redis is logged once, however long it goes on failing calls.
    const isOutage = event.type === 'store-failed';
    const kind = isOutage ? line.replaceAll(/\d+/g, '') : trouble;
    const write = (): void => {
      // Nobody else sees the error of a load in the background.
      const stack = event.type === 'rebuilt' && error instanceof Error && error.stack;
      logger.warn(stack ? `${trouble}: ${stack}` : line);
    };
    throttled(write, { kind, untilItStops: isOutage });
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
    case 'uncached':
      return `${event.call ?? `A value of "${event.cache}"`} is not cached`;
    case 'store-failed':
      return 'Working without Redis';
    default:
      return undefined;
  }
}
