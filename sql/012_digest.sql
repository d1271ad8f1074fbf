-- One row per day, in the configured time zone, for which stories have been chosen.
CREATE TABLE digests (
    day          date PRIMARY KEY,
    covers_from  timestamptz NOT NULL,
    covers_until timestamptz NOT NULL,
    stories      int NOT NULL,  -- how many it chose from
    content      jsonb,         -- the whole digest; null until every chosen event is summarised
    sealed_at    timestamptz,   -- when someone may first have received it; from then on it never changes
    settled_at   timestamptz,   -- when the schedule had nothing more to do for it
    CHECK (sealed_at IS NULL OR content IS NOT NULL)
);

-- One row per event and set of inputs. A row that leaves the top stories stays, so its return costs nothing.
CREATE TABLE trend_summaries (
    day          date NOT NULL REFERENCES digests,
    fingerprint  text NOT NULL,   -- of the inputs and the prompt
    place        int,             -- 1 is the top story; null if it is not in the digest
    inputs       jsonb NOT NULL,  -- the items, as the model is shown them
    outlets      int NOT NULL,
    title        text NOT NULL,   -- the lead item's own, until the model has written one
    summary      text,
    category     text,
    key_points   jsonb NOT NULL DEFAULT '[]',  -- [{text, items: [item_hash]}]
    confidence   real CHECK (confidence BETWEEN 0 AND 1),
    summariser   text,            -- `headline`, or the model that answered; null while it waits
    problems     text[] NOT NULL DEFAULT '{}',
    needs_review boolean NOT NULL GENERATED ALWAYS AS (problems <> '{}') STORED,
    reply        text,            -- the model's last reply, where none could be used
    failures     int NOT NULL DEFAULT 0,
    PRIMARY KEY (day, fingerprint)
);

-- The primary key is what sends a day's digest to a recipient once.
CREATE TABLE digest_deliveries (
    day          date NOT NULL REFERENCES digests,
    route        text NOT NULL CHECK (route IN ('email', 'slack')),
    recipient    text NOT NULL,
    -- `uncertain` is committed before the request leaves, so a crash leaves the truth behind.
    state        text NOT NULL CHECK (state IN ('unsent', 'refused', 'uncertain', 'sent')),
    message      jsonb NOT NULL,  -- exactly what was sent, with its key
    repeat_scope text,            -- the account that would recognise the key
    tried_at     timestamptz NOT NULL DEFAULT now(),
    remote_id    text,
    error        text,
    PRIMARY KEY (day, route, recipient)
);
