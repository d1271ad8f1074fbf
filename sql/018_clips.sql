-- What was submitted with a clip. The clip itself is a row of `items`, and goes the same way as a story.
CREATE TABLE clips (
    item_hash text COLLATE "C" PRIMARY KEY REFERENCES items,
    place     bigint GENERATED ALWAYS AS IDENTITY,  -- the order of submission, which a batch keeps
    batch     text,
    key       text UNIQUE,                            -- a key names one file,
    digest    text NOT NULL UNIQUE REFERENCES media,  -- and a file is one clip
    file_name text NOT NULL,
    plan      jsonb NOT NULL                          -- its channels, captions and times, as far as they were given
);
CREATE INDEX ON clips (batch, place);
CREATE TRIGGER permanent BEFORE DELETE OR TRUNCATE ON clips EXECUTE FUNCTION refuse_change();
-- A clip can gain a key or a batch that it lacks, and nothing else about it changes.
CREATE TRIGGER immutable BEFORE UPDATE ON clips FOR EACH ROW
    WHEN (NOT to_jsonb(NEW) @> jsonb_strip_nulls(to_jsonb(OLD)) OR NEW.plan <> OLD.plan) EXECUTE FUNCTION refuse_change();

-- Spares a batch that is submitted again from reading its files again.
CREATE TABLE hashed_files (
    stamp  text PRIMARY KEY,  -- of the file's path, inode, size, and times of change
    digest text NOT NULL REFERENCES media ON DELETE CASCADE
);

-- A clip does not go stale. Every check of age starts at `fresh_from`, and whoever sets a clip's, it is never reached.
CREATE FUNCTION never_stale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM clips WHERE item_hash = NEW.item_hash) THEN
        NEW.fresh_from := '9000-01-01 00:00+00';  -- clients cannot read `infinity`
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER never_stale BEFORE UPDATE OF fresh_from ON items
    FOR EACH ROW WHEN (NEW.link = '') EXECUTE FUNCTION never_stale();
CREATE TRIGGER never_stale BEFORE UPDATE OF fresh_from ON publish_log FOR EACH ROW EXECUTE FUNCTION never_stale();

-- The time that was given for this channel, or else for the whole clip.
CREATE FUNCTION given_time(item text, channel text) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT coalesce(plan -> 'times' ->> channel, plan ->> 'at')::timestamptz FROM clips WHERE item_hash = item
$$;

-- On approval it counts as the editor's chosen time, unless the editor chose another. One that has passed is dropped
-- for the channel's cadence, so that a batch approved late does not go out in a burst.
CREATE FUNCTION take_given_time() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    given timestamptz := given_time(NEW.item_hash, NEW.channel);
BEGIN
    IF given >= now() - interval '5 minutes' THEN
        NEW.chosen := true;
        NEW.wanted_at := greatest(given, now());
        NEW.due_at := NEW.wanted_at;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER take_given_time BEFORE INSERT ON publish_log FOR EACH ROW WHEN (NOT NEW.chosen)
    EXECUTE FUNCTION take_given_time();
