import { LRUCache } from 'lru-cache';
import type { Clock } from './clock.js';
import type { AnyDefinition } from './definition.js';
import { CacheUnavailableError, type UnavailableReason } from './errors.js';
import type { CacheEvent } from './events.js';
import { joinSegments } from './key.js';
import type { Limiter, Share } from './limiter.js';
import { NearCache, type Moment } from './near-cache.js';
import type { Policy } from './policy.js';
import type { Keyspace, Store } from './store.js';

/** What a definition is given by its cache. See `CacheSettings` for the last four. */
export interface Dependencies {
  readonly store: Store;
  readonly limiter: Limiter;
  readonly hotKeys: { record(id: string): void; isHot(id: string): boolean };
  readonly emit: (event: CacheEvent) => void;
  readonly clock: Clock;
  readonly random: () => number;
  readonly isCallersFault: (error: unknown) => boolean;
  readonly storeTrustLeft: () => number;
}

/** One definition's state in one process, which its reads, flights and loads share. */
export class Runtime implements Keyspace {
  readonly name: string;
  readonly warmIds: ReadonlySet<string>;
  readonly near: NearCache;
  readonly share: Share;
  /** By id: the loads that have failed in a row in this process. */
  readonly coolDowns: LRUCache<string, { failures: number; until: number; cause: unknown }> =
    new LRUCache({ max: 10_000 });
  /** Applied to whatever a loader returns, while it still has its classes. */
  beforeStore: ((loaded: unknown) => Promise<unknown>) | undefined;
  isClosed: boolean = false;

  constructor(
    readonly definition: AnyDefinition,
    readonly prefix: string,
    readonly policy: Policy,
    readonly deps: Dependencies,
  ) {
    this.name = definition.name;
    this.warmIds = new Set(definition.warm?.map((args) => this.idOf(args)));
    this.near = new NearCache(policy, this.warmIds, deps.clock);
    this.share = deps.limiter.addShare(policy);
  }

  idOf(args: unknown): string {
    return this.definition.key ? joinSegments(this.definition.key(args as never)) : '';
  }

  /** @param trustLeft of whatever is about to be asked: by default, the store */
  now(trustLeft: number = this.policy.servesStale ? Infinity : this.deps.storeTrustLeft()): Moment {
    const at = this.deps.clock.now();
    return { at, tick: this.near.tick(), trustLimit: at + trustLeft };
  }

  unavailable(reason: UnavailableReason, retryAfterMs?: number, cause?: unknown): Error {
    return new CacheUnavailableError(this.name, reason, retryAfterMs, cause);
  }

  readonly reportStoreFailure = (error: unknown): undefined => {
    this.deps.emit({ type: 'store-failed', cache: this.name, error });
  };
}
