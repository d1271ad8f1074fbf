"""RSS, Atom and JSON Feed documents to entries."""

import functools
import io
import json
import mimetypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from newsposts_dagster.clients.http.charset import decode_page
from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.ingest.entry import MAX_TITLE, Entry, make_entry, plain_title
from newsposts_dagster.ingest.feeds.authors import authors_by_entry
from newsposts_dagster.ingest.feeds.dates import with_iso_dates
from newsposts_dagster.ingest.feeds.documents import Feed, NotAFeed, WebPage, check_entries, check_size, unpacked
from newsposts_dagster.ingest.feeds.xml_repair import is_well_formed, repair, without_declaration
from newsposts_dagster.rules.links import absolute

MOST_CATEGORIES = 50
LONGEST_CATEGORY = 200
MOST_AUTHORS = 50
MOST_IMAGES = 3
LONGEST_IMAGE_LINK = 1000

_Parsed = Mapping[str, Any]
_FILE_KEYS = frozenset(("enclosures", "media_content", "media_thumbnail", "image", "banner_image"))
_HTML = re.compile(rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_ROOT = re.compile(rb"<(rss|feed|rdf:RDF|(?:\w+:)?(?:urlset|sitemapindex))[\s>/]")
_ADDRESS_AND_NAME = re.compile(r"\S+@\S+ \((.+)\)")  # RSS's way to write an author
_plain_name = functools.lru_cache(maxsize=1024)(plain_title)  # a feed's categories and authors recur


def parse_feed(body: bytes, base_url: str | None = None, content_type: str | None = None) -> Feed:
    """A feed, a news sitemap or an index of sitemaps."""
    body = decode_page(unpacked(body), content_type).lstrip("\ufeff \t\r\n").encode()
    if not body:
        raise NotAFeed("the document is empty")
    is_json, root = body.startswith(b"{"), _ROOT.search(body, 0, 5000)
    if not is_json and not root and _HTML.search(body, 0, 5000):
        raise WebPage
    check_size(body, is_json)
    if is_json:
        return _parse(with_iso_dates(body, is_json=True), base_url, is_json=True, sound=True)
    if not (sound := is_well_formed(body := without_declaration(body))):
        body = repair(body)
        if root and b"</" + root[1] not in body and b"</channel" not in body:
            raise NotAFeed("the document is cut off")  # the parsers would make an entry of the stump, with half a link
        sound = is_well_formed(body)
    if root and root[1].endswith((b"urlset", b"sitemapindex")):
        from newsposts_dagster.ingest.feeds.sitemap import parse_sitemap

        return parse_sitemap(body, base_url)
    feed = _parse(with_iso_dates(body), base_url, is_json=False, sound=sound)
    return replace(feed, originals=_originals(body)) if b":origLink" in body else feed


def _parse(body: bytes, base_url: str | None, *, is_json: bool, sound: bool) -> Feed:
    """fastfeedparser is 30 times faster; feedparser takes over where it fails or loses something."""
    title, fast = _fast(body)
    if is_json and not (fast and all(entry.get("link") for entry in fast)):
        fast = _json_item_by_item(body) or (fast if fast or b"jsonfeed" in body else None)
    feed = None if fast is None else _to_feed(title, _with_every_author(fast, body), base_url)
    if feed and fast and sound and not feed.unusable and all(map(_is_whole, fast)) and not _needs_base(body, fast):
        return feed
    if (tolerant := _tolerant(body)) is not None:
        second = _to_feed(tolerant[0], _with_every_author(tolerant[1], body), base_url)
        if feed is None or len(second.entries) >= len(feed.entries):
            return second
    if feed is None:
        raise NotAFeed("this is not an RSS, Atom or JSON feed")
    return feed


def _with_every_author(entries: list[_Parsed], body: bytes) -> list[_Parsed]:
    authors = authors_by_entry(body)
    if len(authors) != len(entries):
        return entries
    return [{**entry, "every_author": names} for entry, names in zip(entries, authors, strict=True)]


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
    check_entries(len(items))
    alone = (
        json.dumps({"version": document["version"], "items": [item]}, ensure_ascii=False)
        for item in map(_linked, items)
    )
    return [(_fast(text.encode(errors="ignore"))[1] or [{}])[0] for text in alone]


def _linked(item: object) -> object:
    if not isinstance(item, dict) or item.get("url"):
        return item
    files = item.get("attachments")
    file = files[0].get("url") if isinstance(files, list) and files and isinstance(files[0], dict) else None
    return item | {"url": item.get("external_url") or absolute(str(item.get("id"))) or file or ""}


def _needs_base(body: bytes, entries: Sequence[_Parsed]) -> bool:
    """fastfeedparser takes no notice of `xml:base`."""
    return any("://" not in str(entry.get("link")) for entry in entries) and b"xml:base" in body


def _is_whole(entry: _Parsed) -> bool:
    title = entry.get("title")
    return bool(title and entry.get("link")) and "\ufffd" not in f"{title}{entry.get('description')}"


def _fast(body: bytes) -> tuple[str, list[_Parsed] | None]:
    """The feed's title, and its entries."""
    import fastfeedparser

    try:
        parsed = fastfeedparser.parse(body)
    except Exception:  # it raises many kinds on odd documents, and feedparser gets its turn
        return "", None
    return str(parsed.get("feed", {}).get("title") or ""), list(parsed.entries)


def _tolerant(body: bytes) -> tuple[str, list[_Parsed]] | None:
    import feedparser

    parsed = feedparser.parse(
        io.BytesIO(body.lstrip()),  # given bytes that spell a path, feedparser opens that file
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not parsed.get("version") or (parsed.bozo and not parsed.entries and not parsed.feed.get("title")):
        return None
    entries: list[_Parsed] = [
        {**e, "description": e.get("summary"), "published": _iso(e), "enclosures": e.get("enclosures")}
        for e in parsed.entries
    ]
    return str(parsed.feed.get("title") or ""), entries


def _iso(entry: Any) -> str | None:
    parts: Any = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    try:
        return datetime(parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], tzinfo=UTC).isoformat()
    except (TypeError, ValueError):
        return None


def _to_feed(title: str, parsed: Sequence[_Parsed], base_url: str | None) -> Feed:
    check_entries(len(parsed))
    entries = [entry for given in parsed if (entry := _to_entry(given, title[:MAX_TITLE], base_url))]
    return Feed(entries, len(parsed) - len(entries))


def _to_entry(given: _Parsed, feed_title: str, base_url: str | None) -> Entry | None:
    content = str((given.get("content") or [{}])[0].get("value") or "")
    link = str(given.get("link") or "")
    bare_guid = given.get("guidislink") and link == given.get("id") and not link.lower().startswith(("http", "/"))
    return make_entry(
        link=("" if bare_guid else link) or _media_link(given),  # feedparser takes any GUID for a link
        title=str(given.get("title") or ""),
        summary=(summary := str(given.get("description") or content)),
        content=("" if content == summary else content) if summary else _media_description(given),
        feed_title=feed_title,
        images=_images(given),
        guid=str(given.get("id") or ""),
        published_at=parse_time(given.get("published") or given.get("updated")),
        author=_author(given),
        categories=_categories(given["tags"]) if given.get("tags") else (),
        base_url=base_url,
    )


def _files(given: _Parsed) -> list[_Parsed]:
    return [*(given.get("enclosures") or ()), *(given.get("media_content") or ())]


def _images(given: _Parsed) -> list[str]:
    """Those that the feed names beside the entry's text: the widest first, and thumbnails last."""
    if _FILE_KEYS.isdisjoint(given):
        return []
    files = _files(given)
    pictures = sorted(filter(_is_image, files), key=lambda file: str(file.get("width", "")).zfill(9), reverse=True)
    urls = [given.get("image"), given.get("banner_image")]  # JSON Feed's
    urls += [file.get("href") or file.get("url") for file in pictures]
    urls += [file.get("thumbnail_url") for file in files]
    urls += [thumbnail.get("url") for thumbnail in given.get("media_thumbnail") or ()]
    usable = [url for url in urls if isinstance(url, str) and 0 < len(url) <= LONGEST_IMAGE_LINK]
    return list(dict.fromkeys(usable))[:MOST_IMAGES]


def _media_link(given: _Parsed) -> str:
    """An episode or a video that has no page of its own is known by its player, or else by its file."""
    files = (file for file in _files(given) if not _is_image(file))
    links = (file.get("href") or file.get("url") for file in (given.get("media_player") or {}, *files))
    return str(next(filter(None, links), ""))


def _media_description(given: _Parsed) -> str:
    """What a video or an episode is about. An image's description is only its caption."""
    files = (file for file in given.get("media_content") or () if not _is_image(file))
    return str(next(filter(None, (file.get("description") for file in files)), ""))


def _is_image(file: _Parsed) -> bool:
    if not (kind := file.get("medium") or file.get("type")):
        kind = mimetypes.guess_type(str(file.get("href") or file.get("url")).partition("?")[0])[0]
    return str(kind).startswith("image")


def _categories(tags: Sequence[_Parsed]) -> list[str]:
    names = (tag.get("label") or tag.get("term") for tag in tags[:MOST_CATEGORIES])
    return [name for given in names if given and (name := _plain_name(str(given)[:LONGEST_CATEGORY]))]


def _author(given: _Parsed) -> str:
    if not (others := given.get("every_author")):
        return _name(given.get("author"))
    names = filter(None, map(_name, [*others[:MOST_AUTHORS], given.get("author")]))
    return ", ".join({name.casefold(): name for name in names}.values())


def _name(written: object) -> str:
    author = _plain_name(str(written or "")[:1000])
    return named[1] if "@" in author and (named := _ADDRESS_AND_NAME.fullmatch(author)) else author
