-- What editors teach: approved edits, standing rules, the ranking, and "not a repeat".

-- An approved edit of a post. Its texts stay in the two revisions.
CREATE TABLE approved_edits (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    post_id          bigint NOT NULL REFERENCES publish_log,
    revision_id      bigint NOT NULL REFERENCES revisions,  -- as approved
    drafted_revision bigint NOT NULL REFERENCES revisions,  -- as the drafter wrote it
    who              text,                                  -- removed it
    removed_at       timestamptz,
    UNIQUE (post_id, revision_id)
);

CREATE FUNCTION record_edit(post publish_log) RETURNS void LANGUAGE sql AS $$
    INSERT INTO approved_edits (post_id, revision_id, drafted_revision)
    SELECT post.id, approved.id, drafted.id
    FROM revisions approved,
    LATERAL (SELECT id, content FROM revisions
             WHERE item_hash = post.item_hash AND id < approved.id AND origin = 'draft' ORDER BY id DESC LIMIT 1) drafted,
    LATERAL (SELECT approved.content -> post.channel AS new, drafted.content -> post.channel AS old) draft
    WHERE approved.id = post.revision_id AND approved.origin <> 'correction'
      AND (new -> 'edited')::boolean AND old ->> 'drafter' <> 'human'
      AND new -> 'rules' ->> 'article' IS DISTINCT FROM 'true' AND new ->> 'media' IS NULL
      AND replace(new ->> 'text', new ->> 'link', '') <> replace(old ->> 'text', old ->> 'link', '')
    ON CONFLICT DO NOTHING
$$;

CREATE FUNCTION record_approved_edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM record_edit(NEW);
    RETURN NULL;
END $$;
CREATE TRIGGER record_approved_edit AFTER INSERT OR UPDATE OF revision_id ON publish_log
    FOR EACH ROW EXECUTE FUNCTION record_approved_edit();

SELECT count(record_edit(p)) FROM (SELECT p FROM publish_log p ORDER BY id) AS earlier;

-- The edits that a prompt may show. It is worked out on each read, so no way of withdrawing a post can forget it.
-- A story's posts say much the same, so what withdraws one of them withdraws its examples on every channel.
CREATE VIEW examples AS
SELECT e.id, p.channel, p.item_hash, coalesce(i.event, i.item_hash) AS event, i.title, i.summary,
       CASE WHEN NOT EXISTS (SELECT FROM decisions d WHERE d.item_hash = p.item_hash AND d.verdict = 'rejected')
            THEN btrim(replace(old ->> 'text', old ->> 'link', ''), E' \n') END AS drafted,
       btrim(replace(new ->> 'text', new ->> 'link', ''), E' \n') AS approved,
       new -> 'rules' ->> 'language' AS language, approved.editor, approved.created_at AS edited_at
FROM approved_edits e
JOIN publish_log p ON p.id = e.post_id AND p.revision_id = e.revision_id
JOIN items i ON i.item_hash = p.item_hash
JOIN revisions approved ON approved.id = e.revision_id
JOIN revisions drafted ON drafted.id = e.drafted_revision,
LATERAL (SELECT approved.content -> p.channel AS new, drafted.content -> p.channel AS old) draft
WHERE e.removed_at IS NULL AND p.state NOT IN ('dropped', 'retracted')
  AND NOT checked_content(approved.id, approved.content) -> p.channel @? '$.findings[*] ? (@.by_verifier == true)'
  AND NOT EXISTS (
      SELECT FROM publish_log sibling WHERE sibling.item_hash = p.item_hash AND (
          EXISTS (SELECT FROM post_requests q WHERE q.post_id = sibling.id AND q.kind IN ('correct', 'retract'))
          OR EXISTS (SELECT FROM publish_attempts a WHERE a.post_id = sibling.id AND a.event IN ('gone', 'changed'))))
  AND NOT EXISTS (SELECT FROM decisions d
                  WHERE d.item_hash = p.item_hash AND d.verdict = 'rejected' AND d.id > p.decision_id)
  AND NOT EXISTS (SELECT FROM revisions r WHERE r.item_hash = p.item_hash AND r.editor ~ '^former editor \d+$');

