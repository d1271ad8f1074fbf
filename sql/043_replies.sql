-- Threads. A post's replies follow the same rules as the post, each with its own key, attempts and doubt:
--   * `publish_log` still has one row per item and channel, which is the thread's first post;
--   * a reply gets its row when the part before it is published, so no part can leave out of order;
--   * `post_parts` holds no rows itself. It reads and updates both tables, which share one sequence of ids.

ALTER TABLE publish_log ADD part smallint NOT NULL DEFAULT 0;

CREATE TABLE post_parts (LIKE publish_log, CONSTRAINT holds_no_rows CHECK (false) NO INHERIT);
CREATE TABLE post_replies (
    LIKE publish_log INCLUDING DEFAULTS INCLUDING CONSTRAINTS,
    PRIMARY KEY (id),
    CONSTRAINT one_row_per_reply UNIQUE (item_hash, channel, part),
    CONSTRAINT one_row_per_platform_reply UNIQUE (channel, platform_post_id),
    CONSTRAINT replies_count_from_one CHECK (part > 0),
    FOREIGN KEY (item_hash, channel) REFERENCES publish_log (item_hash, channel) ON UPDATE CASCADE,
    FOREIGN KEY (decision_id, revision_id, item_hash, digest) REFERENCES decisions (id, revision_id, item_hash, digest),
    FOREIGN KEY (action_id) REFERENCES post_actions
);
ALTER TABLE publish_log INHERIT post_parts, ADD CONSTRAINT holds_first_posts CHECK (part = 0);
ALTER TABLE post_replies INHERIT post_parts;
CREATE INDEX post_replies_open ON post_replies (channel, state) WHERE unfinished(state);
CREATE INDEX ON post_replies (channel, changed_at);
CREATE INDEX post_replies_left ON post_replies (channel) WHERE left_as IS NOT NULL;

-- A foreign key cannot name two tables. No part is ever deleted, so a check on insert is as strong.
CREATE FUNCTION require_part() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM post_parts WHERE id = NEW.post_id) THEN
        RAISE foreign_key_violation USING MESSAGE = format('there is no post or reply %s', NEW.post_id);
    END IF;
    RETURN NEW;
END $$;
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{publish_attempts,post_actions,post_requests,post_reads}'::text[] LOOP
        EXECUTE format('ALTER TABLE %I DROP CONSTRAINT %I', name, name || '_post_id_fkey');
        EXECUTE format('CREATE TRIGGER require_part BEFORE INSERT ON %I FOR EACH ROW EXECUTE FUNCTION require_part()', name);
    END LOOP;
END $$;

-- One correction of a thread is a request on each part that it changes.
ALTER TABLE post_requests DROP CONSTRAINT post_requests_decision_id_key, ADD UNIQUE (decision_id, post_id);

CREATE FUNCTION part_text(draft jsonb, part int) RETURNS text IMMUTABLE
    RETURN CASE part WHEN 0 THEN draft ->> 'text' ELSE draft -> 'replies' ->> (part - 1) END;

-- The part before it is live, and nobody has retracted the thread.
CREATE FUNCTION may_reply(item text, channel text, part int) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT coalesce(bool_or(p.part = may_reply.part - 1 AND state = 'published') AND NOT bool_or(retraction_stands(id)), false)
    FROM post_parts p WHERE item_hash = item AND p.channel = may_reply.channel AND p.part < may_reply.part
$$;

CREATE FUNCTION guard_reply() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' AND (NEW.state <> 'scheduled' OR NEW.attempt <> 0) OR NEW.part <> OLD.part THEN
        PERFORM ledger_refuses('a reply starts as scheduled, and keeps its place');
    ELSIF (NEW.decision_id, NEW.final_text) IS DISTINCT FROM (OLD.decision_id, OLD.final_text) AND NOT EXISTS (
        SELECT FROM decisions d JOIN revisions r ON r.id = d.revision_id
        WHERE d.id = NEW.decision_id AND NEW.channel = ANY (d.channels)
          AND part_text(r.content -> NEW.channel, NEW.part) = NEW.final_text) THEN
        PERFORM ledger_refuses(format('no decision approved this reply for channel "%s"', NEW.channel));
    ELSIF TG_OP = 'INSERT' AND NOT EXISTS (
        SELECT FROM post_parts
        WHERE (item_hash, channel, part, state) = (NEW.item_hash, NEW.channel, NEW.part - 1, 'published'))
        OR NEW.state = 'sending' AND OLD.state <> 'sending' AND NOT may_reply(NEW.item_hash, NEW.channel, NEW.part) THEN
        PERFORM ledger_refuses('a reply leaves only while the part before it is published');
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard_reply BEFORE INSERT OR UPDATE ON post_replies FOR EACH ROW EXECUTE FUNCTION guard_reply();
CREATE TRIGGER guard_move BEFORE UPDATE ON post_replies FOR EACH ROW EXECUTE FUNCTION guard_move();
CREATE TRIGGER keep_rows BEFORE DELETE OR TRUNCATE ON post_replies EXECUTE FUNCTION refuse_change();
CREATE TRIGGER keep_rows BEFORE DELETE OR TRUNCATE ON post_parts EXECUTE FUNCTION refuse_change();
CREATE TRIGGER tidy_error_code BEFORE UPDATE ON post_replies FOR EACH ROW
    WHEN (NEW.error IS NULL AND NEW.error_code IS NOT NULL) EXECUTE FUNCTION tidy_error_code();
