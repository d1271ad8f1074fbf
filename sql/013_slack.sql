-- What has been read from Slack, so that each thing is acted on once, and what is on its way there.

-- How far the channel's own messages have been read.
CREATE TABLE slack_channels (
    channel text PRIMARY KEY,
    read_to timestamptz NOT NULL
);

-- A thread is read again only when history shows that it has changed.
CREATE TABLE slack_threads (
    channel text NOT NULL,
    ts      text NOT NULL,
    read_at text NOT NULL,  -- its latest_reply and reply_count at the time
    PRIMARY KEY (channel, ts)
);

-- Typed commands. The row is written in the transaction that carries the command out.
CREATE TABLE slack_commands (
    channel text NOT NULL,
    ts      text NOT NULL,
    PRIMARY KEY (channel, ts)
);

-- Reactions that have had their effect, or their refusal. A row goes with its reaction, so a new one counts afresh.
CREATE TABLE slack_reactions (
    revision_id bigint NOT NULL REFERENCES reviews,
    member      text NOT NULL,
    verdict     verdict NOT NULL,
    by_editor   boolean NOT NULL,  -- a stranger's reaction counts once they are made an editor
    PRIMARY KEY (revision_id, member, verdict, by_editor)
);

-- Messages other than cards. The row is written before the request leaves, and its marker rides on the message.
CREATE TABLE slack_sends (
    name     text PRIMARY KEY,
    marker   uuid NOT NULL DEFAULT gen_random_uuid(),
    doubts   int NOT NULL DEFAULT 0,  -- requests that may have posted it
    tried_at timestamptz NOT NULL DEFAULT now(),
    sent     boolean NOT NULL DEFAULT false
);

-- Answers and reminders that wait to be sent.
CREATE TABLE slack_notes (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    channel    text NOT NULL,
    thread_ts  text,
    text       text NOT NULL,
    blocks     jsonb,
    expires_at timestamptz NOT NULL
);
