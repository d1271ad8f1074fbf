-- A ping asks for a poll of every source at an address. The row is written once for each poll, however many pings come.
CREATE TABLE source_pings (
    address      text PRIMARY KEY,      -- as in `sources`
    pinged_at    timestamptz NOT NULL,
    waiting      boolean NOT NULL,      -- no poll has begun since
    due_at       timestamptz,           -- of that poll, or else of its follow-up
    taken_at     timestamptz,           -- when the last poll for a ping began
    booked_until timestamptz NOT NULL,  -- the rate limit: each poll that pings ask for moves it on
    CHECK (due_at IS NOT NULL OR NOT waiting)
);

-- The secret in each source's hook URL. It can do nothing but ask for a poll, so it is kept as it is, to be shown again.
CREATE TABLE source_hooks (
    token   text COLLATE "C" PRIMARY KEY,
    name    text NOT NULL UNIQUE DEFERRABLE,  -- two sources can swap names
    address text NOT NULL                     -- finds a source that was renamed since the last poll
);

-- The mean time between a source's latest entries, as of `last_new_at`.
ALTER TABLE sources ADD usual_gap interval;