-- A removed rule keeps its row, since drafts record that they were shown it.
CREATE TABLE house_rules (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    channel    text,  -- null for every channel
    text       text NOT NULL CHECK (text <> ''),
    editor     text NOT NULL,
    added_at   timestamptz NOT NULL DEFAULT now(),
    who        text,  -- removed it
    removed_at timestamptz
);

-- What the model was shown when it wrote a revision.
CREATE TABLE revision_lessons (
    revision_id bigint PRIMARY KEY REFERENCES revisions,
    examples    bigint[] NOT NULL,
    house_rules bigint[] NOT NULL
);

-- The ranking as it was last fitted.
CREATE TABLE ranking (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    decisions bigint[] NOT NULL,  -- that it was fitted to
    approved  int NOT NULL,
    rejected  int NOT NULL,
    accuracy  real,               -- how often it puts an approved story above a rejected one, each left out in turn
    in_use    boolean NOT NULL,   -- that is clearly better than chance
    signals   jsonb NOT NULL      -- the sources and words that count most
);

-- For the stories in flight.
CREATE TABLE learned_scores (
    item_hash text COLLATE "C" PRIMARY KEY REFERENCES items,
    factor    real NOT NULL CHECK (factor BETWEEN 0.25 AND 4),
    why       text NOT NULL
);

-- `merit`, which the digest uses, leaves out what was learned.
CREATE OR REPLACE VIEW scores AS
SELECT i.item_hash, part.*, merit, merit * part.freshness * coalesce(l.factor, 1) AS score,
       coalesce(l.factor, 1)::float8 AS learned, l.why AS learned_why
FROM items i
LEFT JOIN relevance r USING (item_hash)
LEFT JOIN learned_scores l USING (item_hash),
LATERAL (
    SELECT max(coalesce(s.weight, 1)) AS weight,
           max((e.engagement::float8 + 1) / (s.usual_engagement::float8 + 1)) AS against_usual
    FROM entries e LEFT JOIN source_standing s USING (source) WHERE e.item_hash = i.item_hash) AS seen,
LATERAL (
    SELECT greatest(count(DISTINCT e.source), 1) AS outlets
    FROM (SELECT i.item_hash UNION SELECT item_hash FROM items WHERE event = i.event) AS same
    JOIN entries e USING (item_hash)) AS carried,
LATERAL (
    SELECT coalesce(seen.weight, 1)::float8 AS weight,
           least(greatest(sqrt(coalesce(seen.against_usual, 1)), 0.5), 3) AS engagement,
           carried.outlets, 1 + ln(carried.outlets) AS coverage,
           CASE r.level WHEN 'high' THEN 2 WHEN 'none' THEN 0.1 ELSE 1 END::float8 AS relevance,
           0.5 ^ least(greatest(extract(epoch FROM now() - i.fresh_from)::float8 / (12 * 3600), 0), 20) AS freshness) AS part,
LATERAL (SELECT part.weight * part.engagement * part.coverage * part.relevance AS merit) AS timeless;

-- An editor said that this item does not repeat `earlier`. It is never flagged again, by its text or by its keys.
CREATE TABLE not_repeats (
    item_hash text COLLATE "C" PRIMARY KEY REFERENCES items,
    earlier   text COLLATE "C" NOT NULL REFERENCES items,
    editor    text NOT NULL,
    said_at   timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON not_repeats (said_at);

CREATE FUNCTION stay_unflagged() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM not_repeats WHERE item_hash = NEW.item_hash) THEN
        NEW.duplicate_of := NULL;
        NEW.duplicate_reason := NULL;
        NEW.event := NEW.item_hash;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER stay_unflagged BEFORE UPDATE OF duplicate_of ON items FOR EACH ROW  -- by its name, after keep_flag
