"""Google News sitemaps, and the indexes that list them."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from lxml import etree

from newsposts_dagster.core.clock import now
from newsposts_dagster.ingest.entry import Entry, make_entry
from newsposts_dagster.ingest.feeds.dates import RECENT, read_date
from newsposts_dagster.ingest.feeds.documents import Feed, NotAFeed, check_entries
from newsposts_dagster.rules.links import absolute

MOST_SITEMAPS = 5  # read of one index, or of one robots.txt

_NEWS = re.compile(r"\{https?://www\.google\.com/schemas/sitemap-news/")
_SAYS_NEWS = re.compile(r"news(?:(?:site)?map|index|feed)?(?![a-z])")  # and not "newsletter"
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)((?:\D?\d\d){0,2})(?!\d)")


def parse_sitemap(body: bytes, base_url: str | None) -> Feed:
    """`body` is UTF-8, with no reference to an entity."""
    root = etree.fromstring(body, etree.XMLParser(recover=True, resolve_entities=False))
    if listed := root.findall("{*}sitemap"):
        listed.sort(key=lambda each: _text(each, "lastmod"), reverse=True)
        return Feed([], 0, is_sitemap=True, parts=likeliest((_text(each, "loc") for each in listed), base_url))
    pages = root.findall("{*}url")
    stories = [(page, news) for page in pages for news in page.findall("{*}news") if _NEWS.match(news.tag)]
    if pages and not stories and b"sitemap-news" not in body[:5000]:
        raise NotAFeed("this sitemap lists pages without titles or dates; it is not a Google News sitemap")
    check_entries(len(stories))
    entries = [entry for page, news in stories if (entry := _entry(page, news, base_url))]
    return Feed(entries, len(stories) - len(entries), is_sitemap=True)


def likeliest(links: Iterable[str], base_url: str | None) -> list[str]:
    """The sitemaps that say "news" in their address, or else the first few. Past years' archives come last."""
    urls = (url for link in links if link and (url := absolute(link, base_url)))
    names = {url: " ".join(urlsplit(url)[2:]).lower() for url in urls}
    dates = {url: found[1] + found[2] for url, name in names.items() if (found := _DATE.search(name))}
    news = [url for url, name in names.items() if _SAYS_NEWS.search(name)]
    ranked = sorted(news or names, key=lambda url: ("news" in names[url], dates.get(url, "now")), reverse=True)
    current = [url for url in ranked if url not in dates or dates[url] >= str((now() - RECENT).year)]
    return (current or ranked)[:MOST_SITEMAPS]


def _text(element: etree._Element, child: str) -> str:
    return (element.findtext(f"{{*}}{child}") or "").strip()


def _entry(page: etree._Element, news: etree._Element, base_url: str | None) -> Entry | None:
    if not (link := _text(page, "loc")):
        return None
    date = _text(news, "publication_date") or _text(page, "lastmod")
    at = read_date(date[:200]) if date else None
    if at and len(date) == len("2027-01-31"):  # a day alone, which may still be going on
        at = at.replace(hour=23, minute=59)
    keywords = filter(None, map(str.strip, _text(news, "keywords").split(",")))
    return make_entry(link=link, title=_text(news, "title"), published_at=at, categories=keywords, base_url=base_url)
