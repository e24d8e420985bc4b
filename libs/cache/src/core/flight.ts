import { unkept, type Entry } from './entry.js';
import type { Trigger } from './events.js';
import { contentOf, takeReading } from './fetch.js';
import { isDueEarly } from './freshness.js';
import type { Permit } from './limiter.js';
import { Load, type LoadPlan } from './load.js';
import type { Copy, Moment } from './near-cache.js';
import type { Runtime } from './runtime.js';
import type { Task } from './source.js';
import { judge, nameLoad } from './stamps.js';
import type { Reading, Stamps, StoredContent } from './store.js';
import { LOADER_POLL, WAITER_POLL } from './timing.js';
import { Waiters, type Answer, type Caller } from './waiters.js';

/** `asking-again`: something has happened that the request under way may not reflect. */
type State = 'resting' | 'asking' | 'asking-again';

/** How a round of asking ends. Only `queued` keeps the flight's permit, or its place in the queue. */
type RoundEnd = 'queued' | undefined;

/**
 * All of one process's work on one key: one request to the store at a time and one load, shared by
 * every caller. It belongs to none of them, and ends when nobody waits and nothing runs.
 */
export class Flight {
  /** From when it is asked for until the loader ends, with the task that it was asked for. */
  admitted: { readonly permit: Permit; readonly task: Task } | undefined;
  load: Load | undefined;
  private readonly waiters: Waiters;
  private state: State = 'resting';
  private asking: Promise<void> | undefined;
  private lastRound: Promise<RoundEnd> | undefined;
  private hasAsked: boolean = false;
  private loading: Promise<void> | undefined;
  private cancelPoll: (() => void) | undefined;
  /** There is work to do even if nobody waits: a copy to check, or an entry to rebuild. */
  private inBackground: boolean = false;
  /** The store had nothing to serve, so whoever is answered next has waited for a load. */
  private hasMissed: boolean = false;
  private storeFailures: number = 0;
  /** XFetch: by how many build times this flight would rebuild early. */
  private lead: number | undefined;

  constructor(
    private readonly runtime: Runtime,
    private task: Task,
    private readonly onEnd: () => void,
  ) {
    this.waiters = new Waiters(runtime, this.wake);
  }

  /**
   * For a load that nobody waits for. The first task has the first round, so that a batch keeps its keys together. After that
   * it is the latest caller's, so that a flight that never ends does not hold on to an old request.
   */
  offer(task: Task): void {
    if (this.hasAsked) this.task = task;
  }

  /** @param storeFailed the caller has just waited for the store in vain */
  join(caller: Caller, storeFailed: boolean): Promise<Answer> {
    const answer = this.waiters.add(caller);
    // While a load is all that can help, its end or the poll brings the next round.
    const isOnlyWaiting = this.hasMissed && this.cancelPoll && !caller.parent;
    if (!isOnlyWaiting) this.ask(storeFailed);
    return answer;
  }

  /** Compares the near copy with the store, and rebuilds if that is due. Nobody waits for it. */
  refresh(): void {
    this.inBackground = true;
    this.ask();
  }

  onChange(): void {
    if (this.isWanted) this.ask();
  }

  /** Resolves once the store has been asked for all who wait now: by this round, or by the next. */
  async asked(): Promise<void> {
    await this.lastRound;
    await this.lastRound; // The next one by now, if there is one.
  }

  /** For a cache that has closed: turns the waiters away, and resolves once no lock is held. */
  async end(): Promise<void> {
    this.load?.call?.abort(this.runtime.unavailable('closing'));
    this.ask();
    await this.asking;
    await this.loading;
  }

  private get isWanted(): boolean {
    return (this.waiters.any || this.inBackground) && !this.runtime.isClosed;
  }

  /** A hot key with no near copy would send all of the fleet's reads to one shard. */
  private get isHot(): boolean {
    const { policy, deps } = this.runtime;
    const mayLag = policy.servesStale && !this.admitted && !this.waiters.anyIsExacting;
    return mayLag && deps.hotKeys.isHot(this.task.key.id);
  }

  private ask(storeFailed: boolean = false): void {
    if (this.state === 'resting') this.asking = this.askUntilQuiet(storeFailed);
    else this.state = 'asking-again';
  }

  private async askUntilQuiet(storeFailed: boolean): Promise<void> {
    const { waiters, runtime } = this;
    const { clock } = runtime.deps;
    this.cancelPoll?.();
    this.cancelPoll = undefined;
    do {
      this.state = 'asking' as State;
      const end = this.isWanted ? await (this.lastRound = this.round(storeFailed)) : undefined;
      if (!this.load && (end !== 'queued' || !this.isWanted)) this.releasePermit();
      [storeFailed, this.hasAsked] = [false, true];
    } while (this.state === 'asking-again');
    this.state = 'resting';

    if (runtime.isClosed) waiters.failUpTo(Infinity, runtime.unavailable('closing'));
    if (waiters.any) {
      this.cancelPoll = clock.after(this.admitted ? LOADER_POLL : WAITER_POLL, this.wake);
    } else if (!this.admitted && !this.load) {
      this.onEnd();
    }
  }

