-- The health figures. Each view reads a recent period through an index, so its cost does not grow with history.
-- The period is the last 14 days of the session's time zone, today included; `SET newsposts.days = 30` changes it.
-- A figure that is not known is null, never zero.

CREATE FUNCTION health_since() RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT (current_date + 1 - coalesce(nullif(current_setting('newsposts.days', true), '')::int, 14))::timestamptz
$$;

CREATE FUNCTION rate(part numeric, whole numeric) RETURNS numeric LANGUAGE sql IMMUTABLE AS $$
    SELECT round(part / nullif(whole, 0), 4)
$$;

CREATE INDEX items_seen ON items (first_seen_at) INCLUDE (status, source);
CREATE INDEX items_flagged ON items (item_hash) WHERE duplicate_of IS NOT NULL;
CREATE INDEX revisions_corrections ON revisions (id) WHERE origin = 'correction';
CREATE INDEX ON decisions (decided_at);
CREATE INDEX ON publish_log (wanted_at);
CREATE INDEX ON publish_log (published_at) WHERE published_at IS NOT NULL;

CREATE VIEW health_items AS
SELECT status, coalesce(items, 0) AS items, rate(coalesce(items, 0), sum(items) OVER ()) AS share
FROM unnest(enum_range(NULL::item_status)) AS status
LEFT JOIN (SELECT status, count(*) AS items FROM items WHERE first_seen_at >= health_since() GROUP BY status) AS seen
    USING (status);

-- What should have moved by now, however old it is. A story that waits for room or for review hours is not stuck.
CREATE VIEW health_stuck AS
SELECT item_hash, title, NULL AS channel, 'draft failed' AS problem, coalesce(failed_at, first_seen_at) AS since, reason
FROM items WHERE status = 'failed'
UNION ALL
SELECT i.item_hash, i.title, NULL, 'not drafted', waiting.since, coalesce(pause.reason, i.reason)
FROM items i
LEFT JOIN drafting_pause pause ON pause.until > now()
LEFT JOIN LATERAL (SELECT max(requested_at) AS at FROM draft_requests q
                   WHERE q.item_hash = i.item_hash AND q.revision_id IS NULL) AS wish ON true,
LATERAL (SELECT coalesce(wish.at, i.first_seen_at) AS since) AS waiting
WHERE i.status = 'new' AND waiting.since < now() - interval '1 hour'
  AND (i.compared_at IS NULL OR wish.at IS NOT NULL OR pause.reason IS NOT NULL)
UNION ALL
SELECT i.item_hash, i.title, NULL, CASE WHEN v.asked_at IS NULL THEN 'not asked' ELSE 'not timed out' END,
       coalesce(v.deadline, r.created_at), v.card_error
FROM reviews v JOIN revisions r ON r.id = v.revision_id JOIN items i ON i.item_hash = v.item_hash
WHERE v.closed_at IS NULL AND coalesce(v.deadline, r.created_at) < now() - interval '1 hour'
UNION ALL
SELECT i.item_hash, i.title, p.channel,
       CASE WHEN p.state = 'scheduled' THEN 'post overdue' WHEN p.state IN ('sending', 'uncertain') THEN 'post in doubt'
            ELSE 'needs a person' END,
       waiting.since, (SELECT error FROM posts WHERE id = p.id)
FROM publish_log p JOIN items i USING (item_hash),
LATERAL (SELECT CASE p.state WHEN 'scheduled' THEN p.due_at ELSE p.changed_at END AS since) AS waiting
WHERE unfinished(p.state)
  AND (p.state IN ('needs_person', 'failed') OR waiting.since < now() - interval '15 minutes');

-- Polls are those of the last 24 hours. A story counts for the source that it is credited to.
CREATE VIEW health_sources AS
SELECT s.name AS source, s.outcome, s.error, s.polled_at, s.last_new_at,
       coalesce(polled.polls, 0) AS polls, coalesce(polled.failed, 0) AS failed_polls,
       coalesce(seen.items, 0) AS items, coalesce(seen.approved, 0) AS approved, coalesce(seen.rejected, 0) AS rejected,
       rate(seen.approved, seen.approved + seen.rejected) AS approval_rate
FROM sources s
LEFT JOIN (SELECT source, count(*) AS polls,
                  count(*) FILTER (WHERE outcome IN ('throttled', 'unauthorised', 'failed')) AS failed
           FROM source_polls WHERE polled_at > now() - interval '24 hours' GROUP BY source) AS polled
    ON polled.source = s.name
LEFT JOIN (SELECT source, count(*) AS items, count(*) FILTER (WHERE status IN ('approved', 'published')) AS approved,
                  count(*) FILTER (WHERE status = 'rejected') AS rejected
           FROM items WHERE first_seen_at >= health_since() GROUP BY source) AS seen ON seen.source = s.name;

