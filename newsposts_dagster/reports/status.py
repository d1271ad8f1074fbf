"""What is waiting, stuck or broken."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.database import Db
from newsposts_dagster.reports.problems import Problem


@dataclass(frozen=True)
class Status:
    last_poll: datetime | None
    items: dict[str, int]  # those still on their way
    posts: dict[str, int]  # likewise
    listed: list[Problem]

    @property
    def problems(self) -> list[str]:
        return [str(problem) for problem in self.listed]


def _counts(db: Db, query: str) -> dict[str, int]:
    return dict(db.all(tuple[str, int], f"{query} GROUP BY 1 ORDER BY 1"))


def status(db: Db, problems: list[Problem]) -> Status:
    return Status(
        listed=problems,
        last_poll=db.first(datetime, "SELECT max(polled_at) FROM sources"),
        items=_counts(db, "SELECT status, count(*) FROM items WHERE in_flight(status)"),
        posts=_counts(db, "SELECT state, count(*) FROM post_parts WHERE unfinished(state)"),
    )


class ListedItem(NamedTuple):
    """A row of `newsposts items`."""

    item_hash: str
    title: str
    link: str
    canonical_url: str
    source: str
    status: str
    reason: str | None
    first_seen_at: datetime
    duplicate_of: str | None


class ListedPost(NamedTuple):
    """A row of `newsposts posts`."""

    item_hash: str
    channel: str
    state: str
    final_text: str
    decision: str
    approver: str | None
    due_at: datetime | None
    published_at: datetime | None
    platform_post_id: str | None
    url: str | None
    error: str | None
    replies: list[dict[str, str | None]]  # each with its text, state, platform_post_id and url
    id: int


def list_items(db: Db, limit: int | None, only_status: str | None) -> list[ListedItem]:
    """Newest first."""
    query = f"""SELECT {", ".join(ListedItem._fields)} FROM items
                WHERE %(status)s::item_status IS NULL OR status = %(status)s::item_status
                ORDER BY first_seen_at DESC, fresh_from DESC LIMIT %(limit)s"""
    return db.all(ListedItem, query, {"limit": limit, "status": only_status})


def page_of_items(db: Db, limit: int, only_status: str | None, before: tuple[datetime, str] | None) -> list[ListedItem]:
    """Newest first, by time and then hash, which never change. `before` is those two of the last row of a page."""
    conditions = [
        "status = %(status)s::item_status" if only_status else "true",
        "(first_seen_at, left(item_hash, 15)) < (%(time)s, left(%(hash)s, 15))" if before else "true",
    ]
    query = f"""SELECT {", ".join(ListedItem._fields)} FROM items WHERE {" AND ".join(conditions)}
                ORDER BY first_seen_at DESC, left(item_hash, 15) DESC LIMIT %(limit)s"""
    time, item_hash = before or (None, None)
    return db.all(ListedItem, query, {"limit": limit, "status": only_status, "time": time, "hash": item_hash})


def list_posts(
    db: Db, limit: int | None, before_id: int | None = None, item_hash: str | None = None
) -> list[ListedPost]:
    """Newest first."""
    conditions = ["true" if before_id is None else "id < %(before)s", "item_hash = %(item)s" if item_hash else "true"]
    query = f"""SELECT {", ".join(ListedPost._fields)} FROM posts WHERE {" AND ".join(conditions)}
                ORDER BY id DESC LIMIT %(limit)s"""
    return db.all(ListedPost, query, {"limit": limit, "before": before_id, "item": item_hash})
