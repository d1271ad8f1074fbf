-- A source's name is part of its entries' fingerprints and GUID keys, and those never move. So a source that is renamed
-- goes on making them from the name that it had first. Null means its present name.
ALTER TABLE sources ADD keyed_as text;
ALTER TABLE entries ADD keyed_as text;

-- Links stored so far may hold a secret from their source's address. Only the config knows it, so the next poll looks.
ALTER TABLE sources ADD may_hold_secrets boolean NOT NULL DEFAULT true;
ALTER TABLE sources ALTER may_hold_secrets SET DEFAULT false;
