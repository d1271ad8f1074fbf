"""What is waiting, stuck or broken."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.reports.problem_list import list_problems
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
    return dict(db.execute(f"{query} GROUP BY 1 ORDER BY 1").fetchall())


def status(db: Db, sources: Collection[str], channels: Collection[str]) -> Status:
    return Status(
        listed=list_problems(db, sources, channels),
        last_poll=scalar(db, "SELECT max(polled_at) FROM sources"),
        items=_counts(db, "SELECT status, count(*) FROM items WHERE in_flight(status)"),
        posts=_counts(db, "SELECT state, count(*) FROM publish_log WHERE unfinished(state)"),
    )


def list_items(db: Db, limit: int | None, only_status: str | None) -> list[Any]:
    """Newest first."""
    return db.execute(
        """SELECT item_hash, title, link, canonical_url, source, status, reason, first_seen_at, duplicate_of FROM items
           WHERE %(status)s::item_status IS NULL OR status = %(status)s::item_status
           ORDER BY first_seen_at DESC, fresh_from DESC LIMIT %(limit)s""",
        {"limit": limit, "status": only_status},
    ).fetchall()


def list_posts(db: Db, limit: int | None) -> list[Any]:
    """Newest first."""
    return db.execute(
        """SELECT item_hash, channel, state, final_text, decision, approver, due_at, published_at, platform_post_id,
                  url, error
           FROM posts ORDER BY id DESC LIMIT %s""",
        [limit],
    ).fetchall()


def unsent_summary(db: Db, channel: str) -> list[str]:
    """A channel's posts that have not gone out, by state and reason."""
    rows = db.execute(
        """SELECT count(*) AS posts, state, min(error) AS error FROM posts
           WHERE channel = %s AND unfinished(state)
           GROUP BY state ORDER BY state""",
        [channel],
    )
    return [f"{row.posts} {row.state}" + (f" ({row.error})" if row.error else "") for row in rows]
