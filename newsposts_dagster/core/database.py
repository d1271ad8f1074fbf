"""Connections, advisory locks and migrations."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_origin

import psycopg
from psycopg import sql
from psycopg.abc import Params, QueryNoTemplate
from psycopg.rows import RowFactory, class_row, namedtuple_row, scalar_row, tuple_row

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import bundled
from newsposts_dagster.core.newsrooms import MAIN, MAIN_SCHEMA, SCHEMA_PREFIX, schema_of

Row = TypeVar("Row")

OLDEST_POSTGRES = 15
_CREATE_MIGRATIONS = (
    "CREATE TABLE IF NOT EXISTS newsposts_migrations (name text PRIMARY KEY, at timestamptz DEFAULT now())"
)
IN_RUN = "(%(live)s OR partition_key = %(partition)s)"  # the rows that a `Run` takes, given its `params`


class Db(psycopg.Connection[object]):
    """A connection whose queries name the type of their rows. `execute` is for statements that return none.

    A shape is a dataclass or NamedTuple whose fields are the columns, `tuple[str, int]`, or the type of a lone column.
    """

    newsroom = MAIN  # whose tables its queries reach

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
    """Where one newsroom of a home keeps its state."""

    url: str = field(repr=False)
    folder: Path  # the home's, which all its newsrooms share
    secret_key: str | None = field(default=None, repr=False)  # NEWSPOSTS_SECRET_KEY, if the user set it
    embedded: bool = False  # the database's own files are in `folder`
    newsroom: str = MAIN

    def of(self, newsroom: str) -> "Store":
        return replace(self, newsroom=newsroom)

    @property
    def own_folder(self) -> Path:
        """For files that belong to this newsroom alone: its outboxes and its clones of sites."""
        return own_folder(self.folder, self.newsroom)

    def connect(self) -> Db:
        """Each statement commits alone unless it is inside `db.transaction()`. A new newsroom gets its schema here."""
        db = Db.connect(self.url, autocommit=True, row_factory=namedtuple_row, connect_timeout=10)
        # The keepalives free the locks of a machine that vanished without closing its connections.
        db.execute(
            """SET TIME ZONE 'UTC'; SET jit = off;
               SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"""
        )
        if self.newsroom != MAIN:
            try:
                _enter(db, self.newsroom)
                if not db.first(str, "SELECT current_schema::text"):
                    migrate(db)
            except BaseException:
                db.close()
                raise
        return db

    def retry_write(self, write: Callable[[Db], None], tries: int) -> None:
        """For a write that must outlast a lost connection: tries it on a new one, once a second."""
        for _ in range(tries):
            with suppress(psycopg.OperationalError), self.connect() as db:
                write(db)
                return
            time.sleep(1)


def own_folder(data: Path, newsroom: str) -> Path:
    return data if newsroom == MAIN else data / "newsrooms" / newsroom


def quoted_schema(newsroom: str) -> str:
    return sql.Identifier(schema_of(newsroom)).as_string()


def _enter(db: Db, newsroom: str) -> None:
    """The path holds one schema, so that no query can fall through to another newsroom's table."""
    if newsroom == MAIN:
        db.execute("RESET search_path")
    else:
        db.execute(f"SET search_path = {quoted_schema(newsroom)}")
    db.newsroom = newsroom


@contextmanager
def in_newsroom(db: Db, newsroom: str) -> Iterator[Db]:
    """Points this connection at another newsroom that exists, for work that must be one transaction in several."""
    before, threshold = db.newsroom, db.prepare_threshold
    db.prepare_threshold = None  # a prepared statement keeps the types of the schema that it was first run in
    _enter(db, newsroom)
    try:
        yield db
    finally:
        db.newsroom, db.prepare_threshold = before, threshold
        with suppress(psycopg.Error):  # a failed transaction takes the change back itself
            _enter(db, before)


def stored_newsrooms(db: Db) -> list[str]:
    """Every newsroom in the database, main first, whether or not it is still in the config."""
    query = "SELECT nspname::text FROM pg_namespace WHERE starts_with(nspname, %s) ORDER BY 1"
    return [MAIN, *(schema.removeprefix(SCHEMA_PREFIX) for schema in db.all(str, query, [SCHEMA_PREFIX]))]


def in_every_newsroom(db: Db, work: Callable[[Db], Row]) -> list[Row]:
    """On this connection, so that it can be one transaction. Newsrooms that have left the config are included."""
    results = []
    for newsroom in stored_newsrooms(db):
        with in_newsroom(db, newsroom):
            results.append(work(db))
    return results


