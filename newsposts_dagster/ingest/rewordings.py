"""Notices that a source has reworded an entry in a way that its fingerprint does not show."""

from collections import defaultdict
from collections.abc import Sequence

from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.ingest.identity.item_updates import has_own_summaries
from newsposts_dagster.ingest.new_entries import Document
from newsposts_dagster.store.entries import add_reworded

# Of the known entries whose story is drafted or waits to be, what their source last said about that story.
_LAST_SAID = """
SELECT uuid_send(e.fingerprint), e.id, e.item_hash, last.title, last.summary
FROM string_to_table(%s, ' ') AS given,
     LATERAL (SELECT * FROM entries WHERE fingerprint = given::uuid AND NOT unresolved LIMIT 1) AS e,
     LATERAL (SELECT FROM items WHERE item_hash = e.item_hash AND (revision_id IS NOT NULL OR in_flight(status))
              LIMIT 1) AS watched,
     LATERAL (SELECT title, summary FROM entries WHERE item_hash = e.item_hash AND source = e.source
              ORDER BY id + 0 DESC LIMIT 1) AS last  -- by the item's index, not backwards through all entries
"""


def add_rewordings(db: Db, run: Run, documents: Sequence[Document]) -> None:
    """Store a known entry once more if it has a new summary, or has gone back to a title that it had before."""
    if not (entries := {key: (d.source, entry) for d in documents for key, entry in d.fingerprints()}):
        return
    stories = defaultdict(list)
    rows = db.all(tuple[bytes, int, str, str, str], _LAST_SAID, [" ".join(map(bytes.hex, entries))])
    for key, entry_id, item_hash, last_title, last_summary in rows:
        source, entry = entries[key]
        summary = (has_own_summaries(source) and entry.summary) or last_summary
        unchanged = (entry.title, summary) == (last_title, last_summary)
        stories[source.label, item_hash].append((entry_id, summary, unchanged))
    for listed in stories.values():
        if not any(unchanged for *_, unchanged in listed):  # a document may list one story twice
            entry_id, summary, _ = max(listed)
            add_reworded(db, entry_id, summary, run.partition)
