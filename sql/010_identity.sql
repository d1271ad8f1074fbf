-- Every link and GUID that names an item. The primary key is the claim: a key never moves, and is never pruned.
CREATE TABLE item_keys (
    key       uuid PRIMARY KEY,  -- the first half of a SHA-256; for a link, that of its canonical URL
    item_hash text COLLATE "C" NOT NULL
);
CREATE TRIGGER keep_rows BEFORE UPDATE OR DELETE OR TRUNCATE ON item_keys EXECUTE FUNCTION refuse_change();

-- Sources that have listed different stories at one link.
CREATE TABLE link_sharing_sources (source text PRIMARY KEY);

CREATE INDEX ON items (same_as) WHERE same_as IS NOT NULL;

-- Whoever asks, these never reach a drafter or an editor.
CREATE FUNCTION refuse_offer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = left(OLD.item_hash, 8) || CASE
        WHEN OLD.unresolved THEN ' has only an aggregator''s link; run newsposts submit with the publisher''s'
        WHEN OLD.same_as IS NOT NULL THEN format(' is the same story as %s; use that one', left(OLD.same_as, 8))
        ELSE ' was imported as already posted, so it is not offered again' END;
END $$;
CREATE TRIGGER never_offered BEFORE UPDATE OF status ON items FOR EACH ROW
WHEN (in_flight(NEW.status) AND (OLD.unresolved OR OLD.same_as IS NOT NULL OR OLD.imported_at IS NOT NULL))
EXECUTE FUNCTION refuse_offer();

-- A drafted item keeps the text and link that were reviewed. Its source's correction applies to the next draft.
CREATE FUNCTION take_source_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW := jsonb_populate_record(NEW, NEW.source_update);
    NEW.source_update := NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER take_source_update BEFORE UPDATE OF status ON items FOR EACH ROW
WHEN (NEW.status = 'new' AND NEW.source_update IS NOT NULL) EXECUTE FUNCTION take_source_update();

-- A flag raised by conflicting keys outlasts a comparison of texts that finds nothing.
CREATE FUNCTION keep_flag() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.duplicate_of := OLD.duplicate_of;
    NEW.duplicate_reason := OLD.duplicate_reason;
    RETURN NEW;
END $$;
CREATE TRIGGER keep_flag BEFORE UPDATE OF duplicate_of ON items FOR EACH ROW
WHEN (OLD.compared_at IS NULL AND OLD.duplicate_of IS NOT NULL AND NEW.duplicate_of IS NULL)
EXECUTE FUNCTION keep_flag();

CREATE FUNCTION flag_duplicate(item text, earlier text, why text) RETURNS void LANGUAGE sql AS $$
    WITH flagged AS (
        UPDATE items SET duplicate_of = earlier, duplicate_reason = why
        WHERE item_hash = item AND duplicate_of IS NULL RETURNING revision_id)
    UPDATE reviews SET news = news + 1 WHERE revision_id IN (SELECT revision_id FROM flagged)
$$;

-- An open card says what became of the story that it may repeat, or that may repeat it.
CREATE INDEX items_by_original ON items (duplicate_of) WHERE duplicate_of IS NOT NULL;
CREATE FUNCTION tell_duplicates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE reviews SET news = news + 1 WHERE revision_id IN (
        SELECT revision_id FROM reviews
        WHERE closed_at IS NULL AND item_hash = ANY (
            NEW.duplicate_of || ARRAY(SELECT item_hash FROM items WHERE duplicate_of = NEW.item_hash))
        FOR NO KEY UPDATE SKIP LOCKED);  -- the two may be decided at once
    RETURN NULL;
END $$;
CREATE TRIGGER tell_duplicates AFTER UPDATE OF status ON items FOR EACH ROW
WHEN (NEW.revision_id IS NOT NULL AND NEW.status <> OLD.status AND NEW.status <> 'pending_approval')
EXECUTE FUNCTION tell_duplicates();

-- Two items turn out to be one story. Their keys stay where they are, and lead on through `same_as`.
CREATE FUNCTION merge_item(item text, kept text, why text) RETURNS void LANGUAGE sql AS $$
    UPDATE items SET status = 'filtered', same_as = kept, leased_by = NULL, folded_into = NULL,
                     reason = format('the same story as %s: %s', left(kept, 8), why)
    WHERE item_hash = item OR same_as = item;
    UPDATE entries SET item_hash = kept WHERE item_hash = item;
$$;
