import { LRUCache } from 'lru-cache';
import type { Clock } from './clock.js';
import type { Entry } from './entry.js';
import type { Policy } from './policy.js';
import { scopeNamesOf } from './scopes.js';
import type { ChangeKind, EntryKey } from './store.js';

/** When a request was sent. Its reply says nothing of callers and changes with a later `tick`. */
export interface Moment {
  readonly at: number;
  readonly tick: number;
  /** Until when the source of the reply is known to have had every invalidation. */
  readonly trustLimit: number;
}

export interface Copy extends Entry {
  readonly key: EntryKey;
}

/** Always `recheckAt <= trustedUntil <= expiresAt`. */
interface Kept extends Copy {
  freshUntil: number;
  recheckAt: number;
  trustedUntil: number;
  /** Until then no rebuild can be due, so it is enough to ask the store if the copy is current. */
  confirmableUntil: number;
  /** When the request that it rests on was sent, and up to when it has met the changes. */
  readonly askedTick: number;
  heardTick: number;
  bytes: number;
}

/**
 * - `serve`: the copy is trusted.
 * - `recheck`: serve it, and have the store confirm it in the background.
 * - `refresh`: serve it, and read the store in the background, since a rebuild may be due.
 * - `confirm`: serve it once the store has confirmed it.
 * - `miss`: read the store.
 */
export type Lookup =
  | { action: 'serve' | 'recheck' | 'refresh' | 'confirm'; copy: Copy; isStale: boolean }
  | { action: 'miss'; copy?: undefined; isStale?: undefined };

/** For an id, a tag or the whole definition: the tick of its latest change of each kind. */
type Changes = Partial<Record<ChangeKind, number>>;

const MISS: Lookup = { action: 'miss' };
/** XFetch starts a rebuild this many build times early once in half a billion draws. */
const LONGEST_LEAD = 20;

/** One definition's copies in this process, bounded in bytes. Nothing else sets a copy's times. */
export class NearCache {
  private readonly copies: LRUCache<string, Kept>;
  /** Warmed keys stay out of the LRU's reach. */
  private readonly pinned: Map<string, Kept> = new Map();
  /** A change is only noted. Each copy meets it when next used, so none has to be found. */
  private readonly changes: LRUCache<string, Changes> = new LRUCache<string, Changes>({
    max: 10_000,
    memoMethod: () => ({}),
    dispose: ({ invalidated = 0, expired = 0 }) =>
      (this.forgottenTick = Math.max(this.forgottenTick, invalidated, expired)),
  });
  private ticks: number = 0;
  private changedTick: number = 0;
  private forgottenTick: number = 0;

  constructor(
    private readonly policy: Policy,
    private readonly pinnedIds: ReadonlySet<string>,
    private readonly clock: Clock,
  ) {
    this.copies = new LRUCache({ maxSize: policy.nearBytes, sizeCalculation: (c) => c.bytes });
  }

  get bytes(): number {
    return [...this.pinned.values()].reduce((sum, c) => sum + c.bytes, this.copies.calculatedSize);
  }

  /** Orders callers, requests and changes, of which the clock may see several at one time. */
  tick(): number {
    return ++this.ticks;
  }

  /** Says how to answer a read. Only one reader at a time is told to check in the background. */
  lookup(id: string, withLoader: boolean): Lookup {
    const copy = this.current(id);
    if (copy === undefined) return MISS;
    const now = this.clock.now();
    const isStale = now >= copy.freshUntil;
    if (now < copy.recheckAt) return { action: 'serve', copy, isStale };
    const confirmable = now < copy.confirmableUntil;
    if (now >= copy.trustedUntil) return confirmable ? { action: 'confirm', copy, isStale } : MISS;
    if (!confirmable && !withLoader) return MISS;
    copy.recheckAt = copy.trustedUntil;
    return { action: confirmable ? 'recheck' : 'refresh', copy, isStale };
  }

  /** The copy, if it is alive. It may be served only on some proof that it is current. */
  get(id: string): Copy | undefined {
    const copy = this.current(id);
    return copy && this.clock.now() < copy.expiresAt ? copy : undefined;
  }

