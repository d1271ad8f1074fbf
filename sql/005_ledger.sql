-- Why a post cannot go out unapproved or twice:
--   * a row exists only under an approving decision (or an opted-in lapse), and carries that revision's exact text;
--   * there is one row per item and channel, and it can never be deleted;
--   * a row returns to `scheduled` only on recorded proof that nothing was written, or by a named editor;
--   * a correction changes a row's text under a decision of its own, and never its state.

CREATE TABLE channels (
    name        text PRIMARY KEY,
    destination text,         -- kind and server, pinned at first contact
    account     text,         -- likewise
    paused      boolean NOT NULL DEFAULT false,
    held        text,         -- why nothing can be sent
    held_until  timestamptz,  -- when to try again
    throttled   boolean NOT NULL DEFAULT false  -- the platform chose held_until, so even `newsposts run` waits for it
);

CREATE TYPE post_state AS ENUM (
    'scheduled', 'sending', 'published', 'uncertain', 'needs_person', 'failed', 'expired', 'dropped', 'retracted'
);

-- The dispatcher or a person still has to act on it.
CREATE FUNCTION unfinished(state post_state) RETURNS boolean IMMUTABLE
    RETURN state IN ('scheduled', 'sending', 'uncertain', 'needs_person', 'failed');

-- What editors did to posts after approving them.
CREATE TABLE post_actions (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    post_id   bigint NOT NULL,
    action    text NOT NULL CHECK (action IN ('posted', 'resend', 'drop', 'correct', 'retract', 'reschedule')),
    editor    text NOT NULL,
    detail    text,
    acted_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON post_actions (post_id);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON post_actions EXECUTE FUNCTION refuse_change();

CREATE TABLE publish_log (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash        text COLLATE "C" NOT NULL,
    channel          text NOT NULL,
    decision_id      bigint NOT NULL,
    revision_id      bigint NOT NULL,
    digest           text NOT NULL,
    final_text       text NOT NULL,
    state            post_state NOT NULL DEFAULT 'scheduled',
    error            text,
    key              uuid NOT NULL DEFAULT gen_random_uuid(),  -- the idempotency key, for life
    handle           jsonb NOT NULL DEFAULT '{}',  -- the platform's own names for it, stored before a request leaves
    fresh_from       timestamptz NOT NULL,
    wanted_at        timestamptz NOT NULL,         -- the approval, or the editor's chosen time
    chosen           boolean NOT NULL DEFAULT false,  -- an editor chose wanted_at, so pacing does not move it
    due_at           timestamptz NOT NULL,         -- the same, after the channel's pacing
    retry_at         timestamptz,                  -- the next send, or the next look-up
    attempt          int NOT NULL DEFAULT 0,
    failures         int NOT NULL DEFAULT 0,
    looks            int NOT NULL DEFAULT 0,
    doubted          boolean NOT NULL DEFAULT false,  -- some attempt's outcome was unknown
    first_sent_at    timestamptz,                  -- of the first attempt that may have written
    sent_at          timestamptz,
    attempt_deadline timestamptz,
    action_id        bigint REFERENCES post_actions,
    platform_post_id text,
    url              text,
    published_at     timestamptz,
    changed_at       timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT one_post_per_item_and_channel UNIQUE (item_hash, channel),
    CONSTRAINT one_row_per_platform_post UNIQUE (channel, platform_post_id),
    FOREIGN KEY (decision_id, revision_id, item_hash, digest) REFERENCES decisions (id, revision_id, item_hash, digest),
    CONSTRAINT published_has_an_id CHECK (state <> 'published' OR (platform_post_id IS NOT NULL AND published_at IS NOT NULL)),
    CONSTRAINT doubt_never_expires_or_fails CHECK (NOT doubted OR state NOT IN ('expired', 'failed'))
);
CREATE INDEX publish_log_open ON publish_log (channel, state) WHERE unfinished(state);
CREATE INDEX ON publish_log (channel, sent_at);
CREATE INDEX ON publish_log (channel, changed_at);
ALTER TABLE post_actions ADD FOREIGN KEY (post_id) REFERENCES publish_log;
CREATE TRIGGER keep_rows BEFORE DELETE OR TRUNCATE ON publish_log EXECUTE FUNCTION refuse_change();

-- The evidence: each request as it leaves, its outcome, each look-up, and what became of the live post.
CREATE TABLE publish_attempts (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    post_id          bigint NOT NULL REFERENCES publish_log,
    attempt          int NOT NULL,
    event            text NOT NULL CHECK (event IN (
        'sending', 'posted', 'not_written', 'unknown', 'found', 'looked',
        'corrected', 'completed', 'deleted', 'not_changed', 'gone', 'changed')),
    detail           text,
    platform_post_id text,
    at               timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON publish_attempts (post_id);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON publish_attempts EXECUTE FUNCTION refuse_change();

-- Changes that wait for the dispatcher: an editor's correction or retraction, or the repair of an incomplete post.
CREATE TABLE post_requests (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    post_id      bigint NOT NULL REFERENCES publish_log,
    kind         text NOT NULL CHECK (kind IN ('correct', 'retract', 'complete')),
    action_id    bigint REFERENCES post_actions,
    decision_id  bigint UNIQUE REFERENCES decisions,
    state        text NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'verifying', 'done', 'failed', 'withdrawn')),
    error        text,
    tries        int NOT NULL DEFAULT 0,
    retry_at     timestamptz,
    lands_by     timestamptz,  -- until when a write made for it may still take effect
    requested_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    changed_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    CONSTRAINT only_a_repair_has_no_editor CHECK ((kind = 'complete') = (action_id IS NULL)),
    CONSTRAINT a_correction_has_its_decision CHECK ((kind = 'correct') = (decision_id IS NOT NULL))
);
CREATE INDEX ON post_requests (post_id);
CREATE INDEX post_requests_open ON post_requests (id) WHERE state IN ('waiting', 'verifying');
CREATE INDEX post_requests_failed ON post_requests (changed_at) WHERE state = 'failed';
CREATE TRIGGER keep_rows BEFORE DELETE OR TRUNCATE ON post_requests EXECUTE FUNCTION refuse_change();

