"""Stored requests to change a post: an editor's correction or retraction, or the repair of an incomplete post.

    From                 To          By
    (new)                waiting     `add_correction`, `add_retraction`; a repair is added when its post is published
    waiting, verifying   done        `finish`; at once, by the trigger `change_unsent`, if the post has not left
                         verifying   `verify_later`: a retraction is checked again
                         failed      `give_up`
    failed               waiting     `retry_given_up`, when its channel returns to the config
    any                  withdrawn   a newer request, a new approval, or an editor's resend or drop

A retraction that is not withdrawn also follows its post: `record_retraction_check`, and `waiting` if the post turns up.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from psycopg.abc import Params

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.store import posts
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post


@dataclass(frozen=True)
class PostRequest:
    id: int
    post_id: int
    kind: Literal["correct", "retract", "complete"]
    decision_id: int | None
    state: str
    error: str | None
    tries: int
    lands_by: datetime | None
    requested_at: datetime

    @property
    def lasting_id(self) -> int:
        """For a platform. After a restore, `id` is given out again to other requests."""
        return round(self.requested_at.timestamp() * 1_000_000)


REPLY_TRIES_FIRST = 3  # at deleting a reply, before the parts above it are deleted anyway

_COLUMNS = ", ".join(f"q.{name}" for name in PostRequest.__dataclass_fields__)
_RETRACTION = "post_id = %s AND kind = 'retract' AND state <> 'withdrawn'"
_ADVICE = {
    "correct": "was not corrected: {}\nMend it by hand, or run newsposts correct again",
    "retract": "may still be live, though it is retracted: {}\nDelete it by hand, or run newsposts retract again",
    "complete": "is live but incomplete: {}\nMend it by hand",
}


def retraction_state(db: Db, post: Post) -> str | None:
    """The state of the post's latest retraction, if one stands."""
    return db.first(str, f"SELECT state FROM post_requests WHERE {_RETRACTION} ORDER BY id DESC LIMIT 1", [post.id])


def _open(db: Db, where: str, params: Params) -> list[PostRequest]:
    query = f"""SELECT {_COLUMNS} FROM post_requests q JOIN post_parts p ON p.id = q.post_id
                WHERE q.state IN ('waiting', 'verifying') AND p.state <> 'sending' AND {where}
                ORDER BY q.state <> 'waiting', q.kind <> 'retract', q.id"""
    return db.all(PostRequest, query, params)


def due(db: Db, name: str, channel: Channel, *, skip_backoff: bool) -> list[PostRequest]:
    """`skip_backoff` never skips the wait for an earlier write that may still land.

    A pause stops only repairs: an editor who has paused everything must still be able to take a post down.
    A thread is deleted from its last part up, but a reply that will not go does not keep the rest live.
    """
    return _open(
        db,
        """p.channel = %(name)s AND (%(skip)s OR q.retry_at IS NULL OR q.retry_at <= now()) AND CASE q.kind
           WHEN 'retract' THEN (NOT p.doubted OR p.attempt_deadline + %(settle)s <= now())
                           AND (q.state = 'waiting' OR q.lands_by IS NULL OR q.lands_by <= now())
                           AND NOT EXISTS (
               SELECT FROM post_replies later JOIN post_requests lq ON lq.post_id = later.id AND lq.kind = 'retract'
               WHERE (later.item_hash, later.channel) = (p.item_hash, p.channel) AND later.part > p.part
                 AND lq.state = 'waiting' AND lq.tries < %(patience)s)
           WHEN 'correct' THEN p.platform_post_id IS NOT NULL AND NOT EXISTS (
               SELECT FROM post_requests older WHERE older.post_id = p.id AND older.id < q.id AND older.kind = 'correct'
                 AND (older.state = 'waiting' OR older.lands_by > now()))
           ELSE p.state = 'published' AND NOT (SELECT paused FROM install)
                AND NOT EXISTS (SELECT FROM channels c WHERE c.name = p.channel AND c.paused) END""",
        {"name": name, "skip": skip_backoff, "settle": channel.settle, "patience": REPLY_TRIES_FIRST},
    )


def add_correction(db: Db, post: Post, editor: str, decision_id: int) -> None:
    """It replaces an earlier one, unless that has been tried and so may have landed. The caller has locked the post."""
    _add(db, post, "correct", editor, decision_id, replacing="kind = 'correct' AND state = 'waiting' AND tries = 0")


