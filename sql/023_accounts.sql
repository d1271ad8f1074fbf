-- State follows the account, not the channel's name.

-- Pauses

ALTER TABLE install ADD paused_by text, ADD paused_at timestamptz;
ALTER TABLE channels
    ADD paused_by       text,
    ADD paused_at       timestamptz,
    ADD paused_with_all boolean NOT NULL DEFAULT false;  -- what is left of a pause of every channel, and ends with it

-- Secrets in a destination or an account

-- What is stored in place of a value that may hold a secret. `channels/concealing.py` gives the same.
CREATE FUNCTION concealed(value text) RETURNS text IMMUTABLE STRICT
    RETURN CASE WHEN value ~ '^hidden:[0-9a-f]{16}$' THEN value
                ELSE 'hidden:' || left(encode(sha256(convert_to(value, 'UTF8')), 'hex'), 16) END;

-- Wherever an account or a destination is kept or quoted, but in revisions. The caller lets publish_attempts be changed.
CREATE FUNCTION conceal(secret text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- A short one may also be an ordinary word, so it counts only where a message names the account.
    wording text := CASE WHEN length(secret) >= 12 THEN '%s' ELSE '(account %s)' END;
    clear text := format(wording, secret);
    hidden text := format(wording, concealed(secret));
BEGIN
    UPDATE channels SET destination = concealed(secret) WHERE destination = secret;
    UPDATE channels SET account = concealed(secret) WHERE account = secret;
    UPDATE credentials SET destination = concealed(secret) WHERE destination = secret;
    UPDATE channels SET held = replace(held, clear, hidden) WHERE strpos(held, clear) > 0;
    UPDATE alerts SET message = replace(message, clear, hidden) WHERE strpos(message, clear) > 0;
    UPDATE publish_log SET error = replace(error, clear, hidden) WHERE strpos(error, clear) > 0;
    UPDATE publish_attempts SET detail = replace(detail, clear, hidden) WHERE strpos(detail, clear) > 0;
    UPDATE post_requests SET error = replace(error, clear, hidden) WHERE strpos(error, clear) > 0;
    UPDATE post_reads SET result = replace(result, clear, hidden) WHERE strpos(result, clear) > 0;
    UPDATE items SET reason = replace(reason, clear, hidden)
    WHERE item_hash IN (SELECT item_hash FROM publish_log) AND strpos(reason, clear) > 0;
END $$;

-- A third-party channel may have given its webhook's address as its account.
DO $$
DECLARE
    pinned channels;
BEGIN
    ALTER TABLE publish_attempts DISABLE TRIGGER append_only;
    FOR pinned IN SELECT * FROM channels WHERE account IS NOT NULL AND length(account) >= 12
        AND destination !~ '^(bluesky|facebook|instagram|linkedin|mastodon|outbox|site|wordpress|x|youtube)( |$)' LOOP
        PERFORM conceal(pinned.account);
    END LOOP;
    ALTER TABLE publish_attempts ENABLE TRIGGER append_only;
END $$;

-- Equal for the channels of one account, and null before first contact.
ALTER TABLE channels ADD account_key text GENERATED ALWAYS AS (concealed(destination) || concealed(account)) STORED;

CREATE FUNCTION on_same_account(channel text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT channel
                 UNION SELECT other.name FROM channels own JOIN channels other USING (account_key) WHERE own.name = channel
                 ORDER BY 1)
$$;

-- Pacing

-- What an account's stored times were worked out from, so that a queue in which nothing has changed is not read again.
CREATE TABLE plans (
    channel    text PRIMARY KEY,  -- the account's first
    terms      text NOT NULL,     -- the settings
    posts      text NOT NULL,     -- a hash of the waiting and recent posts
    planned_at timestamptz NOT NULL
);

-- Channels that join the config, leave it or change their name

ALTER TABLE channels
    ADD configured_for text,         -- the destination that its settings last named
    ADD added_at       timestamptz,  -- when it was first seen in the config
    ADD left_at        timestamptz,  -- since when it has been missing
    ADD renamed_to     text;

-- A channel may have drafts before anything else has recorded it.
CREATE FUNCTION note_drafted_channels() RETURNS void LANGUAGE sql AS $$
    INSERT INTO channels AS c (name, configured_for)
    SELECT DISTINCT ON (d.key) d.key, d.value ->> 'destination' FROM revisions r, jsonb_each(r.content) d
    WHERE r.id IN (SELECT revision_id FROM reviews WHERE closed_at IS NULL
                   UNION SELECT revision_id FROM publish_log WHERE unfinished(state))
    ORDER BY d.key, r.id DESC
    ON CONFLICT (name) DO UPDATE SET configured_for = excluded.configured_for WHERE c.configured_for IS NULL
$$;
SELECT note_drafted_channels();
INSERT INTO channels (name, configured_for) SELECT channel, destination FROM credentials
ON CONFLICT (name) DO UPDATE SET configured_for = excluded.configured_for;
UPDATE channels SET added_at = 'epoch', configured_for = coalesce(destination, configured_for);

-- A rename changes the name under which a revision files a draft, and never the draft or the digest that sealed it.
-- These rows say what each revision called its channels when it was sealed.
CREATE TABLE channel_renames (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    old_name   text NOT NULL,
    new_name   text NOT NULL,
    revisions  bigint[] NOT NULL,
    renamed_at timestamptz NOT NULL DEFAULT now()
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON channel_renames EXECUTE FUNCTION refuse_change();

CREATE FUNCTION with_key_renamed(object jsonb, old_key text, new_key text) RETURNS jsonb IMMUTABLE
    RETURN CASE WHEN object ? old_key THEN object - old_key || jsonb_build_object(new_key, object -> old_key)
                ELSE object END;

-- The ledger

-- A post whose channel has left the config waits for a person, and goes back to this state if the channel returns first.
ALTER TABLE publish_log ADD left_as post_state
    CHECK (left_as IS NULL OR left_as IN ('scheduled', 'uncertain') AND state = 'needs_person');
CREATE INDEX publish_log_left ON publish_log (channel) WHERE left_as IS NOT NULL;

CREATE OR REPLACE FUNCTION guard_move() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    moved boolean := NEW.state <> OLD.state;
    renewed boolean := OLD.state IN ('expired', 'dropped') AND NEW.state = 'scheduled';
    corrected boolean := NEW.decision_id <> OLD.decision_id AND is_correction(NEW.revision_id);
    returned boolean := moved AND NEW.state IS NOT DISTINCT FROM OLD.left_as;
    live boolean := OLD.platform_post_id IS NOT NULL;
    by_editor boolean := NEW.action_id > coalesce(OLD.action_id, 0)
        AND EXISTS (SELECT FROM post_actions WHERE id = NEW.action_id AND post_id = NEW.id);
BEGIN
    NEW.doubted := OLD.doubted OR NEW.doubted OR NEW.state = 'uncertain';
    IF (NEW.id, NEW.item_hash, NEW.channel) <> (OLD.id, OLD.item_hash, OLD.channel)
        OR OLD.keyed AND (NEW.key <> OLD.key OR NOT NEW.keyed) THEN
        PERFORM ledger_refuses('a post keeps its item, channel and key');
    ELSIF NEW.left_as IS DISTINCT FROM OLD.left_as AND (NEW.left_as <> OLD.state OR NOT moved) THEN
        PERFORM ledger_refuses('a post returns only to the state in which its channel left it');
    ELSIF moved AND NOT returned AND NOT NEW.state = ANY (CASE OLD.state
        WHEN 'scheduled' THEN '{sending,expired,dropped,needs_person}'
        WHEN 'sending' THEN '{published,uncertain,scheduled,failed}'
        WHEN 'uncertain' THEN '{published,sending,needs_person}'
        WHEN 'needs_person' THEN '{published,scheduled,dropped}'
        WHEN 'failed' THEN '{published,scheduled,dropped}'
        WHEN 'expired' THEN '{scheduled,published}'
        WHEN 'dropped' THEN '{scheduled,published}'
        WHEN 'published' THEN '{retracted,needs_person}'
        ELSE '{}' END::post_state[]) THEN
        PERFORM ledger_refuses(format('a post cannot go from %s to %s', OLD.state, NEW.state));
    ELSIF NEW.attempt <> OLD.attempt + (moved AND NEW.state = 'sending')::int THEN
        PERFORM ledger_refuses('each send, and nothing else, takes the next attempt number');
    ELSIF corrected AND (moved OR OLD.state IN ('sending', 'retracted') OR NOT EXISTS (
        SELECT FROM post_requests WHERE post_id = NEW.id AND decision_id = NEW.decision_id)) THEN
        PERFORM ledger_refuses('a correction changes only the text, on request, and never during a send');
    ELSIF (renewed OR corrected) <> (NEW.decision_id <> OLD.decision_id) OR NEW.decision_id < OLD.decision_id THEN
        PERFORM ledger_refuses('an expired or dropped post, and no other, is scheduled again under a new decision');
    ELSIF OLD.state = 'sending' AND NEW.state IN ('scheduled', 'failed') AND NOT EXISTS (
        SELECT FROM publish_attempts WHERE post_id = NEW.id AND attempt = NEW.attempt AND event = 'not_written') THEN
        PERFORM ledger_refuses('a send is undone only on proof that nothing was written');
    ELSIF moved AND NOT returned AND by_editor IS NOT TRUE AND (
        (OLD.state IN ('needs_person', 'failed') AND NEW.state <> 'published') OR (OLD.doubted AND NEW.state = 'dropped')) THEN
        PERFORM ledger_refuses(format('only an editor moves this post from %s to %s', OLD.state, NEW.state));
    ELSIF moved AND NEW.state = 'sending' AND retraction_stands(NEW.id) THEN
        PERFORM ledger_refuses('a post that an editor has retracted is not sent');
    ELSIF live AND (NEW.platform_post_id IS NULL OR NEW.state = 'scheduled')
        AND NOT (NEW.platform_post_id IS NULL AND is_gone(OLD.id, OLD.platform_post_id)) THEN
        PERFORM ledger_refuses('a post that was published is sent again only after it was found gone');
    ELSIF OLD.doubted AND (
        (NEW.final_text <> OLD.final_text AND NOT (corrected AND live)) OR NOT NEW.handle @> OLD.handle) THEN
        PERFORM ledger_refuses(format('the post on "%s" may be live already, so its text cannot change', NEW.channel));
    END IF;
    IF OLD.left_as IS NOT NULL AND (moved OR NEW.doubted AND (NOT OLD.doubted OR NEW.sent_at > OLD.sent_at)) THEN
        NEW.left_as := NULL;  -- settled, or in new doubt after a restore
    END IF;
    IF moved OR corrected THEN
        NEW.changed_at := clock_timestamp();
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE VIEW posts AS
SELECT p.id, p.item_hash, p.channel, p.state, p.final_text,
       CASE WHEN (r.content -> p.channel -> 'edited')::boolean THEN 'edited' ELSE d.verdict::text END AS decision,
       d.editor AS approver, p.due_at, p.published_at, p.platform_post_id, p.url,
       CASE WHEN p.state <> 'scheduled' THEN nullif(concat_ws('; ', p.error, (
                SELECT concat(q.name, CASE q.state WHEN 'failed' THEN ' failed' ELSE ' waiting' END,
                              ': ' || CASE q.state WHEN 'failed' THEN q.error ELSE coalesce(c.held, q.error) END)
                FROM latest_requests q WHERE q.post_id = p.id AND q.state IN ('waiting', 'failed')
                ORDER BY q.id DESC LIMIT 1)), '')
            WHEN (SELECT database_held()) THEN 'held: this database may be a copy; see newsposts status'
            WHEN c.paused THEN concat('paused', ' by ' || c.paused_by, '; run newsposts resume ', c.name)
            WHEN (SELECT paused FROM install)
                THEN concat('paused', (SELECT ' by ' || paused_by FROM install), '; run newsposts resume')
            ELSE coalesce(c.held, p.error) END AS error,
       p.revision_id, p.changed_at
FROM publish_log p
JOIN decisions d ON d.id = p.decision_id
JOIN revisions r ON r.id = p.revision_id
LEFT JOIN channels c ON c.name = p.channel;
