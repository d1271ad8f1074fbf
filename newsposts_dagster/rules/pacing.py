"""When a channel may send: its gap, daily cap, quiet hours, delay and slots."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from newsposts_dagster.core.settings import Duration, Settings, invalid
from newsposts_dagster.rules.hours import Moments, Spans, end_of_span, occurrences, on_the_clock

SLOT_STAYS_OPEN = timedelta(hours=1)  # for a post that was waiting for it while nothing ran
CHOSEN_TIME_HOLDS = timedelta(minutes=5)  # any later, and posts that missed their time would go out in a burst
HORIZON = timedelta(days=366)


class Pacing(Settings):
    min_gap: Duration = Field(timedelta(minutes=5), description="The least time between two posts.")
    max_per_day: int | None = Field(None, ge=1, description="The most posts in one day of the time zone.")
    quiet_hours: Spans = Field([], description="When nothing is sent, such as `22:00-07:00`.")
    delay: Duration = Field(
        timedelta(0), description="The wait after approval. With `slots`, whole days are days of the calendar."
    )
    slots: Moments = Field([], description="Send only at these times, one post each, such as `[08:30, 17:00]`.")

    @model_validator(mode="after")
    def _leaves_some_time(self) -> Self:
        monday = datetime(2024, 1, 1, tzinfo=UTC)
        if self.quiet_hours and next_send_time(self, UTC, [], monday) - monday > timedelta(days=8):
            raise invalid(f"leaves no {'slot' if self.slots else 'time'} in which to post", "quiet_hours")
        return self

    @property
    def counts_days(self) -> bool:
        """Whether `delay` names a day: "3d" and a slot at 08:30 mean day 3, at whatever hour day 0 began."""
        return bool(self.slots and self.delay and not self.delay % timedelta(days=1))

    def after_delay(self, zone: tzinfo, approved_at: datetime, day_zero: date | None) -> datetime:
        if not self.counts_days:
            return approved_at + self.delay
        return max(approved_at, on_the_clock(day_zero or approved_at.astimezone(zone).date(), self.delay, zone))

    @property
    def looks_back(self) -> bool:
        """Whether earlier posts matter."""
        return bool(self.min_gap or self.max_per_day or self.slots)


def _after_gap(rules: Pacing, taken: Sequence[datetime], at: datetime) -> datetime:
    index = bisect_right(taken, at - rules.min_gap)
    return taken[index] + rules.min_gap if index < len(taken) and taken[index] < at + rules.min_gap else at


def _within_cap(cap: int, zone: tzinfo, taken: Sequence[datetime], at: datetime) -> datetime:
    start, end = (on_the_clock(at.astimezone(zone).date(), timedelta(days=days), zone) for days in (0, 1))
    return end if bisect_left(taken, end) - bisect_left(taken, start) >= cap else at


def _in_free_slot(
    rules: Pacing, zone: tzinfo, taken: Sequence[datetime], at: datetime, waiting_since: datetime
) -> datetime:
    for slot, following in pairwise(start for start, _ in occurrences(rules.slots, zone, at)):
        closes = min(slot + SLOT_STAYS_OPEN, following)
        if slot < waiting_since or closes <= at or bisect_left(taken, slot) != bisect_left(taken, closes):
            continue
        # A quiet slot ahead is returned all the same, for the caller to move past: all of them may be quiet.
        if slot > at or end_of_span(rules.quiet_hours, zone, slot) == slot:
            return max(slot, at)
    return at


def _step(rules: Pacing, zone: tzinfo, taken: Sequence[datetime], at: datetime, wanted: datetime) -> datetime:
    """`at` if it keeps every rule. Otherwise a later moment, with none before it that does."""
    if rules.min_gap and (moved := _after_gap(rules, taken, at)) != at:
        return moved
    at = end_of_span(rules.quiet_hours, zone, at) if rules.quiet_hours else at
    at = _within_cap(rules.max_per_day, zone, taken, at) if rules.max_per_day else at
    return _in_free_slot(rules, zone, taken, at, wanted) if rules.slots else at


def next_send_time(
    rules: Pacing,
    zone: tzinfo,
    taken: Sequence[datetime],
    wanted: datetime,
    earliest: datetime | None = None,
    full_until: dict[datetime, datetime] | None = None,
) -> datetime:
    """The first moment from `wanted`, and from `earliest`, that keeps the gap, cap, quiet hours and slots.

    `taken` holds the times of the account's other posts, past and planned, in order. While it only grows, calls under
    the same rules can share `full_until`: the stretches found to have no room, which a long queue then crosses once.
    """
    full_until = {} if full_until is None else full_until
    at = max(wanted, earliest or wanted).astimezone(UTC)
    end, crossed = at + HORIZON, []
    # A slot that has opened is only for the posts that were waiting for it, so what holds for one is not shared.
    shared_from = wanted + SLOT_STAYS_OPEN if rules.slots else at
    while at < end:
        moved = (at >= shared_from and full_until.get(at)) or _step(rules, zone, taken, at, wanted)
        if moved == at:
            break
        if at >= shared_from:
            crossed.append(at)
        at = moved
    full_until.update(dict.fromkeys(crossed, at))
    return at


def sharing(rules: Mapping[str, Pacing]) -> dict[str, Pacing]:
    """The rules of one account's channels: each keeps its own hours, and all keep the longest gap and lowest cap."""
    strictest = {
        "min_gap": max(each.min_gap for each in rules.values()),
        "max_per_day": min((each.max_per_day for each in rules.values() if each.max_per_day), default=None),
    }
    return {name: each.model_copy(update=strictest) for name, each in rules.items()}


