import type { Database, Deadline, Queryable } from '../database/database.js';

const COLUMNS = {
  categories: 'slug, name, attributes',
  sellers: 'id, name, bio',
  listings: 'id, seller_id, category, title, price_cents, stock, status, attributes',
  sales: 'id, listing_id, quantity, sold_at',
  reviews: 'id, listing_id, rating, reviewed_at',
};

export type Table = keyof typeof COLUMNS;

/** Starts the id of every demo sale and review. */
const ID_PREFIX = 'demo-run';

/** The SQL of one seeding run, inside its transaction. */
export class DemoRepository {
  constructor(private readonly tx: Queryable) {}

  /** Locks a table that only seeding uses, until the transaction ends. */
  async waitForOtherRuns(): Promise<void> {
    await this.tx.query('LOCK TABLE demo_marker IN EXCLUSIVE MODE');
  }

  /** Every other row refers to a category and a seller, so those two tables tell. */
  async isDatabaseEmpty(): Promise<boolean> {
    const rows = await this.tx.query(
      'SELECT FROM categories UNION ALL SELECT FROM sellers LIMIT 1',
    );
    return rows.length === 0;
  }

  async mark(scale: number): Promise<void> {
    await this.tx.query(
      `INSERT INTO demo_marker (scale) VALUES ($1)
       ON CONFLICT (only_row) DO UPDATE SET scale = excluded.scale`,
      [scale],
    );
  }

  /** The scale that this database was seeded at, if it ever was. */
  async scale(): Promise<number | undefined> {
    const [marker] = await this.tx.query<{ scale: number }>('SELECT scale FROM demo_marker');
    return marker?.scale;
  }

  /** A prefix for ids that no earlier run has used. */
  async reserveIdPrefix(): Promise<string> {
    const [marker] = await this.tx.query<{ runs: number }>(
      'UPDATE demo_marker SET runs = runs + 1 RETURNING runs',
    );
    return `${ID_PREFIX}${marker!.runs}-`;
  }

  /**
   * The hours (counted from 1970) around the present that have no demo sale. The span ends with a
   * UTC day, so that it gains new hours once a day and not at every start.
   */
  async hoursWithoutSales(daysBehind: number, daysAhead: number): Promise<number[]> {
    const rows = await this.tx.query<{ hour: number }>(
      `SELECT hour
       FROM CAST(floor(extract(epoch FROM now()) / 3600) AS integer) AS this_hour,
         generate_series(this_hour - 24 * $1, (this_hour / 24 + $2) * 24 + 23) AS hour
       WHERE (
         SELECT sold_at FROM sales
         WHERE sold_at >= to_timestamp(hour * 3600.0) AND sold_at < to_timestamp((hour + 1) * 3600.0)
           AND starts_with(id, $3)
         ORDER BY sold_at LIMIT 1
       ) IS NULL
       ORDER BY hour`,
      [daysBehind, daysAhead, ID_PREFIX],
    );
    return rows.map(({ hour }) => hour);
  }

  /** Those of the listings that still exist, in the order given. */
  async groupByCategory(listingIds: readonly string[]): Promise<string[][]> {
    const rows = await this.tx.query<{ ids: string[] }>(
      `SELECT json_agg(id ORDER BY position) AS ids
       FROM unnest($1::text[]) WITH ORDINALITY AS wanted (id, position) JOIN listings USING (id)
       GROUP BY category ORDER BY category`,
      [listingIds],
    );
    return rows.map(({ ids }) => ids);
  }

  async insert(table: Table, rows: readonly object[]): Promise<void> {
    await this.tx.query(
      `INSERT INTO ${table} (${COLUMNS[table]})
       SELECT ${COLUMNS[table]} FROM json_populate_recordset(NULL::${table}, $1)`,
      [JSON.stringify(rows)],
    );
  }
}

/** Gives the planner its statistics, and lets rankings read new rows from the indexes alone. */
export function vacuum(database: Database, deadline: Deadline): Promise<void> {
  const tables = Object.keys(COLUMNS).join(', ');
  return database.runOutsideTransaction(`VACUUM (ANALYZE) ${tables}`, deadline);
}
