const EXPLANATIONS = {
  failed: 'a load has passed its loadTimeout',
  overloaded: 'too many loads are queued',
  timeout: 'a load is still running',
  unreachable: 'Redis is out of reach',
  closing: 'it is shutting down',
} as const;

export type UnavailableReason = keyof typeof EXPLANATIONS;

/**
 * The cache cannot do this now, and a retry may help. `cause` is the underlying error, if known.
 * The message may reach clients, so only `cache` names the definition.
 */
export class CacheUnavailableError extends Error {
  override readonly name: string = 'CacheUnavailableError';

  constructor(
    readonly cache: string,
    readonly reason: UnavailableReason,
    readonly retryAfterMs: number = 1000,
    cause?: unknown,
  ) {
    super(`The cache is unavailable: ${EXPLANATIONS[reason]}.`, { cause });
  }
}

/** A loader was not run, since its caller had turned the arguments to another key. Nobody sees it. */
export class KeyChangedError extends Error {}
