-- Tokens that rotate, encrypted with the home's secret key.
CREATE TABLE credentials (
    channel     text PRIMARY KEY,
    destination text NOT NULL,  -- tokens for one server are never shown to another
    sealed      bytea NOT NULL,
    stored_at   timestamptz NOT NULL DEFAULT now()
);
