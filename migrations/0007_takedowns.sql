-- Up Migration

ALTER TABLE cache_outbox DROP CONSTRAINT cache_outbox_subject_check,
  ADD CHECK (subject IN ('categories', 'sellers', 'listings', 'offers', 'rankings'));

-- Logs the category of a listing that goes on or off offer, so that its ranking follows at once. A
-- change of price or stock does not get past the triggers' conditions.
CREATE FUNCTION record_offer_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  -- The categories that this transaction has logged already.
  logged CONSTANT text := coalesce(current_setting('catalog.logged_offers', true), '');
BEGIN
  IF strpos(logged, md5(OLD.category)) > 0 THEN RETURN NULL; END IF;
  PERFORM set_config('catalog.logged_offers', logged || ' ' || md5(OLD.category), true);
  INSERT INTO cache_outbox (subject, key) VALUES ('offers', OLD.category);
  RETURN NULL;
END
$$;

CREATE TRIGGER record_offer_update AFTER UPDATE ON listings FOR EACH ROW
  WHEN (OLD.status <> NEW.status OR OLD.category <> NEW.category OR OLD.id <> NEW.id)
  EXECUTE FUNCTION record_offer_change();
CREATE TRIGGER record_offer_delete AFTER DELETE ON listings FOR EACH ROW
  WHEN (OLD.status = 'active') EXECUTE FUNCTION record_offer_change();
ALTER TABLE listings
  ENABLE ALWAYS TRIGGER record_offer_update, ENABLE ALWAYS TRIGGER record_offer_delete;

-- A trigger fires whatever its writer's rights, so nobody but the owner needs any on the function.
DO $$
DECLARE
  grantees CONSTANT text := (
    SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
    FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
    WHERE oid = 'record_offer_change'::regproc AND grantee <> proowner);
BEGIN
  EXECUTE format(
    'ALTER FUNCTION record_offer_change() SET search_path = %I, pg_temp', current_schema());
  IF grantees IS NOT NULL THEN
    EXECUTE format('REVOKE ALL ON FUNCTION record_offer_change FROM %s', grantees);
  END IF;
END
$$;

-- Down Migration

DROP FUNCTION record_offer_change CASCADE;
