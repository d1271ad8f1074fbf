-- An unsent post is held while its source means something that its editor has not seen.

-- One row for each meaning that a story's headline and summary have had since it was first drafted. Version 0 is what
-- that draft was written from. A source that takes a change back returns to the earlier version.
CREATE TABLE source_versions (
    item_hash text COLLATE "C" NOT NULL REFERENCES items,
    version   int NOT NULL,
    title     text NOT NULL,
    summary   text NOT NULL,
    seen_at   timestamptz NOT NULL DEFAULT now(),
    printed   boolean NOT NULL DEFAULT false,  -- the command line has shown it
    PRIMARY KEY (item_hash, version)
);

ALTER TABLE items ADD source_version int NOT NULL DEFAULT 0;  -- what its source says now
ALTER TABLE decisions ADD source_seen int;                    -- the version that the editor had in view
ALTER TABLE reviews
    ADD drafted_from int NOT NULL DEFAULT 0,
    ADD card_source int,                               -- the version that its Slack card shows,
    ADD card_source_at timestamptz,                    -- since when, by Slack's clock,
    ADD ticked_before boolean NOT NULL DEFAULT false;  -- and whether an editor's ✅ was there already
ALTER TABLE publish_log
    ADD accepted_versions int[] NOT NULL DEFAULT '{0}',  -- its draft's, and those that an editor has waived
    ADD source_changed boolean NOT NULL DEFAULT false;   -- the item's version is none of them
CREATE INDEX publish_log_source_changed ON publish_log (item_hash)
    WHERE source_changed AND state IN ('scheduled', 'uncertain');

ALTER TABLE post_actions DROP CONSTRAINT post_actions_action_check, ADD CONSTRAINT post_actions_action_check
    CHECK (action IN ('posted', 'resend', 'drop', 'correct', 'retract', 'reschedule', 'waive'));

-- An edited or reopened draft is no newer than the one that it came from.
CREATE FUNCTION note_drafted_from() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.drafted_from := CASE (SELECT origin FROM revisions WHERE id = NEW.revision_id)
        WHEN 'draft' THEN (SELECT source_version FROM items WHERE item_hash = NEW.item_hash)
        ELSE coalesce((SELECT drafted_from FROM reviews WHERE item_hash = NEW.item_hash
                       ORDER BY revision_id DESC LIMIT 1), 0) END;
    RETURN NEW;
END $$;
CREATE TRIGGER note_drafted_from BEFORE INSERT ON reviews FOR EACH ROW EXECUTE FUNCTION note_drafted_from();

-- The two columns follow from the record, whatever a statement says of them.
CREATE FUNCTION judge_source() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    current int := (SELECT source_version FROM items WHERE item_hash = NEW.item_hash);
BEGIN
    IF TG_OP = 'INSERT' OR NEW.decision_id <> OLD.decision_id AND NOT is_correction(NEW.revision_id) THEN
        NEW.accepted_versions := coalesce((
            SELECT array_remove(ARRAY[v.drafted_from, CASE WHEN d.editor IS NOT NULL THEN d.source_seen END], NULL)
            FROM decisions d JOIN reviews v USING (revision_id) WHERE d.id = NEW.decision_id), '{0}');
    ELSIF NEW.accepted_versions <> OLD.accepted_versions AND (
        NEW.accepted_versions <> OLD.accepted_versions || current
        OR NOT EXISTS (SELECT FROM post_actions WHERE post_id = NEW.id AND action = 'waive' AND acted_at = now())) THEN
        PERFORM ledger_refuses('only an editor sends a post whose source has changed');
    END IF;
    NEW.source_changed := current <> ALL (NEW.accepted_versions);
    IF TG_OP = 'UPDATE' AND OLD.source_changed AND NOT NEW.source_changed AND NEW.state = 'scheduled' THEN
        NEW.error := NULL;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER source_1_judge BEFORE INSERT OR UPDATE OF decision_id, accepted_versions, source_changed ON publish_log
    FOR EACH ROW EXECUTE FUNCTION judge_source();

-- A worker that read the post before the change finds that its move matches no row, as if another had moved it.
CREATE FUNCTION hold_for_source() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.state = 'sending' AND OLD.state <> 'sending' THEN
        RETURN NULL;
    ELSIF NEW.state = 'scheduled' THEN
        NEW.error := 'held: its source has changed since it was drafted';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER source_2_hold BEFORE INSERT OR UPDATE ON publish_log FOR EACH ROW WHEN (NEW.source_changed)
    EXECUTE FUNCTION hold_for_source();

CREATE VIEW held_for_source AS
SELECT id, item_hash, channel, doubted, accepted_versions FROM publish_log
WHERE source_changed AND state IN ('scheduled', 'uncertain') AND NOT retraction_stands(id);

