"""Holds a post whose story has been taken down, or that links to an article of ours which cannot be read yet.

`sql/024_source_changes.sql` holds a post whose story has changed.
"""

import asyncio
import re
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from newsposts_dagster.channels.article_links import leads_to, same_page
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.content.article import parse_article
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.store import posts, replies
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post

RECHECK_SOURCE = timedelta(minutes=10)
RECHECK_ARTICLE = timedelta(minutes=1)
JUST_CHECKED = timedelta(minutes=1)  # a reply's source, when the part before it was sent
TIMEOUT = 4


def _status_of(url: str, settings: ChannelSettings, own_host: str | None) -> int | None:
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
    if not item.link or (status := _status_of(item.link, settings, settings.own_host(item.source))) not in (404, 410):
        return False
    if posts.postpone(db, post, now() + RECHECK_SOURCE, PostCode.SOURCE_GONE.reason(status)):
        advice = "It goes out if the page comes back before the story expires; newsposts retract drops it."
        message = f"Story {post.item_hash[:8]} is held: {item.link} answers {status}. {advice}"
        raise_alert(db, NoticeCode.LINK_GONE, message, post.item_hash)
    return True


def is_held_by_source(db: Db, settings: ChannelSettings, post: Post) -> bool:
    """For a reply, or the safe repeat of a post in doubt. Neither is planned as a first send is."""
    if not post.part:
        changed = db.one(bool, "SELECT source_changed FROM publish_log WHERE id = %s", [post.id])
        return changed or hold_if_gone(db, settings, post)
    with db.transaction():  # part of the thread is live, so only a person can say whether the rest should follow
        if replies.accept_source_version(db, post.id):
            posts.ask_person(db, post, PostCode.SOURCE_CHANGED_MIDWAY.reason())
            return True
    return now() - post.wanted_at > JUST_CHECKED and hold_if_gone(db, settings, post)


def _is_about(link: str, text: str, channel: Channel | None) -> bool:
    """Whether the link is to this article. Once the channel's settings have changed, only the slug shows that."""
    article = parse_article(text)
    if channel and (address := channel.url_of(article)) and same_page(link, address):
        return True
    place = unquote(urlsplit(link)._replace(scheme="", netloc="").geturl())
    return bool(re.search(rf"[/=]{re.escape(article.slug)}(\.\w+)?/?($|[?&#])", place))


def _linked_sites(db: Db, settings: ChannelSettings, post: Post, link: str) -> set[str]:
    """The channels for which this story has, or had, an article at this link."""
    query = """SELECT d.key, d.value ->> 'text' FROM revisions r, jsonb_each(r.content) d
               WHERE r.item_hash = %s AND d.value -> 'rules' -> 'article' = 'true'"""
    articles = db.all(tuple[str, str], query, [post.item_hash])
    sites = {name for name, text in articles if _is_about(link, text, settings.channels.get(name))}
    if not sites or post.channel in sites or same_page(link, load_item(db, post.item_hash).link):
        return set()
    return sites


def hold_for_article(db: Db, settings: ChannelSettings, post: Post, link: str) -> bool:
    """Returns whether the post must not go out now. A site takes time to build, so the page must answer too."""
    if not (link and (sites := _linked_sites(db, settings, post, link))):
        return False
    where = """item_hash = %s AND channel = ANY(%s::text[])
               AND state NOT IN ('expired', 'dropped', 'retracted') AND NOT retraction_stands(id)"""
    standing = posts.select_posts(db, where, [post.item_hash, list(sites)])
    if not (articles := [article for article in standing if not article.url or leads_to(link, article.url)]):
        fate = f"is at {standing[0].url}" if standing else "was skipped, withdrawn or renamed"
        posts.ask_person(db, post, PostCode.ARTICLE_MISSING.reason(link, fate))
        return True
    if any(article.state == "published" for article in articles):
        if (status := _status_of(link, settings, urlsplit(link).hostname)) == 200:
            return False
        why = f"{link} answers {status}" if status else f"{link} does not answer"
    else:
        why = f"it is {articles[0].state.replace('_', ' ')} on {articles[0].channel}"
    again = max(now(), min(article.due_at for article in articles)) + RECHECK_ARTICLE
    posts.postpone(db, post, again, PostCode.AWAITING_ARTICLE.reason(why))
    return True