@dataclass(frozen=True)
class PostTiming:
    """What the timetable needs to know about one post."""

    wanted_at: datetime  # its approval, or the editor's chosen time
    expires_at: datetime
    chosen: bool = False
    first_try: bool = True
    retry_at: datetime | None = None
    day_zero: date | None = None  # when its item starts on an earlier channel. Default: the day of approval
    batch: str | None = None
    place: int = 0  # in its batch
    rules: Pacing | None = None  # its channel's, where several share the timetable

    @property
    def ready_at(self) -> datetime:
        return max(self.wanted_at, self.retry_at or self.wanted_at)

    def is_fixed(self, at: datetime) -> bool:
        """An editor's time, "now" included, is taken literally."""
        return self.chosen and at < self.ready_at + CHOSEN_TIME_HOLDS


@dataclass
class Timetable:
    rules: Pacing
    zone: tzinfo
    at: datetime  # now
    taken: list[datetime] = field(default_factory=list)  # it only grows
    _full_until: dict[tuple[int, bool], dict[datetime, datetime]] = field(default_factory=dict, init=False)

    def time_for(self, post: PostTiming) -> datetime:
        """A time up to now means that the post is due. It then stays the same, however often it is asked for."""
        if post.is_fixed(self.at):
            return post.ready_at
        rules = post.rules or self.rules
        full_until = self._full_until.setdefault((id(rules), post.chosen), {})
        if post.chosen and rules.slots:
            rules = rules.model_copy(update={"slots": []})
        delayed = post.first_try and not post.chosen
        wanted = rules.after_delay(self.zone, post.wanted_at, post.day_zero) if delayed else post.wanted_at
        from_now = next_send_time(rules, self.zone, self.taken, wanted, max(post.ready_at, self.at), full_until)
        if from_now > self.at:
            return from_now
        return min(next_send_time(rules, self.zone, self.taken, wanted, post.ready_at, full_until), self.at)

    def book(self, posts: Sequence[PostTiming]) -> list[datetime]:
        """Each one's time. Fixed times are booked first, then the rest in turn; one that will expire takes no room."""
        times = {}
        for index in self._booking_order(posts):
            times[index] = self.time_for(posts[index])
            if (sent_at := max(times[index], self.at)) <= posts[index].expires_at:
                insort(self.taken, sent_at)
        return [times[index] for index in range(len(posts))]

    def _booking_order(self, posts: Sequence[PostTiming]) -> list[int]:
        """In the order of approval, but the turns that a batch has go to its clips in the batch's own order."""
        turns = sorted(range(len(posts)), key=lambda i: (not posts[i].is_fixed(self.at), posts[i].ready_at))
        batches = [None if post.chosen else post.batch for post in posts]
        queues = defaultdict[str | None, deque[int]](deque)
        for index in sorted(turns, key=lambda i: posts[i].place):
            queues[batches[index]].append(index)
        return [queues[batches[index]].popleft() if batches[index] else index for index in turns]
