-- Up Migration

-- A table that a publication names cannot become unlogged.
DO $$
DECLARE
  publication name;
BEGIN
  FOR publication IN
    SELECT pubname FROM pg_publication_rel JOIN pg_publication ON pg_publication.oid = prpubid
    WHERE prrelid = 'cache_outbox'::regclass
  LOOP
    EXECUTE format('ALTER PUBLICATION %I DROP TABLE cache_outbox', publication);
  END LOOP;
EXCEPTION WHEN insufficient_privilege THEN
  RAISE 'Have the owner of the publication run this, and migrate again: ALTER PUBLICATION % DROP TABLE cache_outbox',
    quote_ident(publication);
END
$$;

-- The log is about this server's transactions, and an unlogged table is never replicated. A crash
-- empties it together with the cursors, and a cache without a cursor is emptied before it is trusted.
ALTER TABLE cache_outbox SET UNLOGGED;

-- As in 0004, but for the cursors, which are found by their index. See `BY_INDEX` in outbox.sql.ts.
CREATE OR REPLACE FUNCTION fold_cache_outbox() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  newest CONSTANT bigint := (SELECT max(seq) FROM cache_outbox);
BEGIN
  IF NOT EXISTS (SELECT FROM cache_outbox WHERE seq BETWEEN newest - 31000 AND newest - 20000) THEN
    RETURN;
  END IF;
  WITH folded AS (
    DELETE FROM cache_outbox
    WHERE seq = ANY (ARRAY(SELECT seq FROM cache_outbox FOR UPDATE SKIP LOCKED))
    RETURNING subject, xid
  )
  INSERT INTO cache_outbox (subject)
  SELECT DISTINCT subject FROM (SELECT DISTINCT subject, xid FROM folded) AS writes
  WHERE (
    SELECT bool_and(pg_visible_in_snapshot(xid, delivered)) FROM cache_cursors WHERE cache >= ''
  ) IS NOT TRUE;
END
$$;

-- Takes the name of the table's id column. It runs with its owner's rights, so that a program
-- that may update prices needs none on the outbox. Pods read a transaction's rows for as long as it
-- is open, so past 10,000 ids it logs one change to the whole table, and then nothing.
CREATE OR REPLACE FUNCTION record_cache_changes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  most CONSTANT integer := 10000;
  counter CONSTANT text := 'catalog.logged_' || TG_TABLE_NAME;
  logged integer := coalesce(nullif(current_setting(counter, true), ''), '0');
  keys text[];
  backlog_check_due boolean;
BEGIN
  IF logged > most THEN RETURN NULL; END IF;
  IF TG_LEVEL = 'ROW' THEN
    EXECUTE format(
      'SELECT ARRAY(SELECT ($1).%1$I UNION SELECT ($2).%1$I)', TG_ARGV[0]
    ) INTO keys USING coalesce(OLD, NEW), coalesce(NEW, OLD);
  ELSIF TG_OP <> 'TRUNCATE' THEN
    EXECUTE format(
      'SELECT ARRAY(SELECT DISTINCT key FROM (%s) AS changed (key) LIMIT $1)',
      format(CASE TG_OP
        WHEN 'INSERT' THEN 'SELECT %1$I FROM new_rows'
        WHEN 'DELETE' THEN 'SELECT %1$I FROM old_rows'
        ELSE 'SELECT %1$I FROM new_rows UNION ALL SELECT %1$I FROM old_rows'
      END, TG_ARGV[0])
    ) INTO keys USING most + 1;
    IF cardinality(keys) = 0 THEN RETURN NULL; END IF;
  END IF;

  logged := set_config(counter, (logged + coalesce(cardinality(keys), most + 1))::text, true);
  IF logged > most THEN keys := ARRAY[NULL]; END IF;
  WITH recorded AS (
    INSERT INTO cache_outbox (subject, key) SELECT TG_TABLE_NAME, unnest(keys) RETURNING seq
  )
  SELECT bool_or(seq % 1000 = 0) FROM recorded INTO backlog_check_due;

  -- Under a stricter isolation level a pod's pruning could make the fold fail the writer. That
  -- pruning then keeps the bound.
  IF backlog_check_due AND current_setting('transaction_isolation') = 'read committed' THEN
    PERFORM fold_cache_outbox();
  END IF;
  RETURN NULL;
END
$$;

DO $$
BEGIN
  EXECUTE format(
    'ALTER FUNCTION record_cache_changes() SET search_path = %I, pg_temp', current_schema());
END
$$;
