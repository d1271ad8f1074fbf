"""The keys that identify items: hashes of their links and GUIDs. A key is claimed once, and never moves."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import psycopg

from newsposts_dagster.core.database import Db, lock_key, lock_transaction
from newsposts_dagster.core.errors import Outage

T = TypeVar("T")

BUSY_WAIT = 60

_LOCK = "item keys"


def with_keys_locked(db: Db, work: Callable[[], T]) -> T:
    """Run `work` in a transaction, while nobody else claims keys: an entry's item depends on earlier claims.

    `work` locks rows with NOWAIT. When one is busy the transaction is rolled back and retried, so it
    cannot deadlock.
    """
    deadline = time.monotonic() + BUSY_WAIT
    while True:
        try:
            with db.transaction():
                lock_transaction(db, _LOCK)
                return work()
        except psycopg.errors.LockNotAvailable:
            if time.monotonic() > deadline:
                raise Outage(f"another process has kept a story locked for over {BUSY_WAIT} s; try again") from None
            time.sleep(0.05)


def try_lock_keys(db: Db) -> bool:
    """For the rest of this transaction, unless somebody is claiming keys."""
    return db.one(bool, f"SELECT pg_try_advisory_xact_lock({lock_key()})", [_LOCK])


def holders(db: Db, keys: Iterable[str]) -> dict[str, str]:
    """The item that each claimed key leads to."""
    # The subqueries make each look-up one index probe, whatever the planner believes of the tables' sizes.
    query = """SELECT given, (SELECT coalesce(same_as, item_hash) FROM items WHERE item_hash = k.item_hash)
               FROM string_to_table(%s, ' ') AS given,
                    LATERAL (SELECT item_hash FROM item_keys WHERE key = given::uuid LIMIT 1) AS k"""
    return dict(db.all(tuple[str, str], query, [" ".join(sorted(keys))]))


def holder(db: Db, keys: list[str]) -> str | None:
    """The item of the first of these keys that is claimed."""
    found = holders(db, keys)
    return next((found[key] for key in keys if key in found), None)


def claim_keys(db: Db, keys: Mapping[str, str]) -> None:
    """Give free keys their items, in sorted order. One that is taken fails the transaction."""
    if not keys:
        return
    with db.cursor().copy("COPY item_keys (key, item_hash) FROM STDIN") as copy:
        copy.write("".join([f"{key}\t{keys[key]}\n" for key in sorted(keys)]))
