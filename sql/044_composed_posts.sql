-- Posts that no source brought: composed by a person, shared again, or written to replace a retracted one.
-- Each is an item of its own, so the rule of one post per item and channel holds for them too.

ALTER TABLE items DROP CONSTRAINT items_kind_check, ADD CONSTRAINT items_kind_check
    CHECK (kind IN ('story', 'article', 'clip', 'composed', 'again', 'replacement'));
CREATE INDEX items_composed ON items (canonical_url) WHERE kind = 'composed';

CREATE TABLE follow_ups (
    item_hash text COLLATE "C" PRIMARY KEY REFERENCES items,
    original  text COLLATE "C" NOT NULL REFERENCES items,  -- the first item about the story, never another follow-up
    replaces  bigint REFERENCES publish_log
);
CREATE INDEX ON follow_ups (original);
CREATE INDEX ON follow_ups (replaces) WHERE replaces IS NOT NULL;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON follow_ups EXECUTE FUNCTION refuse_change();

-- The channels that a person chose for an item. Without a row, it follows its sources.
CREATE TABLE item_channels (
    item_hash text COLLATE "C" PRIMARY KEY REFERENCES items,
    channels  text[] NOT NULL
);

-- The item, the first one about its story, and that one's other follow-ups.
CREATE FUNCTION same_story(item text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT first || ARRAY(SELECT item_hash::text FROM follow_ups WHERE original = first)
    FROM coalesce((SELECT original FROM follow_ups WHERE item_hash = item), item) AS first
$$;

-- What was passed up to a senior stays so when it is posted a second time.
CREATE OR REPLACE FUNCTION needed_role(revision bigint, channels text[]) RETURNS editor_role LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN EXISTS (SELECT FROM reservations
                             WHERE revision_id = revision AND coalesce(channel = ANY (channels), true))
                  OR EXISTS (SELECT FROM revisions r JOIN passes p ON p.item_hash = ANY (same_story(r.item_hash))
                             WHERE r.id = revision AND p.passed_to = 'senior')
                THEN 'senior' ELSE 'editor' END::editor_role
$$;

-- Every part of the post that this item replaces, and of any that that one replaced in turn.
CREATE FUNCTION replaced_parts(item text) RETURNS bigint[] LANGUAGE sql STABLE AS $$
    WITH RECURSIVE replaced AS (
        SELECT p.item_hash, p.channel FROM follow_ups f JOIN publish_log p ON p.id = f.replaces WHERE f.item_hash = item
        UNION
        SELECT p.item_hash, p.channel FROM replaced JOIN follow_ups f USING (item_hash) JOIN publish_log p ON p.id = f.replaces)
    SELECT ARRAY(SELECT id FROM replaced JOIN post_parts USING (item_hash, channel))
$$;

-- None of them is live, or can still be sent.
CREATE FUNCTION replaced_is_gone(item text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (
        SELECT FROM unnest(replaced_parts(item)) AS id JOIN post_parts p USING (id) WHERE (
            p.state <> 'retracted' AND (unfinished(p.state) OR p.platform_post_id IS NOT NULL)
            OR EXISTS (SELECT FROM post_requests
                       WHERE post_id = p.id AND kind = 'retract' AND state IN ('waiting', 'failed'))))
$$;

CREATE FUNCTION guard_replacement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.state = 'sending' AND NOT replaced_is_gone(NEW.item_hash) THEN
        PERFORM ledger_refuses('a replacement leaves only once the post that it replaces is gone');
    ELSIF NEW.state = 'scheduled' AND EXISTS (SELECT FROM follow_ups WHERE replaces = NEW.id) THEN
        PERFORM ledger_refuses('a post that has a replacement is not scheduled again');
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard_replacement BEFORE UPDATE ON publish_log FOR EACH ROW
    WHEN (NEW.state IN ('scheduled', 'sending') AND OLD.state <> NEW.state) EXECUTE FUNCTION guard_replacement();

-- Silence never sends a second post about a story. A replacement starts as the very text that was retracted.
CREATE OR REPLACE FUNCTION needs_approver(revision bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT needed_role(r.id, NULL) = 'senior' OR r.role IS NOT DISTINCT FROM 'writer'
        OR EXISTS (SELECT FROM passes WHERE item_hash = r.item_hash)
        OR EXISTS (SELECT FROM follow_ups WHERE item_hash = r.item_hash)
    FROM revisions r WHERE r.id = revision
$$;

-- An edit of a replacement mends a fault, as a correction does, so it is no example of style.
CREATE OR REPLACE FUNCTION record_approved_edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM record_edit(NEW) WHERE NOT EXISTS (SELECT FROM follow_ups WHERE item_hash = NEW.item_hash AND replaces IS NOT NULL);
    RETURN NULL;
END $$;
