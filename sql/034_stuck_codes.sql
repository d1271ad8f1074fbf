-- What should have moved by now, however old it is. A story that waits for room or for review hours is not stuck.
-- Each code is that of a problem in reports/problems.py.
CREATE VIEW stuck_rows AS
SELECT item_hash, title, NULL AS channel, 'draft_failed' AS code, coalesce(failed_at, first_seen_at) AS since, reason
FROM items WHERE status = 'failed'
UNION ALL
SELECT i.item_hash, i.title, NULL, 'not_drafted', waiting.since, coalesce(pause.reason, i.reason)
FROM items i
LEFT JOIN drafting_pause pause ON pause.until > now()
LEFT JOIN LATERAL (SELECT max(requested_at) AS at FROM draft_requests q
                   WHERE q.item_hash = i.item_hash AND q.revision_id IS NULL) AS wish ON true,
LATERAL (SELECT coalesce(wish.at, i.first_seen_at) AS since) AS waiting
WHERE i.status = 'new' AND waiting.since < now() - interval '1 hour'
  AND (i.compared_at IS NULL OR wish.at IS NOT NULL OR pause.reason IS NOT NULL)
UNION ALL
SELECT i.item_hash, i.title, NULL, CASE WHEN v.asked_at IS NULL THEN 'not_asked' ELSE 'not_timed_out' END,
       coalesce(v.deadline, r.created_at), v.card_error
FROM reviews v JOIN revisions r ON r.id = v.revision_id JOIN items i ON i.item_hash = v.item_hash
WHERE v.closed_at IS NULL AND coalesce(v.deadline, r.created_at) < now() - interval '1 hour'
UNION ALL
SELECT i.item_hash, i.title, p.channel,
       CASE WHEN p.state = 'scheduled' THEN 'post_overdue' WHEN p.state IN ('sending', 'uncertain') THEN 'post_in_doubt'
            ELSE 'post_needs_person' END,
       waiting.since, (SELECT error FROM posts WHERE id = p.id)
FROM publish_log p JOIN items i USING (item_hash),
LATERAL (SELECT CASE p.state WHEN 'scheduled' THEN p.due_at ELSE p.changed_at END AS since) AS waiting
WHERE unfinished(p.state)
  AND (p.state IN ('needs_person', 'failed') OR waiting.since < now() - interval '15 minutes');

-- The same rows for people to read.
CREATE OR REPLACE VIEW health_stuck AS
SELECT item_hash, title, channel,
       CASE code WHEN 'post_needs_person' THEN 'needs a person' ELSE replace(code, '_', ' ') END AS problem,
       since, reason
FROM stuck_rows;
