import { setTimeout as sleep } from 'node:timers/promises';
import { range } from 'd3-array';
import {
  ownerOf,
  type RedisServer,
  startPostgresCopy,
  startRedis,
  startRedisCluster,
  startRedisSentinel,
  TcpProxy,
  waitUntil,
} from '#local-stack';
import type { Pod } from '../harness/pod.js';
import type { Roster } from '../harness/roster.js';
import type { Stack } from '../harness/stack.js';
import { LISTINGS } from './shoppers.js';

const FAILOVER_TIMEOUT_MS = 60_000;
const OLD_DATA_MS = 1500;

export interface Stage {
  readonly stack: Stack;
  readonly roster: Roster;
  /** How long each state lasts under traffic. */
  readonly holdMs: number;
}

/** Has `undo` run at the end, the last one first. */
type Defer = (undo: () => Promise<unknown>) => void;

/**
 * A change of servers under three pods. It starts those pods and the Redis servers that it needs,
 * and stops them at its end. It rejects if the change did not take place.
 */
export type Upheaval = (stage: Stage) => Promise<void>;

function upheaval(play: (stage: Stage, defer: Defer) => Promise<void>): Upheaval {
  return async (stage) => {
    const { roster, holdMs } = stage;
    const residents = new Set(roster.serving);
    const undos: Parameters<Defer>[0][] = [];
    try {
      await play(stage, (undo) => undos.unshift(undo));
      await sleep(holdMs);
    } finally {
      const guests = roster.serving.filter((pod) => !residents.has(pod));
      await Promise.all(guests.map((pod) => roster.retire(pod)));
      for (const undo of undos) await undo();
    }
  };
}

async function startPodsOn({ roster, holdMs }: Stage, ...urls: string[]): Promise<Pod[]> {
  const pods = await Promise.all(urls.map((url) => roster.start({ REDIS_URL: url })));
  await sleep(holdMs);
  return pods;
}

async function untilInfoHas(node: RedisServer, text: string): Promise<void> {
  // A server closes its clients' connections when its role changes.
  const hasIt = async (): Promise<boolean> =>
    (await node.call<string>('INFO', 'all').catch(() => '')).includes(text);
  await waitUntil(hasIt, `the Redis on port ${node.port} to show ${text}`, FAILOVER_TIMEOUT_MS);
}

/**
 * One pod cannot hear the sentinel, and so stays with the old primary while the others follow a
 * failover. That lasts until the sentinel demotes the old one, about ten seconds later.
 */
const sentinelPartition = upheaval(async (stage, defer) => {
  const { url, nodes, sentinel, stop } = await startRedisSentinel();
  defer(stop);
  const [deposed, promoted] = nodes as [RedisServer, RedisServer];
  const toSentinel = await TcpProxy.start(sentinel);
  defer(() => toSentinel.stop());
  await startPodsOn(stage, url, url, url.replace(`:${sentinel.port}`, `:${toSentinel.port}`));

  toSentinel.refuse();
  await sentinel.call('SENTINEL', 'FAILOVER', 'main');
  await untilInfoHas(promoted, 'cmdstat_evalsha');
  await sleep(stage.holdMs);
  await deposed.call('CONFIG', 'RESETSTAT');
  await untilInfoHas(deposed, 'cmdstat_evalsha');
  await untilInfoHas(deposed, 'role:slave');
  toSentinel.restore();
});

/** A primary that holds a listing crashes. It comes back as a replica, and is handed its slots again. */
const clusterFailover = upheaval(async (stage, defer) => {
  const cluster = await startRedisCluster({ replicas: 1 });
  defer(cluster.stop);
  const key = `catalog:listing:v3:${LISTINGS[0]}`;
  const primary = await ownerOf(cluster, key);
  const replica = cluster.nodes[cluster.nodes.indexOf(primary) + 3]!;
  await untilInfoHas(replica, 'master_link_status:up');
  await startPodsOn(stage, cluster.url, cluster.url, cluster.url);

  await primary.kill();
  await untilInfoHas(replica, 'role:master');
  await sleep(stage.holdMs);
  await primary.restart();
  await untilInfoHas(primary, 'master_link_status:up');
  // A node ignores the request of a replica that it does not know yet.
  const id = await replica.call<string>('CLUSTER', 'MYID');
  const isKnown = async (): Promise<boolean> =>
    (await replica.call<string[]>('CLUSTER', 'REPLICAS', id)).length > 0;
  await waitUntil(isKnown, 'the new primary to know its replica');
  await sleep(stage.holdMs);
  await primary.call('CLUSTER', 'FAILOVER');
  await untilInfoHas(primary, 'role:master');
});

