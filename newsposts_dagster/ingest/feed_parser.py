"""RSS, Atom and JSON Feed documents to entries."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from xml.parsers import expat

from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.core.text import printable
from newsposts_dagster.ingest.entry import Entry, make_entry

MAX_ENTRIES = 20_000

_Parsed = Mapping[str, Any]
_REFERENCES = re.compile(rb"(?:&#(?:\d{1,12}|x[0-9a-fA-F]{1,12});)+")
_LEADING = b"\xef\xbb\xbf \t\r\n"
_STRAY_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:]]>|\Z))|&(?!\0|(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)", re.DOTALL
)


class NotAFeed(Exception):
    pass


@dataclass(frozen=True)
class Feed:
    entries: list[Entry]
    unusable: int  # entries without an http(s) link


def parse_feed(body: bytes, base_url: str | None = None, content_type: str | None = None) -> Feed:
    """fastfeedparser is 30 times faster; feedparser takes over where it fails or loses something."""
    if not body.strip():
        raise NotAFeed("the document is empty")
    is_json = body.lstrip(_LEADING).startswith(b"{")
    sound = is_json or _is_well_formed(body)
    if not sound:  # most often a bare `&` or an HTML entity, which fastfeedparser would drop with the words around it
        body = _STRAY_AMPERSAND.sub(lambda match: match[1] or b"&amp;", body)
        body = _REFERENCES.sub(_mend_references, body)
        if _is_cut_off(body):
            raise NotAFeed("the document is cut off")
        sound = _is_well_formed(body)
    fast = _fast(body)
    if fast is None and is_json:
        fast = _json_item_by_item(body)
    feed = None if fast is None else _to_feed(fast, base_url)
    if feed and fast and sound and not feed.unusable and all(map(_is_whole, fast)):
        return feed
    if (tolerant := _tolerant(body, content_type)) is not None:
        second = _to_feed(tolerant, base_url)
        if feed is None or len(second.entries) >= len(feed.entries):
            return second
    if feed is None:
        looks_like_html = b"<html" in body[:2000].lower()
        raise NotAFeed(f"this is {'an HTML page, ' if looks_like_html else ''}not an RSS, Atom or JSON feed")
    return feed


def _mend_references(match: re.Match[bytes]) -> bytes:
    """Some feeds write an emoji as its two UTF-16 halves, which XML forbids and feedparser raises on."""
    numbers = (int(n[1:], 16) if n[:1] == b"x" else int(n) for n in re.findall(rb"#(\w+);", match[0]))
    halves = "".join(chr(number) for number in numbers if number <= 0x10FFFF)
    text = printable(halves.encode("utf-16", "surrogatepass").decode("utf-16", "ignore"))
    return b"".join(b"&#%d;" % ord(character) for character in text)


def _is_cut_off(body: bytes) -> bool:
    """The parsers would make an entry of the stump, with half a link."""
    root = re.search(rb"<(rss|feed|rdf:RDF)[\s>]", body[:5000])
    return bool(root and b"</" + root[1] not in body and b"</channel" not in body)


def _is_well_formed(body: bytes) -> bool:
    def refuse_doctype(*_: object) -> None:
        raise ValueError("its entities would be dropped, or expanded without end")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(body.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError):
        return False
    return True


def _json_item_by_item(body: bytes) -> list[_Parsed] | None:
    """One malformed item makes fastfeedparser refuse the whole document."""
    try:
        document = json.loads(body)
        items = list(document["items"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    if "jsonfeed" not in str(document.get("version")):
        return None
    alone = (json.dumps({"version": document["version"], "items": [item]}, ensure_ascii=False) for item in items)
    return [(_fast(text.encode(errors="ignore")) or [{}])[0] for text in alone]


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
    if len(parsed) > MAX_ENTRIES:
        raise NotAFeed(f"the feed has {len(parsed):,} entries, and the limit is {MAX_ENTRIES:,}")
    entries = [entry for given in parsed if (entry := _to_entry(given, base_url))]
    return Feed(entries, len(parsed) - len(entries))


def _to_entry(given: _Parsed, base_url: str | None) -> Entry | None:
    content = given.get("content") or [{}]
    link = str(given.get("link") or "")
    return make_entry(
        link="" if given.get("guidislink") and "/" not in link else link,  # feedparser takes any bare GUID for a link
        title=str(given.get("title") or ""),
        summary=str(given.get("description") or content[0].get("value") or ""),
        guid=str(given.get("id") or ""),
        published_at=parse_time(given.get("published") or given.get("updated")),
        base_url=base_url,
    )
