"""Makes outside text safe to store and show."""

import itertools
import re
from typing import TYPE_CHECKING

from newsposts_dagster.core.secrets import redact

if TYPE_CHECKING:
    import regex

# Postgres refuses NUL and lone surrogates; the other controls drive terminals or reorder what a reader sees.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202d\u202e\ufeff\ufffe\uffff]")


def printable(text: str) -> str:
    return text if text.isprintable() else UNPRINTABLE.sub("", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def without_spare_signs(text: str, tags: "re.Pattern[str] | regex.Pattern[str]", most: int) -> str:
    """Each hashtag, cashtag or mention past the limit loses its sign, and keeps its word."""
    seen = itertools.count()
    return tags.sub(lambda tag: tag[0] if next(seen) < most else tag[0][1:], text)


def explain(cause: object, limit: int = 300) -> str:
    """An exception, or a server's words, as one short line without secrets."""
    return shorten(one_line(redact(str(cause) or type(cause).__name__)), limit)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def utf16_length(text: str) -> int:
    """As JavaScript and Java count, and so many platforms."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
