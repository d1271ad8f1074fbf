"""Entries, the record of what each source said about each story. Every write to the table is here."""

import json
from collections.abc import Iterable, Mapping, Sequence
from uuid import UUID

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db

# Shown where a source's name would be, so no source may be given one of them. No code tests a row for them.
SUBMITTED_LABEL = "submitted by hand"
IMPORTED_LABEL = "imported"

NEW_ENTRY_COLUMNS = {
    "id": "int8",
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
    "categories": "text[]",
    "engagement": "float4",
    "unresolved": "bool",
    "baseline": "bool",
    "shares_link": "bool",
    "partition_key": "text",
    "passed": "bool",
    "item_hash": "text",
}
RENAMED = "json_each_text(%(names)s::json) AS renamed (old, new)"

_COPIED = "source, keyed_as, guid, title, published_at, author, categories, engagement, baseline"


def as_lines(rows: Sequence[Sequence[object]]) -> tuple[str, list[str]]:
    """A set-returning SQL call and its parameters, for many rows in which no value holds a line break.

    Each column travels as the lines of one string, which costs a fraction of what arrays or JSON do.
    """
    columns = ["\n".join(map(str, column)) for column in zip(*rows, strict=True)]
    return "unnest({})".format(", ".join([r"string_to_array(%s, E'\n')"] * len(columns))), columns


def next_ids(db: Db, number: int) -> list[int]:
    """For as many new entries, in order."""
    query = """SELECT array_agg(nextval(ids) ORDER BY n)
               FROM (SELECT pg_get_serial_sequence('entries', 'id')::regclass OFFSET 0) AS sequence (ids),
                    generate_series(1, %s) AS n"""
    return db.first(list[int], query, [number]) or []


def add_polled(db: Db, rows: Iterable[Sequence[object]]) -> None:
    """Each row has the values of NEW_ENTRY_COLUMNS, and a fingerprint that is not stored yet."""
    with db.cursor().copy(f"COPY entries ({', '.join(NEW_ENTRY_COLUMNS)}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(list(NEW_ENTRY_COLUMNS.values()))
        for row in rows:
            copy.write_row(row)


def add_submitted(
    db: Db, item_hash: str, canonical_url: str, typed: str, title: str, summary: str, *, trusted: bool = False
) -> None:
    """The entry for what a person added. It keeps the link as typed, since only that host can be `trusted`."""
    shares_link = not typed or "#" in typed
    db.execute(
        """INSERT INTO entries (fingerprint, by_hand, baseline, source, partition_key, item_hash, canonical_url, link,
                                title, summary, shares_link, trusted)
           VALUES (gen_random_uuid(), true, false, %s, %s, %s, %s, %s, %s, %s, %s, %s)""",
        [SUBMITTED_LABEL, partition_of(now()), item_hash, canonical_url, typed, title, summary, shares_link, trusted],
    )


def was_submitted(db: Db, item_hash: str) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM entries WHERE item_hash = %s AND by_hand)", [item_hash])


def add_reworded(db: Db, entry_id: int, summary: str, partition: str) -> bytes:
    """An unclaimed copy of a known entry, with this summary. Returns its fingerprint."""
    return db.one(
        bytes,
        f"""INSERT INTO entries (fingerprint, summary, partition_key, link, canonical_url, shares_link, {_COPIED})
            SELECT gen_random_uuid(), %s, %s, link, canonical_url, shares_link, {_COPIED} FROM entries WHERE id = %s
            RETURNING uuid_send(fingerprint)""",
        [summary, partition, entry_id],
    )


def resolve_link(db: Db, entry_id: int, link: str, canonical_url: str, fingerprint: bytes, partition: str) -> None:
    """Give an entry the publisher's link in place of a wrapper. One that is already claimed stays, and gets a copy."""
    # An unclaimed entry keeps the wrapper's fingerprint, which is what the source will show again.
    query = "UPDATE entries SET link = %s, canonical_url = %s, unresolved = false WHERE id = %s AND item_hash IS NULL"
    if not db.execute(query, [link, canonical_url, entry_id]).rowcount:
        db.execute(
            f"""INSERT INTO entries (fingerprint, link, canonical_url, partition_key, summary, seen_at, {_COPIED})
                SELECT %s, %s, %s, %s, summary, seen_at, {_COPIED} FROM entries WHERE id = %s ON CONFLICT DO NOTHING""",
            [UUID(bytes=fingerprint), link, canonical_url, partition, entry_id],
        )


def assign_to_items(db: Db, claimed: Sequence[tuple[int, str | None, bool, bool, bool]]) -> None:
    """Each is an entry's id, item hash, `baseline`, `passed` and `shares_link`. They are in order of id."""
    rows, columns = as_lines(claimed)
    db.execute(
        f"""UPDATE entries e SET item_hash = claimed.item_hash, baseline = claimed.baseline::boolean,
                                 passed = claimed.passed::boolean, shares_link = claimed.shares_link::boolean
            FROM {rows} AS claimed (id, item_hash, baseline, passed, shares_link)
            WHERE e.id = claimed.id::bigint AND e.id BETWEEN %s AND %s""",
        [*columns, claimed[0][0], claimed[-1][0]],
        prepare=False,
    )


def update_engagement(db: Db, by_fingerprint: Mapping[bytes, float]) -> None:
    """A locked row waits for the next poll, since waiting for a worker that is claiming it could deadlock."""
    db.execute(
        """UPDATE entries SET engagement = changed.engagement
           FROM (SELECT id, seen.engagement FROM unnest(%s::uuid[], %s::real[]) AS seen (fingerprint, engagement)
                 JOIN entries e USING (fingerprint) WHERE e.engagement IS DISTINCT FROM seen.engagement
                 FOR NO KEY UPDATE OF e SKIP LOCKED) AS changed
           WHERE entries.id = changed.id""",
        [[UUID(bytes=key) for key in by_fingerprint], list(map(float, by_fingerprint.values()))],
    )


def remove_secrets(
    db: Db, entry_id: int, link: str, canonical: str, guid: str | None, title: str, summary: str
) -> None:
    """Store its links and text without the secrets of its source's address."""
    query = "UPDATE entries SET link = %s, canonical_url = %s, guid = %s, title = %s, summary = %s WHERE id = %s"
    db.execute(query, [link, canonical, guid, title, summary, entry_id])


def rename_sources(db: Db, names: Mapping[str, str]) -> None:
    """Old name to new, in entries and items. One statement for each table, so that two sources can swap names."""
    params = {"names": json.dumps(names)}
    db.execute(
        f"UPDATE entries SET source = new, keyed_as = coalesce(keyed_as, old) FROM {RENAMED} WHERE source = old", params
    )
    db.execute(f"UPDATE items SET source = new FROM {RENAMED} WHERE source = old", params)
