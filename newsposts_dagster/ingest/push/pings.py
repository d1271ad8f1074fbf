"""A ping makes a source due, at a bounded rate. The poll that takes it leaves one follow-up."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.ingest.source_state import SourceState
from newsposts_dagster.ingest.sources.base import PUSHED, Cursor, Source

FOLLOW_UP = timedelta(seconds=30)  # a feed can lag its push

# Each poll that pings ask for books some time, and waits while more than BURST is booked ahead.
BURST = timedelta(minutes=1)
BOOKS = timedelta(seconds=15)
BOOKS_AFTER_NEWS = timedelta(seconds=3)  # the last ping was worth its poll


def ping(db: Db, address: str) -> None:
    """`address` is a source's `address_digest`. While an earlier ping waits for its poll, nothing is written."""
    db.execute(_PING, {"address": address, "burst": BURST, "books": BOOKS, "after_news": BOOKS_AFTER_NEWS})


def take_pings(db: Db, sources: Sequence[Source], known: Mapping[str, SourceState]) -> dict[str, Cursor]:
    """The cursors to poll these sources with, by name. Call it before fetching: a later ping then gets its own poll."""
    cursors = {name: row.cursor for name, row in known.items()}
    if pending := pending_pings(db):
        addresses = [source.address_digest for source in sources if source.address_digest in pending]
        taken = set(db.all(str, _TAKE, {"addresses": addresses, "at": now(), "follow_up": FOLLOW_UP}))
        cursors |= {s.label: cursors.get(s.label, {}) | {PUSHED: True} for s in sources if s.address_digest in taken}
    return cursors


def pending_pings(db: Db) -> dict[str, datetime]:
    """By address, when the poll for a ping, or its follow-up, is due."""
    return dict(db.all(tuple[str, datetime], "SELECT address, due_at FROM source_pings WHERE due_at IS NOT NULL"))


def last_pings(db: Db) -> dict[str, datetime]:
    """By address."""
    return dict(db.all(tuple[str, datetime], "SELECT address, pinged_at FROM source_pings"))


_PING = """
WITH booked AS (
    SELECT greatest(old.booked_until, now())
           + CASE WHEN EXISTS (SELECT FROM sources WHERE address = old.address AND last_new_at >= old.taken_at)
                  THEN %(after_news)s ELSE %(books)s END AS until
    FROM (SELECT) AS one LEFT JOIN source_pings old ON old.address = %(address)s
    WHERE old.waiting IS NOT TRUE
), written AS (
    INSERT INTO source_pings AS old (address, pinged_at, waiting, due_at, booked_until)
    SELECT %(address)s, now(), true, until - %(burst)s, until FROM booked
    ON CONFLICT (address) DO UPDATE
    SET pinged_at = now(), waiting = true, due_at = excluded.due_at, booked_until = excluded.booked_until
    WHERE NOT old.waiting
    RETURNING address
)
SELECT pg_notify('newsposts_wake', current_schema() || ' poll') FROM written
"""

_TAKE = """
UPDATE source_pings
SET waiting = false, due_at = CASE WHEN waiting THEN now() + %(follow_up)s END,
    taken_at = CASE WHEN waiting THEN now() ELSE taken_at END
WHERE address = ANY(%(addresses)s::text[]) AND (waiting OR due_at <= %(at)s)
RETURNING address
"""
