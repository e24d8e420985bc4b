import type { Clock } from '../core/clock.js';
import type { Reader } from '../core/reader.js';
import type { Answer } from '../core/waiters.js';
import { addVary, type Reply, type Transport } from './transport.js';

/** No invalidation reaches a CDN, so it may keep even stale-tolerant data only briefly. */
const DOWNSTREAM_SECONDS = 5;
/** A browser's own cache would otherwise show one user's answer to the next who signs in. */
const PRIVATE = 'private, no-cache';
const REVALIDATED = 'no-cache';

export interface Exposure {
  readonly isPublic: boolean;
  readonly versionHeader: string | undefined;
}

/** Tells clients how one route's answers came about, and who may keep them. */
export class CacheHeaders {
  /** For a public answer that may be served for at least `keptForMs` more. */
  private readonly control: string;
  private readonly keptForMs: number;

  constructor(
    private readonly reader: Reader,
    private readonly exposure: Exposure,
    private readonly transport: Transport,
  ) {
    const { servesStale, fresh } = reader.policy;
    const maxAge = Math.min(DOWNSTREAM_SECONDS, Math.floor(fresh / 1000));
    this.control = servesStale ? `public, max-age=${maxAge}` : REVALIDATED;
    this.keptForMs = reader.definition.lifetime ? maxAge * 1000 : -Infinity;
  }

  /** The app's own `Cache-Control` stands. */
  addTo(reply: Reply, answer: Answer, isForEveryone: boolean): void {
    const { versionHeader } = this.exposure;
    const isPublic = this.exposure.isPublic && isForEveryone;
    reply.header('cache-status', cacheStatus(answer, this.reader.deps.clock));
    if (isPublic && versionHeader) addVary(reply, versionHeader);
    if (reply.getHeader('cache-control') !== undefined) return;
    const lasts = answer.entry.expiresAt - this.reader.deps.clock.now() >= this.keptForMs;
    const control = !isPublic ? PRIVATE : lasts ? this.control : REVALIDATED;
    reply.header('cache-control', answer.entry.content.found ? control : 'no-store');
    if (isPublic) this.transport.beforeSending(reply, this.keepPrivateIfPersonal);
  }

  /** Nothing is known of an answer that has gone round the cache, so nobody may keep it. */
  addBypassTo(reply: Reply): void {
    reply.header('cache-status', 'StampedeCache; fwd=bypass');
    if (reply.getHeader('cache-control') === undefined) reply.header('cache-control', PRIVATE);
  }

  /** An interceptor may yet refuse the request, and middleware may yet start a session. */
  private readonly keepPrivateIfPersonal = (reply: Reply): void => {
    const isPersonal = reply.statusCode >= 400 || reply.getHeader('set-cookie') !== undefined;
    const control = reply.getHeader('cache-control');
    if (isPersonal && (control === this.control || control === REVALIDATED)) {
      reply.header('cache-control', PRIVATE);
    }
  };
}

/** RFC 9211. `ttl` is the fresh time left in seconds, and negative for a stale answer. */
export function cacheStatus({ entry, result }: Answer, clock: Clock): string {
  if (result === 'miss') return 'StampedeCache; fwd=miss';
  const seconds = Math.floor((entry.freshUntil - clock.now()) / 1000);
  const ttl = result === 'stale' ? Math.min(seconds, -1) : Math.max(seconds, 0);
  return `StampedeCache; hit; ttl=${ttl}; detail=${result}`;
}
