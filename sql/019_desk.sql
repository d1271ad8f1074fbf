-- What the desk's pages look up.

-- Where a post stands on the schedule: when it is due, or when it went out or was given up.
CREATE FUNCTION post_time(scheduled boolean, due_at timestamptz, published_at timestamptz, changed_at timestamptz)
RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN scheduled THEN due_at ELSE coalesce(published_at, changed_at) END
$$;
CREATE INDEX publish_log_by_time ON publish_log (post_time(state = 'scheduled', due_at, published_at, changed_at), id);
CREATE INDEX publish_log_by_channel_and_time
    ON publish_log (channel, post_time(state = 'scheduled', due_at, published_at, changed_at), id);

-- Only drafted stories, so that claiming an item costs nothing more.
CREATE INDEX items_drafted_by_words ON items USING gin (to_tsvector('simple', title)) WHERE revision_id IS NOT NULL;
