"""Stories as the desk lists them: the queue, a search, and one story's edits and runs."""

import re
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.content.draft import PART_BREAK
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.items import ITEM_COLUMNS, Item

MOST_WAITING = 100
MOST_FOUND = 50
RECENT = 10_000  # stories that can be found by part of a word
MOST_RANKED = 2_000  # of the older stories that match

_OPEN = "r.closed_at IS NULL AND (r.deadline IS NULL OR r.deadline >= now())"


class QueuedStory(NamedTuple):
    item_hash: str
    title: str
    source: str
    fresh_from: datetime
    duplicate_of: str | None
    has_findings: bool
    not_checked: bool
    file_name: str | None  # of a clip
    total: int  # waiting, including those that are not listed


class TextChange(NamedTuple):
    origin: str  # an edit or a correction
    editor: str | None
    created_at: datetime
    channel: str
    before: str
    text: str


def queued_stories(db: Db) -> list[QueuedStory]:
    """Those that wait for a decision: best first, and possible duplicates last."""
    return db.all(
        QueuedStory,
        f"""SELECT w.item_hash, title, source, fresh_from, duplicate_of,
                   drafts @? '$.*.findings[*]' AS has_findings,
                   drafts @? '$.*.check ? (@ == "failed" || @ == "waiting")' AS not_checked,
                   (SELECT file_name FROM clips WHERE clips.item_hash = w.item_hash), total
            FROM (SELECT r.revision_id, i.item_hash, i.title, i.source, i.fresh_from, i.duplicate_of,
                         (SELECT score FROM scores s WHERE s.item_hash = i.item_hash), count(*) OVER () AS total
                  FROM reviews r JOIN items i ON i.item_hash = r.item_hash WHERE {_OPEN}
                  ORDER BY duplicate_of IS NOT NULL, score DESC, r.revision_id LIMIT %s) AS w
            JOIN revisions v ON v.id = w.revision_id, checked_content(v.id, v.content) AS drafts
            ORDER BY duplicate_of IS NOT NULL, score DESC, v.id""",
        [MOST_WAITING],
    )


def open_revision(db: Db, item_hash: str) -> int | None:
    return db.first(int, f"SELECT revision_id FROM reviews r WHERE item_hash = %s AND {_OPEN}", [item_hash])


def search(db: Db, asked: str, status: str) -> list[Item]:
    """Recent stories by part of a title or source, and older drafted ones by whole words of a title."""
    patterns = ["%" + re.sub(r"([\\%_])", r"\\\1", word) + "%" for word in asked.lower().split()[:12]]
    params = {"patterns": patterns, "asked": asked, "status": status}

    def newest(among: str, where: str = "true") -> list[Item]:
        query = f"""SELECT {ITEM_COLUMNS} FROM (SELECT {ITEM_COLUMNS} FROM items {among}) AS items
                    WHERE %(status)s IN ('', status::text) AND {where}
                    ORDER BY first_seen_at DESC, fresh_from DESC LIMIT {MOST_FOUND}"""
        return db.all(Item, query, params)

    has_parts = "lower(title || ' ' || source) LIKE ALL (%(patterns)s::text[])"
    found = newest(f"ORDER BY first_seen_at DESC LIMIT {RECENT}", has_parts)
    if asked and len(found) < MOST_FOUND:
        has_words = "to_tsvector('simple', title) @@ plainto_tsquery('simple', %(asked)s)"
        with db.transaction():
            db.execute("SET LOCAL enable_seqscan = off")  # under a LIMIT, the planner bets on a word being common
            found += newest(f"WHERE {has_words} AND revision_id IS NOT NULL LIMIT {MOST_RANKED}")
    return list({item.item_hash: item for item in found}.values())[:MOST_FOUND]


def text_changes(db: Db, item_hash: str) -> list[TextChange]:
    return db.all(
        TextChange,
        """SELECT origin, editor, created_at, channel, before, text FROM (
               SELECT r.id, r.origin, r.editor, r.created_at, d.key AS channel, text,
                      lag(text) OVER (PARTITION BY d.key ORDER BY r.id) AS before
               FROM revisions r, jsonb_each(r.content) d, array_to_string(
                   ARRAY['Content warning: ' || (d.value ->> 'warning'), d.value ->> 'text']
                       || ARRAY(SELECT jsonb_array_elements_text(d.value -> 'replies')), %s) AS text
               WHERE r.item_hash = %s) AS texts
           WHERE origin IN ('edit', 'correction') AND text <> before ORDER BY id, channel""",
        [PART_BREAK, item_hash],
    )


def same_story(db: Db, item_hash: str) -> list[Item]:
    """The story's first item and each that follows it up, oldest first."""
    query = f"SELECT {ITEM_COLUMNS} FROM items WHERE item_hash = ANY(same_story(%s)) ORDER BY first_seen_at"
    return db.all(Item, query, [item_hash])


def still_stored(db: Db, digests: list[str]) -> set[str]:
    """Those of these images that have not been pruned."""
    return set(db.all(str, "SELECT digest FROM images WHERE digest = ANY(%s::text[])", [digests]))


def runs_of(db: Db, item_hash: str) -> dict[str, str]:
    """What each Dagster run did for this story, by its id."""
    query = """SELECT run_id, string_agg(did, ', ' ORDER BY did) FROM (
                   SELECT run_id, 'claimed' AS did FROM items WHERE item_hash = %(item)s
                   UNION SELECT run_id, 'drafted' FROM revisions WHERE item_hash = %(item)s) AS runs
               WHERE run_id IS NOT NULL GROUP BY run_id ORDER BY 2"""
    return dict(db.all(tuple[str, str], query, {"item": item_hash}))
