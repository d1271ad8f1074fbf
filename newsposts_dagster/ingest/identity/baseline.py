"""Which entries of a source's first poll go on."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from newsposts_dagster.ingest.entry import Entry


def first_poll_picks(entries: Sequence[Entry], most: int, max_age: timedelta, at: datetime) -> set[tuple[str, str]]:
    """The canonical URL and title of the newest fresh stories. Undated ones count as seen now, in their order."""

    def age(entry: Entry) -> timedelta:
        return at - min(entry.published_at or at, at)

    fresh = ((entry.canonical_url, entry.title) for entry in sorted(entries, key=age) if age(entry) <= max_age)
    return set(list(dict.fromkeys(fresh))[:most])
