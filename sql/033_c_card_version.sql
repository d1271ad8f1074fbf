-- `card_version` counts the changes that a review's Slack card should show. The card is updated until it shows the last.
ALTER TABLE reviews RENAME news TO card_version;
ALTER TABLE reviews RENAME news_shown TO card_version_shown;
ALTER INDEX reviews_with_news RENAME TO reviews_with_outdated_card;

-- Postgres does not rename a column inside function bodies, so each function that raises the count is created again.
DO $$
DECLARE
    definition text;
BEGIN
    FOR definition IN SELECT pg_get_functiondef(oid) FROM pg_proc
                      WHERE pronamespace = current_schema::regnamespace AND prosrc ~ '\mnews = news\M' LOOP
        EXECUTE regexp_replace(definition, '\mnews = news\M', 'card_version = card_version', 'g');
    END LOOP;
END $$;
