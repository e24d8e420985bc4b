import { LONGEST_NAME } from '../records/fields.js';
import { RANKING_SIZE } from './trending.schemas.js';

// $1 is the window's length in hours. Days would stretch with daylight saving.
//
// The bounds are subqueries so that the planner cannot look them up in its statistics. Those lag
// most on the newest rows, and a window that it takes for empty gets a plan fit for no other.
const NOW = '(SELECT now())';
const WINDOW_START = '(SELECT now() - make_interval(hours => $1))';
const PREVIOUS_START = '(SELECT now() - make_interval(hours => 2 * $1))';

/** The sales of both windows and the reviews of the current one, as rows that add up. */
const EVENTS = `
  SELECT listing_id, sold_at > ${WINDOW_START} AS is_current, quantity, NULL::smallint AS rating
  FROM sales WHERE sold_at > ${PREVIOUS_START} AND sold_at <= ${NOW}
  UNION ALL
  SELECT listing_id, NULL, NULL, rating
  FROM reviews WHERE reviewed_at > ${WINDOW_START} AND reviewed_at <= ${NOW}`;

/** For each listing, how many sales of each window were not their buyer's first in it. */
const REPEATS = `
  SELECT listing_id AS id, sum(extra) FILTER (WHERE is_current)::bigint AS u,
    sum(extra) FILTER (WHERE NOT is_current)::bigint AS p
  FROM (
    SELECT listing_id, sold_at > ${WINDOW_START} AS is_current, count(*) - 1 AS extra
    FROM sales WHERE buyer_id IS NOT NULL AND sold_at > ${PREVIOUS_START} AND sold_at <= ${NOW}
    GROUP BY listing_id, buyer_id, is_current HAVING count(*) > 1
  ) AS by_buyer GROUP BY listing_id`;

/** Aggregates over `EVENTS`. u, p, n and r are the score's terms. */
const TOTALS = `
  count(*) FILTER (WHERE is_current) AS u,
  count(*) FILTER (WHERE NOT is_current) AS p,
  sum(quantity) FILTER (WHERE is_current) AS units,
  count(rating) AS n,
  coalesce(sum(rating), 0) AS r`;

/**
 * score = sqrt(u) * (u + 10) / (p + 10) * ((r + 20) / (n + 5)) / 5
 *
 * In floating point, equal scores that come from different terms differ in their last bit, which
 * would then break the tie. The score's square is a ratio of whole numbers, so rows are ordered by
 * that, cut off at 80 decimals: equal ratios stay equal, and no two others are that close.
 */
const SQUARED_SCORE = `
  div(
    u * ((u + 10)::numeric * (r + 20)) ^ 2 * 1e80,
    ((p + 10)::numeric * (n + 5) * 5) ^ 2
  ) * 1e-80`;

/** So many of each category's listings are saved. The spare half replaces those that go. */
const LEADERS = 2 * RANKING_SIZE;

const SCORE = 'round(sqrt(squared_score), 4)';
const AVERAGE_RATING = 'round(r::numeric / nullif(n, 0), 2)';

// Other programs' text is cut short, so that no row can make a window's ranking too large to cache.
export const cut = (column: string): string => `left(${column}, ${LONGEST_NAME})`;
export const SMALL_ATTRIBUTES = `CASE WHEN octet_length(attributes::text) <= 16384 THEN attributes ELSE '{}' END`;

/** The best categories and their slugs, from `sold`. */
const RANKED_CATEGORIES = `
  SELECT array_agg(slug ORDER BY rank) AS slugs, coalesce(json_agg(entry ORDER BY rank), '[]') AS entries
  FROM (
    SELECT row_number() OVER (ORDER BY squared_score DESC, slug) AS rank,
      slug, ${cut('name')} AS name, active_listings AS "activeListings", ${SCORE} AS score,
      u AS "salesCount", p AS "previousSalesCount", units AS "unitsSold",
      n AS "reviewCount", ${AVERAGE_RATING} AS "averageRating", ${SMALL_ATTRIBUTES} AS attributes
    FROM (
      SELECT *, ${SQUARED_SCORE} AS squared_score
      FROM categories
        JOIN (
          SELECT category AS slug, sum(u) AS u, sum(p) AS p, sum(units) AS units, sum(n) AS n, sum(r) AS r
          FROM sold GROUP BY category
        ) AS sums USING (slug)
        JOIN (
          SELECT category AS slug, count(*) AS active_listings
          FROM listings WHERE status = 'active' GROUP BY category
        ) AS on_offer USING (slug)
      WHERE trending AND u > 0
      ORDER BY squared_score DESC, slug LIMIT ${RANKING_SIZE}
    ) AS best
  ) AS entry`;

/**
 * Reads the two windows once, and saves a row for each category, hidden ones too, and one for itself.
 *
 * 1. `sold` totals each listing that may trend.
 * 2. `scores` works out each combination of terms once, since most listings share theirs with many.
 * 3. `leaders` are each category's best, and enough more to fill a shelf if those have sold out.
 */
export const PASS = `/* trending pass */
  WITH sold AS MATERIALIZED (
    SELECT id, category, status = 'active' AND totals.u > 0 AS is_ranked, stock > 0 AS in_stock,
      totals.u - coalesce(repeats.u, 0) AS u, totals.p - coalesce(repeats.p, 0) AS p, units, n, r
    FROM (SELECT listing_id AS id, ${TOTALS} FROM (${EVENTS}) AS events GROUP BY listing_id) AS totals
      LEFT JOIN (${REPEATS}) AS repeats USING (id)
      JOIN listings USING (id)
    WHERE trending
  ),
  scores AS MATERIALIZED (
    SELECT u, p, n, r, dense_rank() OVER (ORDER BY squared_score DESC) AS standing,
      ${SCORE} AS score, ${AVERAGE_RATING} AS rating
    FROM (
      SELECT *, ${SQUARED_SCORE} AS squared_score FROM (SELECT DISTINCT u, p, n, r FROM sold WHERE is_ranked) AS terms
    ) AS squared
  ),
  leaders AS (
    SELECT * FROM (
      SELECT *, row_number() OVER best_first AS place,
        count(*) FILTER (WHERE in_stock) OVER best_first AS place_in_stock
      FROM sold JOIN scores USING (u, p, n, r) WHERE is_ranked
      WINDOW best_first AS (PARTITION BY category ORDER BY standing, id ROWS UNBOUNDED PRECEDING)
    ) AS placed
    WHERE place <= ${LEADERS} OR in_stock AND place_in_stock <= ${RANKING_SIZE}
  )
  INSERT INTO rankings (hours, category, ids, figures, began_at, ended_at)
  SELECT $1, category, array_agg(id ORDER BY place),
    json_agg(json_build_array(score, u, p, units, n, rating, in_stock) ORDER BY place),
    NULL::timestamptz, NULL::timestamptz
  FROM leaders GROUP BY category
  UNION ALL
  SELECT $1, NULL, slugs, entries, now(), clock_timestamp() FROM (${RANKED_CATEGORIES}) AS ranked`;

/**
 * Settings for the rest of the transaction, as one statement:
 * - Compiling a ranking takes longer than running it.
 * - Parallel workers would take cores from reads that someone is waiting for, and their shared
 *   hash tables outgrow a container's /dev/shm.
 * - The hash table of a million listings stays in memory.
 * - A nested loop would look up a listing for every one that has sold.
 */
export const PLANNER_SETTINGS = `
  SELECT set_config('jit', 'off', true),
    set_config('max_parallel_workers_per_gather', '0', true),
    set_config('work_mem', '64MB', true),
    set_config('enable_nestloop', 'off', true)`;
