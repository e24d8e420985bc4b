import { LRUCache } from 'lru-cache';
import { Content, unkept } from './entry.js';
import type { Result } from './events.js';
import { andThen, type Eventual } from './eventual.js';
import { takeReading } from './fetch.js';
import { Flight } from './flight.js';
import type { Audience } from './key.js';
import { LoaderCall, type Loader } from './loader-call.js';
import type { Copy } from './near-cache.js';
import { longestWait } from './policy.js';
import { Runtime } from './runtime.js';
import { scopeName } from './scopes.js';
import { SingleSource, type Task } from './source.js';
import type { ChangeKind, EntryKey, Verdict } from './store.js';
import type { Answer, Need } from './waiters.js';

/** A read that comes this soon after its key's confirmation failed does not wait for the store. */
const UNANSWERED_FOR = 100;

/** A definition at work in one process. Routes, service calls and the warmer all read through it. */
export class Reader extends Runtime {
  /** Plain integers, read at scrape: a metrics library's counter would cost more than the hit. */
  readonly reads: Record<Result, number> = { near: 0, redis: 0, stale: 0, miss: 0, error: 0 };
  flights: Map<string, Flight> = new Map();
  private readonly unansweredAt: LRUCache<string, number> = new LRUCache({ max: 1000 });

  /** Must be called in the async context that the loader is to run in. */
  task(id: string, loader: Loader, args: unknown, audience?: Audience): Task {
    return { key: this.keyOf(id, args, audience), source: new SingleSource(this, loader) };
  }

  /** One read: from this process's copy if that can be proved current, and else through a flight. */
  read(id: string, loader: Loader, args: unknown, audience?: Audience): Eventual<Answer> {
    if (this.isUnshared(id, args, audience)) {
      return this.loadUnshared([id], loader).then((loaded) => this.answerWith(loaded));
    }
    const hit = this.hit(id);
    if (hit && !(hit instanceof Promise)) return hit;
    const key = this.keyOf(id, args, audience); // Now, before the caller can change its arguments.
    const since = this.deps.clock.now();
    return andThen(
      hit,
      (answer) =>
        answer ?? this.readThrough({ key, source: new SingleSource(this, loader) }, since),
    );
  }

  /** Whether a read is to call its loader and share nothing. */
  isUnshared(id: string, args: unknown, audience?: Audience): boolean {
    const { isBypassed, writes } = this.deps;
    if (isBypassed() || LoaderCall.current?.loadsForItself(this, id)) return true;
    return writes.isInWrite && writes.isBeingWritten(this.keyOf(id, args, audience));
  }

  async loadUnshared<Value>(ids: readonly string[], loader: Loader<Value>): Promise<Value> {
    const parent = LoaderCall.current;
    const delegated = parent?.runtime === this ? parent.delegated : undefined;
    if (!delegated) this.reads.miss += ids.length;
    for (const id of ids) delegated?.add(id);
    try {
      const load = async (): Promise<Value> => loader(parent ?? new AbortController());
      return await this.deps.trace('load', this.name, ids.length, load);
    } finally {
      for (const id of ids) delegated?.delete(id);
    }
  }

  /** Gives an unshared value the form that the cache would, and refuses the same ones. */
  answerWith(loaded: unknown): Answer {
    const { format, clock } = this.deps;
    return {
      entry: unkept(Content.of('', loaded, format), undefined, clock.now()),
      result: 'miss',
    };
  }

