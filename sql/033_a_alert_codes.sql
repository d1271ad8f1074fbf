-- An alert is identified by a code, a subject and a detail. store/alerts.py lists the codes.
ALTER TABLE alerts
    ADD code text,
    ADD subject text NOT NULL DEFAULT '',
    ADD detail text NOT NULL DEFAULT '',  -- tells apart several alerts with one code and subject
    ADD withdrawn boolean NOT NULL DEFAULT false;  -- cleared without telling Slack

UPDATE alerts a SET (code, subject, detail) = (
    SELECT code, coalesce(part[1], ''), coalesce(part[2], '')
    FROM (VALUES
        (1, 'config', 'config()'),
        (1, 'database_held', 'database held()'),
        (1, 'step_failed', 'step (.*)'),
        (1, 'observed', 'observed (.*)'),
        (1, 'source_hold', 'source hold ([0-9a-f]{64}) (\d+)'),
        (1, 'source_changed', 'source changed ([0-9a-f]{64})'),
        (2, 'source', 'source (.*)'),
        (1, 'many_sources', 'sources()'),
        (1, 'drafting_paused', 'drafting paused()'),
        (1, 'model_cost_unknown', 'model cost unknown()'),
        (1, 'queue_full', 'queue full()'),
        (1, 'slack', 'slack()'),
        (1, 'slack_socket', 'slack socket()'),
        (1, 'review_email', 'review email()'),
        (1, 'email_uncertain', 'review email (\d+) (.*)'),
        (1, 'channel_held', 'channel (.*)'),
        (1, 'channel_removed', 'left (.*)'),
        (1, 'channel_warning', 'warning (.*) (\S+)'),
        (1, 'audit_incomplete', 'audit (.*)'),
        (1, 'post', 'post (\d+)'),
        (1, 'downtime', 'downtime (.*)'),
        (1, 'set_aside', 'set aside (.*)'),
        (1, 'link_gone', 'link gone (.*)'),
        (1, 'card_refused', 'card (\d+)'),
        (1, 'channel_renamed', 'renamed (\S+) (.*)'),
        (1, 'posts_expired', 'expired (\d+) (.*)'),
        (1, 'posted_twice', 'double (\d+)'),
        (1, 'request_outcome', 'request (\d+) (.*)'),
        (1, 'digest_late', 'digest (\S+) late'),
        (2, 'digest_undelivered', 'digest (\S+) (.*)'),
        (3, 'other', '(.*)')
    ) AS known (precedence, code, pattern), regexp_match(a.cause, '^' || pattern || '$') AS part
    WHERE part IS NOT NULL ORDER BY precedence LIMIT 1);

ALTER TABLE alerts ALTER code SET NOT NULL, DROP cause;
-- One open alert for each problem, however many runs meet it.
CREATE UNIQUE INDEX alerts_one_per_problem ON alerts (code, subject, detail) WHERE cleared_at IS NULL;

CREATE FUNCTION clear_alert(code text, subject text DEFAULT '') RETURNS void LANGUAGE sql AS $$
    UPDATE alerts a SET cleared_at = now() WHERE (a.code, a.subject) = ($1, $2) AND cleared_at IS NULL
$$;

CREATE OR REPLACE FUNCTION drop_retracted(request bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE publish_log p SET state = 'dropped', error_code = 'retracted', error = 'retracted by ' || a.editor, action_id = a.id
    FROM post_requests q JOIN post_actions a ON a.id = q.action_id
    WHERE q.id = request AND p.id = q.post_id AND p.state IN ('scheduled', 'needs_person', 'failed');
    SELECT clear_alert('post', post_id::text) FROM post_requests WHERE id = request
$$;

CREATE OR REPLACE FUNCTION start_afresh_here() RETURNS void LANGUAGE sql AS $$
    UPDATE last_use
    SET server = server_identity(), folder = NULL, held_at = NULL, held_for = NULL,
        uses = greatest(uses, extract(epoch FROM now()) * 1000),  -- ahead of every machine's marker file
        server_start = pg_postmaster_start_time(), down_from = least(alive_at, now()), down_until = now(), alive_at = now();
    SELECT clear_alert('database_held')
$$;

CREATE OR REPLACE FUNCTION alert_source_change(item text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    story items;
    held_version text;
BEGIN
    SELECT * INTO story FROM items WHERE item_hash = item FOR NO KEY UPDATE;
    IF EXISTS (SELECT FROM held_for_source WHERE item_hash = item) THEN
        held_version := story.source_version;
        INSERT INTO alerts (code, subject, detail, message)
        SELECT 'source_hold', item, held_version, format(
            E'"%s" is held, since its source has changed %s\nSend, redraft or drop it on its card, at the desk, or with: newsposts changed %s',
            left(drafted.title, 200),
            CASE drafted.title WHEN latest.title THEN 'the summary.'
                               ELSE format('the headline to "%s".', left(latest.title, 200)) END,
            left(item, 8))
        FROM source_versions latest, source_versions drafted
        WHERE (latest.item_hash, latest.version, drafted.item_hash) = (item, story.source_version, item)
          AND drafted.version = (SELECT min(accepted_versions[1]) FROM held_for_source WHERE item_hash = item)
        ON CONFLICT DO NOTHING;
    END IF;
    UPDATE alerts SET cleared_at = now(), withdrawn = held_version IS NOT NULL
    WHERE (code, subject) = ('source_hold', item) AND detail IS DISTINCT FROM held_version AND cleared_at IS NULL;
END $$;
