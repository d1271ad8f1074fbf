-- A posted story's page is checked for two days. Editors are told of a change, and only they change a post.

-- The page as it was when the story was drafted, and what is needed to ask for it again.
CREATE TABLE watched_articles (
    item_hash     text COLLATE "C" PRIMARY KEY REFERENCES items,
    baseline      jsonb,                        -- null until the page has been read as this story
    validators    jsonb NOT NULL DEFAULT '{}',  -- the headers of a conditional request
    checked_at    timestamptz,
    missing_since timestamptz                   -- it has answered "no such page" ever since
);

-- Each is told once, however often the page goes back and forth.
CREATE TABLE article_changes (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_hash    text COLLATE "C" NOT NULL REFERENCES items,
    kind         text NOT NULL CHECK (kind IN ('headline', 'note', 'gone')),
    old_words    text NOT NULL,
    new_words    text NOT NULL,
    seen_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    undone       boolean NOT NULL DEFAULT false,  -- the page no longer shows it
    editor       text,                            -- who chose to leave the posts as they are
    dismissed_at timestamptz,
    CONSTRAINT only_an_editor_dismisses CHECK ((editor IS NULL) = (dismissed_at IS NULL))
);
CREATE INDEX ON article_changes (item_hash);
CREATE INDEX ON article_changes (seen_at);

-- A change is open while a live post from before it has been neither corrected nor retracted.
CREATE VIEW open_article_changes AS
SELECT c.id, c.item_hash, c.kind, c.old_words, c.new_words, c.seen_at, live.channels
FROM article_changes c, LATERAL (
    SELECT array_agg(p.channel ORDER BY p.channel) AS channels FROM publish_log p
    WHERE p.item_hash = c.item_hash AND p.state = 'published' AND NOT retraction_stands(p.id)
      AND NOT EXISTS (SELECT FROM post_requests q WHERE q.post_id = p.id AND q.kind = 'correct'
                        AND q.state <> 'failed' AND q.requested_at > c.seen_at)) AS live
WHERE NOT c.undone AND c.dismissed_at IS NULL AND live.channels IS NOT NULL;
