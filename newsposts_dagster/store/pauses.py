"""Which channels are paused, and who paused them. A channel's own pause covers every channel of its account."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from newsposts_dagster.core.database import Db
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.holds import retry_held_now

NOT_PAUSED = "paused = false, paused_by = NULL, paused_at = NULL"


@dataclass(frozen=True)
class Pause:
    by: str | None  # None for the command line without `--as`
    at: datetime | None
    of_all: bool  # resuming every channel lifts it

    @property
    def words(self) -> str:
        return f"paused by {self.by}" if self.by else "paused"


def is_paused(db: Db, name: str) -> bool:
    return db.one(
        bool, "SELECT paused OR EXISTS (SELECT FROM channels WHERE name = %s AND paused) FROM install", [name]
    )


def pause_of_all(db: Db) -> Pause | None:
    return db.first(Pause, "SELECT paused_by AS by, paused_at AS at, true AS of_all FROM install WHERE paused")


def _own_pauses(db: Db) -> dict[str, Pause]:
    """Those that were set for the channel itself come first, the oldest first."""
    query = "SELECT name, paused_by, paused_at, paused_with_all FROM channels WHERE paused ORDER BY 4, 3"
    rows = db.all(tuple[str, str | None, datetime | None, bool], query)
    return {name: Pause(by, at, of_all) for name, by, at, of_all in rows}


def pauses(db: Db, names: Collection[str]) -> dict[str, Pause]:
    """Those of these channels that are paused. A channel's own pause takes precedence over that of all."""
    own, of_all = _own_pauses(db), pause_of_all(db)
    return {name: pause for name in names if (pause := own.get(name, of_all))}


def pause_all(db: Db, by: str | None) -> None:
    with _one_at_a_time(db):
        db.execute("UPDATE install SET paused = true, paused_by = %s, paused_at = now() WHERE NOT paused", [by])


def pause_account(db: Db, name: str, by: str | None) -> None:
    with _one_at_a_time(db):
        _add(db, on_same_account(db, name), Pause(by, db.one(datetime, "SELECT now()"), of_all=False))


def resume_all(db: Db, configured: Collection[str], by: str | None) -> None:
    """End the pause of every channel. Where there is none, lift the pauses that this editor set."""
    with _one_at_a_time(db):
        if not any(pause.of_all for pause in pauses(db, configured).values()) and not pause_of_all(db):
            _lift(db, "paused_by IS NOT DISTINCT FROM %s", by)
        db.execute(f"UPDATE install SET {NOT_PAUSED}")
        _lift(db, "paused_with_all")


def resume_account(db: Db, configured: Collection[str], name: str) -> None:
    with _one_at_a_time(db):
        if of_all := pause_of_all(db):  # the others stay paused, now each by its own flag
            db.execute(f"UPDATE install SET {NOT_PAUSED}")
            _add(db, {*configured, *db.all(str, "SELECT name FROM channels")}, of_all)
        _lift(db, "name = ANY(%s::text[])", on_same_account(db, name))


def copy_pause(db: Db, origins: Collection[str], names: Collection[str]) -> None:
    """If any of `origins` has a pause of its own, these channels get it too."""
    if pause := next((pause for name, pause in _own_pauses(db).items() if name in origins), None):
        _add(db, names, pause)


def every_pause(db: Db) -> dict[str | None, Pause]:
    """By channel, and under None that of all."""
    return {name: pause for name, pause in [(None, pause_of_all(db)), *_own_pauses(db).items()] if pause}


def add_pauses(db: Db, wanted: Mapping[str | None, Pause]) -> None:
    for name, pause in wanted.items():
        if name is None:
            pause_all(db, pause.by)
        else:
            _add(db, [name], pause)


@contextmanager
def _one_at_a_time(db: Db) -> Iterator[None]:
    with db.transaction():
        db.execute("SELECT FROM install FOR UPDATE")
        yield


def _add(db: Db, names: Collection[str], pause: Pause) -> None:
    """A channel that has a pause of its own keeps it."""
    db.execute(
        """INSERT INTO channels AS c (name, paused, paused_by, paused_at, paused_with_all)
           SELECT unnest(%s::text[]), true, %s, %s, %s
           ON CONFLICT (name) DO UPDATE
           SET paused = true, paused_by = excluded.paused_by, paused_at = excluded.paused_at,
               paused_with_all = excluded.paused_with_all
           WHERE NOT c.paused OR c.paused_with_all""",
        [sorted(names), pause.by, pause.at, pause.of_all],
    )


def _lift(db: Db, where: str, *params: object) -> None:
    db.execute(f"UPDATE channels SET {NOT_PAUSED}, paused_with_all = false WHERE {where}", params)
    retry_held_now(db)
