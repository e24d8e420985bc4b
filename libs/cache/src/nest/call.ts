import { StreamableFile } from '@nestjs/common';
import type { LoadContext } from '../core/loader-call.js';

/**
 * One call of a cached route or method. Make it, and what it holds, with `new`. Misses keep these
 * alive for long, and after a run of them V8 would allocate an object literal as long-lived for good,
 * which keeps every later request from being collected young and makes hits half as dear again.
 */
export abstract class Call {
  /** Set once it has been a load's loader, which may be after it has had its answer. */
  result: Promise<unknown> | undefined;
  /** Its result is one that the cache cannot keep, and is for this caller alone. */
  isUnkept: boolean = false;
  isAnswered: boolean = false;

  /** Whether nobody could tell its value from that value's JSON form. */
  abstract readonly takesJson: boolean;

  /** Runs the method. */
  abstract run(context?: LoadContext): Promise<unknown>;

  /** After `run`: throws if the method has done what an answer from the cache would not. */
  abstract assertRepeatable(): void;

  /** What it would give with no cache. The method runs only if it has not yet. */
  uncached(): Promise<unknown> {
    return this.result ?? this.run();
  }

  /** Nobody would read or close a file that a refresh in the background has opened. */
  keepToItself(value: unknown): void {
    this.isUnkept = true;
    if (this.isAnswered && value instanceof StreamableFile) value.getStream().destroy();
  }
}
