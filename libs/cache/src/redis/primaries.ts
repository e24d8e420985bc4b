import { hash } from 'node:crypto';
import slotOf from 'cluster-key-slot';
import type { Redis } from 'ioredis';
import { isCluster, type RedisClient } from './connection.js';
import { anchorsOf } from './keys.js';
import { Lineage } from './lineage.js';
import { outOfReach, Primary, type PrimaryOptions } from './primary.js';

export interface PrimariesOptions extends Omit<
  PrimaryOptions,
  'probe' | 'readStamp' | 'onIdentityChange'
> {
  /** Rejects unless the server that has this anchor runs the cache's commands. */
  readonly probe: (anchor: string) => Promise<unknown>;
  readonly readStamp: (anchor: string, lineage: Lineage) => Promise<string>;
}

/** The address of the one server, where there is no cluster. */
const ONLY = '';
const REFRESH_SLOTS_EVERY = 1000;

/** Knows which server holds a key. Each has a circuit of its own, so one that fails stops no other. */
export class Primaries {
  readonly anchors: readonly string[];
  private readonly anchorSlots: readonly number[];
  private readonly connections: Map<string, Redis> = new Map();
  private readonly byAddress: Map<string, Primary> = new Map();
  private connectionError: Error | undefined;
  private slotRefresh: NodeJS.Timeout | undefined;
  /** Worked out when next asked for, after any change of servers or slots. */
  private identified: { readonly identity: string | undefined } | undefined;
  private isStarted: boolean = false;

  constructor(
    private readonly client: RedisClient,
    namespace: string,
    private readonly options: PrimariesOptions,
  ) {
    this.anchors = anchorsOf(namespace);
    this.anchorSlots = this.anchors.map((anchor) => slotOf(anchor));
    client.on('error', (error: Error) => (this.connectionError = error));
    client.on('ready', () => (this.connectionError = undefined));
    if (!isCluster(client)) {
      this.connections.set(ONLY, client);
      return;
    }
    client.on('+node', (node: Redis) => {
      const address = `${node.options.host}:${node.options.port}`;
      this.connections.set(address, node);
      this.byAddress.delete(address);
    });
    client.on('-node', (node: Redis, address: string) => {
      if (this.connections.get(address) !== node) return;
      this.connections.delete(address);
      this.byAddress.delete(address);
    });
    for (const event of ['ready', 'close', 'refresh', 'moved', '+node'])
      client.on(event, this.forgetIdentity);
    client.on('ready', () => void this.greetAll());
    client.on('refresh', () => void this.greetAll());
  }

  get anyUsable(): boolean {
    return this.anchors.some((anchor) => this.isUsable(anchor));
  }

  get identity(): string | undefined {
    return (this.identified ??= { identity: this.identityOfAll() }).identity;
  }

  /** To be called before the client connects. */
  start(): void {
    this.isStarted = true;
    const { client } = this;
    if (!isCluster(client)) return void this.at(ONLY);
    this.slotRefresh ??= setInterval(() => {
      if (client.status === 'ready') client.refreshSlotsCache();
    }, REFRESH_SLOTS_EVERY);
  }

  stop(): void {
    this.isStarted = false;
    clearInterval(this.slotRefresh);
    for (const primary of this.byAddress.values()) primary.stop();
  }

  /** Resolves once each shard that has an anchor has answered, or has failed to. */
  async greetAll(): Promise<void> {
    if (this.client.status !== 'ready') return;
    const shards = new Set(this.anchors.map((anchor) => this.of(anchor)));
    await Promise.allSettled([...shards].map(async (shard) => shard?.send(async () => undefined)));
  }

  /** Once this resolves, `replicationIdOf` gives the id of the server that replied. */
  async send<Reply>(key: string, command: () => Promise<Reply>): Promise<Reply> {
    const primary = this.client.status === 'ready' ? this.of(key) : undefined;
    if (!primary) throw outOfReach(this.connectionError?.message ?? 'not connected');
    const { identity } = this;
    const reply = await primary.send(command);
    const afterRedirection = this.of(key);
    if (afterRedirection === primary) return reply;
    await afterRedirection?.send(async () => undefined);
    // The caller may have trusted only the servers that it knew of. A slot that moves changes none.
    if (this.identity !== identity) throw outOfReach('its server has changed');
    return reply;
  }

  /** Throws if the connection has been lost since the key was read. */
  replicationIdOf(key: string): string {
    const id = this.of(key)?.replicationId;
    if (id === undefined) throw outOfReach('its server has changed');
    return id;
  }

  lineageOf(anchor: string): Lineage {
    return this.of(anchor)?.lineage ?? new Lineage();
  }

  of(key: string): Primary | undefined {
    const address = isCluster(this.client) ? this.addressOf(slotOf(key)) : ONLY;
    return address === undefined ? undefined : (this.byAddress.get(address) ?? this.at(address));
  }

  isUsable(key: string): boolean {
    return this.client.status === 'ready' && this.of(key)?.isUsable === true;
  }

  /** An anchor on the key's shard, if that has one. */
  anchorNear(key: string): string {
    return isCluster(this.client) ? this.anchorAt(this.addressOf(slotOf(key))) : this.anchors[0]!;
  }

  anchorPerUsableShard(): string[] {
    const onePerShard = new Set(this.anchors.map((anchor) => this.anchorNear(anchor)));
    return [...onePerShard].filter((anchor) => this.isUsable(anchor));
  }

  private identityOfAll(): string | undefined {
    const { client } = this;
    const addresses = isCluster(client) ? new Set(client.slots.map((nodes) => nodes[0]!)) : [ONLY];
    const primaries = [...addresses].map((each) => this.byAddress.get(each) ?? this.at(each));
    if (primaries.length === 0 || !primaries.every((each) => each?.identity)) return undefined;
    const identities = primaries.map((each) => each!.identity!);
    return hash('sha1', identities.sort().join(), 'base64url');
  }

  private readonly forgetIdentity = (): void => (this.identified = undefined);

  private anchorAt(address: string | undefined): string {
    const index = this.anchorSlots.findIndex((slot) => this.addressOf(slot) === address);
    return this.anchors[Math.max(index, 0)]!;
  }

  private addressOf(slot: number): string | undefined {
    return isCluster(this.client) ? this.client.slots[slot]?.[0] : ONLY;
  }

  private at(address: string): Primary | undefined {
    const connection = this.connections.get(address);
    if (!this.isStarted || !connection || connection.status === 'end') return undefined;
    const probe = (): Promise<unknown> => this.options.probe(this.anchorAt(address));
    const readStamp = (lineage: Lineage): Promise<string> =>
      this.options.readStamp(this.anchorAt(address), lineage);
    const onIdentityChange = this.forgetIdentity;
    const primary = new Primary(connection, {
      ...this.options,
      probe,
      readStamp,
      onIdentityChange,
    });
    this.byAddress.set(address, primary);
    return primary;
  }
}
