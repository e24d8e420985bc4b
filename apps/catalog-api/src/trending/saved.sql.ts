import { cut, SMALL_ATTRIBUTES } from './pass.sql.js';
import { HOME_SIZE, RANKING_SIZE } from './trending.schemas.js';

// In each statement, $1 is the window's length in hours.

const TURNS = 3;
/** The first halves of the advisory locks: "rank" and "pass" in ASCII. */
const [TURN_LOCKS, WINDOW_LOCKS] = [0x72616e6b, 0x70617373];

/**
 * Takes the window's lock, and then a turn. A pod that freezes while it has them is cut off after 3 s,
 * which is when its lock in Redis lapses too.
 */
export const TAKE_TURN = `
  SELECT set_config('idle_in_transaction_session_timeout', '3s', true)
  FROM generate_series(1, CASE WHEN pg_try_advisory_xact_lock(${WINDOW_LOCKS}, $1) THEN ${TURNS} END) AS turn
  WHERE pg_try_advisory_xact_lock(${TURN_LOCKS}, turn) LIMIT 1`;

const millis = (time: string): string => `coalesce(extract(epoch FROM ${time}) * 1000, 0)::float8`;

/** A row from the future, which a clock that was set back has left, counts as none. */
const OWN_ROWS = 'rankings WHERE hours = $1 AND category IS NULL AND ended_at <= clock_timestamp()';

export const STATE = `
  SELECT ${millis('now()')} AS now,
    ${millis('max(began_at) FILTER (WHERE figures IS NOT NULL)')} AS "beganAt",
    ${millis('max(ended_at) FILTER (WHERE figures IS NOT NULL)')} AS "endedAt",
    ${millis('max(ended_at + (ended_at - began_at)) FILTER (WHERE figures IS NULL)')} AS "restsUntil"
  FROM ${OWN_ROWS}`;

export const CLEAR = 'DELETE FROM rankings WHERE hours = $1';

export const NOTE_TIMEOUT = `
  WITH earlier AS (DELETE FROM ${OWN_ROWS} AND figures IS NULL)
  INSERT INTO rankings (hours, began_at, ended_at) VALUES ($1, now() - $2 * interval '1 ms', now())`;

/** A JSON list of the categories that pass `filter`, each with the first `count` leaders that pass `offered`. */
function categories(filter: string, card: string, offered: string, count: number): string {
  return `
    SELECT coalesce(json_agg(found), '[]') FROM (
      SELECT json_build_object('slug', slug, 'name', name, 'attributes', attributes) AS category,
        coalesce(ids, '{}') AS ids, coalesce(figures, '[]') AS figures,
        (SELECT coalesce(json_agg(offer), '[]') FROM (
          SELECT offer FROM unnest(ids) WITH ORDINALITY AS leader (id, place), LATERAL (
            SELECT json_build_array(place - 1, ${card}, stock > 0, seller_id, product_id) AS offer FROM listings
            WHERE id = leader.id AND category = slug AND status = 'active' AND listings.trending AND ${offered} OFFSET 0
          ) AS listing ORDER BY place LIMIT ${count}
        ) AS first) AS offers
      FROM categories LEFT JOIN rankings ON hours = $1 AND category = slug
      WHERE ${filter} AND trending
    ) AS found`;
}

const SHORT_CARD = `${cut('title')}, ${SMALL_ATTRIBUTES}`;
const FIRST_SLUGS = `slug = ANY (slugs[:${HOME_SIZE.categories}])`;

/** Each is one row, as of one snapshot. They read no sale and no review. */
export const LOOK_UP = {
  category: `/* category lookup */
    SELECT state.*, (${categories('slug = $2', 'title, attributes', 'true', RANKING_SIZE)}) AS categories
    FROM (${STATE}) AS state`,
  home: `/* home lookup */
    SELECT state.*, ranking,
      (${categories(FIRST_SLUGS, SHORT_CARD, 'stock > 0', HOME_SIZE.listings)}) AS categories
    FROM (${STATE}) AS state
      LEFT JOIN (SELECT ids AS slugs, figures AS ranking FROM ${OWN_ROWS} AND figures IS NOT NULL) AS own ON true`,
};
