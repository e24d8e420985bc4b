import { LRUCache } from 'lru-cache';
import type { Clock } from './clock.js';
import type { AnyDefinition } from './definition.js';
import { CacheUnavailableError, type UnavailableReason } from './errors.js';
import type { CacheEvent, Result } from './events.js';
import { andThen, type Eventual } from './eventual.js';
import { Flight } from './flight.js';
import { hit } from './hits.js';
import { HotKeys } from './hot-keys.js';
import { joinSegments, type Audience, type KeySegment } from './key.js';
import { LoadLane, type LoadCap } from './load-lane.js';
import { inCallersContext, type Loader, type Task } from './load.js';
import { NearCache, type Copy } from './near-cache.js';
import type { Policy } from './policy.js';
import type { Change, Keyspace, LookRequest, News, Store } from './store.js';
import { LOCK_LIFE, MAX_WAIT, REPLICA_LIFE, WARMER_TICK } from './timing.js';
import type { Answer, Need } from './waiters.js';

/** What all of a cache's regions share. */
export interface Surroundings {
  readonly store: Store;
  readonly cap: LoadCap;
  readonly clock: Clock;
  readonly random: () => number;
  readonly emit: (event: CacheEvent) => void;
  readonly isCallersFault: (error: unknown) => boolean;
  readonly storeTrustLeft: () => number;
}

const EVERY_ID = '*';

interface CoolDown {
  readonly failures: number;
  readonly until: number;
  readonly cause: unknown;
}

/** A definition at work in one process. Routes, service calls and the warmer all read through it. */
export class Region implements Keyspace {
  readonly name: string;
  /** Plain integers, read at scrape: a metrics library's counter would cost more than the hit. */
  readonly reads: Record<Result, number> = { near: 0, redis: 0, stale: 0, miss: 0, error: 0 };
  readonly warmIds: ReadonlySet<string>;
  /** By id: what loads each warmed entry when there is no caller. */
  readonly warmTasks: Map<string, Task> = new Map();
  readonly near: NearCache;
  readonly lane: LoadLane;
  readonly hotKeys: HotKeys;
  readonly flights: Map<string, Flight> = new Map();
  /** This process's own failed loads, which pace it while the fleet's record is out of reach. */
  readonly coolDowns: LRUCache<string, CoolDown> = new LRUCache({ max: 1000 });
  /** Applied to whatever a loader returns, while it still has its classes. */
  beforeStore: ((loaded: unknown) => Promise<unknown>) | undefined;
  /** Whether some of its entries are an audience's own. Only the store has the list of those. */
  hasAudiences: boolean = false;
  closed: boolean = false;

  readonly store: Store;
  readonly clock: Clock;
  readonly random: Surroundings['random'];
  readonly emit: Surroundings['emit'];
  readonly isCallersFault: Surroundings['isCallersFault'];
  readonly storeTrustLeft: Surroundings['storeTrustLeft'];
  /** The latest changes that this process knows of. Replicas lag behind them. */
  private readonly changedAt: LRUCache<string, number> = new LRUCache({ max: 1000 });
  private readonly key: ((args: unknown) => readonly KeySegment[]) | undefined;

  constructor(
    readonly definition: AnyDefinition,
    readonly prefix: string,
    readonly policy: Policy,
    around: Surroundings,
  ) {
    this.name = definition.name;
    this.key = definition.key as Region['key'];
    this.warmIds = new Set(definition.warm?.map((args) => this.idOf(args)));
    this.near = new NearCache(policy, this.warmIds);
    this.lane = new LoadLane(this, around.cap);
    this.hotKeys = new HotKeys(around.clock, around.random);
    this.store = around.store;
    this.clock = around.clock;
    this.random = around.random;
    this.emit = around.emit;
    this.isCallersFault = around.isCallersFault;
    this.storeTrustLeft = policy.servesStale ? () => Infinity : around.storeTrustLeft;
  }

  idOf(args: unknown): string {
    return this.key ? joinSegments(this.key(args)) : '';
  }

  task(loader: Loader, args: unknown, audience?: Audience): Task {
    const tags = this.definition.tags?.(args as never, audience) ?? [];
    return { loader: inCallersContext(loader), tags: tags.map((tag) => joinSegments([tag])) };
  }

  /** Answers at once from a trusted copy, and otherwise as soon as the store or a load can. */
  read(id: string, loader: Loader, args: unknown, audience?: Audience): Eventual<Answer> {
    return andThen(
      hit(this, id),
      (answer) => answer ?? this.readThrough(id, this.task(loader, args, audience)),
    );
  }

  count(id: string, answer: Answer): Answer {
    this.hotKeys.record(id);
    if (answer.result === 'near') this.reads.near++;
    else this.reads[answer.result]++;
    return answer;
  }

