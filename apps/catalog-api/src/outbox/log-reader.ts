import { Injectable } from '@nestjs/common';
import { StampedeCache } from '#cache';
import { Invalidator } from './invalidator.js';
import { type Change, OutboxRepository, type Reading } from './outbox.repository.js';
import { LIVE_MS } from './outbox.sql.js';
import { RedisTrust, TRUST_MS } from './redis-trust.js';

/** An idle cursor is written no more often, since each version stays until a vacuum. */
const HEARTBEAT_MS = 1000;
/** Trust must end while its cursor is still live, or a writer would not wait for it. */
const OLDEST_HEARTBEAT_MS = LIVE_MS - 1.5 * TRUST_MS;

/**
 * How a pass ended.
 * - `everywhere`: no pod can serve what was replaced before it began.
 * - `here`: this cache has had the changes, and another one may be in use.
 * - `again`: the cursor had to be written first, and the next pass can tell.
 * - `nowhere`: Redis is out of reach, or another pod is emptying it.
 */
export type Reach = 'everywhere' | 'here' | 'again' | 'nowhere';

/** Takes this pod's cache from its cursor to the end of the log. */
@Injectable()
export class LogReader {
  /** The last reading's. */
  position: Pick<Reading, 'life' | 'snapshot'> | undefined;
  /** The token of the cursor that this pod has started, and whose cache it must empty. */
  private enrolled: string | undefined;

  constructor(
    private readonly outbox: OutboxRepository,
    private readonly invalidator: Invalidator,
    private readonly cache: StampedeCache,
    private readonly trust: RedisTrust,
  ) {}

  /** Rejects if Postgres or Redis fails. `announced` is applied whatever the log holds. */
  async pass(announced: readonly Change[]): Promise<Reach> {
    const moment = performance.now();
    // The cache resends what Redis has missed. Reading those rows again would only repeat them.
    const cache = this.cache.isBehind ? undefined : this.cache.identity;
    const reading = await this.outbox.read(cache, this.position?.snapshot).catch(async (error) => {
      this.position = undefined;
      await this.invalidator.apply([], announced);
      throw error;
    });
    const { life, snapshot, cursor, changes, hasOtherCaches } = (this.position = reading);

    // 1. Even with no cursor to move, this pod's own copies must follow the changes.
    await this.invalidator.apply(changes, announced);
    if (cache === undefined) return 'nowhere';

    // 2. Nothing is known of a cache without a cursor. One pod starts the cursor, then empties it.
    if (!cursor?.delivered) {
      if (!cursor || cursor.token !== this.enrolled) {
        this.enrolled = await this.outbox.enrol(cache);
        return this.enrolled ? 'again' : 'nowhere';
      }
      await this.invalidator.rerank();
      await this.invalidator.distrustRecords();
    }

    // 3. The changes may have gone to another Redis if the connection has been lost meanwhile.
    if (this.cache.identity !== cache) return 'again';
    const isLive = cursor.ageMs < OLDEST_HEARTBEAT_MS;
    if (isLive) this.trust.extend({ cache, life, moment });
    if (changes.length > 0 || !cursor.delivered || cursor.ageMs >= HEARTBEAT_MS) {
      await this.outbox.advance(cursor, snapshot);
    }
    if (!isLive) return 'again';
    return hasOtherCaches || cursor.isNew ? 'here' : 'everywhere';
  }
}
