-- retraction_stands() is written out here because it is volatile. A view that calls it, even through this one, is
-- worked out for every row before a limit applies, so a page of `posts` would read the whole ledger.
CREATE OR REPLACE VIEW replies AS
SELECT p.id AS post_id, p.item_hash, p.channel, approved.part::int, own.id, coalesce(own.final_text, approved.text) AS text,
       coalesce(own.state, (
           SELECT CASE WHEN last.state = 'expired' THEN 'expired'
                       WHEN last.state IN ('dropped', 'retracted') OR EXISTS (
                           SELECT FROM post_requests q
                           WHERE q.post_id = last.id AND q.kind = 'retract' AND q.state <> 'withdrawn') THEN 'dropped'
                       ELSE 'scheduled' END::post_state
           FROM post_parts last WHERE (last.item_hash, last.channel) = (p.item_hash, p.channel)
           ORDER BY last.part DESC LIMIT 1)) AS state,
       own.platform_post_id, own.url, own.published_at, own.error, coalesce(own.doubted, false) AS doubted
FROM publish_log p JOIN revisions r ON r.id = p.revision_id
CROSS JOIN jsonb_array_elements_text(r.content -> p.channel -> 'replies') WITH ORDINALITY AS approved (text, part)
LEFT JOIN post_replies own ON (own.item_hash, own.channel, own.part) = (p.item_hash, p.channel, approved.part);
