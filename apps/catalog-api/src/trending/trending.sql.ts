import { HOME_SIZE, RANKING_SIZE } from './trending.schemas.js';

// In each aggregate, $1 is the window's length in hours. Days would stretch with daylight saving.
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

/** The best of `candidates` as a JSON array. `fields` are the ones that come before the figures. */
function ranking(tieBreaker: string, fields: string): string {
  return `
    SELECT coalesce(json_agg(entry ORDER BY rank), '[]')
    FROM (
      SELECT row_number() OVER (ORDER BY squared_score DESC, ${tieBreaker}) AS rank,
        ${fields},
        round(sqrt(squared_score), 4) AS score,
        u AS "salesCount",
        p AS "previousSalesCount",
        units AS "unitsSold",
        n AS "reviewCount",
        round(r::numeric / nullif(n, 0), 2) AS "averageRating"
      FROM (
        SELECT *, ${SQUARED_SCORE} AS squared_score
        FROM candidates WHERE u > 0
        ORDER BY squared_score DESC, ${tieBreaker} LIMIT ${RANKING_SIZE}
      ) AS best
    ) AS entry`;
}

/** One row. It reads the two windows once, and the listings. */
export const RANK_CATEGORIES = `/* trending categories */
  WITH totals AS (
    SELECT category AS slug, ${TOTALS}
    FROM (${EVENTS}) AS events JOIN listings ON listings.id = listing_id
    GROUP BY category
  ),
  on_offer AS (
    SELECT category AS slug, count(*) AS active_listings
    FROM listings WHERE status = 'active'
    GROUP BY category
  ),
  candidates AS (
    SELECT * FROM categories JOIN totals USING (slug) JOIN on_offer USING (slug) WHERE trending
  )
  SELECT now(), (${ranking('slug', 'slug, name, active_listings AS "activeListings"')}) AS categories`;

/** One row, or none if the category $2 is unknown or hidden. It reads that category's rows only. */
export const RANK_LISTINGS = `/* trending listings */
  WITH candidates AS (
    SELECT id, title, totals.*
    FROM listings,
      LATERAL (SELECT ${TOTALS} FROM (${EVENTS}) AS events WHERE listing_id = listings.id) AS totals
    WHERE category = $2 AND status = 'active'
  )
  SELECT now(), name, (${ranking('id', 'id, title')}) AS listings
  FROM categories WHERE slug = $2 AND trending`;

/**
 * A row for each of the categories $2, in that order. It reads the two windows once. The cards are cut
 * short, so that no listing's text can make the ranking too large to cache.
 */
export const RANK_LEADERS = `/* home leaders */
  WITH totals AS (
    SELECT listing_id AS id, ${TOTALS} FROM (${EVENTS}) AS events GROUP BY listing_id
  ),
  placed AS (
    SELECT *, row_number() OVER (PARTITION BY category, in_stock ORDER BY squared_score DESC, id) AS place
    FROM (
      SELECT id, category, stock > 0 AS in_stock, ${SQUARED_SCORE} AS squared_score
      FROM totals JOIN listings USING (id)
      WHERE u > 0 AND status = 'active' AND category = ANY ($2)
    ) AS scored
  ),
  leaders AS (
    SELECT category AS slug, json_agg(id ORDER BY squared_score DESC, id) AS ids,
      json_agg((
        SELECT json_build_object('id', id, 'title', left(title, 500), 'attributes',
          CASE WHEN octet_length(attributes::text) <= 8192 THEN attributes ELSE '{}' END)
        FROM listings WHERE listings.id = placed.id
      ) ORDER BY place) FILTER (WHERE in_stock AND place <= ${HOME_SIZE.listings}) AS cards
    FROM placed
    WHERE place <= CASE WHEN in_stock THEN ${RANKING_SIZE} ELSE ${HOME_SIZE.listings} END
    GROUP BY category
  )
  SELECT coalesce(ids, '[]') AS ids, coalesce(cards, '[]') AS cards
  FROM unnest($2::text[]) WITH ORDINALITY AS asked (slug, at) LEFT JOIN leaders USING (slug)
  ORDER BY at`;

export const CATEGORY_ATTRIBUTES = 'SELECT slug, attributes FROM categories WHERE slug = ANY ($1)';

/** One row, or none if the category $1 is gone or hidden, with those of the listings $2 that it offers. */
export const ON_OFFER = `
  SELECT json_build_object('slug', slug, 'name', name, 'attributes', attributes) AS category,
    (SELECT coalesce(json_agg(card), '[]') FROM (
      SELECT id, title, attributes FROM listings
      WHERE id = ANY ($2) AND category = $1 AND status = 'active'
    ) AS card) AS cards
  FROM categories WHERE slug = $1 AND trending`;

/**
 * Settings for the rest of the transaction, as one statement:
 * - Compiling a ranking takes longer than running it.
 * - Parallel workers would take cores from reads that someone is waiting for, and their shared
 *   hash tables outgrow a container's /dev/shm.
 * - The hash table of a million listings stays in memory.
 * - $1 allows nested loops. They suit one category, but across all of them they would look up a
 *   listing for every sale.
 */
export const PLANNER_SETTINGS = `
  SELECT set_config('jit', 'off', true),
    set_config('max_parallel_workers_per_gather', '0', true),
    set_config('work_mem', '64MB', true),
    set_config('enable_nestloop', $1, true)`;
