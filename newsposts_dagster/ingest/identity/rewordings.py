"""Notices that a source has reworded a story, and keeps one version for each meaning that it has had."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from newsposts_dagster.core.database import Db, Run, scalar
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.entry_storage import fingerprint
from newsposts_dagster.ingest.identity.batch import Wording
from newsposts_dagster.ingest.identity.item_updates import has_own_summaries
from newsposts_dagster.ingest.sources.base import Source

# Of the known entries whose story is drafted or waits to be, what their source last said about that story.
_LAST_SAID = """
SELECT e.id, e.fingerprint, e.source, e.item_hash, last.title, last.summary
FROM string_to_table(%s, ' ') AS given,
     LATERAL (SELECT * FROM entries WHERE fingerprint = given::uuid AND NOT unresolved LIMIT 1) AS e,
     LATERAL (SELECT FROM items WHERE item_hash = e.item_hash AND (revision_id IS NOT NULL OR in_flight(status))
              LIMIT 1) AS watched,
     LATERAL (SELECT title, summary FROM entries WHERE item_hash = e.item_hash AND source = e.source
              ORDER BY id + 0 DESC LIMIT 1) AS last  -- by the item's index, not backwards through all entries
"""

_SEE_AGAIN = """
INSERT INTO entries (fingerprint, source, guid, link, canonical_url, title, summary, published_at, author, engagement,
                     baseline, shares_link, keyed_as, partition_key)
SELECT gen_random_uuid(), source, guid, link, canonical_url, title, %s, published_at, author, engagement,
       baseline, shares_link, keyed_as, %s
FROM entries WHERE id = %s
"""


def add_rewordings(db: Db, run: Run, shown: Sequence[tuple[Source, Sequence[Entry]]]) -> None:
    """Store a known entry once more if it has a new summary, or a title that its source had left and has taken back."""
    renamed = dict(db.execute("SELECT name, keyed_as FROM sources WHERE keyed_as IS NOT NULL").fetchall())
    entries = {
        UUID(bytes=fingerprint(renamed.get(source.label, source.label), e.guid, e.canonical_url, e.title)): (source, e)
        for source, listed in shown
        for e in listed
    }
    stories = defaultdict(list)
    for row in db.execute(_LAST_SAID, [" ".join(key.hex for key in entries)]) if entries else ():
        source, entry = entries[row.fingerprint]
        summary = (has_own_summaries(source) and entry.summary) or row.summary
        stories[row.source, row.item_hash].append((row.id, summary, (entry.title, summary) == (row.title, row.summary)))
    for listed in stories.values():
        if not any(unchanged for *_, unchanged in listed):  # a document may list one story twice
            entry_id, summary, _ = max(listed)
            db.execute(_SEE_AGAIN, [summary, run.partition, entry_id])


def record_version(db: Db, item_hash: str, was: Wording, wording: Wording) -> None:
    """Holds or releases the story's unsent posts. Each version keeps its first wording, so slips cannot add up."""
    db.execute("INSERT INTO source_versions VALUES (%s, 0, %s, %s) ON CONFLICT DO NOTHING", [item_hash, *was])
    versions = db.execute(
        """SELECT v.*, v.version = i.source_version AS current FROM source_versions v JOIN items i USING (item_hash)
           WHERE item_hash = %s ORDER BY (v.title, v.summary) = (%s, %s) DESC, current DESC, version""",
        [item_hash, *wording],
    ).fetchall()
    query = "SELECT source_text FROM revisions WHERE item_hash = %s ORDER BY id DESC LIMIT 1"
    page = scalar(db, query, [item_hash])
    same = next((v for v in versions if Wording(v.title, v.summary).means(wording, page)), None)
    if same is None:
        db.execute("INSERT INTO source_versions VALUES (%s, %s, %s, %s)", [item_hash, len(versions), *wording])
    if same is None or not same.current:
        db.execute("SELECT set_source_version(%s, %s)", [item_hash, same.version if same else len(versions)])
