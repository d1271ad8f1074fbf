"""`pause` for a home whose config cannot be loaded, while `up` goes on sending under the last good one."""

from pathlib import Path

from newsposts_dagster.config import variables
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.publishing.holds import set_paused_among
from newsposts_dagster.runtime.home import DATABASE_URL, LAST_GOOD, open_store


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
        known = db.all(str, "SELECT name FROM channels")
        set_paused_among(db, known, channel if channel in known else None, True, by)
    unchecked = f', since the name "{channel}" could not be checked' if channel else ""
    paused = channel if channel in known else f"every channel{unchecked}"
    return f"Paused {paused}.\nMend the config before you resume: {fault}"
