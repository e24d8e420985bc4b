import { randomUUID } from 'node:crypto';
import type { Clock } from '../core/clock.js';
import type {
  EntryKey,
  Keyspace,
  LockReply,
  LockRequest,
  Notice,
  SaveOutcome,
  StoredEntry,
} from '../core/store.js';
import { LOCK_RENEWAL, WAITER_POLL } from '../core/timing.js';
import { ForwardingStore, type BackingStore } from './forwarding-store.js';

/** A place in a definition's queue for the whole fleet. */
interface Turn {
  readonly space: Keyspace;
  readonly token: string;
  /** `unanswered`: the last request for it failed. `spare`: it has come, and no load has it yet. */
  state: 'queued' | 'unanswered' | 'spare' | 'in-use';
  /** The loads that use it, which are all of one `group`. */
  readonly loadIds: Set<string>;
  group?: object;
  cancelTimer?: () => void;
}

/**
 * Keeps `maxFleetLoads`: a lock is granted only together with a turn. A turn belongs to the process
 * and not to a key, since another process may well have loaded that key by the time it comes.
 */
export class FleetCap extends ForwardingStore {
  private readonly turns: Set<Turn> = new Set();
  /** By definition: the ids that were refused a free lock, with their groups. A turn wakes them. */
  private readonly refused: Map<Keyspace, Map<string, unknown>> = new Map();

  /** @param wake tells this process's readers that a lock is worth asking for again */
  constructor(
    store: BackingStore,
    private readonly clock: Clock,
    private readonly wake: (notice: Notice) => void,
  ) {
    super(store);
  }

  override open(onNotice: (notice: Notice) => void): Promise<void> {
    return super.open((notice) => {
      if (notice.type !== 'turn') return onNotice(notice);
      for (const turn of this.turns) if (turn.token === notice.id) void this.ask(turn);
    });
  }

  override async close(): Promise<void> {
    await Promise.all([...this.turns].map((turn) => this.end(turn)));
    await super.close();
  }

  override lock(key: EntryKey, request: LockRequest): Promise<LockReply> {
    const needsTurn =
      request.loadId && key.space.policy.maxFleetLoads < Infinity && !request.replacesLoad;
    return needsTurn ? this.lockInTurn(key, request) : super.lock(key, request);
  }

  override save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome> {
    this.endTurnOf(entry.loadId);
    return super.save(key, entry);
  }

  override release(key: EntryKey, loadId: string, failures: number): Promise<void> {
    this.endTurnOf(loadId);
    return super.release(key, loadId, failures);
  }

  private async lockInTurn(key: EntryKey, request: LockRequest): Promise<LockReply> {
    const turn = this.turnFor(key.space, request);
    if (turn === undefined) {
      const reply = await super.lock(key, { ...request, loadId: undefined });
      return reply.state === 'free' ? this.queue(key, request, reply) : reply;
    }
    this.refused.get(key.space)?.delete(key.id);
    turn.loadIds.add(request.loadId!);
    turn.group = request.group;
    if (turn.state === 'spare') this.enter(turn, 'in-use');
    let reply: LockReply | undefined;
    try {
      return (reply = await super.lock(key, request));
    } finally {
      if (reply?.state !== 'granted') turn.loadIds.delete(request.loadId!);
      if (turn.loadIds.size === 0) this.enter(turn, 'spare');
    }
  }

  private queue(
    key: EntryKey,
    request: LockRequest,
    free: LockReply,
  ): Promise<LockReply> | LockReply {
    const { space, id } = key;
    const unused = this.turnsOf(space).filter(({ state }) => state !== 'in-use');
    if (this.turnFor(space, request)) return this.lockInTurn(key, request);
    const ids = (this.refused.get(space) ?? new Map<string, unknown>()).set(
      id,
      request.group ?? id,
    );
    this.refused.set(space, ids);
    if (unused.length < Math.min(new Set(ids.values()).size, space.policy.maxFleetLoads)) {
      const turn: Turn = { space, token: randomUUID(), state: 'queued', loadIds: new Set() };
      this.turns.add(turn);
      this.enter(turn, 'queued');
      void this.ask(turn);
    }
    return free;
  }

  /** Each asking also renews the lease. If the store stops answering, the turn has come. */
  private async ask(turn: Turn): Promise<void> {
    const hasCome = await this.takeTurn(turn.space, turn.token).catch(() => undefined);
    if (!this.turns.has(turn) || turn.state === 'spare' || turn.state === 'in-use') return;
    // One slow reply is no reason to pass the cap.
    if (hasCome ?? turn.state === 'unanswered') this.enter(turn, 'spare');
    else turn.state = hasCome === false ? 'queued' : 'unanswered';
  }

  private enter(turn: Turn, state: Turn['state']): void {
    if (!this.turns.has(turn)) return;
    turn.state = state;
    turn.cancelTimer?.();
    turn.cancelTimer = this.clock.after(state === 'in-use' ? LOCK_RENEWAL : WAITER_POLL, () => {
      if (turn.state === 'spare') return void this.end(turn);
      this.enter(turn, turn.state);
      void this.ask(turn);
    });
    if (state !== 'spare') return;
    const ids = this.refused.get(turn.space)?.keys() ?? [];
    this.refused.delete(turn.space);
    for (const id of ids) this.wake({ type: 'released', prefix: turn.space.prefix, id });
  }

  private endTurnOf(loadId: string): void {
    for (const turn of this.turns) {
      if (turn.loadIds.delete(loadId) && turn.loadIds.size === 0) void this.end(turn);
    }
  }

  /** A turn that cannot be ended lapses. */
  private async end(turn: Turn): Promise<void> {
    turn.cancelTimer?.();
    this.turns.delete(turn);
    await this.endTurn(turn.space, turn.token).catch(() => undefined);
  }

  private turnFor(space: Keyspace, { group }: LockRequest): Turn | undefined {
    const turns = this.turnsOf(space);
    const shared = turns.find((turn) => group && turn.group === group && turn.state === 'in-use');
    return shared ?? turns.find(({ state }) => state === 'spare');
  }

  private turnsOf(space: Keyspace): Turn[] {
    return [...this.turns].filter((turn) => turn.space === space);
  }
}
