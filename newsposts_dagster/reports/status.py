"""What is waiting, stuck or broken."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from newsposts_dagster.core.database import Db, scalar


@dataclass(frozen=True)
class Status:
    last_poll: datetime | None
    items: dict[str, int]  # those still on their way
    posts: dict[str, int]  # likewise
    problems: list[str]


def _counts(db: Db, query: str) -> dict[str, int]:
    return dict(db.execute(f"{query} GROUP BY 1 ORDER BY 1").fetchall())


def status(db: Db, sources: Collection[str], channels: Collection[str]) -> Status:
    problems = db.execute(
        """SELECT message FROM alerts WHERE cleared_at IS NULL AND NOT notice
           UNION ALL
           SELECT 'All channels are paused; run newsposts resume' FROM install WHERE paused
           UNION ALL
           SELECT format('Channel "%%s" is paused; run newsposts resume %%s', name, name)
           FROM channels WHERE paused AND name = ANY(%(channels)s::text[])
           UNION ALL
           SELECT format('Channel "%%s" is waiting: %%s', name, held)
           FROM channels WHERE throttled AND held_until > now() AND name = ANY(%(channels)s::text[])
           UNION ALL
           SELECT format('Source "%%s" is %%s: %%s', name, replace(outcome::text, 'failed', 'failing'), error)
           FROM sources WHERE outcome IN ('throttled', 'unauthorised', 'failed') AND name = ANY(%(sources)s::text[])
             AND NOT needs_person AND failures < 3  -- those have an alert
           UNION ALL
           SELECT format('Item %%s has no draft: %%s', left(item_hash, 8), reason)
           FROM items WHERE status = 'failed'
           UNION ALL
           SELECT format('Post %%s %%s needs a person: %%s; see newsposts resolve', left(item_hash, 8), channel, error)
           FROM publish_log p WHERE unfinished(state) AND state = 'needs_person'  -- a restore raises no alerts
             AND NOT EXISTS (SELECT FROM alerts WHERE cause = 'post ' || p.id AND cleared_at IS NULL)
           UNION ALL
           SELECT format('The %%s of post %%s %%s %%s', q.name, left(p.item_hash, 8), p.channel,
                         CASE q.state WHEN 'failed' THEN 'failed' ELSE 'is waiting' END) || concat(': ' || q.error)
           FROM latest_requests q JOIN publish_log p ON p.id = q.post_id
           WHERE q.state = 'waiting' OR q.state = 'failed' AND q.changed_at > now() - interval '3 days'""",
        {"sources": list(sources), "channels": list(channels)},
    )
    return Status(
        problems=[row.message for row in problems],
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
