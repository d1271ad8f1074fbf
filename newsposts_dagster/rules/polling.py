"""How often to poll a source that has no interval of its own, from how often it publishes."""

import heapq
from collections.abc import Iterable
from datetime import datetime, timedelta

FASTEST = timedelta(minutes=2)
USUAL = timedelta(minutes=10)
SLOWEST = timedelta(minutes=30)
TICK = timedelta(minutes=1)  # of the schedule
LATEST_ENTRIES = 10  # that the usual gap is taken over
FEWEST_DATES = 3
POLLS_PER_GAP = 10
POLLS_PER_MAX_AGE = 4  # so that most of a story's life is left for its editor


def usual_gap(published: Iterable[datetime | None], at: datetime) -> timedelta | None:
    """The mean time between a document's latest entries, up to `at`. None if too few have a date that has passed."""
    latest = heapq.nlargest(LATEST_ENTRIES, {time for time in published if time and time <= at})
    return (at - latest[-1]) / len(latest) if len(latest) >= FEWEST_DATES else None


def poll_interval(
    gap: timedelta | None,
    silence: timedelta,
    max_age: timedelta,
    fastest: timedelta = FASTEST,
    slowest: timedelta = SLOWEST,
) -> timedelta:
    """`gap` is the usual one as of the source's last news, and `silence` the time since."""
    # News is often followed by more, or corrected, so even a rare publisher is slowed only as its silence grows.
    interval = max(USUAL, silence / POLLS_PER_GAP)
    if gap is not None:
        interval = min(interval, (gap + silence / LATEST_ENTRIES) / POLLS_PER_GAP)
    return min(max(interval, fastest), slowest, max(max_age / POLLS_PER_MAX_AGE, min(TICK, max_age)))
