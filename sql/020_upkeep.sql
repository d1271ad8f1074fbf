-- A backup does not know about later posts. This runs in the transaction that restores one.
CREATE FUNCTION after_restore() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    doubt text := 'restored from a backup, so it may have been posted since';
BEGIN
    UPDATE install SET paused = true, restored_at = now();
    UPDATE publish_log SET state = 'uncertain' WHERE state = 'sending';
    UPDATE publish_log
    SET state = 'needs_person', doubted = true, error = doubt, retry_at = NULL,
        first_sent_at = coalesce(first_sent_at, least(wanted_at, changed_at)), sent_at = now()
    WHERE state IN ('scheduled', 'uncertain', 'needs_person') AND platform_post_id IS NULL;
    UPDATE publish_log SET error = error || '; ' || doubt WHERE state = 'failed';
    PERFORM close_review(item_hash, 'stale') FROM reviews WHERE closed_at IS NULL;
    UPDATE items SET status = 'filtered', reason = possibly_posted(), leased_by = NULL
    WHERE in_flight(status);
    UPDATE sources SET caught_up_at = NULL;
    -- Commands typed in Slack since the backup have been carried out already.
    UPDATE slack_channels SET read_to = now();
    DELETE FROM slack_notes;
    UPDATE alerts SET sent_at = coalesce(sent_at, now()), clear_sent_at = cleared_at;
END $$;

CREATE FUNCTION possibly_posted() RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT 'possibly posted already: it is older than the restore from a backup'
$$;

-- Stories that came after the backup are seen again as new.
CREATE FUNCTION hold_back_older_than_restore() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT restored_at FROM install) IS NOT NULL THEN
        UPDATE items SET status = 'filtered', reason = possibly_posted() FROM claimed
        WHERE items.item_hash = claimed.item_hash AND claimed.status = 'new' AND may_predate_restore(claimed.item_hash);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER hold_back AFTER INSERT ON items REFERENCING NEW TABLE AS claimed
    EXECUTE FUNCTION hold_back_older_than_restore();
