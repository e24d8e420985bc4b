-- Up Migration

-- `json`, not `jsonb`, so that an object comes back with its fields in the order that they were given.
-- A constant default rewrites no row.
ALTER TABLE categories ADD attributes json NOT NULL DEFAULT '{}';
ALTER TABLE listings ADD attributes json NOT NULL DEFAULT '{}';

-- Other programs write these tables too. The rows so far all hold the default, so none is read.
ALTER TABLE categories ADD CHECK (json_typeof(attributes) = 'object') NOT VALID;
ALTER TABLE listings ADD CHECK (json_typeof(attributes) = 'object') NOT VALID;

-- Down Migration

ALTER TABLE categories DROP attributes;
ALTER TABLE listings DROP attributes;
