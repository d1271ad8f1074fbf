"""Finds whose token a request bears, in any newsroom, and records what it asks for."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

import psycopg

from newsposts_dagster.core.database import Db, in_newsroom, quoted_schema, stored_newsrooms
from newsposts_dagster.ingest.push.hooks import is_token
from newsposts_dagster.runtime.home import Home

Result = TypeVar("Result")
Table = Literal["source_hooks", "websub_subscriptions"]
Work = Callable[[Db, Home], Result | None]

STATEMENT_LIMIT = "5s"  # a restore locks the tables


class Receiver:
    """One thread and one connection, so that a flood takes neither from the desk."""

    def __init__(self, current_home: Callable[[], Home]) -> None:
        self._current_home = current_home
        self._thread = ThreadPoolExecutor(1, "hooks")
        self._db: Db | None = None

    async def as_owner(self, table: Table, token: str, work: Work[Result]) -> Result | None:
        """Does the work in the newsroom that has this token. None if there is none."""
        if not is_token(token):
            return None
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._as_owner, table, token, work)

    def _as_owner(self, table: Table, token: str, work: Work[Result]) -> Result | None:
        home = self._current_home()
        if self._db:
            try:
                return _in_owners_newsroom(self._db, home, table, token, work)
            except psycopg.OperationalError:  # Postgres may have restarted since the last request
                self._db.close()
                self._db = None
        self._db = home.main.store.connect()
        self._db.prepare_threshold = None
        self._db.execute(f"SET statement_timeout = '{STATEMENT_LIMIT}'")
        return _in_owners_newsroom(self._db, home, table, token, work)


def _in_owners_newsroom(db: Db, home: Home, table: Table, token: str, work: Work[Result]) -> Result | None:
    """A URL does not name its newsroom, so it outlasts a renaming."""
    homes = home.newsrooms
    names = [name for name in stored_newsrooms(db) if name in homes]
    each = (f"SELECT {n} FROM {quoted_schema(name)}.{table} WHERE token = %(token)s" for n, name in enumerate(names))
    if not names or (found := db.first(int, " UNION ALL ".join(each), {"token": token})) is None:
        return None
    with in_newsroom(db, names[found]):
        return work(db, homes[names[found]])
