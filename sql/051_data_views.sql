-- For the user's own assets and dashboards. docs/own-dagster.md lists the columns: add to them, but change none.

CREATE VIEW data_stories AS
SELECT item_hash, kind, title, link, source, status::text, reason, first_seen_at, published_at AS source_published_at,
       duplicate_of
FROM items;

CREATE VIEW data_decisions AS
SELECT id AS decision_id, item_hash, revision_id AS revision, verdict::text, editor, door, channels, decided_at
FROM decisions;

CREATE VIEW data_posts AS
SELECT p.id AS post_id, p.item_hash, p.decision_id, p.channel, p.state::text, p.final_text AS text, p.url,
       p.published_at, m.likes, m.reposts, m.replies, m.quotes, m.views, m.clicks, m.collected_at AS measured_at
FROM publish_log p
LEFT JOIN LATERAL (SELECT * FROM post_metrics WHERE post_id = p.id ORDER BY collected_at DESC LIMIT 1) AS m ON true;
