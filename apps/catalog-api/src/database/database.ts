import { Logger, type OnApplicationShutdown } from '@nestjs/common';
import PQueue from 'p-queue';
import pg, { type QueryConfig, type QueryResult } from 'pg';
import { logThrottle } from '#cache/log-throttle.js';
import { Connection, REFUSE_STANDBY } from './connection.js';
import { DatabaseUnavailableError } from './errors.js';
import { typesWithTameJson } from './json.js';
import { type DatabaseLife, LIFE_SQL } from './life.js';

const DEFAULT_TIMEOUT_MS = 5_000;
/** Bounds both the wait for a free connection and the opening of a new one. */
const ACQUIRE_TIMEOUT_MS = 2_000;
/** A full pool that keeps a caller waiting this long is saturated, not merely busy. */
const SATURATED_AFTER_MS = 100;
/** A pod that stalls inside a transaction loses its row locks after this long at the least. */
const MIN_IDLE_TIMEOUT_MS = 10_000;
/**
 * Writes can wait on another program's locks for seconds, and so can the rankings. With this share
 * of the pool, both together still leave a connection for prices.
 */
const SHARE_FOR_WRITES = 1 / 3;
/** Only a new connection finds out that the database's address now leads to another server. */
const LONGEST_CONNECTION_SECONDS = 30;

const COMMIT: QueryConfig = { text: 'COMMIT' };
/** Sent apart from the COMMIT, which would be skipped after an error and leave the transaction open. */
const READ_LIFE: QueryConfig = { text: `SELECT ${LIFE_SQL} AS life` };
const ROLLBACK: QueryConfig = { text: 'ROLLBACK' };
const DEPOSED = new Error('the connection is from an earlier life of the database');

export interface DatabaseOptions {
  url: string;
  poolMax: number;
  /** Shared by the pools of a pod, so that all leave a deposed primary once one has. */
  life?: DatabaseLife;
}

export interface Deadline {
  /** Postgres cancels a statement that runs longer. 5 s by default. */
  timeoutMs?: number;
}

export interface QueryOptions extends Deadline {
  /** Outside a transaction, which has its connection already, a write waits for the writes' share. */
  isWrite?: boolean;
  /** Outside a transaction: the rows are from the database's current life, and may be cached. */
  isRead?: boolean;
}

/** What the database and a transaction have in common. */
export interface Queryable {
  /** Runs one statement. `bigint` and `numeric` columns arrive as strings. */
  query<Row>(sql: string, params?: readonly unknown[], options?: QueryOptions): Promise<Row[]>;
}

export interface PoolStats {
  max: number;
  inUse: number;
  idle: number;
  waiting: number;
  /** Callers that have found the pool full, and how long they waited in all. */
  waits: number;
  waitedSeconds: number;
}

/**
 * A pool of Postgres connections on which nothing waits without a bound. Whatever a retry could
 * cure is thrown as `DatabaseUnavailableError`.
 *
 * Deadlines are set inside each transaction and nothing is left on the session, so PgBouncer in
 * transaction mode works.
 */
export class Database implements Queryable, OnApplicationShutdown {
  private readonly logger = new Logger(Database.name);
  private readonly whenSaturated = logThrottle();
  private readonly pool: pg.Pool;
  private readonly writes: PQueue;
  private readonly inUse = new Set<Connection>();
  private readonly connections = new WeakMap<pg.PoolClient, Connection>();
  private readonly life: DatabaseLife | undefined;
  private waits = 0;
  private waitedMs = 0;
  private closed: Promise<void> | undefined;

  constructor({ url, poolMax, life }: DatabaseOptions) {
    this.life = life;
    this.pool = new pg.Pool({
      connectionString: url,
      max: poolMax,
      connectionTimeoutMillis: ACQUIRE_TIMEOUT_MS,
      maxLifetimeSeconds: life && LONGEST_CONNECTION_SECONDS,
      fallback_application_name: 'catalog',
      pipeline: true,
      types: typesWithTameJson(),
    });
    // The pool has already dropped the idle connection that failed, and opens another on demand.
    this.pool.on('error', () => {});
    this.pool.on('connect', (client) => this.connections.set(client, new Connection(client)));
    this.writes = new PQueue({ concurrency: Math.max(1, Math.floor(poolMax * SHARE_FOR_WRITES)) });
  }

  /** Runs one statement in a transaction of its own, in a single round trip. */
  query<Row>(
    sql: string,
    params: readonly unknown[] = [],
    { timeoutMs = DEFAULT_TIMEOUT_MS, isWrite = false, isRead = false }: QueryOptions = {},
  ): Promise<Row[]> {
    const life = isRead ? this.life : undefined;
    const end = life ? [READ_LIFE, COMMIT] : [COMMIT];
    const statements = [begin(timeoutMs), { text: sql, values: [...params] }, ...end];
    // Each round closes a connection, and a new one is always believed.
    const run = async (): Promise<Row[]> => {
      const results = await this.withConnection(async (connection) => {
        const sent = await connection.send(statements, timeoutMs);
        if (!life || life.accepts(lifeIn(sent), connection.openedAt)) return sent;
        connection.abort(DEPOSED);
      });
      return results ? rowsOf<Row>(results) : run();
    };
    return isWrite ? this.amongWrites(run) : run();
  }

