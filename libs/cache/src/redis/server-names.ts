import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import type { Redis, RedisOptions } from 'ioredis';

/* Node sends no TLS server name (SNI) unless told to, and a shared endpoint routes by it. */

export function serverName(host: string): ConnectionOptions {
  return isIP(host) ? {} : { servername: host };
}

/** For a cluster's node, before it connects. A name that the app has set stands. */
export function nameClusterNode({ options }: Redis): void {
  options.tls = { ...serverName(options.host!), ...(options.tls as ConnectionOptions) };
}

/**
 * A data server is sent the name that the sentinels give it. ioredis has one set of TLS options for
 * all sentinels, so they are sent a name only if the URL gives them all the same. The sentinels
 * that those tell of are sent it too, and may show a certificate for their own.
 */
export function nameSentinelServers(sentinelHosts: readonly string[]): RedisOptions {
  const known = new Set(sentinelHosts);
  const oneName = known.size === 1 ? serverName(sentinelHosts[0]!) : {};
  const acceptAnyKnown: ConnectionOptions['checkServerIdentity'] = (name, certificate) =>
    [...known].some((host) => !checkServerIdentity(host, certificate))
      ? undefined
      : checkServerIdentity(name, certificate);
  return {
    enableTLSForSentinelMode: true,
    sentinelTLS: oneName.servername ? { ...oneName, checkServerIdentity: acceptAnyKnown } : {},
    natMap: (address) => {
      const colon = address.lastIndexOf(':');
      const host = address.slice(0, colon);
      known.add(host);
      return { host, port: Number(address.slice(colon + 1)), ...serverName(host) };
    },
  };
}
