"""The stored requests to change a post: which are due, and what became of each."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from psycopg.rows import class_row

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.store import posts
from newsposts_dagster.store.alerts import raise_alert


@dataclass(frozen=True)
class Request:
    id: int
    post_id: int
    kind: Literal["correct", "retract", "complete"]
    decision_id: int | None
    state: str
    error: str | None
    tries: int
    lands_by: datetime | None
    requested_at: datetime


_COLUMNS = ", ".join(f"q.{name}" for name in Request.__dataclass_fields__)
_ADVICE = {
    "correct": "was not corrected: {}\nMend it by hand, or run newsposts correct again",
    "retract": "may still be live, though it is retracted: {}\nDelete it by hand, or run newsposts retract again",
    "complete": "is live but incomplete: {}\nMend it by hand",
}


def _open(db: Db, where: str, params: Any) -> list[Request]:
    query = f"""SELECT {_COLUMNS} FROM post_requests q JOIN publish_log p ON p.id = q.post_id
                WHERE q.state IN ('waiting', 'verifying') AND p.state <> 'sending' AND {where}
                ORDER BY q.state <> 'waiting', q.kind <> 'retract', q.id"""
    return db.cursor(row_factory=class_row(Request)).execute(query, params).fetchall()


def due(db: Db, name: str, channel: Channel, *, eager: bool) -> list[Request]:
    """An eager caller skips the backoff, but never the wait for a request that may still land.

    A pause stops only repairs: an editor who has paused everything must still be able to take a post down.
    """
    return _open(
        db,
        """p.channel = %(name)s AND (%(eager)s OR q.retry_at IS NULL OR q.retry_at <= now()) AND CASE q.kind
           WHEN 'retract' THEN (NOT p.doubted OR p.attempt_deadline + %(settle)s <= now())
                           AND (q.state = 'waiting' OR q.lands_by IS NULL OR q.lands_by <= now())
           WHEN 'correct' THEN p.platform_post_id IS NOT NULL AND NOT EXISTS (
               SELECT FROM post_requests older WHERE older.post_id = p.id AND older.id < q.id AND older.kind = 'correct'
                 AND (older.state = 'waiting' OR older.lands_by > now()))
           ELSE p.state = 'published' AND NOT (SELECT paused FROM install)
                AND NOT EXISTS (SELECT FROM channels c WHERE c.name = p.channel AND c.paused) END""",
        {"name": name, "eager": eager, "settle": channel.settle},
    )


def update(db: Db, request: Request, **changes: Any) -> bool:
    """False if an editor has withdrawn it, or another worker has moved it, since it was read."""
    query = f"UPDATE post_requests SET {', '.join(f'{c} = %s' for c in changes)} WHERE id = %s AND state = %s"
    with db.transaction():
        posts.locked(db, request.post_id)  # always before its requests and its card
        return bool(db.execute(query, [*changes.values(), request.id, request.state]).rowcount)


def give_up(db: Db, request: Request, reason: str) -> None:
    reason = explain(reason, 500)
    with db.transaction():
        post = posts.locked(db, request.post_id)
        if not update(db, request, state="failed", error=reason):
            return
        message = f"Post {post.name} {_ADVICE[request.kind].format(reason)}" + (f"\n{post.url}" if post.url else "")
        raise_alert(db, f"request {request.id} {request.tries} {request.state}", message, notice=True)
        if request.kind == "retract" and post.state == "uncertain":
            posts.hand_over(db, post, "needs_person", "it is retracted, but may be live")


def give_up_outside(db: Db, channels: list[str]) -> None:
    for request in _open(db, "p.channel <> ALL(%s::text[])", [channels]):
        give_up(db, request, "its channel is no longer in the config")
