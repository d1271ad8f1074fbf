"""Holds a post whose story has been taken down. `sql/024_source_changes.sql` holds one whose story has changed."""

import asyncio
from datetime import timedelta

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.posts import Post, move

GONE = "held: its source link has gone"
NO_ARTICLE_YET = "waiting for the article that it links to"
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
    [item] = db.execute("SELECT link, source FROM items WHERE item_hash = %s", [post.item_hash])
    if not item.link or (status := status_of(item.link, settings, settings.own_host(item.source))) not in (404, 410):
        return False
    if move(db, post, error=f"{GONE} (HTTP {status})", retry_at=now() + ASK_AGAIN):
        advice = "It goes out if the page comes back before the story expires; newsposts retract drops it."
        message = f"Story {post.item_hash[:8]} is held: {item.link} answers {status}. {advice}"
        raise_alert(db, f"link gone {post.item_hash}", message, notice=True)
    return True


def post_is_held(db: Db, settings: ChannelSettings, post: Post) -> bool:
    """For the safe repeat of a post in doubt, which is not planned as a first send is."""
    changed = scalar(db, "SELECT source_changed FROM publish_log WHERE id = %s", [post.id])
    return changed or hold_if_gone(db, settings, post)


def ask_again_now(db: Db) -> None:
    query = "UPDATE publish_log SET retry_at = NULL WHERE state = 'scheduled' AND error ^@ ANY(%s::text[])"
    db.execute(query, [[GONE, NO_ARTICLE_YET]])