-- A retraction stands, carried out or not, until an editor asks for the post again.
CREATE FUNCTION retraction_stands(post bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM post_requests WHERE post_id = post AND kind = 'retract' AND state <> 'withdrawn')
$$;

-- The audit found this post removed from the platform.
CREATE FUNCTION is_gone(post bigint, platform_id text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT event = 'gone' FROM publish_attempts WHERE post_id = post AND platform_post_id = platform_id
                     ORDER BY id DESC LIMIT 1), false)
$$;

CREATE FUNCTION ledger_refuses(why text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = why;
END $$;

CREATE FUNCTION is_approved(post publish_log) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM decisions d JOIN revisions r ON r.id = d.revision_id
        WHERE d.id = post.decision_id AND d.item_hash = post.item_hash AND post.channel = ANY (d.channels)
          AND r.digest = post.digest AND r.content -> post.channel ->> 'text' = post.final_text)
$$;

CREATE FUNCTION require_approval() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT is_approved(NEW) THEN
        PERFORM ledger_refuses(format('no decision approved this text for channel "%s"', NEW.channel));
    END IF;
    IF TG_OP = 'INSERT' AND (NEW.state <> 'scheduled' OR NEW.attempt <> 0) THEN
        PERFORM ledger_refuses('a post starts as scheduled');
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER require_approval BEFORE INSERT OR UPDATE OF decision_id, final_text ON publish_log
    FOR EACH ROW EXECUTE FUNCTION require_approval();

CREATE FUNCTION guard_move() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    moved boolean := NEW.state <> OLD.state;
    renewed boolean := OLD.state IN ('expired', 'dropped') AND NEW.state = 'scheduled';
    corrected boolean := NEW.decision_id <> OLD.decision_id AND is_correction(NEW.revision_id);
    live boolean := OLD.platform_post_id IS NOT NULL;
    by_editor boolean := NEW.action_id > coalesce(OLD.action_id, 0)
        AND EXISTS (SELECT FROM post_actions WHERE id = NEW.action_id AND post_id = NEW.id);