  /** Commits if `work` resolves, and rolls back if it rejects. The deadline is per statement. */
  transaction<T>(
    work: (tx: Queryable) => Promise<T>,
    { timeoutMs = DEFAULT_TIMEOUT_MS, isWrite = false }: Omit<QueryOptions, 'isRead'> = {},
  ): Promise<T> {
    if (isWrite) return this.amongWrites(() => this.transaction(work, { timeoutMs }));
    return this.withConnection(async (connection) => {
      let open = true;
      const tx: Queryable = {
        async query<Row>(sql: string, params: readonly unknown[] = [], deadline?: Deadline) {
          if (!open) throw new Error('The transaction has already ended');
          const limit = deadline?.timeoutMs ?? timeoutMs;
          const statements = [{ text: limitStatements(limit) }, { text: sql, values: [...params] }];
          return rowsOf<Row>(await connection.send(statements, limit));
        },
      };

      let result: T;
      try {
        await connection.send([begin(timeoutMs)], timeoutMs);
        result = await work(tx);
      } catch (error) {
        open = false;
        await connection.send([ROLLBACK], timeoutMs).catch(connection.abort);
        throw error;
      }
      open = false;
      const [end] = await connection.send([COMMIT], timeoutMs);
      // Postgres turns the COMMIT of a failed transaction into a ROLLBACK, without an error.
      if (end?.command !== 'COMMIT')
        throw new Error('A statement failed, so nothing was committed');
      return result;
    });
  }

  /**
   * For a statement that refuses to run in a transaction, such as VACUUM. Postgres is told of no
   * deadline, since that would stay on the session: past it, the connection is cut.
   */
  async runOutsideTransaction(
    sql: string,
    { timeoutMs = DEFAULT_TIMEOUT_MS }: Deadline = {},
  ): Promise<void> {
    await this.withConnection((connection) => connection.send([{ text: sql }], timeoutMs));
  }

  stats(): PoolStats {
    return {
      max: this.pool.options.max,
      inUse: this.inUse.size,
      idle: this.pool.idleCount,
      waiting: this.pool.waitingCount,
      waits: this.waits,
      waitedSeconds: this.waitedMs / 1000,
    };
  }

  /** Closes every connection. Statements still running fail, so that none holds up an exit. */
  close(): Promise<void> {
    this.closed ??= this.pool.end();
    for (const connection of this.inUse) connection.abort(new Error('the pool was closed'));
    return this.closed;
  }

  onApplicationShutdown(): Promise<void> {
    return this.close();
  }

  private amongWrites<T>(write: () => Promise<T>): Promise<T> {
    const patience = new AbortController();
    const giveUp = setTimeout(() => {
      const reason = `all ${this.writes.concurrency} connections for writes are in use`;
      patience.abort(new DatabaseUnavailableError(reason));
    }, ACQUIRE_TIMEOUT_MS);
    const start = (): Promise<T> => {
      clearTimeout(giveUp);
      return write();
    };
    return this.writes.add(start, { signal: patience.signal });
  }

  private async withConnection<T>(use: (connection: Connection) => Promise<T>): Promise<T> {
    let connection = await this.acquire();
    while (this.life?.hasRetired(connection.openedAt)) {
      connection.abort(DEPOSED);
      connection.release();
      connection = await this.acquire();
    }
    this.inUse.add(connection);
    try {
      return await use(connection);
    } finally {
      this.inUse.delete(connection);
      connection.release();
    }
  }

  private async acquire(): Promise<Connection> {
    const { totalCount, idleCount, waitingCount, options } = this.pool;
    const mustWait = totalCount - idleCount + waitingCount >= options.max;
    const startedAt = performance.now();
    try {
      return this.connections.get(await this.pool.connect())!;
    } catch (error) {
      throw new DatabaseUnavailableError(error);
    } finally {
      if (mustWait) this.recordWait(performance.now() - startedAt);
    }
  }

  private recordWait(waitedMs: number): void {
    this.waits += 1;
    this.waitedMs += waitedMs;
    if (waitedMs < SATURATED_AFTER_MS) return;
    this.whenSaturated(() => {
      const { totalCount, idleCount, waitingCount, options } = this.pool;
      this.logger.warn(
        `The Postgres pool is saturated: ${totalCount - idleCount} of ${options.max} connections ` +
          `in use, a caller waited ${Math.round(waitedMs)} ms, and ${waitingCount} more are waiting`,
      );
    });
  }
}

function begin(timeoutMs: number): QueryConfig {
  const idleMs = Math.ceil(Math.max(timeoutMs, MIN_IDLE_TIMEOUT_MS));
  const limitIdling = `SET LOCAL idle_in_transaction_session_timeout = ${idleMs}`;
  return { text: `BEGIN; ${limitStatements(timeoutMs)}; ${limitIdling}; ${REFUSE_STANDBY}` };
}

function limitStatements(timeoutMs: number): string {
  // To Postgres, 0 means no limit.
  return `SET LOCAL statement_timeout = ${Math.max(1, Math.ceil(timeoutMs))}`;
}

/** The caller's statement is the second of a round trip, after the one that sets its deadline. */
function rowsOf<Row>(results: QueryResult[]): Row[] {
  return results[1]?.rows as Row[];
}

function lifeIn(results: QueryResult[]): string {
  return (results[2] as QueryResult<{ life: string }>).rows[0]!.life;
}
