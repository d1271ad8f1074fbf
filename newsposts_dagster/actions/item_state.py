"""Locks an item for an action, and checks its draft or post against what the editor saw."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.core.clock import LONGEST_DURATION, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import one_line
from newsposts_dagster.store.posts import Post, lock_posts_of

LONGEST_NOTE = 1000
JUST_PASSED = timedelta(minutes=5)


@dataclass(frozen=True)
class ItemState:
    """An item, with the review of its current revision."""

    item_hash: str
    status: str
    standing: str  # the status and its reason, in words
    fresh_from: datetime
    source_updated: bool
    revision_id: int | None
    deadline: datetime | None
    closed_as: str | None
    card_sent: bool  # Slack has its card and the whole thread
    decided: str | None  # the verdict and who gave it, in words

    def require_open(self, seen: int | None = None) -> int:
        """The current revision, if it can still be decided and is the one that was `seen`."""
        if self.revision_id is None:
            raise Refusal(RefusalCode.NO_DRAFT, standing=self.standing)
        newer = seen not in (None, self.revision_id)
        if self.decided:
            replaced = "that draft was replaced, and " if newer else ""
            raise Refusal(RefusalCode.NOT_WAITING, standing=f"{replaced}it was {self.decided}")
        if newer or self.closed_as == "replaced":
            raise Refusal(RefusalCode.REPLACED)
        if self.closed_as == "timed_out" or (self.closed_as is None and self.deadline and self.deadline < now()):
            raise Refusal(RefusalCode.TOO_LATE)
        if self.closed_as:
            raise Refusal(RefusalCode.NOT_WAITING, standing=f"it is {self.standing}")
        return self.revision_id


def item_state(db: Db, item_hash: str) -> ItemState:
    return db.one(
        ItemState,
        """SELECT i.item_hash, i.status, concat(replace(i.status::text, '_', ' '), ' (' || i.reason || ')') AS standing,
                  i.fresh_from, i.source_update IS NOT NULL AS source_updated, i.revision_id, r.deadline, r.closed_as,
                  r.card IS NOT DISTINCT FROM 'sent' AS card_sent,
                  d.verdict || ' by ' || d.editor || coalesce(' (' || d.note || ')', '') AS decided
           FROM items i LEFT JOIN reviews r USING (revision_id)
           LEFT JOIN decisions d ON d.revision_id = i.revision_id AND i.status NOT IN ('new', 'failed')
           WHERE i.item_hash = %s""",
        [item_hash],
    )


@contextmanager
def locked(db: Db, item_hash: str) -> Iterator[ItemState]:
    """One transaction, with the item and its posts locked. A refusal undoes it."""
    with db.transaction():
        # Posts before their item, which is the order in which the dispatcher's writes lock them.
        lock_posts_of(db, item_hash)
        db.execute("SELECT FROM items WHERE item_hash = %s FOR NO KEY UPDATE", [item_hash])
        yield item_state(db, item_hash)  # a later statement, so it sees what the lock's previous holder committed


def checked_note(note: str | None) -> str | None:
    if len(line := one_line(note or "")) > LONGEST_NOTE:
        raise Refusal(RefusalCode.NOTE_TOO_LONG, limit=LONGEST_NOTE)
    return line or None


def checked_time(time: datetime) -> datetime:
    """A time that passed while the editor was choosing it counts as now."""
    if not now() - JUST_PASSED < time < now() + LONGEST_DURATION:
        raise Refusal(RefusalCode.BAD_TIME)
    return max(time, now())


def post_facts(post: Post) -> dict[str, object]:
    """What a refusal or a receipt says of a post."""
    where = f"at {one_line(post.url)}" if post.url else "on the platform"
    state = post.state.replace("_", " ")
    return {"item_hash": post.item_hash, "channel": post.channel, "part": post.part, "state": state, "where": where}


def posts_on(db: Db, item_hash: str, channel: str | None) -> list[Post]:
    """The item's post on this channel, or with none all its posts. Of a thread, this is the first."""
    if not (posts := [post for post in lock_posts_of(db, item_hash) if not post.part]):
        raise Refusal(RefusalCode.NO_POSTS)
    if wanted := [post for post in posts if channel in (None, post.channel)]:
        return wanted
    raise Refusal(RefusalCode.NO_SUCH_POST, channel=channel, hint=suggest(str(channel), [p.channel for p in posts]))


def post_as_seen(db: Db, item_hash: str, channel: str, seen_at: datetime | None, *, same_state: bool = False) -> Post:
    """The post, unless an editor has acted on it since `seen_at`, or with `same_state` its state has changed."""
    [post] = posts_on(db, item_hash, channel)
    query = """SELECT max(greatest((SELECT max(acted_at) FROM post_actions WHERE post_id = p.id),
                                   CASE WHEN %s THEN changed_at END)) > %s
               FROM post_parts p WHERE item_hash = %s AND channel = %s"""
    if seen_at and db.first(bool, query, [same_state, seen_at, item_hash, channel]):
        raise Refusal(RefusalCode.POST_CHANGED, **post_facts(post))
    return post
