-- Up Migration

-- As in 0004: let go of all after a short wait, so that no pod deadlocks or queues behind a ranking.
-- These locks also serve the next two migrations, which run in the same transaction.
DO $$
DECLARE
  usual CONSTANT text := current_setting('lock_timeout');
BEGIN
  PERFORM set_config('lock_timeout', '150ms', true);
  FOR attempt IN 1..500 LOOP
    BEGIN
      LOCK listings, categories, sellers, sales, cache_outbox;
      EXIT;
    EXCEPTION WHEN lock_not_available THEN
      IF attempt = 500 THEN RAISE; END IF;
      PERFORM pg_sleep(0.25);
    END;
  END LOOP;
  PERFORM set_config('lock_timeout', usual, true);
END
$$;

-- What each window's last pass has worked out. It is derived, and may be empty at any time.
CREATE UNLOGGED TABLE rankings (
  -- The window's length.
  hours    integer NOT NULL,
  -- NULL in the rows about the pass itself.
  category text COLLATE "C",
  -- A category's leaders, or the ranked categories, best first.
  ids      text[] COLLATE "C",
  -- Their figures, or the ranking of the categories. NULL for a pass that ran out of time.
  figures  json,
  began_at timestamptz,
  ended_at timestamptz
) WITH (vacuum_truncate = false);
CREATE INDEX rankings_by_window ON rankings (hours, category);
-- Each row is read a few times and then replaced, so compressing it would never pay.
ALTER TABLE rankings ALTER ids SET STORAGE EXTERNAL, ALTER figures SET STORAGE EXTERNAL,
  ALTER ids SET STATISTICS 0;

-- Whoever could deliver the log runs pods.
DO $$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN
    SELECT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
    FROM pg_class, aclexplode(relacl) AS acl
    WHERE oid = 'cache_outbox'::regclass AND privilege_type = 'DELETE'
  LOOP
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON rankings TO %s', grantee);
  END LOOP;
END
$$;

-- Finds the few changes that matter to rankings behind any backlog of prices.
CREATE INDEX cache_outbox_of_rankings ON cache_outbox (xid)
  WHERE subject NOT IN ('listings', 'sellers');

-- Logs the categories whose rankings show a listing that has changed, so that they follow at once. A
-- change of price or stock does not get past the triggers' conditions.
CREATE OR REPLACE FUNCTION record_offer_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  -- The categories that this transaction has logged already, or 'all'.
  logged text := coalesce(current_setting('catalog.logged_offers', true), '');
  slug text;
BEGIN
  IF logged = 'all' THEN RETURN NULL; END IF;
  -- Each row searches the list, so it ends at about 200 categories.
  IF TG_OP = 'TRUNCATE' OR length(logged) > 6600 THEN
    INSERT INTO cache_outbox (subject) VALUES ('offers');
    PERFORM set_config('catalog.logged_offers', 'all', true);
    RETURN NULL;
  END IF;
  FOREACH slug IN ARRAY ARRAY[OLD.category, coalesce(NEW.category, OLD.category)] LOOP
    CONTINUE WHEN strpos(logged, md5(slug)) > 0;
    logged := set_config('catalog.logged_offers', logged || ' ' || md5(slug), true);
    INSERT INTO cache_outbox (subject, key) VALUES ('offers', slug);
  END LOOP;
  RETURN NULL;
END
$$;

DROP TRIGGER record_offer_update ON listings;
CREATE TRIGGER record_offer_update AFTER UPDATE ON listings FOR EACH ROW
  WHEN ((OLD.id, OLD.category, OLD.status, OLD.title, OLD.attributes::text)
    <> (NEW.id, NEW.category, NEW.status, NEW.title, NEW.attributes::text))
  EXECUTE FUNCTION record_offer_change();
CREATE TRIGGER record_offer_truncate AFTER TRUNCATE ON listings
  EXECUTE FUNCTION record_offer_change();
ALTER TABLE listings
  ENABLE ALWAYS TRIGGER record_offer_update, ENABLE ALWAYS TRIGGER record_offer_truncate;

