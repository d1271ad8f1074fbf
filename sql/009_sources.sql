CREATE TYPE source_outcome AS ENUM ('new', 'unchanged', 'empty', 'throttled', 'unauthorised', 'failed');

CREATE TABLE sources (
    name          text PRIMARY KEY,
    address       text NOT NULL,  -- digest of what is polled: another address under this name is a new source
    cursor        jsonb NOT NULL DEFAULT '{}',  -- validators and the like, committed with the entries they stand for
    outcome       source_outcome NOT NULL,
    error         text,
    polled_at     timestamptz NOT NULL,
    retry_after   timestamptz,
    first_read_at timestamptz     -- null until a poll succeeds, so a failed first poll still gets its baseline
);
