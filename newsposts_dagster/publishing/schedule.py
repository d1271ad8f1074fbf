"""When each approved post goes out, and which are too old to go at all."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.text import count
from newsposts_dagster.publishing.source_link import hold_if_gone
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.posts import Post, hand_over, move, select_posts
from newsposts_dagster.store.timetable import PLAN_HOLDS, WAITING, Queue, earlier_channels, is_paused

DRIFT = timedelta(seconds=30)  # posts behind an overdue one move with the clock, which is not worth a write

_STORE_TIMES = """
WITH free AS MATERIALIZED (
    SELECT id, new.due_at FROM publish_log p
    JOIN unnest(%s::bigint[], %s::text[], %s::timestamptz[]) AS new (id, version, due_at) USING (id)
    WHERE p.xmin::text = new.version FOR NO KEY UPDATE OF p SKIP LOCKED)
UPDATE publish_log p SET due_at = free.due_at FROM free WHERE p.id = free.id"""


def plan(db: Db, settings: ChannelSettings, name: str, *, stopped: bool = False) -> list[int]:
    """Give each scheduled post its time, and return the ids of those that are due. Planning twice changes nothing.

    None is due on a channel that is `stopped`, so its times are refreshed only now and then.
    """
    for earlier in earlier_channels(settings, name):
        _book(Queue.of(db, settings, earlier), stopped=is_paused(db, earlier))
    return [post_id for _, post_id, channel in _book(Queue.of(db, settings, name), stopped=stopped) if channel == name]


def _book(queue: Queue, *, stopped: bool) -> list[tuple[datetime, int, str]]:
    """Until a post is due, the times stand for as long as nothing that they were worked out from has changed."""
    db, began = queue.db, scalar(queue.db, "SELECT now()")
    posts, first_due = db.execute(
        f"""SELECT sum(hash_record_extended((id, channel, wanted_at, fresh_from, chosen, attempt, retry_at, doubted,
                                             changed_at), 0)), min(due_at)
            FROM publish_log WHERE channel = ANY(%s::text[]) AND {WAITING}""",
        [list(queue.rules)],
    ).fetchall()[0]
    if first_due is None:
        return []
    table = queue.sent_so_far()
    basis = {
        "channel": min(queue.rules),
        "terms": queue.terms,
        "posts": hashlib.sha256(repr((posts, table.taken, _earlier_times(queue))).encode()).hexdigest(),
    }
    stands = """SELECT true FROM plans WHERE channel = %(channel)s AND terms = %(terms)s AND posts = %(posts)s
                AND planned_at > now() - %(holds)s"""
    if (stopped or first_due > table.at) and scalar(db, stands, basis | {"holds": PLAN_HOLDS / 2}):
        return []
    waiting = queue.waiting()
    booked = list(zip((row for row, _ in waiting), table.book([wish for _, wish in waiting]), strict=True))
    moved = [
        (row.id, row.version, time)
        for row, time in booked
        if abs(time - row.due_at) > DRIFT or (time <= table.at) != (row.due_at <= table.at)
    ]
    # A post that someone else has changed meanwhile is left for the next booking.
    if not moved or db.execute(_STORE_TIMES, list(map(list, zip(*moved, strict=True)))).rowcount == len(moved):
        db.execute(
            """INSERT INTO plans VALUES (%(channel)s, %(terms)s, %(posts)s, %(began)s) ON CONFLICT (channel)
               DO UPDATE SET terms = excluded.terms, posts = excluded.posts, planned_at = excluded.planned_at""",
            basis | {"began": began},
        )
    return [] if stopped else sorted((time, row.id, row.channel) for row, time in booked if time <= table.at)


def _earlier_times(queue: Queue) -> object:
    """A value that changes with the queues from which this one counts its days."""
    earlier = [other for name in queue.rules for other in earlier_channels(queue.settings, name)]
    query = """SELECT sum(hash_record_extended((id, state, due_at, c.paused, c.held IS NULL), 0))
               FROM publish_log LEFT JOIN channels c ON c.name = channel
               WHERE channel = ANY(%s::text[]) AND unfinished(state)"""
    return earlier and scalar(queue.db, query, [earlier])


def due_in_turn(db: Db, settings: ChannelSettings, name: str) -> Iterator[Post]:
    """Each post that may be sent, checked again when its turn comes, since sending the others took time."""
    tried, queue = set[int](), Queue.of(db, settings, name)
    while due := [post_id for post_id in plan(db, settings, name) if post_id not in tried]:
        tried.update(due)
        for post_id in due:
            [post], table = select_posts(db, "id = %s", [post_id]), queue.sent_so_far()
            on_time = any(table.time_for(wish) <= table.at for _, wish in queue.waiting("id = %s", post_id))
            waits = on_time and post.state == "scheduled"
            if waits and not hold_if_gone(db, settings, post) and not is_stale(post, settings.max_age):
                yield post


def is_stale(post: Post, max_age: timedelta) -> bool:
    return post.fresh_from + max_age < now()


def expire_stale(db: Db, settings: ChannelSettings) -> None:
    """With one notice for all of them. A post that may be live never expires by itself."""
    reason = f"the story passed max_age ({spell(settings.max_age)}) before it could be sent"
    expired = []
    for post in select_posts(db, "state = 'scheduled' AND fresh_from < now() - %s ORDER BY id", [settings.max_age]):
        if post.doubted:
            hand_over(db, post, "needs_person", f"{reason} again, and an earlier send may be live")
        elif move(db, post, state="expired", error=reason):
            expired.append(post)
    if expired:
        names = ", ".join(post.name for post in expired[:20]) + (" and more" if len(expired) > 20 else "")
        message = f"{count(len(expired), 'approved post')} expired unsent, as older than max_age: {names}"
        cause = f"expired {expired[0].id} {expired[0].revision_id}"
        raise_alert(db, cause, f"{message}\nTo send one anyway: newsposts review reopen ITEM", notice=True)
