import { CacheUnavailableError } from './core/errors.js';
import type { Trace } from './core/events.js';
import { toEntry } from './core/freshness.js';
import { joinSegments } from './core/key.js';
import type { Reader } from './core/reader.js';
import type { Task } from './core/source.js';
import type { Change, ChangeKind, EntryKey } from './core/store.js';
import type { ChangePart } from './stores/backing-store.js';
import type { ResendingStore } from './stores/resending-store.js';
import type { Transactions } from './transactions.js';

/** More would keep reads waiting behind them on the connection. */
const PARTS_AT_ONCE = 512;

/** Takes invalidations and expiries to the store, and everyone's to this process's readers. */
export class Changes {
  private readonly byPrefix: Map<string, Reader> = new Map();

  /** @param mustArrive whether a change that the store does not take at once is an error */
  constructor(
    private readonly store: ResendingStore,
    private readonly mustArrive: boolean,
    private readonly transactions: Transactions,
    private readonly trace: Trace,
  ) {}

  follow(reader: Reader): void {
    this.byPrefix.set(reader.prefix, reader);
  }

  /** An id of `undefined` stands for every entry. */
  ofEntries(asked: Change['kind'], space: Reader, ids: (string | undefined)[]): Promise<void> {
    const kind = space.policy.servesStale ? asked : 'invalidated';
    const changes = [...new Set(ids)].map((id) => ({ kind, space, id }));
    const count = ids.includes(undefined) ? undefined : changes.length;
    return this.submit(asked === 'expired' ? 'expire' : 'invalidate', space.name, count, changes);
  }

  ofTag(tag: string): Promise<void> {
    const change: Change = { kind: 'invalidated', id: joinSegments([tag]) };
    return this.submit('invalidate', undefined, undefined, [change]);
  }

  /** A value that may not be shared, as one from a transaction, only invalidates the old one. */
  set(space: Reader, key: EntryKey, value: unknown): Promise<void> {
    const { stored: entry } = toEntry(space, '', value, 0);
    const replacement = space.deps.isBypassed() ? undefined : { key, entry };
    return this.submit('set', space.name, 1, [
      { kind: 'invalidated', space, id: key.id, replacement },
    ]);
  }

  /** Resolves once the entry comes from a load that began after this call. */
  async refresh(reader: Reader, task: Task): Promise<void> {
    await this.ofEntries('expired', reader, [task.key.id]);
    await reader.rebuilt(task);
  }

  /** The scope is named as in a `Notice`. */
  apply(kind: ChangeKind, prefix: string | undefined, id: string | undefined): void {
    for (const reader of this.readersOf(prefix, id)) reader.onChange(kind, prefix, id);
  }

  private async submit(
    operation: Parameters<Trace>[0],
    cache: string | undefined,
    keys: number | undefined,
    changes: readonly Change[],
  ): Promise<void> {
    const send = (): Promise<void> => this.trace(operation, cache, keys, () => this.send(changes));
    if (this.transactions.isInside) this.transactions.holdBack(send);
    else await send();
  }

  /** This process obeys even if the store cannot be told. */
  private async send(changes: readonly Change[]): Promise<void> {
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
