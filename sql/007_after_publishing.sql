-- What follows an approval: corrections, retractions, engagement and the audit.

-- The row takes a correction's text: at once if nothing has left, otherwise when the platform has taken it.
CREATE FUNCTION take_correction(request bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE publish_log p
    SET decision_id = d.id, revision_id = d.revision_id, digest = d.digest,
        final_text = r.content -> p.channel ->> 'text',
        handle = CASE WHEN p.platform_post_id IS NULL THEN '{}' ELSE p.handle END
    FROM post_requests q JOIN decisions d ON d.id = q.decision_id JOIN revisions r ON r.id = d.revision_id
    WHERE q.id = request AND p.id = q.post_id AND p.decision_id < d.id
$$;

CREATE FUNCTION drop_retracted(request bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE publish_log p SET state = 'dropped', error = 'retracted by ' || a.editor, action_id = a.id
    FROM post_requests q JOIN post_actions a ON a.id = q.action_id
    WHERE q.id = request AND p.id = q.post_id AND p.state IN ('scheduled', 'needs_person', 'failed');
    UPDATE alerts SET cleared_at = now()
    WHERE cause = (SELECT 'post ' || post_id FROM post_requests WHERE id = request) AND cleared_at IS NULL
$$;

-- Requests that need no platform take effect under the row's lock, in the transaction that stores them or that
-- proves a send unwritten. So there is no moment at which the dispatcher could send the old text.
CREATE FUNCTION change_unsent() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    post publish_log;
    request post_requests;
BEGIN
    SELECT * INTO post FROM publish_log WHERE id = (to_jsonb(NEW) ->> TG_ARGV[0])::bigint FOR NO KEY UPDATE;
    IF post.platform_post_id IS NOT NULL OR post.state IN ('sending', 'uncertain') THEN
        RETURN NULL;
    END IF;
    FOR request IN SELECT * FROM post_requests WHERE post_id = post.id AND state = 'waiting' ORDER BY id LOOP
        IF request.kind = 'retract' AND (post.state = 'scheduled' OR NOT post.doubted) THEN
            PERFORM drop_retracted(request.id);
        ELSIF request.kind = 'correct' AND NOT post.doubted THEN
            PERFORM take_correction(request.id);
        END IF;
        UPDATE post_requests SET state = 'done' WHERE id = request.id AND NOT post.doubted;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER change_unsent AFTER INSERT ON post_requests FOR EACH ROW EXECUTE FUNCTION change_unsent('post_id');
CREATE TRIGGER change_unsent AFTER UPDATE ON publish_log FOR EACH ROW
    WHEN (OLD.state <> NEW.state AND NEW.state IN ('scheduled', 'failed')) EXECUTE FUNCTION change_unsent('id');

-- A request's progress shows on the card.
CREATE FUNCTION spread_request() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.changed_at := clock_timestamp();
    UPDATE reviews SET news = news + 1
    WHERE item_hash = (SELECT item_hash FROM publish_log WHERE id = NEW.post_id) AND closed_as = 'decided';
    RETURN NEW;
END $$;
CREATE TRIGGER spread_request BEFORE INSERT OR UPDATE OF state, error ON post_requests
    FOR EACH ROW EXECUTE FUNCTION spread_request();

-- When each post was last read back, so that a bounded run takes the most neglected first.
CREATE TABLE post_reads (
    post_id  bigint NOT NULL REFERENCES publish_log,
    purpose  text NOT NULL CHECK (purpose IN ('metrics', 'audit')),
    tried_at timestamptz NOT NULL DEFAULT now(),
    read_at  timestamptz,
    result   text NOT NULL,
    PRIMARY KEY (post_id, purpose)
);
CREATE INDEX ON post_reads (purpose, tried_at);

-- One row per reading. A figure that the platform does not give is null, never zero.
CREATE TABLE post_metrics (
    post_id      bigint NOT NULL REFERENCES publish_log,
    collected_at timestamptz NOT NULL DEFAULT now(),
    likes        bigint,
    reposts      bigint,
    replies      bigint,
    quotes       bigint,
    views        bigint,
    clicks       bigint,
    PRIMARY KEY (post_id, collected_at)
);
CREATE INDEX ON post_metrics (collected_at);
CREATE INDEX publish_log_live ON publish_log (channel, published_at) WHERE state = 'published';
