"""Rewrites a feed's unusual dates as ISO 8601. The feed parsers would drop a zone or a PM, or swap day and month."""

import functools
import html
import json
import re
import time
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from newsposts_dagster.core.clock import now, parse_time

SECONDS_A_DOCUMENT = 3  # for dateparser, which may try two hundred languages on a date
RECENT = timedelta(days=2)
BUDDHIST_ERA = 543  # years ahead
ERAS = {"令和": 2018, "平成": 1988, "民國": 1911, "民国": 1911}  # the year before each one's first

# The parsers take a day or a time that does not exist for no date at all, and a Buddhist year for the future.
_DAY = rb"(?:0?[1-9]|1\d|2[0-8]|(?:29|30)(?! Feb)|31(?! Feb| Apr| Jun| Sep| Nov))"
_MONTH = rb"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_MONTH_AND_DAY = rb"(?!02-29|02-3|(?:0[469]|11)-31)(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_TIME = rb"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d)?"
_RFC_822 = rb"(?:\w{3}, )?%s %s (?!25)\d{4} %s (?:[+-]\d{4}|GMT|UTC?|Z|[ECMP][SD]T)" % (_DAY, _MONTH, _TIME)
_ISO_8601 = rb"(?!25)\d{4}-%s(?:T%s(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?" % (_MONTH_AND_DAY, _TIME)
_USUAL = re.compile(_RFC_822 + rb"|" + _ISO_8601)
_UNUSUAL_IN_XML = re.compile(
    rb"(<(?:pub[Dd]ate|published|updated|issued|modified|d(?:c:d)?ate|dcterms:(?:date|issued|modified)"
    rb"|a(?:tom|10):(?:published|updated))(?:>|\s[^<>]{0,500}(?<!/)>))"
    rb"(?!\s{0,99}(?:" + _USUAL.pattern + rb")\s{0,99}<)"
    rb"(?:\s{0,99}<!\[CDATA\[([^\]<]{1,200})]]>|([^<]{1,400})(?=</))"
)
_UNUSUAL_IN_JSON = re.compile(
    rb'("date_(?:published|modified)"\s{0,99}:\s{0,99})(?!"' + _ISO_8601 + rb'")'
    rb'("(?:[^"\\\0-\x1f]|\\[/nrt]|\\u[0-9a-fA-F]{4}){1,200}"|[1-9]\d{7,13}(?:\.\d{1,9})?(?![\d.eE]))'
)
_LANGUAGE = re.compile(rb"""(?:<(?:dc:)?language>\s*|xml:lang=["']|"language"\s*:\s*")([\w-]+)""")
_NUMBERS = re.compile(r"(?<![\d:])(\d{1,4})\s?([./-])\s?\d\d?\s?\2\s?\d")
_WEEKDAY = re.compile(r"^[^\W\d]+\.?,\s*(?=\d\d?\W+\w+\W+\d{2})")
_YEAR = re.compile(r"(?<![\d+:])(?:19|20)\d\d(?!\d)")
_COMPACT = re.compile(r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:[T ]?(\d\d)(\d\d)(\d\d)?)?(?![\d:])")
_DOTTED_HALF_DAY = re.compile(r"(?<=[\d ])([ap])\. ?m\b\.?", re.IGNORECASE)
_ERA_YEAR = re.compile(rf"(?:中華)?({'|'.join(ERAS)}) ?(\d{{1,3}}|元)")
_BUDDHIST_YEAR = re.compile(r"(?:พ\.ศ\. ?)?(?<![\d+:])(25\d\d)(?!\d)")
_FROM_THE_TIME = re.compile(r"[\sT,|–-]+\d\d?[:h時时]\d.*")
_LAST_DAYS = re.compile(r"(?<!\d)(?:29|30|31)(?!\d)")


def with_iso_dates(body: bytes, is_json: bool = False) -> bytes:
    """`body` is XML or JSON, in UTF-8."""
    iso = _rewriter(body)

    def in_xml(match: re.Match[bytes]) -> bytes:
        written = (match[2] or match[3]).strip()
        return match[1] + (written if _USUAL.fullmatch(written) else iso(html.unescape(written.decode())))

    def in_json(match: re.Match[bytes]) -> bytes:
        return b'%s"%s"' % (match[1], iso(json.loads(match[2], parse_int=str, parse_float=str)))

    return _UNUSUAL_IN_JSON.sub(in_json, body) if is_json else _UNUSUAL_IN_XML.sub(in_xml, body)


def _rewriter(body: bytes) -> Callable[[str], bytes]:
    """For the dates of one document."""
    deadline = time.thread_time() + SECONDS_A_DOCUMENT

    def iso(text: str) -> bytes:
        declared = _LANGUAGE.search(body, 0, 5000)
        language = declared[1].decode().lower() if declared else "en"
        at = read_date(text, language) if time.thread_time() < deadline else _end_of_past_year(_gregorian(text))
        return at.isoformat().encode() if at else b""

    return iso


def read_date(text: str, language: str = "en") -> datetime | None:
    """In any language. With no zone, it is UTC.

    If only a part can be read, it is the latest that the date can be, so that an old story does not pass as undated.
    """
    if text.startswith("20") and text[4:5] == "-" and (exact := parse_time(text)):
        return exact
    text = _gregorian(text)
    return _read(text, language) or _end_of_day(text, language) or _end_of_past_year(text)


def _gregorian(text: str) -> str:
    """With the calendars and the ways of writing that dateparser does not know changed into those that it does."""
    text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), " ".join(text.split()))
    text = _ERA_YEAR.sub(lambda year: str(ERAS[year[1]] + int(year[2].replace("元", "1"))), text)
    text = _COMPACT.sub(lambda parts: "{}-{}-{}T{}:{}:{}".format(*parts.groups("00")), text)
    text = _BUDDHIST_YEAR.sub(lambda year: str(int(year[1]) - BUDDHIST_ERA), text)
    text = _WEEKDAY.sub("", text)  # it may be in another language than the month
    return _DOTTED_HALF_DAY.sub(r"\1m", text)


def _read(text: str, language: str) -> datetime | None:
    at = now()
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
    # It strips marks as if they were accents, and Thai's March differs from its January only by one.
    settings["NORMALIZE"] = not re.search("[\u0e00-\u0e7f]", text)
    try:
        found: datetime | None = dateparser.parse(text, settings=settings)
        return found and found.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _end_of_day(text: str, language: str) -> datetime | None:
    """For a time or a zone that cannot be read, or a day that its month does not have."""
    if not _YEAR.search(day := _FROM_THE_TIME.sub("", text)):
        return None
    for written, days in ((day, 1), (_LAST_DAYS.sub("28", day), 4)):
        if found := _read(written, language):
            return found + timedelta(days=days, minutes=-1)
    return None


def _end_of_past_year(text: str) -> datetime | None:
    year = _YEAR.search(text)
    return datetime(int(year[0]), 12, 31, tzinfo=UTC) if year and int(year[0]) < now().year else None
