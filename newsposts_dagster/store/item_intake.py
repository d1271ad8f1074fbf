"""Adds items, and changes them as their sources do. `items` has the state machine."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from psycopg.types.json import Jsonb

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.entries import IMPORTED_LABEL, SUBMITTED_LABEL, add_submitted, as_lines
from newsposts_dagster.store.item_reasons import ItemStatus, Reason
from newsposts_dagster.store.items import Item, ItemKind, close_reviews


class SourceFields(Protocol):
    """The columns of an item that its sources decide."""

    item_hash: str
    link: str
    title: str
    summary: str
    source: str
    published_at: datetime | None
    fresh_from: datetime
    status: ItemStatus
    reason_code: str | None
    reason: str | None
    source_update: dict[str, str] | None


def add_claimed(db: Db, new: Sequence[tuple[int, str, str, str, str | None, str | None]], run_id: str) -> None:
    """Each is its first entry's id, and the item's hash, link, status, reason code and reason."""
    if not new:
        return
    rows, columns = as_lines(new)
    db.execute(
        f"""INSERT INTO items (item_hash, link, status, reason_code, reason, run_id, canonical_url, title, summary,
                               source, published_at, first_seen_at, fresh_from, partition_key, unresolved)
            SELECT new.item_hash, new.link, new.status::item_status, new.code, new.reason, %s, canonical_url, title,
                   summary, source, published_at, seen_at, least(published_at, seen_at), partition_key, unresolved
            FROM {rows} AS new (id, item_hash, link, status, code, reason)
            JOIN entries e ON e.id = new.id::bigint AND e.id BETWEEN %s AND %s""",
        [run_id, *columns, min(new)[0], max(new)[0]],
        prepare=False,
    )


def update_from_sources(db: Db, items: Iterable[SourceFields]) -> None:
    """A draft that is being written from the old words or link loses its lease, and is written again."""
    db.cursor().executemany(
        """UPDATE items
           SET link = %(link)s, title = %(title)s, summary = %(summary)s, source = %(source)s,
               published_at = %(published_at)s, fresh_from = %(fresh_from)s, status = %(status)s::text::item_status,
               reason_code = %(reason_code)s, reason = %(reason)s, source_update = %(source_update)s,
               leased_by = CASE WHEN (link, title, summary, status::text)
                                     = (%(link)s, %(title)s, %(summary)s, %(status)s) THEN leased_by END
           WHERE item_hash = %(item_hash)s""",
        [
            {name: getattr(item, name) for name in SourceFields.__annotations__}
            | {"source_update": item.source_update and Jsonb(item.source_update)}
            for item in items
        ],
    )


def take_link(db: Db, item_hash: str, lease: str, link: str) -> None:
    """The publisher's own address, for an item whose link only stood for it. Its hash and its keys stay."""
    db.execute("UPDATE items SET link = %s WHERE item_hash = %s AND leased_by = %s", [link, item_hash, lease])


def remove_secrets(db: Db, item: Item, clean: Callable[[str], str]) -> None:
    """Store its links and text without the secrets of its source's address."""
    update = item.source_update and Jsonb({part: clean(text) for part, text in item.source_update.items()})
    db.execute(
        """UPDATE items SET link = %s, canonical_url = %s, title = %s, summary = %s, source_update = %s
           WHERE item_hash = %s""",
        [*map(clean, (item.link, item.canonical_url, item.title, item.summary)), update, item.item_hash],
    )


def add_by_hand(
    db: Db, kind: ItemKind, item_hash: str, canonical_url: str, link: str, title: str, summary: str
) -> None:
    """Only a story is news, so triage skips the other kinds. An article that is submitted again takes the new text."""
    db.execute(
        """INSERT INTO items (kind, item_hash, canonical_url, link, title, summary, source, run_id, partition_key,
                              first_seen_at, fresh_from, status, compared_at)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, now(), now(), 'new', CASE WHEN %s THEN now() END)
           ON CONFLICT (item_hash)
           DO UPDATE SET title = excluded.title, summary = excluded.summary, fresh_from = now()""",
        [kind, item_hash, canonical_url, link, title, summary, *_origin(SUBMITTED_LABEL), kind != "story"],
    )


def add_article(db: Db, item_hash: str, address: str, title: str, summary: str) -> None:
    """One that a person wrote. It has no link, so it claims no key. Its first revision follows."""
    add_by_hand(db, "article", item_hash, address, "", title, summary)
    add_submitted(db, item_hash, address, "", title, summary)


def add_imported(db: Db, links: Mapping[str, tuple[str, str]], reason: Reason) -> None:
    """By item hash, the canonical URL and link of stories that only another tool has met."""
    db.execute(
        """INSERT INTO items (item_hash, canonical_url, link, title, summary, source, run_id, partition_key,
                              first_seen_at, fresh_from, status, reason_code, reason, imported_at)
           SELECT key, value ->> 0, value ->> 1, value ->> 1, '', %s, %s, %s, now(), now(), 'filtered', %s, %s, now()
           FROM json_each(%s::json)""",
        [*_origin(IMPORTED_LABEL), *reason, json.dumps(links)],
    )


def mark_imported(db: Db, hashes: list[str], reason: Reason) -> None:
    """Another tool has posted these, so they are never offered again. The caller has dropped their scheduled posts."""
    close_reviews(db, hashes, "imported")
    db.execute(
        """UPDATE items SET status = 'filtered', reason_code = %s, reason = %s, imported_at = now(), leased_by = NULL,
                            folded_into = NULL
           WHERE item_hash = ANY(%s::text[])""",
        [*reason, hashes],
    )


def _origin(label: str) -> tuple[str, str, str]:
    """The source, run id and partition of an item that no poll brought."""
    return label, label, partition_of(now())
