import { randomBytes } from 'node:crypto';
import slotOf from 'cluster-key-slot';
import { systemClock, type Clock } from '../core/clock.js';
import type { Notice } from '../core/store.js';
import { closeClient, createClient, isCluster, type RedisClient } from './connection.js';
import { withDeadline } from './deadline.js';
import { beside } from './keys.js';
import { Primaries } from './primaries.js';
import { compile, defineOperation, type Operation } from './script.js';
import { Subscription } from './subscription.js';

export interface LinkOptions {
  readonly redis: string | RedisClient;
  readonly namespace: string;
  /** After this many milliseconds without a reply, a read goes on without Redis. Default 250. */
  readonly redisTimeoutMs?: number;
  readonly clock?: Clock;
}

interface Call {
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
type ScriptCommand = (keyCount: number, ...args: (string | string[])[]) => Promise<unknown[]>;

const CONNECT_WAIT = 2000;
/** Small enough that Redis works on one batch while this process prepares the next. */
const BATCH_CALLS = 48;
const BATCH_BYTES = 2 ** 20;
/** Pings keep the namespace's stamp alive, so that an idle cache keeps its identity. */
const STAMP_LIFE = 60_000;
/** Stands for a notice's missing prefix or id. */
const ALL = '*';

/** Uses each command that reads and writes depend on. */
const PROBE = defineOperation({
  name: 'probe',
  keys: ['key'],
  parameters: [],
  body: `
  redis.call('DEL', key)
  for _, call in ipairs({ { 'SET', '' }, { 'PEXPIRE', '1000' }, { 'APPEND', '-' }, { 'SETRANGE', '0', '-' },
    { 'GETRANGE', '0', '0' }, { 'GET' }, { 'EXISTS' }, { 'PTTL' }, { 'DEL' } }) do
    redis.call(call[1], key, unpack(call, 2))
  end
`,
});

const NAMESPACE_STAMP = defineOperation({
  name: 'namespaceStamp',
  keys: ['key'],
  parameters: ['lineage', 'unwanted'],
  body: `
  if unwanted ~= '' and string.match(text('GET', key) or '', '^[^/]*') == unwanted then redis.call('DEL', key) end
  return (string.match(stamp(key, '${STAMP_LIFE}', lineage), '^[^/]*'))
`,
});

const ANNOUNCE = defineOperation({
  name: 'announce',
  keys: ['anyKey'],
  parameters: ['kind', 'prefix', 'id'],
  body: `
  announce(kind, prefix, id)
`,
});

/**
 * A process's connections to Redis. The calls of one turn of the event loop share a command, since
 * that costs both ends far more than one more call in it does.
 */
export class Link {
  readonly namespace: string;
  readonly primaries: Primaries;
  /** Whether a command must stay within one slot. A cluster may also hide behind a plain URL. */
  enforcesSlots: boolean;
  private readonly client: RedisClient;
  private readonly script: ScriptCommand;
  private readonly channel: string;
  private readonly subscription: Subscription;
  /** Tells this link's messages and tokens from every other's. */
  private readonly origin: string = randomBytes(9).toString('base64url');
  private onNotice: ((notice: Notice) => void) | undefined;
  private batch: Batch | undefined;
  private tokens: number = 0;

  constructor(options: LinkOptions, operations: readonly Operation[]) {
    const { redis, namespace, redisTimeoutMs = 250, clock = systemClock } = options;
    const client = (this.client = createClient(redis));
    client.defineCommand('stampede', {
      lua: compile([...operations, PROBE, NAMESPACE_STAMP, ANNOUNCE]),
    });
    this.script = (Reflect.get(client, 'stampede') as ScriptCommand).bind(client);
    this.namespace = namespace;
    this.enforcesSlots = isCluster(client);
    // Channels are shared by all of a server's databases.
    this.channel = `${namespace}:changes:${isCluster(client) ? 0 : client.options.db}`;
    this.subscription = new Subscription(client, this.channel, (text) => this.onMessage(text));
    this.primaries = new Primaries(client, namespace, {
      timeoutMs: redisTimeoutMs,
      clock,
      probe: (anchor) =>
        this.execute([{ operation: PROBE, keys: [beside(anchor, 'probe')], args: [] }]),
      readStamp: (anchor, lineage, unwanted = '') =>
        this.execute([
          {
            operation: NAMESPACE_STAMP,
            keys: [beside(anchor, 'stamp')],
            args: [lineage, unwanted],
          },
        ]).then(String),
      startOver: () =>
        Promise.all(this.primaries.anchors.map((anchor) => client.del(beside(anchor, 'stamp')))),
    });
  }

  get isCluster(): boolean {
    return isCluster(this.client);
  }

  async open(onNotice: (notice: Notice) => void): Promise<void> {
    this.onNotice = onNotice;
    this.primaries.start();
    const connected = this.client.connect().then(() => this.primaries.greetAll());
    await withDeadline(connected, CONNECT_WAIT).catch(() => undefined);
    const subscribed = this.subscription.start();
    if (this.primaries.anyUsable) await subscribed;
  }

  close(): void {
    this.subscription.stop();
    this.primaries.stop();
    closeClient(this.client);
  }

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

  /** Tells the other processes of a change. It never rejects. */
  announce({ type, prefix = ALL, id = ALL }: Notice): Promise<unknown> {
    return this.share(`${type} ${prefix} ${id}`, () => {
      const [anchor = this.primaries.anchors[0]!] = this.primaries.anchorPerUsableShard();
      return this.run(ANNOUNCE, [beside(anchor, 'nothing')], [type, prefix, id]).catch(
        () => undefined,
      );
    });
  }

  /** Unique across the fleet. */
  newToken(): string {
    return `${this.origin}${this.tokens++}`;
  }

  private onMessage(message: string): void {
    const [type, origin, prefix, id] = message.split(' ') as [Notice['type'], ...string[]];
    // A process knows of its own changes, but not whose turn its last load has made way for.
    if (origin === this.origin && type !== 'turn') return;
    this.onNotice?.({ type, prefix: prefix === ALL ? undefined : prefix, id });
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
      const replies = await this.primaries.send(calls[0]!.keys[0]!, () => this.execute(calls));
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

  private execute(calls: readonly Call[]): Promise<unknown[]> {
    const allKeys: string[] = [];
    const payloads: string[] = [];
    let lines = '';
    for (const { operation, keys, args, payload } of calls) {
      allKeys.push(...keys);
      lines += `${operation.name} ${keys.length} `;
      for (const arg of args) lines += `${arg} `;
      lines += '\n';
      if (payload !== undefined) payloads.push(payload);
    }
    const { channel, origin } = this;
    return this.script(allKeys.length, allKeys, channel, origin, this.newToken(), lines, payloads);
  }
}