-- What became of each channel's draft. A channel that an approval leaves out counts as rejected, and one that a lapse
-- leaves out as timed out.
-- OFFSET 0, here and below, makes Postgres look up the period's rows instead of reading a whole table to join it.
CREATE VIEW health_reviews AS
WITH ended AS (
    SELECT revision_id, channels, editor IS NULL AS silent, verdict = 'lapse' AS lapsed, false AS redrafted
    FROM decisions WHERE decided_at >= health_since()
    UNION ALL
    SELECT revision_id, '{}', false, false, true FROM reviews v
    WHERE closed_as = 'replaced' AND closed_at >= health_since()
      AND EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = v.item_hash AND q.requested_at = v.closed_at OFFSET 0)
), tallied AS (
    SELECT d.channel, coalesce(d.prompt_version, 'none') AS prompt, d.model,
           CASE WHEN e.lapsed AND d.channel = ANY (e.channels) THEN 'lapsed'
                WHEN e.silent THEN 'timed_out' WHEN e.redrafted THEN 'redrafted'
                WHEN d.channel <> ALL (e.channels) THEN 'rejected'
                WHEN d.edited THEN 'edited' ELSE 'unchanged' END AS outcome,
           count(*) AS n
    FROM ended e,
    LATERAL (SELECT key AS channel, prompt_version, value ->> 'drafter' AS model, (value -> 'edited')::boolean AS edited
             FROM revisions, jsonb_each(content) WHERE id = e.revision_id AND origin <> 'correction' OFFSET 0) AS d
    GROUP BY 1, 2, 3, 4
), counted AS (
    SELECT g.per, g.name, sum(n)::bigint AS drafts,
           sum(n * (outcome = 'unchanged')::int)::bigint AS unchanged,
           sum(n * (outcome = 'edited')::int)::bigint AS edited,
           sum(n * (outcome = 'redrafted')::int)::bigint AS redrafted,
           sum(n * (outcome = 'rejected')::int)::bigint AS rejected,
           sum(n * (outcome = 'timed_out')::int)::bigint AS timed_out,
           sum(n * (outcome = 'lapsed')::int)::bigint AS lapsed
    FROM tallied,
    LATERAL (VALUES ('all', 'all'), ('channel', channel), ('prompt', prompt), ('model', model)) AS g (per, name)
    GROUP BY g.per, g.name
)
SELECT *, rate(unchanged + edited, drafts) AS approval_rate, rate(edited, drafts) AS edit_rate,
       rate(redrafted, drafts) AS redraft_rate, rate(rejected, drafts) AS rejection_rate,
       rate(timed_out, drafts) AS timeout_rate, rate(lapsed, drafts) AS lapse_rate
FROM counted;

-- An editor's last word on a story agrees with a call of "repeat" by rejecting it, and with any other by approving it.
CREATE VIEW health_duplicates AS
SELECT caller, called, count(*) AS decided, count(*) FILTER (WHERE agreed) AS agreed,
       rate(count(*) FILTER (WHERE agreed), count(*)) AS agreement_rate
FROM (SELECT DISTINCT ON (item_hash, caller) caller, called, repeat = (verdict = 'rejected') AS agreed
      FROM (SELECT d.id, d.item_hash, d.revision_id, d.verdict, c.* FROM decisions d,
            LATERAL (SELECT 'flag' AS caller, 'duplicate' AS called, true AS repeat FROM items
                     WHERE item_hash = d.item_hash AND duplicate_of IS NOT NULL
                     UNION ALL
                     SELECT 'judge', verdict, verdict = 'rehash' FROM event_verdicts
                     WHERE item_hash = d.item_hash AND verdict IS NOT NULL OFFSET 0) AS c
            WHERE d.decided_at >= health_since() AND d.editor IS NOT NULL OFFSET 0) AS answered
      WHERE NOT is_correction(revision_id) ORDER BY item_hash, caller, id DESC) AS last_words
GROUP BY caller, called;

-- From asking to deciding, by the wall clock. An edit does not restart it; a redraft or a reopening does.
CREATE VIEW health_decisions AS
SELECT g.per, g.name, count(*) AS decisions,
       round(percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds))::int AS median_seconds,
       round(percentile_cont(0.9) WITHIN GROUP (ORDER BY seconds))::int AS p90_seconds
FROM (SELECT d.editor, d.door, date_part('epoch', d.decided_at - CASE WHEN r.origin <> 'edit' THEN r.asked_at ELSE (
                 SELECT min(asked_at) FROM reviews WHERE item_hash = d.item_hash AND revision_id BETWEEN (
                     SELECT max(id) FROM revisions WHERE item_hash = d.item_hash AND id < d.revision_id AND origin <> 'edit')
                 AND d.revision_id) END) AS seconds
      FROM decisions d,
      LATERAL (SELECT origin, asked_at FROM reviews JOIN revisions ON id = revision_id  -- a correction has no review
               WHERE revision_id = d.revision_id OFFSET 0) AS r
      WHERE d.decided_at >= health_since() AND d.editor IS NOT NULL OFFSET 0) AS took,
LATERAL (VALUES ('all', 'all'), ('editor', editor), ('door', door)) AS g (per, name)
GROUP BY g.per, g.name;

