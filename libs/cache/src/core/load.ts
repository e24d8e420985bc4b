import { AsyncLocalStorage, type AsyncResource } from 'node:async_hooks';
import { Content, entryFrom, type Entry } from './entry.js';
import type { Outcome, Trigger } from './events.js';
import { Limiter, type Share } from './limiter.js';
import type { Moment } from './near-cache.js';
import type { Runtime } from './runtime.js';
import type { EntryKey, SaveOutcome, Stamps } from './store.js';
import { coolDownAfter, JITTER, LOCK_RENEWAL } from './timing.js';

export interface LoadContext {
  /** Aborted at the definition's `loadTimeout` and at shutdown, never by a caller that leaves. */
  readonly signal: AbortSignal;
}

/** Reads a value from its source. `null` and `undefined` mean "not found". */
export type Loader<Value = unknown> = (context: LoadContext) => Value | PromiseLike<Value>;

/** How to rebuild one entry. */
export interface Task {
  readonly key: EntryKey;
  readonly loader: Loader;
  /** The caller's. A load starts in that of whoever woke its flight, who may be another tenant. */
  readonly asyncContext: AsyncResource;
}

export interface LoadPlan {
  readonly trigger: Trigger;
  readonly loadId: string;
  readonly stamps: Stamps | undefined;
  /** Left out when the store is out of reach, and the result stays in this process. */
  readonly lock?: { readonly failures: number };
}

export interface LoadResult {
  readonly entry: Entry;
  readonly outcome: SaveOutcome | 'unshared';
  /** When it was offered to the store. */
  readonly saved: Moment;
}

/** Before Node 24 this slows every promise in the process, so it is on only while a loader runs. */
const running = new AsyncLocalStorage<Load>();
let runningCount = 0;

/** One load of one key, which has its permit and its lock: run, store, and release. */
export class Load implements LoadContext {
  isRunning: boolean = false;
  /** Its loader has asked for its own key, and that read's loader is running in its place. */
  isDelegating: boolean = false;
  private readonly aborter: AbortController = new AbortController();
  private reject: ((reason: unknown) => void) | undefined;
  private cancelRenewal: (() => void) | undefined;
  private durationMs: number = 0;
  private lent: Share | undefined;

  /** @param parents gives the loads whose loaders are waiting for this one */
  constructor(
    readonly runtime: Runtime,
    readonly task: Task,
    readonly plan: LoadPlan,
    private readonly parents: () => Load[],
  ) {}

  /** The load whose loader made the present call, if one did. */
  static get current(): Load | undefined {
    const load = running.getStore();
    return load?.isRunning ? load : undefined;
  }

  get signal(): AbortSignal {
    return this.aborter.signal;
  }

  /** A loader lends its permit to one of its own reads at a time, so that nesting cannot deadlock. */
  get loan(): Share {
    return (this.lent ??= new Limiter({ maxLoads: 1 }).addShare());
  }

  /** Whether the other load is this one, or cannot end before this one does. */
  isAwaitedBy(other: Load): boolean {
    return this === other || this.parents().some((parent) => parent.isAwaitedBy(other));
  }

  /** Rejects with the loader's own error. */
  async run(onLoaderEnd: () => void): Promise<LoadResult> {
    const beganTick = this.runtime.near.tick();
    try {
      if (this.plan.lock) this.keepRenewing();
      const loaded = await this.callLoader(onLoaderEnd);
      return await this.save(Content.of(this.plan.loadId, loaded, this.runtime.deps.format));
    } catch (error) {
      await this.fail(error, beganTick);
      throw error;
    } finally {
      this.cancelRenewal?.();
    }
  }

  /** Fails the load, even if its loader ignores the signal. */
  abort(reason: Error): void {
    if (!this.isRunning) return;
    this.reject?.(reason);
    this.aborter.abort(reason);
  }

  private async callLoader(onEnd: () => void): Promise<unknown> {
    const { policy, deps, share } = this.runtime;
    const { loader, asyncContext } = this.task;
    const startedAt = deps.clock.now();
    const call = async (): Promise<unknown> => loader(this);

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
      this.isRunning = false;
      if (--runningCount === 0) running.disable();
      this.durationMs = deps.clock.now() - startedAt;
      onEnd();
    }
  }

  /** Offers the content to the store, which takes it only if nothing has overtaken the load. */
  private async save(content: Content): Promise<LoadResult> {
    const { policy, deps, failures, reportStoreFailure } = this.runtime;
    const { loadId, found, json } = content;
    const spread = 1 + JITTER * (2 * deps.random() - 1);
    const jittered = Math.max(1, Math.round((found ? policy.fresh : policy.notFoundFor) * spread));
    const livesFor = found ? (policy.staleUntil ?? jittered) : jittered;
    const [freshFor, buildMs] = [Math.min(jittered, livesFor), Math.ceil(this.durationMs)];
    const stored = { loadId, found, json, age: 0, freshFor, livesFor, buildMs };

    failures.delete(this.task.key.id);
    const saved = this.runtime.now();
    const saving = this.plan.lock && deps.store.save(this.task.key, stored);
    const outcome = (await saving?.catch(reportStoreFailure)) ?? 'unshared';
    if (outcome === 'unshared') void this.release(0);
    if (outcome === 'stored-stale') stored.freshFor = -buildMs;
    this.report(outcome === 'stored-stale' ? 'stored' : outcome);
    const entry = entryFrom(content, stored, this.plan.stamps, saved.at);
    return {
      entry: outcome === 'unshared' ? { ...entry, isShared: false } : entry,
      outcome,
      saved,
    };
  }

  /** Only a failure of the source starts a cool-down: not a caller's mistake, nor our shutdown. */
  private async fail(error: unknown, beganTick: number): Promise<void> {
    const { runtime, task, plan } = this;
    if (runtime.isClosed || runtime.deps.isCallersFault(error)) {
      if (!runtime.isClosed) this.report('refused', error);
      return this.release(0);
    }
    const inARow = 1 + Math.max(runtime.failureOf(task.key)?.inARow ?? 0, plan.lock?.failures ?? 0);
    const coolsUntil = runtime.deps.clock.now() + coolDownAfter(inARow);
    runtime.failures.set(task.key.id, {
      error,
      inARow,
      coolsUntil,
      loadId: plan.loadId,
      beganTick,
    });
    this.report('failed', error);
    return this.release(inARow);
  }

  /** A renewal that fails changes nothing: whether the lock held is decided when saving. */
  private keepRenewing(): void {
    const { deps, reportStoreFailure } = this.runtime;
    this.cancelRenewal = deps.clock.after(LOCK_RENEWAL, () => {
      this.keepRenewing();
      deps.store.renew(this.task.key, this.plan.loadId).catch(reportStoreFailure);
    });
  }

  private async release(failures: number): Promise<void> {
    const { deps, reportStoreFailure } = this.runtime;
    if (!this.plan.lock) return;
    await deps.store.release(this.task.key, this.plan.loadId, failures).catch(reportStoreFailure);
  }

  private report(outcome: Outcome, error?: unknown): void {
    const { runtime, plan, durationMs } = this;
    const { trigger } = plan;
    runtime.deps.emit({
      type: 'rebuilt',
      cache: runtime.name,
      trigger,
      outcome,
      durationMs,
      error,
    });
  }
}
