"""A thread's replies. Each is a `Post` once the part before it is published, and `posts.py` then moves it."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.database import Db


class Reply(NamedTuple):
    """An approved reply, sent or not."""

    post_id: int  # of the thread's first post
    part: int  # from 1
    id: int | None  # in the ledger, once the part before it is published
    text: str
    state: str
    platform_post_id: str | None
    url: str | None
    error: str | None
    doubted: bool

    @property
    def is_stuck(self) -> bool:
        return self.state in ("needs_person", "failed")


def replies_of(db: Db, post_ids: Collection[int]) -> dict[int, list[Reply]]:
    """By first post, in order. One without replies gives an empty list."""
    query = f"SELECT {', '.join(Reply._fields)} FROM replies WHERE post_id = ANY(%s::bigint[]) ORDER BY post_id, part"
    found = defaultdict(list)
    for reply in db.all(Reply, query, [list(post_ids)]):
        found[reply.post_id].append(reply)
    return found


class Added(NamedTuple):
    id: int
    doubted_since: datetime | None  # set if another copy of the database sent the part before, and so perhaps this


# It takes the thread's newest approved text, even from a correction that the platform has yet to take. One that may be
# live takes the text that it would have been sent with, and is added even to a retracted thread, to be deleted.
# Every copy of the database derives the same key.
_ADD_NEXT = """
WITH parent AS (
    SELECT *, CASE WHEN attempt = 0 OR sent_at <= (SELECT restored_at FROM install)
                   THEN least(first_sent_at, published_at) END AS doubted_since
    FROM post_parts WHERE id = %(id)s AND state = 'published'),
added AS (
    INSERT INTO post_replies (id, item_hash, channel, part, decision_id, revision_id, digest, final_text, key, keyed,
                              accepted_versions, fresh_from, wanted_at, due_at)
    SELECT nextval(pg_get_serial_sequence('publish_log', 'id')), parent.item_hash, parent.channel, parent.part + 1,
           d.id, d.revision_id, d.digest, text,
           derived_key('reply', settle_key(first.id)::text, (parent.part + 1)::text), true,
           parent.accepted_versions, now(), now(), now()
    FROM parent JOIN publish_log first USING (item_hash, channel)
    JOIN decisions d ON d.id = greatest(parent.decision_id, (
        SELECT max(decision_id) FROM post_requests WHERE post_id = first.id AND state <> 'withdrawn'
           AND (parent.doubted_since IS NULL OR requested_at <= (SELECT restored_at FROM install))),
        CASE WHEN parent.doubted_since IS NULL THEN first.decision_id END)
    JOIN revisions r ON r.id = d.revision_id,
    part_text(r.content -> parent.channel, parent.part + 1) AS text
    WHERE text IS NOT NULL
      AND (parent.doubted_since IS NOT NULL OR may_reply(parent.item_hash, parent.channel, parent.part + 1))
    ON CONFLICT (item_hash, channel, part) DO NOTHING RETURNING id)
SELECT added.id, parent.doubted_since FROM added, parent"""


def add_next(db: Db, published_id: int) -> Added | None:
    """Schedule the reply that follows this part, if there is one. The caller has locked the part."""
    return db.first(Added, _ADD_NEXT, {"id": published_id})


_EXTEND = """
WITH latest AS (
    SELECT q.kind, q.decision_id, a.editor
    FROM post_replies reply JOIN publish_log first USING (item_hash, channel)
    JOIN post_requests q ON q.post_id IN (first.id, %(parent)s) JOIN post_actions a ON a.id = q.action_id
    WHERE reply.id = %(reply)s AND q.state <> 'withdrawn' AND (q.kind = 'retract' OR q.decision_id > reply.decision_id)
    ORDER BY q.kind = 'retract' DESC, q.decision_id DESC LIMIT 1),
action AS (INSERT INTO post_actions (post_id, action, editor) SELECT %(reply)s, kind, editor FROM latest RETURNING id)
INSERT INTO post_requests (post_id, kind, action_id, decision_id)
SELECT %(reply)s, kind, action.id, decision_id FROM latest, action"""


def extend_requests(db: Db, parent_id: int, reply_id: int) -> None:
    """The thread's retraction, or else its newer correction, covers a reply that has just been added in doubt."""
    db.execute(_EXTEND, {"parent": parent_id, "reply": reply_id})


def accept_source_version(db: Db, reply_id: int) -> bool:
    """False if the reply could go out already. Otherwise a person is about to be told of the source's new version."""
    query = """UPDATE post_replies p SET accepted_versions = p.accepted_versions || i.source_version FROM items i
               WHERE p.id = %s AND i.item_hash = p.item_hash AND i.source_version <> ALL(p.accepted_versions)"""
    return bool(db.execute(query, [reply_id]).rowcount)
