import type pg from 'pg';
import { waitUntil } from '#local-stack';
import { PostgresView, STATEMENTS, VIEW_SETTINGS } from '../harness/postgres-view.js';
import type { Aggregate } from './aggregates.js';

const PASS = `^${STATEMENTS.trending}`;
const QUIET_TIMEOUT_MS = 120_000;

/** What `AggregateLog` needs of the server. */
export const LOG_SETTINGS = { ...VIEW_SETTINGS, shared_preload_libraries: 'pg_stat_statements' };

/**
 * The aggregates that Postgres ran, by its own account. Its log gives the window, start and end of
 * each, and `pg_stat_statements` checks their number.
 */
export class AggregateLog {
  private constructor(
    private readonly sql: pg.Pool,
    private readonly view: PostgresView,
  ) {}

  static async open(sql: pg.Pool): Promise<AggregateLog> {
    await sql.query('CREATE EXTENSION pg_stat_statements');
    const view = new PostgresView(sql);
    await view.reset(true);
    return new AggregateLog(sql, view);
  }

  /** Resolves when no rebuild is running. */
  async quiet(): Promise<void> {
    const running = "SELECT FROM pg_stat_activity WHERE state <> 'idle' AND query ~ $1";
    const isQuiet = async (): Promise<boolean> =>
      (await this.sql.query(running, [PASS])).rowCount === 0;
    await waitUntil(isQuiet, 'the aggregates to end', QUIET_TIMEOUT_MS);
  }

  /** Those that began at `since` or later. Rejects unless the two accounts agree on the total. */
  async since(since: number): Promise<Aggregate[]> {
    await this.quiet();
    const all = await waitUntil(
      () => this.readIfComplete(),
      "Postgres's log to agree with pg_stat_statements",
    );
    return all.filter(({ start }) => start >= since);
  }

  private async readIfComplete(): Promise<Aggregate[] | undefined> {
    const aggregates = (await this.view.loads('trending', 0)).map(({ key, start, end }) => {
      return { windowHours: Number(/^\$1 = '(\d+)'/.exec(key)?.[1]), start, end };
    });
    const { rows } = await this.sql.query<{ calls: number }>(
      'SELECT coalesce(sum(calls), 0)::int AS calls FROM pg_stat_statements WHERE query ~ $1',
      [PASS],
    );
    // One that failed is logged with no duration, and `pg_stat_statements` leaves it out.
    const completed = aggregates.filter(({ start, end }) => start < end);
    return completed.length === rows[0]!.calls ? aggregates : undefined;
  }
}
