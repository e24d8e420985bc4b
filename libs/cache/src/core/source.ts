import { AsyncResource } from 'node:async_hooks';
import { Permit } from './limiter.js';
import { LoaderCall, type Loader, type Wanted } from './loader-call.js';
import type { Runtime } from './runtime.js';
import type { EntryKey } from './store.js';

/** One caller's way to get the values that it has asked for. It is made in that caller's context. */
export interface Source {
  /** What the next call of its loader runs under. The keys of one call share it. */
  readonly permit: Permit;
  /** For a source of many keys. */
  asksFor?(id: string): boolean;
  load(wanted: Wanted): Promise<unknown>;
  /** Gives back the answer that its caller now has to wait for. */
  waitFor<Answer>(answer: Promise<Answer>): Promise<Answer>;
}

/** How to rebuild one entry. */
export interface Task {
  readonly key: EntryKey;
  readonly source: Source;
}

export class SingleSource implements Source {
  private own: Permit | undefined;
  private readonly asyncContext: AsyncResource = new AsyncResource('CacheLoad');

  constructor(
    private readonly runtime: Runtime,
    private readonly loader: Loader,
  ) {}

  get permit(): Permit {
    return (this.own ??= new Permit());
  }

  load(wanted: Wanted): Promise<unknown> {
    return new LoaderCall(this.runtime, [wanted]).run(this.loader, this.asyncContext);
  }

  waitFor<Answer>(answer: Promise<Answer>): Promise<Answer> {
    return this.runtime.deps.trace('wait', this.runtime.name, 1, () => answer);
  }
}
