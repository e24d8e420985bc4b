import { AsyncResource } from 'node:async_hooks';
import { LRUCache } from 'lru-cache';
import { Content, entryFrom } from './entry.js';
import type { Result } from './events.js';
import { andThen, type Eventual } from './eventual.js';
import { Flight } from './flight.js';
import { joinSegments, type Audience } from './key.js';
import { Load, type LoadContext, type Loader, type Task } from './load.js';
import type { Copy } from './near-cache.js';
import { longestWait } from './policy.js';
import { Runtime } from './runtime.js';
import type { ChangeKind } from './store.js';
import type { Answer, Need } from './waiters.js';

/** A read that comes this soon after its key's confirmation failed does not wait for the store. */
const UNANSWERED_FOR = 100;

/** A definition at work in one process. Routes, service calls and the warmer all read through it. */
export class Reader extends Runtime {
  /** Plain integers, read at scrape: a metrics library's counter would cost more than the hit. */
  readonly reads: Record<Result, number> = { near: 0, redis: 0, stale: 0, miss: 0, error: 0 };
  readonly flights: Map<string, Flight> = new Map();
  private readonly unansweredAt: LRUCache<string, number> = new LRUCache({ max: 1000 });

  /** Must be called in the async context that the loader is to run in. */
  task(id: string, loader: Loader, args: unknown, audience?: Audience): Task {
    const named = this.definition.tags?.(args as never, audience);
    const tags = named ? [...new Set(named.map((tag) => joinSegments([tag])))].sort() : [];
    return { key: { space: this, id, tags }, loader, asyncContext: new AsyncResource('CacheLoad') };
  }

  /** One read: from this process's copy if that can be proved current, and else through a flight. */
  read(id: string, loader: Loader, args: unknown, audience?: Audience): Eventual<Answer> {
    const parent = Load.current;
    if (parent?.runtime === this && parent.task.key.id === id && !parent.isDelegating) {
      // A route's handler has called the service that reads the same entry.
      parent.isDelegating = true;
      return this.readUncached(loader, parent).finally(() => (parent.isDelegating = false));
    }
    if (parent?.runtime === this || (parent?.runtime.definition.tags && this.definition.tags)) {
      return this.readForLoad(this.task(id, loader, args, audience));
    }
    return andThen(
      this.hit(id),
      (answer) => answer ?? this.readThrough(this.task(id, loader, args, audience)),
    );
  }

  /** Shares nothing, but gives the value the form that the cache would, and refuses the same ones. */
  protected async readUncached(loader: Loader, context: LoadContext): Promise<Answer> {
    const content = Content.of('', await loader(context), this.deps.format);
    const times = { age: 0, freshFor: 0, livesFor: 0, buildMs: 0 };
    const entry = entryFrom(content, times, undefined, this.deps.clock.now());
    return { entry, result: 'miss' };
  }

  /** The part of a read that needs no loader. `undefined` if the rest must follow. */
  private hit(id: string): Eventual<Answer | undefined> {
    const { action, copy, isStale } = this.near.lookup(id, false);
    if (!copy) return undefined;
    // 1. A copy whose trust has run out is served once the store has confirmed it.
    if (action === 'confirm') return this.confirm(copy, true);
    // 2. A trusted copy is served at once. Half way through its trust, it is confirmed unawaited.
    if (action === 'recheck') void this.confirm(copy, false);
    if (!copy.content.found || (isStale && this.policy.softTimeout > 0)) return undefined;
    return this.count(id, { entry: copy, result: isStale ? 'stale' : 'near' });
  }

  /** What a read does in the background, for an entry that is kept warm without any. */
  warm(task: Task): void {
    const { action } = this.near.lookup(task.key.id, true);
    if (action !== 'serve') this.flight(task).refresh();
  }

  /** After the entry has been expired: resolves once it comes from a load that began later. */
  async rebuilt(task: Task): Promise<void> {
    await this.join(task, 'refresh', this.deps.clock.now() + longestWait(this.policy.loadTimeout));
  }

