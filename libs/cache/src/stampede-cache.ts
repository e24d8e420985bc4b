import type { DefinitionAdmin } from './admin/admin.js';
import { readMany, type BatchLoader } from './batch.js';
import { Changes } from './changes.js';
import { systemClock, type Clock } from './core/clock.js';
import type { AnyDefinition, CacheDefinition } from './core/definition.js';
import type { Cached } from './core/entry.js';
import type { CacheEvent } from './core/events.js';
import { Limiter } from './core/limiter.js';
import type { Loader } from './core/loader-call.js';
import type { Reader } from './core/reader.js';
import type { Change } from './core/store.js';
import { Definitions } from './definitions.js';
import { cacheStatus } from './http/cache-headers.js';
import { readOne } from './read-one.js';
import type { CacheSettings } from './settings.js';
import { FleetCap } from './stores/fleet-cap.js';
import type { BackingStore } from './stores/backing-store.js';
import { ResendingStore } from './stores/resending-store.js';
import { tracingWith } from './tracing.js';
import { encoding, toStorable, valueOf } from './values/encoding.js';

/** So that what `get` has given can be set again. */
type DeepReadonly<Value> = Value extends (...args: never[]) => unknown
  ? Value
  : { readonly [Key in keyof Value]: DeepReadonly<Value[Key]> };

/** A near copy, as `peek` shows it. */
export interface Peeked<Value, Read = Cached<Value>> {
  readonly value: Read;
  readonly ageMs: number;
  readonly stale: boolean;
  /** Zero or less once it is stale. */
  readonly freshForMs: number;
}

export interface WithStatus<Read> {
  readonly value: Read;
  readonly cacheStatus: string;
}

/** The calls that read and change entries. Each definition's work is done by its `Reader`. */
export class StampedeCache {
  private readonly listeners: ((event: CacheEvent) => void)[] = [];
  private readonly clock: Clock;
  private readonly store: ResendingStore;
  private readonly fleetCap: FleetCap;
  /** @internal */
  readonly definitions: Definitions;
  /** @internal */
  readonly changes: Changes;

  constructor(store: BackingStore, settings: CacheSettings) {
    this.clock = settings.clock ?? systemClock;
    this.store = new ResendingStore(store, this.clock);
    this.fleetCap = new FleetCap(store, this.clock);
    const isEnabled = settings.enabled !== false;
    const trace = tracingWith(settings.tracer);
    this.changes = new Changes(this.store, isEnabled, trace);
    this.definitions = new Definitions(settings, this.changes, {
      store: this.store,
      limiter: new Limiter(settings),
      fleetCap: this.fleetCap,
      writes: this.changes,
      emit: (event) => this.emit(event),
      trace,
      isBypassed: () => !isEnabled || this.changes.isInTransaction,
      clock: this.clock,
    });
    for (const definition of settings.definitions ?? []) this.reader(definition);
  }

  /** False while Redis is known to be unusable, and this process works alone. */
  get isConnected(): boolean {
    return this.store.backing.available;
  }

  /**
   * The same in all processes that share entries now. It changes whenever Redis may hold an entry
   * that has missed an invalidation, as after a failover. It is `undefined` while any shard is not
   * connected.
   */
  get identity(): string | undefined {
    return this.store.backing.identity;
  }

  /** Whether Redis has yet to take an invalidation that this process is sending again. */
  get isBehind(): boolean {
    return this.store.isBehind;
  }

  /** Connects. It resolves also when Redis is down: the cache then works alone until it is back. */
  open(): Promise<void> {
    return this.store.backing.open(({ type, prefix, id }) =>
      type === 'turn' ? this.fleetCap.wake(id) : this.changes.apply(type, prefix, id),
    );
  }

  /** Aborts the running loads, frees their locks and disconnects. */
  async close(): Promise<void> {
    await Promise.all(this.definitions.readers.map((reader) => reader.close()));
    await this.store.close();
  }

