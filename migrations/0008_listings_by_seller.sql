-- Up Migration

-- Deleting a seller looks for its listings. Writes to listings wait while this is built, so on a
-- large table build it beforehand, under this name, with CREATE INDEX CONCURRENTLY.
CREATE INDEX IF NOT EXISTS listings_by_seller ON listings (seller_id);

-- Down Migration

DROP INDEX listings_by_seller;
