-- Who may approve what. A row with no role is from before there were roles, when everyone was an editor.

CREATE TYPE editor_role AS ENUM ('writer', 'editor', 'senior');  -- lowest first, so roles compare with <
ALTER TABLE revisions ADD role editor_role;
ALTER TABLE decisions ADD role editor_role;
ALTER TABLE post_actions ADD role editor_role;

-- Why a revision needs a senior, under `review.senior_for` as it was when this was last worked out.
CREATE TABLE reservations (
    revision_id bigint NOT NULL REFERENCES revisions,
    cause       text NOT NULL CHECK (cause IN ('word', 'category', 'source', 'channel')),
    subject     text NOT NULL,
    channel     text,  -- null if it is in the story, and so holds on every channel
    UNIQUE NULLS NOT DISTINCT (revision_id, cause, subject, channel)
);

-- A draft handed on. Once a story has been passed to a senior, each of its revisions needs one.
CREATE TABLE passes (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash   text COLLATE "C" NOT NULL,
    revision_id bigint NOT NULL,
    editor      text NOT NULL,
    role        editor_role NOT NULL,
    door        text NOT NULL,
    passed_to   editor_role NOT NULL CHECK (passed_to > 'writer'),
    note        text,
    passed_at   timestamptz NOT NULL DEFAULT now(),
    FOREIGN KEY (item_hash, revision_id) REFERENCES revisions (item_hash, id)
);
CREATE INDEX ON passes (item_hash);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON passes EXECUTE FUNCTION refuse_change();

-- A pass sends a second email about one revision, with the pass's id after the revision's.
CREATE OR REPLACE VIEW review_emails WITH (security_barrier) AS
SELECT split_part(subject, ' ', 1)::bigint AS revision_id, recipient AS editor, state, tries, tried_at, error,
       CASE WHEN state IN ('sending', 'uncertain') THEN repeat_scope END AS repeat_scope,
       CASE WHEN state IN ('sending', 'uncertain') THEN content ->> 'sealed' END AS sealed
FROM messages WHERE kind = 'review_email' AND tries > 0;

-- The lowest role that may let this revision out on these channels, or with null on all of them.
CREATE FUNCTION needed_role(revision bigint, channels text[]) RETURNS editor_role LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN EXISTS (SELECT FROM reservations
                             WHERE revision_id = revision AND coalesce(channel = ANY (channels), true))
                  OR EXISTS (SELECT FROM revisions r JOIN passes p USING (item_hash)
                             WHERE r.id = revision AND p.passed_to = 'senior')
                THEN 'senior' ELSE 'editor' END::editor_role
$$;

-- A lapse is an approval too, so it can release neither a reserved story nor what a writer wrote or anyone passed on.
CREATE FUNCTION needs_approver(revision bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT needed_role(r.id, NULL) = 'senior' OR r.role IS NOT DISTINCT FROM 'writer'
        OR EXISTS (SELECT FROM passes WHERE item_hash = r.item_hash)
    FROM revisions r WHERE r.id = revision
$$;

CREATE FUNCTION require_role(held editor_role, needed editor_role) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(held, 'editor') < needed THEN
        RAISE check_violation USING MESSAGE = format('that needs the role %s, not %s', needed, coalesce(held, 'editor'));
    END IF;
END $$;

CREATE FUNCTION guard_decision_role() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM items WHERE item_hash = NEW.item_hash FOR NO KEY UPDATE;
    IF NEW.verdict = 'lapse' AND needs_approver(NEW.revision_id) THEN
        RAISE check_violation USING MESSAGE = format('revision %s may not be published unreviewed', NEW.revision_id);
    END IF;
    PERFORM require_role(NEW.role, CASE NEW.verdict WHEN 'approved' THEN needed_role(NEW.revision_id, NEW.channels)
                                                    ELSE 'editor' END);
    RETURN NEW;
END $$;
CREATE TRIGGER require_role BEFORE INSERT ON decisions FOR EACH ROW EXECUTE FUNCTION guard_decision_role();

-- Resending a post, choosing its time and releasing it from a hold each let its words out.
CREATE FUNCTION guard_action_role() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM require_role(NEW.role, needed_role(revision_id, ARRAY[channel])) FROM publish_log WHERE id = NEW.post_id;
    RETURN NEW;
END $$;
CREATE TRIGGER require_role BEFORE INSERT ON post_actions FOR EACH ROW
    WHEN (NEW.action IN ('resend', 'reschedule', 'waive')) EXECUTE FUNCTION guard_action_role();
