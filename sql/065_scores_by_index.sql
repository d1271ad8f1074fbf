-- The same scores, with each look-up kept to an index probe. After a burst, before the tables are analysed, the planner
-- would join by reading every entry for every story.
CREATE OR REPLACE VIEW scores AS
SELECT i.item_hash, part.*, merit, merit * part.freshness * coalesce(l.factor, 1) AS score,
       coalesce(l.factor, 1)::float8 AS learned, l.why AS learned_why
FROM items i
LEFT JOIN relevance r USING (item_hash)
LEFT JOIN learned_scores l USING (item_hash),
LATERAL (
    SELECT max(coalesce(s.weight, 1)) AS weight,
           max((e.engagement::float8 + 1) / (s.usual_engagement::float8 + 1)) AS against_usual
    FROM entries e LEFT JOIN LATERAL (SELECT * FROM source_standing WHERE source = e.source OFFSET 0) AS s ON true
    WHERE e.item_hash = i.item_hash) AS seen,
LATERAL (
    SELECT greatest(count(DISTINCT e.source), 1) AS outlets
    FROM (SELECT i.item_hash UNION SELECT item_hash FROM items WHERE event = i.event) AS same,
         LATERAL (SELECT source FROM entries WHERE item_hash = same.item_hash OFFSET 0) AS e) AS carried,
LATERAL (
    SELECT coalesce(seen.weight, 1)::float8 AS weight,
           least(greatest(sqrt(coalesce(seen.against_usual, 1)), 0.5), 3) AS engagement,
           carried.outlets, 1 + ln(carried.outlets) AS coverage,
           CASE r.level WHEN 'high' THEN 2 WHEN 'none' THEN 0.1 ELSE 1 END::float8 AS relevance,
           0.5 ^ least(greatest(extract(epoch FROM now() - i.fresh_from)::float8 / (12 * 3600), 0), 20) AS freshness) AS part,
LATERAL (SELECT part.weight * part.engagement * part.coverage * part.relevance AS merit) AS timeless;
