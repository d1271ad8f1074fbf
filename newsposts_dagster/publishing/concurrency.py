"""How workers share the channels: a thread for each channel, and advisory locks."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from newsposts_dagster.core.database import Db

LOCK_WAIT = 5

T = TypeVar("T")


def in_parallel(work: Callable[[str], T], names: Collection[str]) -> dict[str, T]:
    """An error on one channel is raised once all have finished."""
    with ThreadPoolExecutor(max(len(names), 1)) as pool:
        futures = {name: pool.submit(work, name) for name in names}
    return {name: future.result() for name, future in futures.items()}


def channel_lock(name: str) -> str:
    """Held by whoever moves the channel's posts."""
    return f"channel {name}"


def account_lock(db: Db, name: str) -> str:
    """Held, with the channel's, by whoever writes to its account."""
    return f"account {db.first(str, 'SELECT account_key FROM channels WHERE name = %s', [name]) or name}"
