"""Holds a post whose story has been taken down. `sql/024_source_changes.sql` holds one whose story has changed."""

import asyncio
from datetime import timedelta

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post, postpone

ASK_AGAIN = timedelta(minutes=10)
TIMEOUT = 4


def status_of(url: str, settings: ChannelSettings, own_host: str | None) -> int | None:
    from newsposts_dagster.clients.http.fetch import Fetcher, FetchError

    async def ask() -> int:
        async with Fetcher(settings.trusted_hosts) as fetcher:
            return (await fetcher.get(url, own_host=own_host, timeout=TIMEOUT, body=False)).status

    try:
        return asyncio.run(ask())
    except FetchError:
        return None


def hold_if_gone(db: Db, settings: ChannelSettings, post: Post) -> bool:
    """Only 404 and 410 count: a site that is slow, down or shut to robots still has its story. A clip has no link."""
    item = load_item(db, post.item_hash)
    if not item.link or (status := status_of(item.link, settings, settings.own_host(item.source))) not in (404, 410):
        return False
    if postpone(db, post, now() + ASK_AGAIN, PostCode.SOURCE_GONE.reason(status)):
        advice = "It goes out if the page comes back before the story expires; newsposts retract drops it."
        message = f"Story {post.item_hash[:8]} is held: {item.link} answers {status}. {advice}"
        raise_alert(db, NoticeCode.LINK_GONE, message, post.item_hash)
    return True


def is_held_by_source(db: Db, settings: ChannelSettings, post: Post) -> bool:
    """For the safe repeat of a post in doubt, which is not planned as a first send is."""
    changed = db.one(bool, "SELECT source_changed FROM publish_log WHERE id = %s", [post.id])
    return changed or hold_if_gone(db, settings, post)
