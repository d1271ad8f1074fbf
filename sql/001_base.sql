-- Facts about the installation, in one row.
CREATE TABLE install (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    since       date NOT NULL DEFAULT (now() AT TIME ZONE 'UTC')::date,  -- first partition, unless the config names one
    paused      boolean NOT NULL DEFAULT false,                          -- stops every channel, later ones too
    restored_at timestamptz,                                             -- when it was last restored from a backup
    erased      int NOT NULL DEFAULT 0,                                  -- how many editors have been erased
    poll_wanted boolean NOT NULL DEFAULT false                           -- asks the daemon for a poll now
);
INSERT INTO install DEFAULT VALUES;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = format('%s on %s is not allowed: its rows are a permanent record', TG_OP, TG_TABLE_NAME);
END $$;

CREATE TABLE alerts (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cause         text NOT NULL,
    message       text NOT NULL,
    notice        boolean NOT NULL DEFAULT false,  -- news of something that happened: it never needs clearing
    raised_at     timestamptz NOT NULL DEFAULT now(),
    sent_at       timestamptz,
    cleared_at    timestamptz,
    clear_sent_at timestamptz
);
-- One alert per cause, however many runs meet it.
CREATE UNIQUE INDEX alerts_one_per_cause ON alerts (cause) WHERE cleared_at IS NULL;
CREATE INDEX alerts_open ON alerts (id) WHERE cleared_at IS NULL AND NOT notice;
CREATE INDEX alerts_notices ON alerts (raised_at) WHERE notice;
CREATE INDEX alerts_to_send ON alerts (id) WHERE sent_at IS NULL OR (cleared_at IS NOT NULL AND clear_sent_at IS NULL);

-- One row per poll or backfill run. It outlives Dagster's own history.
CREATE TABLE run_logs (
    run_id        text PRIMARY KEY,
    partition_key text NOT NULL,
    live          boolean NOT NULL,
    started_at    timestamptz NOT NULL DEFAULT now(),
    finished_at   timestamptz NOT NULL DEFAULT now(),
    stages        jsonb NOT NULL DEFAULT '{}',  -- asset name: {rows, seconds}
    error         text
);
CREATE INDEX ON run_logs (partition_key);
CREATE INDEX ON run_logs (started_at);

CREATE TABLE run_failures (
    run_id        text PRIMARY KEY,
    step          text NOT NULL,
    partition_key text,
    failed_at     timestamptz NOT NULL DEFAULT now(),
    recovered     boolean NOT NULL DEFAULT false  -- a later run of the partition got through this step
);
CREATE INDEX run_failures_open ON run_failures (step) WHERE NOT recovered;
