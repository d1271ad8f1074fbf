-- The HTTP API's tokens, which serve the whole home. Role and newsrooms are the editor's in the config at each request.
CREATE TABLE api_tokens (
    id         text PRIMARY KEY,       -- the token's first characters, which name it in a list
    digest     bytea NOT NULL UNIQUE,  -- SHA-256 of the whole token, which is random and so needs no slow hash
    editor     text NOT NULL,
    scopes     text[] NOT NULL CHECK (scopes <> '{}' AND scopes <@ '{read,submit,decide}'),
    newsroom   text,                   -- if it is for only one of the editor's
    note       text,
    created_at timestamptz NOT NULL DEFAULT now(),
    used_at    timestamptz             -- to the minute
);

DO $$
BEGIN
    IF starts_with(current_schema, 'newsroom_') THEN
        DROP TABLE api_tokens;
        CREATE VIEW api_tokens AS SELECT * FROM public.api_tokens;
    END IF;
END $$;

-- A backup holds tokens that have been revoked since. Restoring another newsroom than main brings none back.
CREATE FUNCTION revoke_restored_tokens() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT starts_with(TG_TABLE_SCHEMA, 'newsroom_') THEN
        DELETE FROM api_tokens;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER revoke_restored_tokens AFTER UPDATE OF restored_at ON install
    FOR EACH ROW EXECUTE FUNCTION revoke_restored_tokens();

-- What each Idempotency-Key made. As small as an item's own keys, and like them never pruned.
CREATE TABLE api_requests (
    key       bytea PRIMARY KEY,  -- SHA-256 of the editor and their key
    request   bytea NOT NULL,     -- SHA-256 of what was asked
    item_hash text COLLATE "C" NOT NULL
);

-- A poll or an import gives all its items one time, so a page needs a second key. The status is for `?status=`.
DROP INDEX items_seen;
CREATE INDEX items_seen ON items (first_seen_at, left(item_hash, 15), status) INCLUDE (source);
