"""Posts as editors look after them: by day, by story, and with their latest text and evidence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.database import Db
from newsposts_dagster.store.replies import Reply, replies_of

EVIDENCE_SHOWN = 8

_TIME = "post_time(state = 'scheduled', due_at, published_at, changed_at)"  # as the indexes spell it
_STUCK = "state IN ('needs_person', 'failed')"
_IN_STUCK_THREAD = f"""id = ANY(ARRAY(
    SELECT first.id FROM publish_log first
    JOIN (SELECT item_hash, channel FROM post_parts WHERE unfinished(state) AND {_STUCK}) AS part
    USING (item_hash, channel)))"""


@dataclass(frozen=True)
class PostDetails:
    id: int
    item_hash: str
    title: str
    file_name: str | None  # of a clip
    channel: str
    state: str
    error: str | None
    final_text: str
    decision: str
    approver: str | None
    time: datetime  # when it is due, went out or was stopped
    due_at: datetime
    doubted: bool
    platform_post_id: str | None
    url: str | None
    as_of: datetime  # when its state last changed, or an editor last acted on it
    replies: Sequence[Reply] = ()

    @property
    def stuck_reply(self) -> Reply | None:
        """The part that `resolve` would settle, if that is not the first."""
        stuck = (reply for reply in self.replies if reply.is_stuck)
        return None if self.state in ("needs_person", "failed") else next(stuck, None)


@dataclass(frozen=True)
class LatestText:
    """What a post is meant to say: its newest correction, even one that the platform has yet to take."""

    post_id: int
    revision_id: int
    text: str
    corrected_by: str | None
    applied: bool


class AttemptEvent(NamedTuple):
    at: datetime
    event: str
    detail: str | None
    platform_post_id: str | None


def posts_of_item(db: Db, item_hash: str) -> list[PostDetails]:
    return _listed(db, "item_hash = %(item)s ORDER BY channel", item=item_hash)


def posts_between(
    db: Db, channel: str | None, start: datetime, end: datetime, most: int, skip: int
) -> list[PostDetails]:
    selection = f"{_TIME} >= %(start)s AND {_TIME} < %(end)s ORDER BY {_TIME}, id LIMIT %(most)s OFFSET %(skip)s"
    return _listed(db, selection, channel, start=start, end=end, most=most, skip=skip)


def stuck_due_and_past(db: Db, channel: str | None, most: int) -> dict[str, list[PostDetails]]:
    selections = {
        "stuck": f"{_IN_STUCK_THREAD} ORDER BY id",
        "due": "state = 'scheduled' ORDER BY due_at, id",
        "past": f"state <> 'scheduled' AND NOT {_IN_STUCK_THREAD} ORDER BY {_TIME} DESC, id DESC",
    }
    return {part: _listed(db, f"{rows} LIMIT %(most)s", channel, most=most) for part, rows in selections.items()}


def _listed(db: Db, selection: str, channel: str | None = None, **params: object) -> list[PostDetails]:
    """`selection` is the end of a query on `publish_log`, from its condition on. Its order is kept."""
    on = "channel = %(channel)s AND" if channel else ""
    with db.transaction():
        db.execute("SET LOCAL plan_cache_mode = force_custom_plan")  # the best index depends on the values
        ids = db.all(int, f"SELECT id FROM publish_log WHERE {on} {selection}", params | {"channel": channel})
    replies = replies_of(db, ids)
    listed = db.all(
        PostDetails,
        f"""SELECT id, item_hash, i.title, c.file_name, v.channel, v.state, v.error, v.final_text, v.decision,
                   v.approver, p.time, v.due_at, p.doubted, v.platform_post_id, v.url,
                   (SELECT max(greatest(changed_at, (SELECT max(acted_at) FROM post_actions WHERE post_id = part.id)))
                    FROM post_parts part WHERE (part.item_hash, part.channel) = (v.item_hash, v.channel)) AS as_of
            FROM (SELECT id, {_TIME} AS time, doubted FROM publish_log WHERE id = ANY(%(ids)s::bigint[])) AS p
            JOIN posts v USING (id) JOIN items i USING (item_hash) LEFT JOIN clips c USING (item_hash)
            ORDER BY array_position(%(ids)s::bigint[], id)""",
        {"ids": ids},
    )
    return [replace(post, replies=replies[post.id]) for post in listed]


def latest_texts(db: Db, post_ids: Collection[int]) -> dict[int, LatestText]:
    rows = db.all(
        LatestText,
        """SELECT p.id AS post_id, r.id AS revision_id, r.content -> p.channel ->> 'text' AS text,
                  CASE WHEN r.origin = 'correction' THEN r.editor END AS corrected_by, r.id = p.revision_id AS applied
           FROM publish_log p JOIN revisions r ON r.id = greatest(p.revision_id, (
               SELECT max(d.revision_id) FROM post_requests q JOIN decisions d ON d.id = q.decision_id
               WHERE q.post_id = p.id AND q.state IN ('waiting', 'failed')))
           WHERE p.id = ANY(%s::bigint[])""",
        [list(post_ids)],
    )
    return {row.post_id: row for row in rows}


def latest_events(db: Db, post_id: int) -> list[AttemptEvent]:
    """The evidence on a post's sends, oldest first."""
    query = (
        "SELECT at, event, detail, platform_post_id FROM publish_attempts WHERE post_id = %s ORDER BY id DESC LIMIT %s"
    )
    return db.all(AttemptEvent, query, [post_id, EVIDENCE_SHOWN])[::-1]


def channel_holds(db: Db) -> dict[str, str]:
    """Why each held channel is held."""
    return dict(db.all(tuple[str, str], "SELECT name, held FROM channels WHERE held IS NOT NULL"))


class NewlyPublished(NamedTuple):
    event_id: int
    channel: str
    url: str | None
    title: str


def last_event_id(db: Db) -> int:
    return db.one(int, "SELECT coalesce(max(id), 0) FROM publish_attempts")


def published_after(db: Db, event_id: int) -> list[NewlyPublished]:
    return db.all(
        NewlyPublished,
        """SELECT a.id AS event_id, p.channel, p.url, i.title
           FROM publish_attempts a JOIN publish_log p ON p.id = a.post_id JOIN items i USING (item_hash)
           WHERE a.id > %s AND a.event IN ('posted', 'found') AND p.state = 'published' ORDER BY a.id""",
        [event_id],
    )
