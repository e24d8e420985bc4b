import type { Policy } from './policy.js';

/** A definition's keys in the store: `prefix` alone, or `prefix:id`. */
export interface Keyspace {
  readonly prefix: string;
  readonly policy: Policy;
}

export interface Lifetime {
  /** Milliseconds of fresh time left. Zero or less once stale. */
  readonly freshFor: number;
  /** Milliseconds until the entry may no longer be served at all. */
  readonly livesFor: number;
}

export interface StoredContent {
  readonly loadId: string;
  readonly found: boolean;
  readonly json: string;
}

/** An entry as a look finds it. Its times come from the store's clock, never from a pod's. */
export interface StoredEntry extends Lifetime, StoredContent {
  readonly age: number;
  readonly buildMs: number;
}

export interface LookRequest {
  /** Whether the caller would run the load, if one is due and the lock is free. */
  readonly canLoad: boolean;
  /** Whether callers depend on the outcome, and so want a broadcast when the lock is freed. */
  readonly waiting: boolean;
  /** Whether a replica, which may be up to `REPLICA_LIFE` behind the entry, will do. */
  readonly hot: boolean;
  /** The store may have missed invalidations: a load is due, and a running one counts as voided. */
  readonly distrust: boolean;
  /** The load whose JSON the caller already has. If the entry is that one, `json` is left empty. */
  readonly have: string | undefined;
  /** A load whose JSON the caller could not parse. If the entry is that one, it counts as missing. */
  readonly unreadable: string | undefined;
  /**
   * A load is due once the fresh time left is at most `ms + builds * the entry's build time`, but
   * never in the first half of the fresh time.
   */
  readonly lead: { readonly ms: number; readonly builds: number };
}

export type LockState =
  | { readonly state: 'not-due' }
  /** `failures` counts the failed loads in a row before this one. */
  | { readonly state: 'granted'; readonly loadId: string; readonly failures: number }
  /** `voided` names the holder's load, if an invalidation has overtaken it. */
  | { readonly state: 'held'; readonly voided: string | undefined }
  | { readonly state: 'cooling-down'; readonly retryAfterMs: number };

export interface Look {
  readonly entry: StoredEntry | undefined;
  readonly lock: LockState;
  /** Changes with each invalidation, and outlives every near copy made before it. */
  readonly mark: string | undefined;
  /** The latest fenced result, kept briefly for the callers that arrived in time for it. */
  readonly handoff: StoredContent | undefined;
}

/** `stored-stale`: `expire` overtook the load. `fenced`: `invalidate` did, or the lock was lost. */
export type SaveOutcome = 'stored' | 'stored-stale' | 'fenced';

export type Change = 'invalidated' | 'expired';

/** What can happen to an entry. `released`: its lock was freed with nothing new for near copies. */
export type News = Change | 'stored' | 'released';

/** A broadcast from another process. It only speeds things up: no guarantee rests on its arrival. */
export interface Notice {
  readonly type: News | 'turn';
  readonly prefix: string;
  /** The entry's, or the token whose turn has come. Left out when the whole definition changed. */
  readonly id: string | undefined;
}

/** What the fleet shares. Each method is atomic for a key, and rejects promptly if it cannot answer. */
export interface Store {
  /** False while the store is known to be out of reach. */
  readonly available: boolean;
  /** Resolves once connected, or once it is clear that this will take a while. */
  open(onNotice: (notice: Notice) => void): Promise<void>;
  close(): void;

  /** Returns the entry, and if a load is due, takes the lock or says why it cannot be had. */
  look(space: Keyspace, id: string, request: LookRequest): Promise<Look>;
  /** Truthy if the entry is still this load's, and nothing has expired it. */
  confirm(space: Keyspace, id: string, loadId: string): Promise<unknown>;
  isLocked(space: Keyspace, id: string): Promise<boolean>;
  /** Extends the lock, if it is still this load's. */
  renew(space: Keyspace, id: string, loadId: string): Promise<void>;
  /** Before a load: lists its entry under its tags and, if it is an audience's, under its plain id. */
  index(space: Keyspace, id: string, tags: readonly string[]): Promise<void>;
  /** Frees the lock and stores the content, if the lock is still this load's and is not void. */
  save(
    space: Keyspace,
    id: string,
    content: StoredContent,
    lifetime: Lifetime,
    buildMs: number,
  ): Promise<SaveOutcome>;
  /** Frees the lock, if it is still this load's. `failures` above zero starts a cool-down. */
  release(space: Keyspace, id: string, loadId: string, failures: number): Promise<void>;
  /**
   * Changes these entries and their audiences', or all entries, and fences their loads without
   * freeing the locks. This process gets a notice of each entry that is found through an index.
   */
  change(space: Keyspace, change: Change, ids: readonly string[] | undefined): Promise<void>;
  invalidateTag(tag: string): Promise<void>;

  /** Joins the queue under `maxFleetLoads`, or stays in it for `LOCK_LIFE`. True when it may load. */
  takeTurn(space: Keyspace, token: string): Promise<boolean>;
  endTurn(space: Keyspace, token: string): Promise<void>;
}
