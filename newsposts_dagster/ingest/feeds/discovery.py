"""From a fetched page to a feed: the page itself, or the one that it names."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from newsposts_dagster.ingest.feeds.parser import Feed, NotAFeed, WebPage, parse_feed
from newsposts_dagster.rules.links import absolute

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher, Page

USUAL_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml")
MOST_NAMED = 4
LONGEST_PAGE = 2_000_000

_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
# Off the event loop, so a slow document cannot use up other feeds' time; one at a time, which bounds memory.
_PARSER = ThreadPoolExecutor(1, "parser")


async def parse_page(page: "Page", base_url: str | None = None) -> Feed:
    arguments = page.body, base_url or page.url, page.headers.get("Content-Type")
    return await asyncio.get_running_loop().run_in_executor(_PARSER, parse_feed, *arguments)


async def feed_at(
    fetcher: "Fetcher", url: str, base_url: str | None = None, timeout: float | None = None
) -> tuple[str, Feed]:
    """The feed at an address that the user gave, or that of the web page there, and its address."""
    from newsposts_dagster.clients.http.fetch import TIMEOUT

    own_host = urlsplit(url).hostname
    page = (await fetcher.get(url, own_host=own_host, timeout=timeout or TIMEOUT)).require_ok()
    try:
        return url, await parse_page(page, base_url)
    except WebPage:
        page, feed = await find_feed(fetcher, page, own_host)
        return page.url, feed


async def find_feed(fetcher: "Fetcher", page: "Page", own_host: str | None) -> tuple["Page", Feed]:
    """The first feed that the page names and that parses. A home page that names none has the usual paths tried."""
    from newsposts_dagster.clients.http.fetch import TIMEOUT, FetchError

    named = named_feeds(page.body, page.url)[:MOST_NAMED]
    is_home = urlsplit(page.url).path in ("", "/")
    reason = "it names no feed"
    for url in named or [urljoin(page.url, path) for path in USUAL_PATHS if is_home]:
        try:
            found = await fetcher.get(url, own_host=own_host, timeout=TIMEOUT / 2)
            if found.status != 200:
                raise NotAFeed(f"HTTP {found.status}")
            return found, await parse_page(found)
        except (NotAFeed, FetchError) as error:
            if named:
                reason = f"the feed that it names, {url}, failed: {error}"
            elif isinstance(error, FetchError):
                break
    raise NotAFeed(f"this is an HTML page, and {reason}")


def named_feeds(html: bytes, url: str) -> list[str]:
    """In the page's order, less feeds of comments."""
    from lxml import etree

    if (root := etree.fromstring(html[:LONGEST_PAGE], etree.HTMLParser())) is None:
        return []
    base = next((absolute(tag.get("href") or "", url) for tag in root.iter("base")), None) or url
    found = (
        absolute(link.get("href") or "", base)
        for link in root.iter("link")
        if "alternate" in (link.get("rel") or "").lower().split()
        and (link.get("type") or "").strip().lower().startswith(_FEED_TYPES)
        and "/comments/" not in (link.get("href") or "")
        and "comments feed" not in (link.get("title") or "").lower()
    )
    return list(dict.fromkeys(filter(None, found)))
