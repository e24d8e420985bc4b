-- Up Migration

-- `json`, not `jsonb`, so that an object comes back with its fields in the order that they were given.
-- A constant default rewrites no row.
ALTER TABLE categories ADD attributes json NOT NULL DEFAULT '{}';
ALTER TABLE listings ADD attributes json NOT NULL DEFAULT '{}';

-- Down Migration

ALTER TABLE categories DROP attributes;
ALTER TABLE listings DROP attributes;
