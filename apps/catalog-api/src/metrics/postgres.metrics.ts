import { setTimeout as delay } from 'node:timers/promises';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { Database } from '../database/database.js';
import { Settings } from '../settings/settings.js';

const QUERY_TIMEOUT_MS = 500;
/** A scrape goes on without these figures after this long. */
const SCRAPE_WAIT_MS = 1_500;

/** Keeps the pods' own samples out of the count. */
const MARK = '/* metrics */';

/**
 * Queries are the same if they differ only in literals and spacing. One counts once it has run
 * for 100 ms, since a busy service always has many identical lookups under way.
 */
const IDENTICAL_QUERIES = String.raw`${MARK}
  SELECT coalesce(max(copies), 0)::integer AS value
  FROM (
    SELECT count(*) AS copies
    FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND state = 'active'
      AND query_start < clock_timestamp() - interval '100 milliseconds'
      AND query <> 'COMMIT' AND NOT starts_with(query, '${MARK}')
    GROUP BY regexp_replace(query, $$'[^']*'|\m\d[\d.]*|\s$$, '', 'g')
  ) AS groups`;

const NEWEST_SALE_AGE = `${MARK}
  SELECT extract(epoch FROM now() - max(sold_at))::float8 AS value
  FROM sales WHERE sold_at <= now()`;

/** Reads no row, but takes the rights and the locks that reading one would. */
const READABLE = `${MARK}
  SELECT 1 AS value
  WHERE NOT EXISTS (SELECT FROM categories, sellers, listings, sales, reviews LIMIT 0)`;

interface Sample {
  readable?: number;
  identicalQueries?: number;
  newestSaleAge?: number;
}

/**
 * Figures that only Postgres knows, sampled at scrape. They come over a connection of their own,
 * because they matter most when the pool is exhausted. One that cannot be read is left out.
 */
@Injectable()
export class PostgresMetrics implements OnApplicationShutdown {
  private readonly database: Database;
  private sampling: Promise<Sample> | undefined;

  constructor(registry: Registry, settings: Settings) {
    this.database = new Database({ url: settings.databaseUrl, poolMax: 1 });

    const register = (
      name: string,
      figure: keyof Sample,
      help: string,
      otherwise?: number,
    ): void => {
      const gauge: Gauge = new Gauge({
        name,
        help,
        registers: [registry],
        collect: async () => {
          const value = (await this.sample())[figure] ?? otherwise;
          if (value === undefined) gauge.remove();
          else gauge.set(value);
        },
      });
    };
    register(
      'catalog_db_readable',
      'readable',
      "1 if this pod can read the catalog's tables, else 0.",
      0,
    );
    register(
      'catalog_db_identical_queries',
      'identicalQueries',
      'The largest group of identical queries that have been running for 100 ms or more.',
    );
    register(
      'catalog_newest_sale_age_seconds',
      'newestSaleAge',
      'Time since the newest sale that is not dated in the future.',
    );
  }

  onApplicationShutdown(): Promise<void> {
    return this.database.close();
  }

  /** The gauges, and scrapes that overlap, share one reading. */
  private sample(): Promise<Sample> {
    this.sampling ??= this.read().finally(() => (this.sampling = undefined));
    return Promise.race([this.sampling, delay(SCRAPE_WAIT_MS, {}, { ref: false })]);
  }

  /** Separate statements, so that a lock on `sales` cannot hide the queries that pile up behind it. */
  private async read(): Promise<Sample> {
    const identicalQueries = await this.figure(IDENTICAL_QUERIES);
    if (identicalQueries === undefined) return {};
    const readable = await this.figure(READABLE);
    if (readable === undefined) return { identicalQueries };
    return { identicalQueries, readable, newestSaleAge: await this.figure(NEWEST_SALE_AGE) };
  }

  private async figure(sql: string): Promise<number | undefined> {
    const rows = await this.database
      .query<{ value: number | null }>(sql, [], { timeoutMs: QUERY_TIMEOUT_MS })
      .catch(() => []);
    return rows[0]?.value ?? undefined;
  }
}
