"""A date and time as a spreadsheet writes it. One that can be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo

_ADVICE = "write it like 2027-03-01 18:30"
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:.*(?:Z|[+-]\d\d(?::?\d\d)?)")
_CLOCK = re.compile(r"(?:^|[ T])(\d{1,2})(?::(\d\d)(?::(\d\d)(?:\.0+)?)?\s*([ap]\.?m\.?)?|\s*([ap]\.?m\.?))$", re.I)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.I)
_NAMED = [order.replace("M", month) for order in ("%d M", "M %d") for month in ("%b", "%B")]


def _dates(text: str) -> set[date]:
    """Every reading. With dots, the day comes first everywhere."""
    orders = ["%d %m", *_NAMED] if "." in text else ["%d %m", "%m %d", *_NAMED]
    words = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\bat\b", "", _WEEKDAY.sub("", text))
    words = " ".join(re.findall(r"[^\W_]+", words))
    found = set()
    for form in ("%Y %m %d", *(f"{order} {year}" for order in orders for year in ("%Y", "%y"))):
        with suppress(ValueError):
            found.add(datetime.strptime(words, form).replace(tzinfo=UTC).date())
    return found


def _clock(match: re.Match[str]) -> time:
    hour, half = int(match[1]), (match[4] or match[5] or "")[:1].lower()
    if half and not 1 <= hour <= 12:
        raise ValueError
    return time(hour % 12 + 12 * (half == "p") if half else hour, int(match[2] or 0), int(match[3] or 0))


def parse_sheet_time(cell: str, zone: tzinfo) -> datetime:
    """Local unless it has an offset. The `ValueError` names the value and the fix."""
    text = " ".join(cell.split())
    clock = _CLOCK.search(text)
    try:
        if _ISO.fullmatch(text):
            return datetime.fromisoformat(text).astimezone(UTC)
        dates, of_day = _dates(text[: clock.start()] if clock else text), clock and _clock(clock)
    except (ValueError, OverflowError):
        dates, of_day = set(), None
    if len(dates) > 1:
        readings = " or ".join(f"{day.day} {day:%B %Y}" for day in sorted(dates))
        raise ValueError(f'"{text}" is ambiguous: it may be {readings}; {_ADVICE}')
    if not dates or not 1970 < min(dates).year < 3000:
        raise ValueError(f'"{text}" is not a date and time; {_ADVICE}')
    if of_day is None:
        raise ValueError(f'"{text}" has no time of day; {_ADVICE}')
    local = datetime.combine(dates.pop(), of_day, zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise ValueError(f'"{text}" is ambiguous: the clocks change then; add an offset, like {local.isoformat()}')
    return local.astimezone(UTC)
