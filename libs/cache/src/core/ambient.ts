import { AsyncLocalStorage } from 'node:async_hooks';

interface Frame<Value> {
  readonly value: Value;
  readonly outer: Frame<Value> | undefined;
  /** Timers and sockets that the work has made keep its context for ever. */
  hasEnded: boolean;
}

/** Tells a call which pieces of unfinished work it is part of. */
export class Ambient<Value> {
  /** Before Node 24 this slows every promise in the process, so it is on only while work runs. */
  private readonly storage: AsyncLocalStorage<Frame<Value>> = new AsyncLocalStorage();
  private running: number = 0;

  get isInside(): boolean {
    return this.running > 0 && this.around().length > 0;
  }

  /** From the innermost. */
  around(): Value[] {
    const values: Value[] = [];
    for (let frame = this.storage.getStore(); frame; frame = frame.outer) {
      if (!frame.hasEnded) values.push(frame.value);
    }
    return values;
  }

  async run<Result>(value: Value, work: () => Result | PromiseLike<Result>): Promise<Result> {
    let outer = this.storage.getStore();
    while (outer?.hasEnded) outer = outer.outer;
    const frame = { value, outer, hasEnded: false };
    this.running++;
    try {
      return await this.storage.run(frame, async () => work());
    } finally {
      frame.hasEnded = true;
      if (--this.running === 0) this.storage.disable();
    }
  }
}
