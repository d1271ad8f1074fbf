"""The list of subscriptions that a feed reader exports."""

import re
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from newsposts_dagster.clients.http.charset import decode_page
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import read_up_to
from newsposts_dagster.core.text import explain, shorten
from newsposts_dagster.ingest.entry import plain_title
from newsposts_dagster.rules.links import absolute

MAX_BYTES = 10_000_000
MOST_REPORTED = 1000

_XML_URL = re.compile(r"""xmlUrl\s*=\s*["']([^"'<>\r\n]+)""", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_UNCLOSED = re.compile(r"<|\s[\w:]+=$")  # an address with no closing quote runs on into the next tag or attribute
_FEED_SCHEME = re.compile(r"^feed:(?=http)|^feed(?=://)", re.IGNORECASE)


@dataclass(frozen=True)
class Subscription:
    url: str
    name: str | None = None


def read_opml(path: Path) -> tuple[list[Subscription], list[str]]:
    """The feeds of every folder, and a line about each one that was left out."""
    feeds, unusable, names, text = [], [], set[str](), _read(path)
    # As HTML, whose parser carries on past a raw quote or tag in an attribute, and expands no entity.
    root = etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    outlines = [outline for outline in root.iter("outline") if not _UNCLOSED.search(outline.get("xmlurl", ""))]
    for outline in outlines:
        given = {str(key): str(value).strip() for key, value in outline.items()}
        name = shorten(plain_title(given.get("title") or given.get("text") or ""), 100)
        if not (address := given.get("xmlurl") or (given.get("type", "").lower() == "rss" and given.get("url"))):
            if given.get("type", "").lower() == "rss" and not len(outline):
                unusable.append(f'Left out "{name}": it has no xmlUrl.')
            continue
        address = _FEED_SCHEME.sub(lambda scheme: "" if ":" in scheme[0] else "https", address)
        # In the config, `${NAME}` would read a secret and send it to whoever wrote this file.
        if url := absolute(address.replace("${", "%24%7B")):
            name = name.replace("${", "$ {")
            feeds.append(Subscription(url, name if name not in names and "://" not in name else None))
            names.add(name)
        else:
            unusable.append(f'Left out "{name}": {explain(address)} is not an http(s) address.')
    read = {_place(outline.get("xmlurl", "")) for outline in outlines}
    for found in _XML_URL.finditer(_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)):
        if _place(found[1]) not in read and len(unusable) < MOST_REPORTED:
            line = found.string.count("\n", 0, found.start()) + 1
            unusable.append(f"Left out {explain(found[1])}: line {line} is broken; add it with --feed.")
    if "</opml" not in text.lower():
        unusable.append(f"{path} is cut off, so feeds may be missing.")
    if not feeds:
        raise Refused("\n".join([*unusable, f"{path} lists no feeds; export it again from your feed reader"]))
    return feeds, unusable


def _place(address: str) -> str:
    """As much of an address as is the same before and after parsing."""
    return re.split("[&']", address.strip())[0]


def _read(path: Path) -> str:
    if len(body := read_up_to(path, MAX_BYTES)) > MAX_BYTES:
        raise Refused(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    if "<opml" not in (text := decode_page(body)).lower():
        raise Refused(f"{path} is not OPML; for a single feed, use --feed URL")
    return text
