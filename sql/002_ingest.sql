CREATE TYPE item_status AS ENUM (
    'baseline', 'filtered', 'stale', 'new', 'failed',
    'pending_approval', 'approved', 'published', 'rejected', 'timed_out'
);

-- Waiting for a draft or for a decision. Postgres inlines it, so a query that uses it finds the partial index.
CREATE FUNCTION in_flight(status item_status) RETURNS boolean IMMUTABLE
    RETURN status IN ('new', 'failed', 'pending_approval');

-- One row per story. `item_keys` holds the links and GUIDs that name it.
CREATE TABLE items (
    item_hash        text COLLATE "C" PRIMARY KEY,
    canonical_url    text NOT NULL,
    link             text NOT NULL,
    title            text NOT NULL,
    summary          text NOT NULL,
    source           text NOT NULL,
    published_at     timestamptz,
    first_seen_at    timestamptz NOT NULL,
    fresh_from       timestamptz NOT NULL,  -- age runs from here: the earlier of the two above, or an editor's reopening
    partition_key    text NOT NULL,
    run_id           text NOT NULL,
    status           item_status NOT NULL,
    reason           text,
    compared_at      timestamptz,           -- when it was checked for near-duplicates
    event            text COLLATE "C",      -- the first item about the same event, which may be this one
    duplicate_of     text COLLATE "C",
    duplicate_reason text,
    folded_into      text COLLATE "C",      -- not drafted, but listed on this item's card
    same_as          text COLLATE "C",      -- it turned out to be this item, to which its keys now lead
    unresolved       boolean NOT NULL DEFAULT false,  -- known only by an aggregator's wrapper
    imported_at      timestamptz,           -- when it was marked as posted by another tool
    source_update    jsonb,                 -- the title, summary or link that its source gave after it was drafted
    draft_failures   int NOT NULL DEFAULT 0,  -- those that were this item's own fault, not an outage
    failed_at        timestamptz,
    leased_by        text,                  -- the advisory lock of the worker drafting it; the lease ends with that lock
    revision_id      bigint                 -- the current revision: the only one that can be decided
);
CREATE INDEX ON items (partition_key);
CREATE INDEX items_in_flight ON items (status) WHERE in_flight(status);
CREATE INDEX ON items (folded_into) WHERE folded_into IS NOT NULL;
CREATE INDEX items_folded ON items (compared_at) WHERE folded_into IS NOT NULL;
CREATE INDEX items_leased ON items (leased_by) WHERE leased_by IS NOT NULL;

-- One row per sighting: what one source said about one story.
CREATE TABLE entries (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    fingerprint   uuid NOT NULL UNIQUE,  -- of source, GUID, link and title, so a replayed document adds nothing
    source        text NOT NULL,
    guid          text,
    link          text NOT NULL,
    canonical_url text NOT NULL,
    title         text NOT NULL,
    summary       text NOT NULL,
    published_at  timestamptz,
    author        text,
    engagement    real,                  -- points, stars or votes: comparable only within one source
    unresolved    boolean NOT NULL DEFAULT false,  -- the link is an aggregator's wrapper, whose target is not known
    baseline      boolean NOT NULL,      -- there before the source's first poll
    passed        boolean NOT NULL DEFAULT true,   -- neither the baseline nor the source's filters held it back
    shares_link   boolean NOT NULL DEFAULT false,  -- other stories have its link, which therefore does not name it
    trusted       boolean NOT NULL DEFAULT false,  -- typed on this machine, so its host may be private
    seen_at       timestamptz NOT NULL DEFAULT now(),
    partition_key text NOT NULL,
    item_hash     text COLLATE "C"       -- null until claimed
);
CREATE INDEX ON entries (partition_key);
CREATE INDEX ON entries (item_hash) WHERE item_hash IS NOT NULL;
CREATE INDEX entries_unclaimed ON entries (id) WHERE item_hash IS NULL;

-- Forgetting an item would let its story be claimed, and posted, again.
CREATE TRIGGER keep_rows BEFORE DELETE OR TRUNCATE ON items EXECUTE FUNCTION refuse_change();
