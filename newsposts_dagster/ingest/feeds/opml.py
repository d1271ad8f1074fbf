"""The list of subscriptions that a feed reader exports."""

import re
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain, shorten
from newsposts_dagster.ingest.entry import plain_title
from newsposts_dagster.ingest.feeds.xml_repair import Unreadable, repair
from newsposts_dagster.rules.links import absolute

MAX_BYTES = 10_000_000

_FEED_SCHEME = re.compile(r"^feed:(?=http)|^feed(?=://)", re.IGNORECASE)


@dataclass(frozen=True)
class Subscription:
    url: str
    name: str | None = None


def read_opml(path: Path) -> tuple[list[Subscription], list[str]]:
    """The feeds of every folder, and a line about each one that was left out."""
    feeds, unusable, names = [], [], set[str]()
    for outline in _document(path).iter("{*}outline"):
        given = {str(key).lower(): str(value).strip() for key, value in outline.items()}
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
    if not feeds:
        raise Refused("\n".join([*unusable, f"{path} lists no feeds; export it again from your feed reader"]))
    return feeds, unusable


def _document(path: Path) -> etree._Element:
    with path.open("rb") as file:
        if len(body := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise Refused(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        root = etree.fromstring(repair(body), etree.XMLParser(resolve_entities=False))
    except (Unreadable, etree.XMLSyntaxError) as error:
        reason = re.sub(r", line \d+, column \d+.*", "", explain(error))  # repairing moves lines
        raise Refused(f"{path} cannot be read as OPML: {reason}") from None
    if etree.QName(root).localname.lower() != "opml":
        raise Refused(f"{path} is not OPML; for a single feed, use --feed URL")
    return root
