CREATE TYPE source_outcome AS ENUM ('new', 'unchanged', 'empty', 'throttled', 'unauthorised', 'failed');

CREATE TABLE sources (
    name          text PRIMARY KEY,
    address       text NOT NULL,  -- digest of what is polled: another address under this name is a new source
    cursor        jsonb NOT NULL DEFAULT '{}',  -- validators and the like, committed with the entries they stand for
    outcome       source_outcome NOT NULL,
    error         text,
    polled_at     timestamptz NOT NULL,
    retry_after   timestamptz,
    first_read_at timestamptz,    -- null until a poll succeeds, so a failed first poll still gets its baseline
    caught_up_at  timestamptz,    -- likewise, but a restore from a backup empties it
    failures      int NOT NULL DEFAULT 0,          -- polls in a row that were throttled, unauthorised or failed
    needs_person  boolean NOT NULL DEFAULT false,  -- one of those will not pass by itself
    last_new_at   timestamptz,
    times_new     int NOT NULL DEFAULT 0,
    usual_silence interval NOT NULL DEFAULT '0'    -- the longest wait for something new; older waits fade
);

-- Whether a story may have been posted by the database that a restore replaced. One with no date may, if its source's
-- first read after the restore showed it. What a person adds, a story or a source, is in doubt for a week.
CREATE FUNCTION may_predate_restore(item text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM install, items i LEFT JOIN sources s ON s.name = i.source
        WHERE i.item_hash = item AND restored_at IS NOT NULL
          AND (least(i.published_at, i.first_seen_at) < restored_at
               OR i.published_at IS NULL AND (s.name IS NULL OR i.first_seen_at <= s.caught_up_at)
                  AND least(s.first_read_at, i.first_seen_at) < restored_at + interval '7 days'))
$$;

-- Sources that fared alike in a poll share a row, so a thousand unchanged feeds take one. Old rows are pruned.
CREATE TABLE poll_outcomes (
    polled_at timestamptz NOT NULL,  -- when the poll began
    outcome   source_outcome NOT NULL,
    error     text,
    sources   text[] NOT NULL
);
CREATE INDEX ON poll_outcomes (polled_at);
CREATE VIEW source_polls AS SELECT unnest(sources) AS source, polled_at, outcome, error FROM poll_outcomes;

-- Entries whose wrapper each poll asks about, until it is resolved or the entry is too old to post.
CREATE TABLE unresolved_entries (
    entry_id    bigint PRIMARY KEY,
    tries       int NOT NULL DEFAULT 0,
    retry_after timestamptz  -- holds back every wrapper of the same host
);

-- Where wrappers lead, so none is asked about twice. Old rows are pruned.
CREATE TABLE wrappers (
    wrapper_hash text COLLATE "C" PRIMARY KEY,
    target       text NOT NULL,
    resolved_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON wrappers (resolved_at);