BEGIN
    NEW.doubted := OLD.doubted OR NEW.doubted OR NEW.state = 'uncertain';
    IF (NEW.id, NEW.item_hash, NEW.channel, NEW.key) <> (OLD.id, OLD.item_hash, OLD.channel, OLD.key) THEN
        PERFORM ledger_refuses('a post keeps its item, channel and key');
    ELSIF moved AND NOT NEW.state = ANY (CASE OLD.state
        WHEN 'scheduled' THEN '{sending,expired,dropped,needs_person}'
        WHEN 'sending' THEN '{published,uncertain,scheduled,failed}'
        WHEN 'uncertain' THEN '{published,sending,needs_person}'
        WHEN 'needs_person' THEN '{published,scheduled,dropped}'
        WHEN 'failed' THEN '{published,scheduled,dropped}'
        WHEN 'expired' THEN '{scheduled,published}'
        WHEN 'dropped' THEN '{scheduled,published}'
        WHEN 'published' THEN '{retracted,needs_person}'
        ELSE '{}' END::post_state[]) THEN
        PERFORM ledger_refuses(format('a post cannot go from %s to %s', OLD.state, NEW.state));
    ELSIF NEW.attempt <> OLD.attempt + (moved AND NEW.state = 'sending')::int THEN
        PERFORM ledger_refuses('each send, and nothing else, takes the next attempt number');
    ELSIF corrected AND (moved OR OLD.state IN ('sending', 'retracted') OR NOT EXISTS (
        SELECT FROM post_requests WHERE post_id = NEW.id AND decision_id = NEW.decision_id)) THEN
        PERFORM ledger_refuses('a correction changes only the text, on request, and never during a send');
    ELSIF (renewed OR corrected) <> (NEW.decision_id <> OLD.decision_id) OR NEW.decision_id < OLD.decision_id THEN
        PERFORM ledger_refuses('an expired or dropped post, and no other, is scheduled again under a new decision');
    ELSIF OLD.state = 'sending' AND NEW.state IN ('scheduled', 'failed') AND NOT EXISTS (
        SELECT FROM publish_attempts WHERE post_id = NEW.id AND attempt = NEW.attempt AND event = 'not_written') THEN
        PERFORM ledger_refuses('a send is undone only on proof that nothing was written');
    ELSIF moved AND by_editor IS NOT TRUE AND (
        (OLD.state IN ('needs_person', 'failed') AND NEW.state <> 'published') OR (OLD.doubted AND NEW.state = 'dropped')) THEN
        PERFORM ledger_refuses(format('only an editor moves this post from %s to %s', OLD.state, NEW.state));
    ELSIF moved AND NEW.state = 'sending' AND retraction_stands(NEW.id) THEN
        PERFORM ledger_refuses('a post that an editor has retracted is not sent');
    ELSIF live AND (NEW.platform_post_id IS NULL OR NEW.state = 'scheduled')
        AND NOT (NEW.platform_post_id IS NULL AND is_gone(OLD.id, OLD.platform_post_id)) THEN
        PERFORM ledger_refuses('a post that was published is sent again only after it was found gone');
    ELSIF OLD.doubted AND (
        (NEW.final_text <> OLD.final_text AND NOT (corrected AND live)) OR NOT NEW.handle @> OLD.handle) THEN
        PERFORM ledger_refuses(format('the post on "%s" may be live already, so its text cannot change', NEW.channel));
    END IF;
    IF moved OR corrected THEN
        NEW.changed_at := clock_timestamp();
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard_move BEFORE UPDATE ON publish_log FOR EACH ROW EXECUTE FUNCTION guard_move();

-- An approval and its ledger rows are one write.
CREATE FUNCTION schedule_posts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO publish_log AS p (item_hash, channel, decision_id, revision_id, digest, final_text, chosen,
                                  fresh_from, wanted_at, due_at)
    SELECT NEW.item_hash, channel, NEW.id, NEW.revision_id, NEW.digest, r.content -> channel ->> 'text',
           NEW.send_at IS NOT NULL,
           greatest(i.fresh_from, NEW.send_at), coalesce(NEW.send_at, now()), coalesce(NEW.send_at, now())
    FROM unnest(NEW.channels) AS channel, revisions r JOIN items i USING (item_hash)
    WHERE r.id = NEW.revision_id
    ORDER BY channel
    ON CONFLICT (item_hash, channel) DO UPDATE
    SET state = 'scheduled', decision_id = excluded.decision_id, revision_id = excluded.revision_id,
        digest = excluded.digest, final_text = excluded.final_text, fresh_from = excluded.fresh_from,
        chosen = excluded.chosen, wanted_at = excluded.wanted_at, due_at = excluded.due_at, error = NULL, retry_at = NULL, failures = 0,
        handle = CASE WHEN p.doubted THEN p.handle ELSE '{}' END
    WHERE p.state IN ('expired', 'dropped') AND p.platform_post_id IS NULL;
    UPDATE post_requests SET state = 'withdrawn' WHERE state <> 'withdrawn' AND (kind = 'retract' OR state <> 'done')
        AND post_id IN (SELECT id FROM publish_log WHERE item_hash = NEW.item_hash AND decision_id = NEW.id);
    RETURN NULL;
