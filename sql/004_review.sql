CREATE TYPE card_state AS ENUM ('unsent', 'sending', 'sent', 'refused');

-- One review, and at most one Slack card, per revision: an old reaction can never approve new text.
CREATE TABLE reviews (
    revision_id   bigint PRIMARY KEY REFERENCES revisions,
    item_hash     text COLLATE "C" NOT NULL REFERENCES items,
    marker        uuid NOT NULL DEFAULT gen_random_uuid(),  -- rides on the card, to find it after a lost reply
    asked_at      timestamptz,
    deadline      timestamptz,
    printed       boolean NOT NULL DEFAULT false,  -- the command line has shown its text
    closed_at     timestamptz,
    closed_as     text CHECK (closed_as IN ('decided', 'timed_out', 'replaced', 'stale', 'imported')),
    card          card_state NOT NULL DEFAULT 'unsent',
    card_channel  text,
    card_ts       text,
    card_tried_at timestamptz,
    card_error    text,
    card_image    boolean NOT NULL DEFAULT true,   -- false once Slack has failed on a card that held it
    card_wanted   boolean NOT NULL DEFAULT false,  -- decided as it was written, and still owed a card
    card_read_at  timestamptz,                     -- when a complete read of it began, once past the deadline
    touched       boolean NOT NULL DEFAULT false,  -- an editor has written in its thread, or it was deleted
    reminded      boolean NOT NULL DEFAULT false,
    news          int NOT NULL DEFAULT 0,  -- counts changes that the card should show
    news_shown    int NOT NULL DEFAULT 0,
    CHECK ((closed_at IS NULL) = (closed_as IS NULL)),
    CHECK ((asked_at IS NULL) = (deadline IS NULL))
);
CREATE UNIQUE INDEX reviews_one_open_per_item ON reviews (item_hash) WHERE closed_at IS NULL;
CREATE INDEX ON reviews (item_hash);
CREATE INDEX reviews_closed ON reviews (closed_at);
CREATE INDEX reviews_owed_a_card ON reviews (revision_id) WHERE card_wanted AND card = 'unsent';
CREATE INDEX reviews_with_news ON reviews (revision_id) WHERE card = 'sent' AND news > news_shown;
CREATE INDEX reviews_card_in_doubt ON reviews (revision_id) WHERE card = 'sending';

CREATE FUNCTION close_review(item text, how text) RETURNS void LANGUAGE sql AS $$
    UPDATE reviews SET closed_at = now(), closed_as = how, news = news + 1 WHERE item_hash = item AND closed_at IS NULL
$$;

-- A new revision becomes the current one, and replaces any review that was open.
-- A correction does neither: its author's decision comes with it.
CREATE FUNCTION open_review() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE items SET revision_id = NEW.id, status = 'pending_approval', reason = NULL, leased_by = NULL
    WHERE item_hash = NEW.item_hash;
    PERFORM close_review(NEW.item_hash, 'replaced');
    INSERT INTO reviews (revision_id, item_hash) VALUES (NEW.id, NEW.item_hash);
    RETURN NULL;
END $$;
CREATE TRIGGER open_review AFTER INSERT ON revisions FOR EACH ROW WHEN (NEW.origin <> 'correction')
    EXECUTE FUNCTION open_review();

CREATE FUNCTION is_correction(revision bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT origin = 'correction' FROM revisions WHERE id = revision
$$;

-- A lapse is a timeout that publishes, on the conditions in 017_provenance.sql.
CREATE TYPE verdict AS ENUM ('approved', 'rejected', 'timed_out', 'lapse');

CREATE TABLE decisions (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    revision_id bigint NOT NULL UNIQUE,  -- a revision is decided once
    item_hash   text COLLATE "C" NOT NULL,
    digest      text NOT NULL,
    verdict     verdict NOT NULL,
    editor      text,
    door        text NOT NULL,
    channels    text[] NOT NULL DEFAULT '{}',
    send_at     timestamptz,  -- the editor's chosen time, which also waives the story's age
    note        text,
    verified    text[] NOT NULL DEFAULT '{}',  -- the fields of an article that the editor checked
    decided_at  timestamptz NOT NULL DEFAULT now(),
    FOREIGN KEY (revision_id, item_hash, digest) REFERENCES revisions (id, item_hash, digest),
    UNIQUE (id, revision_id, item_hash, digest),
    CONSTRAINT only_silence_has_no_editor CHECK ((verdict IN ('timed_out', 'lapse')) = (editor IS NULL)),
    CONSTRAINT only_approval_names_channels CHECK ((verdict IN ('approved', 'lapse')) = (channels <> '{}')),
    CONSTRAINT only_approval_verifies CHECK (verdict = 'approved' OR verified = '{}')
);
CREATE INDEX ON decisions (item_hash);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON decisions EXECUTE FUNCTION refuse_change();

CREATE FUNCTION take_decision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM items WHERE item_hash = NEW.item_hash FOR NO KEY UPDATE;
    IF is_correction(NEW.revision_id) THEN
        PERFORM FROM revisions r JOIN publish_log p USING (item_hash)
        WHERE r.id = NEW.revision_id AND r.editor = NEW.editor AND NEW.channels = ARRAY[p.channel];
        IF NOT FOUND THEN
            RAISE check_violation USING MESSAGE = 'a correction is approved by its author, for one post that exists';
        END IF;
        RETURN NEW;
    END IF;
    PERFORM FROM reviews WHERE revision_id = NEW.revision_id AND closed_at IS NULL
        AND (NEW.editor IS NULL OR deadline IS NULL OR deadline >= now());
    IF NOT FOUND THEN
        RAISE check_violation USING MESSAGE = format('revision %s is not open for a decision', NEW.revision_id);
    END IF;
    PERFORM close_review(NEW.item_hash, CASE NEW.verdict WHEN 'timed_out' THEN 'timed_out' ELSE 'decided' END);
    UPDATE items
    SET status = CASE NEW.verdict WHEN 'lapse' THEN 'approved' ELSE NEW.verdict::text END::item_status,
        reason = CASE NEW.verdict
            WHEN 'timed_out' THEN 'no editor decided before the deadline'
            WHEN 'lapse' THEN 'no editor decided before the deadline, so it goes out labelled as unreviewed'
            ELSE concat(NEW.verdict, ' by ', NEW.editor, ': ' || NEW.note) END
    WHERE item_hash = NEW.item_hash;
    RETURN NEW;
END $$;
CREATE TRIGGER take_decision BEFORE INSERT ON decisions FOR EACH ROW EXECUTE FUNCTION take_decision();

-- Attempts that did not count: a stranger's, a late one, one on a replaced card.
CREATE TABLE refusals (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash   text COLLATE "C" REFERENCES items,  -- null for an action on no story, such as a pause
    revision_id bigint REFERENCES revisions,
    who         text NOT NULL,
    door        text NOT NULL,
    action      text NOT NULL,
    reason      text NOT NULL,
    refused_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON refusals (item_hash);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON refusals EXECUTE FUNCTION refuse_change();

-- Whether an editor's own action led to this revision. Its card goes out at any hour.
CREATE FUNCTION asked_for(revision bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT r.editor IS NOT NULL
        OR EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = r.item_hash AND q.revision_id = r.id)
    FROM revisions r WHERE r.id = revision
$$;