WHEN (NEW.duplicate_of IS NOT NULL) EXECUTE FUNCTION stay_unflagged();

-- As before, and "not a repeat" disagrees with the flag, whatever is decided.
CREATE OR REPLACE VIEW health_duplicates AS
SELECT caller, called, count(*) AS decided, count(*) FILTER (WHERE agreed) AS agreed,
       rate(count(*) FILTER (WHERE agreed), count(*)) AS agreement_rate
FROM ((SELECT DISTINCT ON (item_hash, caller) caller, called, repeat = (verdict = 'rejected') AS agreed
       FROM (SELECT d.id, d.item_hash, d.revision_id, d.verdict, c.* FROM decisions d,
             LATERAL (SELECT 'flag' AS caller, 'duplicate' AS called, true AS repeat FROM items
                      WHERE item_hash = d.item_hash AND duplicate_of IS NOT NULL
                      UNION ALL
                      SELECT 'judge', verdict, verdict = 'rehash' FROM event_verdicts
                      WHERE item_hash = d.item_hash AND verdict IS NOT NULL OFFSET 0) AS c
             WHERE d.decided_at >= health_since() AND d.editor IS NOT NULL OFFSET 0) AS answered
       WHERE NOT is_correction(revision_id) ORDER BY item_hash, caller, id DESC)
      UNION ALL
      SELECT 'flag', 'duplicate', false FROM not_repeats WHERE said_at >= health_since()) AS last_words
GROUP BY caller, called;

-- The words that each of a draft's findings marks, between spaces.
CREATE FUNCTION marked_words(draft jsonb) RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
    SELECT ' ' || lower(substr(draft ->> 'text', f.start + 1, greatest(f.end - f.start, 0))) || ' '
    FROM jsonb_to_recordset(draft -> 'findings') AS f (start int, "end" int)
$$;

-- The drafts that editors answered, in each whole week that the period touches. A finding is one on the drafter's text.
-- It was acted on if that draft was not approved, or if its edit has no finding on the same words.
CREATE VIEW health_weeks AS
WITH answered AS (
    SELECT revision_id, channels, decided_at AS at FROM decisions
    WHERE decided_at >= date_trunc('week', health_since()) AND editor IS NOT NULL
    UNION ALL
    SELECT revision_id, '{}', closed_at FROM reviews v
    WHERE closed_as = 'replaced' AND closed_at >= date_trunc('week', health_since())
      AND EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = v.item_hash AND q.requested_at = v.closed_at OFFSET 0)
), counted AS (
    SELECT date_trunc('week', a.at)::date AS week, final.channel, count(*) AS drafts,
           count(*) FILTER (WHERE final.approved AND NOT final.edited) AS unedited,
           sum(found.findings)::bigint AS findings, sum(found.acted_on)::bigint AS acted_on
    FROM answered a,
    LATERAL (SELECT item_hash, key AS channel, key = ANY (a.channels) AS approved,
                    (value -> 'edited')::boolean AS edited, value AS draft
             FROM revisions, jsonb_each(content)
             WHERE id = a.revision_id AND origin <> 'correction' AND value ->> 'drafter' <> 'human' OFFSET 0) AS final,
    LATERAL (SELECT count(*) AS findings,
                    count(*) FILTER (WHERE NOT final.approved OR final.edited AND NOT EXISTS (
                        SELECT FROM marked_words(final.draft) AS still
                        WHERE strpos(still, words) > 0 OR strpos(words, still) > 0)) AS acted_on
             FROM (SELECT content -> final.channel AS draft FROM revisions
                   WHERE item_hash = final.item_hash AND id <= a.revision_id AND origin = 'draft'
                   ORDER BY id DESC LIMIT 1) AS drafted,
             marked_words(drafted.draft) AS words) AS found
    GROUP BY 1, 2
)
SELECT *, rate(unedited, drafts) AS unedited_rate, rate(acted_on, findings) AS acted_on_rate FROM counted;