  private async round(storeFailed: boolean): Promise<RoundEnd> {
    const { runtime, waiters } = this;
    const { near, deps } = runtime;
    const { key } = this.task;
    const sent = runtime.now();

    // 1. Callers who came too late for the last reply are served by the copy that it left, but
    //    a loader is not.
    const copy = near.get(key.id);
    if (copy && near.isTrusted(key.id) && !waiters.parents.length) this.serve(copy, 'near', sent);
    if (sent.at >= sent.trustLimit) this.inBackground = false;
    if (!this.isWanted) return;
    if (storeFailed) return this.readWithoutStore(copy?.stamps);
    const wasInBackground = this.inBackground;
    this.inBackground = false;

    // 2. Read the entry and its stamps, and serve what they prove to be current.
    const reading = await deps.store
      .get(key, { have: copy?.content.loadId, hot: !copy && this.isHot })
      .catch(runtime.reportStoreFailure);
    if (!reading) return this.readWithoutStore(copy?.stamps);
    const { stored, entry } = takeReading(runtime, key, reading, copy, sent);
    if (entry) this.serve(entry, 'redis', sent);
    else this.hasMissed = true;
    if (entry && reading.isShardCopy) return;
    this.handOff(reading.entry, reading.stamps, copy);

    // 3. If a load is due, find out who runs it. A process that may be unable to keeps out of the way.
    const trigger = this.triggerFor(stored, sent.at);
    const isRebuild = wasInBackground || entry !== undefined;
    if (!trigger || !(waiters.any || (isRebuild && !this.load))) return;
    if (deps.reachesSource()) return this.getLock(trigger, reading, sent, isRebuild);
    if (waiters.any) return this.readWithoutStore(reading.stamps);
  }

  /** The permit comes before the lock, so that a load which has to queue keeps nobody else waiting. */
  private async getLock(
    trigger: Trigger,
    { entry, stamps }: Reading,
    sent: Moment,
    isRebuild: boolean,
  ): Promise<RoundEnd> {
    const { runtime, waiters } = this;
    const { deps } = runtime;
    const { key } = this.task;
    if (!this.load && !this.requestPermit(sent)) return;
    const own = this.load?.plan.loadId;
    const { permit, task } = this.admitted ?? {};
    const loadId = !own && permit?.grantor ? nameLoad(task!.key, stamps) : undefined;
    // Callers are owed the loader's own error, so a process that has none to give tries once.
    const failure = runtime.failureOf(key, stamps);
    const [seen, waiting] = [entry?.loadId, waiters.any];
    const skipsCoolDown = !failure && waiters.anyNeeds('any', 'fresh');
    const request = { loadId, seen, waiting, skipsCoolDown };
    const lock = await deps.store.lock(key, request).catch(runtime.reportStoreFailure);
    if (!lock) return this.readWithoutStore(stamps);

    // 4. A waiter can use any load that had not been overtaken when it first saw the lock.
    this.handOff(lock.handoff, stamps);
    const { holder, earlierLoads } = lock;
    const isSound = holder && sent.at < sent.trustLimit && judge(holder, stamps) === 'current';
    const running = [holder, own].filter((id) => !isSound || id !== holder);
    waiters.noteOutdated(sent.tick, [...earlierLoads, ...running]);

    if (lock.state === 'granted' && loadId) {
      if ((waiters.any || isRebuild) && !runtime.isClosed) {
        return this.start({ trigger, loadId, stamps, lock });
      }
      await deps.store.release(key, loadId, 0).catch(runtime.reportStoreFailure);
    } else if (lock.state === 'cooling-down') {
      if (failure) waiters.failUpTo(sent.tick, failure.error, isRefresh);
    } else if (lock.state === 'held') {
      if (!this.load) deps.emit({ type: 'lock-held', cache: runtime.name });
    } else if (!this.load) {
      this.inBackground ||= isRebuild;
      if (lock.state === 'free') return 'queued';
      this.ask();
    }
  }

