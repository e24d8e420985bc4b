import { AsyncLocalStorage, type AsyncResource } from 'node:async_hooks';
import { Limiter, type Share } from './limiter.js';
import type { Runtime } from './runtime.js';
import type { EntryKey, Turn } from './store.js';

export interface LoadContext {
  /** Aborted at the definition's `loadTimeout` and at shutdown, never by a caller that leaves. */
  readonly signal: AbortSignal;
}

/** Reads a value from its source. `null` and `undefined` mean "not found". */
export type Loader<Value = unknown> = (context: LoadContext) => Value | PromiseLike<Value>;

/** A load, as the call that is to give its value sees it. */
export interface Wanted {
  readonly key: EntryKey;
  /** Gives the calls whose loaders are waiting for it. */
  readonly parents: () => LoaderCall[];
  /** Whether there is an entry to serve meanwhile. */
  readonly isRebuild: boolean;
  call: LoaderCall | undefined;
}

/** Before Node 24 this slows every promise in the process, so it is on only while a loader runs. */
const running = new AsyncLocalStorage<LoaderCall>();
let runningCount = 0;

/** One call of a user's loader, for one key or many, under the definition's timeout. */
export class LoaderCall implements LoadContext {
  isRunning: boolean = false;
  durationMs: number = 0;
  /** Why its result may be out of date from the start. See `Load.save`. */
  readonly doubts: Set<'read-stale' | 'read-unconfirmed'> = new Set();
  /** Its own ids that the loader has asked the cache for. Those reads' loaders run in its place. */
  readonly delegated: Set<string> = new Set();
  private readonly aborter: AbortController = new AbortController();
  private reject: ((reason: unknown) => void) | undefined;
  private lent: Share | undefined;
  private turn: Turn | undefined;
  private awaitedLoads: number = 0;

  constructor(
    readonly runtime: Runtime,
    private readonly loads: readonly Wanted[],
  ) {
    for (const load of loads) load.call = this;
  }

  /** The call whose loader made the present read, if one did. */
  static get current(): LoaderCall | undefined {
    const call = running.getStore();
    return call?.isRunning ? call : undefined;
  }

  get signal(): AbortSignal {
    return this.aborter.signal;
  }

  get isForMany(): boolean {
    return this.loads.length > 1;
  }

  get isRebuild(): boolean {
    return this.loads.every((load) => load.isRebuild);
  }

  /** A loader lends its permit to one of its own reads at a time, so that nesting cannot deadlock. */
  get loan(): Share {
    return (this.lent ??= new Limiter({ maxLoads: 1 }).addShare());
  }

  /**
   * Whether a read by this loader must not wait for the cache. That is so for its own key, which a
   * route's handler reads through a service. A call for many keys holds all their locks, so two such
   * calls that read their definition's other keys could wait for each other.
   */
  loadsForItself(runtime: Runtime, id: string): boolean {
    if (runtime !== this.runtime) return false;
    return this.isForMany || (this.loads[0]!.key.id === id && !this.delegated.has(id));
  }

  /** Whether the other call is this one, or cannot end before this one does. */
  isAwaitedBy(other: LoaderCall): boolean {
    const parents = new Set(this.loads.flatMap((load) => load.parents()));
    return this === other || [...parents].some((parent) => parent.isAwaitedBy(other));
  }

  /** @param asyncContext the caller's. A load starts in that of whoever woke its flight. */
  async run<Value>(loader: Loader<Value>, asyncContext: AsyncResource): Promise<Value> {
    const { name, policy, deps, share } = this.runtime;
    const isCapped = policy.maxFleetLoads < Infinity && deps.reachesSource();
    if (isCapped && !this.runtime.isClosed) await this.takeTurn();
    if (this.runtime.isClosed) throw this.runtime.unavailable('closing');
    const startedAt = deps.clock.now();
    const call = (): Promise<Value> =>
      deps.trace('load', name, this.loads.length, async () => loader(this));

    this.isRunning = true;
    runningCount++;
    const called = asyncContext.runInAsyncScope(() => running.run(this, call));
    const cancelTimeout = deps.clock.after(policy.loadTimeout, () => {
      share.abandon(called, deps.clock);
      this.abort(this.runtime.unavailable('failed'));
    });
    try {
      return await new Promise(
        (resolve, reject) => void called.then(resolve, (this.reject = reject)),
      );
    } finally {
      cancelTimeout();
      this.endTurn();
      this.isRunning = false;
      if (--runningCount === 0) running.disable();
      this.durationMs = deps.clock.now() - startedAt;
    }
  }

  /** Whether a caller with this source could have made the call, and so is owed its error. */
  concerns(source: { asksFor?(id: string): boolean }): boolean {
    return !this.isForMany || this.loads.every(({ key }) => source.asksFor?.(key.id));
  }

  endTurn(): void {
    this.turn?.end();
  }

  /** Fails the call, even if its loader ignores the signal. */
  abort(reason: Error): void {
    this.endTurn();
    if (!this.isRunning) return;
    this.reject?.(reason);
    this.aborter.abort(reason);
  }

  /** A loader gives up its turn in the fleet while it waits for the cache, whose load may need one. */
  async standAsideFor<Answer>(answer: Promise<Answer>): Promise<Answer> {
    if (!this.turn) return answer;
    this.awaitedLoads++;
    this.turn.end();
    await Promise.allSettled([answer]);
    if (--this.awaitedLoads === 0 && this.isRunning) await this.takeTurn();
    return answer;
  }

  private takeTurn(): Promise<void> {
    this.turn = this.runtime.deps.fleetCap.queue(this.runtime);
    return this.turn.come;
  }
}