-- A category in the log rebuilds every ranking, so one that is written unchanged must stay out. A
-- trigger for each row sees both versions, whether a statement or logical replication wrote them.
DROP TRIGGER record_update ON categories;
CREATE TRIGGER record_update AFTER UPDATE ON categories FOR EACH ROW
  WHEN (OLD::text <> NEW::text) EXECUTE FUNCTION record_cache_changes('slug');
DROP TRIGGER record_replicated ON categories;
CREATE TRIGGER record_replicated AFTER INSERT OR DELETE ON categories FOR EACH ROW
  WHEN (current_query() IS NULL) EXECUTE FUNCTION record_cache_changes('slug');
ALTER TABLE categories
  ENABLE ALWAYS TRIGGER record_update, ENABLE REPLICA TRIGGER record_replicated;

DO $$
BEGIN
  EXECUTE format(
    'ALTER FUNCTION record_offer_change() SET search_path = %I, pg_temp', current_schema());
END
$$;

-- As in 0005, with the new table.
CREATE OR REPLACE PROCEDURE close_catalog_to_anonymous()
LANGUAGE plpgsql AS $$
DECLARE
  tables CONSTANT regclass[] := ARRAY[
    'categories', 'sellers', 'listings', 'sales', 'reviews',
    'demo_marker', 'cache_outbox', 'cache_cursors', 'rankings', 'pgmigrations'];
  -- PostgREST logs in as this role, and then becomes the visitor's.
  gateway CONSTANT oid := to_regrole('authenticator');
  -- Known by name, or by being the gateway's and getting rights on whatever is made. A role that
  -- bypasses row security is the host's key for servers, and is as secret as a password.
  visitors CONSTANT regrole[] := ARRAY(
    SELECT oid FROM pg_roles
    WHERE NOT (rolsuper OR rolbypassrls OR rolname = current_user) AND (
      rolname ~* '(^|_)(web)?(anon|anonymous|(un)?authenticated|guest)(_|$)'
      OR pg_has_role(gateway, oid, 'MEMBER')
        AND oid IN (SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl)));
  everyone CONSTANT text := array_to_string('PUBLIC'::text || visitors::text[], ', ');
  held record;
BEGIN
  -- A trigger fires whatever its writer's rights. With this one, a role could attach the function
  -- to a table of its own, and write to the log as the owner.
  EXECUTE format(
    'REVOKE ALL ON ROUTINE record_cache_changes, close_catalog_to_anonymous FROM %s CASCADE',
    everyone);
  IF cardinality(visitors) = 0 THEN RETURN; END IF;

  -- Visitors are part of PUBLIC. Roles that log in keep what they had through it.
  FOR held IN
    SELECT privilege_type, pg_class.oid::regclass AS name, rolname
    FROM pg_class, aclexplode(relacl), pg_roles
    WHERE pg_class.oid = ANY (tables) AND grantee = 0
      AND rolcanlogin AND NOT rolsuper AND pg_roles.oid IS DISTINCT FROM gateway
  LOOP
    EXECUTE format('GRANT %s ON %s TO %I', held.privilege_type, held.name, held.rolname);
  END LOOP;
  EXECUTE format(
    'REVOKE ALL ON %s, %s, %s FROM %s CASCADE', array_to_string(tables, ', '),
    pg_get_serial_sequence('cache_outbox', 'seq'), pg_get_serial_sequence('pgmigrations', 'id'),
    everyone);

  -- What comes through another role is not ours to take, since the pods may be in that role too.
  SELECT visitor, name INTO held FROM unnest(visitors) AS visitor, unnest(tables) AS name
  WHERE has_any_column_privilege(visitor, name, 'SELECT, INSERT, UPDATE')
    OR has_table_privilege(visitor, name, 'DELETE, TRUNCATE, TRIGGER');
  IF FOUND THEN
    RAISE 'The anonymous role % has rights on % through another role. Revoke them, and try again.',
      held.visitor, held.name;
  END IF;
END
$$;

CALL close_catalog_to_anonymous();
