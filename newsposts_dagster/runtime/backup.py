"""Saves and restores the database, by pg_dump. Dagster's run history and the home's files are not part of it."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from psycopg import sql

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import (
    Db,
    in_every_newsroom,
    migration_script,
    quoted_schema,
    shared_tables,
    stored_newsrooms,
)
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.newsrooms import MAIN, MAIN_SCHEMA, SCHEMA_PREFIX, is_valid_name, schema_of
from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.home import Home, connection_arguments
from newsposts_dagster.runtime.postgres.server import client_programs
from newsposts_dagster.store.accounts import ownership_script
from newsposts_dagster.store.copies import is_held, settle_here

_REPLACED = "newsposts_replaced_"  # starts the name of a schema that a restore has set aside


def _run(home: Home, program: str, *arguments: str | Path) -> None:
    address, secrets = connection_arguments(home.store.url)
    command = [client_programs() / program, "--dbname", address, *arguments]
    done = subprocess.run(command, env=os.environ | secrets, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refused(f"{program} failed, and nothing was changed: {explain(done.stderr)}")


def _is_backup(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(5) == b"PGDMP"


def backup(home: Home, file: Path, only: str | None = None) -> None:
    """Every newsroom, or `only` one. The file appears whole or not at all, readable only by its owner."""
    if not file.parent.is_dir():
        raise Refused(f"there is no folder {file.parent}")
    if file.exists() and file.stat().st_size and not _is_backup(file):
        raise Refused(f"{file} exists, and is not an earlier backup; choose another name")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft = Path(scratch, file.name)
        schemas = [schema_of(only)] if only else [MAIN_SCHEMA, f"{SCHEMA_PREFIX}*"]
        _run(home, "pg_dump", "--format=custom", *(f"--schema={each}" for each in schemas), "--file", draft)
        draft.chmod(0o600)
        draft.replace(file)


def _not_whole(file: Path) -> Refused:
    return Refused(f"{file} is not a whole backup made by newsposts backup; nothing was changed")


def _newsrooms_in(file: Path) -> list[str]:
    listing = subprocess.run([client_programs() / "pg_restore", "--list", file], capture_output=True, check=False)
    schemas = re.findall(r" TABLE (\S+) newsposts_migrations ", listing.stdout.decode(errors="replace"))
    names = {schema: MAIN if schema == MAIN_SCHEMA else schema.removeprefix(SCHEMA_PREFIX) for schema in schemas}
    return [name for schema, name in names.items() if is_valid_name(name) and schema == schema_of(name)]


def _loaded(file: Path, newsrooms: list[str], stored: list[str]) -> Iterator[bytes]:
    """For psql: replaces these newsrooms with the file's."""
    yield b"SET client_min_messages = error;\n"
    for number, name in enumerate(newsrooms):
        schema = quoted_schema(name)
        if name in stored:  # dropping many in one transaction would take more locks than a server has
            yield f"LOCK {schema}.items, {schema}.publish_log;\n".encode()
            yield f"ALTER SCHEMA {schema} RENAME TO {_REPLACED}{number};\n".encode()
        yield f"CREATE SCHEMA {schema};\n".encode()
    options = ["--no-owner", "--no-privileges", "--file=-", *(f"--schema={schema_of(name)}" for name in newsrooms)]
    command: list[str | Path] = [client_programs() / "pg_restore", *options, file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
        # Servers before Postgres 17 do not know this setting.
        yield from (line for line in reader.stdout or () if line != b"SET transaction_timeout = 0;\n")
    if reader.returncode:
        raise _not_whole(file)
    yield b"RESET ALL; SET client_encoding = 'UTF8'; SET TIME ZONE 'UTC'; SET client_min_messages = error;\n"


def _rejoined(db: Db, newsrooms: list[str]) -> Iterator[bytes]:
    """For psql: these stay while main is replaced. They keep their accounts, and get new views of its tables."""
    for name in newsrooms:
        for table in shared_tables(db):
            view = f"{quoted_schema(name)}.{table}"
            yield f"DROP VIEW {view}; CREATE VIEW {view} AS SELECT * FROM {MAIN_SCHEMA}.{table};\n".encode()
    yield from ownership_script(db, newsrooms)


def _drop_replaced(db: Db) -> None:
    for schema in db.all(str, "SELECT nspname::text FROM pg_namespace WHERE starts_with(nspname, %s)", [_REPLACED]):
        db.execute(sql.SQL("DROP SCHEMA {} CASCADE").format(sql.Identifier(schema)))


class Restored(NamedTuple):
    replaced: list[str]
    paused: list[str]  # and in every other way treated as restored
    kept: Path | None  # a backup of what was there before


def restore(home: Home, db: Db, file: Path, only: str | None = None) -> Restored:
    """Replace the newsrooms that the file has, or `only` one, migrate them and make them safe, all or nothing."""
    if not _is_backup(file):
        raise Refused(f"{file} is not a backup made by newsposts backup; nothing was changed")
    if not (saved := _newsrooms_in(file)):
        raise _not_whole(file)
    if only and only not in saved:
        raise Refused(f'{file} has no newsroom "{only}", only {", ".join(saved)}; nothing was changed')
    stored, replaced, kept = stored_newsrooms(db), [only] if only else saved, None
    # After the whole home has gone back, even a newsroom that the file lacks may not know of all its posts.
    everything = list(dict.fromkeys([MAIN, *saved, *stored, *home.newsrooms]))
    paused = everything if MAIN in saved and not only else replaced
    if paused != everything and is_held(db):
        raise Refused("the whole database is held, so restore all of it, or release it first; nothing was changed")
    with tempfile.NamedTemporaryFile(dir=home.store.folder, suffix=".sql") as script:
        script.writelines(_loaded(file, replaced, stored))
        for name in paused:
            script.writelines(migration_script(name))
            if name == MAIN:
                script.writelines(_rejoined(db, [other for other in stored if other not in replaced]))
            script.write(b"SELECT after_restore();\n")
        script.flush()
        if any(in_every_newsroom(db, lambda db: db.one(bool, "SELECT EXISTS (SELECT FROM items)"))):
            backup(home, kept := home.store.folder / f"before-restore-{now():%Y%m%d-%H%M%S}.dump")
        _drop_replaced(db)  # of a restore that was cut short
        _run(home, "psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file", script.name)
    with home.store.connect() as restored:
        settle_here(home.store, restored)
        _drop_replaced(restored)
        restored.execute("ANALYZE")
    return Restored(replaced, paused, kept)
