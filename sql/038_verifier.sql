-- The verifier reads an edit after its revision is stored, and a revision never changes, so its verdicts are kept here.
CREATE TABLE edit_checks (
    revision_id bigint PRIMARY KEY REFERENCES revisions,
    verdicts    jsonb,  -- channel: verdict. Null while it waits
    read_at     timestamptz
);
CREATE INDEX edit_checks_waiting ON edit_checks (revision_id) WHERE verdicts IS NULL;

CREATE FUNCTION queue_edit_check() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO edit_checks VALUES (NEW.id);
    RETURN NULL;
END $$;
CREATE TRIGGER queue_edit_check AFTER INSERT ON revisions FOR EACH ROW
    WHEN (NEW.content @? '$.*.check ? (@ == "waiting")') EXECUTE FUNCTION queue_edit_check();

-- A revision's drafts with those verdicts. An edit keeps the verifier's findings on the text before it while their words
-- remain: a verdict replaces them, and a failure to give one does not.
CREATE FUNCTION checked_content(revision bigint, content jsonb) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT content || coalesce(jsonb_object_agg(v.key, content -> v.key || CASE
        WHEN v.value ->> 'not_checked' IS NOT NULL
        THEN jsonb_build_object('check', 'failed', 'check_failure', v.value -> 'not_checked')
        ELSE jsonb_build_object('check', 'done', 'findings', v.value -> 'findings'
                 || jsonb_path_query_array(content -> v.key, '$.findings[*] ? (@.by_verifier == false)')) END), '{}')
    FROM edit_checks c, jsonb_each(c.verdicts) v WHERE c.revision_id = revision
$$;

-- The channels of a revision that may go out unreviewed, if their settings say so: those with no finding, that the
-- verifier did not fail to read, on a story that has no duplicate flag, that its source has not corrected since, that no
-- editor has touched, and that a restore has left in no doubt.
CREATE OR REPLACE FUNCTION may_lapse(revision bigint) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT d.key FROM revisions r JOIN items i USING (item_hash), jsonb_each(r.content) d
        WHERE r.id = revision AND d.value -> 'findings' = '[]' AND coalesce(d.value ->> 'check', 'done') = 'done'
          AND i.duplicate_of IS NULL AND i.source_update IS NULL
          AND NOT EXISTS (SELECT FROM items WHERE duplicate_of = r.item_hash AND status IN ('approved', 'published'))
          AND NOT EXISTS (SELECT FROM revisions WHERE item_hash = r.item_hash
                          AND (origin <> 'draft' OR editor IS NOT NULL AND id <> r.id))
          AND NOT EXISTS (SELECT FROM reviews WHERE item_hash = r.item_hash AND touched)
          AND NOT EXISTS (SELECT FROM draft_requests WHERE item_hash = r.item_hash)
          AND NOT EXISTS (SELECT FROM decisions WHERE item_hash = r.item_hash)
          AND NOT may_predate_restore(r.item_hash)
        ORDER BY d.key)
$$;