  /** What the fleet has stored, with no load. Nothing rebuilds a stale copy here, so it will not do. */
  async stored(key: EntryKey): Promise<Answer | undefined> {
    const { near, deps } = this;
    if (deps.isBypassed()) return undefined;
    const isFresh = deps.clock.now() < (near.get(key.id)?.freshUntil ?? -Infinity);
    const hit = isFresh && (await this.hit(key.id));
    if (hit) return hit;
    const [copy, sent] = [near.get(key.id), this.now()];
    const reading = await deps.store
      .get(key, { have: copy?.content.loadId })
      .catch(this.reportStoreFailure);
    const entry = reading && takeReading(this, key, reading, copy, sent).stored;
    if (!entry) {
      this.reads.miss++;
      return undefined;
    }
    const isStale = entry.freshUntil <= sent.at;
    const parent = LoaderCall.current;
    if (isStale && !parent?.loadsForItself(this, key.id)) parent?.doubts.add('read-stale');
    return this.count(key.id, { entry, result: isStale ? 'stale' : 'redis' });
  }

  /** The part of a read that needs no loader. `undefined` if the rest must follow. */
  hit(id: string): Eventual<Answer | undefined> {
    const found = this.fromMemory(id);
    return isCopy(found) ? this.confirm([found]).then((answers) => answers[0]) : found;
  }

  /** An answer, or else a copy that may be served once the store has confirmed it. */
  fromMemory(id: string): Answer | Copy | undefined {
    if (LoaderCall.current) return undefined;
    const { action, copy, isStale } = this.near.lookup(id, false);
    // 1. A copy whose trust has run out has to be confirmed.
    if (!copy || action === 'confirm') return copy;
    // 2. A trusted copy is served at once. Half way through its trust, it is confirmed unawaited.
    if (action === 'recheck') void this.check([copy]);
    if (!copy.content.found || (isStale && this.policy.softTimeout > 0)) return undefined;
    return this.count(id, { entry: copy, result: isStale ? 'stale' : 'near' });
  }

  /** Answers with each copy that the store says is current. It never rejects. */
  confirm(copies: readonly Copy[]): Promise<(Answer | undefined)[]> {
    return this.check(copies).then((verdicts) =>
      copies.map((entry, at) => {
        const { id } = entry.key;
        if (verdicts[at] === true) return this.count(id, { entry, result: 'redis' });
        if (!verdicts[at]) return undefined;
        this.unansweredAt.set(id, this.deps.clock.now());
        this.near.requireRecheck(entry);
      }),
    );
  }

  /** @param since when the caller began to wait */
  async readThrough(task: Task, since: number): Promise<Answer> {
    const parent = LoaderCall.current;
    if (parent) return this.readForLoad(task, parent);
    const { id } = task.key;
    const { action, copy, isStale } = this.near.lookup(id, true);
    let answer: Answer;
    if (copy && action !== 'confirm') {
      // 3. A trusted copy that may be due for a rebuild is served while a flight finds out.
      if (action !== 'serve') this.flight(task).refresh();
      answer = { entry: copy, result: isStale ? 'stale' : 'near' };
    } else {
      // 4. Anything else waits for the flight.
      answer = await this.wait(task, since);
    }
    // 5. A stale answer is held back for `softTimeout`, in case the fresh one comes by then.
    if (answer.result === 'stale') answer = await this.holdBack(answer, task, since, false);
    return this.count(id, answer);
  }

  /** What a read does in the background, for an entry that is kept warm without any. */
  warm(task: Task): void {
    const restsUntil = this.failureOf(task.key)?.restsUntil ?? -Infinity;
    if (this.deps.isBypassed() || this.deps.clock.now() < restsUntil) return;
    const { action } = this.near.lookup(task.key.id, true);
    if (action !== 'serve') this.flight(task).refresh();
  }

  /** After the entry has been expired: resolves once it comes from a load that began later. */
  async rebuilt(task: Task): Promise<void> {
    if (this.deps.isBypassed()) return;
    await this.join(task, 'refresh', this.deps.clock.now() + longestWait(this.policy.loadTimeout));
  }

  /** The scope is named as in a `Notice`. */
  onChange(kind: ChangeKind, prefix: string | undefined, id: string | undefined): void {
    this.near.onChange(kind, scopeName(prefix, id));
    if (prefix !== undefined && id !== undefined) this.flights.get(id)?.onChange();
  }

