"""What reading a feed or a sitemap gives, and the limits on its size."""

import gzip
import io
import re
import zlib
from dataclasses import dataclass, field

from newsposts_dagster.ingest.entry import Entry

MAX_ENTRIES = 20_000
MAX_TAGS = 2_000_000  # a parser's tree takes a hundred times the size of an empty tag
MAX_UNPACKED = 50_000_000

ENTRY_TAG = re.compile(rb"<(?:item|entry)[\s>/]")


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
    is_sitemap: bool = False
    parts: list[str] = field(default_factory=list)  # of a sitemap index, the sitemaps to read


def unpacked(body: bytes) -> bytes:
    """A sitemap may be a gzip file, which is not the same as being sent compressed."""
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_UNPACKED + 1)
    except (OSError, EOFError, zlib.error):
        raise NotAFeed("the gzip file is damaged or cut off") from None
    if len(body) > MAX_UNPACKED:
        raise NotAFeed(f"larger than the limit of {MAX_UNPACKED // 10**6} MB when unpacked")
    return body


def check_size(body: bytes, is_json: bool) -> None:
    """Before parsing, which is what takes the memory."""
    if len(body) > MAX_TAGS and sum(map(body.count, b"{[," if is_json else b"<")) > MAX_TAGS:
        raise NotAFeed(f"the document has more than {MAX_TAGS:,} tags or values")
    if len(body) > 5 * MAX_ENTRIES:
        check_entries(sum(1 for _ in ENTRY_TAG.finditer(body)))


def check_entries(number: int) -> None:
    if number > MAX_ENTRIES:
        raise NotAFeed(f"the feed has {number:,} entries, and the limit is {MAX_ENTRIES:,}")
