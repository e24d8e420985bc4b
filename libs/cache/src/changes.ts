import { Ambient } from './core/ambient.js';
import { CacheUnavailableError } from './core/errors.js';
import type { Trace } from './core/events.js';
import { toEntry } from './core/freshness.js';
import { joinSegments } from './core/key.js';
import type { Reader } from './core/reader.js';
import { scopeName, scopeNamesOf, tagScope } from './core/scopes.js';
import type { Task } from './core/source.js';
import type { Change, ChangeKind, EntryKey, Scope } from './core/store.js';
import type { ChangePart } from './stores/backing-store.js';
import type { ResendingStore } from './stores/resending-store.js';

/** More would keep reads waiting behind them on the connection. */
const PARTS_AT_ONCE = 512;

/** What one call has asked for. Its changes are all to one definition, or all to tags. */
interface Order {
  readonly operation: 'invalidate' | 'expire' | 'set';
  readonly changes: readonly Change[];
}

/** Takes invalidations and expiries to the store, and everyone's to this process's readers. */
export class Changes {
  private readonly byPrefix: Map<string, Reader> = new Map();
  /** Each open transaction's orders, which wait for its end. */
  private readonly transactions: Ambient<Order[]> = new Ambient();
  /** What each running write would invalidate if it ended now. */
  private readonly writes: Ambient<() => Scope[]> = new Ambient();

  /** @param mustArrive whether a change that the store does not take at once is an error */
  constructor(
    private readonly store: ResendingStore,
    private readonly mustArrive: boolean,
    private readonly trace: Trace,
  ) {}

  get isInTransaction(): boolean {
    return this.transactions.isInside;
  }

  get isInWrite(): boolean {
    return this.writes.isInside;
  }

  /** Whether the present call is part of a write that is yet to invalidate this entry. */
  isBeingWritten(key: EntryKey): boolean {
    const names = scopeNamesOf(key);
    const scopes = this.writes.around().flatMap((scopesNow) => scopesNow());
    return scopes.some(({ space, id }) => names.includes(scopeName(space?.prefix, id)));
  }

  follow(reader: Reader): void {
    this.byPrefix.set(reader.prefix, reader);
  }

  /** An id of `undefined` stands for every entry. */
  ofEntries(asked: Change['kind'], space: Reader, ids: (string | undefined)[]): Promise<void> {
    const kind = space.policy.servesStale ? asked : 'invalidated';
    const changes = [...new Set(ids)].map((id) => ({ kind, space, id }));
    return this.submit({ operation: asked === 'expired' ? 'expire' : 'invalidate', changes });
  }

  ofTag(tag: string): Promise<void> {
    return this.submit(invalidationOf(tagScope(joinSegments([tag]))));
  }

  /** A value that may not be stored, as one from a transaction, only invalidates the old one. */
  set(space: Reader, key: EntryKey, value: unknown): Promise<void> {
    const { stored: entry } = toEntry(space, '', value, 0);
    const replacement = !space.deps.isBypassed() && space.fits(entry) ? { key, entry } : undefined;
    const change: Change = { kind: 'invalidated', space, id: key.id, replacement };
    return this.submit({ operation: 'set', changes: [change] });
  }

  /** Resolves once the entry comes from a load that began after this call. */
  async refresh(reader: Reader, task: Task): Promise<void> {
    await this.ofEntries('expired', reader, [task.key.id]);
    await reader.rebuilt(task);
  }

  /** Changes are sent however `work` ends, since a commit that has failed may yet have happened. */
  async transaction<Result>(work: () => Result | PromiseLike<Result>): Promise<Result> {
    const held: Order[] = [];
    try {
      return await this.transactions.run(held, work);
    } finally {
      await this.sendTogether(held);
    }
  }

  /** Runs `work`, and however it ends, invalidates the scopes that are given then. */
  async write<Result>(scopesNow: () => Scope[], work: () => Promise<Result>): Promise<Result> {
    try {
      return await this.writes.run(scopesNow, work);
    } finally {
      const byName = new Map(scopesNow().map((s) => [scopeName(s.space?.prefix, s.id), s]));
      const orders = [...byName.values()].map(invalidationOf);
      if (this.isInTransaction) this.holdBack(orders);
      else await this.sendTogether(orders);
    }
  }

  /** The scope is named as in a `Notice`. */
  apply(kind: ChangeKind, prefix: string | undefined, id: string | undefined): void {
    for (const reader of this.readersOf(prefix, id)) reader.onChange(kind, prefix, id);
  }

  private async submit(order: Order): Promise<void> {
    if (this.isInTransaction) return this.holdBack([order]);
    // A write must not fail after its commit. The store will be sent the change again.
    if (this.isInWrite && order.operation !== 'set') return this.sendTogether([order]);
    return this.send(order);
  }

  /** An inner transaction may be a savepoint or may commit by itself, so each sends them at its end. */
  private holdBack(orders: readonly Order[]): void {
    for (const held of this.transactions.around()) held.push(...orders);
  }

  /**
   * One server takes them in one step. Shards do not, and in between a page could be rebuilt from a
   * row that is yet to go. So they get them again for each definition that could be built on another.
   */
  private async sendTogether(orders: readonly Order[]): Promise<void> {
    const subjects = new Set(orders.map(({ changes }) => changes[0]?.space));
    const depth = subjects.has(undefined) ? subjects.size + 1 : subjects.size;
    for (let rounds = this.store.backing.isSharded ? depth : 1; rounds > 0; rounds--) {
      const sent = await Promise.allSettled(orders.map((order) => this.send(order)));
      if (sent.some(({ status }) => status === 'rejected')) return;
    }
  }

  private send({ operation, changes }: Order): Promise<void> {
    const areKeys = changes.every(({ space, id }) => space && id !== undefined);
    const keys = areKeys ? changes.length : undefined;
    return this.trace(operation, changes[0]?.space?.name, keys, () => this.deliver(changes));
  }

  /** This process obeys even if the store cannot be told. */
  private async deliver(changes: readonly Change[]): Promise<void> {
    const applyHere = (): void => {
      for (const { kind, space, id } of changes) this.apply(kind, space?.prefix, id);
    };
    let failure: { change: Change; error: unknown } | undefined;
    const tell = (change: ChangePart): Promise<unknown> =>
      this.store.change(change).catch((error: unknown) => (failure ??= { change, error }));

    applyHere();
    const parts: ChangePart[] = [];
    for (const change of changes) parts.push(...this.store.backing.partsOf(change));
    for (let start = 0; start < parts.length; start += PARTS_AT_ONCE) {
      await Promise.all(parts.slice(start, start + PARTS_AT_ONCE).map(tell));
    }
    applyHere(); // A read may have fetched the old entry again before the store changed it.
    if (failure === undefined) return;
    const { change, error } = failure;
    for (const reader of this.readersOf(change.space?.prefix, change.id))
      reader.reportStoreFailure(error);
    const subject = change.space?.name ?? change.id!;
    if (this.mustArrive) throw new CacheUnavailableError(subject, 'unreachable', undefined, error);
  }

  private readersOf(prefix: string | undefined, id: string | undefined): Reader[] {
    if (prefix === undefined) {
      return [...this.byPrefix.values()].filter(
        ({ definition }) => id === undefined || definition.tags,
      );
    }
    const reader = this.byPrefix.get(prefix);
    return reader ? [reader] : [];
  }
}

function invalidationOf(scope: Scope): Order {
  return { operation: 'invalidate', changes: [{ ...scope, kind: 'invalidated' }] };
}