  /** Stops the loads, frees their locks and turns the waiters away. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.flights.values()].map((flight) => flight.end()));
    this.share.close();
  }

  /** Asks the store which copies are current, and renews or ends the trust in each. */
  private async check(copies: readonly Copy[]): Promise<Verdict[]> {
    const sent = this.now();
    if (sent.at >= sent.trustLimit) return [];
    let verdicts: Verdict[];
    try {
      verdicts = await this.deps.store.confirm(copies);
    } catch (error) {
      verdicts = copies.map(() => ({ error }));
    }
    copies.forEach((copy, at) => {
      const verdict = verdicts[at]!;
      if (verdict === false) this.near.requireRecheck(copy);
      else if (verdict !== true) this.reportStoreFailure(verdict.error);
      else if (this.policy.near) this.near.set(copy.key, copy, sent);
    });
    return verdicts;
  }

  /**
   * A loader's own entry may have gone by the same change as the one that it reads. A copy that is a
   * moment behind would be stored again as a fresh value, so the store is always asked.
   */
  private async readForLoad(task: Task, parent: LoaderCall): Promise<Answer> {
    const { clock } = this.deps;
    const since = clock.now();
    let answer = await this.wait(task, since);
    // Nobody waits for a rebuild, so it awaits the next load, whose cool-down then paces it too.
    if (answer.result === 'stale')
      answer = await this.holdBack(answer, task, since, parent.isRebuild);
    const { builtAt, freshUntil } = answer.entry;
    if (answer.result === 'stale' || freshUntil <= builtAt) parent.doubts.add('read-stale');
    if (answer.result === 'near') parent.doubts.add('read-unconfirmed');
    return this.count(task.key.id, answer);
  }

  private holdBack(stale: Answer, task: Task, since: number, isPatient: boolean): Eventual<Answer> {
    const patience = isPatient ? this.policy.maxWait : this.policy.softTimeout;
    if (patience === 0) return stale;
    return this.join(task, isPatient ? 'refresh' : 'fresh', since + patience).catch(() =>
      this.deps.clock.now() < stale.entry.expiresAt ? stale : this.wait(task, since),
    );
  }

  private async wait(task: Task, since: number): Promise<Answer> {
    try {
      return await this.join(task, 'any', since + this.policy.maxWait);
    } catch (error) {
      this.reads.error++;
      throw error;
    }
  }

  private join(task: Task, need: Need, deadline: number): Promise<Answer> {
    const { id } = task.key;
    const parent = LoaderCall.current;
    const running = this.flights.get(id)?.load?.call;
    if (running && parent?.isAwaitedBy(running)) {
      const message = `A loader of "${this.name}" reads the entry that it is loading.`;
      return Promise.reject(new TypeError(message));
    }
    const sinceFailure = this.deps.clock.now() - (this.unansweredAt.get(id) ?? -Infinity);
    this.unansweredAt.delete(id);
    const caller = { ticket: this.near.tick(), deadline, need, parent, task };
    const answer = this.flight(task).join(caller, sinceFailure < UNANSWERED_FOR);
    return task.source.waitFor(parent?.standAsideFor(answer) ?? answer);
  }

  private flight(task: Task): Flight {
    const { id } = task.key;
    let flight = this.flights.get(id);
    if (flight === undefined) {
      flight = new Flight(this, task, () => this.forget(id));
      this.flights.set(id, flight);
    }
    flight.offer(task);
    return flight;
  }

  /** An old map's discarded tables keep its flights from being collected young, so it is renewed. */
  private forget(id: string): void {
    this.flights.delete(id);
    if (this.flights.size === 0) this.flights = new Map();
  }

  private count(id: string, answer: Answer): Answer {
    this.deps.hotKeys.record(id);
    if (answer.result === 'near') this.reads.near++;
    else this.reads[answer.result]++;
    return answer;
  }
}

export function isCopy(found: Answer | Copy | undefined): found is Copy {
  return found !== undefined && 'key' in found;
}
