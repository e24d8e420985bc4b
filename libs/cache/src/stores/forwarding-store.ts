import type {
  Change,
  EntryKey,
  GetOptions,
  Held,
  Keyspace,
  LockReply,
  LockRequest,
  Notice,
  Reading,
  SaveOutcome,
  Store,
  StoredEntry,
  Verdict,
} from '../core/store.js';

/** A share of a change that is delivered, or fails, on its own: as on one shard of several. */
export interface ChangePart extends Change {
  readonly part: string;
}

/** A store as it is built: what the core uses, and what only the layers round the core do. */
export interface BackingStore extends Store {
  /** False while the store is known to be unusable. */
  readonly available: boolean;
  /** See `StampedeCache.identity`. */
  readonly identity: string | undefined;
  /** Resolves once connected, or once it is clear that this will take a while. */
  open(onNotice: (notice: Notice) => void): Promise<void>;
  close(): Promise<void>;
  /** Reaches the audiences of an entry too, and fences running loads without freeing their locks. */
  change(part: ChangePart): Promise<void>;
  partsOf(change: Change): ChangePart[];
  /** Names the one part that an entry which the change covers depends on. */
  partFor(change: Change, key: EntryKey): string;
  /** For tools that know an entry by its id alone. */
  tagsOf(space: Keyspace, id: string): Promise<readonly string[]>;
  /** Joins the queue under `maxFleetLoads`, or stays in it for `LOCK_LIFE`. True when it may load. */
  takeTurn(space: Keyspace, token: string): Promise<boolean>;
  endTurn(space: Keyspace, token: string): Promise<void>;
}

/** Passes every call on. A layer overrides those that it has something to add to. */
export abstract class ForwardingStore implements BackingStore {
  constructor(protected readonly store: BackingStore) {}

  get available(): boolean {
    return this.store.available;
  }

  get identity(): string | undefined {
    return this.store.identity;
  }

  open(onNotice: (notice: Notice) => void): Promise<void> {
    return this.store.open(onNotice);
  }

  close(): Promise<void> {
    return this.store.close();
  }

  get(key: EntryKey, options?: GetOptions): Promise<Reading> {
    return this.store.get(key, options);
  }

  confirm(copies: readonly Held[]): Promise<Verdict[]> {
    return this.store.confirm(copies);
  }

  lock(key: EntryKey, request: LockRequest): Promise<LockReply> {
    return this.store.lock(key, request);
  }

  renew(key: EntryKey, loadId: string): Promise<void> {
    return this.store.renew(key, loadId);
  }

  save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome> {
    return this.store.save(key, entry);
  }

  release(key: EntryKey, loadId: string, failures: number): Promise<void> {
    return this.store.release(key, loadId, failures);
  }

  change(part: ChangePart): Promise<void> {
    return this.store.change(part);
  }

  partsOf(change: Change): ChangePart[] {
    return this.store.partsOf(change);
  }

  partFor(change: Change, key: EntryKey): string {
    return this.store.partFor(change, key);
  }

  tagsOf(space: Keyspace, id: string): Promise<readonly string[]> {
    return this.store.tagsOf(space, id);
  }

  takeTurn(space: Keyspace, token: string): Promise<boolean> {
    return this.store.takeTurn(space, token);
  }

  endTurn(space: Keyspace, token: string): Promise<void> {
    return this.store.endTurn(space, token);
  }
}
