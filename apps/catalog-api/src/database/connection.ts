import type { PoolClient, QueryConfig, QueryResult } from 'pg';
import { DatabaseUnavailableError, sqlState, StandbyError } from './errors.js';

/** How long past its own deadline the server may stay silent before it counts as frozen. */
const FROZEN_AFTER_MS = 1_000;

/**
 * States that blame the moment, not the statement: a lost connection (08), a deadlock (40),
 * exhausted resources (53), a lock not granted (55P03), a deadline or a shutdown (57), and a
 * transaction left idle (25P03).
 */
const TRANSIENT = /^(08|40|53|55P03|57|25P03)/;

/** The server closes the connection after these, but the pool might hand it out before that is seen. */
const ENDS_SESSION = /^(08|57P|25P03)/;

/** A demoted primary answers this. Only a new connection can reach its successor. */
const READ_ONLY = '25006';

/** To end a transaction's first statement with. It takes no snapshot. */
export const REFUSE_STANDBY = 'SHOW in_hot_standby';

/** One of the pool's connections, for all its life. The pool gets it back only if it is still sound. */
export class Connection {
  readonly openedAt: number = performance.now();
  private failure: Error | undefined;

  /** Make it as the client connects: its greeting and its end may arrive in one packet. */
  constructor(private readonly client: PoolClient) {
    // Without a listener, a terminated connection would be an uncaught exception.
    client.on('error', this.abort);
  }

  /** Sends the statements in one round trip and waits for all. Throws the first one's error. */
  async send(statements: QueryConfig[], timeoutMs: number): Promise<QueryResult[]> {
    const frozen = setTimeout(() => {
      this.abort(new Error(`no answer within ${timeoutMs} ms`));
    }, timeoutMs + FROZEN_AFTER_MS);

    const socket = this.client.connection.stream;
    socket.cork();
    const replies = statements.map((statement) => this.client.query(statement));
    socket.uncork();
    const outcomes = await Promise.allSettled(replies);
    clearTimeout(frozen);

    if (isFromStandby(outcomes[0]!)) {
      throw new DatabaseUnavailableError((this.failure = new StandbyError()));
    }
    return outcomes.map((outcome) => {
      if (outcome.status === 'rejected') throw this.classify(outcome.reason);
      return outcome.value;
    });
  }

  /** Cuts the connection, which fails whatever is in flight on it. */
  readonly abort = (reason: Error): void => {
    this.failure ??= reason;
    this.client.connection.stream.destroy();
  };

  release(): void {
    this.client.release(this.failure);
  }

  private classify(error: unknown): unknown {
    const state = sqlState(error);
    if (state === undefined) {
      return this.failure ? new DatabaseUnavailableError(this.failure) : error;
    }
    if (state === READ_ONLY) this.failure ??= new Error('the server is read-only');
    if (ENDS_SESSION.test(state)) this.failure ??= error as Error;
    return state === READ_ONLY || TRANSIENT.test(state)
      ? new DatabaseUnavailableError(error)
      : error;
  }
}

/** Several statements in one text give a list of results. */
function isFromStandby(outcome: PromiseSettledResult<QueryResult | QueryResult[]>): boolean {
  if (outcome.status === 'rejected' || !Array.isArray(outcome.value)) return false;
  return (outcome.value.at(-1)!.rows[0] as Record<string, string>)?.in_hot_standby === 'on';
}
