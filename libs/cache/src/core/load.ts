import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { withoutAudience } from './key.js';
import type { Place } from './places.js';

export interface LoadContext {
  /** Aborted at the definition's `loadTimeout` and at shutdown, never by a caller that leaves. */
  readonly signal: AbortSignal;
}

/** Reads a value from its source. `null` and `undefined` mean "not found". */
export type Loader<Value = unknown> = (context: LoadContext) => Value | PromiseLike<Value>;

/** How to rebuild one entry. */
export interface Task {
  readonly loader: Loader;
  readonly tags: readonly string[];
}

/** Whether a change finds the entry through an index, and not by its id alone. */
export function isIndexed(id: string, { tags }: Task): boolean {
  return tags.length > 0 || withoutAudience(id) !== id;
}

/** The caps that a load runs under, in the order in which it asks them for a place. */
export type Caps = readonly ((priority: number) => Place)[];

/** A load that has begun goes before all that have not. */
const RESUMING = 2;

/** Before Node 24 this slows every promise in the process, so it is on only while a loader runs. */
const running = new AsyncLocalStorage<Load>();
let runningCount = 0;

/** A load starts in the async context of whoever woke its flight, who may be another tenant. */
export function inCallersContext(loader: Loader): Loader {
  return AsyncResource.bind((load: LoadContext) => running.run(load as Load, loader, load));
}

/** One call of a loader, from the queue to its end. */
export class Load implements LoadContext {
  state: 'queued' | 'running' | 'ended' = 'queued';
  private readonly aborter: AbortController = new AbortController();
  private places: Place[] = [];
  /** For each read that the loader is waiting for: finds the load that will answer it. */
  private awaited: (() => Load | undefined)[] = [];
  private reject: ((reason: unknown) => void) | undefined;

  constructor(readonly caps: Caps) {}

  /** The load whose loader made the present call, if one did. */
  static get current(): Load | undefined {
    const load = running.getStore();
    return load?.state === 'running' ? load : undefined;
  }

  get signal(): AbortSignal {
    return this.aborter.signal;
  }

  /** Calls the loader once every cap has room. The caller calls `end` however this settles. */
  run(loader: Loader, priority: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.reject = reject;
      const start = (): unknown => {
        if (this.state === 'ended') return;
        this.state = 'running';
        runningCount++;
        return loader(this);
      };
      this.takePlaces(priority).then(start).then(resolve, reject);
    });
  }

  /** Fails the load even if its loader ignores the signal: a few hung ones would fill the cap. */
  abort(reason: Error): void {
    this.reject?.(reason);
    this.end();
    this.aborter.abort(reason);
  }

  end(): void {
    if (this.state === 'running' && --runningCount === 0) running.disable();
    this.state = 'ended';
    this.leavePlaces(0);
  }

  /** Whether this load is the other, or cannot end before the other does. */
  needs(other: Load): boolean {
    return this === other || this.awaited.some((find) => find()?.needs(other));
  }

  /**
   * While the loader waits for a read, steps out from under the caps in which that read's load will
   * need room. Those are the process's, which is last, and for a read of its own definition, all.
   */
  async waitFor<Answer>(
    read: Promise<Answer>,
    loadOfRead: () => Load | undefined,
    ofOwnDefinition: boolean,
  ): Promise<Answer> {
    this.awaited.push(loadOfRead);
    this.leavePlaces(ofOwnDefinition ? 0 : this.caps.length - 1);
    try {
      return await read;
    } finally {
      this.awaited = this.awaited.filter((each) => each !== loadOfRead);
      if (this.awaited.length === 0) await this.takePlaces(RESUMING);
    }
  }

  private async takePlaces(priority: number): Promise<void> {
    const { places } = this;
    for (const cap of this.caps.slice(places.length)) {
      if (this.state === 'ended' || places !== this.places) return;
      const place = cap(priority);
      places.push(place);
      await place.granted;
    }
  }

  private leavePlaces(from: number): void {
    for (const place of this.places.slice(from)) place.leave();
    this.places = this.places.slice(0, from);
  }
}
