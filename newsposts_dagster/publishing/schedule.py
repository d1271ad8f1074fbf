"""When each approved post goes out, and which are too old to go at all."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.alerts import raise_alert
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.publishing.ledger import Post, hand_over, move, select_posts
from newsposts_dagster.rules.pacing import next_send_time

LOOK_BACK = timedelta(days=2)


def sent_times(db: Db, name: str, channel: Channel) -> list[datetime]:
    """When this channel sent posts that are, or may be, live."""
    rows = db.execute(
        """SELECT sent_at FROM publish_log
           WHERE channel = %s AND sent_at > now() - %s AND (doubted OR state IN ('sending', 'published', 'retracted'))
           ORDER BY sent_at""",
        [name, max(LOOK_BACK, channel.min_gap)],
    )
    return [row.sent_at for row in rows]


def plan(db: Db, settings: ChannelSettings, name: str) -> list[Post]:
    """Give each scheduled post its time, and return those that are due. Planning twice changes nothing."""
    channel = settings.channels[name]
    waiting = select_posts(
        db, "channel = %s AND state = 'scheduled' ORDER BY greatest(wanted_at, retry_at), id", [name]
    )
    earlier, at, due = sent_times(db, name, channel) if waiting else [], now(), []
    for post in waiting:
        time = next_send_time(channel, earlier, max(post.wanted_at, post.retry_at or post.wanted_at))
        if time != post.due_at:
            move(db, post, due_at=time)
        if time <= at:
            due.append(post)
        earlier.append(max(time, at))
    return due


def due_in_turn(db: Db, settings: ChannelSettings, name: str) -> Iterator[Post]:
    """Each post that may be sent, checked again when its turn comes."""
    channel, tried = settings.channels[name], set[int]()
    while due := [post for post in plan(db, settings, name) if post.id not in tried]:
        for post in due:
            at = now()
            if next_send_time(channel, sent_times(db, name, channel), at) > at:
                return
            tried.add(post.id)
            if not is_stale(post, settings.max_age):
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
