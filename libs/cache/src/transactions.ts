import { AsyncLocalStorage } from 'node:async_hooks';

type Send = () => Promise<void>;

interface Transaction {
  readonly outer: Transaction | undefined;
  /** `undefined` once it has ended. Timers and sockets that it has made keep its context for ever. */
  held: Send[] | undefined;
}

/** Knows which calls come from inside `StampedeCache.transaction`, and holds back their changes. */
export class Transactions {
  /** Before Node 24 this slows every promise in the process, so it is on only while one is open. */
  private readonly context: AsyncLocalStorage<Transaction> = new AsyncLocalStorage();
  private open: number = 0;

  get isInside(): boolean {
    return this.open > 0 && this.around().length > 0;
  }

  /** Changes are sent however `work` ends, since a commit that has failed may yet have happened. */
  async run<Result>(work: () => Result | PromiseLike<Result>): Promise<Result> {
    const held: Send[] = [];
    const transaction: Transaction = { outer: this.around()[0], held };
    this.open++;
    try {
      return await this.context.run(transaction, async () => work());
    } finally {
      transaction.held = undefined;
      if (--this.open === 0) this.context.disable();
      // The work's outcome stands. The cache sends again whatever Redis has not taken.
      await Promise.allSettled(held.map((send) => send()));
    }
  }

  /** An inner one may be a savepoint or may commit by itself, so each sends it when it ends. */
  holdBack(send: Send): void {
    for (const { held } of this.around()) held?.push(send);
  }

  /** The open ones, from the innermost. */
  private around(): Transaction[] {
    const all: Transaction[] = [];
    for (let each = this.context.getStore(); each; each = each.outer) if (each.held) all.push(each);
    return all;
  }
}
