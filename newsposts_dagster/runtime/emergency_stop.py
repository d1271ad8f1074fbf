"""`pause` for a home whose config cannot be loaded, while `up` goes on sending under the last good one."""

from pathlib import Path

from newsposts_dagster.config import variables
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.runtime.home import DATABASE_URL, LAST_GOOD, open_store
from newsposts_dagster.store.pauses import pause_account, pause_all


def _last_known_variables(path: Path) -> dict[str, str]:
    last_good = variables(path / "data" / LAST_GOOD)
    try:
        return last_good | variables(path)
    except BadUsage:
        return last_good


def pause_without_config(path: Path, channel: str | None, fault: BadUsage, by: str | None = None) -> str:
    """Returns what to tell the operator. A name that the database does not know pauses every channel."""
    given = _last_known_variables(path)
    if not given.get(DATABASE_URL) and not (path / "data/postgres").exists():  # a new database would stop nothing
        raise BadUsage(f"{fault}\nNothing was paused: this folder has no database, and {DATABASE_URL} is not set.")
    with open_store(path, given) as store, store.connect() as db:
        if channel and channel in db.all(str, "SELECT name FROM channels"):
            pause_account(db, channel, by)
            paused = channel
        else:
            pause_all(db, by)
            paused = f'every channel, since the name "{channel}" could not be checked' if channel else "every channel"
    return f"Paused {paused}.\nMend the config before you resume: {fault}"
