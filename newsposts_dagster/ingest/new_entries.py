"""Stores each entry once, however often its source shows it, and once more when its source rewords it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.filters import filter_reason
from newsposts_dagster.ingest.identity.baseline import BaselineClaims
from newsposts_dagster.ingest.identity.batch import ClaimEntry
from newsposts_dagster.ingest.identity.claim import store_new_items
from newsposts_dagster.ingest.identity.item_updates import has_own_summaries
from newsposts_dagster.ingest.sources.base import Source
from newsposts_dagster.rules.identity import respelled, words_of
from newsposts_dagster.store.entries import add_polled, add_reworded, next_ids, update_engagement
from newsposts_dagster.store.entry_texts import add_texts


@dataclass(frozen=True)
class Document:
    """What one poll of one source showed."""

    source: Source
    keyed_as: str | None  # its first name, if it has been renamed
    entries: Sequence[Entry]
    picks: set[tuple[str, str]] | None  # at an address's first poll, the entries that are not baseline

    def fingerprints(self) -> Iterator[tuple[bytes, Entry]]:
        name = self.keyed_as or self.source.label
        return ((fingerprint(name, e.guid, e.canonical_url, e.title), e) for e in self.entries)


def first_poll_picks(
    source: Source, entries: Sequence[Entry], most: int, max_age: timedelta, at: datetime
) -> set[tuple[str, str]]:
    """The canonical URL and title of the newest fresh entries. Undated ones count as seen now, in their order.

    Filtered entries are added without counting, so that they are stored with their filter's reason, not as baseline.
    """

    def age(entry: Entry) -> timedelta:
        return at - min(entry.published_at or at, at)

    filtered, fresh = set(), []
    for entry in sorted(entries, key=age):
        if filter_reason(source.include, source.exclude, entry.title, entry.summary, entry.author, entry.categories):
            filtered.add((entry.canonical_url, entry.title))
        elif age(entry) <= max_age:
            fresh.append((entry.canonical_url, entry.title))
    return filtered.union(list(dict.fromkeys(fresh))[:most])


def fingerprint(source: str, guid: str | None, canonical_url: str, title: str) -> bytes:
    parts = (source, canonical_url, title) if guid is None else (source, guid, canonical_url, title)
    return hashlib.sha256("\n".join(parts).encode()).digest()[:16]


class Added(NamedTuple):
    entries: Counter[str]  # the new ones, by source
    claimed: int = 0


def add_entries(db: Db, run: Run, documents: Sequence[Document], claims: BaselineClaims) -> Added:
    """A known entry only has its engagement brought up to date.

    Call it in a transaction, under the poll's lock: nothing else may add these sources' entries meanwhile.
    """
    new: dict[bytes, tuple[str, Document, Entry, bool]] = {}
    for document in documents:
        shared, name = _shared_pages(document.entries), document.source.label
        for key, e in document.fingerprints():
            new.setdefault(key, (name, document, e, bool(shared) and e.link.partition("#")[0] in shared))
    if not new:
        return Added(Counter())
    known = {key: new.pop(key) for key in db.all(bytes, _KNOWN, [_array(list(new))])}
    # An address that shows entries which this source has shown before is the same feed, moved or with a new token.
    met = {name for name, *_ in known.values()}
    if figures := {key: e.engagement for key, (_, _, e, _) in known.items() if e.engagement is not None}:
        update_engagement(db, figures)

    at, rows = db.one(datetime, "SELECT now()"), list[ClaimEntry]()
    for entry_id, (name, d, e, shares_link) in zip(next_ids(db, len(new)), new.values(), strict=True):
        baseline = d.picks is not None and name not in met and (e.canonical_url, e.title) not in d.picks
        words = name, e.guid, e.link, e.canonical_url, e.title, e.summary
        flags = baseline, e.unresolved, shares_link
        row = ClaimEntry(entry_id, *words, e.published_at, at, *flags, keyed_as=d.keyed_as)
        row.author, row.categories = e.author, list(e.categories) or None
        rows.append(row)
    claimed = claims.decide(rows, at)
    stored = [(key, e, row) for (key, (_, _, e, _)), row in zip(new.items(), rows, strict=True)]
    add_polled(db, (_columns(key, e, row, run) for key, e, row in stored))
    store_new_items(db, claimed, run)
    add_texts(db, [(key, e.text) for key, e, row in stored if not row.baseline])
    if unresolved := [row.id for row in rows if row.unresolved]:
        db.execute("INSERT INTO unresolved_entries SELECT unnest(%s::bigint[])", [unresolved])
    return Added(Counter(row.source for row in rows), len(claimed.new_items))


def _columns(key: bytes, e: Entry, row: ClaimEntry, run: Run) -> tuple[object, ...]:
    """In the order of NEW_ENTRY_COLUMNS."""
    words = row.source, row.keyed_as, e.guid, e.link, e.canonical_url, e.title, e.summary
    details = e.published_at, e.author, row.categories, e.engagement, e.unresolved
    return row.id, key, *words, *details, row.baseline, row.shares_link, run.partition, row.passed, row.item_hash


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
        stories[source.label, item_hash].append((entry_id, summary, entry, unchanged))
    for listed in stories.values():
        if not any(unchanged for *_, unchanged in listed):  # a document may list one story twice
            entry_id, summary, entry, _ = max(listed, key=lambda each: each[0])
            key = add_reworded(db, entry_id, summary, run.partition)
            add_texts(db, [(key, entry.text)] if summary == entry.summary else [])


def _shared_pages(entries: Sequence[Entry]) -> set[str]:
    """Pages at which this document shows different stories. Claiming sees only its new entries, so it cannot tell."""
    first: dict[str, Entry] = {}
    pages = ((entry.link.partition("#")[0], entry) for entry in entries)
    return {
        page
        for page, entry in pages
        if (other := first.setdefault(page, entry)) is not entry and not _same_story(other, entry)
    }


def _same_story(one: Entry, other: Entry) -> bool:
    return words_of(one.title) == words_of(other.title) or (
        one.guid == other.guid and respelled(one.title, other.title)
    )


def _array(fingerprints: list[bytes]) -> str:
    return f"{{{','.join(map(bytes.hex, fingerprints))}}}"


_KNOWN = "SELECT uuid_send(fingerprint) FROM entries WHERE fingerprint = ANY(%s::uuid[])"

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
