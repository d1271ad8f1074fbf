"""Which replies are due. They follow their first post at once, and pacing counts the whole thread as one post."""

from collections.abc import Iterator

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.publishing.link_checks import is_held_by_source
from newsposts_dagster.publishing.schedule import is_stale
from newsposts_dagster.store import posts
from newsposts_dagster.store.posts import Post


def due_replies(db: Db, settings: ChannelSettings, name: str) -> list[Post]:
    """A resend despite doubt waits until the first request can no longer land."""
    where = """part > 0 AND channel = %s AND unfinished(state) AND state = 'scheduled'
               AND coalesce(retry_at <= now(), true) AND NOT (doubted AND attempt_deadline + %s > now())
               AND may_reply(item_hash, channel, part) ORDER BY id"""
    return posts.select_posts(db, where, [name, settings.channels[name].settle])


def replies_in_turn(db: Db, settings: ChannelSettings, name: str, tried: set[int]) -> Iterator[Post]:
    """Each reply that may be sent and is not in `tried`, to which it is added. Sending one makes the next due."""
    while reply := next((each for each in due_replies(db, settings, name) if each.id not in tried), None):
        tried.add(reply.id)
        if not (is_stale(reply, settings.max_age) or is_held_by_source(db, settings, reply)):
            yield reply
