import { max, rollup } from 'd3-array';
import type pg from 'pg';
import { waitUntil } from '#local-stack';

/** What `PostgresView` needs of the server. */
export const VIEW_SETTINGS = {
  logging_collector: 'on',
  log_destination: 'jsonlog',
  log_filename: 'drill.log',
  log_rotation_age: 0,
  log_rotation_size: 0,
  log_timezone: 'UTC',
  log_parameter_max_length_on_error: -1,
};

const LOG_FILE = 'log/drill.json';

/** Each loader's statement, as a pattern that both JavaScript and Postgres understand. */
export const STATEMENTS = {
  trending: '/\\* trending pass \\*/',
  /** Comes before a pass, and needs no rights. */
  turn: 'pg_try_advisory_xact_lock',
  category: '/\\* category lookup \\*/',
  price: 'price_cents.* FROM listings WHERE id = \\$1$',
  write: 'UPDATE listings',
};
export type Statement = keyof typeof STATEMENTS;

/** One run of a loader's statement, failed or not. Times are milliseconds since the epoch. */
export interface Load {
  readonly pod: string;
  /** The statement's parameters. */
  readonly key: string;
  readonly start: number;
  readonly end: number;
}

interface LogLine {
  readonly timestamp: string;
  readonly application_name: string;
  readonly message: string;
  readonly detail?: string;
  /** These two come with an error. */
  readonly statement?: string;
  readonly context?: string;
}

/** The pods' loads by Postgres's own account, which does not depend on the cache's metrics. */
export class PostgresView {
  private offset: number = 0;

  constructor(private readonly sql: pg.Pool) {}

  /** Forgets the loads so far, and says whether to log those to come. */
  async reset(isLogging: boolean): Promise<void> {
    await this.sql.query(`ALTER SYSTEM SET log_min_duration_statement = ${isLogging ? 0 : -1}`);
    const { rows } = await this.sql.query<{ size: string }>(
      'SELECT pg_reload_conf(), size FROM pg_stat_file($1)',
      [LOG_FILE],
    );
    this.offset = Number(rows[0]!.size);
  }

  /** The loads that began between these times, in order. */
  async loads(statement: Statement, from: number, to: number = Infinity): Promise<Load[]> {
    const pattern = new RegExp(STATEMENTS[statement]);
    const loads = (await this.readLog()).flatMap((line) => {
      const [, durationMs = 0, executed] =
        /^duration: (\S+) ms {2}execute (.*)/s.exec(line.message) ?? [];
      if (!pattern.test(executed ?? line.statement ?? '')) return [];
      const key = /parameters: (.*)/i.exec(line.detail ?? line.context ?? '')?.[1] ?? '';
      const end = Date.parse(line.timestamp);
      return { pod: line.application_name, key, start: end - Number(durationMs), end };
    });
    return loads
      .filter(({ start }) => start >= from && start < to)
      .sort((a, b) => a.start - b.start);
  }

  /** For each run of the statement that is waiting for a lock now, the pod that sent it. */
  async blocked(statement: Statement): Promise<string[]> {
    const { rows } = await this.sql.query<{ pod: string }>(
      "SELECT application_name AS pod FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ $1",
      [STATEMENTS[statement]],
    );
    return rows.map(({ pod }) => pod);
  }

  async untilBlocked(statement: Statement, count: number): Promise<void> {
    const areThere = async (): Promise<boolean> => (await this.blocked(statement)).length >= count;
    await waitUntil(areThere, `${count} ${statement} statements to reach Postgres`);
  }

  /** The log is written by a process of its own, so a marker shows when it has caught up. */
  private async readLog(): Promise<LogLine[]> {
    const marker = `read at ${performance.now()}`;
    await this.sql.query(`DO $$ BEGIN RAISE LOG '${marker}'; END $$`);
    const log = await waitUntil(async () => {
      const { rows } = await this.sql.query<{ text: string }>(
        'SELECT pg_read_file($1, $2, size) AS text FROM pg_stat_file($1)',
        [LOG_FILE, this.offset],
      );
      return rows[0]!.text.includes(marker) && rows[0]!.text;
    }, "Postgres's log to catch up");
    // The first and the last line may be cut.
    return log
      .split('\n')
      .slice(1, -1)
      .map((line) => JSON.parse(line) as LogLine);
  }
}

export function mostPerKey(loads: readonly Load[]): number {
  const counts = rollup(
    loads,
    (same) => same.length,
    ({ key }) => key,
  );
  return max(counts.values()) ?? 0;
}

export function mostAtOnce(loads: readonly Load[]): number {
  // The log's times are whole milliseconds, so one load can seem to begin before the last has ended.
  const runningAt = (time: number): Load[] =>
    loads.filter(({ start, end }) => start <= time && time < end);
  return max(loads, ({ start }) => runningAt(start + 1).length) ?? 0;
}

/** The loads that began less than `gapMs` after another in the same group. */
export function tooSoon(
  loads: readonly Load[],
  gapMs: number,
  groupOf: (load: Load) => string,
): Load[] {
  const lastStart = new Map<string, number>();
  return loads.filter((load) => {
    const last = lastStart.get(groupOf(load)) ?? -Infinity;
    lastStart.set(groupOf(load), load.start);
    return load.start - last < gapMs;
  });
}
