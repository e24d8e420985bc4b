import { randomUUID } from 'node:crypto';
import type { Clock } from '../core/clock.js';
import type { Keyspace, Turn } from '../core/store.js';
import { WAITER_POLL } from '../core/timing.js';
import type { BackingStore } from './backing-store.js';

/** Keeps `maxFleetLoads`: a semaphore in the store, which a loader holds while it runs. */
export class FleetCap {
  /** By token: asks whether that turn has come, which also renews its lease. */
  private readonly askers: Map<string | undefined, () => void> = new Map();

  constructor(
    private readonly store: BackingStore,
    private readonly clock: Clock,
  ) {}

  /** If the store does not answer, the turn has come. A turn that cannot be ended lapses. */
  queue(space: Keyspace): Turn {
    const { store, clock, askers } = this;
    const token = randomUUID();
    const take = (): Promise<boolean> => store.takeTurn(space, token);
    let cancelPoll: (() => void) | undefined;
    let begin: () => void;
    const come = new Promise<void>((resolve) => (begin = resolve));

    const ask = (): void => {
      cancelPoll?.();
      cancelPoll = clock.after(WAITER_POLL, ask);
      // One slow reply is no reason to pass the cap.
      const asking = take().catch(() => !askers.has(token) || take());
      asking.then((hasCome) => hasCome && begin(), begin);
    };
    const end = (): void => {
      if (!askers.delete(token)) return;
      cancelPoll?.();
      begin();
      store.endTurn(space, token).catch(() => undefined);
    };
    askers.set(token, ask);
    ask();
    return { come, end };
  }

  /** A broadcast has said that this token is next. */
  wake(token: string | undefined): void {
    this.askers.get(token)?.();
  }
}
