"""Chart geometry. Lengths are percentages, so a chart fits any width while its text keeps its size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from newsposts_dagster.reports.sections import Row


@dataclass(frozen=True)
class Segment:
    series: str
    start: float
    length: float


@dataclass(frozen=True)
class Column:
    start: float
    width: float
    pieces: list[Segment]
    words: str
    unknown: bool  # the true height is not known, and is at least this


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    top: str
    middle: str
    ends: tuple[str, str]


def stack(values: Mapping[str, float], whole: float | None = None) -> list[Segment]:
    """End to end, as parts of `whole` or of their sum."""
    pieces, start, whole = [], 0.0, whole or sum(values.values())
    for series, value in values.items():
        if value:
            pieces.append(Segment(series, round(start, 2), round(100 * value / whole, 2)))
            start += 100 * value / whole
    return pieces


def round_up(highest: float, least: float) -> float:
    """The top of an axis: a round number whose half is round too."""
    highest = max(highest, least)
    unit = 10.0 ** math.floor(math.log10(highest))
    return next(unit * step for step in (1, 2, 4, 6, 8, 10) if unit * step >= highest)


def by_day(
    days: Sequence[Row],
    series: Sequence[str],
    words: Callable[[Row], str],
    tick: Callable[[float], str] = "{:,.0f}".format,
    least: float = 2,
    unknown: str | None = None,
) -> Chart:
    """`unknown` names the column that says a day's figure is incomplete."""
    top = round_up(max(sum(day[name] for name in series) for day in days), least)
    slot = 100 / len(days)
    columns = [
        Column(
            round(slot * (index + 0.16), 2),
            round(slot * 0.68, 2),
            stack({name: day[name] for name in series}, top),
            f"{day['day']:%a %d %b}: {words(day)}",
            bool(unknown and day[unknown]),
        )
        for index, day in enumerate(days)
    ]
    return Chart(columns, tick(top), tick(top / 2), (f"{days[0]['day']:%d %b}", f"{days[-1]['day']:%d %b}"))
