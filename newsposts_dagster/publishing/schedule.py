"""When each approved post goes out, and which are too old to go at all."""

from collections.abc import Iterator
from datetime import timedelta

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.publishing.link_checks import hold_if_gone
from newsposts_dagster.store import posts
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.pauses import is_paused
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.timetable import AccountQueue, earlier_channels


def plan(db: Db, settings: ChannelSettings, name: str, *, stopped: bool = False) -> list[int]:
    """Give each scheduled post its time, and return the ids of those that are due. Planning twice changes nothing.

    None is due on a channel that is `stopped`, so its times are refreshed only now and then.
    """
    for earlier in earlier_channels(settings, name):
        AccountQueue.of(db, settings, earlier).book(stopped=is_paused(db, earlier))
    return [row.id for row in AccountQueue.of(db, settings, name).book(stopped=stopped) if row.channel == name]


def due_in_turn(db: Db, settings: ChannelSettings, name: str) -> Iterator[Post]:
    """Each post that may be sent, checked again when its turn comes, since sending the others took time."""
    tried, queue = set[int](), AccountQueue.of(db, settings, name)
    while due := [post_id for post_id in plan(db, settings, name) if post_id not in tried]:
        tried.update(due)
        for post_id in due:
            post, table = posts.load_post(db, post_id), queue.sent_so_far()
            on_time = any(table.time_for(timing) <= table.at for _, timing in queue.waiting("id = %s", post_id))
            waits = on_time and post.state == "scheduled"
            if waits and not hold_if_gone(db, settings, post) and not is_stale(post, settings.max_age):
                yield post


def is_stale(post: Post, max_age: timedelta) -> bool:
    return post.fresh_from + max_age < now()


def expire_stale(db: Db, settings: ChannelSettings) -> None:
    """With one notice for all of them. A post that may be live, even in part, never expires by itself."""
    reason, expired = PostCode.EXPIRED.reason(spell(settings.max_age)), []
    where = "state = 'scheduled' AND fresh_from < now() - %s ORDER BY id"
    for post in posts.select_posts(db, where, [settings.max_age]):
        if post.doubted:
            posts.ask_person(db, post, PostCode.EXPIRED_IN_DOUBT.reason(reason.text))
        elif post.part:  # half a thread is live
            posts.ask_person(db, post, reason)
        elif posts.expire(db, post, reason):
            expired.append(post)
    if expired:
        names = ", ".join(post.name for post in expired[:20]) + (" and more" if len(expired) > 20 else "")
        message = f"{count(len(expired), 'approved post')} expired unsent, as older than max_age: {names}"
        message += "\nTo send one anyway: newsposts review reopen ITEM"
        raise_alert(db, NoticeCode.POSTS_EXPIRED, message, expired[0].id, expired[0].revision_id)
