-- A post's reason and a channel's hold each get a code beside their words. See store/post_reasons.py and store/holds.py.

ALTER TABLE channels ADD hold_code text CHECK (hold_code IN ('rate_limited', 'broken', 'unreachable'));
-- An older hold does not say whether the platform answered. The channel's next try replaces it.
UPDATE channels SET hold_code = CASE WHEN throttled THEN 'rate_limited' ELSE 'broken' END WHERE held IS NOT NULL;
ALTER TABLE channels DROP throttled;
ALTER TABLE channels
    ADD throttled boolean GENERATED ALWAYS AS (hold_code IS NOT DISTINCT FROM 'rate_limited') STORED,
    ADD CONSTRAINT a_hold_has_its_code CHECK ((held IS NULL) = (hold_code IS NULL));

ALTER TABLE publish_log ADD error_code text;
ALTER TABLE publish_log DISABLE TRIGGER USER;
-- The first pattern that fits gives the code. What fits none is a platform's own words, and the evidence tells its kind.
UPDATE publish_log p SET error_code = coalesce(
    (SELECT code FROM (VALUES
        (1, 'restored', '%restored from a backup, so it may have been posted since'),
        (2, 'source_changed', 'held: its source has changed%'),
        (2, 'source_gone', 'held: its source link has gone%'),
        (2, 'awaiting_article', 'waiting for the article that it links to%'),
        (2, 'awaiting_search', 'it waits until the platform can be searched%'),
        (2, 'outcome_unknown', 'outcome unknown: %'),
        (2, 'may_still_land', 'the send''s outcome is unknown; not found yet%'),
        (2, 'search_failed', 'the send''s outcome is unknown, and the platform cannot be searched%'),
        (2, 'several_matches', 'the platform has several matching posts%'),
        (2, 'repeat_unsafe', 'the send''s outcome is unknown and the post was not found, but%'),
        (2, 'too_old_to_repeat', 'the send''s outcome is unknown and the post was not found; the story%'),
        (2, 'too_many_repeats', 'the send''s outcome is unknown and the post was not found, after%'),
        (2, 'expired_in_doubt', '% again, and an earlier send may be live'),
        (2, 'sent_before', 'it was sent before: %'),
        (2, 'restored_unsearched', 'it may have been posted before the restore%'),
        (2, 'retraction_failed', 'it is retracted, but may be live'),
        (3, 'expired', 'the story passed max_age%'),
        (2, 'no_longer_fits', 'it no longer fits the channel%'),
        (2, 'article_missing', 'it links to %, and that article %'),
        (2, 'same_text', 'channel "%" has sent the same text%'),
        (2, 'channel_removed', 'channel "%" is no longer in the config%'),
        (2, 'imported', 'already posted by another tool%'),
        (2, 'shared_link', 'this story shares its link with others%'),
        (2, 'dropped', 'dropped by %'),
        (2, 'retracted', 'retracted by %'),
        (2, 'gone', 'it is no longer on the platform%')) AS known (rank, code, pattern)
     WHERE error LIKE pattern ORDER BY rank LIMIT 1),
    CASE WHEN platform_post_id IS NOT NULL THEN 'changed'
         WHEN state = 'needs_person' THEN 'conflict'
         WHEN state = 'failed' OR EXISTS (
             SELECT FROM publish_attempts a WHERE a.post_id = p.id AND a.attempt = p.attempt
               AND event = 'not_written' AND left(detail, 100) = left(error, 100)) THEN 'not_written'
         ELSE 'uploading' END)
WHERE error IS NOT NULL;
ALTER TABLE publish_log ENABLE TRIGGER USER;

-- Whatever clears the words clears the code. By its name, this runs after the triggers that hold and release a post.
CREATE FUNCTION tidy_error_code() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.error_code := NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER tidy_error_code BEFORE UPDATE ON publish_log FOR EACH ROW
    WHEN (NEW.error IS NULL AND NEW.error_code IS NOT NULL) EXECUTE FUNCTION tidy_error_code();

-- A worker that read the post before the change finds that its move matches no row, as if another had moved it.
CREATE OR REPLACE FUNCTION hold_for_source() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.state = 'sending' AND OLD.state <> 'sending' THEN
        RETURN NULL;
    ELSIF NEW.state = 'scheduled' THEN
        NEW.error_code := 'source_changed';
        NEW.error := 'held: its source has changed since it was drafted';
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION posts_after_restore() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    doubt text := 'restored from a backup, so it may have been posted since';
BEGIN
    -- A failed post may have been sent again since. The ledger has no such move, since nothing else undoes a proof.
    ALTER TABLE publish_log DISABLE TRIGGER guard_move;
    UPDATE publish_log SET state = 'needs_person', changed_at = clock_timestamp() WHERE state = 'failed';
    ALTER TABLE publish_log ENABLE TRIGGER guard_move;
    UPDATE publish_log SET state = 'uncertain' WHERE state = 'sending';
    UPDATE publish_log
    SET state = 'needs_person', doubted = true, retry_at = NULL, error_code = 'restored',
        error = CASE WHEN state = 'needs_person' AND error_code <> 'restored' THEN error || '; ' || doubt ELSE doubt END,
        handle = CASE WHEN platform_post_id IS NULL OR doubted THEN handle ELSE '{}' END,
        first_sent_at = coalesce(first_sent_at, least(wanted_at, changed_at)),
        sent_at = now(), attempt_deadline = greatest(attempt_deadline, now())
    WHERE unfinished(state) AND (platform_post_id IS NULL OR is_gone(id, platform_post_id));
END $$;

CREATE OR REPLACE VIEW posts AS
SELECT p.id, p.item_hash, p.channel, p.state, p.final_text,
       CASE WHEN (r.content -> p.channel -> 'edited')::boolean THEN 'edited' ELSE d.verdict::text END AS decision,
       d.editor AS approver, p.due_at, p.published_at, p.platform_post_id, p.url,
       CASE WHEN p.state <> 'scheduled' THEN nullif(concat_ws('; ', p.error, (
                SELECT concat(q.name, CASE q.state WHEN 'failed' THEN ' failed' ELSE ' waiting' END,
                              ': ' || CASE q.state WHEN 'failed' THEN q.error ELSE coalesce(c.held, q.error) END)
                FROM latest_requests q WHERE q.post_id = p.id AND q.state IN ('waiting', 'failed')
                ORDER BY q.id DESC LIMIT 1)), '')
            WHEN (SELECT database_held()) THEN 'held: this database may be a copy; see newsposts status'
            WHEN c.paused THEN concat('paused', ' by ' || c.paused_by, '; run newsposts resume ', c.name)
            WHEN (SELECT paused FROM install)
                THEN concat('paused', (SELECT ' by ' || paused_by FROM install), '; run newsposts resume')
            ELSE coalesce(c.held, p.error) END AS error,
       p.revision_id, p.changed_at,
       CASE WHEN p.state <> 'scheduled' THEN p.error_code
            WHEN (SELECT database_held()) THEN 'database_held'
            WHEN c.paused OR (SELECT paused FROM install) THEN 'paused'
            ELSE coalesce('channel_' || c.hold_code, p.error_code) END AS error_code
FROM publish_log p
JOIN decisions d ON d.id = p.decision_id
JOIN revisions r ON r.id = p.revision_id
LEFT JOIN channels c ON c.name = p.channel;
