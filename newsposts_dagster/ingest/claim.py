"""Claims each story once, however many entries, sources or workers meet it."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.rules.links import clean_link, hash_of

BATCH = 5000


def claim_entries(db: Db, settings: IngestSettings, run: Run) -> Counter[str]:
    """The items claimed, counted by status."""
    claimed = Counter[str]()
    while True:
        with db.transaction():
            entries = db.execute(_UNCLAIMED, {**run.params, "batch": BATCH}).fetchall()
            if not entries:
                return claimed
            claimed.update(_claim(db, entries, settings.max_age, run))


def _claim(db: Db, entries: Sequence[Any], max_age: timedelta, run: Run) -> list[str]:
    keyed = [{"id": e.id, "item_hash": hash_of(e.canonical_url), "link": clean_link(e.link)} for e in entries]
    params = {
        **run.params,
        "keyed": json.dumps(keyed),
        "max_age": max_age,
        "stale": f"already older than max_age ({spell(max_age)}) when first seen",
    }
    statuses = [row.status for row in db.execute(_CLAIM, params)]
    db.execute(_LINK_ENTRIES, params)
    return statuses


_UNCLAIMED = """
SELECT id, link, canonical_url FROM entries
WHERE item_hash IS NULL AND (%(live)s OR partition_key = %(partition)s)
ORDER BY id LIMIT %(batch)s FOR UPDATE SKIP LOCKED
"""

# Hashes are taken in sorted order, so two workers cannot deadlock. A baseline item goes on after all when another
# source brings it as news; the same source showing it again, under a new GUID or title, changes nothing.
_CLAIM = """
INSERT INTO items (item_hash, canonical_url, link, title, summary, source, published_at, first_seen_at, fresh_from,
                   partition_key, run_id, status, reason)
SELECT DISTINCT ON (k.item_hash)
       k.item_hash, e.canonical_url, k.link, e.title, e.summary, e.source, e.published_at, e.seen_at, age.since,
       e.partition_key, %(run_id)s,
       CASE WHEN e.baseline THEN 'baseline'
            WHEN age.since < now() - %(max_age)s THEN 'stale' ELSE 'new' END::item_status,
       CASE WHEN e.baseline THEN 'there before the source''s first poll'
            WHEN age.since < now() - %(max_age)s THEN %(stale)s ELSE 'waiting for a draft' END
FROM json_to_recordset(%(keyed)s::json) AS k (id bigint, item_hash text COLLATE "C", link text)
JOIN entries e USING (id), LATERAL (SELECT least(e.published_at, e.seen_at) AS since) AS age
WHERE NOT EXISTS (SELECT FROM entries known WHERE known.item_hash = k.item_hash AND known.source = e.source)
ORDER BY k.item_hash, e.baseline, e.id
ON CONFLICT (item_hash) DO UPDATE
SET status = excluded.status, reason = excluded.reason, source = excluded.source
WHERE items.status = 'baseline' AND excluded.status = 'new'
RETURNING status
"""

_LINK_ENTRIES = """
UPDATE entries SET item_hash = k.item_hash
FROM json_to_recordset(%(keyed)s::json) AS k (id bigint, item_hash text) WHERE entries.id = k.id
"""
