-- The token and the secret can do nothing but ask for a poll, so they are kept as they are.
CREATE TABLE websub_subscriptions (
    token      text COLLATE "C" PRIMARY KEY,  -- ends the callback URL
    secret     text NOT NULL,
    address    text NOT NULL,                 -- as in `sources`
    own_host   text,                          -- the source's, which may be private; kept for unsubscribing
    hub        text NOT NULL,
    topic      text NOT NULL,
    desk_url   text NOT NULL,                 -- starts the callback URL
    mode       text NOT NULL DEFAULT 'subscribe' CHECK (mode IN ('subscribe', 'unsubscribe')),
    pending    boolean NOT NULL DEFAULT false,  -- the hub may have a request to verify
    signed     boolean NOT NULL DEFAULT false,  -- it was given the secret
    denied     boolean NOT NULL DEFAULT false,
    error      text,
    tries      int NOT NULL DEFAULT 0,          -- requests since the last that was verified
    ask_at     timestamptz NOT NULL,            -- the next request: a first try, another, or a renewal
    expires_at timestamptz
);
CREATE UNIQUE INDEX ON websub_subscriptions (address) WHERE mode = 'subscribe';
