"""A post whose file is still on its way, or being processed. It keeps its state and spends no attempts."""

from datetime import datetime

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import NotReady
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.schedule import plan
from newsposts_dagster.store import posts, requests
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.timetable import is_paused


def keep_progress(db: Db, post: Post, progress: NotReady) -> Post | None:
    """None if anyone else has moved the post on. A worker that lost its lock must not undo another's upload."""
    with db.transaction():
        if posts.locked(db, post.id).handle != post.handle or posts.retraction_stands(db, post):
            return None
        return posts.move(db, post, handle=progress.handle, error=explain(progress))


def must_make_way(db: Db, settings: ChannelSettings, post: Post) -> bool:
    """Whether the channel has other work, or this post is no longer due."""
    name = post.channel
    return (
        is_paused(db, name)
        or bool(requests.due(db, name, settings.channels[name], eager=False))
        or plan(db, settings, name) != [post.id]
    )


def come_back(db: Db, channel: Channel, post: Post, at: datetime) -> None:
    """Others may go first, unless that would cost this post its slot or its day: then they stay in line behind it."""
    with db.transaction():
        if posts.move(db, post, retry_at=at) and post.state == "scheduled" and (channel.slots or channel.max_per_day):
            db.execute(
                """UPDATE publish_log p SET retry_at = %(at)s + place * interval '1 microsecond'
                   FROM (SELECT id, row_number() OVER (ORDER BY greatest(wanted_at, retry_at), id) AS place
                         FROM publish_log
                         WHERE channel = %(channel)s AND state = 'scheduled' AND NOT chosen AND id <> %(id)s
                           AND greatest(wanted_at, retry_at) <= %(at)s) AS behind
                   WHERE p.id = behind.id""",
                {"at": at, "channel": post.channel, "id": post.id},
            )
