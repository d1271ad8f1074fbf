"""Saves and restores the database, by pg_dump. Dagster's run history and the home's files are not part of it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, migration_script
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.home import Home, connection_arguments
from newsposts_dagster.runtime.postgres.server import client_programs
from newsposts_dagster.store.copies import settle_here


def _run(home: Home, program: str, *arguments: str | Path) -> None:
    address, secrets = connection_arguments(home.store.url)
    command = [client_programs() / program, "--dbname", address, *arguments]
    done = subprocess.run(command, env=os.environ | secrets, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refused(f"{program} failed, and nothing was changed: {explain(done.stderr)}")


def _is_backup(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(5) == b"PGDMP"


def backup(home: Home, file: Path) -> None:
    """The file appears whole or not at all, readable only by its owner."""
    if not file.parent.is_dir():
        raise Refused(f"there is no folder {file.parent}")
    if file.exists() and file.stat().st_size and not _is_backup(file):
        raise Refused(f"{file} exists, and is not an earlier backup; choose another name")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft = Path(scratch, file.name)
        _run(home, "pg_dump", "--format=custom", "--schema=public", "--file", draft)
        draft.chmod(0o600)
        draft.replace(file)


def _statements(file: Path) -> Iterator[bytes]:
    command: list[str | Path] = [client_programs() / "pg_restore", "--no-owner", "--no-privileges", "--file=-", file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
        # Servers before Postgres 17 do not know this setting.
        yield from (line for line in reader.stdout or () if line != b"SET transaction_timeout = 0;\n")
    if reader.returncode:
        raise Refused(f"{file} is not a whole backup made by newsposts backup; nothing was changed")


def restore(home: Home, db: Db, file: Path) -> Path | None:
    """Replace the database, migrate it and make it safe, all or nothing. Returns where the replaced one was saved."""
    if not _is_backup(file):
        raise Refused(f"{file} is not a backup made by newsposts backup; nothing was changed")
    kept = None
    with tempfile.NamedTemporaryFile(dir=home.store.folder, suffix=".sql") as script:
        script.write(b"SET client_min_messages = error; DROP SCHEMA public CASCADE;\n")
        script.writelines(_statements(file))
        script.write(b"RESET ALL; SET search_path = public; SET client_encoding = 'UTF8'; SET TIME ZONE 'UTC';\n")
        script.write(b"SET client_min_messages = error;\n")
        script.writelines(migration_script(db))
        script.write(b"SELECT after_restore();\n")
        script.flush()
        if db.one(bool, "SELECT EXISTS (SELECT FROM items)"):
            backup(home, kept := home.store.folder / f"before-restore-{now():%Y%m%d-%H%M%S}.dump")
        _run(home, "psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file", script.name)
    with home.store.connect() as restored:
        settle_here(home.store, restored)
        restored.execute("ANALYZE")
    return kept
