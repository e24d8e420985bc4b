-- Up Migration

-- The outbox becomes a log, which each cache reads from a cursor of its own.

-- Pods take these tables in every order. Letting go of all after a short wait means that none
-- deadlocks with the migration, or queues behind it while a ranking runs.
DO $$
DECLARE
  usual CONSTANT text := current_setting('lock_timeout');
BEGIN
  PERFORM set_config('lock_timeout', '150ms', true);
  FOR attempt IN 1..500 LOOP
    BEGIN
      LOCK listings, categories, sellers, cache_outbox;
      EXIT;
    EXCEPTION WHEN lock_not_available THEN
      IF attempt = 500 THEN RAISE; END IF;
      PERFORM pg_sleep(0.25);
    END;
  END LOOP;
  PERFORM set_config('lock_timeout', usual, true);
END
$$;

-- Pods of 0.1.0 delete the rows that they read. Without `id` they can read none.
ALTER TABLE cache_outbox RENAME id TO seq;
ALTER TABLE cache_outbox ADD xid xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX cache_outbox_by_xid ON cache_outbox (xid);
-- After a few bulk writes the planner would expect any transaction to have most rows, and scan all.
ALTER TABLE cache_outbox ALTER xid SET (n_distinct = -1);

-- A crash or a promotion empties an unlogged table, just when commits may have been lost.
CREATE UNLOGGED TABLE cache_cursors (
  -- Names one namespace in one life of one Redis.
  cache      text PRIMARY KEY,
  -- The life of this database that `delivered` belongs to.
  life       text NOT NULL,
  -- The cache has had every change that this snapshot sees. NULL until it has been emptied.
  delivered  pg_snapshot,
  -- New with each start from NULL, so that a slow pod cannot finish an earlier one.
  token      uuid NOT NULL DEFAULT gen_random_uuid(),
  started_at timestamptz NOT NULL DEFAULT now(),
  seen_at    timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50, vacuum_truncate = false);

-- Whoever could deliver the outbox can go on doing so.
DO $$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN
    SELECT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
    FROM pg_class, aclexplode(relacl) AS acl
    WHERE oid = 'cache_outbox'::regclass AND privilege_type = 'DELETE'
  LOOP
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON cache_cursors TO %s', grantee);
  END LOOP;
END
$$;

-- Folds the log into one row for each subject that some cache has yet to hear of, if rows from 20,000
-- rows ago are still there. The new rows are past every cursor. Looking at one span of the index
-- costs the same however many dead rows an open transaction has kept.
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
  WHERE (SELECT bool_and(pg_visible_in_snapshot(xid, delivered)) FROM cache_cursors) IS NOT TRUE;
END
$$;

-- Takes the name of the table's id column. It runs with its owner's rights, so that a program
-- that may update prices needs none on the outbox.
CREATE OR REPLACE FUNCTION record_cache_changes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  most CONSTANT integer := 10000;
  keys text[];
  backlog_check_due boolean;
BEGIN
  IF TG_LEVEL = 'ROW' THEN
    keys := ARRAY(
      SELECT DISTINCT version ->> TG_ARGV[0]
      FROM (VALUES (to_jsonb(OLD)), (to_jsonb(NEW))) AS versions (version)
      WHERE version IS NOT NULL);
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

  IF keys IS NULL OR cardinality(keys) > most THEN keys := ARRAY[NULL]; END IF;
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
DECLARE
  cached record;
BEGIN
  EXECUTE format(
    'ALTER FUNCTION record_cache_changes() SET search_path = %I, pg_temp', current_schema());

  -- Logical replication fires no statement triggers. Its worker is the one writer with no query,
  -- which tells it from a bulk loader that has set session_replication_role.
  FOR cached IN
    SELECT *
    FROM (VALUES ('categories', 'slug'), ('sellers', 'id'), ('listings', 'id')) AS tables (name, key)
  LOOP
    EXECUTE format(
      'CREATE TRIGGER record_replicated AFTER INSERT OR UPDATE OR DELETE ON %I FOR EACH ROW
       WHEN (current_query() IS NULL) EXECUTE FUNCTION record_cache_changes(%L)',
      cached.name, cached.key);
    EXECUTE format('ALTER TABLE %I ENABLE REPLICA TRIGGER record_replicated', cached.name);
  END LOOP;
END
$$;
