import { LIFE_SQL } from '../database/life.js';
import { TRUST_MS } from './redis-trust.js';

/** A cursor whose heartbeat is older than this is nobody's, and is dropped. */
export const LIVE_MS = 4 * TRUST_MS;
/** More ids of one table than this are delivered as a change to all of it. */
const MOST_KEYS = 10_000;

/** No statement takes more, so that it ends in time. A longer backlog is a change to all of its kind. */
const MOST_ROWS = 30_000;

/**
 * True of every cursor. It lets Postgres find the few of them by the index, in a table that a long
 * snapshot has left with thousands of empty pages.
 */
const BY_INDEX = "cache >= ''";

const IS_LIVE = `seen_at > now() - interval '${LIVE_MS} ms'`;

/**
 * The rows that a snapshot did not see: those of later transactions, and of those that were still
 * open. Each half is a lookup in the index, so rows that await a vacuum cost nothing.
 */
const rowsAfter = (snapshot: string): string => `
  SELECT * FROM cache_outbox
  WHERE xid >= (SELECT pg_snapshot_xmax(${snapshot})) AND xid < '18446744073709551615'
  UNION ALL
  SELECT * FROM cache_outbox WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(${snapshot})))`;

/** A restored dump brings rows with another server's ids, which may lie far ahead. */
const IS_FOREIGN = 'xid >= pg_snapshot_xmax(pg_current_snapshot())';

/**
 * The changes since the cursor `own`, or since $2, that pass the filter. Prices and rankings are read
 * apart, so that a flood of the one is not taken for a change to the other.
 * @param widest the subjects that cover all of them
 */
const unseen = (filter: string, widest: string): string => `
  WITH unseen AS (
    SELECT subject, key
    FROM (${rowsAfter('coalesce((SELECT delivered FROM own), $2::pg_snapshot)')}) AS later
    WHERE ${filter} AND NOT ${IS_FOREIGN} LIMIT ${MOST_ROWS}
  )
  SELECT subject,
    CASE WHEN count(*) = count(key) AND count(DISTINCT key COLLATE "C") <= ${MOST_KEYS}
      THEN array_agg(DISTINCT key COLLATE "C") END AS keys
  FROM unseen GROUP BY subject
  UNION ALL
  SELECT unnest('${widest}'::text[]), NULL WHERE (SELECT count(*) FROM unseen) = ${MOST_ROWS}`;

export const READ = `
  WITH own AS (
    SELECT token, delivered, extract(epoch FROM now() - seen_at) * 1000 AS "ageMs",
      started_at > now() - interval '${TRUST_MS} ms' AS "isNew"
    FROM cache_cursors WHERE cache = $1 AND life = ${LIFE_SQL}
  ), changes AS (
    (${unseen("subject IN ('listings', 'sellers')", '{listings,sellers}')})
    UNION ALL (${unseen("subject NOT IN ('listings', 'sellers')", '{categories}')})
  )
  SELECT ${LIFE_SQL} AS life, pg_current_snapshot()::text AS snapshot,
    (SELECT to_json(own) FROM own) AS cursor,
    (SELECT coalesce(json_agg(changes), '[]') FROM changes) AS changes,
    EXISTS (SELECT FROM cache_cursors WHERE ${BY_INDEX} AND cache IS DISTINCT FROM $1 AND ${IS_LIVE})
      AS "hasOtherCaches"`;

export const ENROL = `
  INSERT INTO cache_cursors AS own (cache, life) VALUES ($1, ${LIFE_SQL})
  ON CONFLICT (cache) DO UPDATE
  SET life = excluded.life, delivered = NULL, token = excluded.token, seen_at = now(),
    started_at = now()
  WHERE own.life <> excluded.life
    OR own.delivered IS NULL AND own.seen_at < now() - interval '${TRUST_MS} ms'
  RETURNING token`;

export const ADVANCE = `
  UPDATE cache_cursors SET delivered = $3, seen_at = now()
  WHERE ${BY_INDEX} AND token = $1 AND delivered::text IS NOT DISTINCT FROM $2`;

/** $1 and $2 are snapshots: up to which it has been pruned, and up to which it may be now. */
export const PRUNE = `
  WITH dropped AS (DELETE FROM cache_cursors WHERE ${BY_INDEX} AND NOT ${IS_LIVE} RETURNING cache),
  limits AS (
    SELECT delivered FROM cache_cursors WHERE ${BY_INDEX} AND cache NOT IN (SELECT cache FROM dropped)
    UNION ALL SELECT $2
  ), oldest AS (
    SELECT delivered FROM limits
    ORDER BY pg_snapshot_xmax(delivered) NULLS FIRST,
      (SELECT count(*) FROM pg_snapshot_xip(delivered)) DESC
    LIMIT 1
  ), due AS (
    SELECT seq FROM (${rowsAfter('$1::pg_snapshot')}) AS unpruned
    WHERE pg_visible_in_snapshot(xid, (SELECT delivered FROM oldest)) OR ${IS_FOREIGN}
    LIMIT ${MOST_ROWS}
  ), pruned AS (
    DELETE FROM cache_outbox WHERE seq = ANY (ARRAY(
      SELECT seq FROM cache_outbox WHERE seq = ANY (ARRAY(TABLE due)) FOR UPDATE SKIP LOCKED))
  )
  SELECT delivered::text AS "upTo" FROM oldest WHERE (SELECT count(*) FROM due) < ${MOST_ROWS}`;
