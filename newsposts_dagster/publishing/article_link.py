"""Holds a post that links to an article of ours until that article can be read."""

import re
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from newsposts_dagster.channels.article_links import leads_to, same_page
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.content.article import parse_article
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.publishing.source_link import NO_ARTICLE_YET, status_of
from newsposts_dagster.store.posts import Post, hand_over, move, retraction_stands, select_posts

ASK_AGAIN = timedelta(minutes=1)


def _is_about(link: str, text: str, channel: Channel | None) -> bool:
    """The channel knows where it puts an article. The slug still tells once its settings have changed."""
    article = parse_article(text)
    if channel and (address := channel.url_of(article)) and same_page(link, address):
        return True
    place = unquote(link.partition(urlsplit(link).netloc)[2])
    return bool(re.search(rf"[/=]{re.escape(article.slug)}(\.\w+)?/?($|[?&#])", place))


def _linked_sites(db: Db, settings: ChannelSettings, post: Post, link: str) -> set[str]:
    """The channels for which this story has, or had, an article at this link."""
    articles = db.execute(
        """SELECT d.key AS channel, d.value ->> 'text' AS text FROM revisions r, jsonb_each(r.content) d
           WHERE r.item_hash = %s AND d.value -> 'rules' -> 'article' = 'true'""",
        [post.item_hash],
    )
    sites = {row.channel for row in articles if _is_about(link, row.text, settings.channels.get(row.channel))}
    if not sites or post.channel in sites:
        return set()
    return (
        set() if same_page(link, scalar(db, "SELECT link FROM items WHERE item_hash = %s", [post.item_hash])) else sites
    )


def hold_for_article(db: Db, settings: ChannelSettings, post: Post, link: str) -> bool:
    """A pushed article is not yet a built one, so its page must answer too."""
    if not (sites := _linked_sites(db, settings, post, link)):
        return False
    standing = [
        article
        for article in select_posts(db, "item_hash = %s AND channel = ANY(%s::text[])", [post.item_hash, list(sites)])
        if article.state not in ("expired", "dropped", "retracted") and not retraction_stands(db, article)
    ]
    if not (articles := [article for article in standing if not article.url or leads_to(link, article.url)]):
        fate = f"is at {standing[0].url}" if standing else "was skipped, withdrawn or renamed"
        hand_over(db, post, "needs_person", f"it links to {link}, and that article {fate}")
        return True
    if any(article.state == "published" for article in articles):
        if (status := status_of(link, settings, urlsplit(link).hostname)) == 200:
            return False
        why = f"{link} answers {status}" if status else f"{link} does not answer"
    else:
        why = f"it is {articles[0].state.replace('_', ' ')} on {articles[0].channel}"
    again = max(now(), min(article.due_at for article in articles)) + ASK_AGAIN
    move(db, post, error=f"{NO_ARTICLE_YET}: {why}", retry_at=again)
    return True
