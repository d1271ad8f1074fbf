-- Each newsroom is a schema in which every migration has run: `public` for main, and `newsroom_NAME` for the others.
-- What is true of the whole home is one table in `public`, which the other schemas see through a view of the same name.
-- A later migration that changes such a table must change it in `public` alone, and replace the view elsewhere.

-- install_id() differs between newsrooms. This is the same in all of them.
ALTER TABLE last_use ADD home_id text;
UPDATE last_use SET home_id = install_id();

-- An account on a platform belongs to one newsroom, since each newsroom's ledger knows only its own posts.
CREATE TABLE account_owners (
    account_key text PRIMARY KEY,
    newsroom    text NOT NULL
);
INSERT INTO account_owners SELECT DISTINCT account_key, 'main' FROM channels WHERE account_key IS NOT NULL;

DO $$
BEGIN
    IF starts_with(current_schema, 'newsroom_') THEN
        DROP TABLE last_use, account_owners;
        CREATE VIEW last_use AS SELECT * FROM public.last_use;
        CREATE VIEW account_owners AS SELECT * FROM public.account_owners;
        ALTER FUNCTION server_identity() SET search_path = public;
        -- A hold is on the whole database, so a newsroom that is added during one is told too.
        PERFORM FROM last_use FOR SHARE;
        INSERT INTO alerts (code, message)
        SELECT code, message FROM public.alerts WHERE code = 'database_held' AND cleared_at IS NULL;
    END IF;
END $$;
