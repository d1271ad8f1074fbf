-- Each newsroom is a schema in which every migration has run: `public` for main, and `newsroom_NAME` for the others.
-- What is true of the whole home is one table in `public`, which the other schemas see through a view of the same name.
-- A later migration that changes such a table must change it in `public` alone, and replace the view elsewhere.

ALTER TABLE last_use ADD held_why text;  -- what every newsroom is told
UPDATE last_use SET held_why = (SELECT message FROM alerts WHERE code = 'database_held' AND cleared_at IS NULL LIMIT 1);

-- An account on a platform belongs to one newsroom, since each newsroom's ledger knows only its own posts.
CREATE TABLE account_owners (
    account_key text PRIMARY KEY,
    newsroom    text NOT NULL,
    claimed_at  timestamptz NOT NULL DEFAULT now()
);
INSERT INTO account_owners (account_key, newsroom)
SELECT DISTINCT account_key, 'main' FROM channels WHERE account_key IS NOT NULL;

-- As install_id(), which differs between newsrooms, but the same in all of them.
CREATE FUNCTION home_id() RETURNS text LANGUAGE sql STABLE AS 'SELECT install_id()';

DO $$
BEGIN
    IF starts_with(current_schema, 'newsroom_') THEN
        DROP TABLE last_use, account_owners;
        CREATE VIEW last_use AS SELECT * FROM public.last_use;
        CREATE VIEW account_owners AS SELECT * FROM public.account_owners;
        CREATE OR REPLACE FUNCTION home_id() RETURNS text LANGUAGE sql STABLE SET search_path = public
            AS 'SELECT install_id()';
        ALTER FUNCTION server_identity() SET search_path = public;
    END IF;
END $$;