/** A rollout with a new `REDIS_URL`: each pod is stopped once its successor is ready. */
const redisMove = upheaval(async (stage, defer) => {
  const from = await startRedis();
  defer(() => from.stop());
  const to = await startRedis();
  defer(() => to.stop());
  for (const old of await startPodsOn(stage, from.url, from.url, from.url)) {
    await startPodsOn(stage, to.url);
    await stage.roster.retire(old);
  }
});

/** A clean restart, and then a crash, which also empties the table of cursors. */
const postgresRestart = upheaval(async (stage) => {
  const { postgres, redis } = stage.stack;
  await startPodsOn(stage, redis.url, redis.url, redis.url);
  await postgres.restart();
  await sleep(stage.holdMs);
  await postgres.kill();
  await postgres.restart();
});

/** Three pods, of which the first reaches Postgres through the proxy that this resolves to. */
async function startWithOneApart(stage: Stage, defer: Defer): Promise<TcpProxy> {
  const { stack, roster } = stage;
  const proxy = await TcpProxy.start(stack.postgres);
  defer(() => proxy.stop());
  const apart = await roster.start({ DATABASE_URL: proxy.url });
  await startPodsOn(stage, stack.redis.url, stack.redis.url);
  roster.apart.add(apart);
  return proxy;
}

/** One pod's packets to Postgres are lost, and its connections never come back. */
const podCutOff = upheaval(async (stage, defer) => {
  const proxy = await startWithOneApart(stage, defer);
  proxy.blackHole();
  await sleep(stage.holdMs);
  proxy.restore();
});

/** For one pod, the database's name leads to a standby that is ever further behind. */
const standby = upheaval(async (stage, defer) => {
  const copy = await startPostgresCopy(stage.stack.postgres, 'standby');
  defer(() => copy.stop());
  const proxy = await startWithOneApart(stage, defer);
  for (const server of [copy, stage.stack.postgres]) {
    proxy.pointAt(server);
    proxy.cut();
    await sleep(stage.holdMs / 2);
  }
});

const connectionsTerminated = upheaval(async (stage) => {
  const { postgres, sql } = stage.stack;
  const DATABASE_URL = `${postgres.url}?application_name=victim`;
  await Promise.all(range(3).map(() => stage.roster.start({ DATABASE_URL })));
  for (const end = performance.now() + stage.holdMs; performance.now() < end; await sleep(20)) {
    await sql.query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'victim'",
    );
  }
});

/** Redis's keys are copied, and the copy takes their place when it is a second or two old. */
const oldDataSwappedIn = upheaval(async (stage, defer) => {
  const redis = await startRedis();
  defer(() => redis.stop());
  await startPodsOn(stage, redis.url, redis.url, redis.url);
  const copy =
    "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', key, key, 'DB', 1) end";
  for (let swaps = 0; swaps < 3; swaps++) {
    await redis.call(
      'EVAL',
      `redis.call('SELECT', 1) redis.call('FLUSHDB') redis.call('SELECT', 0) ${copy}`,
      '0',
    );
    await sleep(OLD_DATA_MS);
    await redis.call('SWAPDB', '0', '1');
    await sleep(OLD_DATA_MS);
  }
});

export const UPHEAVALS = {
  'sentinel-partition': sentinelPartition,
  'cluster-failover': clusterFailover,
  'redis-move': redisMove,
  'postgres-restart': postgresRestart,
  'pod-cut-off': podCutOff,
  standby,
  'connections-terminated': connectionsTerminated,
  'old-data-swapped-in': oldDataSwappedIn,
} satisfies Record<string, Upheaval>;
