-- What a story's score needs to know about its sources. Triage keeps it current.
CREATE TABLE source_standing (
    source           text PRIMARY KEY,
    weight           real NOT NULL CHECK (weight > 0 AND weight <= 1000),
    usual_engagement real CHECK (usual_engagement >= 0 AND usual_engagement < 'infinity')  -- the median of its latest entries
);

CREATE INDEX entries_with_engagement ON entries (source, id) WHERE engagement IS NOT NULL;
CREATE INDEX items_by_event ON items (event) WHERE event IS NOT NULL;

-- The model's judgement of a story against the relevance brief.
CREATE TABLE relevance (
    item_hash text COLLATE "C" PRIMARY KEY REFERENCES items,
    level     text NOT NULL CHECK (level IN ('high', 'some', 'none')),
    why       text NOT NULL
);

-- The one score: a product of bounded parts, so it is always finite and above zero. Select from it by item.
CREATE VIEW scores AS
SELECT i.item_hash, part.*, merit, merit * part.freshness AS score
FROM items i
LEFT JOIN relevance r USING (item_hash),
LATERAL (
    SELECT max(coalesce(s.weight, 1)) AS weight,
           max((e.engagement::float8 + 1) / (s.usual_engagement::float8 + 1)) AS against_usual
    FROM entries e LEFT JOIN source_standing s USING (source) WHERE e.item_hash = i.item_hash) AS seen,
LATERAL (
    SELECT greatest(count(DISTINCT e.source), 1) AS outlets
    FROM (SELECT i.item_hash UNION SELECT item_hash FROM items WHERE event = i.event) AS same
    JOIN entries e USING (item_hash)) AS carried,
LATERAL (
    SELECT coalesce(seen.weight, 1)::float8 AS weight,
           least(greatest(sqrt(coalesce(seen.against_usual, 1)), 0.5), 3) AS engagement,
           carried.outlets, 1 + ln(carried.outlets) AS coverage,
           CASE r.level WHEN 'high' THEN 2 WHEN 'none' THEN 0.1 ELSE 1 END::float8 AS relevance,
           0.5 ^ least(greatest(extract(epoch FROM now() - i.fresh_from)::float8 / (12 * 3600), 0), 20) AS freshness) AS part,
LATERAL (SELECT part.weight * part.engagement * part.coverage * part.relevance AS merit) AS timeless;
