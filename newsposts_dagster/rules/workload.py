"""When editors are asked, how much, and for how long."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from pydantic import Field

from newsposts_dagster.core.settings import Duration, Settings
from newsposts_dagster.rules.hours import Spans, on_the_clock, open_stretches
from newsposts_dagster.rules.reserved import SeniorFor

CLEARLY_BETTER = 1.5  # times another story's score: a second outlet is enough, or being seven hours newer


@dataclass(frozen=True)
class Quota:
    """How many stories may have been drafted since the day began."""

    since: datetime
    stories: int


class ReviewRules(Settings):
    timeout: Duration = Field(timedelta(hours=4), description="From when the editor is asked; only `hours` count.")
    max_open: int = Field(25, ge=1, description="While this many wait for an editor, other stories wait undrafted.")
    max_extra: int = Field(10, ge=0, description="The most reviews past `max_open`, for clearly better stories.")
    max_per_day: int | None = Field(None, ge=1, description="Spreads this many stories over each day's review hours.")
    hours: Spans = Field([], description="Such as `Mon-Fri 08:00-18:00`. Outside them nothing is drafted or asked.")
    senior_for: SeniorFor = Field(
        default_factory=SeniorFor, description="What only a [senior](roles.md) may approve. Any one match is enough."
    )

    def is_open(self, zone: tzinfo, at: datetime) -> bool:
        return next(open_stretches(self.hours, zone, at))[0] <= at

    def going_ahead(self, in_review: Sequence[float], asked_for: int, waiting: Sequence[float]) -> int:
        """How many of the waiting stories, best first, are drafted though the queue is full. All are given as scores.

        The first must beat the weakest story within `max_open`, and the last the best one, so good stories cannot
        use up the places that a great one will need. The reviews that editors `asked_for` take no extra place.
        """
        ranked = sorted(in_review, reverse=True)
        for taken, score in enumerate(waiting):
            over = max(0, len(ranked) - asked_for - self.max_open)
            if over >= self.max_extra:
                return taken
            to_beat = round((self.max_open - 1) * (1 - over / max(1, self.max_extra - 1)))
            if score < CLEARLY_BETTER * ranked[to_beat]:
                return taken
            ranked = sorted([*ranked, score], reverse=True)
        return len(waiting)

    def deadline(self, zone: tzinfo, asked_at: datetime, grace: timedelta = timedelta(0)) -> datetime:
        stretches, left = open_stretches(self.hours, zone, asked_at), self.timeout + grace
        while True:
            start, end = next(stretches)
            if left <= end - start:
                return start + left
            left -= end - start

    def quota(self, zone: tzinfo, at: datetime) -> Quota | None:
        """One story as the day's hours begin, and the rest at even steps, so the morning cannot use them all."""
        if self.max_per_day is None:
            return None
        begins, ends = (on_the_clock(at.astimezone(zone).date(), timedelta(days=days), zone) for days in (0, 1))
        whole = self._open_time(zone, begins, ends)
        share = self._open_time(zone, begins, at) / whole if whole else 0
        return Quota(begins, min(self.max_per_day, int(self.max_per_day * share) + 1))

    def _open_time(self, zone: tzinfo, begins: datetime, ends: datetime) -> timedelta:
        total = timedelta(0)
        for start, end in open_stretches(self.hours, zone, begins):
            if start >= ends:
                break
            total += min(end, ends) - start
        return total
