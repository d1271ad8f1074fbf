"""Every author of a feed's entries. fastfeedparser gives only the first."""

import json
import re
from itertools import pairwise

from newsposts_dagster.ingest.feeds.documents import ENTRY_TAG

_END_OF_AUTHOR_OR_ENTRY = re.compile(rb"</(?:(author|dc:creator)|item|entry)>")
_SECOND_IN_JSON = re.compile(rb'"authors"\s*:\s*\[[^\]]{0,2000}?}\s*,')


def authors_by_entry(body: bytes) -> list[list[str]]:
    """In the document's order. Empty if no entry has several, which saves parsing it again."""
    if body.startswith(b"{"):
        return _in_json(body) if _SECOND_IN_JSON.search(body) else []
    first = ENTRY_TAG.search(body)
    ends = _END_OF_AUTHOR_OR_ENTRY.findall(body, first.start()) if first else []
    return _in_xml(body) if any(map(all, pairwise(ends))) else []


def _in_xml(body: bytes) -> list[list[str]]:
    from lxml import etree

    root = etree.fromstring(body.lstrip(), etree.XMLParser(recover=True, resolve_entities=False))
    return [
        [author.findtext("{*}name") or author.text or "" for author in entry.iterchildren("{*}author", "{*}creator")]
        for entry in (() if root is None else root.iter("{*}item", "{*}entry"))
    ]


def _in_json(body: bytes) -> list[list[str]]:
    def names(item: object) -> list[str]:
        authors = item.get("authors") if isinstance(item, dict) else None
        listed = authors if isinstance(authors, list) else ()
        return [str(author.get("name") or "") for author in listed if isinstance(author, dict)]

    try:
        return list(map(names, json.loads(body)["items"]))
    except (ValueError, KeyError, TypeError, RecursionError):
        return []
