import type { Redis } from 'ioredis';
import type { Clock } from '../core/clock.js';
import { withDeadline } from './deadline.js';
import { Lineage } from './lineage.js';

export interface PrimaryOptions {
  readonly timeoutMs: number;
  /** Times the pings. */
  readonly clock: Clock;
  /** Rejects unless the server runs the cache's commands. */
  readonly probe: () => Promise<unknown>;
  /** Counts on the namespace's stamp on this server and gives it, making it if it is missing or behind. */
  readonly readStamp: (lineage: Lineage) => Promise<string>;
  readonly onIdentityChange: () => void;
  /** Voids all that a server holds, since it tells no id. */
  readonly startOver: () => Promise<unknown>;
}

const PING_EVERY = 250;
const MOST_SILENCES = 5;
/** A connection that has been silent for this long is replaced. */
const LONGEST_SILENCE = 3000;
const ID_LENGTH = 8;
const NO_ID = '0'.repeat(ID_LENGTH);
/** Errors that are about one call or one slot, and say nothing of the server. */
const PASSING = /OOM|WRONGTYPE|CROSSSLOT|TRYAGAIN|CLUSTERDOWN/;

/**
 * One Redis server: whether it is usable, and which life it is in. A restart or a promotion may
 * have lost invalidations, and gives the server a new replication id. So the id is read before a
 * connection is used and with each ping, and entries are stamped with it.
 */
export class Primary {
  replicationId: string | undefined;
  /** The replication id, and the name of the namespace's lineage as of the last ping. */
  identity: string | undefined;
  lineage: Lineage = new Lineage();
  /** Calls in a row with no reply. Too many stop all calls until a ping has one, so none waits to find out. */
  private silences: number = 0;
  /** Why the server is unusable, if that is known. */
  private trouble: Error | undefined;
  private greeting: Promise<void> | undefined;
  private cancelPing: (() => void) | undefined;
  private isStopped: boolean = false;

  constructor(
    private readonly connection: Redis,
    private readonly options: PrimaryOptions,
  ) {
    connection.on('connect', () => this.replaceIfSilent(nextOf(connection, 'ready', 'close')));
    connection.on('ready', () => void this.greet().catch(() => undefined));
    connection.on('close', () => this.identify(undefined));
    connection.on('end', () => this.stop());
    connection.on('error', (error: Error) => {
      if (connection.status !== 'ready') this.trouble = outOfReach(error.message);
    });
    this.pingSoon();
  }

  get isUsable(): boolean {
    return this.replicationId !== undefined && !this.trouble && this.isAnswering;
  }

  /** Nothing sent here waits longer than the timeout. */
  async send<Reply>(command: () => Promise<Reply>): Promise<Reply> {
    if (this.trouble) throw this.trouble;
    if (!this.isAnswering) throw outOfReach('it does not answer');
    if (this.replicationId === undefined) await this.inTime(() => this.greet());
    try {
      return await this.inTime(command);
    } catch (error) {
      throw this.noteRefusal(error);
    }
  }

  /** Resolves once the server has told its id, and has shown that it takes the cache's commands. */
  greet(): Promise<void> {
    return (this.greeting ??= this.identifyAndProbe().finally(() => (this.greeting = undefined)));
  }

  /** For a connection whose replies can no longer be believed, or do not come. */
  reconnect(): void {
    if (!this.isStopped) this.connection.disconnect(true);
  }

  stop(): void {
    this.isStopped = true;
    this.cancelPing?.();
  }

  private get isAnswering(): boolean {
    return this.silences < MOST_SILENCES;
  }

  private async identifyAndProbe(): Promise<void> {
    try {
      const { status } = this.connection;
      if (status === 'close' || status === 'reconnecting') throw outOfReach('not connected');
      const id = await this.readId();
      await this.options.probe();
      if (id === undefined) throw outOfReach('it is a replica');
      if (id === NO_ID) {
        this.lineage = new Lineage();
        await this.options.startOver();
      }
      const stamp = await this.options.readStamp(this.lineage);
      this.replicationId = id;
      this.follow(stamp);
      this.trouble = undefined;
    } catch (error) {
      throw this.noteRefusal(error);
    }
  }

