export const OURS = 'ours';
export const BY_HAND = 'mget, one query, mset';

/** Those that can be called as a library. `nest-cache-manager` is an interceptor over one of them. */
export const LIBRARY_PEERS = ['bentocache', 'cache-manager', 'async-cache-dedupe'] as const;
export const PEERS = [...LIBRARY_PEERS, 'nest-cache-manager'] as const;

export type LibraryPeer = (typeof LIBRARY_PEERS)[number];
export type Peer = (typeof PEERS)[number];

/** Where a cache's hits come from. */
export type Tier = 'memory' | 'redis';
