import type { Changes } from '../changes.js';
import { CacheUnavailableError } from '../core/errors.js';
import type { Result } from '../core/events.js';
import { servable } from '../core/freshness.js';
import { keyOf } from '../core/key.js';
import type { Task } from '../core/source.js';
import type { Reader } from '../core/reader.js';
import type { Change, StoredEntry } from '../core/store.js';
import type { ResendingStore } from '../stores/resending-store.js';
import type { HotKeys } from './hot-keys.js';

/** A definition in this process. Times are milliseconds, and `null` means "no such limit". */
export interface DefinitionReport {
  readonly name: string;
  /** Starts the key of each of its entries. */
  readonly prefix: string;
  readonly policy: {
    readonly freshMs: number;
    readonly staleUntilMs: number | null;
    readonly notFoundForMs: number;
    readonly loadTimeoutMs: number;
    readonly near: boolean;
    readonly maxFleetLoads: number | null;
  };
  readonly warmKeys: string[];
  readonly hotKeys: { readonly key: string; readonly readsPerSecond: number }[];
  /** Since the process started. */
  readonly reads: Record<Result, number>;
}

/** A key as the fleet's store has it now. */
export interface EntryReport {
  readonly key: string;
  readonly state: 'fresh' | 'stale' | 'not-found' | 'absent';
  /** Whether some process is loading it. */
  readonly locked: boolean;
  readonly ageMs?: number;
  /** Zero or less once stale. */
  readonly freshForMs?: number;
  readonly livesForMs?: number;
  readonly bytes?: number;
  readonly buildMs?: number;
}

/** An entry that was current when it was sampled. */
export interface SampledEntry {
  readonly key: string;
  /** As it is stored: frozen JSON. */
  readonly value: unknown;
  /** Asks Redis whether the fleet would still be served this very entry. */
  isCurrent(): Promise<boolean>;
}

interface Tools {
  readonly store: ResendingStore;
  readonly changes: Changes;
  readonly hotKeys: HotKeys;
  readonly warmTasks: () => readonly Task[];
}

const ID = /^[\w.%:@-]*$/;

/**
 * One definition, for an operator, who knows entries by key and not by their arguments. A key is
 * given whole, as Redis shows it, or without the definition's prefix.
 */
export class DefinitionAdmin {
  readonly name: string;

  constructor(
    private readonly reader: Reader,
    private readonly tools: Tools,
  ) {
    this.name = reader.name;
  }

  report(): DefinitionReport {
    const { name, prefix, policy, warmIds, reads } = this.reader;
    return {
      name,
      prefix,
      policy: {
        freshMs: policy.fresh,
        staleUntilMs: policy.staleUntil ?? null,
        notFoundForMs: policy.notFoundFor,
        loadTimeoutMs: policy.loadTimeout,
        near: policy.near,
        maxFleetLoads: Number.isFinite(policy.maxFleetLoads) ? policy.maxFleetLoads : null,
      },
      warmKeys: [...warmIds].map((id) => keyOf(prefix, id)),
      hotKeys: this.tools.hotKeys.hottest.map(({ id, ...rate }) => ({
        key: keyOf(prefix, id),
        ...rate,
      })),
      reads: { ...reads },
    };
  }

  /** Looks without loading, locking or counting a read. */
  async inspect(key: string): Promise<EntryReport> {
    const { reader } = this;
    const id = this.idOf(key);
    const { entry, locked } = await this.readStore(id).catch((error: unknown) => {
      throw new CacheUnavailableError(reader.name, 'unreachable', undefined, error);
    });
    const whole = keyOf(reader.prefix, id);
    if (entry === undefined) return { key: whole, state: 'absent', locked };
    return {
      key: whole,
      state: !entry.found ? 'not-found' : entry.freshFor > 0 ? 'fresh' : 'stale',
      locked,
      ageMs: entry.age,
      freshForMs: entry.freshFor,
      livesForMs: entry.livesFor,
      bytes: Buffer.byteLength(entry.json),
      buildMs: entry.buildMs,
    };
  }

  /**
   * For an audit: up to `count` of the values that this process has read and Redis confirms. Half are
   * the last that it has used, and half are drawn from the rest. Warmed ones are left out.
   */
  async sample(count: number): Promise<SampledEntry[]> {
    const { near, prefix, deps } = this.reader;
    const rest = [...near.values()].filter(({ content }) => content.found);
    const chosen = rest.splice(0, Math.ceil(count / 2));
    while (chosen.length < count && rest.length > 0) {
      chosen.push(...rest.splice(Math.floor(deps.random() * rest.length), 1));
    }
    const entries = chosen.map(({ key, content }) => ({
      key: keyOf(prefix, key.id),
      value: content.value,
      isCurrent: async () => (await this.tools.store.confirm([{ key, content }]))[0] === true,
    }));
    const areCurrent = await Promise.all(entries.map((entry) => entry.isCurrent()));
    return entries.filter((_, index) => areCurrent[index]);
  }

  /**
   * Rebuilds the warmed entries, or the one with this key, and resolves to how many there were.
   * By then they hold everything written before the call. Other entries have no loader at hand.
   */
  async refresh(key?: string): Promise<number> {
    const only = key === undefined ? undefined : this.idOf(key);
    const due = this.tools.warmTasks().filter((task) => only === undefined || task.key.id === only);
    await Promise.all(due.map((task) => this.tools.changes.refresh(this.reader, task)));
    return due.length;
  }

  /** With no key, every entry. */
  expire(key?: string): Promise<void> {
    return this.change('expired', key);
  }

  /** With no key, every entry. */
  invalidate(key?: string): Promise<void> {
    return this.change('invalidated', key);
  }

  /** The whole key of the entry for these arguments. */
  keyFor(args: unknown): string {
    return keyOf(this.reader.prefix, this.reader.idOf(args));
  }

  /** Whether the text could be one of this definition's keys, and is not the whole of another's. */
  accepts(key: string): boolean {
    const [namespace] = this.reader.prefix.split(':');
    const looksWhole = key.startsWith(`${namespace}:`) && /:v\d+(:|$)/.test(key);
    return ID.test(key) && (this.isWhole(key) || !looksWhole);
  }

  private async change(kind: Change['kind'], key: string | undefined): Promise<void> {
    await this.tools.changes.ofEntries(kind, this.reader, [
      key === undefined ? undefined : this.idOf(key),
    ]);
  }

  private async readStore(id: string): Promise<{ entry?: StoredEntry; locked: boolean }> {
    const { definition, policy, flights } = this.reader;
    const { store } = this.tools;
    const tags = definition.tags ? await store.backing.tagsOf(this.reader, id) : [];
    const key = { space: this.reader, id, tags };
    const reading = await store.get(key);
    const { state } = await store.lock(key, { seen: reading.entry?.loadId, waiting: false });
    const locked = state === 'held' || flights.get(id)?.load !== undefined;
    return { entry: servable(reading, policy), locked };
  }

  private isWhole(key: string): boolean {
    return `${key}:`.startsWith(`${this.reader.prefix}:`);
  }

  private idOf(key: string): string {
    if (!this.accepts(key)) throw new TypeError(`That is not a key of "${this.name}".`);
    return this.isWhole(key) ? key.slice(this.reader.prefix.length + 1) : key;
  }
}
