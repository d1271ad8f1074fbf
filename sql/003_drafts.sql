-- All that will be public, in one immutable value: nothing can be added to a revision after review.
CREATE TABLE revisions (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash      text COLLATE "C" NOT NULL REFERENCES items,
    content        jsonb NOT NULL CHECK (jsonb_typeof(content) = 'object' AND content <> '{}'),  -- channel: draft
    digest         text NOT NULL,
    origin         text NOT NULL CHECK (origin IN ('draft', 'edit', 'reopen', 'correction')),
    editor         text,
    source_text    text NOT NULL,  -- what the drafter saw, and what grounding is checked against
    prompt_version text,
    run_id         text,
    created_at     timestamptz NOT NULL DEFAULT now(),
    UNIQUE (item_hash, id),
    UNIQUE (id, item_hash, digest)
);
CREATE INDEX ON revisions (run_id);
CREATE INDEX ON revisions (created_at);
-- The two tables refer to each other, so this cannot be declared with `items`.
ALTER TABLE items ADD FOREIGN KEY (item_hash, revision_id) REFERENCES revisions (item_hash, id);

CREATE FUNCTION seal_revision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.digest := encode(sha256(convert_to(NEW.content::text, 'UTF8')), 'hex');
    RETURN NEW;
END $$;
CREATE TRIGGER seal BEFORE INSERT ON revisions FOR EACH ROW EXECUTE FUNCTION seal_revision();
CREATE TRIGGER keep_rows BEFORE DELETE OR TRUNCATE ON revisions EXECUTE FUNCTION refuse_change();
-- The one change allowed is that retention blanks the article's text.
CREATE TRIGGER immutable BEFORE UPDATE ON revisions FOR EACH ROW
    WHEN (to_jsonb(NEW) <> to_jsonb(OLD) || '{"source_text": ""}') EXECUTE FUNCTION refuse_change();
CREATE INDEX revisions_with_text ON revisions (id) WHERE source_text <> '';

-- An editor's wish for a new draft, queued for the drafting stage.
CREATE TABLE draft_requests (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash    text COLLATE "C" NOT NULL REFERENCES items,
    editor       text NOT NULL,
    note         text,
    requested_at timestamptz NOT NULL DEFAULT now(),
    revision_id  bigint REFERENCES revisions  -- null until drafted
);
CREATE INDEX ON draft_requests (item_hash);

-- Every answered call, whether or not its reply was usable. An unknown cost is null, never zero.
CREATE TABLE model_calls (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash         text COLLATE "C" REFERENCES items,
    revision_id       bigint REFERENCES revisions,
    purpose           text NOT NULL,
    model             text NOT NULL,
    prompt_tokens     int,
    completion_tokens int,
    cost_usd          numeric,
    called_at         timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON model_calls (item_hash);
CREATE INDEX ON model_calls (revision_id);
CREATE INDEX ON model_calls (called_at);

-- Holds a row while drafting is paused. No run is launched for the waiting stories before `until`.
CREATE TABLE drafting_pause (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    cause    text NOT NULL CHECK (cause IN ('cap', 'credit', 'rate_limit')),
    reason   text NOT NULL,
    until    timestamptz NOT NULL
);

CREATE VIEW drafts AS
SELECT r.id AS revision_id, r.item_hash, d.key AS channel, d.value ->> 'text' AS text,
       d.value ->> 'drafter' AS drafter, (d.value -> 'edited')::boolean AS edited,
       jsonb_array_length(d.value -> 'findings') AS findings, d.value ->> 'rules_version' AS rules_version,
       r.prompt_version, (SELECT sum(cost_usd) FROM model_calls m WHERE m.revision_id = r.id) AS revision_cost_usd,
       r.run_id, r.created_at
FROM revisions r, jsonb_each(r.content) d;

CREATE TABLE images (
    digest     text PRIMARY KEY CHECK (digest = encode(sha256(content), 'hex')),
    media_type text NOT NULL,
    content    bytea NOT NULL,
    stored_at  timestamptz NOT NULL DEFAULT now()
);
