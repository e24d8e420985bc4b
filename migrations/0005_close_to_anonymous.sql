-- Up Migration

-- Hosts such as Supabase serve `public` over HTTP, and give their visitors' roles every right on a
-- new table. This takes those rights from the catalog's own objects, and leaves the rest of the
-- schema alone. Call it again after a restore, and in any migration that adds a table.
CREATE PROCEDURE close_catalog_to_anonymous()
LANGUAGE plpgsql AS $$
DECLARE
  tables CONSTANT regclass[] := ARRAY[
    'categories', 'sellers', 'listings', 'sales', 'reviews',
    'demo_marker', 'cache_outbox', 'cache_cursors', 'pgmigrations'];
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

-- Down Migration

DROP PROCEDURE close_catalog_to_anonymous;
