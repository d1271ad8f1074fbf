-- Where a published text came from, and the one case in which silence publishes. Every table read here for a label is
-- append-only, so nothing that happens later can change one.

-- What was in force when the editors were asked.
CREATE TABLE review_terms (
    revision_id   bigint PRIMARY KEY REFERENCES reviews,
    review_window interval NOT NULL,
    max_age       interval NOT NULL,
    lapse_on      text[] NOT NULL,  -- the channels on which the card said that it would publish itself
    grace         interval,
    in_slack      boolean NOT NULL,
    CHECK ((lapse_on = '{}') = (grace IS NULL))
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON review_terms EXECUTE FUNCTION refuse_change();

-- The channels of a revision that may go out unreviewed, if their settings say so: those with no finding, on a story
-- that has no duplicate flag, that its source has not corrected since, that no editor has touched, and that a restore
-- has left in no doubt.
CREATE FUNCTION may_lapse(revision bigint) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT d.key FROM revisions r JOIN items i USING (item_hash), jsonb_each(r.content) d
        WHERE r.id = revision AND d.value -> 'findings' = '[]' AND i.duplicate_of IS NULL AND i.source_update IS NULL
          AND NOT EXISTS (SELECT FROM items WHERE duplicate_of = r.item_hash AND status IN ('approved', 'published'))
          AND NOT EXISTS (SELECT FROM revisions WHERE item_hash = r.item_hash
                          AND (origin <> 'draft' OR editor IS NOT NULL AND id <> r.id))
          AND NOT EXISTS (SELECT FROM reviews WHERE item_hash = r.item_hash AND touched)
          AND NOT EXISTS (SELECT FROM draft_requests WHERE item_hash = r.item_hash)
          AND NOT EXISTS (SELECT FROM decisions WHERE item_hash = r.item_hash)
          AND NOT may_predate_restore(r.item_hash)
        ORDER BY d.key)
$$;

-- A rejection may be waiting in Slack until the card and its thread have been read after the deadline.
CREATE FUNCTION silence_is_certain(revision bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM reviews v JOIN review_terms t USING (revision_id)
        WHERE revision_id = revision AND v.deadline < now()
          AND (NOT t.in_slack AND v.card = 'unsent' OR v.card = 'sent' AND v.card_read_at > v.deadline))
$$;

CREATE FUNCTION guard_lapse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM items WHERE item_hash = NEW.item_hash FOR NO KEY UPDATE;
    PERFORM FROM review_terms t, items i
    WHERE t.revision_id = NEW.revision_id AND i.item_hash = NEW.item_hash AND i.fresh_from + t.max_age >= now()
      AND NEW.channels <@ t.lapse_on AND NEW.channels <@ may_lapse(NEW.revision_id)
      AND NEW.send_at IS NULL AND silence_is_certain(NEW.revision_id);
    IF NOT FOUND THEN
        RAISE check_violation USING MESSAGE = format('revision %s may not be published unreviewed', NEW.revision_id);
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard_lapse BEFORE INSERT ON decisions FOR EACH ROW WHEN (NEW.verdict = 'lapse')
    EXECUTE FUNCTION guard_lapse();

CREATE UNIQUE INDEX ON publish_log (key);

-- One row for each text that was let out on a channel.
CREATE VIEW provenance AS
SELECT d.id AS decision_id, d.item_hash, c.channel,
       CASE WHEN r.content -> c.channel ->> 'drafter' = 'human' THEN 'human'
            WHEN d.verdict = 'lapse' THEN 'generated' ELSE 'reviewed' END AS label,
       drafted.created_at AS drafted_at, r.content -> c.channel ->> 'drafter' AS drafter,
       d.editor AS reviewer, d.decided_at, d.verified,
       (SELECT coalesce(jsonb_agg(jsonb_build_object('editor', editor, 'at', created_at, 'kind', origin,
                                                     'revision_id', id) ORDER BY id), '[]')
        FROM (SELECT e.*, e.content -> c.channel -> 'text' <> lag(e.content -> c.channel -> 'text') OVER (ORDER BY id)
                          AS differs
              FROM revisions e
              WHERE e.item_hash = d.item_hash AND e.id BETWEEN drafted.id AND r.id AND e.content ? c.channel) AS e
        WHERE differs AND origin IN ('edit', 'correction')) AS edits,
       terms.review_window, terms.grace
FROM decisions d
JOIN revisions r ON r.id = d.revision_id
CROSS JOIN unnest(d.channels) AS c (channel)
LEFT JOIN LATERAL (SELECT id, created_at FROM revisions
                   WHERE item_hash = d.item_hash AND id <= r.id AND content ? c.channel
                   ORDER BY origin = 'draft' DESC, id DESC LIMIT 1) AS drafted ON true
LEFT JOIN LATERAL (SELECT t.* FROM reviews v JOIN review_terms t USING (revision_id)
                   WHERE v.item_hash = d.item_hash AND v.revision_id <= r.id AND v.asked_at <= d.decided_at
                   ORDER BY v.revision_id DESC LIMIT 1) AS terms ON true;
