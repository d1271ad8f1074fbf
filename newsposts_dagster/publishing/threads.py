"""Channels are independent, so each is served in a thread of its own."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def side_by_side(work: Callable[[str], T], names: Collection[str]) -> dict[str, T]:
    """An error on one channel is raised once all have finished."""
    with ThreadPoolExecutor(max(len(names), 1)) as pool:
        futures = {name: pool.submit(work, name) for name in names}
    return {name: future.result() for name, future in futures.items()}
