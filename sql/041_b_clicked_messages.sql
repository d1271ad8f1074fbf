-- A click names a Slack message, and its newsroom is the one that sent it.
CREATE INDEX ON messages (remote_id) WHERE remote_id IS NOT NULL;
