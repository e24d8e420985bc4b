import { randomBytes } from 'node:crypto';
import type { Notice } from '../core/store.js';
import { Batcher } from './batcher.js';
import { Circuit } from './circuit.js';
import { createClient, isCluster, type RedisClient } from './connection.js';
import { withDeadline } from './deadline.js';
import { beside, type Script } from './script.js';
import { everyPrimary } from './shards.js';
import { Subscription } from './subscription.js';

export interface LinkOptions {
  readonly redis: string | RedisClient;
  readonly namespace: string;
  /** After this many milliseconds without a reply, a read goes on without Redis. Default 250. */
  readonly redisTimeoutMs?: number;
}

interface Call {
  readonly key: string;
  readonly args: readonly (string | number)[];
  readonly payload: string | undefined;
}

type Arguments<Parameters> = { readonly [Index in keyof Parameters]: string | number };
type ScriptCommand = (keyCount: number, ...args: (string | string[])[]) => Promise<unknown[]>;

const CONNECT_WAIT = 2000;
/** Small enough that Redis works on one batch while this process prepares the next. */
const BATCH_SIZE = 32;

/** A process's connections to Redis. Nothing sent here waits longer than the timeout. */
export class Link {
  readonly client: RedisClient;
  private readonly circuit: Circuit;
  private readonly channel: string;
  /** Tells this link's messages and tokens from every other's. */
  private readonly origin: string = randomBytes(9).toString('base64url');
  private readonly batchers: Map<Script, Batcher<Call>> = new Map();
  private tokens: number = 0;
  private subscription: Subscription | undefined;
  private connectionError: Error | undefined;

  constructor({ redis, namespace, redisTimeoutMs = 250 }: LinkOptions) {
    const client = (this.client = createClient(redis));
    client.on('connect', () => (this.connectionError = undefined));
    client.on('error', (error: Error & { command?: { name: string } }) => {
      this.connectionError = error;
      // ioredis would carry on in database 0.
      if (error.command?.name === 'select') client.disconnect(true);
    });
    this.circuit = new Circuit(redisTimeoutMs, () => client.ping());
    // Channels are shared by all of a server's databases.
    this.channel = `${namespace}:changes:${isCluster(client) ? 0 : client.options.db}`;
  }

  get available(): boolean {
    return this.client.status === 'ready' && this.circuit.closed;
  }

  async open(onNotice: (notice: Notice) => void): Promise<void> {
    await withDeadline(this.client.connect(), CONNECT_WAIT).catch(() => undefined);
    this.subscription = new Subscription(this.client, this.channel, (message) => {
      const [type, origin, prefix = '', id] = message.split(' ');
      // A process knows of its own changes, but not whose turn its last load has made way for.
      if (origin === this.origin && type !== 'turn') return;
      onNotice({ type: type as Notice['type'], prefix, id });
    });
    const subscribed = this.subscription.start();
    if (this.available) await subscribed;
  }

  close(): void {
    this.subscription?.stop();
    this.circuit.stop();
    this.client.disconnect();
  }

  /** Runs the script for one key. `args` are in the order of its parameters. */
  run<Parameters extends readonly string[]>(
    script: Script<Parameters>,
    key: string,
    args: Arguments<Parameters>,
    payload?: string,
  ): Promise<unknown> {
    const batcher = this.batchers.get(script) ?? this.define(script);
    return batcher.add({ key, args, payload });
  }

  /** Like `run`, but a call of the same `name` that has not been sent yet stands in for this one. */
  share<Parameters extends readonly string[]>(
    script: Script<Parameters>,
    key: string,
    args: Arguments<Parameters>,
    name: string,
  ): Promise<unknown> {
    const batcher = this.batchers.get(script) ?? this.define(script);
    return batcher.share(name, { key, args, payload: undefined });
  }

  /** Tells the other processes of a change to a whole definition. */
  async announce(type: Notice['type'], prefix: string): Promise<void> {
    await this.send(() => this.client.publish(this.channel, `${type} ${this.origin} ${prefix}`));
  }

  /** Every key that matches, on every shard, a page at a time. */
  async *scanKeys(pattern: string): AsyncGenerator<string[]> {
    for await (const primary of everyPrimary(this)) {
      yield* this.pages((cursor) => primary.scan(cursor, 'MATCH', pattern, 'COUNT', 1000));
    }
  }

  async *pages(scan: (cursor: string) => Promise<[string, string[]]>): AsyncGenerator<string[]> {
    let cursor = '0';
    do {
      const [next, page] = await this.send(() => scan(cursor));
      cursor = next;
      yield page;
    } while (cursor !== '0');
  }

  /** Unique across the fleet. */
  newToken(): string {
    return `${this.origin}${this.tokens++}`;
  }

  send<Reply>(command: () => Promise<Reply>): Promise<Reply> {
    if (this.client.status === 'ready') return this.circuit.run(command);
    const reason = this.connectionError?.message ?? 'not connected';
    return Promise.reject(new Error(`Redis is out of reach: ${reason}`));
  }

  /** In a cluster a command stays within one slot, and must name all the keys that it may touch. */
  private define(script: Script): Batcher<Call> {
    const { client } = this;
    const name = `stampede_${script.name}`;
    client.defineCommand(name, { lua: script.lua });
    const command = (Reflect.get(client, name) as ScriptCommand).bind(client);
    const companions = isCluster(client) ? script.companions : [];

    const together = (calls: Call[]): Promise<unknown[]> => {
      const keys: string[] = [];
      const payloads: string[] = [];
      let lines = '';
      for (const { key, args, payload } of calls) {
        keys.push(key);
        for (const companion of companions) keys.push(beside(key, companion));
        for (const arg of args) lines += `${arg} `;
        lines += '\n';
        if (payload !== undefined) payloads.push(payload);
      }
      return this.send(() =>
        command(keys.length, keys, this.channel, this.origin, lines, payloads),
      );
    };
    const apart = async (call: Call): Promise<unknown> =>
      together([call]).then(
        ([reply]) => reply,
        (error: unknown) => error,
      );
    const batcher = new Batcher<Call>(
      BATCH_SIZE,
      isCluster(client) ? (calls) => Promise.all(calls.map(apart)) : together,
    );
    this.batchers.set(script, batcher);
    return batcher;
  }
}
