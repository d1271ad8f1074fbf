"""From a fetched page to a feed: the page itself, the feed that it names, or its site's news sitemap."""

from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from newsposts_dagster.clients.http.charset import decode_page
from newsposts_dagster.ingest.feeds.documents import Feed, NotAFeed, WebPage
from newsposts_dagster.ingest.feeds.parse_queue import parse_page
from newsposts_dagster.rules.links import absolute

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher, Page

USUAL_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml")
MOST_NAMED = 4
LONGEST_PAGE = 2_000_000

_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")


async def feed_at(
    fetcher: "Fetcher", url: str, base_url: str | None = None, timeout: float | None = None
) -> tuple[str, Feed]:
    """The feed at an address that the user gave, or that of the web page there, and its address."""
    from newsposts_dagster.clients.http.fetch import TIMEOUT

    own_host = urlsplit(url).hostname
    page = await fetcher.get(url, own_host=own_host, timeout=timeout or TIMEOUT)
    if is_closed_home(page):
        with suppress(NotAFeed):
            found, feed = await find_feed(fetcher, page, own_host)
            return found.url, feed
    try:
        return url, await parse_page(page.require_ok(), base_url)
    except WebPage:
        page, feed = await find_feed(fetcher, page, own_host)
        return page.url, feed


def is_closed_home(page: "Page") -> bool:
    """Many sites keep programs off their home page, and yet serve them a feed or a sitemap."""
    return page.status == 403 and "Retry-After" not in page.headers and urlsplit(page.url)[2:4] in (("", ""), ("/", ""))


async def _is_home(fetcher: "Fetcher", page: "Page", own_host: str | None) -> bool:
    """It is the site's root, or where that leads, such as /de/."""
    from newsposts_dagster.clients.http.fetch import TIMEOUT, FetchError

    if (path := urlsplit(page.url).path) in ("", "/"):
        return True
    try:
        root = await fetcher.get(urljoin(page.url, "/"), own_host=own_host, timeout=TIMEOUT / 2)
    except FetchError:
        return False
    return urlsplit(root.url).path == path


async def find_feed(fetcher: "Fetcher", page: "Page", own_host: str | None) -> tuple["Page", Feed]:
    """The first feed that the page names and that parses. A home page that names none has the usual paths
    tried, and then its site's news sitemap.
    """
    from newsposts_dagster.clients.http.fetch import FetchError

    named = named_feeds(decode_page(page.body[:LONGEST_PAGE], page.headers.get("Content-Type")), page.url)[:MOST_NAMED]
    reason = "it names no feed"
    for url in named:
        try:
            return await _read(fetcher, url, own_host)
        except (NotAFeed, FetchError) as error:
            reason = f"the feed that it names, {url}, failed: {error}"
    if await _is_home(fetcher, page, own_host):
        with suppress(FetchError):
            for path in () if named else USUAL_PATHS:
                with suppress(NotAFeed):
                    return await _read(fetcher, urljoin(page.url, f"/{path}"), own_host)
        with suppress(NotAFeed):
            return await find_sitemap(fetcher, page, own_host)
        reason += ", and the site has no news sitemap"
    raise NotAFeed(f"this is an HTML page, and {reason}")


async def find_sitemap(fetcher: "Fetcher", page: "Page", own_host: str | None) -> tuple["Page", Feed]:
    """The first news sitemap, or index that lists one, in the robots.txt of the page's site, or at the usual path."""
    from urllib.robotparser import RobotFileParser

    from newsposts_dagster.clients.http.fetch import TIMEOUT, FetchError
    from newsposts_dagster.ingest.feeds.sitemap import likeliest

    robots, address = RobotFileParser(), urljoin(page.url, "/robots.txt")
    with suppress(FetchError, ValueError):
        found = await fetcher.get(address, own_host=own_host, timeout=TIMEOUT / 2, max_bytes=LONGEST_PAGE)
        robots.parse(decode_page(found.require_ok().body).splitlines())
    for url in likeliest(robots.site_maps() or ["/sitemap.xml"], page.url):
        with suppress(NotAFeed, FetchError):
            found, feed = await _read(fetcher, url, own_host)
            if not feed.parts:
                return found, feed
            for part in feed.parts:
                with suppress(NotAFeed, FetchError):
                    if not (await _read(fetcher, part, own_host))[1].parts:
                        return found, feed
    raise NotAFeed("this is an HTML page, and the site's robots.txt names no news sitemap")


async def _read(fetcher: "Fetcher", url: str, own_host: str | None) -> tuple["Page", Feed]:
    from newsposts_dagster.clients.http.fetch import TIMEOUT

    page = await fetcher.get(url, own_host=own_host, timeout=TIMEOUT / 2)
    if page.status != 200:
        raise NotAFeed(f"HTTP {page.status}")
    return page, await parse_page(page)


def named_feeds(html: str, url: str) -> list[str]:
    """In the page's order, less feeds of comments."""
    from lxml import etree

    if (root := etree.fromstring(html.encode(), etree.HTMLParser(encoding="utf-8"))) is None:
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
