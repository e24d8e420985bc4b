import { LRUCache } from 'lru-cache';
import type { Clock } from './clock.js';
import type { AnyDefinition } from './definition.js';
import type { Format } from './entry.js';
import { CacheUnavailableError, type UnavailableReason } from './errors.js';
import type { CacheEvent, Trace } from './events.js';
import { joinSegments, typesOf, type Audience } from './key.js';
import type { Limiter, Share } from './limiter.js';
import { NearCache, type Moment } from './near-cache.js';
import type { Policy } from './policy.js';
import { judge } from './stamps.js';
import type { EntryKey, Keyspace, Stamps, Store, StoredContent, Turn } from './store.js';
import { FAILURE_MEMORY } from './timing.js';

/** What a definition is given by its cache. See `CacheSettings` for the last five. */
export interface Dependencies {
  readonly store: Store;
  readonly limiter: Limiter;
  readonly fleetCap: { queue(space: Keyspace): Turn };
  readonly hotKeys: { record(id: string): void; isHot(id: string): boolean };
  readonly writes: { readonly isInWrite: boolean; isBeingWritten(key: EntryKey): boolean };
  readonly format: Format;
  readonly emit: (event: CacheEvent) => void;
  readonly trace: Trace;
  /** Whether the present read is to share nothing with any other. */
  readonly isBypassed: () => boolean;
  readonly clock: Clock;
  readonly random: () => number;
  readonly isCallersFault: (error: unknown) => boolean;
  readonly storeTrustLeft: () => number;
  readonly reachesSource: () => boolean;
}

/** A load that failed in this process. Callers get its error while the key cools down. */
export interface Failure {
  readonly error: unknown;
  readonly inARow: number;
  readonly coolsUntil: number;
  /** The warmer leaves a load alone for as long as it ran, since nobody is waiting for the next. */
  readonly restsUntil: number;
  readonly loadId: string;
  readonly beganTick: number;
}

/** One definition's state in one process, which its reads, flights and loads share. */
export class Runtime implements Keyspace {
  readonly name: string;
  readonly warmIds: ReadonlySet<string>;
  readonly near: NearCache;
  readonly share: Share;
  readonly failures: LRUCache<string, Failure> = new LRUCache({ max: 10_000 });
  isClosed: boolean = false;

  constructor(
    readonly definition: AnyDefinition,
    readonly prefix: string,
    readonly policy: Policy,
    readonly deps: Dependencies,
  ) {
    this.name = definition.name;
    this.warmIds = new Set(policy.warm.map((args) => this.idOf(args)));
    this.near = new NearCache(policy, this.warmIds, deps.clock);
    this.share = deps.limiter.addShare(policy);
  }

  idOf(args: unknown): string {
    if (this.definition.key) return joinSegments(this.definition.key(args as never));
    if (args === undefined || args === null) return '';
    throw new TypeError(
      'This definition has no key, so all arguments would share one value. Add a key, as in key: ({ id }) => [id].',
    );
  }

  keyOf(id: string, args: unknown, audience?: Audience): EntryKey {
    const named = this.definition.tags?.(args as never, audience);
    const tags = named ? [...new Set(named.map((tag) => joinSegments([tag])))].sort() : [];
    return { space: this, id, tags, types: this.typesOf(args) };
  }

  typesOf(args: unknown): string {
    return typesOf(this.definition.key?.(args as never) ?? []);
  }

  /** False, and reported, for a value that would hold up the store. */
  fits({ json }: StoredContent): boolean {
    const [size, most] = [Buffer.byteLength(json), this.policy.maxValueBytes];
    if (size <= most) return true;
    const reason = `The value is ${size} bytes as JSON, and maxValueBytes allows ${most}. Cache it in parts, or raise that option.`;
    this.deps.emit({ type: 'uncached', cache: this.name, reason });
    return false;
  }

  /** The key's last failure here, unless it is long past or an invalidation may have cured it. */
  failureOf(key: EntryKey, stamps?: Stamps): Failure | undefined {
    const failure = this.failures.get(key.id);
    const isPast =
      !failure ||
      this.deps.clock.now() > Math.max(failure.coolsUntil + FAILURE_MEMORY, failure.restsUntil) ||
      this.near.changesSince(key, failure.beganTick)('invalidated') ||
      (stamps && judge(failure.loadId, stamps) === 'invalidated');
    return isPast ? undefined : failure;
  }

  /** @param trustLeft of whatever is about to be asked: by default, the store */
  now(trustLeft: number = this.policy.servesStale ? Infinity : this.deps.storeTrustLeft()): Moment {
    const at = this.deps.clock.now();
    return { at, tick: this.near.tick(), trustLimit: at + trustLeft };
  }

  unavailable(reason: UnavailableReason): Error {
    return new CacheUnavailableError(this.name, reason);
  }

  readonly reportStoreFailure = (error: unknown): undefined => {
    this.deps.emit({ type: 'store-failed', cache: this.name, error });
  };
}
