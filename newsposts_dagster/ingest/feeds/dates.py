"""Rewrites a feed's unusual dates as ISO 8601. The feed parsers would drop a zone or a PM, or swap day and month."""

import functools
import html
import re
import time
from datetime import UTC, datetime, timedelta

from newsposts_dagster.core.clock import now

SECONDS_A_DOCUMENT = 3  # for dateparser, which may try two hundred languages on a date
RECENT = timedelta(days=2)

_MONTH = rb"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_RFC_822 = rb"(?:\w{3}, )?\d\d? " + _MONTH + rb" \d{4} \d\d:\d\d(?::\d\d)? (?:[+-]\d{4}|GMT|UTC?|Z|[ECMP][SD]T)"
_ISO_8601 = rb"\d{4}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
_UNUSUAL = re.compile(
    rb"(<(?:pub[Dd]ate|published|updated|issued|modified|dc:date|a(?:tom|10):(?:published|updated))>)"
    rb"(?!\s{0,99}(?:" + _RFC_822 + rb"|" + _ISO_8601 + rb")\s{0,99}<)"
    rb"(?:\s{0,99}<!\[CDATA\[([^\]<]{1,200})]]>|([^<]{1,400})(?=</))"
)
_USUAL = re.compile(_RFC_822 + rb"|" + _ISO_8601)
_LANGUAGE = re.compile(rb"""<(?:dc:)?language>\s*([\w-]+)|xml:lang=["']([\w-]+)""")
_NUMBERS = re.compile(r"(?<![\d:])(\d{1,4})\s?([./-])\s?\d\d?\s?\2\s?\d")
_WEEKDAY = re.compile(r"^[^\W\d]+\.?,\s*(?=\d\d?\W+\w+\W+\d{2})")
_YEAR = re.compile(r"(?<![\d+:])(?:19|20)\d\d(?!\d)")


def with_iso_dates(body: bytes) -> bytes:
    """`body` is XML in UTF-8."""
    deadline = time.thread_time() + SECONDS_A_DOCUMENT

    def rewritten(match: re.Match[bytes]) -> bytes:
        if _USUAL.fullmatch(written := (match[2] or match[3]).strip()):
            return match[1] + written
        text = " ".join(html.unescape(written.decode()).split())
        declared = _LANGUAGE.search(body, 0, 5000)
        language = (declared[1] or declared[2]).decode().lower() if declared else "en"
        at = (read_date(text, language) if time.thread_time() < deadline else None) or _end_of_past_year(text)
        return match[1] + (at.isoformat().encode() if at else b"")

    return _UNUSUAL.sub(rewritten, body)


def read_date(text: str, language: str = "en") -> datetime | None:
    """In any language. With no zone, it is UTC."""
    text, at = _WEEKDAY.sub("", text), now()  # a weekday may be in another language than the month
    readings = [found for order in _orders(text, language) if (found := _parse(text, order, at.date()))]
    recent = [found for found in readings if abs(at - found) < RECENT]
    return next(iter(recent or [found for found in readings if found < at] or readings), None)


def _orders(text: str, language: str) -> tuple[str | None, ...]:
    """How a date in numbers may be meant, the likelier first. Many feeds say en-US whatever their language."""
    if not (numbers := _NUMBERS.search(text)):
        return (None,)
    if len(numbers[1]) == 4:
        return ("YMD",)
    if numbers[2] == ".":
        return ("DMY",)
    return ("MDY", "DMY") if language in ("en", "en-us") else ("DMY", "MDY")


@functools.lru_cache(maxsize=10_000)
def _parse(text: str, order: str | None, today: object) -> datetime | None:
    """`today` keeps "yesterday" from being remembered."""
    import dateparser

    settings = {"TIMEZONE": "UTC", "RETURN_AS_TIMEZONE_AWARE": True, "REQUIRE_PARTS": ["day", "month"]}
    settings |= {"PREFER_DATES_FROM": "past"} | ({"DATE_ORDER": order} if order else {})
    try:
        found: datetime | None = dateparser.parse(text, settings=settings)
        return found and found.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _end_of_past_year(text: str) -> datetime | None:
    """The latest that an unreadable date can be, so that an old story does not pass as undated."""
    year = _YEAR.search(text)
    return datetime(int(year[0]), 12, 31, tzinfo=UTC) if year and int(year[0]) < now().year else None