  /** `undefined` for a replica, which shows its primary's id whatever it has missed. */
  private async readId(): Promise<string | undefined> {
    const { connection } = this;
    if (this.replicationId === NO_ID) return connection.ping().then(() => NO_ID);
    for (const section of ['replication', 'server']) {
      const info = await connection.info(section).catch((error: Error) => {
        // Only a refusal of the command: a passing error must not set this process apart for good.
        if (isReply(error) && /NOPERM|command|\binfo\b/i.test(error.message)) return '';
        throw error;
      });
      if (typeof info !== 'string') throw outOfReach('a reply has been lost');
      if (info.includes('role:slave')) return undefined;
      const id = /^(?:master_replid|run_id):(\w+)/m.exec(info)?.[1];
      if (id) return id.padEnd(ID_LENGTH, '0').slice(0, ID_LENGTH);
    }
    return NO_ID;
  }

  private pingSoon(): void {
    if (this.isStopped) return;
    this.cancelPing = this.options.clock.after(PING_EVERY, () => {
      const pong = this.trouble || !this.replicationId ? this.greet() : this.refreshId();
      this.replaceIfSilent(pong);
      void withDeadline(pong, this.options.timeoutMs, this.bytesRead)
        .then(() => this.isAnswering || (this.silences = 0))
        .catch(() => undefined)
        .then(() => this.pingSoon());
    });
  }

  private async refreshId(): Promise<void> {
    const reading = this.options.readStamp(this.lineage).catch(() => undefined);
    const id = await this.readId();
    if (id !== this.replicationId) this.identify(id);
    void reading.then((stamp) => stamp && id === this.replicationId && this.follow(stamp));
  }

  /** Takes in a stamp that the server has just given. */
  private follow(stamp: string): void {
    this.lineage.follow(stamp);
    // A server with no id may be swapped for another behind its proxy, which must not continue its line.
    if (this.replicationId === NO_ID) this.lineage.next = '';
    if (this.replicationId) this.setIdentity(this.replicationId + this.lineage.name);
  }

  /** It has no identity until its stamp has been read. */
  private identify(id: string | undefined): void {
    this.replicationId = id;
    this.setIdentity(undefined);
  }

  private setIdentity(identity: string | undefined): void {
    if (identity === this.identity) return;
    this.identity = identity;
    this.options.onIdentityChange();
  }

  private async inTime<Reply>(command: () => Promise<Reply>): Promise<Reply> {
    try {
      const reply = await withDeadline(command(), this.options.timeoutMs, this.bytesRead);
      if (this.isAnswering) this.silences = 0;
      return reply;
    } catch (error) {
      if (!isReply(error)) this.silences++;
      throw error;
    }
  }

  /** There is no stream before the first connection. */
  private readonly bytesRead = (): number =>
    (this.connection.stream as Redis['stream'] | undefined)?.bytesRead ?? 0;

  /** ioredis's own `socketTimeout` would also fire when it was this process that stalled. */
  private replaceIfSilent(answer: Promise<unknown>): void {
    const ended = answer.catch(() => undefined);
    withDeadline(ended, Math.max(LONGEST_SILENCE, this.options.timeoutMs), this.bytesRead).catch(
      () => this.reconnect(),
    );
  }

  private noteRefusal(error: unknown): unknown {
    if (!isReply(error) || PASSING.test(error.message)) return error;
    const message = `Redis refuses the cache's commands: ${error.message}`;
    return (this.trouble = new Error(message, { cause: error }));
  }
}

export function outOfReach(reason: string): Error {
  return new Error(`Redis is out of reach: ${reason}`);
}

function isReply(error: unknown): error is Error {
  return (error as Error).name === 'ReplyError';
}

function nextOf(connection: Redis, ...events: string[]): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      for (const event of events) connection.off(event, done);
      resolve();
    };
    for (const event of events) connection.on(event, done);
  });
}
