"""An entry as every kind of source gives it: plain text and a usable link.

The one-line title and summary identify a story and show whether its source has reworded it, so a change in how they
are made would make every stored story look changed. The words of a post come from `text`, when it is drafted.
"""

import functools
import html
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.rules.links import absolute, canonical_url
from newsposts_dagster.rules.text_blocks import ENTITY, WINDOWS_1252, with_enclosed_images
from newsposts_dagster.store.entry_texts import EntryText

MAX_TITLE = 1000
MAX_SUMMARY = 4000
MAX_GUID = 2000

_HIDDEN = re.compile(r"<(?:(?i:(script|style)\b.*?(?:</\1>|$))|!--.*?(?:-->|$))", re.DOTALL)
_INLINE = r"a|abbr|b|big|cite|code|del|em|font|i|ins|mark|s|small|span|strike|strong|sub|sup|tt|u"
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE}|{_INLINE.upper()})(?:\s[^<>]*)?>")  # twice as fast as IGNORECASE
_ANY_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_SPACES = re.compile("   *")  # faster than "  +", since the search is then for two spaces
_MISREAD = re.compile("[\x80-\x9f]")
_TITLE_BREAK = re.compile(r"<br\s*/?>|<img\s[^<>]*>", re.IGNORECASE)


class Entry(NamedTuple):
    link: str  # absolute, as the source gave it
    canonical_url: str
    title: str
    summary: str
    guid: str | None
    published_at: datetime | None
    author: str | None = None
    engagement: float | None = None  # points, stars or votes: comparable only within one source
    unresolved: bool = False  # the link is an aggregator's wrapper, whose target is not known
    categories: tuple[str, ...] = ()
    text: EntryText = EntryText()


_character = functools.lru_cache(maxsize=512)(html.unescape)


def _unescape(text: str) -> str:
    return ENTITY.sub(lambda entity: _character(entity[0]), text) if "&" in text else text


def _squeezed(text: str) -> str:
    """`one_line`, without splitting a long text into its words when only spaces and line feeds lie between them."""
    text = text.replace("\n", " ")
    if not text.isprintable():
        return one_line(_MISREAD.sub(lambda byte: WINDOWS_1252[ord(byte[0])], text))
    return (_SPACES.sub(" ", text) if "  " in text else text).strip()


def plain_text(markup: str) -> str:
    if "<" in markup:
        markup = _ANY_TAG.sub(" ", _INLINE_TAG.sub("", _HIDDEN.sub(" ", markup)))
    return _squeezed(_unescape(markup))


def plain_title(markup: str) -> str:
    """A tag that is never closed is part of the words, as in "Vec<T>" or "The <dialog> element"."""
    if "</" in markup:
        return plain_text(markup)
    return _squeezed(_unescape(_TITLE_BREAK.sub(" ", markup) if "<" in markup else markup))


def make_entry(
    *,
    link: str,
    title: str,
    summary: str = "",
    guid: str | None = None,
    published_at: datetime | None = None,
    author: str | None = None,
    engagement: float | None = None,
    base_url: str | None = None,
    categories: Iterable[str] = (),
    content: str = "",
    feed_title: str = "",
    images: Sequence[str] = (),
) -> Entry | None:
    """None when the link is unusable. `title`, `summary` and `content`, the full text, may hold HTML."""
    url = absolute(link, base_url)
    if url is None:
        return None
    text = shorten(plain_text(summary[: MAX_SUMMARY * 25]), MAX_SUMMARY)
    return Entry(  # by position, which is faster
        url,
        canonical_url(url),
        shorten(plain_title(title[: MAX_TITLE * 25]), MAX_TITLE) or shorten(text, 120),
        text,
        one_line(guid)[:MAX_GUID] if guid else None,
        published_at if published_at and published_at.year > 1 else None,  # Hugo's "no date" is year 1
        shorten(one_line(author), MAX_TITLE) if author else None,
        min(engagement, 1e15) if engagement is not None and engagement >= 0 else None,
        False,
        tuple(categories),
        EntryText(summary, with_enclosed_images(content, images) if images else content, feed_title),
    )
