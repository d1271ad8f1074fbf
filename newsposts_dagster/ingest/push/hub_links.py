"""WebSub discovery: the hubs that a feed names, and its topic."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

from newsposts_dagster.core.secrets import redact, secrets_in, spellings
from newsposts_dagster.ingest.feeds.documents import ENTRY_TAG, NotAFeed

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Page

MOST_HUBS = 3
LONGEST_URL = 2000
LONGEST_HEAD = 200_000  # of a feed, before its first entry and after its last
GOOGLE_HUB = "https://pubsubhubbub.appspot.com"

_Link = tuple[str, str]  # a relation, and its target
_HEADER_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
_HEADER_REL = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)
_NAMES_A_HUB = re.compile(rb"""rel\s*=\s*["'][^"'<>]{0,50}hub""")


class Offer(NamedTuple):
    hubs: list[str]
    topic: str


def youtube_offer(channel_id: str, hub: str = f"{GOOGLE_HUB}/subscribe") -> Offer:
    """A channel's feed names no hub, and its topic is not the address that is polled."""
    return Offer([hub], f"https://www.youtube.com/xml/feeds/videos.xml?{urlencode({'channel_id': channel_id})}")


def youtube_channel(url: str) -> str | None:
    """The channel whose feed this is."""
    if "youtube.com/feeds/videos.xml" not in url or urlsplit(url).hostname not in ("youtube.com", "www.youtube.com"):
        return None
    return next(iter(parse_qs(urlsplit(url).query).get("channel_id", ())), None)


def find_offer(page: "Page", configured: str) -> Offer | None:
    """None also if subscribing would tell a hub a secret from the `configured` address."""
    links = list(_header_links(page.headers))
    if not {"hub", "self"} <= {relation for relation, _ in links}:
        links += _document_links(page.body, page.headers.get("Content-Type"))
    if not (hubs := _targets(links, "hub", page.url)[:MOST_HUBS]):
        return None
    topic = next(iter(_targets(links, "self", page.url)), page.url)
    told, secrets = " ".join([*hubs, topic]), secrets_in(configured)
    if redact(told) != told or any(secret in told for secret in spellings(secrets.certain | secrets.likely)):
        return None
    return Offer(hubs, topic)


def _targets(links: list[_Link], wanted: str, base: str) -> list[str]:
    urls = (_web_url(target.strip(), base) for relation, target in links if relation == wanted)
    return list(dict.fromkeys(filter(None, urls)))


def _web_url(target: str, base: str) -> str | None:
    """A whole one is left as it is written, since a hub compares topics letter by letter."""
    if not (target and target.isprintable() and len(target) <= LONGEST_URL):
        return None
    try:
        parts = urlsplit(url := target if "://" in target else urljoin(base, target))
        return url if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 else None
    except ValueError:
        return None


def _header_links(headers: Mapping[str, str]) -> Iterator[_Link]:
    if "Link" in headers:
        joined = ", ".join(value for name, value in headers.items() if name.lower() == "link")
        for target, parameters in _HEADER_LINK.findall(joined[:LONGEST_HEAD]):
            if rel := _HEADER_REL.search(parameters):
                yield from ((relation, target) for relation in (rel[1] or rel[2] or "").lower().split())


def _document_links(body: bytes, content_type: str | None) -> Iterator[_Link]:
    """The feed's own links, not its entries'. Most feeds name no hub, and are not parsed again."""
    if body[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        yield from _json_links(body) if b'"hubs"' in body else ()
        return
    outline = body[:LONGEST_HEAD]
    if first := ENTRY_TAG.search(outline):
        tail = body[-LONGEST_HEAD:]
        last = tail.rfind(b"</" + first[0][1:-1] + b">")
        outline = outline[: first.start()] + (tail[last:].partition(b">")[2] if last >= 0 else b"")
    if not _NAMES_A_HUB.search(outline):
        return
    from lxml import etree

    from newsposts_dagster.clients.http.charset import decode_page
    from newsposts_dagster.ingest.feeds.xml_repair import repair, without_declaration

    document = without_declaration(decode_page(outline, content_type).lstrip("\ufeff \t\r\n").encode())
    try:
        root = etree.fromstring(repair(document), etree.XMLParser(recover=True, resolve_entities=False))
    except (etree.XMLSyntaxError, NotAFeed):
        return
    for link in () if root is None else (*root.iterfind("{*}link"), *root.iterfind("{*}channel/{*}link")):
        yield from ((relation, link.get("href") or "") for relation in (link.get("rel") or "").lower().split())


def _json_links(body: bytes) -> list[_Link]:
    try:
        feed = json.loads(body)
        hubs = [("hub", str(hub["url"])) for hub in feed["hubs"] if str(hub["type"]).lower() == "websub"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return []
    return [*hubs, ("self", str(feed.get("feed_url") or ""))]
