-- Every message to our own people: Slack cards, notes, alerts, review emails and the digest.
-- messaging/sender.py sends them, and states what each kind does after a lost reply.
CREATE TABLE messages (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind         text NOT NULL CHECK (kind IN (
        'card', 'card_part', 'note', 'alert', 'alert_cleared', 'review_email', 'digest_email', 'digest_slack')),
    subject      text NOT NULL,  -- what it is about; store/messages.py says what that is for each kind
    recipient    text NOT NULL,
    -- `sending` is committed before the request leaves, so a crash leaves the row in doubt.
    state        text NOT NULL DEFAULT 'unsent' CHECK (state IN ('unsent', 'sending', 'sent', 'refused', 'uncertain')),
    content      jsonb NOT NULL DEFAULT '{}',  -- what is needed to send it, find it or repeat it
    tries        int NOT NULL DEFAULT 0,
    doubts       int NOT NULL DEFAULT 0,       -- the tries that may have delivered it
    tried_at     timestamptz NOT NULL DEFAULT now(),
    sent_at      timestamptz,
    expires_at   timestamptz,                  -- when a note is out of date, or an email's idempotency key is forgotten
    repeat_scope text,                         -- the mail account that would recognise that key; SMTP has none
    remote_id    text,
    error        text,
    alert_id     bigint GENERATED ALWAYS AS (CASE WHEN kind IN ('alert', 'alert_cleared') THEN subject::bigint END) STORED
                 REFERENCES alerts ON DELETE CASCADE,
    -- This is what sends a message to a recipient once.
    UNIQUE (kind, subject, recipient)
);
CREATE INDEX ON messages (alert_id) WHERE alert_id IS NOT NULL;
CREATE INDEX messages_pending ON messages (kind) WHERE state IN ('unsent', 'sending', 'uncertain');

-- Slack messages move with their markers, so one whose reply was lost can still be found.
CREATE OR REPLACE FUNCTION pg_temp.marked(event text, marker uuid) RETURNS jsonb LANGUAGE sql STRICT AS $$
    SELECT jsonb_build_object('metadata', jsonb_build_object(
        'event_type', event, 'event_payload', jsonb_build_object('request_id', marker)))
$$;

INSERT INTO messages (kind, subject, recipient, state, content, tries, doubts, tried_at, remote_id, error)
SELECT 'card', revision_id, card_channel,
       CASE WHEN card_ts IS NOT NULL THEN 'sent' WHEN card = 'sending' THEN 'uncertain' ELSE 'unsent' END,
       CASE WHEN card_ts IS NULL THEN pg_temp.marked('review_requested', marker) ELSE '{}' END,
       1, (card = 'sending')::int, card_tried_at, card_ts, card_error
FROM reviews WHERE card_channel IS NOT NULL AND card_tried_at IS NOT NULL ORDER BY revision_id;

INSERT INTO messages (kind, subject, recipient, state, content, tries, doubts, tried_at, sent_at, expires_at)
SELECT kind, subject, recipient,
       CASE WHEN sent_at IS NOT NULL OR s.sent THEN 'sent' WHEN s.doubts > 0 THEN 'uncertain' ELSE 'unsent' END,
       content || coalesce(pg_temp.marked('newsposts_note', s.marker), '{}'),
       coalesce(s.doubts, 0), coalesce(s.doubts, 0), coalesce(s.tried_at, sent_at, now()), sent_at, expires_at
FROM (
    SELECT id, 'note ' || id, 'note', id::text, channel, NULL::timestamptz, expires_at,
           jsonb_build_object('text', text, 'blocks', blocks, 'thread_ts', thread_ts)
    FROM slack_notes
    UNION ALL SELECT id, 'alert ' || id, 'alert', id::text, '', sent_at, NULL, '{}' FROM alerts
    UNION ALL SELECT id, 'cleared ' || id, 'alert_cleared', id::text, '', clear_sent_at, NULL, '{}'
              FROM alerts WHERE cleared_at IS NOT NULL
    UNION ALL SELECT 0, name, 'card_part', part[2], part[1], NULL, NULL, '{}'
              FROM slack_sends, regexp_match(name, '^card (\S+) (.+)$') AS part WHERE part IS NOT NULL
) AS old (id, name, kind, subject, recipient, sent_at, expires_at, content)
LEFT JOIN slack_sends s USING (name) ORDER BY id, kind;

