-- Up Migration

-- A constant default rewrites no row.
ALTER TABLE listings
  ADD trending boolean NOT NULL DEFAULT true,
  ADD product_id text COLLATE "C",
  -- When the source made the listing's last change. NULL if no write has said.
  ADD updated_at timestamptz;

-- The index has only the sales with a buyer, but building it reads them all. On a large table, add
-- the column and build the index beforehand, under this name, with CREATE INDEX CONCURRENTLY.
ALTER TABLE sales ADD IF NOT EXISTS buyer_id text COLLATE "C";
CREATE INDEX IF NOT EXISTS sales_with_buyer ON sales (sold_at) INCLUDE (listing_id, buyer_id)
  WHERE buyer_id IS NOT NULL;

-- As in 0009, with the columns that now decide what a shelf shows.
DROP TRIGGER record_offer_update ON listings;
CREATE TRIGGER record_offer_update AFTER UPDATE ON listings FOR EACH ROW
  WHEN ((OLD.id, OLD.category, OLD.status, OLD.title, OLD.attributes::text, OLD.trending, OLD.seller_id, OLD.product_id)
    IS DISTINCT FROM
    (NEW.id, NEW.category, NEW.status, NEW.title, NEW.attributes::text, NEW.trending, NEW.seller_id, NEW.product_id))
  EXECUTE FUNCTION record_offer_change();
ALTER TABLE listings ENABLE ALWAYS TRIGGER record_offer_update;
