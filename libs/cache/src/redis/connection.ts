import { Cluster, Redis, type ClusterOptions, type RedisOptions } from 'ioredis';
import { nameClusterNode, nameSentinelServers, serverName } from './server-names.js';

export type RedisClient = Redis | Cluster;

const retrySoon = (attempt: number): number => Math.min(attempt * 100, 500);

/**
 * A command is sent now or fails. One that was queued, or sent again after a reconnect, would
 * arrive long after its caller gave up.
 */
const FAIL_FAST = {
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  connectTimeout: 2000,
  disconnectTimeout: 100,
  // These two send commands that some providers refuse. `Primary` checks the server instead.
  enableReadyCheck: false,
  disableClientInfo: true,
  socketTimeout: undefined,
  maintNotifications: 'disabled',
  retryStrategy: retrySoon,
  // A demoted primary keeps its connections. Reconnecting finds the new one.
  reconnectOnError: (error: Error): boolean => error.message.includes('READONLY'),
  lazyConnect: true,
} satisfies RedisOptions;

const CLUSTER_FAIL_FAST = {
  enableOfflineQueue: false,
  clusterRetryStrategy: retrySoon,
  retryDelayOnTryAgain: 20,
  retryDelayOnFailover: 0,
  // `Primaries` does this. ioredis's own timer never stops if it is closed during a refresh.
  slotsRefreshInterval: 0,
  lazyConnect: true,
} satisfies ClusterOptions;

const URL_PARTS =
  /^redis(?<tls>s)?(?:\+(?<topology>cluster|sentinel))?:\/\/(?:(?<credentials>.*)@)?(?<hosts>[^/?]+)(?<rest>.*)$/i;

/**
 * Makes a client of the cache's own, not yet connected, from a URL or from another client's options.
 *
 * - `redis://user:password@host:6379/0`
 * - `redis+cluster://user:password@host:port,host:port`
 * - `redis+sentinel://user:password@host:port,host:port/name/0?sentinelPassword=...`
 *
 * `rediss` in place of `redis` turns on TLS.
 */
export function createClient(source: string | RedisClient): RedisClient {
  const client = typeof source === 'string' ? fromUrl(source) : copyOf(source);
  const tls = isCluster(client) ? client.options.redisOptions?.tls : client.options.sentinelTLS;
  client.on('error', (error: Error & { command?: { name: string } }) => {
    explain(error, Boolean(tls));
    // ioredis would carry on in database 0.
    if (error.command?.name === 'select') client.disconnect(true);
  });
  if (tls && isCluster(client)) client.on('+node', nameClusterNode);
  return client;
}

function copyOf(source: RedisClient): RedisClient {
  // A key prefix would put a key and its lock in different slots: `namespace` does that job.
  const options = { ...FAIL_FAST, keyPrefix: '' };
  if (!isCluster(source)) return source.duplicate(options);
  const redisOptions = { ...source.options.redisOptions, ...options };
  return source.duplicate([], { ...CLUSTER_FAIL_FAST, keyPrefix: '', redisOptions });
}

/** For good: a cluster that is disconnected while it connects would otherwise come back. */
export function closeClient(client: RedisClient): void {
  for (const event of ['connect', 'ready', 'reconnecting'])
    client.on(event, () => client.disconnect());
  client.disconnect();
}

export function isCluster(client: RedisClient): client is Cluster {
  return client.isCluster;
}

/** A new connection to one server, for subscribing. In a cluster any node hears every message. */
export function createSubscriber(client: RedisClient): Redis | undefined {
  const nodes = isCluster(client) ? client.nodes('master') : [client];
  const node = nodes[Math.floor(Math.random() * nodes.length)];
  return node?.duplicate({ ...FAIL_FAST, autoResubscribe: false, retryStrategy: null });
}

/**
 * Adds the cause to an error in finding the servers. ioredis keeps the socket errors of that search
 * to itself, so for a certificate that is refused a hint is the best there is.
 */
function explain(error: Error & { lastNodeError?: Error }, usesTls: boolean): void {
  if (error.lastNodeError) error.message += ` Last error: ${error.lastNodeError.message}`;
  if (usesTls && error.message.endsWith('Last error: Connection is closed.')) {
    error.message += ' If the servers are up, check that their certificates are trusted.';
  }
}

function fromUrl(text: string): RedisClient {
  const { tls, topology, credentials, hosts, rest } = URL_PARTS.exec(text.trim())?.groups ?? {};
  const escaped = credentials?.replace(/[#/?\\]/g, encodeURIComponent) ?? '';
  const urls = (hosts ?? '')
    .split(',')
    .map((host) => URL.parse(`redis://${escaped}@${host.trim()}${rest ?? ''}`));
  const [first] = urls;
  if (!first?.hostname || !urls.every((url) => url !== null)) throw badUrl('it cannot be read');
  if ([...first.searchParams.keys()].some((name) => !/^sentinel(Username|Password)$/.test(name))) {
    throw badUrl('it has an unknown parameter. Write rediss://user:password@host:port/database');
  }

  const nodesOn = (defaultPort: number): { host: string; port: number }[] =>
    urls.map((url) => ({
      host: url.hostname.replace(/^\[|\]$/g, ''),
      port: Number(url.port || defaultPort),
    }));
  const path = first.pathname.split('/').filter(Boolean).map(decodeURIComponent);
  const options = {
    ...FAIL_FAST,
    username: decodeURIComponent(first.username) || undefined,
    password: decodeURIComponent(first.password) || undefined,
    tls: tls ? {} : undefined,
  };

  switch (topology?.toLowerCase()) {
    case 'cluster':
      if (databaseNumber(path[0]) !== 0) throw badUrl('a cluster has only database 0');
      return new Cluster(nodesOn(6379), {
        ...CLUSTER_FAIL_FAST,
        redisOptions: options,
        // Certificates name hosts, not the addresses that ioredis would resolve them to.
        ...(tls && { dnsLookup: (host, done) => done(null, host) }),
      });
    case 'sentinel':
      if (path[0] === undefined) throw badUrl("it must end in the primary's name");
      return new Redis({
        ...options,
        sentinels: nodesOn(26379),
        name: path[0],
        db: databaseNumber(path[1]),
        sentinelUsername: first.searchParams.get('sentinelUsername') ?? undefined,
        sentinelPassword: first.searchParams.get('sentinelPassword') ?? undefined,
        sentinelRetryStrategy: retrySoon,
        sentinelCommandTimeout: 1000,
        failoverDetector: true,
        ...(tls && nameSentinelServers(nodesOn(26379).map(({ host }) => host))),
      });
    default: {
      if (urls.length > 1) throw badUrl('several hosts need redis+cluster:// or redis+sentinel://');
      const { host, port } = nodesOn(6379)[0]!;
      if (tls) options.tls = serverName(host);
      return new Redis({ ...options, host, port, db: databaseNumber(path[0]) });
    }
  }
}

function databaseNumber(text: string = '0'): number {
  if (!/^\d+$/.test(text)) throw badUrl('the database must be a number');
  return Number(text);
}

/** The URL itself may hold a password, so it stays out of the message. */
function badUrl(reason: string): TypeError {
  return new TypeError(`The Redis URL is not valid: ${reason}.`);
}
