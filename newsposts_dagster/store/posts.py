"""The ledger: one post for each item and channel. Each change of a post's state is a function here.

    From                   To            By
    (an approval)          scheduled     the trigger `schedule_posts`, which also renews an expired or dropped post
    scheduled              sending       `begin_attempt`
                           expired       `expire`
                           dropped       `drop_unsent`, `drop_imported`, or a retraction
                           needs_person  `ask_person`, `ask_person_in_doubt`, `hold_shared_link`
    sending                published     `mark_posted`
                           uncertain     `mark_unknown`; `doubt_orphans` if its worker has stopped
                           scheduled     `mark_not_written`, on proof that nothing was written
                           failed        likewise, when it is refused for good or has had all its tries
    uncertain              published     `adopt`, when a search finds it
                           sending       `begin_attempt`, only where the platform makes a repeat safe
                           needs_person  `ask_person`
    needs_person, failed   published     `confirm_posted` by an editor, or `adopt`
                           scheduled     `resend` by an editor
                           dropped       `drop` by an editor, or a retraction (`drop_not_found`)
    expired, dropped       published     `adopt`, if it turns up
    published              retracted     `mark_retracted`
                           needs_person  `mark_drifted`
    scheduled, uncertain   needs_person  `set_aside` while its channel is out of the config; `bring_back` undoes it

`publishing/resend_rules.py` decides when a post is sent again. A hold is a reason (`post_reasons.py`), not a state.
A reply of a thread is a `Post` too, and makes the same moves: see `replies.py`.
A restore sends every unfinished post to a person (`posts_after_restore` in SQL). The trigger `guard_move` refuses any
other move. The channel's lock can be lost unnoticed, so a post that has changed since it was read is left alone.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal
from uuid import UUID

from psycopg.abc import Params
from psycopg.types.json import Jsonb

from newsposts_dagster.channels.base import Delivery, ReplyTo
from newsposts_dagster.channels.outcomes import LivePost, Posted
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.roles import Role
from newsposts_dagster.core.text import explain
from newsposts_dagster.store import replies
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.alerts import AlertCode, NoticeCode, clear_alert, raise_alert
from newsposts_dagster.store.post_reasons import PostCode, PostReason


@dataclass(frozen=True)
class Post:
    id: int
    item_hash: str
    channel: str
    state: str
    error: str | None
    key: UUID
    handle: dict[str, Any]
    fresh_from: datetime
    wanted_at: datetime
    chosen: bool
    due_at: datetime
    retry_at: datetime | None
    attempt: int
    failures: int
    looks: int
    doubted: bool
    first_sent_at: datetime | None
    attempt_deadline: datetime | None
    platform_post_id: str | None
    revision_id: int
    action_id: int | None
    url: str | None
    published_at: datetime | None
    part: int  # 0 for the post itself, and from 1 for the replies of its thread

    @property
    def name(self) -> str:
        """As `newsposts resolve` takes it."""
        return f"{self.item_hash[:8]} {self.channel}"

    @property
    def label(self) -> str:
        return f"Reply {self.part} of {self.name}" if self.part else f"Post {self.name}"

    @property
    def may_be_live(self) -> bool:
        return self.doubted or self.platform_post_id is not None

    @property
    def is_in_doubt(self) -> bool:
        """It may be live, under an id that is not known."""
        return self.doubted and self.platform_post_id is None


_COLUMNS = ", ".join(Post.__dataclass_fields__)


def select_posts(db: Db, where: str, params: Params | None = None) -> list[Post]:
    """Among posts and their replies."""
    return db.all(Post, f"SELECT {_COLUMNS} FROM post_parts p WHERE {where}", params)


def load_post(db: Db, post_id: int) -> Post:
    return select_posts(db, "id = %s", [post_id])[0]


def locked(db: Db, post_id: int) -> Post:
    """The post as it is now, locked until the transaction ends."""
    return select_posts(db, "id = %s FOR NO KEY UPDATE", [post_id])[0]


def lock_posts_of(db: Db, item_hash: str) -> list[Post]:
    """With their replies, each after its parent. Waiting for a part's lock can let the next be added."""
    seen: list[Post] | None = None
    while (now_locked := select_posts(db, "item_hash = %s ORDER BY id FOR NO KEY UPDATE", [item_hash])) != seen:
        seen = now_locked
    return now_locked