def shared_tables(db: Db) -> list[str]:
    """The whole home's tables. They are in main's schema, and every other newsroom has a view of each."""
    query = """SELECT DISTINCT viewname::text FROM pg_views v JOIN pg_tables t ON tablename = viewname
               WHERE starts_with(v.schemaname, %s) AND t.schemaname = %s ORDER BY 1"""
    return db.all(str, query, [SCHEMA_PREFIX, MAIN_SCHEMA])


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


def lock_key(name: str = "%s", *, whole_home: bool = False) -> str:
    """SQL for the key of the advisory lock that the SQL `name` names. Each newsroom has its own lock of that name."""
    own = f"CASE WHEN starts_with(current_schema, '{SCHEMA_PREFIX}') THEN hashtext(current_schema) ELSE 0 END"
    return f"hashtextextended({name}, {0 if whole_home else own})"


@contextmanager
def advisory_lock(db: Db, name: str, wait: float, *, shared: bool = False, whole_home: bool = False) -> Iterator[bool]:
    """Whether the lock was acquired within `wait` seconds. It ends with the block, or with the connection."""
    mode, key = "_shared" if shared else "", lock_key(whole_home=whole_home)
    try:
        with db.transaction():
            db.execute("SELECT set_config('lock_timeout', %s, true)", [str(max(1, round(wait * 1000)))])
            db.execute(f"SELECT pg_advisory_lock{mode}({key})", [name])
    except psycopg.errors.LockNotAvailable:
        yield False
        return
    try:
        yield True
    finally:
        with suppress(psycopg.OperationalError):
            db.execute(f"SELECT pg_advisory_unlock{mode}({key})", [name])


def lock_transaction(db: Db, name: str, *, whole_home: bool = False) -> None:
    db.execute(f"SELECT pg_advisory_xact_lock({lock_key(whole_home=whole_home)})", [name])


def is_locked(db: Db, name: str, *, whole_home: bool = False) -> bool:
    return not db.one(bool, f"SELECT pg_try_advisory_xact_lock_shared({lock_key(whole_home=whole_home)})", [name])


def migration_files() -> dict[str, Path]:
    """By name, in the order in which they apply."""
    return {path.name: path for path in sorted(bundled("sql").glob("*.sql"))}


def migrate(db: Db) -> None:
    """Applies the files of `sql/` that this connection's newsroom lacks, all or none."""
    if db.info.server_version < OLDEST_POSTGRES * 10000:
        raise Refused(f"the database is Postgres {db.info.server_version // 10000}; use {OLDEST_POSTGRES} or later")
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
        raise Refused(f"the database's encoding is {encoding}; create one with ENCODING 'UTF8'")
    files = migration_files()
    with db.transaction():
        lock_transaction(db, "migrate", whole_home=True)
        if db.newsroom != MAIN and db.newsroom not in stored_newsrooms(db):
            if not db.first(str, "SELECT to_regclass(%s)::text", [f"{MAIN_SCHEMA}.account_owners"]):
                raise Refused(f"newsrooms need newsposts' own tables, up to date, in the schema {MAIN_SCHEMA}")
            db.execute(f"CREATE SCHEMA {quoted_schema(db.newsroom)}")
        if not db.first(str, "SELECT to_regclass('newsposts_migrations')::text"):
            db.execute(_CREATE_MIGRATIONS)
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


def migrate_all(db: Db) -> None:
    """Main first. A newsroom that has left the config stays ready to be read, or to return."""
    in_every_newsroom(db, migrate)


def migration_script(newsroom: str) -> Iterator[bytes]:
    """For psql: what `migrate` does, so that it can be in the restore's transaction."""
    files = migration_files()
    yield f"""CREATE SCHEMA IF NOT EXISTS {quoted_schema(newsroom)}; SET search_path = {quoted_schema(newsroom)};
    {_CREATE_MIGRATIONS};
    DO $$ BEGIN
        IF EXISTS (SELECT FROM newsposts_migrations WHERE name <> ALL({sql.quote(list(files))}::text[])) THEN
            RAISE 'the backup was written by a newer newsposts; upgrade newsposts';
        END IF;
    END $$;\n""".encode()
    for name, path in files.items():
        quoted = sql.quote(name)
        yield f"SELECT {quoted} NOT IN (SELECT name FROM newsposts_migrations) AS lacks \\gset\n\\if :lacks\n".encode()
        yield path.read_bytes()
        # The time tells newsrooms apart: see install_id().
        yield f"\n;INSERT INTO newsposts_migrations VALUES ({quoted}, clock_timestamp());\n\\endif\n".encode()