  /**
   * Returns the cached value, or has one process in the fleet load it. Callers of one key share
   * one loader, so it must depend on nothing but `args`.
   *
   * With nothing to serve, it rejects with the loader's own error, or with `CacheUnavailableError`
   * if no load ends in time.
   */
  getOrLoad<Args, Value, Read = Cached<Value>>(
    definition: CacheDefinition<Args, Value, Read>,
    args: NoInfer<Args>,
    loader: Loader<NoInfer<Value>>,
  ): Promise<Read>;
  getOrLoad<Args, Value, Read = Cached<Value>>(
    definition: CacheDefinition<Args, Value, Read>,
    args: NoInfer<Args>,
    loader: Loader<NoInfer<Value> | null | undefined>,
  ): Promise<Read | undefined>;
  getOrLoad(definition: AnyDefinition, args: unknown, loader: Loader): Promise<unknown> {
    try {
      const answer = readOne(this.reader(definition), args, loader);
      if (answer instanceof Promise)
        return answer.then(({ entry }) => valueOf(definition, entry.content));
      const { content } = answer.entry;
      return definition.codec ? Promise.resolve(valueOf(definition, content)) : content.promise;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Like `getOrLoad`, and tells how it was answered, as the value of a `Cache-Status` header. */
  getOrLoadWithStatus<Args, Value, Read = Cached<Value>>(
    definition: CacheDefinition<Args, Value, Read>,
    args: NoInfer<Args>,
    loader: Loader<NoInfer<Value>>,
  ): Promise<WithStatus<Read>>;
  getOrLoadWithStatus<Args, Value, Read = Cached<Value>>(
    definition: CacheDefinition<Args, Value, Read>,
    args: NoInfer<Args>,
    loader: Loader<NoInfer<Value> | null | undefined>,
  ): Promise<WithStatus<Read | undefined>>;
  async getOrLoadWithStatus(
    definition: AnyDefinition,
    args: unknown,
    loader: Loader,
  ): Promise<WithStatus<unknown>> {
    const answer = await readOne(this.reader(definition), args, loader);
    const value = valueOf(definition, answer.entry.content);
    return { value, cacheStatus: cacheStatus(answer, this.clock) };
  }

  /**
   * Like `getOrLoad` for up to 1,000 keys, with `undefined` for "not found". The loader is given the
   * arguments that this process must load, and returns their values in that order.
   */
  async getOrLoadMany<Args, Value, Read = Cached<Value>>(
    definition: CacheDefinition<Args, Value, Read>,
    list: readonly NoInfer<Args>[],
    loader: BatchLoader<NoInfer<Args>, NoInfer<Value>>,
  ): Promise<(Read | undefined)[]> {
    const answers = await readMany(this.reader(definition), list, loader as BatchLoader);
    return answers.map(({ entry }) => valueOf(definition, entry.content) as Read | undefined);
  }

  /** The fleet's current value, or `undefined`, as it may be while Redis is down. It loads nothing. */
  async get<Args, Value, Read = Cached<Value>>(
    definition: CacheDefinition<Args, Value, Read>,
    args: NoInfer<Args>,
  ): Promise<Read | undefined> {
    const reader = this.reader(definition);
    const answer = await reader.stored(reader.keyOf(reader.idOf(args), args));
    return answer && (valueOf(definition, answer.entry.content) as Read | undefined);
  }

  /**
   * Invalidates the entry and stores this value in its place. If Redis could not be told it rejects,
   * and only the invalidation is sent again. Of two writers the last to reach Redis wins, who may
   * not be the last to commit: for a value from a database, `invalidate` is the safe call.
   */
  async set<Args, Value>(
    definition: CacheDefinition<Args, Value, unknown>,
    args: NoInfer<Args>,
    value: NoInfer<Value | DeepReadonly<Value>> | null | undefined,
  ): Promise<void> {
    const reader = this.reader(definition);
    const key = reader.keyOf(reader.idOf(args), args);
    await this.changes.set(reader, key, toStorable(definition, value));
  }

  /**
   * Wrap a database transaction in it. Inside `work`, reads call their loaders and share nothing, and
   * invalidations wait until it ends. It settles as `work` does, even if Redis is down.
   */
  transaction<Result>(work: () => Result | PromiseLike<Result>): Promise<Result> {
    return this.changes.transaction(work);
  }

  /** This process's copy, if it has one that is still alive. It loads and checks nothing. */
  peek<Args, Value, Read = Cached<Value>>(
    definition: CacheDefinition<Args, Value, Read>,
    args: NoInfer<Args>,
  ): Peeked<Value, Read> | undefined {
    const reader = this.reader(definition);
    const copy = reader.near.get(reader.idOf(args));
    const now = this.clock.now();
    if (copy === undefined || !reader.policy.near || reader.deps.isBypassed()) return undefined;
    const value = valueOf(definition, copy.content) as Read;
    const freshForMs = copy.freshUntil - now;
    return { value, ageMs: now - copy.builtAt, stale: freshForMs <= 0, freshForMs };
  }

  /**
   * The entry is never served again, to any audience, and no load that is running is stored. Call
   * it after the write has committed. It rejects if Redis could not be told. This process obeys all
   * the same, and tells Redis as soon as it can.
   */
  invalidate<Args>(definition: CacheDefinition<Args>, args: NoInfer<Args>): Promise<void> {
    return this.change('invalidated', definition, [args]);
  }

  invalidateMany<Args>(
    definition: CacheDefinition<Args>,
    list: readonly NoInfer<Args>[],
  ): Promise<void> {
    return this.change('invalidated', definition, list);
  }

  /** Invalidates every entry of the definition. It costs the same however many there are. */
  invalidateAll(definition: AnyDefinition): Promise<void> {
    return this.change('invalidated', definition, undefined);
  }

  /** Invalidates every entry that has the tag, whichever definition and process it came from. */
  async invalidateTag(tag: string): Promise<void> {
    await this.changes.ofTag(tag);
  }

  /** Like `invalidate`, but a definition with `staleUntil` serves the entry while one rebuild runs. */
  expire<Args>(definition: CacheDefinition<Args>, args: NoInfer<Args>): Promise<void> {
    return this.change('expired', definition, [args]);
  }

  expireMany<Args>(
    definition: CacheDefinition<Args>,
    list: readonly NoInfer<Args>[],
  ): Promise<void> {
    return this.change('expired', definition, list);
  }

  expireAll(definition: AnyDefinition): Promise<void> {
    return this.change('expired', definition, undefined);
  }

  /** Expires the entry, and resolves once it holds everything written before this call. */
  async refresh<Args, Value>(
    definition: CacheDefinition<Args, Value, unknown>,
    args: NoInfer<Args>,
    loader: Loader<NoInfer<Value> | null | undefined>,
  ): Promise<void> {
    const reader = this.reader(definition);
    const task = reader.task(reader.idOf(args), encoding(definition, loader), args);
    await this.changes.refresh(reader, task);
  }

  /** Starts a rebuild of each warmed entry that is due. With `warmTimer: false`, call it every 250 ms. */
  warm(): void {
    this.definitions.warm();
  }

  /** A listener runs inside the read that it hears of, so it must be quick and must not throw. */
  onEvent(listener: (event: CacheEvent) => void): void {
    this.listeners.push(listener);
  }

  /** For operators' tools: each definition that this cache has met. */
  admin(): DefinitionAdmin[] {
    return [...this.definitions.admins];
  }

  /** @internal */
  emit(event: CacheEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  /** @internal */
  reader(definition: AnyDefinition): Reader {
    return this.definitions.reader(definition);
  }

  private async change(
    kind: Change['kind'],
    definition: AnyDefinition,
    list: readonly unknown[] | undefined,
  ): Promise<void> {
    const reader = this.reader(definition);
    await this.changes.ofEntries(
      kind,
      reader,
      list?.map((args) => reader.idOf(args)) ?? [undefined],
    );
  }
}
