import slotOf from 'cluster-key-slot';
import type { Operation } from './script.js';

export interface Call {
  readonly operation: Operation;
  readonly keys: readonly string[];
  readonly args: readonly (string | number)[];
  readonly payload?: string;
}

interface PendingCall extends Call {
  readonly resolve: (reply: unknown) => void;
  readonly reject: (error: unknown) => void;
}

interface Batch {
  readonly calls: PendingCall[];
  readonly shared: Map<string, unknown>;
  bytes: number;
}

type Arguments<Parameters> = { readonly [Index in keyof Parameters]: string | number };

/** Small enough that Redis works on one batch while this process prepares the next. */
const BATCH_CALLS = 48;
const BATCH_BYTES = 2 ** 20;

/**
 * Gives the calls of one turn of the event loop one command, since that costs both ends far more
 * than one more call in it does.
 */
export class Batcher {
  private batch: Batch | undefined;

  constructor(
    private readonly sendCommand: (calls: readonly Call[]) => Promise<unknown[]>,
    /** Whether a command must stay within one slot. A cluster may also hide behind a plain URL. */
    public enforcesSlots: boolean,
  ) {}

  /**
   * `args` are in the order of the operation's parameters. The call is sent after it was made, and
   * `keys` and `args` are not read before then.
   */
  run<Parameters extends readonly string[]>(
    operation: Operation<Parameters>,
    keys: readonly string[],
    args: Arguments<Parameters>,
    payload?: string,
  ): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const batch = this.batch ?? this.startBatch();
      batch.calls.push({ operation, keys, args, payload, resolve, reject });
      batch.bytes += payload?.length ?? 0;
      if (batch.calls.length >= BATCH_CALLS || batch.bytes >= BATCH_BYTES) this.flush();
    });
  }

  /** Makes calls, unless those of the same `name` have been made and are all still to be sent. */
  share<Reply extends object>(name: string, call: () => Reply): Reply {
    const batch = this.batch ?? this.startBatch();
    let reply = batch.shared.get(name) as Reply | undefined;
    if (reply === undefined) batch.shared.set(name, (reply = call()));
    return reply;
  }

  /** Sends the calls that have been made, without waiting for the end of the turn. */
  flush(): void {
    const calls = this.batch?.calls ?? [];
    this.batch = undefined;
    this.dispatch(calls);
  }

  private startBatch(): Batch {
    const batch: Batch = { calls: [], shared: new Map(), bytes: 0 };
    setImmediate(() => this.batch === batch && this.flush());
    return (this.batch = batch);
  }

  private dispatch(calls: readonly PendingCall[]): void {
    const commands = new Map<number, PendingCall[]>();
    for (const call of calls) {
      const slot = this.enforcesSlots ? slotOf(call.keys[0]!) : 0;
      const group = 2 * slot + Number(call.operation.stopsWhenFull === true);
      if (!commands.get(group)?.push(call)) commands.set(group, [call]);
    }
    for (const together of commands.values()) void this.send(together, this.enforcesSlots);
  }

  private async send(calls: readonly PendingCall[], isOneSlot: boolean): Promise<void> {
    try {
      const replies = await this.sendCommand(calls);
      calls.forEach(({ resolve, reject }, index) => {
        const reply = replies[index];
        if (reply instanceof Error) reject(reply);
        else resolve(reply);
      });
    } catch (error) {
      if (isOneSlot || !String(error).includes('CROSSSLOT')) {
        return calls.forEach(({ reject }) => reject(error));
      }
      // Redis ran none of it.
      this.enforcesSlots = true;
      this.dispatch(calls);
    }
  }
}
