-- What new stories are compared with: one row for each item compared in the last 14 days. Older rows are deleted.
CREATE TABLE recent_stories (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash     text COLLATE "C" NOT NULL UNIQUE REFERENCES items,
    story_time    timestamptz NOT NULL,
    terms         bytea NOT NULL,  -- four bytes a term
    sketch        bytea NOT NULL CHECK (length(sketch) = 48),
    vector        bytea,           -- null if no sentence model read the story
    model         text NOT NULL,   -- vectors from two models are never compared
    model_problem text             -- why that model could not be loaded
);
CREATE INDEX ON recent_stories (story_time);

-- The model judge's answer on a close call, or why it gave none.
CREATE TABLE event_verdicts (
    item_hash text COLLATE "C" PRIMARY KEY REFERENCES items,
    earlier   text COLLATE "C" NOT NULL REFERENCES items,
    score     real NOT NULL,
    flagged   boolean NOT NULL,  -- by the scorer, before the judge was asked
    enforced  boolean NOT NULL,
    verdict   text CHECK (verdict IN ('new', 'follow_up', 'rehash')),
    new_fact  text,
    model     text,
    error     text,
    judged_at timestamptz NOT NULL DEFAULT now(),
    CHECK ((verdict IS NULL) <> (error IS NULL))
);

CREATE VIEW judge_against_editors AS
SELECT v.*, i.title, i.status,
       (SELECT d.verdict FROM decisions d WHERE d.item_hash = v.item_hash ORDER BY d.id DESC LIMIT 1) AS decision
FROM event_verdicts v JOIN items i USING (item_hash);

-- An item is folded only while it is filtered, and its first story's card follows each change.
CREATE FUNCTION follow_fold() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE reviews SET news = news + 1
    WHERE revision_id = (SELECT revision_id FROM items WHERE item_hash = NEW.folded_into);
    IF NEW.status <> 'filtered' THEN
        NEW.folded_into := NULL;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER follow_fold BEFORE UPDATE OF status ON items FOR EACH ROW
WHEN (NEW.folded_into IS NOT NULL AND NEW.status <> OLD.status) EXECUTE FUNCTION follow_fold();
