"""RSS, Atom and JSON Feed documents to entries."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.ingest.entry import Entry, make_entry, plain_title
from newsposts_dagster.ingest.feeds.xml_repair import Unreadable, is_well_formed, repair
from newsposts_dagster.rules.links import absolute

MAX_ENTRIES = 20_000
MAX_TAGS = 2_000_000  # a parser's tree takes a hundred times the size of an empty tag

_Parsed = Mapping[str, Any]
_LEADING = b"\xef\xbb\xbf \t\r\n"
_HTML = re.compile(rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_ROOT = re.compile(rb"<(rss|feed|rdf:RDF)[\s>]")
_NOT_UTF8 = re.compile(rb"""\s*<\?xml[^>]{,50}encoding=["'](?!utf-8)""", re.IGNORECASE)
_ADDRESS_AND_NAME = re.compile(r"\S+@\S+ \((.+)\)")  # RSS's way to write an author


class NotAFeed(Exception):
    pass


class WebPage(NotAFeed):
    def __init__(self) -> None:
        super().__init__("this is an HTML page, not an RSS, Atom or JSON feed")


@dataclass(frozen=True)
class Feed:
    entries: list[Entry]
    unusable: int  # entries without an http(s) link
    originals: dict[str, str] = field(default_factory=dict)  # the publisher's link, by the link that stands for it


def parse_feed(body: bytes, base_url: str | None = None, content_type: str | None = None) -> Feed:
    if not body or body.isspace():
        raise NotAFeed("the document is empty")
    is_json = body[:1000].lstrip(_LEADING).startswith(b"{")
    if not is_json and not _ROOT.search(body, 0, 5000) and _HTML.search(body, 0, 5000):
        raise WebPage
    _check_size(body, is_json)
    overruled = "utf-8" in (content_type or "").lower() and _NOT_UTF8.match(body)  # the server's word comes first
    sound = is_json or (not overruled and is_well_formed(body))
    if not sound:
        try:
            body, content_type = repair(body, content_type), None
        except Unreadable as error:
            raise NotAFeed(str(error)) from None
        if _is_cut_off(body):
            raise NotAFeed("the document is cut off")
        sound = is_well_formed(body)
    feed = _parse(body, base_url, content_type, is_json=is_json, sound=sound)
    return Feed(feed.entries, feed.unusable, _originals(body)) if not is_json and b":origLink" in body else feed


def _parse(body: bytes, base_url: str | None, content_type: str | None, *, is_json: bool, sound: bool) -> Feed:
    """fastfeedparser is 30 times faster; feedparser takes over where it fails or loses something."""
    fast = _fast(body)
    if is_json and not (fast and all(entry.get("link") for entry in fast)):
        fast = _json_item_by_item(body) or (fast if fast or b"jsonfeed" in body else None)
    feed = None if fast is None else _to_feed(fast, base_url)
    if feed and fast and sound and not feed.unusable and all(map(_is_whole, fast)) and not _needs_base(body, fast):
        return feed
    if (tolerant := _tolerant(body, content_type)) is not None:
        second = _to_feed(tolerant, base_url)
        if feed is None or len(second.entries) >= len(feed.entries):
            return second
    if feed is None:
        raise NotAFeed("this is not an RSS, Atom or JSON feed")
    return feed


def _check_size(body: bytes, is_json: bool) -> None:
    """Before parsing, which is what takes the memory."""
    if len(body) > MAX_TAGS and sum(map(body.count, b"{[," if is_json else b"<")) > MAX_TAGS:
        raise NotAFeed(f"the document has more than {MAX_TAGS:,} tags or values")
    if len(body) > 5 * MAX_ENTRIES:
        _check_entries(sum(map(body.count, (b"<item>", b"<item ", b"<item/", b"<entry>", b"<entry ", b"<entry/"))))


def _check_entries(number: int) -> None:
    if number > MAX_ENTRIES:
        raise NotAFeed(f"the feed has {number:,} entries, and the limit is {MAX_ENTRIES:,}")


