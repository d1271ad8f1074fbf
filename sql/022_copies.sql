-- A database that is a copy, or has gone back in time, does not know of every post. See store/copies.py.

-- The same in every copy and backup of a database, and in no unrelated one: when it was created, in microseconds.
CREATE FUNCTION install_id() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT (extract(epoch FROM min(at)) * 1000000)::bigint::text FROM newsposts_migrations
$$;

-- Where this database was last used, and when. A restart changes only the times.
CREATE TABLE last_use (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    server       text,                       -- server_identity(); null until first use
    folder       text,                       -- of the embedded Postgres: its path, and its marker file's identity
    uses         bigint NOT NULL DEFAULT 0,  -- never behind a marker file, unless the database has gone back in time
    server_start timestamptz,
    alive_at     timestamptz,
    down_from    timestamptz,                -- the latest downtime, in which another copy may have been at work
    down_until   timestamptz,
    held_at      timestamptz,
    held_for     text CHECK (held_for IN ('elsewhere', 'unknown_post', 'earlier_state', 'unknown_card')),
    CHECK ((held_at IS NULL) = (held_for IS NULL))
);
INSERT INTO last_use (down_from, down_until)
SELECT max(first_seen_at), CASE WHEN count(*) > 0 THEN now() END FROM items;

-- Differs after a dump is loaded, into whichever database, and after a recovery or a standby's promotion.
CREATE FUNCTION server_identity() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    cluster text;
    timeline text;
BEGIN
    BEGIN
        cluster := (SELECT system_identifier FROM pg_control_system());
        timeline := left(pg_walfile_name(pg_current_wal_lsn()), 8);
    EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR object_not_in_prerequisite_state THEN
        NULL;  -- some hosted servers keep these to themselves
    END;
    RETURN concat_ws(' ', cluster, timeline, (SELECT oid FROM pg_database WHERE datname = current_database()),
                     'last_use'::text::regclass::oid);
END $$;

CREATE FUNCTION database_held() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT held_at IS NOT NULL FROM last_use
$$;

-- While it is held, no editor decides and no review times out.
CREATE FUNCTION no_decision_while_held() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT database_held() THEN
        RETURN NEW;
    ELSIF NEW.editor IS NOT NULL THEN
        RAISE check_violation USING MESSAGE =
            'newsposts is on hold, since its data may be a copy or out of date; whoever runs it must release it first';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER no_decision_while_held BEFORE INSERT ON decisions  -- by its name, it runs before take_decision
    FOR EACH ROW EXECUTE FUNCTION no_decision_while_held();

CREATE INDEX ON reviews (marker);

-- Every copy of a database derives the same key from the same words.
CREATE FUNCTION derived_key(VARIADIC words text[]) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT overlay(overlay(left(encode(sha256(convert_to(to_json(install_id() || words)::text, 'UTF8')), 'hex'), 32)
                           PLACING '8' FROM 13) PLACING '8' FROM 17)::uuid  -- version 8
$$;

ALTER TABLE publish_log ADD COLUMN keyed boolean NOT NULL DEFAULT true;  -- its key is final
ALTER TABLE publish_log ALTER COLUMN keyed SET DEFAULT false;
CREATE INDEX ON publish_log (key);

-- A post's key comes from its item and account, so it is settled when the account is known, before any request uses it.
-- Channels that share an account take the item's keys in turn.
CREATE FUNCTION settle_key(post bigint) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    unkeyed publish_log;
    account text;
    settled uuid;
    turn int := 0;
BEGIN
    SELECT * INTO unkeyed FROM publish_log WHERE id = post AND NOT keyed FOR NO KEY UPDATE;
    SELECT account_key INTO account FROM channels WHERE name = unkeyed.channel;
    IF account IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(hashtextextended('keys of ' || unkeyed.item_hash, 0));
        LOOP
            settled := derived_key('post', unkeyed.item_hash, account, turn::text);
            EXIT WHEN NOT EXISTS (SELECT FROM publish_log WHERE key = settled);
            turn := turn + 1;
        END LOOP;
        UPDATE publish_log SET key = settled, keyed = true WHERE id = post;
    END IF;
    RETURN (SELECT key FROM publish_log WHERE id = post);
END $$;

-- A backup does not know about later posts. Each part of what follows from that is a function, for its tables' owner.
CREATE FUNCTION posts_after_restore() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    doubt text := 'restored from a backup, so it may have been posted since';
BEGIN
    -- A failed post may have been sent again since. The ledger has no such move, since nothing else undoes a proof.
    ALTER TABLE publish_log DISABLE TRIGGER guard_move;
    UPDATE publish_log SET state = 'needs_person', changed_at = clock_timestamp() WHERE state = 'failed';
    ALTER TABLE publish_log ENABLE TRIGGER guard_move;
    UPDATE publish_log SET state = 'uncertain' WHERE state = 'sending';
    UPDATE publish_log
    SET state = 'needs_person', doubted = true, retry_at = NULL,
        error = CASE WHEN state = 'needs_person' AND strpos(error, doubt) = 0 THEN error || '; ' || doubt ELSE doubt END,
        handle = CASE WHEN platform_post_id IS NULL OR doubted THEN handle ELSE '{}' END,
        first_sent_at = coalesce(first_sent_at, least(wanted_at, changed_at)),
        sent_at = now(), attempt_deadline = greatest(attempt_deadline, now())
    WHERE unfinished(state) AND (platform_post_id IS NULL OR is_gone(id, platform_post_id));
END $$;

CREATE FUNCTION items_after_restore() RETURNS void LANGUAGE sql AS $$
    UPDATE items SET status = 'filtered', reason = possibly_posted(), leased_by = NULL WHERE in_flight(status);
    UPDATE sources SET caught_up_at = NULL
$$;

CREATE FUNCTION messages_after_restore() RETURNS void LANGUAGE sql AS $$
    UPDATE slack_channels SET read_to = now();  -- commands typed in Slack since the backup have been carried out already
    DELETE FROM slack_notes;
    UPDATE alerts SET sent_at = coalesce(sent_at, now()), clear_sent_at = cleared_at
$$;

-- Runs in the transaction that restores a backup, or that accepts a copy.
CREATE OR REPLACE FUNCTION after_restore() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM posts_after_restore();
    UPDATE install SET paused = true, paused_by = 'a restore', paused_at = now(), restored_at = now();
    PERFORM close_review(item_hash, 'stale') FROM reviews WHERE closed_at IS NULL;
    PERFORM items_after_restore();
    PERFORM messages_after_restore();
    DELETE FROM desk_sessions;  -- some may have been signed out since
    DELETE FROM automation;  -- what ran the backup's home says nothing about this one
    DELETE FROM automation_ticks;
    DELETE FROM observed_problems;
    PERFORM start_afresh_here();
END $$;

-- Ends any hold. The next use records where the database lies.
CREATE FUNCTION start_afresh_here() RETURNS void LANGUAGE sql AS $$
    UPDATE last_use
    SET server = server_identity(), folder = NULL, held_at = NULL, held_for = NULL,
        uses = greatest(uses, extract(epoch FROM now()) * 1000),  -- ahead of every machine's marker file
        server_start = pg_postmaster_start_time(), down_from = least(alive_at, now()), down_until = now(), alive_at = now();
    UPDATE alerts SET cleared_at = now() WHERE cause = 'database held' AND cleared_at IS NULL
$$;

-- An earlier release's restore left these without a deadline, so their retractions never came due.
UPDATE publish_log SET attempt_deadline = sent_at WHERE doubted AND attempt_deadline IS NULL;
