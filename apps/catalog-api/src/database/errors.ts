import pg from 'pg';

/**
 * Postgres is unreachable, saturated or too slow, so the same call may succeed later. A write that
 * fails this way may still have been committed.
 */
export class DatabaseUnavailableError extends Error {
  override readonly name = 'DatabaseUnavailableError';
  readonly reason: string;

  constructor(cause: unknown) {
    const reason = reasonOf(cause);
    super(`Postgres is unavailable: ${reason}`, { cause });
    this.reason = reason;
  }
}

/** A standby's rows may be behind, so none is used. */
export class StandbyError extends Error {
  override readonly message = 'the server is a standby, not the primary';
}

/** The SQLSTATE of an error that Postgres sent. */
export function sqlState(error: unknown): string | undefined {
  return error instanceof pg.DatabaseError ? error.code : undefined;
}

function reasonOf(cause: unknown): string {
  // A host with several addresses fails with one error for each, under an empty message.
  if (cause instanceof AggregateError) return cause.errors.map(reasonOf).join(', ');
  return cause instanceof Error ? cause.message : String(cause);
}
