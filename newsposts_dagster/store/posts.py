"""Every write to the ledger. `sql/005_ledger.sql` refuses any move that could double a post."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from psycopg import sql
from psycopg.rows import class_row
from psycopg.types.json import Jsonb

from newsposts_dagster.channels.base import Delivery
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.text import explain
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.alerts import clear_alert, raise_alert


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

    @property
    def name(self) -> str:
        """As `newsposts resolve` takes it."""
        return f"{self.item_hash[:8]} {self.channel}"


_COLUMNS = ", ".join(Post.__dataclass_fields__)


def select_posts(db: Db, where: str, params: Any = None) -> list[Post]:
    query = f"SELECT {_COLUMNS} FROM publish_log WHERE {where}"
    return db.cursor(row_factory=class_row(Post)).execute(query, params).fetchall()


def locked(db: Db, post_id: int) -> Post:
    """The post as it is now, which stays so until the transaction ends."""
    return select_posts(db, "id = %s FOR NO KEY UPDATE", [post_id])[0]


def retraction_stands(db: Db, post: Post) -> bool:
    return bool(scalar(db, "SELECT retraction_stands(%s)", [post.id]))


def is_gone(db: Db, post: Post) -> bool:
    return bool(scalar(db, "SELECT is_gone(%s, %s)", [post.id, post.platform_post_id]))


def owned_by_others(db: Db, post: Post, ids: list[str]) -> set[str]:
    """Which of these platform ids belong to other rows of the post's account."""
    query = """SELECT platform_post_id FROM publish_log
               WHERE channel = ANY(%s::text[]) AND platform_post_id = ANY(%s) AND id <> %s"""
    return {row.platform_post_id for row in db.execute(query, [on_same_account(db, post.channel), ids, post.id])}


def delivery(db: Db, post: Post) -> Delivery:
    """What to send, read from the approved revision itself."""
    row = db.execute("SELECT content -> %s AS draft FROM revisions WHERE id = %s", [post.channel, post.revision_id])
    key = scalar(db, "SELECT settle_key(%s)", [post.id])
    return Delivery(key, Draft.model_validate(row.fetchall()[0].draft), post.handle, post.first_sent_at)


def move(db: Db, post: Post, **changes: Any) -> Post | None:
    """Change a post unless someone else has moved it since it was read. The channel's lock does not fence."""
    query = sql.SQL("""UPDATE publish_log SET {}
           WHERE id = %s AND state = %s AND attempt = %s AND revision_id = %s AND action_id IS NOT DISTINCT FROM %s""")
    query_text = query.format(sql.SQL(", ").join(sql.SQL("{} = %s").format(sql.Identifier(c)) for c in changes))
    values = [Jsonb(value) if isinstance(value, dict) else value for value in changes.values()]
    cursor = db.cursor(row_factory=class_row(Post))
    read_as = [post.id, post.state, post.attempt, post.revision_id, post.action_id]
    return cursor.execute(query_text + sql.SQL(f" RETURNING {_COLUMNS}"), values + read_as).fetchone()


def note(db: Db, post: Post, event: str, detail: str | None = None, platform_post_id: str | None = None) -> None:
    db.execute(
        "INSERT INTO publish_attempts (post_id, attempt, event, detail, platform_post_id) VALUES (%s, %s, %s, %s, %s)",
        [post.id, post.attempt, event, detail and explain(detail, 1000), platform_post_id],
    )


def begin_attempt(db: Db, post: Post, handle: dict[str, Any], timeout: timedelta) -> Post | None:
    """Commit `sending`. Only then may the request leave."""
    at = now()
    with db.transaction():
        if retraction_stands(db, locked(db, post.id)):
            return None
        sending = move(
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


def adopt(db: Db, post_id: int, posted: Posted, **changes: Any) -> None:
    """Accept that the post is live, from whatever state the row has reached, however late the news is."""
    with db.transaction():
        post = locked(db, post_id)
        if post.state in ("published", "retracted"):
            if post.platform_post_id != posted.id:
                both = f"{post.platform_post_id} and {posted.id}"
                raise_alert(
                    db, f"double {post.id}", f"Post {post.name} is live twice, as {both}; delete one", notice=True
                )
            return
        if post.state == "scheduled":  # an editor asked for a resend, and the first send has turned up after all
            post = move(db, post, state="needs_person") or post
        at = posted.at or now()
        published = {"platform_post_id": posted.id, "url": posted.url, "published_at": at, "error": None}
        if post.platform_post_id == posted.id:  # back from drift
            published |= {"url": post.url, "published_at": post.published_at}
        move(db, post, state="published", retry_at=None, **published, **changes)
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
        clear_alert(db, f"post {post.id}")


def hand_over(db: Db, post: Post, state: str, reason: str, **changes: Any) -> None:
    """Leave a post, as `needs_person` or `failed`, for an editor to settle."""
    with db.transaction():
        # A send that failed is dropped at once if its retraction was waiting.
        if move(db, post, state=state, error=explain(reason, 1000), **changes) and locked(db, post.id).state == state:
            how = f"newsposts resolve {post.name} (--posted ID | --resend | --drop) --as EDITOR"
            raise_alert(db, f"post {post.id}", f"Post {post.name} needs a person: {reason}\nSettle it with: {how}")


def mark_drifted(db: Db, post: Post, *, live: bool, why: str | None = None) -> str:
    """A published post has been changed, deleted or, as `why` says, kept from the public. Returns which."""
    drift = why or ("it was changed on the platform" if live else "it is no longer on the platform")
    with db.transaction():
        note(db, post, "changed" if live else "gone", drift, post.platform_post_id)
        if post.state == "published":
            hand_over(db, post, "needs_person", f"{drift} (id {post.platform_post_id})")
    return drift


def change_reported_at(db: Db, post: Post) -> datetime | None:
    """When the post was found changed on the platform, unless it has been corrected since."""
    query = """SELECT CASE event WHEN 'changed' THEN at END FROM publish_attempts
               WHERE post_id = %s AND event IN ('changed', 'corrected') ORDER BY id DESC LIMIT 1"""
    at: datetime | None = scalar(db, query, [post.id])
    return at


def mark_retracted(db: Db, post_id: int) -> None:
    """The post that the ledger knew is no longer on the platform, as an editor asked."""
    with db.transaction():
        post = locked(db, post_id)
        if post.state in ("needs_person", "dropped"):  # after drift
            post = move(db, post, state="published") or post
        move(db, post, state="retracted", error=None)
        clear_alert(db, f"post {post.id}")
