"""Searches an account's timeline for a post whose reply was lost, where nothing makes a repeat safe."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any

from newsposts_dagster.channels.base import Delivery
from newsposts_dagster.channels.outcomes import Blocked, LookUp, NotWritten, Posted
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import CLOCK_SKEW, now

MOST_PAGES = 50

Rows = list[dict[str, Any]]
Paging = dict[str, str]  # the query parameters that ask for a later page


class RepeatedPage(Blocked):
    """The server ignores paging, so what lies past its first page cannot be read."""


@dataclass(frozen=True)
class Candidate:
    """A post on the platform, compared with the one that was sent."""

    post: Posted
    same: bool
    doubt: str | None = None  # it may be the post, but only a person can say


def plain(text: str) -> str:
    """The text without what any platform may change: Unicode form and white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def earliest(post: Delivery) -> datetime:
    """The oldest time that the platform could have given this post."""
    return (post.first_sent_at or now()) - CLOCK_SKEW


def paged(fetch: Callable[[Paging], tuple[Rows, Paging | None]]) -> Iterator[Rows]:
    """`fetch` gives a page, and how to ask for the next. A new post shifts the pages, but each id comes once."""
    seen, paging = set[str](), Paging()
    for _ in range(MOST_PAGES):
        rows, following = fetch(paging)
        new = {row["id"]: row for row in rows if row["id"] not in seen}
        seen.update(new)
        yield list(new.values())
        if not following:
            return
        if rows and not new:
            raise RepeatedPage(NotWritten("the platform repeats a page, so older posts cannot be searched", "retry"))
        paging = following
    raise Blocked(NotWritten(f"the account has more than {MOST_PAGES} pages of later posts", "retry"))


def search_timeline(
    post: Delivery, pages: Iterable[Rows], compare: Callable[[dict[str, Any], Draft], Candidate]
) -> LookUp:
    """`pages` run from the newest post back. They are read only as far as needed, since reads can cost money."""
    since, doubt = earliest(post), None
    matches: list[Posted] = []
    try:
        for rows in pages:
            page = [compare(row, post.draft) for row in rows]
            recent = [seen for seen in page if seen.post.at is None or seen.post.at >= since]
            matches += [seen.post for seen in recent if seen.same]
            doubt = doubt or next((seen.doubt for seen in recent if seen.doubt), None)
            if page and (oldest := page[-1].post.at) and oldest < (since + CLOCK_SKEW if matches else since):
                break
    except RepeatedPage as repeated:
        doubt = doubt or repeated.outcome.reason
    return LookUp(tuple(matches), conflict=None if matches else doubt)


def search_comments(
    post: Delivery, pages: Iterable[Rows], compare: Callable[[dict[str, Any], Draft], Candidate]
) -> LookUp:
    """A post's comments do not come newest first, so all of them are read."""
    return search_timeline(post, [list(chain.from_iterable(pages))], compare)