def add_retraction(db: Db, post: Post, editor: str) -> None:
    """The caller has locked the post."""
    _add(db, post, "retract", editor, None, replacing="kind = 'retract' OR state = 'waiting'")


def _add(db: Db, post: Post, kind: str, editor: str, decision_id: int | None, replacing: str) -> None:
    db.execute(f"UPDATE post_requests SET state = 'withdrawn' WHERE post_id = %s AND ({replacing})", [post.id])
    db.execute(
        "INSERT INTO post_requests (post_id, kind, action_id, decision_id) VALUES (%s, %s, %s, %s)",
        [post.id, kind, posts.record_action(db, post, kind, editor), decision_id],
    )


def _move(db: Db, request: PostRequest, **changes: object) -> bool:
    """False if an editor has withdrawn it, or another worker has moved it, since it was read."""
    query = f"UPDATE post_requests SET {', '.join(f'{c} = %s' for c in changes)} WHERE id = %s AND state = %s"
    with db.transaction():
        posts.locked(db, request.post_id)  # always before its requests and its review
        return bool(db.execute(query, [*changes.values(), request.id, request.state]).rowcount)


def begin_try(db: Db, request: PostRequest) -> bool:
    return _move(db, request, tries=request.tries + 1, retry_at=now() + backoff(request.tries + 1))


def undo_try(db: Db, request: PostRequest) -> None:
    _move(db, request, tries=request.tries, retry_at=None)


def fail_try(db: Db, request: PostRequest, reason: str) -> None:
    _move(db, request, error=explain(reason))


def may_land_by(db: Db, request: PostRequest, time: datetime | None) -> bool:
    return _move(db, request, lands_by=time)


def verify_later(db: Db, request: PostRequest, at: datetime, *, just_deleted: bool) -> None:
    """Nobody can skip the wait that follows a deletion."""
    lands_by = {"lands_by": at} if just_deleted else {}
    _move(db, request, state="verifying", error=None, tries=0, retry_at=at, **lands_by)


def finish(db: Db, request: PostRequest) -> None:
    _move(db, request, state="done", error=None)


def finish_correction(db: Db, request: PostRequest, post: Post, revision_id: int) -> None:
    """The platform has taken the new text, so the ledger does too."""
    with db.transaction():
        if posts.locked(db, post.id).state != "retracted":
            db.execute("SELECT take_correction(%s)", [request.id])
        posts.note(db, post, "corrected", f"revision {revision_id}", post.platform_post_id)
        if post.state == "needs_person":  # it had drifted, and now reads as approved again
            posts.adopt(db, post.id, Posted(str(post.platform_post_id)))
        finish(db, request)


def record_retraction_check(db: Db, post: Post, fault: str | None) -> None:
    """What the audit saw of a retracted post: that it is gone, or else `fault`."""
    query = f"UPDATE post_requests SET state = %s, error = %s WHERE {_RETRACTION} AND (%s OR state <> 'done')"
    db.execute(query, ["failed" if fault else "done", fault, post.id, bool(fault)])


def give_up(db: Db, request: PostRequest, reason: str) -> None:
    reason = explain(reason, 500)
    with db.transaction():
        post = posts.locked(db, request.post_id)
        if not _move(db, request, state="failed", error=reason):
            return
        message = f"{post.label} {_ADVICE[request.kind].format(reason)}" + (f"\n{post.url}" if post.url else "")
        raise_alert(db, NoticeCode.REQUEST_OUTCOME, message, request.id, f"{request.tries} {request.state}")
        if request.kind == "retract" and post.state == "uncertain":
            posts.ask_person(db, post, PostCode.RETRACTION_FAILED.reason())


def give_up_outside(db: Db, channels: list[str]) -> None:
    for request in _open(db, "p.channel <> ALL(%s::text[])", [channels]):
        give_up(db, request, "its channel is no longer in the config")


def retry_given_up(db: Db, channel: str, since: datetime) -> None:
    db.execute(
        """UPDATE post_requests SET state = 'waiting', tries = 0, retry_at = NULL, error = NULL
           WHERE id IN (SELECT q.id FROM latest_requests q JOIN post_parts p ON p.id = q.post_id
                        WHERE p.channel = %s AND q.state = 'failed' AND q.changed_at >= %s)""",
        [channel, since],
    )
