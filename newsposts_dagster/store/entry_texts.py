"""Entries' text as their sources gave it. A poll only stores it, and it is parsed if the story is drafted."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from newsposts_dagster.core.text import UNPRINTABLE

if TYPE_CHECKING:  # the parser's process has no use for psycopg, which would double its start
    from newsposts_dagster.core.database import Db

MOST_MARKUP = 12_000  # characters of each text


class EntryText(NamedTuple):
    description: str = ""
    content: str = ""
    feed_title: str = ""


class StoredText(NamedTuple):
    text: EntryText | None  # None where only the one-line summary was kept
    author: str | None
    other_summaries: list[str]  # of the other stories that its source showed at about that time


def _storable(text: str) -> str:
    """An ellipsis marks a cut, so that no sentence seems to end there."""
    kept = text if len(text) <= MOST_MARKUP else f"{text[:MOST_MARKUP]}…"
    return UNPRINTABLE.sub("", kept) if "\0" in kept else kept.encode(errors="ignore").decode()


def add_texts(db: "Db", texts: Iterable[tuple[bytes, EntryText]]) -> None:
    """By the fingerprints of entries that have just been added."""
    query = "COPY entry_texts (fingerprint, description, content, feed_title) FROM STDIN (FORMAT BINARY)"
    with db.cursor().copy(query) as copy:
        copy.set_types(["bytea", "text", "text", "text"])
        for fingerprint, (description, content, feed_title) in texts:
            kept = description, "" if content == description else content, feed_title
            copy.write_row((fingerprint, *map(_storable, kept)))


def text_of(db: "Db", item_hash: str, title: str, summary: str) -> StoredText | None:
    """Of the polled entry that gave the item these words. None if a person gave them."""
    row = db.first(tuple[str | None, str | None, str | None, str | None, list[str]], _TEXT, [item_hash, summary, title])
    if row is None:
        return None
    description, content, feed_title, author, others = row
    text = None if description is None else EntryText(description, content or "", feed_title or "")
    return StoredText(text, author, others)


# Entries have no index by source, so the others are sought within a fixed range of ids.
_TEXT = """
SELECT description, content, feed_title, e.author, ARRAY(
    SELECT summary FROM (
        SELECT DISTINCT ON (item_hash) id, summary FROM entries
        WHERE id BETWEEN e.id - 2000 AND e.id + 200 AND source = e.source AND item_hash <> e.item_hash) AS others
    ORDER BY abs(id - e.id) LIMIT 30)
FROM (SELECT e.id, e.source, e.item_hash, e.author, e.by_hand, t.description, t.content, t.feed_title
      FROM entries e LEFT JOIN entry_texts t USING (fingerprint) WHERE item_hash = %s AND summary = %s
      ORDER BY t.description IS NULL, NOT e.by_hand, title <> %s, id DESC LIMIT 1) AS e
WHERE NOT e.by_hand"""
