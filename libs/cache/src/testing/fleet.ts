import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { startRedis, startRedisCluster, startRedisSentinel } from '#local-stack';
import type { CacheSettings } from '../settings.js';
import { StampedeCache } from '../stampede-cache.js';
import type { CacheDefinition } from '../core/definition.js';
import { withAudience } from '../core/key.js';
import type { CacheEvent } from '../core/events.js';
import type { BackingStore } from '../stores/backing-store.js';
import { MemoryStore } from '../memory/memory-store.js';
import { createClient, isCluster, type RedisClient } from '../redis/connection.js';
import { RedisStore } from '../redis/redis-store.js';
import { faultyStore, type Faults } from './faulty-store.js';
import { ManualClock } from './manual-clock.js';

export interface Pod {
  readonly cache: StampedeCache;
  readonly clock: ManualClock;
  readonly faults: Faults;
  readonly events: CacheEvent[];
  /** Its rebuilds so far, as `trigger:outcome`. */
  rebuilds(): string[];
}

/** Caches that share a real Redis, under a namespace of their own and a clock that tests move. */
export class Fleet {
  readonly namespace = `t${randomUUID().slice(0, 8)}`;
  readonly pods: Pod[] = [];

  constructor(
    readonly url: string,
    readonly redis: RedisClient,
  ) {}

  async pod(options: Partial<CacheSettings> = {}): Promise<Pod> {
    const { namespace = this.namespace } = options;
    // No two pods agree on the time.
    const clock = new ManualClock(this.pods.length * 600_000);
    const { store, faults } = faultyStore(this.newStore(namespace, clock));
    // 0.5 is no jitter.
    const cache = new StampedeCache(store, { namespace, clock, random: () => 0.5, ...options });
    const events: CacheEvent[] = [];
    cache.onEvent((event) => events.push(event));
    const rebuilds = () =>
      events.flatMap((event) =>
        event.type === 'rebuilt' ? `${event.trigger}:${event.outcome}` : [],
      );
    const pod = { cache, clock, faults, events, rebuilds };
    this.pods.push(pod);
    await cache.open();
    return pod;
  }

  async start(count: number, options: Partial<CacheSettings> = {}) {
    const pods = await Promise.all(Array.from({ length: count }, () => this.pod(options)));
    return pods as [Pod, Pod, Pod, ...Pod[]];
  }

  key(rest: string) {
    return `${this.namespace}:${rest}`;
  }

  /** The entries, locks and cool-downs. Stamps and claims outlast them, and are left out. */
  async keys() {
    return (await this.allKeys()).filter((key) => !/:(#?stamp|mark$|claim$|tags$)/.test(key));
  }

  async allKeys() {
    const nodes = isCluster(this.redis) ? this.redis.nodes('master') : [this.redis];
    const found = await Promise.all(nodes.map((node) => node.keys(`*${this.namespace}:*`)));
    return found.flat().sort();
  }

  async storedJson(rest: string) {
    return (await this.redis.get(this.key(rest)))?.split('\n')[1];
  }

  /** Resolves when all that is left to happen waits for a gate, a timer or a broadcast. */
  async settle() {
    for (let calmTurns = 0; calmTurns < 3;) {
      await nextTurn();
      calmTurns = this.pods.some(({ faults }) => faults.pending > 0) ? 0 : calmTurns + 1;
    }
  }

  /** Lets time pass for Redis, whose clocks are TTLs, and for the pods not paused. */
  async elapse(ms: number, { paused = [] as Pod[] } = {}) {
    await this.settle();
    const age = `local ttl = redis.call('PTTL', KEYS[1])
      if ttl >= 0 then redis.call('PEXPIRE', KEYS[1], ttl - ARGV[1]) end`;
    const keys = this.redis ? await this.allKeys() : [];
    await Promise.all(keys.map((key) => this.redis.eval(age, 1, key, ms)));
    for (const pod of this.pods) if (!paused.includes(pod)) pod.clock.advance(ms);
    await this.settle();
  }

  async close() {
    await Promise.all(this.pods.map(({ cache }) => cache.close()));
  }

  protected newStore(namespace: string, clock: ManualClock): BackingStore {
    return new RedisStore({ redis: this.url, namespace, redisTimeoutMs: 10_000, clock });
  }
}

/** With no Redis a fleet is one process, which plays the part of every pod. */
class FleetOfOne extends Fleet {
  private store: any;

  override async start(count: number, options: Partial<CacheSettings> = {}) {
    const pod = await this.pod(options);
    return times(count, () => pod) as [Pod, Pod, Pod, ...Pod[]];
  }

  /** What it holds, named as in Redis. */
  override async keys() {
    return [...this.store.entries.keys()].sort((a, b) => (a < b ? -1 : 1));
  }

  override async storedJson(rest: string) {
    return this.store.entries.get(this.key(rest))?.entry.json;
  }

  protected override newStore(_namespace: string, clock: ManualClock) {
    return (this.store = new MemoryStore(clock));
  }
}

/** For what the core decides alike, however many servers hold the keys. */
export const STORES = { 'one Redis': () => startRedis(), 'no Redis': undefined };

/** For what rests on slots, scripts and broadcasts, which differ from one topology to the next. */
export const TOPOLOGIES = {
  ...STORES,
  'Redis Cluster': () => startRedisCluster(),
  Sentinel: () => startRedisSentinel(),
};

type StartServer = () => Promise<{ url: string; stop(): Promise<void> }>;

/** For a test that needs pods apart from each other, or looks into Redis: skipped with no Redis. */
export function testOnRedis(startServer: StartServer | undefined): typeof test {
  return startServer ? test : test.skip;
}

/** Starts Redis for the enclosing `describe`, and gives each of its tests a new fleet. */
export function useFleet(startServer: StartServer | undefined, onFleet: (fleet: Fleet) => void) {
  let server: Awaited<ReturnType<StartServer>>;
  let redis: RedisClient;
  let fleet: Fleet;
  afterEach(() => fleet.close());
  if (!startServer) return beforeEach(() => onFleet((fleet = new FleetOfOne('', redis))));
  beforeAll(async () => {
    server = await startServer();
    redis = createClient(server.url);
    await redis.connect();
  });
  beforeEach(() => onFleet((fleet = new Fleet(server.url, redis))));
  afterAll(async () => {
    redis.disconnect();
    await server.stop();
  });
}

/** Reads as a route does: for an audience if one is named, and telling how it was answered. */
export async function readAs(
  { cache }: Pod,
  definition: CacheDefinition<number>,
  args: number,
  audience: string | undefined,
  loader: () => unknown,
) {
  const reader = cache.reader(definition);
  const id = audience ? withAudience(reader.idOf(args), audience) : reader.idOf(args);
  const { entry, result } = await reader.read(id, loader, args, audience);
  return { value: entry.content.value as any, result };
}

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
