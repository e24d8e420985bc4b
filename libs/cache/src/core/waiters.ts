import type { Entry } from './entry.js';
import type { Result } from './events.js';
import type { LoaderCall } from './loader-call.js';
import type { Runtime } from './runtime.js';
import type { Task } from './source.js';
import { LONGEST_TIMER } from './timing.js';

export interface Answer {
  readonly entry: Entry;
  readonly result: Exclude<Result, 'error'>;
}

/** Only `any` takes a stale entry, and only a `refresh` sits out a cool-down. */
export type Need = 'any' | 'fresh' | 'refresh';

export interface Caller {
  /** The tick at which it arrived. */
  readonly ticket: number;
  readonly deadline: number;
  readonly need: Need;
  /** The call whose loader it is, if any. */
  readonly parent: LoaderCall | undefined;
  readonly task: Task;
}

interface Waiter extends Caller {
  /** The loads that may have missed a write which came before this caller. */
  outdatedLoads: readonly (string | undefined)[] | undefined;
  readonly resolve: (answer: Answer) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * The callers of one key. One who arrives after a request to the store was sent cannot use its
 * reply, since a write may have come in between. So a reply settles callers only `upTo` its tick.
 */
export class Waiters {
  private queue: Waiter[] = [];
  private alarm: { readonly at: number; readonly cancel: () => void } | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly onTimeout: () => void,
  ) {}

  get any(): boolean {
    return this.queue.length > 0;
  }

  /** That of the caller who has waited longest, so that no other's failing loader can starve it. */
  get firstTask(): Task | undefined {
    return this.queue[0]?.task;
  }

  get parents(): LoaderCall[] {
    return this.queue.map((caller) => caller.parent).filter((call) => call !== undefined);
  }

  /** Whether anyone must have the store's own word, and not a shard copy's. */
  get anyIsExacting(): boolean {
    return this.queue.some(({ need, parent }) => need !== 'any' || parent);
  }

  anyNeeds(...needs: Need[]): boolean {
    return this.queue.some((caller) => needs.includes(caller.need));
  }

  add({ ticket, deadline, need, parent, task }: Caller): Promise<Answer> {
    this.wakeBy(deadline);
    return new Promise((resolve, reject) => {
      this.queue.push({
        ticket,
        deadline,
        need,
        parent,
        task,
        outdatedLoads: undefined,
        resolve,
        reject,
      });
    });
  }

  answer(upTo: number, answer: Answer): void {
    const stale = answer.result === 'stale';
    const due = this.take((caller) => caller.ticket <= upTo && (!stale || caller.need === 'any'));
    for (const waiter of due) waiter.resolve(answer);
  }

  /** Tells the callers who see the lock for the first time which loads are too old for them. */
  noteOutdated(upTo: number, loadIds: Waiter['outdatedLoads']): void {
    for (const each of this.queue) if (each.ticket <= upTo) each.outdatedLoads ??= loadIds;
  }

  /** Gives an overtaken load's result to the callers who came before it was overtaken. */
  handOff(loadId: string, read: () => Entry | undefined): void {
    const isInTime = (waiter: Waiter): boolean => waiter.outdatedLoads?.includes(loadId) === false;
    const entry = this.queue.some(isInTime) && read();
    if (entry) for (const waiter of this.take(isInTime)) waiter.resolve({ entry, result: 'miss' });
  }

  failUpTo(tick: number, error: unknown, isSpared?: (caller: Caller) => boolean): void {
    const due = this.take((caller) => caller.ticket <= tick && !isSpared?.(caller));
    for (const waiter of due) waiter.reject(error);
  }

  private wakeBy(at: number): void {
    if (this.alarm && this.alarm.at <= at) return;
    const { clock } = this.runtime.deps;
    this.cancelAlarm();
    const delay = Math.min(at - clock.now(), LONGEST_TIMER);
    this.alarm = { at, cancel: clock.after(delay, () => this.failOverdue()) };
  }

  private cancelAlarm(): void {
    this.alarm?.cancel();
    this.alarm = undefined;
  }

  private failOverdue(): void {
    const now = this.runtime.deps.clock.now();
    const overdue = this.take((caller) => caller.deadline <= now);
    this.cancelAlarm();
    for (const waiter of overdue) waiter.reject(this.runtime.unavailable('timeout'));
    for (const { deadline } of this.queue) this.wakeBy(deadline);
    if (overdue.length > 0) this.onTimeout();
  }

  private take(isDue: (waiter: Waiter) => boolean): Waiter[] {
    const due: Waiter[] = [];
    const rest: Waiter[] = [];
    for (const waiter of this.queue) (isDue(waiter) ? due : rest).push(waiter);
    this.queue = rest;
    if (rest.length === 0) this.cancelAlarm();
    return due;
  }
}