END $$;
CREATE TRIGGER schedule_posts AFTER INSERT ON decisions FOR EACH ROW WHEN (NOT is_correction(NEW.revision_id))
    EXECUTE FUNCTION schedule_posts();

-- What an item's posts make of it.
CREATE FUNCTION posts_standing(item text, OUT status item_status, OUT reason text, OUT taken boolean)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN bool_or(platform_post_id IS NOT NULL) THEN 'published'
                WHEN bool_and(state = 'expired') THEN 'stale'
                ELSE 'approved' END::item_status,
           string_agg(concat(channel, ': ', state, ' (' || error || ')'), '; ' ORDER BY channel),
           bool_or(platform_post_id IS NOT NULL OR state NOT IN ('expired', 'dropped'))
    FROM publish_log WHERE item_hash = item
$$;

-- However a reopened story's new draft ends, the posts that are live or on their way still stand.
CREATE FUNCTION keep_standing() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    posts record := posts_standing(NEW.item_hash);
BEGIN
    IF posts.taken AND posts.status <> NEW.status THEN
        NEW.status := posts.status;
        NEW.reason := concat(posts.reason, '; a later draft: ' || NEW.reason);
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER keep_standing BEFORE UPDATE OF status ON items FOR EACH ROW
    WHEN (NEW.revision_id IS NOT NULL AND NOT in_flight(NEW.status) AND NEW.status <> 'published')
    EXECUTE FUNCTION keep_standing();

-- A post's state shows on its item and on its card.
CREATE FUNCTION spread_news() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM items WHERE item_hash = NEW.item_hash FOR NO KEY UPDATE;
    UPDATE items SET status = posts.status, reason = posts.reason
    FROM posts_standing(NEW.item_hash) AS posts
    WHERE item_hash = NEW.item_hash AND NOT in_flight(items.status);
    UPDATE reviews SET news = news + 1 WHERE item_hash = NEW.item_hash AND closed_as = 'decided';
    RETURN NULL;
END $$;
CREATE TRIGGER spread_news AFTER UPDATE ON publish_log FOR EACH ROW
    WHEN (NEW.state <> 'sending' AND (NEW.state, NEW.error, NEW.revision_id, NEW.wanted_at)
                    IS DISTINCT FROM (OLD.state, OLD.error, OLD.revision_id, OLD.wanted_at))
    EXECUTE FUNCTION spread_news();

CREATE VIEW latest_requests AS
SELECT q.*, CASE kind WHEN 'correct' THEN 'correction' WHEN 'retract' THEN 'retraction' ELSE 'repair' END AS name
FROM post_requests q
WHERE NOT EXISTS (SELECT FROM post_requests newer
                  WHERE newer.post_id = q.post_id AND newer.id > q.id AND newer.kind IN (q.kind, 'retract'));

CREATE VIEW posts AS
SELECT p.id, p.item_hash, p.channel, p.state, p.final_text,
       CASE WHEN (r.content -> p.channel -> 'edited')::boolean THEN 'edited' ELSE d.verdict::text END AS decision,
       d.editor AS approver, p.due_at, p.published_at, p.platform_post_id, p.url,
       CASE WHEN p.state <> 'scheduled' THEN nullif(concat_ws('; ', p.error, (
                SELECT concat(q.name, CASE q.state WHEN 'failed' THEN ' failed' ELSE ' waiting' END,
                              ': ' || CASE q.state WHEN 'failed' THEN q.error ELSE coalesce(c.held, q.error) END)
                FROM latest_requests q WHERE q.post_id = p.id AND q.state IN ('waiting', 'failed')
                ORDER BY q.id DESC LIMIT 1)), '')
            WHEN c.paused OR (SELECT paused FROM install) THEN 'paused; run newsposts resume'
            ELSE coalesce(c.held, p.error) END AS error,
       p.revision_id, p.changed_at
FROM publish_log p
JOIN decisions d ON d.id = p.decision_id
JOIN revisions r ON r.id = p.revision_id
LEFT JOIN channels c ON c.name = p.channel;

-- The outbox channel's own platform.
CREATE TABLE outbox_posts (
    key       uuid PRIMARY KEY,
    channel   text NOT NULL,
    text      text NOT NULL,
    link      text,
    posted_at timestamptz NOT NULL DEFAULT now(),
    edited_at timestamptz
);
CREATE INDEX ON outbox_posts (channel, posted_at);