def thread_of(db: Db, post: Post) -> list[Post]:
    """The parts that have a row, in order."""
    return select_posts(db, "item_hash = %s AND channel = %s ORDER BY part", [post.item_hash, post.channel])


def retraction_stands(db: Db, post: Post) -> bool:
    return db.one(bool, "SELECT retraction_stands(%s)", [post.id])


def is_gone(db: Db, post: Post, platform_post_id: str | None = None) -> bool:
    """Whether the post, or this match for it, was last seen to be deleted from the platform."""
    return db.one(bool, "SELECT is_gone(%s, %s)", [post.id, platform_post_id or post.platform_post_id])


def owned_by_others(db: Db, post: Post, ids: list[str]) -> set[str]:
    """Which of these platform ids belong to other posts of the same account."""
    query = """SELECT platform_post_id FROM post_parts
               WHERE channel = ANY(%s::text[]) AND platform_post_id = ANY(%s) AND id <> %s"""
    return set(db.all(str, query, [on_same_account(db, post.channel), ids, post.id]))


def change_reported_at(db: Db, post: Post) -> datetime | None:
    """When the post was found changed on the platform, unless it has been corrected since."""
    query = """SELECT CASE event WHEN 'changed' THEN at END FROM publish_attempts
               WHERE post_id = %s AND event IN ('changed', 'corrected') ORDER BY id DESC LIMIT 1"""
    return db.first(datetime, query, [post.id])


def approved_draft(db: Db, post: Post) -> Draft:
    """The whole thread, from the approved revision itself."""
    query = "SELECT content -> %s FROM revisions WHERE id = %s"
    return Draft.model_validate(db.one(dict[str, Any], query, [post.channel, post.revision_id]))


def delivery(db: Db, post: Post, draft: Draft | None = None) -> Delivery:
    """What to send. `draft` is its approved one, if the caller has that at hand."""
    part = (draft or approved_draft(db, post)).part(post.part)
    if not post.part:
        return Delivery(db.one(UUID, "SELECT settle_key(%s)", [post.id]), part, post.handle, post.first_sent_at)
    above = [each.platform_post_id or "" for each in thread_of(db, post)]
    return Delivery(post.key, part, post.handle, post.first_sent_at, ReplyTo(above[0], above[post.part - 1]))


def note(db: Db, post: Post, event: str, detail: str | None = None, platform_post_id: str | None = None) -> None:
    """Add to the post's evidence, which `newsposts why` shows."""
    db.execute(
        "INSERT INTO publish_attempts (post_id, attempt, event, detail, platform_post_id) VALUES (%s, %s, %s, %s, %s)",
        [post.id, post.attempt, event, detail and explain(detail, 1000), platform_post_id],
    )


def _move(db: Db, post: Post, reason: PostReason | None = None, **changes: object) -> Post | None:
    """None if someone else has moved the post since it was read."""
    if reason:
        changes |= {"error_code": reason.code.value, "error": reason.text}
    table = "post_replies" if post.part else "publish_log"
    query = f"""UPDATE {table} SET {", ".join(f"{column} = %s" for column in changes)}
                WHERE id = %s AND state = %s AND attempt = %s AND revision_id = %s AND action_id IS NOT DISTINCT FROM %s
                RETURNING {_COLUMNS}"""
    values = [Jsonb(value) if isinstance(value, dict) else value for value in changes.values()]
    return db.first(Post, query, [*values, post.id, post.state, post.attempt, post.revision_id, post.action_id])


# Sending


def begin_attempt(db: Db, post: Post, handle: dict[str, Any], timeout: timedelta) -> Post | None:
    """Commit `sending`. Only then may the request leave."""
    at = now()
    with db.transaction():
        if retraction_stands(db, locked(db, post.id)) or (post.part and not may_reply(db, post)):
            return None
        sending = _move(
            db,
            post,
            state="sending",
            attempt=post.attempt + 1,
            handle=handle,
            sent_at=at,
            first_sent_at=post.first_sent_at if post.doubted else at,
            attempt_deadline=at + timeout,
            retry_at=None,
            looks=0,
        )
        if sending:
            note(db, sending, "sending")
    return sending


