"""Times and durations, as users and servers write them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from email.utils import parsedate_to_datetime
from zoneinfo import ZoneInfo

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)\s*([dhms])\s*")
LONGEST_DURATION = timedelta(days=36500)
LONGEST_RETRY_AFTER = timedelta(days=1)
CLOCK_SKEW = timedelta(minutes=5)  # how far another service's clock may be from ours


def now() -> datetime:
    return datetime.now(UTC)


def next_quota_day(at: datetime) -> datetime:
    """When Google's daily quotas start again."""
    pacific = ZoneInfo("America/Los_Angeles")
    tomorrow = at.astimezone(pacific).date() + timedelta(days=1)
    return datetime.combine(tomorrow, datetime.min.time(), pacific).astimezone(UTC)


def parse_duration(text: str) -> timedelta:
    written = text.strip().lower()
    if not written or _PART.sub("", written):
        raise ValueError(f'"{text}" is not a duration; write it like 30s, 90m, 4h or 3d')
    duration = timedelta(seconds=sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(written)))
    if duration > LONGEST_DURATION:
        raise ValueError(f'"{text}" is longer than 100 years')
    return duration


def spell(duration: timedelta) -> str:
    """The two largest units: `4h`, `1h30m`, `2d3h`."""
    left, parts = max(0, round(duration.total_seconds())), []
    for unit, size in _UNITS.items():
        number, left = divmod(left, size)
        if number:
            parts.append(f"{number}{unit}")
    return "".join(parts[:2]) or "0s"


def parse_time(text: str | None) -> datetime | None:
    """A server's ISO 8601 time, taken as UTC when it has no offset."""
    try:
        time = datetime.fromisoformat(text or "")
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def parse_chosen_time(text: str, zone: tzinfo, at: datetime) -> datetime:
    """An editor's time: `now`, the next `18:30`, a date and time, or a duration from now. Local unless it says."""
    written = text.strip()
    if written.lower() == "now":
        return at
    try:
        if clock := re.fullmatch(r"(\d{1,2}):(\d\d)", written):
            today = at.astimezone(zone).replace(hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0)
            return today if today > at else today + timedelta(days=1)
        if not re.match(r"\d{4}-\d\d-\d\d[T ]\d", written):
            return at + parse_duration(written)
        time = datetime.fromisoformat(written)
    except ValueError:
        raise ValueError(f'"{text}" is not a time; write it like 18:30, 2027-03-01T09:00 or 90m') from None
    if (time := time if time.tzinfo else time.replace(tzinfo=zone)) < at - timedelta(minutes=5):
        raise ValueError(f'"{text}" is in the past')
    if time > at + LONGEST_DURATION:
        raise ValueError(f'"{text}" is more than 100 years away')
    return time


def retry_after(header: str | None, at: datetime) -> datetime | None:
    """When a `Retry-After` header, in seconds or as a date, allows the next request."""
    try:
        wait = timedelta(seconds=float(header or ""))
    except (ValueError, OverflowError):
        try:
            wait = parsedate_to_datetime(header or "") - at
        except (ValueError, TypeError):
            return None
    return at + min(wait, LONGEST_RETRY_AFTER)


def backoff(
    failures: int, first: timedelta = timedelta(seconds=30), most: timedelta = timedelta(minutes=30)
) -> timedelta:
    """The wait after this many failures in a row."""
    return min(first * (1 << min(max(failures - 1, 0), 20)), most)


def partition_of(time: datetime) -> str:
    """The key of the hourly partition that holds this time."""
    return time.astimezone(UTC).strftime("%Y-%m-%d-%H:00")
