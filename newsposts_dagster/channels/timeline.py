"""Searches an account's timeline for a post whose reply was lost, where nothing makes a repeat safe."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from newsposts_dagster.channels.base import Delivery
from newsposts_dagster.channels.outcomes import Blocked, LookUp, NotWritten, Posted
from newsposts_dagster.core.clock import CLOCK_SKEW, now

MOST_PAGES = 50


@dataclass(frozen=True)
class Sighting:
    post: Posted
    same: bool
    doubt: str | None = None  # it may be the post, but only a person can say


def plain(text: str) -> str:
    """Less what any platform may change: Unicode form and white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def earliest(post: Delivery) -> datetime:
    """The oldest time that the platform could have given this post."""
    return (post.first_sent_at or now()) - CLOCK_SKEW


def page_numbers() -> Iterator[int]:
    yield from range(MOST_PAGES)
    raise Blocked(NotWritten(f"the account has more than {MOST_PAGES} pages of later posts", "retry"))


def search_timeline(post: Delivery, pages: Iterable[Sequence[Sighting]]) -> LookUp:
    """`pages` run from the newest post back. They are read only as far as needed, since reads can cost money."""
    since, doubt = earliest(post), None
    matches: dict[str, Posted] = {}  # by id: a new post shifts the pages, so one can show twice
    for page in pages:
        recent = [seen for seen in page if seen.post.at is None or seen.post.at >= since]
        matches |= {seen.post.id: seen.post for seen in recent if seen.same}
        doubt = doubt or next((seen.doubt for seen in recent if seen.doubt), None)
        if page and (oldest := page[-1].post.at) and oldest < (since + CLOCK_SKEW if matches else since):
            break
    return LookUp(tuple(matches.values()), conflict=None if matches else doubt)