def may_reply(db: Db, reply: Post) -> bool:
    """The part before it is published, and the thread is not retracted."""
    return db.one(bool, "SELECT may_reply(%s, %s, %s)", [reply.item_hash, reply.channel, reply.part])


def mark_posted(db: Db, post: Post, posted: Posted) -> None:
    with db.transaction():
        note(db, post, "posted", posted.url, posted.id)
        _publish(db, post.id, posted, sent_at=now())


def mark_unknown(db: Db, post: Post, detail: str) -> None:
    with db.transaction():
        note(db, post, "unknown", detail)
        _move(db, post, PostCode.OUTCOME_UNKNOWN.reason(detail), state="uncertain")


@dataclass(frozen=True)
class AfterRefusal:
    state: Literal["scheduled", "failed", "uncertain"]
    failures: int
    retry_at: datetime | None


def mark_not_written(db: Db, post: Post, detail: str, then: AfterRefusal) -> None:
    reason = PostCode.NOT_WRITTEN.reason(detail)
    with db.transaction():
        note(db, post, "not_written", detail)
        if then.state == "failed":
            _hand_over(db, post, reason, "failed", failures=then.failures)
        else:
            _move(db, post, reason, state=then.state, failures=then.failures, retry_at=then.retry_at)


def doubt_orphans(db: Db, channel: str) -> None:
    """The caller holds the channel's lock, so whoever was sending these posts has stopped."""
    detail = "the worker stopped while sending"
    for post in select_posts(db, "channel = %s AND state = 'sending'", [channel]):
        with db.transaction():
            if _move(db, post, PostCode.OUTCOME_UNKNOWN.reason(detail), state="uncertain"):
                note(db, post, "unknown", detail)


def adopt(db: Db, post_id: int, posted: Posted) -> None:
    """Accept that the post is live, whatever state it has reached meanwhile."""
    with db.transaction():
        _publish(db, post_id, posted)


def _publish(db: Db, post_id: int, posted: Posted, **changes: object) -> None:
    post = locked(db, post_id)
    if post.state in ("published", "retracted"):
        if post.platform_post_id != posted.id:
            both = f"{post.platform_post_id} and {posted.id}"
            raise_alert(db, NoticeCode.POSTED_TWICE, f"{post.label} is live twice, as {both}; delete one", post.id)
        return
    if post.state == "scheduled":  # an editor asked for a resend, and the first send has turned up after all
        post = _move(db, post, state="needs_person") or post
    if post.platform_post_id != posted.id:  # otherwise it had drifted, and keeps its address and time
        changes |= {"platform_post_id": posted.id, "url": posted.url, "published_at": posted.at or now()}
    _move(db, post, None, state="published", retry_at=None, error=None, **changes)
    if retraction_stands(db, post):  # perhaps given up for lack of anything to delete
        db.execute(
            """UPDATE post_requests SET state = 'waiting', tries = 0, retry_at = NULL, error = NULL
               WHERE post_id = %s AND kind = 'retract' AND state <> 'withdrawn'""",
            [post.id],
        )
    elif posted.incomplete:
        db.execute(
            "INSERT INTO post_requests (post_id, kind, error, retry_at) VALUES (%s, 'complete', %s, %s)",
            [post.id, explain(posted.incomplete), now() + backoff(1)],
        )
    clear_alert(db, AlertCode.POST, post.id)
    _start_next_reply(db, post)


def _start_next_reply(db: Db, post: Post) -> None:
    """`post` is as it was before it was published."""
    if not (reply := replies.add_next(db, post.id)):
        return
    if reply.doubted_since:
        ask_person_in_doubt(db, load_post(db, reply.id), PostCode.THREAD_SENT_BEFORE.reason(), reply.doubted_since)
        replies.extend_requests(db, post.id, reply.id)
    elif post.state == "dropped":  # it has turned up late, and the editor had ended the thread there
        drop_unsent(db, load_post(db, reply.id), PostCode.DROPPED.reason("an editor, with the part before it"))


# Waiting. The state stays as it is.


def postpone(db: Db, post: Post, until: datetime, reason: PostReason | None = None) -> bool:
    return bool(_move(db, post, reason, retry_at=until))


