import { Content, entryFrom } from './core/entry.js';
import type { Loader } from './core/load.js';
import { Reader } from './core/reader.js';
import type { Answer } from './core/waiters.js';

const NO_TIMES = {
  loadId: '',
  found: true,
  json: '',
  age: 0,
  freshFor: 0,
  livesFor: 0,
  buildMs: 0,
};

/**
 * For `enabled: false`: each read calls its loader, and shares nothing. The value still goes through
 * JSON, so it has the type that the cache gives it, and what the cache would refuse is refused.
 */
export class DisabledReader extends Reader {
  override async read(_id: string, loader: Loader): Promise<Answer> {
    const loaded = await loader({ signal: new AbortController().signal });
    const content = Content.of('', loaded, this.policy);
    this.reads.miss++;
    const now = this.deps.clock.now();
    return {
      entry: entryFrom(content, NO_TIMES, undefined, now),
      result: 'miss',
    };
  }

  override warm(): void {}

  override async rebuilt(): Promise<void> {}
}
