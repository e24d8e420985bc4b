import type { Clock } from './clock.js';
import type { Policy } from './policy.js';

export interface LoadLimits {
  /** How many loaders run at once in this process. Keep it below the database pool. Default 64. */
  readonly maxLoads?: number;
  /** How many more loads of one definition may wait, before the rest are shed. Default 10,000. */
  readonly maxQueuedLoads?: number;
}

/** A loader that is still running this long after its timeout is taken to be dead. */
const WRITE_OFF_AFTER = 60_000;

/** The process's cap on running loaders. Each definition draws on it through a share of its own. */
export class Limiter {
  readonly maxQueued: number;
  private readonly maxLoads: number;
  /** The last permits go only to definitions that have none, so that no slow one blocks the rest. */
  private readonly reserved: number;
  private readonly shares: Share[] = [];

  constructor({ maxLoads = 64, maxQueuedLoads = 10_000 }: LoadLimits) {
    if (!(maxLoads >= 1 && maxQueuedLoads >= 0)) {
      throw new TypeError('maxLoads must be a number from 1, and maxQueuedLoads one from 0.');
    }
    this.maxLoads = maxLoads;
    this.maxQueued = maxQueuedLoads;
    this.reserved = maxLoads > 2 ? Math.ceil(maxLoads / 8) : 0;
  }

  /** What may be served stale is the slow kind and can wait: no two such shares fill the cap. */
  addShare(policy?: Policy): Share {
    const most = policy?.servesStale ? Math.floor((this.maxLoads - 1) / 2) : this.maxLoads;
    const share = new Share(this, Math.max(1, Math.min(most, policy?.maxFleetLoads ?? Infinity)));
    this.shares.push(share);
    return share;
  }

  hasRoom(share: Share): boolean {
    const taken = this.shares.reduce((sum, each) => sum + each.taken, 0);
    return share.taken < share.size && taken < this.maxLoads - (share.taken ? this.reserved : 0);
  }

  /** Gives a free permit to the waiting share that has the fewest. */
  passOn(): void {
    const waiting = this.shares.filter((share) => share.queued > 0 && this.hasRoom(share));
    const [share] = waiting.sort((a, b) => a.taken - b.taken);
    if (share === undefined) return;
    const [permit] = share.urgent.size > 0 ? share.urgent : share.ordinary;
    permit?.grantFrom(share);
    this.passOn();
  }
}

export class Share {
  taken: number = 0;
  readonly urgent: Set<Permit> = new Set();
  readonly ordinary: Set<Permit> = new Set();
  /** Ends the count of each loader that has passed its timeout and is still running. */
  private readonly abandoned: Set<() => void> = new Set();

  constructor(
    readonly limiter: Limiter,
    readonly size: number,
  ) {}

  get queued(): number {
    return this.urgent.size + this.ordinary.size;
  }

  get isOverfull(): boolean {
    return this.ordinary.size > this.limiter.maxQueued;
  }

  /**
   * Counts a loader that ignores its abort signal. A share's worth of them run outside the cap, so
   * that a few hung ones block nothing. Any more count against it, so that they cannot pile up.
   */
  abandon(loader: Promise<unknown>, clock: Clock): void {
    const counts = this.abandoned.size >= this.size;
    const forget = (): void => {
      if (!this.abandoned.delete(forget)) return;
      cancelWriteOff();
      if (counts) this.giveBack();
    };
    const cancelWriteOff = clock.after(WRITE_OFF_AFTER, forget);
    this.abandoned.add(forget);
    if (counts) this.taken++;
    loader.then(forget, forget);
  }

  giveBack(): void {
    this.taken--;
    this.limiter.passOn();
  }

  close(): void {
    for (const forget of this.abandoned) forget();
  }
}

/**
 * The right to run one loader, which lasts while any flight holds it. It may queue in several
 * shares, and the first with room grants it.
 */
export class Permit {
  grantor: Share | undefined;
  private readonly queues: Set<Permit>[] = [];
  private readonly holders: Set<() => void> = new Set();

  /** @param onGrant called if the permit has had to wait */
  hold(onGrant: () => void): void {
    this.holders.add(onGrant);
  }

  release(onGrant: () => void): void {
    this.holders.delete(onGrant);
    if (this.holders.size === 0) this.withdraw();
  }

  requestFrom(share: Share, isUrgent: boolean): void {
    const queue = isUrgent ? share.urgent : share.ordinary;
    if (this.grantor || queue.has(this)) return;
    if (share.limiter.hasRoom(share)) this.grantFrom(share);
    else this.queues.push(queue.add(this));
  }

  grantFrom(share: Share): void {
    const waiting = this.queues.length > 0 ? [...this.holders] : [];
    this.withdraw();
    this.grantor = share;
    share.taken++;
    for (const onGrant of waiting) onGrant();
  }

  /** Gives the permit back, or stops waiting for it. */
  withdraw(): void {
    const { grantor } = this;
    this.grantor = undefined;
    for (const queue of this.queues.splice(0)) queue.delete(this);
    grantor?.giveBack();
  }
}