def _originals(body: bytes) -> dict[str, str]:
    """FeedBurner and its like put the publisher's link in `origLink`, which fastfeedparser leaves out."""
    from lxml import etree

    root = etree.fromstring(body.lstrip(), etree.XMLParser(recover=True, resolve_entities=False))
    return {
        (link.get("href") or link.text or "").strip(): original.text
        for original in (() if root is None else root.iter("{*}origLink"))
        if original.text and (entry := original.getparent()) is not None
        for link in entry.findall("{*}link")
    }


def _is_cut_off(body: bytes) -> bool:
    """The parsers would make an entry of the stump, with half a link."""
    root = _ROOT.search(body, 0, 5000)
    return bool(root and b"</" + root[1] not in body and b"</channel" not in body)


def _json_item_by_item(body: bytes) -> list[_Parsed] | None:
    """One malformed item makes fastfeedparser refuse the whole document, and it knows no link but `url`."""
    try:
        document = json.loads(body)
        items = list(document["items"])
    except json.JSONDecodeError as error:
        raise NotAFeed(f"this is not valid JSON: {error}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    if "jsonfeed" not in str(document.get("version")):
        return None
    _check_entries(len(items))
    alone = (
        json.dumps({"version": document["version"], "items": [item]}, ensure_ascii=False)
        for item in map(_linked, items)
    )
    return [(_fast(text.encode(errors="ignore")) or [{}])[0] for text in alone]


def _linked(item: object) -> object:
    if not isinstance(item, dict) or item.get("url"):
        return item
    return item | {"url": item.get("external_url") or absolute(str(item.get("id"))) or ""}


def _needs_base(body: bytes, entries: Sequence[_Parsed]) -> bool:
    """fastfeedparser takes no notice of `xml:base`."""
    return any("://" not in str(entry.get("link")) for entry in entries) and b"xml:base" in body


def _is_whole(entry: _Parsed) -> bool:
    title = entry.get("title")
    return bool(title) and "\ufffd" not in f"{title}{entry.get('description')}"


def _fast(body: bytes) -> list[_Parsed] | None:
    import fastfeedparser

    try:
        parsed = fastfeedparser.parse(body, include_tags=False, include_media=False, include_enclosures=False)
    except Exception:  # it raises many kinds on odd documents, and feedparser gets its turn
        return None
    return list(parsed.entries)


def _tolerant(body: bytes, content_type: str | None) -> list[_Parsed] | None:
    import feedparser

    parsed = feedparser.parse(
        io.BytesIO(body.lstrip()),  # given bytes that spell a path, feedparser opens that file
        response_headers={"content-type": content_type} if content_type and "charset" in content_type else None,
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not parsed.get("version") or (parsed.bozo and not parsed.entries and not parsed.feed.get("title")):
        return None
    return [{**entry, "description": entry.get("summary"), "published": _iso(entry)} for entry in parsed.entries]


def _iso(entry: Any) -> str | None:
    parts: Any = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    try:
        return datetime(parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], tzinfo=UTC).isoformat()
    except (TypeError, ValueError):
        return None


def _to_feed(parsed: Sequence[_Parsed], base_url: str | None) -> Feed:
    _check_entries(len(parsed))
    entries = [entry for given in parsed if (entry := _to_entry(given, base_url))]
    return Feed(entries, len(parsed) - len(entries))


def _to_entry(given: _Parsed, base_url: str | None) -> Entry | None:
    content = given.get("content") or [{}]
    link = str(given.get("link") or "")
    bare_guid = given.get("guidislink") and link == given.get("id") and not link.lower().startswith(("http", "/"))
    return make_entry(
        link="" if bare_guid else link,  # feedparser takes any GUID for a link
        title=str(given.get("title") or ""),
        summary=str(given.get("description") or content[0].get("value") or ""),
        guid=str(given.get("id") or ""),
        published_at=parse_time(given.get("published") or given.get("updated")),
        author=_author(given),
        base_url=base_url,
    )


def _author(given: _Parsed) -> str:
    author = plain_title(str(given.get("author") or "")[:1000])
    return named[1] if "@" in author and (named := _ADDRESS_AND_NAME.fullmatch(author)) else author
