-- State follows the account, not the channel's name.

-- Pauses

ALTER TABLE install ADD paused_by text, ADD paused_at timestamptz;
ALTER TABLE channels
    ADD paused_by       text,
    ADD paused_at       timestamptz,
    ADD paused_with_all boolean NOT NULL DEFAULT false;  -- what is left of a pause of every channel, and ends with it

-- Secrets in a destination or an account

-- What is stored in place of a value that may hold a secret. `channels/concealing.py` gives the same.
CREATE FUNCTION concealed(value text) RETURNS text IMMUTABLE STRICT
    RETURN CASE WHEN value ~ '^hidden:[0-9a-f]{16}$' THEN value
                ELSE 'hidden:' || left(encode(sha256(convert_to(value, 'UTF8')), 'hex'), 16) END;

-- Equal for the channels of one account, and null before first contact.
ALTER TABLE channels ADD account_key text GENERATED ALWAYS AS (concealed(destination) || concealed(account)) STORED;

CREATE FUNCTION on_same_account(channel text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT channel
                 UNION SELECT other.name FROM channels own JOIN channels other USING (account_key) WHERE own.name = channel
                 ORDER BY 1)
$$;

-- Pacing

-- What an account's stored times were worked out from, so that a queue in which nothing has changed is not read again.
CREATE TABLE plans (
    channel    text PRIMARY KEY,  -- the account's first
    terms      text NOT NULL,     -- the settings
    posts      text NOT NULL,     -- a hash of the waiting and recent posts
    planned_at timestamptz NOT NULL
);