def search_again(db: Db, post: Post, at: datetime, looks: int, reason: PostReason | None = None) -> None:
    _move(db, post, reason, retry_at=at, looks=looks)


def keep_upload(db: Db, post: Post, handle: dict[str, Any], progress: str) -> Post | None:
    """None if anyone else has moved the post on. A worker that lost its lock must not undo another's upload."""
    with db.transaction():
        if locked(db, post.id).handle != post.handle or retraction_stands(db, post):
            return None
        return _move(db, post, PostCode.UPLOADING.reason(progress), handle=handle)


def keep_match(db: Db, post: Post, match: Posted) -> None:
    """Record what a search found. It may add to the post's handle, but changes nothing in it."""
    note(db, post, "found", match.url, match.id)
    if match.handle:
        db.execute("UPDATE post_parts SET handle = %s || handle WHERE id = %s", [Jsonb(match.handle), post.id])


def recheck_links_now(db: Db) -> None:
    query = "UPDATE post_parts SET retry_at = NULL WHERE state = 'scheduled' AND error_code = ANY(%s::text[])"
    codes = PostCode.SOURCE_GONE, PostCode.AWAITING_ARTICLE, PostCode.AWAITING_RETRACTION
    db.execute(query, [[code.value for code in codes]])


# Stopping


def ask_person(db: Db, post: Post, reason: PostReason, search_at: datetime | None = None) -> None:
    _hand_over(db, post, reason, "needs_person", **{"retry_at": search_at} if search_at else {})


def ask_person_in_doubt(db: Db, post: Post, reason: PostReason, since: datetime) -> None:
    """For a post that another copy of the database may have sent, at any time from `since`."""
    at = now()
    _hand_over(db, post, reason, "needs_person", doubted=True, first_sent_at=since, sent_at=at, attempt_deadline=at)


def _hand_over(db: Db, post: Post, reason: PostReason, state: str, **changes: object) -> None:
    with db.transaction():
        # A send that failed is dropped at once if its retraction was waiting.
        if _move(db, post, reason, state=state, **changes) and locked(db, post.id).state == state:
            how = f"newsposts resolve {post.name} (--posted ID | --resend | --drop) --as EDITOR"
            message = f"{post.label} needs a person: {reason.text}\nSettle it with: {how}"
            raise_alert(db, AlertCode.POST, message, post.id)


def expire(db: Db, post: Post, reason: PostReason) -> bool:
    return bool(_move(db, post, reason, state="expired"))


def drop_unsent(db: Db, post: Post, reason: PostReason) -> None:
    _move(db, post, reason, state="dropped")


def drop_imported(db: Db, item_hashes: list[str], why: str) -> None:
    """Another tool has posted these stories. The caller has locked their posts."""
    for post in select_posts(db, "item_hash = ANY(%s::text[]) AND state = 'scheduled' ORDER BY id", [item_hashes]):
        drop_unsent(db, post, PostCode.IMPORTED.reason(why))


def hold_shared_link(db: Db, post_id: int, title: str, why: str) -> None:
    """Another tool has posted a link that this story shares with others."""
    post, reason = locked(db, post_id), PostCode.SHARED_LINK.reason(why)
    _move(db, post, reason, state="needs_person")
    raise_alert(db, AlertCode.POST, f'The post of "{title}" on {post.channel} needs a person: {reason.text}', post.id)


def set_aside(db: Db, channel: str) -> None:
    """The channel has left the config. The caller holds its lock."""
    doubt_orphans(db, channel)
    for post in select_posts(db, "channel = %s AND state IN ('scheduled', 'uncertain')", [channel]):
        _move(db, post, PostCode.CHANNEL_REMOVED.reason(channel), state="needs_person", left_as=post.state)


def bring_back(db: Db, channels: Collection[str]) -> None:
    """These channels are in the config. Posts that were set aside go back as they were, with their chosen times."""
    for post in select_posts(db, "left_as IS NOT NULL AND channel = ANY(%s::text[]) ORDER BY id", [list(channels)]):
        query = "UPDATE post_parts SET state = left_as, error = NULL WHERE id = %s AND left_as IS NOT NULL"
        db.execute(query, [post.id])


# After publishing


