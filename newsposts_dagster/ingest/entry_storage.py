"""Stores each entry once, however often its source shows it."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.rules.identity import respelled, words_of


@dataclass(frozen=True)
class Document:
    """What one poll of one source showed."""

    source: str
    keyed_as: str | None  # its first name, if it has been renamed
    entries: Sequence[Entry]
    picks: set[tuple[str, str]] | None  # at an address's first poll, the canonical URL and title of those that go on


_COLUMNS = {
    "fingerprint": "bytea",  # in binary, a uuid is its sixteen bytes
    "source": "text",
    "keyed_as": "text",
    "guid": "text",
    "link": "text",
    "canonical_url": "text",
    "title": "text",
    "summary": "text",
    "published_at": "timestamptz",
    "author": "text",
    "engagement": "float4",
    "unresolved": "bool",
    "baseline": "bool",
    "shares_link": "bool",
    "partition_key": "text",
}


def fingerprint(source: str, guid: str | None, canonical_url: str, title: str) -> bytes:
    parts = (source, canonical_url, title) if guid is None else (source, guid, canonical_url, title)
    return hashlib.sha256("\n".join(parts).encode()).digest()[:16]


def add_entries(db: Db, run: Run, documents: Sequence[Document]) -> Counter[str]:
    """How many entries of each source were new. A known one only has its engagement brought up to date.

    Call it in a transaction, under the poll's lock: nothing else may add these sources' entries meanwhile.
    """
    new: dict[bytes, tuple[Document, Entry, bool]] = {}
    for document in documents:
        shared, name = _shared_pages(document.entries), document.keyed_as or document.source
        for e in document.entries:
            shares_link = bool(shared) and e.link.partition("#")[0] in shared
            new.setdefault(fingerprint(name, e.guid, e.canonical_url, e.title), (document, e, shares_link))
    if not new:
        return Counter()
    known = {row.key: new.pop(row.key) for row in db.execute(_KNOWN, [_array(list(new))]).fetchall()}
    # An address that shows entries which this source has shown before is the same feed, moved or with a new token.
    met = {document.source for document, _, _ in known.values()}
    if figures := {UUID(bytes=key): e.engagement for key, (_, e, _) in known.items() if e.engagement is not None}:
        db.execute(_UPDATE_ENGAGEMENT, [list(figures), [float(figure) for figure in figures.values()]])
    with db.cursor().copy(f"COPY entries ({', '.join(_COLUMNS)}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(list(_COLUMNS.values()))
        for key, (d, e, shares_link) in new.items():
            baseline = d.picks is not None and d.source not in met and (e.canonical_url, e.title) not in d.picks
            words = d.source, d.keyed_as, e.guid, e.link, e.canonical_url, e.title, e.summary
            flags = e.unresolved, baseline, shares_link
            copy.write_row((key, *words, e.published_at, e.author, e.engagement, *flags, run.partition))
    if unresolved := [key for key, (_, e, *_) in new.items() if e.unresolved]:
        db.execute(_QUEUE_UNRESOLVED, [_array(unresolved)])
    return Counter(document.source for document, _, _ in new.values())


def _shared_pages(entries: Sequence[Entry]) -> set[str]:
    """Pages at which this document shows different stories. Claiming sees only its new entries, so it cannot tell."""
    first: dict[str, Entry] = {}
    pages = ((entry.link.partition("#")[0], entry) for entry in entries)
    return {
        page
        for page, entry in pages
        if (other := first.setdefault(page, entry)) is not entry and not _twins(other, entry)
    }


def _twins(one: Entry, other: Entry) -> bool:
    return words_of(one.title) == words_of(other.title) or (
        one.guid == other.guid and respelled(one.title, other.title)
    )


def _array(fingerprints: list[bytes]) -> str:
    return f"{{{','.join(map(bytes.hex, fingerprints))}}}"


_KNOWN = "SELECT uuid_send(fingerprint) AS key FROM entries WHERE fingerprint = ANY(%s::uuid[])"

# A row that is locked waits for the next poll, since waiting for a worker that is claiming it could deadlock.
_UPDATE_ENGAGEMENT = """
UPDATE entries SET engagement = changed.engagement
FROM (SELECT id, seen.engagement FROM unnest(%s::uuid[], %s::real[]) AS seen (fingerprint, engagement)
      JOIN entries e USING (fingerprint) WHERE e.engagement IS DISTINCT FROM seen.engagement
      FOR NO KEY UPDATE OF e SKIP LOCKED) AS changed
WHERE entries.id = changed.id
"""

_QUEUE_UNRESOLVED = "INSERT INTO unresolved_entries SELECT id FROM entries WHERE fingerprint = ANY(%s::uuid[])"
