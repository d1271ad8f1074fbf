"""Connections, advisory locks and migrations."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_origin

import psycopg
from psycopg import sql
from psycopg.abc import Params, QueryNoTemplate
from psycopg.rows import RowFactory, class_row, namedtuple_row, scalar_row, tuple_row

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import bundled

Row = TypeVar("Row")

OLDEST_POSTGRES = 15
IN_RUN = "(%(live)s OR partition_key = %(partition)s)"  # the rows that a `Run` takes, given its `params`


class Db(psycopg.Connection[object]):
    """A connection whose queries name the type of their rows. `execute` is for statements that return none.

    A shape is a dataclass or NamedTuple whose fields are the columns, `tuple[str, int]`, or the type of a lone column.
    """

    def all(self, shape: type[Row], query: QueryNoTemplate, params: Params | None = None) -> list[Row]:
        return self.cursor(row_factory=row_factory(shape)).execute(query, params).fetchall()

    def first(self, shape: type[Row], query: QueryNoTemplate, params: Params | None = None) -> Row | None:
        """None if there is no row, or if a lone column is NULL."""
        return self.cursor(row_factory=row_factory(shape)).execute(query, params).fetchone()

    def one(self, shape: type[Row], query: QueryNoTemplate, params: Params | None = None) -> Row:
        """For a query that always gives exactly one row."""
        (row,) = self.all(shape, query, params)
        return row


def row_factory(shape: type[Any]) -> RowFactory[Any]:
    if is_dataclass(shape) or hasattr(shape, "_fields"):
        return class_row(shape)
    return tuple_row if get_origin(shape) is tuple else scalar_row


@dataclass(frozen=True)
class Store:
    """Where a home keeps its state."""

    url: str = field(repr=False)
    folder: Path
    secret_key: str | None = field(default=None, repr=False)  # NEWSPOSTS_SECRET_KEY, if the user set it
    embedded: bool = False  # the database's own files are in `folder`

    def connect(self) -> Db:
        """Each statement commits alone unless it is inside `db.transaction()`."""
        db = Db.connect(self.url, autocommit=True, row_factory=namedtuple_row, connect_timeout=10)
        # The keepalives free the locks of a machine that vanished without closing its connections.
        db.execute(
            """SET TIME ZONE 'UTC'; SET jit = off;
               SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"""
        )
        return db

    def retry_write(self, write: Callable[[Db], None], tries: int) -> None:
        """For a write that must outlast a lost connection: tries it on a new one, once a second."""
        for _ in range(tries):
            with suppress(psycopg.OperationalError), self.connect() as db:
                write(db)
                return
            time.sleep(1)


@dataclass(frozen=True)
class Run:
    """The run that a stage works for. A live run takes rows from every partition, any other only its own."""

    id: str
    partition: str
    live: bool = True
    share: int = 0  # which of the `shares` runs that split one poll
    shares: int = 1

    @property
    def params(self) -> dict[str, object]:
        return {"run_id": self.id, "partition": self.partition, "live": self.live}


@contextmanager
def advisory_lock(db: Db, name: str, wait: float, *, shared: bool = False) -> Iterator[bool]:
    """Whether the lock was acquired within `wait` seconds. It ends with the block, or with the connection."""
    mode = "_shared" if shared else ""
    try:
        with db.transaction():
            db.execute("SELECT set_config('lock_timeout', %s, true)", [str(max(1, round(wait * 1000)))])
            db.execute(f"SELECT pg_advisory_lock{mode}(hashtextextended(%s, 0))", [name])
    except psycopg.errors.LockNotAvailable:
        yield False
        return
    try:
        yield True
    finally:
        with suppress(psycopg.OperationalError):
            db.execute(f"SELECT pg_advisory_unlock{mode}(hashtextextended(%s, 0))", [name])


def lock_transaction(db: Db, name: str) -> None:
    db.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def is_locked(db: Db, name: str) -> bool:
    return not db.one(bool, "SELECT pg_try_advisory_xact_lock_shared(hashtextextended(%s, 0))", [name])


def migration_files() -> dict[str, Path]:
    """By name, in the order in which they apply."""
    return {path.name: path for path in sorted(bundled("sql").glob("*.sql"))}


def migrate(db: Db) -> None:
    """Applies the files of `sql/` that this database lacks, all or none."""
    if db.info.server_version < OLDEST_POSTGRES * 10000:
        raise Refused(f"the database is Postgres {db.info.server_version // 10000}; use {OLDEST_POSTGRES} or later")
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
        raise Refused(f"the database's encoding is {encoding}; create one with ENCODING 'UTF8'")
    files = migration_files()
    with db.transaction():
        lock_transaction(db, "migrate")
        if not db.first(str, "SELECT to_regclass('newsposts_migrations')::text"):
            db.execute("CREATE TABLE newsposts_migrations (name text PRIMARY KEY, at timestamptz DEFAULT now())")
            db.execute("CREATE SCHEMA IF NOT EXISTS dagster")
        applied = set(db.all(str, "SELECT name FROM newsposts_migrations"))
        if unknown := applied - files.keys():
            raise Refused(f"the database was written by a newer newsposts (it has {min(unknown)}); upgrade newsposts")
        for name, path in files.items():
            if name not in applied:
                try:
                    db.execute(path.read_bytes())
                except psycopg.errors.DuplicateTable as error:
                    raise Refused(f"{error.diag.message_primary}; give newsposts a database to itself") from None
                db.execute("INSERT INTO newsposts_migrations (name) VALUES (%s)", [name])


def migration_script(db: Db) -> Iterator[bytes]:
    """The same as `migrate`, as a psql script, so that a restore can migrate in its own transaction."""
    files = migration_files()
    known = sql.Literal(list(files)).as_string(db)
    yield f"""DO $$ BEGIN
        IF EXISTS (SELECT FROM newsposts_migrations WHERE name <> ALL({known}::text[])) THEN
            RAISE 'the backup was written by a newer newsposts; upgrade newsposts';
        END IF;
    END $$;\n""".encode()
    for name, path in files.items():
        quoted = sql.Literal(name).as_string(db)
        yield f"SELECT {quoted} NOT IN (SELECT name FROM newsposts_migrations) AS lacks \\gset\n\\if :lacks\n".encode()
        yield path.read_bytes()
        yield f"\n;INSERT INTO newsposts_migrations (name) VALUES ({quoted});\n\\endif\n".encode()