  /** The most recently used first. */
  values(): Iterable<Copy> {
    return this.copies.values();
  }

  isTrusted(id: string): boolean {
    return this.clock.now() < (this.current(id)?.trustedUntil ?? -Infinity);
  }

  /** Notes what was known of a key at that moment, unless it is older than what is known already. */
  set(key: EntryKey, entry: Entry | undefined, { at, tick, trustLimit }: Moment): void {
    const { near, nearTrust, servesStale } = this.policy;
    const old = this.peek(key.id);
    if (old && old.askedTick > tick && old.builtAt >= (entry?.builtAt ?? -Infinity)) return;
    // A strict read always asks the store, but a copy spares it fetching and parsing the value.
    if (!entry || (!near && (servesStale || !entry.content.found))) return this.drop(key.id);

    const { content, builtAt, freshUntil, expiresAt, buildMs, stamps, isShared } = entry;
    const trustedUntil = Math.min(at + nearTrust, expiresAt, trustLimit);
    const turnsStaleAt = freshUntil > at ? freshUntil : Infinity;
    const confirmable = content.found && isShared && !this.pinnedIds.has(key.id);
    this.put({
      key,
      content,
      builtAt,
      freshUntil,
      expiresAt,
      buildMs,
      stamps,
      isShared,
      recheckAt: Math.min(at + nearTrust / 2, turnsStaleAt, trustedUntil),
      trustedUntil,
      confirmableUntil: confirmable ? freshUntil - LONGEST_LEAD * buildMs : -Infinity,
      askedTick: tick,
      heardTick: tick,
      bytes: old?.content === content ? old.bytes : content.bytes + key.id.length,
    });
  }

  /** Makes the copy's next reader wait for a full read of the store. */
  requireRecheck({ key, content }: Copy): void {
    const copy = this.peek(key.id);
    if (copy?.content !== content) return;
    copy.recheckAt = copy.trustedUntil = copy.confirmableUntil = -Infinity;
  }

  /** @param scope a `scopeName` */
  onChange(kind: ChangeKind, scope: string): void {
    if (kind === 'released') return;
    this.changes.memo(scope)[kind] = this.changedTick = this.tick();
  }

  /** Tells which kinds of change this process has heard of for the key, after that tick. */
  changesSince(key: EntryKey, tick: number): (kind: ChangeKind) => boolean {
    const changes = scopeNamesOf(key).map((scope) => this.changes.peek(scope));
    return (kind) => changes.some((each) => (each?.[kind] ?? 0) > tick);
  }

  mayServeStale(entry: Entry): boolean {
    return this.policy.servesStale && entry.content.found;
  }

  /** The copy, after the changes that have come since its last use. */
  private current(id: string): Kept | undefined {
    const copy = this.copies.get(id) ?? this.pinned.get(id);
    if (copy === undefined || copy.heardTick >= this.changedTick) return copy;
    const since = this.changesSince(copy.key, copy.heardTick);
    const [expired, stored] = [since('expired'), since('stored')];
    const useless = (expired || stored) && !this.mayServeStale(copy);
    if (useless || since('invalidated') || this.forgottenTick > copy.heardTick)
      return this.drop(id);
    if (expired) copy.freshUntil = Math.min(copy.freshUntil, this.clock.now());
    if (expired || stored) this.requireRecheck(copy);
    copy.heardTick = this.changedTick;
    return copy;
  }

  private peek(id: string): Kept | undefined {
    return this.copies.peek(id) ?? this.pinned.get(id);
  }

  /** No copy may take over half of the room, so that one cannot evict all the rest. */
  private put(copy: Kept): void {
    const { id } = copy.key;
    if (copy.bytes > this.policy.nearBytes / 2) this.drop(id);
    else if (this.pinnedIds.has(id)) this.pinned.set(id, copy);
    else this.copies.set(id, copy);
  }

  private drop(id: string): undefined {
    this.copies.delete(id);
    this.pinned.delete(id);
  }
}
