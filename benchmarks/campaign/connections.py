"""Reuses connections to Postgres, as a session pooler would. New ones took a third of the campaign's CPU time."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import psycopg

from newsposts_dagster.core.database import Db, Store


@dataclass(frozen=True)
class PooledStore(Store):
    idle: list[Db] = field(default_factory=list)

    @classmethod
    def around(cls, store: Store) -> Self:
        return cls(store.url, store.folder, store.secret_key, store.embedded, store.newsroom)

    def _take(self) -> Db:
        with contextlib.suppress(IndexError):
            while True:
                with contextlib.suppress(psycopg.OperationalError):  # it was cut while it lay idle
                    (db := self.idle.pop()).execute("")
                    return db
        return super().connect()

    @contextlib.contextmanager
    def connect(self) -> Iterator[Db]:
        db = self._take()
        try:
            yield db
        except BaseException:
            db.close()
            raise
        self.idle.append(db)

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()