  /** For each warmed entry, what a read does in the background. */
  warm(): void {
    for (const [id, task] of this.warmTasks) {
      this.checkIfDue(id, task, this.near.get(id), this.clock.now());
    }
  }

  /** Resolves once the entry comes from a load that began after this call. */
  async refresh(id: string, task: Task): Promise<void> {
    await this.change('expired', [id]);
    // The load that is running may have to end first, or its dead holder's lock to lapse.
    const deadline = this.clock.now() + 2 * this.policy.loadTimeout + LOCK_LIFE;
    await this.join(id, task, deadline, 'refresh');
  }

  /** Changes these entries, or all of them. This process obeys even if the store cannot be told. */
  async change(asked: Change, ids: readonly string[] | undefined): Promise<void> {
    const change = this.policy.servesStale ? asked : 'invalidated';
    const applyHere = (): void => {
      for (const id of ids ?? [undefined]) this.hear(change, id);
    };
    applyHere();
    try {
      await this.store.change(this, change, ids);
    } catch (error) {
      this.reportStoreFailure(error);
      if (this.hasAudiences) this.hear(change, undefined);
      throw new CacheUnavailableError(this.name, 'unreachable', undefined, error);
    } finally {
      applyHere(); // A read may have fetched the old entry again before the store changed it.
    }
  }

  hear(type: News, id: string | undefined): void {
    const now = this.clock.now();
    this.near.hear(type, id, now);
    if (type === 'invalidated' || type === 'expired') this.changedAt.set(id ?? EVERY_ID, now);
    if (id !== undefined) this.flights.get(id)?.hear(type);
    else for (const flight of this.flights.values()) flight.hear(type);
  }

  /**
   * How early this look would rebuild. XFetch draws it from the build time, once per look, so
   * that it does not grow with traffic. A warmed key also leaves room for its next check and build.
   */
  drawLead(id: string): LookRequest['lead'] {
    const builds = -Math.log(1 - this.random());
    if (!this.warmIds.has(id)) return { ms: 0, builds };
    const untilNextCheck = this.policy.nearTrust / 2 + WARMER_TICK;
    return { ms: Math.max(untilNextCheck, this.policy.fresh / 20), builds: Math.max(builds, 1.5) };
  }

  /** A hot key with no near copy would send all of the fleet's reads to one shard. */
  isReadFromReplicas(id: string): boolean {
    if (!this.policy.servesStale || !this.near.refuses(id) || !this.hotKeys.isHot(id)) return false;
    const changes = [id, EVERY_ID].map((each) => this.changedAt.get(each) ?? -Infinity);
    return this.clock.now() - Math.max(...changes) > REPLICA_LIFE;
  }

  unavailable(reason: UnavailableReason): CacheUnavailableError {
    return new CacheUnavailableError(this.name, reason);
  }

  readonly reportStoreFailure = (error: unknown): void => {
    this.emit({ type: 'store-failed', cache: this.name, error });
  };

  /** Stops the loads, frees their locks and turns the waiters away. */
  async close(): Promise<void> {
    this.closed = true;
    this.lane.abortAll();
    await Promise.all([...this.flights.values()].map((flight) => flight.end()));
  }

  private async readThrough(id: string, task: Task): Promise<Answer> {
    const now = this.clock.now();
    const copy = this.near.get(id);
    let answer: Answer;
    if (copy !== undefined && now < copy.trustedUntil) {
      this.checkIfDue(id, task, copy, now);
      answer = { entry: copy, result: now < copy.freshUntil ? 'near' : 'stale' };
    } else {
      try {
        answer = await this.join(id, task, now + MAX_WAIT, 'any');
      } catch (error) {
        this.reads.error++;
        throw error;
      }
    }
    const { softTimeout } = this.policy;
    if (answer.result === 'stale' && softTimeout > 0) {
      const stale = answer;
      answer = await this.join(id, task, now + softTimeout, 'fresh').catch(() => stale);
    }
    return this.count(id, answer);
  }

  private async join(id: string, task: Task, deadline: number, need: Need): Promise<Answer> {
    return this.lane.admit(id, () => this.flight(id, task).join(deadline, need));
  }

  private checkIfDue(id: string, task: Task, copy: Copy | undefined, now: number): void {
    if (copy !== undefined && now < copy.recheckAt) return;
    if (copy !== undefined) copy.recheckAt = copy.trustedUntil;
    this.flight(id, task).check();
  }

  private flight(id: string, task: Task): Flight {
    let flight = this.flights.get(id);
    if (flight === undefined) this.flights.set(id, (flight = new Flight(this, id, task)));
    flight.task = task;
    return flight;
  }
}