def mark_drifted(db: Db, post: Post, live: LivePost | None) -> str:
    """A published post has been changed, hidden or deleted on the platform. Returns which, in words."""
    code = PostCode.CHANGED if live else PostCode.GONE
    drift = (live.hidden or "it was changed on the platform") if live else "it is no longer on the platform"
    with db.transaction():
        note(db, post, code.value, drift, post.platform_post_id)
        if post.state == "published":
            ask_person(db, post, code.reason(drift, post.platform_post_id))
    return drift


def mark_retracted(db: Db, post_id: int) -> None:
    """The post has been deleted from the platform, as an editor asked."""
    with db.transaction():
        post = locked(db, post_id)
        if post.state in ("needs_person", "dropped"):  # after drift
            post = _move(db, post, state="published") or post
        _move(db, post, state="retracted", error=None)
        clear_alert(db, AlertCode.POST, post.id)


def drop_not_found(db: Db, post: Post, request_id: int) -> None:
    """A retraction searched for a post in doubt, and found nothing to delete. The caller has locked the post."""
    if post.state == "uncertain":
        _move(db, post, state="needs_person")
    db.execute("SELECT drop_retracted(%s)", [request_id])


# By an editor. The caller has locked the post in a transaction, and checked that the editor may do this.


def record_action(
    db: Db, post: Post, action: str, editor: str, detail: str | None = None, role: Role | None = None
) -> int:
    """An action that lets the post out gives the `role`, which Postgres checks."""
    query = "INSERT INTO post_actions (post_id, action, editor, detail, role) VALUES (%s, %s, %s, %s, %s) RETURNING id"
    return db.one(int, query, [post.id, action, editor, detail, role])


def confirm_posted(db: Db, post: Post, editor: str, posted: Posted) -> None:
    _publish(db, post.id, posted, action_id=record_action(db, post, "posted", editor))
    clear_alert(db, AlertCode.POST, post.id)


def drop(db: Db, post: Post, editor: str) -> None:
    _settle(db, post, record_action(db, post, "drop", editor), PostCode.DROPPED.reason(editor), state="dropped")
    query = """UPDATE post_requests SET state = 'withdrawn'
               WHERE post_id = %s AND kind IN ('correct', 'complete') AND state <> 'done'"""
    db.execute(query, [post.id])
    for later in thread_of(db, post)[post.part + 1 :]:
        if later.state == "scheduled":  # it has nothing left to answer
            drop(db, later, editor)


def resend(db: Db, post: Post, editor: str, role: Role | None) -> None:
    action_id = record_action(db, post, "resend", editor, role=role)
    db.execute("UPDATE post_requests SET state = 'withdrawn' WHERE post_id = %s AND kind = 'retract'", [post.id])
    at = max(post.wanted_at, now())  # a chosen time that is still ahead stands
    _settle(db, post, action_id, None, state="scheduled", error=None, failures=0, **_starting_at(at))


def _settle(db: Db, post: Post, action_id: int, reason: PostReason | None, **changes: object) -> None:
    if is_gone(db, post):
        changes |= dict.fromkeys(("platform_post_id", "url", "published_at"))
        changes["handle"] = post.handle if post.doubted else {}
    _move(db, post, reason, action_id=action_id, **changes)
    clear_alert(db, AlertCode.POST, post.id)


def reschedule(db: Db, post: Post, editor: str, role: Role | None, time: datetime, detail: str) -> None:
    action_id = record_action(db, post, "reschedule", editor, detail, role)
    _move(db, post, None, chosen=True, action_id=action_id, **_starting_at(time))


def _starting_at(time: datetime) -> dict[str, datetime | None]:
    """The story's age runs from an editor's time too."""
    return {"fresh_from": time, "wanted_at": time, "due_at": time, "retry_at": None}


def waive_source_change(db: Db, item_hash: str, editor: str, role: Role | None, version: int, detail: str) -> None:
    """Let the item's held posts go out, although its source is now at this version."""
    held = select_posts(db, "id IN (SELECT id FROM held_for_source WHERE item_hash = %s)", [item_hash])
    for post in held:
        record_action(db, post, "waive", editor, detail, role)
    query = "UPDATE publish_log SET accepted_versions = accepted_versions || %s::int WHERE id = ANY(%s)"
    db.execute(query, [version, [post.id for post in held]])
