"""For loops that look after every newsroom, and must cost little more for twenty than for one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count

import psycopg

from newsposts_dagster.core.database import Db, Store, in_newsroom
from newsposts_dagster.core.newsrooms import MAIN, NEWSROOM
from newsposts_dagster.runtime.home import Home

_idle: dict[int, tuple[str, Db]] = {}  # by slot, with its database's URL


def served(home: Home) -> dict[str, Home]:
    """The newsroom that `--newsroom` chose, or else all."""
    chosen = os.environ.get(NEWSROOM)
    return {name: each for name, each in home.newsrooms.items() if chosen in (None, name)}


class Rota:
    def __init__(self) -> None:
        self._last: dict[str, int] = {}
        self._turns = count(1)

    def waiting(self, names: Iterable[str]) -> list[str]:
        """The one that has waited longest for a turn comes first."""
        return sorted(names, key=lambda name: self._last.get(name, 0))

    def take(self, names: Iterable[str], most: int) -> list[str]:
        """Those whose turn it is."""
        taken = self.waiting(names)[:most]
        self._last.update(zip(taken, self._turns, strict=False))
        return taken


@contextmanager
def kept_connection(store: Store, slot: int = 0) -> Iterator[Db]:
    """To a newsroom that has its schema. A new connection spends more on reading the catalog than a tick does.

    Postgres holds about 2 MB for each newsroom that a connection has seen, so use a slot for the same ones each time.
    """
    db = _take_idle(store.url, slot) or store.of(MAIN).connect()
    try:
        with in_newsroom(db, store.newsroom):
            yield db
    except BaseException:
        db.close()
        raise
    if _idle.setdefault(slot, (store.url, db))[1] is not db:
        db.close()


def _take_idle(url: str, slot: int) -> Db | None:
    if (idle := _idle.pop(slot, None)) is None:
        return None
    with suppress(psycopg.Error):  # the server may have restarted
        if idle[0] == url and idle[1].execute("SELECT pg_advisory_unlock_all()"):
            return idle[1]
    idle[1].close()
    return None
