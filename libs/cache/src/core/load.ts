import { entryFrom, type Entry } from './entry.js';
import { KeyChangedError } from './errors.js';
import type { Outcome, Trigger } from './events.js';
import { staleFromTheStart, toEntry } from './freshness.js';
import type { LoaderCall, Wanted } from './loader-call.js';
import type { Moment } from './near-cache.js';
import type { Runtime } from './runtime.js';
import type { Source, Task } from './source.js';
import type { EntryKey, SaveOutcome, Stamps } from './store.js';
import { coolDownAfter, HOLDER_CHECK, LOCK_RENEWAL } from './timing.js';

export interface LoadPlan {
  readonly trigger: Trigger;
  readonly loadId: string;
  readonly stamps: Stamps | undefined;
  /** Left out when the store is out of reach, and the result stays in this process. */
  readonly lock?: { readonly failures: number };
}

export interface LoadResult {
  readonly entry: Entry;
  readonly outcome: SaveOutcome | 'unshared' | 'withheld';
  /** When it was offered to the store. */
  readonly saved: Moment;
}

/** One load of one key, which has its permit and its lock: run, store, and release. */
export class Load implements Wanted {
  readonly key: EntryKey;
  call: LoaderCall | undefined;
  private readonly source: Source;
  private cancelRenewal: (() => void) | undefined;

  constructor(
    private readonly runtime: Runtime,
    { key, source }: Task,
    readonly plan: LoadPlan,
    readonly parents: () => LoaderCall[],
  ) {
    this.key = key;
    this.source = source;
  }

  /** Rejects with the loader's own error. */
  async run(onLoaderEnd: () => void): Promise<LoadResult> {
    const beganTick = this.runtime.near.tick();
    try {
      if (this.plan.lock) this.keepRenewing(this.runtime.deps.clock.now() + LOCK_RENEWAL);
      return await this.save(await this.source.load(this).finally(onLoaderEnd));
    } catch (error) {
      await this.fail(error, beganTick);
      throw error;
    } finally {
      this.cancelRenewal?.();
    }
  }

  get isRebuild(): boolean {
    return this.plan.trigger !== 'miss';
  }

  private get durationMs(): number {
    return this.call?.durationMs ?? 0;
  }

  /**
   * Offers the value to the store, which takes it only if nothing has overtaken the load. One that
   * was made from an outdated entry is never fresh.
   */
  private async save(loaded: unknown): Promise<LoadResult> {
    const { runtime, key, plan } = this;
    const { doubts } = this.call!;
    const saved = runtime.now();
    const { content, stored: asLoaded } = toEntry(runtime, plan.loadId, loaded, this.durationMs);
    // A process that works alone can confirm nothing, and keeps its values to itself.
    const isOutdated = doubts.has('read-stale') || (doubts.has('read-unconfirmed') && !!plan.lock);
    const stored = isOutdated ? staleFromTheStart(asLoaded, runtime.policy) : asLoaded;
    runtime.failures.delete(key.id);
    if (!runtime.fits(content)) {
      // The cool-down spaces out the rebuilds that nobody waits for, and fails no caller.
      await this.release(1 + (plan.lock?.failures ?? 0));
      this.report('unshared');
      return {
        entry: entryFrom(content, stored, plan.stamps, saved.at),
        outcome: 'withheld',
        saved,
      };
    }

    const saving = plan.lock && runtime.deps.store.save(key, stored);
    const outcome = (await saving?.catch(runtime.reportStoreFailure)) ?? 'unshared';
    if (outcome === 'unshared') void this.release(0);
    this.report(outcome === 'stored-stale' ? 'stored' : outcome);
    const times = outcome === 'stored-stale' ? { ...stored, freshFor: -stored.buildMs } : stored;
    const entry = entryFrom(content, times, plan.stamps, saved.at);
    return {
      entry: outcome === 'unshared' ? { ...entry, isShared: false } : entry,
      outcome,
      saved,
    };
  }

  /** Only a failure of the source starts a cool-down: not a caller's mistake, nor our shutdown. */
  private async fail(error: unknown, beganTick: number): Promise<void> {
    const { runtime, key, plan } = this;
    if (
      runtime.isClosed ||
      error instanceof KeyChangedError ||
      runtime.deps.isCallersFault(error)
    ) {
      if (!runtime.isClosed) this.report('refused', error);
      return this.release(0);
    }
    const inARow = 1 + Math.max(runtime.failureOf(key)?.inARow ?? 0, plan.lock?.failures ?? 0);
    const now = runtime.deps.clock.now();
    const [coolsUntil, restsUntil] = [now + coolDownAfter(inARow), now + this.durationMs];
    const failure = { error, inARow, coolsUntil, restsUntil, loadId: plan.loadId, beganTick };
    // Any of a batch's keys may be to blame. The cool-down then only paces rebuilds, and fails nobody.
    if (!this.call?.isForMany) runtime.failures.set(key.id, failure);
    this.report('failed', error);
    return this.release(inARow);
  }

  /** A renewal that fails changes nothing: whether the lock held is decided when saving. */
  private keepRenewing(dueAt: number): void {
    const { deps, policy, reportStoreFailure } = this.runtime;
    this.cancelRenewal = deps.clock.after(HOLDER_CHECK, () => {
      const [now, isAble] = [deps.clock.now(), deps.reachesSource()];
      if (!isAble) this.call?.endTurn();
      // A slow rebuild is worth more than the wait for its lock to lapse, since nobody is kept waiting.
      if (!isAble && !(policy.servesStale && this.isRebuild)) return void this.release(0);
      if (!isAble || now < dueAt) return this.keepRenewing(dueAt);
      this.keepRenewing(now + LOCK_RENEWAL);
      deps.store.renew(this.key, this.plan.loadId).catch(reportStoreFailure);
    });
  }

  private async release(failures: number): Promise<void> {
    const { deps, reportStoreFailure } = this.runtime;
    if (!this.plan.lock) return;
    await deps.store.release(this.key, this.plan.loadId, failures).catch(reportStoreFailure);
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
