"""The names of the dispatcher's advisory locks."""

from newsposts_dagster.core.database import Db, scalar

LOCK_WAIT = 5


def channel_lock(name: str) -> str:
    """Held by whoever moves the channel's posts."""
    return f"channel {name}"


def account_lock(db: Db, name: str) -> str:
    """Held, with the channel's, by whoever writes to its account."""
    return f"account {scalar(db, 'SELECT account_key FROM channels WHERE name = %s', [name]) or name}"