INSERT INTO messages (kind, subject, recipient, state, content, tries, tried_at, expires_at, repeat_scope, error)
SELECT 'review_email', revision_id, editor, state,
       CASE WHEN sealed IS NOT NULL OR state = 'sending' THEN jsonb_build_object('sealed', sealed) ELSE '{}' END,
       tries, tried_at, tried_at + interval '23 hours', repeat_scope, error
FROM review_emails ORDER BY revision_id, editor;

INSERT INTO messages (kind, subject, recipient, state, content, tries, tried_at, expires_at, repeat_scope, remote_id, error)
SELECT 'digest_' || route, to_char(day, 'YYYY-MM-DD'), recipient, state, message,
       1, tried_at, tried_at + interval '23 hours', repeat_scope, remote_id, error
FROM digest_deliveries ORDER BY day, route, recipient;

-- A notice about a message names it by id, so that no person's name is part of an alert's key.
UPDATE alerts a SET detail = m.id FROM messages m
WHERE a.code = 'email_uncertain' AND (m.kind, m.subject, m.recipient) = ('review_email', a.subject, a.detail);
UPDATE alerts a SET detail = split_part(a.detail, ' ', 1) || ' ' || m.id FROM messages m
WHERE a.code = 'digest_undelivered' AND m.kind IN ('digest_email', 'digest_slack')
  AND (m.subject, m.recipient) = (a.subject, substring(a.detail, ' (.*)'));

DROP TABLE slack_sends, slack_notes, review_emails, digest_deliveries;
ALTER TABLE alerts DROP sent_at, DROP clear_sent_at;

-- The two views that the docs name. The barrier keeps a reader's conditions from casting another kind's subject.
CREATE VIEW review_emails WITH (security_barrier) AS
SELECT subject::bigint AS revision_id, recipient AS editor, state, tries, tried_at, error,
       CASE WHEN state IN ('sending', 'uncertain') THEN repeat_scope END AS repeat_scope,
       CASE WHEN state IN ('sending', 'uncertain') THEN content ->> 'sealed' END AS sealed
FROM messages WHERE kind = 'review_email' AND tries > 0;

CREATE VIEW digest_deliveries WITH (security_barrier) AS
SELECT subject::date AS day, substring(kind, '_(.*)') AS route, recipient,
       replace(state, 'sending', 'uncertain') AS state, content AS message, repeat_scope, tried_at, remote_id, error
FROM messages WHERE kind IN ('digest_email', 'digest_slack') AND tries > 0;

-- Python and SQL both raise and clear alerts. Either way, the message for Slack is queued in the same statement.
CREATE FUNCTION queue_alert_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO messages (kind, subject, recipient) VALUES (TG_ARGV[0], NEW.id, '') ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER queue_raised AFTER INSERT ON alerts FOR EACH ROW EXECUTE FUNCTION queue_alert_message('alert');
CREATE TRIGGER queue_cleared AFTER UPDATE OF cleared_at ON alerts FOR EACH ROW
    WHEN (OLD.cleared_at IS NULL AND NEW.cleared_at IS NOT NULL AND NOT NEW.withdrawn)
    EXECUTE FUNCTION queue_alert_message('alert_cleared');

-- What waited when a backup was made has been sent since.
-- Its alerts count as sent, so that Slack is still told when they clear.
CREATE OR REPLACE FUNCTION messages_after_restore() RETURNS void LANGUAGE sql AS $$
    UPDATE slack_channels SET read_to = now();  -- commands typed in Slack since the backup have been carried out already
    DELETE FROM messages WHERE kind = 'note';
    UPDATE messages SET state = 'sent', sent_at = now() WHERE alert_id IS NOT NULL AND state <> 'sent';
$$;
