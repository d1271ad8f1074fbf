"""Times of the week as users write them: `08:30`, `22:00-07:00`, `Mon-Fri 08:00-18:00`, `Sat,Sun 10:00`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import count
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_CLOCK = r"(\d{1,2}):(\d\d)"
_HOURS = re.compile(rf"([a-z][a-z,\s-]*?)?\s*{_CLOCK}(?:\s*-\s*{_CLOCK})?")
_ONE_OF_A_LIST = re.compile(r"(?<=\d)\s*[,;]\s*")


@dataclass(frozen=True)
class Hours:
    """A span that ends before it starts runs into the next day. One with no length is a moment."""

    days: frozenset[int]  # on which it starts; Monday is 0
    start: timedelta  # on the clock, from midnight
    end: timedelta


def _day(word: str) -> int:
    for number, name in enumerate(DAYS):
        if len(word.strip()) >= 3 and name.startswith(word.strip()):
            return number
    raise ValueError(f'"{word.strip()}" is not a day; write Mon, Tue, Wed, Thu, Fri, Sat or Sun')


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for part in text.split(","):
        first, _, last = part.partition("-")
        days.update((_day(first) + step) % 7 for step in range((_day(last or first) - _day(first)) % 7 + 1))
    return frozenset(days)


def _parse(given: Any, *, span: bool) -> Hours:
    example = '"22:00-07:00" or "Mon-Fri 08:00-18:00"' if span else '"08:30" or "Mon-Fri 17:00"'
    wrong = ValueError(f'"{given}" is not {"a span of hours" if span else "a time of day"}; write it like {example}')
    match = _HOURS.fullmatch(" ".join(str(given).split()).lower().replace("–", "-"))
    if not match or bool(match[4]) != span:
        raise wrong
    start, end = (timedelta(hours=int(match[at]), minutes=int(match[at + 1])) for at in (2, 4 if span else 2))
    day = timedelta(days=1)
    if max(int(match[3]), int(match[5] or 0)) > 59 or start >= day or end > day or (span and start == end):
        raise wrong
    return Hours(_days(match[1] or "mon-sun"), start, end + day if end < start else end)


_LISTED = BeforeValidator(lambda given: _ONE_OF_A_LIST.split(given) if isinstance(given, str) else given)
Spans = Annotated[list[Annotated[Hours, PlainValidator(lambda given: _parse(given, span=True))]], _LISTED]
Moments = Annotated[list[Annotated[Hours, PlainValidator(lambda given: _parse(given, span=False))]], _LISTED]


def on_the_clock(day: date, since_midnight: timedelta, zone: tzinfo) -> datetime:
    """In UTC. A time that the clocks skip comes that much later; one that they repeat is the first of the two."""
    return (datetime.combine(day, time()) + since_midnight).replace(tzinfo=zone).astimezone(UTC)


def occurrences(hours: Sequence[Hours], zone: tzinfo, around: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The start and end of each, in order and without end, from the day before `around`."""
    first = around.astimezone(zone).date()
    for day in (first + timedelta(days=ahead) for ahead in (count(-1) if hours else ())):
        today = [each for each in hours if day.weekday() in each.days]
        yield from sorted({(on_the_clock(day, h.start, zone), on_the_clock(day, h.end, zone)) for h in today})


def end_of_span(spans: Sequence[Hours], zone: tzinfo, at: datetime) -> datetime:
    """When the span that holds `at` ends, or `at` itself outside them all."""
    for start, end in occurrences(spans, zone, at):
        if start > at:
            break
        if at < end:
            return end
    return at


def open_stretches(spans: Sequence[Hours], zone: tzinfo, at: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The time from `at` on that the spans cover, in order and without overlap. No spans cover all of it."""
    if not spans:
        yield at, datetime.max.replace(tzinfo=UTC)
    for start, end in occurrences(spans, zone, at):
        if end > max(start, at):
            yield max(start, at), end
            at = end