-- The posts wanted in the period. Those on their way, or withdrawn before any send, count neither way.
CREATE VIEW health_publishing AS
SELECT *, rate(published, published + failed + expired) AS success_rate FROM (
    SELECT channel, count(published_at) AS published,
           count(*) FILTER (WHERE published_at IS NULL
                              AND (state IN ('failed', 'needs_person') OR state = 'dropped' AND attempt > 0)) AS failed,
           count(*) FILTER (WHERE published_at IS NULL AND state = 'expired') AS expired,
           count(*) FILTER (WHERE published_at IS NULL AND state IN ('scheduled', 'sending', 'uncertain')) AS waiting,
           count(*) FILTER (WHERE attempt > 1) AS retried, sum(greatest(attempt - 1, 0)) AS retries,
           count(*) FILTER (WHERE doubted) AS doubted
    FROM publish_log WHERE wanted_at >= health_since() GROUP BY channel) AS counted;

-- One row a day, and one with no day for the whole period. One call of unknown cost makes the sum unknown.
CREATE VIEW health_days AS
SELECT *, round(cost_usd / nullif(posts, 0), 6) AS usd_per_post FROM (
    SELECT day, coalesce(sum(approved), 0)::bigint AS approved, coalesce(sum(rejected), 0)::bigint AS rejected,
           coalesce(sum(timed_out), 0)::bigint AS timed_out, coalesce(sum(lapsed), 0)::bigint AS lapsed,
           coalesce(sum(posts), 0)::bigint AS posts,
           coalesce(sum(calls), 0)::bigint AS calls, coalesce(sum(unpriced), 0)::bigint AS unpriced_calls,
           coalesce(sum(known), 0) AS known_usd,
           CASE WHEN coalesce(sum(unpriced), 0) = 0 THEN coalesce(sum(known), 0) END AS cost_usd
    FROM (SELECT health_since()::date + n AS day FROM generate_series(0, current_date - health_since()::date) AS n) AS days
    LEFT JOIN (SELECT decided_at::date AS day, count(*) FILTER (WHERE editor IS NOT NULL AND verdict = 'approved') AS approved,
                      count(*) FILTER (WHERE verdict = 'rejected') AS rejected,
                      count(*) FILTER (WHERE verdict = 'timed_out') AS timed_out,
                      count(*) FILTER (WHERE verdict = 'lapse') AS lapsed
               FROM decisions WHERE decided_at >= health_since()
                 AND NOT EXISTS (SELECT FROM revisions WHERE id = revision_id AND origin = 'correction')
               GROUP BY 1) AS decided USING (day)
    LEFT JOIN (SELECT published_at::date AS day, count(*) AS posts FROM publish_log
               WHERE published_at >= health_since() GROUP BY 1) AS posted USING (day)
    LEFT JOIN (SELECT called_at::date AS day, count(*) AS calls, count(*) - count(cost_usd) AS unpriced, sum(cost_usd) AS known
               FROM model_calls WHERE called_at >= health_since() GROUP BY 1) AS spent USING (day)
    GROUP BY ROLLUP (day)) AS summed;

CREATE VIEW health_spend AS
SELECT model, purpose, count(*) AS calls, count(*) - count(cost_usd) AS unpriced_calls,
       sum(prompt_tokens) AS prompt_tokens, sum(completion_tokens) AS completion_tokens,
       coalesce(sum(cost_usd), 0) AS known_usd, CASE WHEN count(cost_usd) = count(*) THEN sum(cost_usd) END AS cost_usd
FROM model_calls WHERE called_at >= health_since() GROUP BY model, purpose;

-- The period's posts, each with its latest reading. Interactions are likes, reposts, replies and quotes.
CREATE VIEW health_posts AS
SELECT p.item_hash, p.channel, p.url, p.published_at, m.likes, m.reposts, m.replies, m.quotes, m.views, m.clicks,
       CASE WHEN num_nonnulls(likes, reposts, replies, quotes) > 0
            THEN coalesce(likes, 0) + coalesce(reposts, 0) + coalesce(replies, 0) + coalesce(quotes, 0) END AS interactions
FROM publish_log p
LEFT JOIN LATERAL (SELECT * FROM post_metrics WHERE post_id = p.id ORDER BY collected_at DESC LIMIT 1) AS m ON true
WHERE p.published_at >= health_since();

CREATE VIEW health_engagement AS
SELECT channel, count(*) AS posts, count(interactions) AS measured, sum(likes)::bigint AS likes,
       sum(reposts)::bigint AS reposts, sum(replies)::bigint AS replies, sum(quotes)::bigint AS quotes,
       sum(views)::bigint AS views, sum(clicks)::bigint AS clicks, round(avg(interactions), 1) AS interactions_per_post
FROM health_posts GROUP BY channel;

CREATE VIEW health_best_posts AS
SELECT item_hash, title, channel, interactions, url
FROM (SELECT * FROM health_posts WHERE interactions > 0 ORDER BY interactions DESC, published_at DESC LIMIT 5) AS best
JOIN items USING (item_hash);