  /** @param scope as for `NearCache.onChange` */
  onChange(kind: ChangeKind, scope: string): void {
    this.near.onChange(kind, scope);
    this.flights.get(scope)?.onChange();
  }

  /** Stops the loads, frees their locks and turns the waiters away. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.flights.values()].map((flight) => flight.end()));
    this.share.close();
  }

  private confirm(copy: Copy, isAwaited: boolean): Eventual<Answer | undefined> {
    const { key, content } = copy;
    const sent = this.now();
    if (sent.at >= sent.trustLimit) return undefined;
    return this.deps.store.confirm(key, content.loadId).then(
      (isCurrent) => {
        if (!isCurrent) this.near.requireRecheck(copy);
        else if (this.policy.near) this.near.set(key, copy, sent);
        return isCurrent && isAwaited
          ? this.count(key.id, { entry: copy, result: 'redis' })
          : undefined;
      },
      (error: unknown) => {
        if (isAwaited) {
          this.unansweredAt.set(key.id, this.deps.clock.now());
          this.near.requireRecheck(copy);
        }
        return this.reportStoreFailure(error);
      },
    );
  }

  /**
   * For a loader whose own entry may have gone by the same change as this one. A copy that is a moment
   * behind, or stale, would be stored again as that entry's fresh value.
   */
  private async readForLoad(task: Task): Promise<Answer> {
    const copy = this.near.get(task.key.id);
    if (copy) this.near.requireRecheck(copy);
    const deadline = this.deps.clock.now() + this.policy.maxWait;
    return this.count(task.key.id, await this.join(task, 'fresh', deadline));
  }

  private async readThrough(task: Task): Promise<Answer> {
    const { id } = task.key;
    const { maxWait, softTimeout } = this.policy;
    const now = this.deps.clock.now();
    const { action, copy, isStale } = this.near.lookup(id, true);
    let answer: Answer;
    if (copy && action !== 'confirm') {
      // 3. A trusted copy that may be due for a rebuild is served while a flight finds out.
      if (action !== 'serve') this.flight(task).refresh();
      answer = { entry: copy, result: isStale ? 'stale' : 'near' };
    } else {
      // 4. Anything else waits for the flight.
      try {
        answer = await this.join(task, 'any', now + maxWait);
      } catch (error) {
        this.reads.error++;
        throw error;
      }
    }
    // 5. A stale answer is held back for `softTimeout`, in case the fresh one comes by then.
    if (answer.result === 'stale' && softTimeout > 0) {
      const stale = answer;
      answer = await this.join(task, 'fresh', now + softTimeout).catch(() => stale);
    }
    return this.count(id, answer);
  }

  private join(task: Task, need: Need, deadline: number): Promise<Answer> {
    const { id } = task.key;
    const parent = Load.current;
    const running = this.flights.get(id)?.load;
    if (running && parent?.isAwaitedBy(running)) {
      const message = `A loader of "${this.name}" reads the entry that it is loading.`;
      return Promise.reject(new TypeError(message));
    }
    const sinceFailure = this.deps.clock.now() - (this.unansweredAt.get(id) ?? -Infinity);
    this.unansweredAt.delete(id);
    const caller = { ticket: this.near.tick(), deadline, need, parent };
    return this.flight(task).join(caller, sinceFailure < UNANSWERED_FOR);
  }

  private flight(task: Task): Flight {
    const { id } = task.key;
    let flight = this.flights.get(id);
    if (flight === undefined) {
      flight = new Flight(this, task, () => this.flights.delete(id));
      this.flights.set(id, flight);
    }
    flight.task = task;
    return flight;
  }

  private count(id: string, answer: Answer): Answer {
    this.deps.hotKeys.record(id);
    if (answer.result === 'near') this.reads.near++;
    else this.reads[answer.result]++;
    return answer;
  }
}
