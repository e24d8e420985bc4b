import type { Change, EntryKey, Keyspace, Notice, Scope, Store } from '../core/store.js';

/** A share of a change that is delivered, or fails, on its own: as on one shard of several. */
export interface ChangePart extends Change {
  readonly part: string;
}

/** A store as it is built: what the core uses, and what only the layers round the core do. */
export interface BackingStore extends Store {
  /** False while the store is known to be unusable. */
  readonly available: boolean;
  /** Whether changes that are sent together may arrive apart. */
  readonly isSharded: boolean;
  /** See `StampedeCache.identity`. */
  readonly identity: string | undefined;
  /** Resolves once connected, or once it is clear that this will take a while. */
  open(onNotice: (notice: Notice) => void): Promise<void>;
  close(): Promise<void>;
  /** Reaches the audiences of an entry too, and fences running loads without freeing their locks. */
  change(part: ChangePart): Promise<void>;
  partsOf(change: Change): ChangePart[];
  /** Names the one part of a change to that scope that this entry depends on. */
  partFor(scope: Scope, key: EntryKey): string;
  /** For tools that know an entry by its id alone. */
  tagsOf(space: Keyspace, id: string): Promise<readonly string[]>;
  /** Joins the queue under `maxFleetLoads`, or stays in it for `LOCK_LIFE`. True when it may load. */
  takeTurn(space: Keyspace, token: string): Promise<boolean>;
  endTurn(space: Keyspace, token: string): Promise<void>;
}