-- One alert is open for as long as a story has a held post. Each further change is told anew.
CREATE FUNCTION alert_source_change(item text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    story items;
    held_as text;
BEGIN
    SELECT * INTO story FROM items WHERE item_hash = item FOR NO KEY UPDATE;
    IF EXISTS (SELECT FROM held_for_source WHERE item_hash = item) THEN
        held_as := format('source hold %s %s', item, story.source_version);
        INSERT INTO alerts (cause, message)
        SELECT held_as, format(
            E'"%s" is held, since its source has changed %s\nSend, redraft or drop it on its card, at the desk, or with: newsposts changed %s',
            left(drafted.title, 200),
            CASE drafted.title WHEN latest.title THEN 'the summary.'
                               ELSE format('the headline to "%s".', left(latest.title, 200)) END,
            left(item, 8))
        FROM source_versions latest, source_versions drafted
        WHERE (latest.item_hash, latest.version, drafted.item_hash) = (item, story.source_version, item)
          AND drafted.version = (SELECT min(accepted_versions[1]) FROM held_for_source WHERE item_hash = item)
        ON CONFLICT DO NOTHING;
    END IF;
    UPDATE alerts SET cleared_at = now(), clear_sent_at = CASE WHEN held_as IS NOT NULL THEN now() END
    WHERE cleared_at IS NULL AND cause IS DISTINCT FROM held_as AND cause = ANY (ARRAY(
        SELECT format('source hold %s %s', item, version) FROM source_versions WHERE item_hash = item));
END $$;

CREATE FUNCTION tell_source_hold() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM alert_source_change(NEW.item_hash);
    UPDATE reviews SET news = news + 1 WHERE item_hash = NEW.item_hash AND closed_as = 'decided';
    RETURN NULL;
END $$;
CREATE TRIGGER tell_source_hold_new AFTER INSERT ON publish_log FOR EACH ROW WHEN (NEW.source_changed)
    EXECUTE FUNCTION tell_source_hold();
CREATE TRIGGER tell_source_hold AFTER UPDATE ON publish_log FOR EACH ROW
    WHEN (NEW.source_changed <> OLD.source_changed AND unfinished(NEW.state)
          OR NEW.source_changed AND NEW.state <> OLD.state)
    EXECUTE FUNCTION tell_source_hold();

-- A post in doubt keeps its state while its retraction waits.
CREATE FUNCTION tell_source_hold_of_request() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM alert_source_change(item_hash) FROM publish_log WHERE id = NEW.post_id AND source_changed;
    RETURN NULL;
END $$;
CREATE TRIGGER tell_source_hold AFTER INSERT OR UPDATE OF state ON post_requests FOR EACH ROW
    WHEN (NEW.kind = 'retract') EXECUTE FUNCTION tell_source_hold_of_request();

-- The caller holds the item's lock, so it must not wait for a post's: the dispatcher takes the two the other way round.
CREATE FUNCTION set_source_version(item text, version int) RETURNS void LANGUAGE sql AS $$
    SELECT FROM publish_log WHERE item_hash = item FOR NO KEY UPDATE NOWAIT;
    UPDATE items SET source_version = version WHERE item_hash = item;
    UPDATE publish_log SET source_changed = source_changed WHERE item_hash = item;  -- for judge_source
    UPDATE reviews SET news = news + 1
    WHERE item_hash = item AND (closed_at IS NULL OR closed_as = 'decided'
                                AND EXISTS (SELECT FROM held_for_source WHERE item_hash = item));
    SELECT alert_source_change(item);
$$;

-- Changes from before this rule were not judged, so each one counts.
INSERT INTO source_versions (item_hash, version, title, summary)
SELECT item_hash, version, v.title, v.summary FROM items i, LATERAL (VALUES
    (0, i.title, i.summary),
    (1, source_update ->> 'title', coalesce(source_update ->> 'summary', i.summary))) AS v (version, title, summary)
WHERE source_update ? 'title';
SELECT set_source_version(item_hash, 1) FROM source_versions WHERE version = 1;

-- What else a Slack card shows, so that it is written again only when that is no longer true.
ALTER TABLE reviews
    ADD card_files jsonb NOT NULL DEFAULT '{}',   -- image digest: Slack's id for its copy
    ADD card_due jsonb NOT NULL DEFAULT '{}',     -- channel: when its scheduled post is due
    ADD card_timing jsonb NOT NULL DEFAULT '{}',  -- channel: when an open review's post would go out, in words
    ADD card_timed_at timestamptz,                -- when those were last compared with the timetable
    ADD card_retimed_at timestamptz;              -- when they were last found to have moved
CREATE INDEX reviews_retimed ON reviews (card_retimed_at) WHERE card_retimed_at IS NOT NULL;

-- A time that an editor chose outlasts the post's redraft, so that taking a correction cannot break an embargo.
CREATE OR REPLACE FUNCTION given_time(item text, channel text) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        (SELECT wanted_at FROM publish_log p
         WHERE p.item_hash = item AND p.channel = given_time.channel AND state = 'dropped' AND chosen AND wanted_at > now()),
        (SELECT coalesce(plan -> 'times' ->> channel, plan ->> 'at')::timestamptz FROM clips WHERE item_hash = item))
$$;

CREATE OR REPLACE FUNCTION take_given_time() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    given timestamptz := given_time(NEW.item_hash, NEW.channel);
BEGIN
    IF given >= now() - interval '5 minutes' THEN
        NEW.chosen := true;
        NEW.wanted_at := greatest(given, now());
        NEW.due_at := NEW.wanted_at;
        NEW.fresh_from := greatest(NEW.fresh_from, NEW.wanted_at);
    END IF;
    RETURN NEW;
END $$;
