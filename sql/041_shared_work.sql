-- What one Dagster does for all newsrooms at once.

ALTER TABLE install
    ADD stages_wanted boolean NOT NULL DEFAULT false,  -- its sources were polled with others', and the rest is to do
    ADD checked_at    timestamptz;                     -- when a run last gave the no_problems checks a result

-- The latest reading of each feed that several newsrooms follow. If it is lost, the feed is fetched again.
CREATE UNLOGGED TABLE shared_feeds (
    key        text PRIMARY KEY,  -- a digest of the settings that decide what is read
    fetched_at timestamptz NOT NULL,
    cursor     jsonb NOT NULL,
    problem    bytea,             -- the reading, if the fetch failed
    document   bytea              -- the last reading that parsed the feed, which is the one that `cursor` describes
);

DO $$
BEGIN
    IF starts_with(current_schema, 'newsroom_') THEN
        DROP TABLE automation, automation_ticks, shared_feeds;
        CREATE VIEW automation AS SELECT * FROM public.automation;
        CREATE VIEW automation_ticks AS SELECT * FROM public.automation_ticks;
    ELSE
        ALTER TABLE automation DROP checked_at;
    END IF;
END $$;