CREATE TRIGGER change_unsent AFTER UPDATE ON post_replies FOR EACH ROW
    WHEN (OLD.state <> NEW.state AND NEW.state IN ('scheduled', 'failed')) EXECUTE FUNCTION change_unsent('id');
CREATE TRIGGER spread_news AFTER UPDATE ON post_replies FOR EACH ROW
    WHEN (NEW.state <> 'sending' AND (NEW.state, NEW.error, NEW.revision_id) IS DISTINCT FROM (OLD.state, OLD.error, OLD.revision_id))
    EXECUTE FUNCTION spread_news();

-- These treat a reply exactly as a post, so each is created again to read both tables.
DO $$
DECLARE
    definition text;
BEGIN
    FOR definition IN SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = current_schema::regnamespace
        AND proname IN ('change_unsent', 'drop_retracted', 'spread_request', 'guard_action_role', 'conceal') LOOP
        EXECUTE replace(definition, 'publish_log', 'post_parts');
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION take_correction(request bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE post_parts p
    SET decision_id = d.id, revision_id = d.revision_id, digest = d.digest,
        final_text = part_text(r.content -> p.channel, p.part),
        handle = CASE WHEN p.platform_post_id IS NULL THEN '{}' ELSE p.handle END
    FROM post_requests q JOIN decisions d ON d.id = q.decision_id JOIN revisions r ON r.id = d.revision_id
    WHERE q.id = request AND p.id = q.post_id AND p.decision_id < d.id
$$;

CREATE OR REPLACE FUNCTION posts_after_restore() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    doubt text := 'restored from a backup, so it may have been posted since';
BEGIN
    -- A failed post may have been sent again since. The ledger has no such move, since nothing else undoes a proof.
    ALTER TABLE publish_log DISABLE TRIGGER guard_move;
    ALTER TABLE post_replies DISABLE TRIGGER guard_move;
    UPDATE post_parts SET state = 'needs_person', changed_at = clock_timestamp() WHERE state = 'failed';
    ALTER TABLE publish_log ENABLE TRIGGER guard_move;
    ALTER TABLE post_replies ENABLE TRIGGER guard_move;
    UPDATE post_parts SET state = 'uncertain' WHERE state = 'sending';
    UPDATE post_parts
    SET state = 'needs_person', doubted = true, retry_at = NULL, error_code = 'restored',
        error = CASE WHEN state = 'needs_person' AND error_code <> 'restored' THEN error || '; ' || doubt ELSE doubt END,
        handle = CASE WHEN platform_post_id IS NULL OR doubted THEN handle ELSE '{}' END,
        first_sent_at = coalesce(first_sent_at, least(wanted_at, changed_at)),
        sent_at = now(), attempt_deadline = greatest(attempt_deadline, now())
    WHERE unfinished(state) AND (platform_post_id IS NULL OR is_gone(id, platform_post_id));
END $$;

-- Every approved reply. One that has no row yet waits for the part before it, or shares the end of the thread.
-- retraction_stands() is written out here because it is volatile. A view that calls it, even through this one, is
-- worked out for every row before a limit applies, so a page of `posts` would read the whole ledger.
CREATE VIEW replies AS
SELECT p.id AS post_id, p.item_hash, p.channel, approved.part::int, own.id, coalesce(own.final_text, approved.text) AS text,
       coalesce(own.state, (
           SELECT CASE WHEN last.state = 'expired' THEN 'expired'
                       WHEN last.state IN ('dropped', 'retracted') OR EXISTS (
                           SELECT FROM post_requests q
                           WHERE q.post_id = last.id AND q.kind = 'retract' AND q.state <> 'withdrawn') THEN 'dropped'
                       ELSE 'scheduled' END::post_state
           FROM post_parts last WHERE (last.item_hash, last.channel) = (p.item_hash, p.channel)
           ORDER BY last.part DESC LIMIT 1)) AS state,
       own.platform_post_id, own.url, own.published_at, own.error, coalesce(own.doubted, false) AS doubted
FROM publish_log p JOIN revisions r ON r.id = p.revision_id
CROSS JOIN jsonb_array_elements_text(r.content -> p.channel -> 'replies') WITH ORDINALITY AS approved (text, part)
LEFT JOIN post_replies own ON (own.item_hash, own.channel, own.part) = (p.item_hash, p.channel, approved.part);

CREATE OR REPLACE VIEW posts AS
SELECT p.id, p.item_hash, p.channel, p.state, p.final_text,
       CASE WHEN (r.content -> p.channel -> 'edited')::boolean THEN 'edited' ELSE d.verdict::text END AS decision,
       d.editor AS approver, p.due_at, p.published_at, p.platform_post_id, p.url,
       CASE WHEN p.state <> 'scheduled' THEN nullif(concat_ws('; ', p.error, (
                SELECT format('reply %s: %s', part, coalesce(error, c.held)) FROM post_replies later
                WHERE (later.item_hash, later.channel) = (p.item_hash, p.channel) AND unfinished(state)
                  AND coalesce(error, c.held) IS NOT NULL ORDER BY part LIMIT 1), (
                SELECT concat(q.name, CASE q.state WHEN 'failed' THEN ' failed' ELSE ' waiting' END,
                              ': ' || CASE q.state WHEN 'failed' THEN q.error ELSE coalesce(c.held, q.error) END)
                FROM latest_requests q WHERE q.state IN ('waiting', 'failed') AND q.post_id = ANY (p.id || ARRAY(
                    SELECT id FROM post_replies later WHERE (later.item_hash, later.channel) = (p.item_hash, p.channel)))
                ORDER BY q.state = 'failed' DESC, q.id DESC LIMIT 1)), '')
            WHEN (SELECT database_held()) THEN 'held: this database may be a copy; see newsposts status'
            WHEN c.paused THEN concat('paused', ' by ' || c.paused_by, '; run newsposts resume ', c.name)
            WHEN (SELECT paused FROM install)
                THEN concat('paused', (SELECT ' by ' || paused_by FROM install), '; run newsposts resume')
            ELSE coalesce(c.held, p.error) END AS error,
       p.revision_id, p.changed_at,
       CASE WHEN p.state <> 'scheduled' THEN p.error_code
            WHEN (SELECT database_held()) THEN 'database_held'
            WHEN c.paused OR (SELECT paused FROM install) THEN 'paused'
            ELSE coalesce('channel_' || c.hold_code, p.error_code) END AS error_code,
       CASE WHEN r.content -> p.channel -> 'replies' -> 0 IS NULL THEN '[]' ELSE (
           SELECT jsonb_agg(jsonb_build_object('text', text, 'state', state, 'platform_post_id', platform_post_id,
                                               'url', url) ORDER BY part)
           FROM replies WHERE post_id = p.id) END AS replies
FROM publish_log p
JOIN decisions d ON d.id = p.decision_id
JOIN revisions r ON r.id = p.revision_id
LEFT JOIN channels c ON c.name = p.channel;

-- A reply that is stuck is listed as its thread.
CREATE OR REPLACE VIEW stuck_rows AS
SELECT item_hash, title, NULL AS channel, 'draft_failed' AS code, coalesce(failed_at, first_seen_at) AS since, reason
FROM items WHERE status = 'failed'
UNION ALL
SELECT i.item_hash, i.title, NULL, 'not_drafted', waiting.since, coalesce(pause.reason, i.reason)
FROM items i
LEFT JOIN drafting_pause pause ON pause.until > now()
LEFT JOIN LATERAL (SELECT max(requested_at) AS at FROM draft_requests q
                   WHERE q.item_hash = i.item_hash AND q.revision_id IS NULL) AS wish ON true,
LATERAL (SELECT coalesce(wish.at, i.first_seen_at) AS since) AS waiting
WHERE i.status = 'new' AND waiting.since < now() - interval '1 hour'
  AND (i.compared_at IS NULL OR wish.at IS NOT NULL OR pause.reason IS NOT NULL)
UNION ALL
SELECT i.item_hash, i.title, NULL, CASE WHEN v.asked_at IS NULL THEN 'not_asked' ELSE 'not_timed_out' END,
       coalesce(v.deadline, r.created_at), v.card_error
FROM reviews v JOIN revisions r ON r.id = v.revision_id JOIN items i ON i.item_hash = v.item_hash
WHERE v.closed_at IS NULL AND coalesce(v.deadline, r.created_at) < now() - interval '1 hour'
UNION ALL
SELECT i.item_hash, i.title, p.channel,
       CASE WHEN p.state = 'scheduled' THEN 'post_overdue' WHEN p.state IN ('sending', 'uncertain') THEN 'post_in_doubt'
            ELSE 'post_needs_person' END,
       waiting.since, (SELECT error FROM posts v WHERE (v.item_hash, v.channel) = (p.item_hash, p.channel))
FROM post_parts p JOIN items i USING (item_hash),
LATERAL (SELECT CASE p.state WHEN 'scheduled' THEN p.due_at ELSE p.changed_at END AS since) AS waiting
WHERE unfinished(p.state)
  AND (p.state IN ('needs_person', 'failed') OR waiting.since < now() - interval '15 minutes');
