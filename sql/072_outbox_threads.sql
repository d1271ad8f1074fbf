-- The outbox shows threads, images, content warnings and link cards.
ALTER TABLE outbox_posts
    ADD COLUMN root     uuid REFERENCES outbox_posts ON DELETE SET NULL,  -- a reply outlives its thread's first post
    ADD COLUMN warning  text,
    ADD COLUMN images   jsonb NOT NULL DEFAULT '[]',  -- each with its file, media_type, width, height and alt
    ADD COLUMN has_card boolean NOT NULL DEFAULT false;  -- the link is shown apart from the text
CREATE INDEX ON outbox_posts (root) WHERE root IS NOT NULL;
