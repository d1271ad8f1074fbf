"""`pause` for a home whose config cannot be loaded, while `up` goes on sending under the last good one."""

from pathlib import Path

from newsposts_dagster.config import variables
from newsposts_dagster.core.database import Db, in_newsroom, stored_newsrooms
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.runtime.home import DATABASE_URL, LAST_GOOD, open_store
from newsposts_dagster.store.pauses import pause_account, pause_all


def _last_known_variables(path: Path) -> dict[str, str]:
    last_good = variables(path / "data" / LAST_GOOD)
    try:
        return last_good | variables(path)
    except BadUsage:
        return last_good


def _newsrooms_with(db: Db, newsrooms: list[str], channel: str | None) -> list[str]:
    found = []
    for name in newsrooms:
        with in_newsroom(db, name):
            if channel in db.all(str, "SELECT name FROM channels"):
                found.append(name)
    return found


def pause_without_config(
    path: Path, channel: str | None, fault: BadUsage, by: str | None = None, newsroom: str | None = None
) -> str:
    """Returns what to tell the operator. A name that the database does not know widens the pause to all."""
    given = _last_known_variables(path)
    if not given.get(DATABASE_URL) and not (path / "data/postgres").exists():  # a new database would stop nothing
        raise BadUsage(f"{fault}\nNothing was paused: this folder has no database, and {DATABASE_URL} is not set.")
    with open_store(path, given) as store, store.connect() as db, db.transaction():
        stored = stored_newsrooms(db)
        covered = [name for name in stored if name == newsroom] or stored
        having = _newsrooms_with(db, covered, channel)
        for name in having or covered:
            with in_newsroom(db, name):
                if channel and having:
                    pause_account(db, channel, by)
                else:
                    pause_all(db, by)
    paused = channel if having else "every channel"
    where = f" in {', '.join(having or covered)}" if len(stored) > 1 else ""
    unchecked = f', since the name "{channel}" could not be checked' if channel and not having else ""
    return f"Paused {paused}{where}{unchecked}.\nMend the config before you resume: {fault}"
