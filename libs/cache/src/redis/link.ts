import { randomBytes } from 'node:crypto';
import { systemClock, type Clock } from '../core/clock.js';
import type { Notice } from '../core/store.js';
import { Batcher, type Call } from './batcher.js';
import { closeClient, createClient, isCluster, type RedisClient } from './connection.js';
import { withDeadline } from './deadline.js';
import { NAMESPACE_STAMP, PROBE } from './greeting-operations.js';
import { beside } from './keys.js';
import { Primaries } from './primaries.js';
import { outOfReach } from './primary.js';
import { compile, defineOperation, type Operation } from './script.js';
import { Subscription } from './subscription.js';

export interface LinkOptions {
  readonly redis: string | RedisClient;
  readonly namespace: string;
  /** After this many milliseconds without a reply, a read goes on without Redis. Default 250. */
  readonly redisTimeoutMs?: number;
  readonly clock?: Clock;
  /** @internal Is told once of a Redis that works, but at a price. */
  readonly warn?: (message: string) => void;
}

type ScriptCommand = (keyCount: number, ...args: (string | string[])[]) => Promise<unknown>;

const CONNECT_WAIT = 2000;
/** Stands for a notice's missing prefix or id. */
const ALL = '*';
const NO_ID_WARNING =
  'Redis reveals no replication id or run id, so it may have restarted unseen. Each process that connects to it therefore empties the whole cache. Allow the INFO command to prevent that.';

const ANNOUNCE = defineOperation({
  name: 'announce',
  keys: ['anyKey'],
  parameters: ['kind', 'prefix', 'id'],
  body: `
  announce(kind, prefix, id)
`,
});

/** A process's connections to Redis: one for the script's calls, and one for others' notices. */
export class Link {
  readonly namespace: string;
  readonly primaries: Primaries;
  readonly calls: Batcher;
  private readonly client: RedisClient;
  private readonly script: ScriptCommand;
  private readonly channel: string;
  private readonly subscription: Subscription;
  /** Tells this link's messages and tokens from every other's. */
  private readonly origin: string = randomBytes(9).toString('base64url');
  private onNotice: ((notice: Notice) => void) | undefined;
  private tokens: number = 0;

  constructor(options: LinkOptions, operations: readonly Operation[]) {
    const { redis, namespace, redisTimeoutMs = 250, clock = systemClock } = options;
    let { warn } = options;
    const client = (this.client = createClient(redis));
    client.defineCommand('stampede', {
      lua: compile([...operations, PROBE, NAMESPACE_STAMP, ANNOUNCE]),
    });
    this.script = (Reflect.get(client, 'stampede') as ScriptCommand).bind(client);
    this.namespace = namespace;
    // Channels are shared by all of a server's databases.
    this.channel = `${namespace}:changes:${isCluster(client) ? 0 : client.options.db}`;
    this.calls = new Batcher(
      (calls) => this.primaries.send(calls[0]!.keys[0]!, () => this.execute(calls)),
      isCluster(client),
    );
    this.subscription = new Subscription(client, this.channel, (text) => this.onMessage(text));
    this.primaries = new Primaries(client, namespace, {
      timeoutMs: redisTimeoutMs,
      clock,
      probe: (anchor) =>
        this.execute([{ operation: PROBE, keys: [beside(anchor, 'probe')], args: [] }]),
      readStamp: async (anchor, { next, seen }) => {
        const call = { operation: NAMESPACE_STAMP, keys: [beside(anchor, 'stamp')] };
        return (await this.execute([{ ...call, args: [next, seen] }]))[0] as string;
      },
      startOver: () => {
        warn?.(NO_ID_WARNING);
        warn = undefined;
        return Promise.all(this.primaries.anchors.map((each) => client.del(beside(each, 'stamp'))));
      },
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

  /** Tells the other processes of a change. It never rejects. */
  announce({ type, prefix = ALL, id = ALL }: Notice): Promise<unknown> {
    return this.calls.share(`${type} ${prefix} ${id}`, () => {
      const [anchor = this.primaries.anchors[0]!] = this.primaries.anchorPerUsableShard();
      return this.calls
        .run(ANNOUNCE, [beside(anchor, 'nothing')], [type, prefix, id])
        .catch(() => undefined);
    });
  }

  /** Makes data from before a change show as old, without waiting for a ping. It never rejects. */
  countChange(key: string): Promise<unknown> {
    const { calls, primaries } = this;
    const anchor = primaries.anchorNear(key);
    return calls.share(anchor, () => {
      const lineage = primaries.lineageOf(anchor);
      const args = [lineage.next, lineage.seen] as const;
      return calls.run(NAMESPACE_STAMP, [beside(anchor, 'stamp')], args).then(
        (stamp) => lineage.keepCount(stamp as string),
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

  private async execute(calls: readonly Call[]): Promise<unknown[]> {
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
    const token = this.newToken();
    const replies = await this.script(
      allKeys.length,
      allKeys,
      channel,
      origin,
      token,
      lines,
      payloads,
    );
    if (Array.isArray(replies) && replies.at(-1) === token) return replies as unknown[];
    // Replies are matched by their order, so after one is lost each goes to the wrong command.
    this.primaries.of(allKeys[0]!)?.reconnect();
    throw outOfReach('a reply has been lost');
  }
}