  /** Without the store, a process serves what it has and loads for itself, no more than it must. */
  private readWithoutStore(stamps: Stamps | undefined): RoundEnd {
    const { runtime, waiters } = this;
    const { near, policy } = runtime;
    const { key } = this.task;
    const now = runtime.now(Infinity);
    this.storeFailures++;

    const copy = near.get(key.id);
    const usable = copy !== undefined && near.mayServeStale(copy);
    if (usable) {
      near.set(key, copy, now);
      this.serve(copy, 'near', now);
      if (now.at < copy.freshUntil) return;
    }
    if (this.load || runtime.isClosed || !(waiters.any || policy.servesStale)) return;
    // With nobody waiting, one slow reply is no reason to load without the lock.
    if (!waiters.any && this.storeFailures === 1) {
      this.refresh();
      return;
    }
    const failure = runtime.failureOf(key);
    if (failure && now.at < failure.coolsUntil) {
      waiters.failUpTo(now.tick, failure.error, isRefresh);
      return;
    }
    if (!this.requestPermit(now)) return;
    if (this.admitted?.permit.grantor) {
      const loadId = nameLoad(this.admitted.task.key, stamps);
      return this.start({ trigger: usable ? 'stale' : 'miss', loadId, stamps });
    }
    this.inBackground ||= usable || !waiters.any;
    return 'queued';
  }

  /**
   * Takes the permit, or queues for it, in the definition's share and with the loaders that wait for
   * this load. A warmed key goes first, and is never refused. False if the queue is full, and the
   * callers have been told so.
   */
  private requestPermit(asOf: Moment): boolean {
    const { runtime, waiters } = this;
    const task = waiters.firstTask ?? this.task;
    const { permit } = (this.admitted ??= { permit: task.source.permit, task });
    permit.hold(this.wake);
    const isWarmed = runtime.warmIds.has(task.key.id);
    permit.requestFrom(runtime.share, isWarmed);
    for (const { loan } of waiters.parents) permit.requestFrom(loan, false);
    if (permit.grantor || isWarmed || !runtime.share.isOverfull) return true;
    runtime.deps.emit({ type: 'shed', cache: runtime.name });
    waiters.failUpTo(asOf.tick, runtime.unavailable('overloaded'));
    return false;
  }

  private start(plan: LoadPlan): undefined {
    const { runtime, waiters } = this;
    const { task } = this.admitted!;
    const began = runtime.now(Infinity);
    const load = (this.load = new Load(runtime, task, plan, () => waiters.parents));

    // 5. The result is current for all who came before the loader began. If it passes the fence, it
    //    is also current for those who came before it was saved. Any others go round again.
    this.loading = load
      .run(() => this.releasePermit())
      .then(
        ({ entry, outcome, saved }) => {
          const passed = outcome.startsWith('stored') && saved.at < saved.trustLimit;
          const isKept = outcome !== 'fenced' && outcome !== 'withheld';
          if (isKept) runtime.near.set(task.key, entry, passed ? saved : began);
          waiters.answer(began.tick, { entry, result: 'miss' });
          if (passed) this.serve(entry, 'miss', saved);
          waiters.handOff(plan.loadId, () => plan.lock && entry);
        },
        (error: unknown) =>
          waiters.failUpTo(
            began.tick,
            error,
            (each) => load.call?.concerns(each.task.source) === false,
          ),
      )
      .finally(() => {
        this.load = undefined;
        this.ask();
      });
  }

  /** Why a load is due, if one is. */
  private triggerFor(stored: Entry | undefined, now: number): Trigger | undefined {
    const { policy, warmIds, deps } = this.runtime;
    if (!stored || stored.freshUntil <= now) {
      return this.waiters.anyNeeds('refresh') ? 'refresh' : stored ? 'stale' : 'miss';
    }
    const isWarmed = warmIds.has(this.task.key.id);
    this.lead ??= -Math.log(1 - deps.random());
    if (isDueEarly(stored, policy, isWarmed, this.lead, now)) return isWarmed ? 'warmer' : 'early';
  }

  private serve(entry: Entry, source: Answer['result'], asOf: Moment): void {
    const stale = entry.freshUntil <= asOf.at && this.runtime.near.mayServeStale(entry);
    const result = stale ? 'stale' : this.hasMissed ? 'miss' : source;
    this.hasMissed = false;
    this.waiters.answer(asOf.tick, { entry, result });
  }

  private handOff(stored: StoredContent | undefined, stamps: Stamps, copy?: Copy): void {
    if (!stored || !this.waiters.any || judge(stored.loadId, stamps) === 'lost') return;
    this.waiters.handOff(stored.loadId, () => {
      const content = contentOf(this.runtime, stored, copy);
      return content && unkept(content, stamps, this.runtime.deps.clock.now());
    });
  }

  private releasePermit(): void {
    const { admitted } = this;
    this.admitted = undefined;
    admitted?.permit.release(this.wake);
  }

  private readonly wake = (): void => this.ask();
}

function isRefresh({ need }: Caller): boolean {
  return need === 'refresh';
}
