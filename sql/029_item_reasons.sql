-- An item's kind and reason, and an entry's origin, as data. store/item_reasons.py lists the codes.
ALTER TABLE items
    ADD kind text NOT NULL DEFAULT 'story' CHECK (kind IN ('story', 'article', 'clip')),
    ADD reason_code text;
ALTER TABLE entries ADD by_hand boolean NOT NULL DEFAULT false;  -- a person added it, so it feeds every channel

UPDATE entries SET by_hand = true WHERE source = 'submitted by hand';
UPDATE items SET kind = 'clip' WHERE item_hash IN (SELECT item_hash FROM clips);
UPDATE items SET kind = 'article' WHERE link = '' AND starts_with(canonical_url, 'article:');

UPDATE items SET reason_code = CASE status
    WHEN 'baseline' THEN 'baseline'
    WHEN 'filtered' THEN CASE
        WHEN starts_with(reason, 'has the excluded word') THEN 'excluded_word'
        WHEN starts_with(reason, 'has none of the words to include') THEN 'no_included_word'
        WHEN starts_with(reason, 'unresolved: ') THEN 'unresolved_link'
        WHEN starts_with(reason, 'an aggregator''s link, resolved later') THEN 'resolved_later'
        WHEN starts_with(reason, 'already posted by another tool') THEN 'imported'
        WHEN starts_with(reason, 'outside the relevance brief') THEN 'irrelevant'
        WHEN starts_with(reason, 'a repeat of ') THEN 'folded'
        WHEN starts_with(reason, 'the same story as ') THEN 'same_story'
        WHEN starts_with(reason, 'no channel takes') THEN 'no_channel'
        WHEN starts_with(reason, 'possibly posted already') THEN 'possibly_posted'
        ELSE 'no_article' END
    WHEN 'new' THEN CASE
        WHEN reason = 'waiting for a draft' THEN 'waiting'
        WHEN starts_with(reason, 'waiting for a draft, since') THEN 'unfolded'
        WHEN starts_with(reason, 'waiting for a later poll') THEN 'later_poll'
        WHEN starts_with(reason, 'waiting for ') THEN 'no_room'
        WHEN starts_with(reason, 'drafting is paused') THEN 'drafting_paused'
        WHEN starts_with(reason, 'submitted by ') THEN 'submitted'
        ELSE 'redraft' END
    WHEN 'failed' THEN CASE
        WHEN starts_with(reason, 'gave up after ') THEN 'gave_up'
        WHEN starts_with(reason, 'set aside, since ') THEN 'set_aside'
        ELSE 'draft_failed' END
    WHEN 'stale' THEN CASE
        WHEN starts_with(reason, 'already older than max_age') THEN 'old_when_seen'
        WHEN reason ~ '^passed max_age \([^)]*\) before it was drafted' THEN 'old_before_draft'
        WHEN starts_with(reason, 'passed max_age') THEN 'old_before_review'
        ELSE 'posts' END
    WHEN 'approved' THEN CASE
        WHEN starts_with(reason, 'approved by ') THEN 'approved'
        WHEN starts_with(reason, 'no editor decided') THEN 'lapse'
        ELSE 'posts' END
    WHEN 'published' THEN 'posts'
    WHEN 'rejected' THEN 'rejected'
    WHEN 'timed_out' THEN 'timed_out' END
WHERE reason IS NOT NULL;

CREATE OR REPLACE TRIGGER never_stale BEFORE UPDATE OF fresh_from ON items
    FOR EACH ROW WHEN (NEW.kind = 'clip') EXECUTE FUNCTION never_stale();

-- The functions that set an item's reason now set its code too.

-- A new revision becomes the current one, and replaces any review that was open.
CREATE OR REPLACE FUNCTION open_review() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE items SET revision_id = NEW.id, status = 'pending_approval', reason_code = NULL, reason = NULL, leased_by = NULL
    WHERE item_hash = NEW.item_hash;
    PERFORM close_review(NEW.item_hash, 'replaced');
    INSERT INTO reviews (revision_id, item_hash) VALUES (NEW.id, NEW.item_hash);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION take_decision() RETURNS trigger LANGUAGE plpgsql AS $$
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
        reason_code = NEW.verdict,
        reason = CASE NEW.verdict
            WHEN 'timed_out' THEN 'no editor decided before the deadline'
            WHEN 'lapse' THEN 'no editor decided before the deadline, so it goes out labelled as unreviewed'
            ELSE concat(NEW.verdict, ' by ', NEW.editor, ': ' || NEW.note) END
    WHERE item_hash = NEW.item_hash;
    RETURN NEW;
END $$;

-- However a reopened story's new draft ends, the posts that are live or on their way still decide its status.
CREATE OR REPLACE FUNCTION keep_standing() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    posts record := posts_standing(NEW.item_hash);
BEGIN
    IF posts.taken AND posts.status <> NEW.status THEN
        NEW.status := posts.status;
        NEW.reason_code := 'posts';
        NEW.reason := concat(posts.reason, '; a later draft: ' || NEW.reason);
    END IF;
    RETURN NEW;
END $$;

-- A post's state shows on its item and on its card.
CREATE OR REPLACE FUNCTION spread_news() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM items WHERE item_hash = NEW.item_hash FOR NO KEY UPDATE;
    UPDATE items SET status = posts.status, reason_code = 'posts', reason = posts.reason
    FROM posts_standing(NEW.item_hash) AS posts
    WHERE item_hash = NEW.item_hash AND NOT in_flight(items.status);
    UPDATE reviews SET news = news + 1 WHERE item_hash = NEW.item_hash AND closed_as = 'decided';
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION hold_back_older_than_restore() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT restored_at FROM install) IS NOT NULL THEN
        UPDATE items SET status = 'filtered', reason_code = 'possibly_posted', reason = possibly_posted() FROM claimed
        WHERE items.item_hash = claimed.item_hash AND claimed.status = 'new' AND may_predate_restore(claimed.item_hash);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION items_after_restore() RETURNS void LANGUAGE sql AS $$
    UPDATE items SET status = 'filtered', reason_code = 'possibly_posted', reason = possibly_posted(), leased_by = NULL
    WHERE in_flight(status);
    UPDATE sources SET caught_up_at = NULL
$$;

-- Two items turn out to be one story. Their keys stay where they are, and lead on through `same_as`.
CREATE OR REPLACE FUNCTION merge_item(item text, kept text, why text) RETURNS void LANGUAGE sql AS $$
    UPDATE items
    SET status = 'filtered', reason_code = 'same_story', reason = why, same_as = kept, leased_by = NULL, folded_into = NULL
    WHERE item_hash = item OR same_as = item;
    UPDATE entries SET item_hash = kept WHERE item_hash = item;
$$;
