import type { Clock } from '../core/clock.js';
import { withoutAudience } from '../core/key.js';
import type {
  Change,
  EntryKey,
  GetOptions,
  Keyspace,
  Reading,
  SaveOutcome,
  StoredEntry,
} from '../core/store.js';
import { ForwardingStore, type BackingStore } from './forwarding-store.js';

const RESEND_EVERY = 250;
/** One more, and all of a definition's entries (or, for tags, all entries) are changed instead. */
const MOST_UNSENT = 1000;

/** The unsent changes of one kind, to one definition or to tags, by their `id`. */
type Backlog = Map<string | undefined, Change>;

/**
 * Sends a change again until the store has taken it. Until then the store's word on the entries
 * that it covers is worthless, so a call about one of them delivers the change first, or fails.
 */
export class ResendingStore extends ForwardingStore {
  private readonly backlogs: Map<string, Backlog> = new Map();
  private readonly underWay: Map<Change, Promise<void>> = new Map();
  private cancelResend: (() => void) | undefined;
  private isClosed: boolean = false;

  constructor(
    store: BackingStore,
    private readonly clock: Clock,
  ) {
    super(store);
  }

  override async close(): Promise<void> {
    this.isClosed = true;
    this.cancelResend?.();
    await this.resendAll();
    await this.store.close();
  }

  override async change(change: Change): Promise<void> {
    try {
      await this.store.change(change);
    } catch (error) {
      this.keep(change);
      throw error;
    }
  }

  override get(key: EntryKey, options?: GetOptions): Promise<Reading> {
    return this.onceDelivered(key, () => this.store.get(key, options));
  }

  override confirm(key: EntryKey, loadId: string): Promise<boolean> {
    return this.onceDelivered(key, () => this.store.confirm(key, loadId));
  }

  override save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome> {
    return this.onceDelivered(key, () => this.store.save(key, entry));
  }

  private keep(change: Change): void {
    const name = backlogName(change);
    const backlog: Backlog = this.backlogs.get(name) ?? new Map();
    const coversAll = change.id === undefined || backlog.has(undefined);
    const id = coversAll || backlog.size >= MOST_UNSENT ? undefined : change.id;
    if (id === undefined) backlog.clear();
    // A new object, since a resend of its twin that is under way may have left before this write.
    this.backlogs.set(name, backlog.set(id, { ...change, id }));
    this.resendSoon();
  }

  private onceDelivered<Reply>(key: EntryKey, call: () => Promise<Reply>): Promise<Reply> {
    const unsent = this.backlogs.size === 0 ? undefined : this.covering(key);
    if (!unsent?.length) return call();
    return Promise.all(unsent.map((change) => this.resend(change))).then(call);
  }

  private covering({ space, id, tags }: EntryKey): Change[] {
    const find = (
      kind: Change['kind'],
      of: Keyspace | undefined,
      ids: readonly string[],
    ): Change[] => {
      const backlog = this.backlogs.get(backlogName({ kind, space: of }));
      return [undefined, ...ids].flatMap((each) => backlog?.get(each) ?? []);
    };
    const ids = [id, withoutAudience(id)];
    return [
      ...find('invalidated', space, ids),
      ...find('expired', space, ids),
      ...find('invalidated', undefined, tags),
    ];
  }

  private resendSoon(): void {
    if (this.isClosed || this.backlogs.size === 0) return;
    this.cancelResend ??= this.clock.after(RESEND_EVERY, () => {
      this.cancelResend = undefined;
      void this.resendAll();
      this.resendSoon();
    });
  }

  private async resendAll(): Promise<void> {
    const unsent = [...this.backlogs.values()].flatMap((backlog) => [...backlog.values()]);
    const ready = unsent.filter((change) => this.store.canTake(change));
    await Promise.allSettled(ready.map((change) => this.resend(change)));
  }

  private resend(change: Change): Promise<void> {
    // Each attempt that some shards took and another did not would undo the loads since the last.
    if (!this.store.canTake(change)) {
      return Promise.reject(new Error('Redis has yet to take an invalidation of this entry.'));
    }
    const sending = this.underWay.get(change) ?? this.deliver(change);
    this.underWay.set(change, sending);
    return sending;
  }

  private async deliver(change: Change): Promise<void> {
    await this.store.change(change).finally(() => this.underWay.delete(change));
    const name = backlogName(change);
    const backlog = this.backlogs.get(name);
    if (backlog?.get(change.id) === change) backlog.delete(change.id);
    if (backlog?.size === 0) this.backlogs.delete(name);
  }
}

function backlogName({ kind, space }: Change): string {
  return `${kind} ${space?.prefix ?? ''}`;
}
