import { randomUUID } from 'node:crypto';
import { greatest, mean, median, range } from 'd3-array';
import { Database } from '#catalog/database/database.js';
import { salesTable } from '#catalog/sales/sales.table.js';
import type { Sale } from '#catalog/sales/sales.schemas.js';
import { TrendingRepository } from '#catalog/trending/trending.repository.js';
import { DEFAULT_WINDOWS, defaultAmong, windowList } from '#catalog/settings/windows.js';
import { Stack } from '../../harness/stack.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import { type Measurement, medianOf, ratio } from '../findings.js';
import { OURS } from '../names.js';
import { millisecondsOf, repeatFor } from '../timing.js';

const BATCH = 1000;
const ROWS = 'rows a second';
const RANKING_TIMEOUT_MS = 60_000;
/** More than the demo spans, so that no copy of a row falls inside a window. */
const OUT_OF_WINDOWS = '70 days';

export const DATABASE_ROWS: Record<string, Row> = {
  sales: { title: '`POST /sales` in batches of 1,000', scale: SMALL_SCALE, measure: sales },
  aggregates: {
    title: 'the aggregates, with ten times the history, the rows in the windows, and all rows',
    scale: SMALL_SCALE,
    measure: (bench) =>
      Stack.use({ scale: SMALL_SCALE }, (history) =>
        Stack.use({ scale: SMALL_SCALE }, (busy) =>
          Stack.use({ scale: SMALL_SCALE * 10 }, (large) =>
            aggregates(bench, { history, busy, large }),
          ),
        ),
      ),
  },
};

async function sales(bench: Bench): Promise<Measurement> {
  const { sql } = bench.stack;
  const pod = await bench.startService();
  const { rows: listings } = await sql.query<{ id: string }>('SELECT id FROM listings');
  const newSale = (): Sale => ({
    id: randomUUID(),
    listingId: listings[Math.floor(Math.random() * listings.length)]!.id,
    quantity: 1,
    soldAt: new Date().toISOString(),
  });
  const writing =
    (write: (batch: Sale[]) => Promise<unknown>): Turn =>
    async (seconds) => {
      const times = await repeatFor(seconds, () => {
        const batch = range(BATCH).map(newSale);
        return millisecondsOf(() => write(batch));
      });
      return { [ROWS]: (BATCH * 1000) / mean(times)! };
    };
  // The service's own statement, through a plain pool.
  const direct = {
    query: async <Result>(text: string, values: readonly unknown[] = []): Promise<Result[]> =>
      (await sql.query(text, [...values])).rows as Result[],
  };

  const series = await bench.alternate({
    [OURS]: writing((batch) => bench.call(pod, 'POST /sales', batch)),
    Postgres: writing((batch) => salesTable.upsert(direct, batch)),
  });
  const share = ratio(series, ROWS, [OURS, 'Postgres'], { atLeast: 0.5 });
  const ratios = [
    { label: `\`POST /sales\` of 1,000, ${ROWS}`, value: medianOf(series[OURS]!, ROWS) },
    { ...share, label: 'That ÷ the same upsert sent straight to Postgres' },
  ];
  return { series, ratios };
}

async function aggregates(
  bench: Bench,
  { history, busy, large }: Record<'history' | 'busy' | 'large', Stack>,
): Promise<Measurement> {
  await Promise.all([addCopies(history, OUT_OF_WINDOWS), addCopies(busy, '1 second')]);
  const series = await bench.alternate({
    base: ranking(bench.stack),
    'the history': ranking(history),
    'the recent sales': ranking(busy),
    everything: ranking(large),
  });
  const columns = Object.keys(series.base![0]!);
  const times = columns.map((column) => ({
    label: `${column} at scale 1, ms`,
    value: medianOf(series.everything!, column),
  }));
  const limits = { 'the history': 1.3, 'the recent sales': 12, everything: 12 };
  const slowdowns = Object.entries(limits).map(([grown, atMost]) => {
    const each = columns.map((column) => ratio(series, column, [grown, 'base'], { atMost }));
    const worst = greatest(each, ({ value }) => value)!;
    return { ...worst, label: `Worst slowdown with ten times ${grown}` };
  });
  return { series, ratios: [...times, ...slowdowns] };
}

/** Nine copies of every sale and review, each older than the last by `step`. */
async function addCopies({ sql }: Stack, step: string): Promise<void> {
  const shift = `copy * interval '${step}'`;
  const copies = 'generate_series(1, 9) AS copy';
  await Promise.all([
    sql.query(`INSERT INTO sales
      SELECT id || '-' || copy, listing_id, quantity, sold_at - ${shift} FROM sales, ${copies}`),
    sql.query(`INSERT INTO reviews
      SELECT id || '-' || copy, listing_id, rating, reviewed_at - ${shift} FROM reviews, ${copies}`),
  ]);
  await sql.query('VACUUM ANALYZE');
}

/** Times the service's own loaders in ms, with no cache before them. */
function ranking({ postgres, sql }: Stack): Turn {
  return async (seconds) => {
    const { rows } = await sql.query<{ category: string }>(`
      SELECT category FROM listings JOIN categories ON slug = category
      WHERE trending GROUP BY category ORDER BY count(*) DESC LIMIT 1`);
    const database = new Database({ url: postgres.url, poolMax: 1 });
    const rankings = new TrendingRepository(database);
    const windows = windowList.parse(DEFAULT_WINDOWS);
    const rebuild = async (window: { hours: number }): Promise<unknown> => {
      const deadline = { timeoutMs: RANKING_TIMEOUT_MS };
      await database.transaction((tx) => new TrendingRepository(tx).pass(window), deadline);
      return rankings.lookUp(window);
    };
    const sample: Record<string, number> = {};
    const time = async (column: string, load: () => Promise<unknown>): Promise<void> => {
      const share = seconds / (windows.length + 1);
      sample[column] = median(await repeatFor(share, () => millisecondsOf(load)))!;
    };
    try {
      // Connecting, and the connection's first plan, are not the aggregate's cost.
      await rebuild(windows[0]!);
      for (const window of windows)
        await time(`Rebuild of the ${window.name} ranking`, () => rebuild(window));
      await time('Ranking of the largest category', () =>
        rankings.lookUp(defaultAmong(windows), rows[0]!.category),
      );
      return sample;
    } finally {
      await database.close();
    }
  };
}
