import type { Loader } from './core/load.js';
import { Reader } from './core/reader.js';
import type { Answer } from './core/waiters.js';

/** For `enabled: false`: each read calls its loader, and nothing is loaded without a read. */
export class DisabledReader extends Reader {
  override read(_id: string, loader: Loader): Promise<Answer> {
    this.reads.miss++;
    return this.readUncached(loader, { signal: new AbortController().signal });
  }

  override warm(): void {}

  override async rebuilt(): Promise<void> {}
}
