-- Goes into the tag that tells this home's Dagster runs from any others.
ALTER TABLE install ADD run_tag_seed uuid NOT NULL DEFAULT gen_random_uuid();

-- Whether Dagster drives this home. It has no row where only `newsposts run` does.
CREATE TABLE automation (
    only_row        boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    started_at      timestamptz NOT NULL DEFAULT now(),  -- silence is counted from here at the earliest
    key_fingerprint text,                                -- of the secret key that `up` started with
    checked_at      timestamptz                          -- when a run last gave the no_problems checks a result
);

-- Our sensors and schedules, as they report themselves, in whichever Dagster they run.
CREATE TABLE automation_ticks (
    name      text PRIMARY KEY,
    ticked_at timestamptz,
    stopped   boolean NOT NULL DEFAULT false  -- switched off in Dagster, which only `up` can see
);

-- Problems that take the config or the home's files to see. Stored, so that a worker or Slack can list them too.
CREATE TABLE observed_problems (
    code    text NOT NULL,
    subject text NOT NULL,
    summary text NOT NULL,
    step    text NOT NULL,
    since   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (code, subject)
);
