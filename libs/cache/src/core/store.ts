import type { Policy } from './policy.js';

/** A definition's keys in the store: `prefix` alone, or `prefix:id`. */
export interface Keyspace {
  readonly name: string;
  readonly prefix: string;
  readonly policy: Policy;
}

export interface EntryKey {
  readonly space: Keyspace;
  readonly id: string;
  readonly tags: readonly string[];
  /** The `typesOf` the segments that its id was made from. */
  readonly types?: string;
}

export interface StoredContent {
  readonly loadId: string;
  readonly found: boolean;
  readonly json: string;
}

/** Its times are milliseconds by the store's clock, never by a process's. */
export interface StoredEntry extends StoredContent {
  readonly age: number;
  /** Zero or less once stale. */
  readonly freshFor: number;
  readonly livesFor: number;
  readonly buildMs: number;
  /** When saving: the time that it takes to reach the store must come off its life. */
  readonly hasDeadline?: boolean;
}

/** One key's stamps at one moment, condensed to tokens that hold no dot. See `stamps.ts`. */
export interface Stamps {
  /** Starts the id of each load that finds these stamps. */
  readonly name: string;
  /** Changes when the store loses its data or goes back in time, and with `sourceStamp`. */
  readonly origin: string;
  /** Changes when the namespace, the definition, a tag or an audience's key is invalidated. */
  readonly invalidations: string;
  /** The key's own. Its changes act on the entry itself, so only a near copy needs these. */
  readonly invalidationId?: string;
  readonly expiryId?: string;
  /** Whether one of the stamps may be the work of an invalidation, and not of a read. */
  readonly fromInvalidation: boolean;
}

/** Whatever the store holds under a key, and the stamps to judge it by. */
export interface Reading {
  readonly entry: StoredEntry | undefined;
  readonly stamps: Stamps;
  readonly isShardCopy?: boolean;
}

/** What a process has a copy of. */
export interface Held {
  readonly key: EntryKey;
  readonly content: Pick<StoredContent, 'loadId'>;
}

/** The part of the store that has one copy's entry may fail while the rest answers. */
export type Verdict = boolean | { readonly error: unknown };

export interface GetOptions {
  /** If the entry is of this load, its `json` may be left empty. */
  readonly have?: string;
  /** Whether a shard copy, which may be up to `SHARD_COPY_LIFE` behind the entry, will do. */
  readonly hot?: boolean;
}

export interface LockRequest {
  /** Left out, the store only tells how things stand. */
  readonly loadId?: string;
  /** The load whose entry was found wanting. The lock is refused if another has replaced it. */
  readonly seen?: string;
  /** Whether callers depend on the outcome, and so want a broadcast when the lock is freed. */
  readonly waiting: boolean;
  /** Whether it may run while the key cools down. */
  readonly skipsCoolDown?: boolean;
}

export interface LockReply {
  /** `free`: it was not asked for. */
  readonly state: 'granted' | 'free' | 'held' | 'cooling-down' | 'entry-changed';
  /** How many loads in a row have failed. */
  readonly failures: number;
  /** The running load, unless a change of its key has overtaken it. */
  readonly holder?: string;
  /** Every other load whose result is in the store or may yet arrive there. */
  readonly earlierLoads: readonly string[];
  /** The latest fenced result, kept briefly for the callers who arrived in time for it. */
  readonly handoff?: StoredContent;
}

/** `stored-stale`: an expiry overtook the load. `fenced`: an invalidation or another load did. */
export type SaveOutcome = 'stored' | 'stored-stale' | 'fenced';

/** `released`: a lock was freed with nothing new for near copies. */
export type ChangeKind = 'invalidated' | 'expired' | 'stored' | 'released';

/** With a `space`, `id` names an entry, and without one a tag. With no `id`, it is all of them. */
export interface Scope {
  readonly space?: Keyspace;
  readonly id?: string;
}

export interface Change extends Scope {
  readonly kind: 'invalidated' | 'expired';
  /** For the invalidation of one entry: what takes its place, under a load id of the store's making. */
  readonly replacement?: { readonly key: EntryKey; readonly entry: StoredEntry };
}

/** A broadcast, read like a `Change`. It only speeds things up: no guarantee rests on its arrival. */
export interface Notice {
  /** `turn`: the token in `id` may now load under the fleet's cap. */
  readonly type: ChangeKind | 'turn';
  readonly prefix: string | undefined;
  readonly id: string | undefined;
}

/** A loader's place in the queue under `maxFleetLoads`. */
export interface Turn {
  /** Resolves when the loader may run, or once the turn has been ended. */
  readonly come: Promise<void>;
  end(): void;
}

/** What the fleet shares. Each call is sent after it was made, and rejects promptly or answers. */
export interface Store {
  /** Creates any stamp that is missing. */
  get(key: EntryKey, options?: GetOptions): Promise<Reading>;
  /** For each of one definition's copies: whether the entry is still that load's, and untouched. */
  confirm(copies: readonly Held[]): Promise<Verdict[]>;
  lock(key: EntryKey, request: LockRequest): Promise<LockReply>;
  /** These three work on a lock that has lapsed, but do nothing once another load has taken over. */
  renew(key: EntryKey, loadId: string): Promise<void>;
  save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome>;
  /** `failures` above zero starts a cool-down, which an invalidation of the key ends. */
  release(key: EntryKey, loadId: string, failures: number): Promise<void>;
}
