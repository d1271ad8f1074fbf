"""A draft as the record that Bluesky stores."""

import base64
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

import regex

from newsposts_dagster.channels.mentions import find_words
from newsposts_dagster.channels.toolkit.responses import dig
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import Mention
from newsposts_dagster.rules.links import find_links

COLLECTION = "app.bsky.feed.post"
LONGEST_TAG = 64  # graphemes

Record = dict[str, Any]

_DIGITS = "234567abcdefghijklmnopqrstuvwxyz"
_TAG = regex.compile(r"(?<!\S)[#＃](\w*\p{L}\w*)")
_LANGUAGE = regex.compile(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8})*")


def graphemes(text: str) -> int:
    return len(regex.findall(r"\X", text))


def record_key(key: UUID) -> str:
    """A TID, the only kind of key that a post may have. Every copy of the database must arrive at the same one, so
    it is 60 bits of the post's key, which read as a time before 2006. Apps take a post's time from `createdAt`."""
    number = key.int & (1 << 60) - 1
    return "".join(_DIGITS[number >> shift & 31] for shift in range(60, -1, -5))


def blob_name(digest: str) -> str:
    """The CID that any server gives the bytes with this SHA-256: version 1, raw, in base 32."""
    return "b" + base64.b32encode(b"\x01\x55\x12\x20" + bytes.fromhex(digest)).decode().lower().rstrip("=")


def facets(text: str, link: str, mentions: Sequence[Mention] = ()) -> list[Record]:
    """Links, tags and mentions, by UTF-8 offset. Any other `@name` stays text and notifies nobody."""
    found = ((find_words(text, mention.text), mention) for mention in mentions)
    spans = [(*span, "mention", {"did": mention.account}) for span, mention in found if span]
    for start, end in find_links(text):
        if link and text.startswith(link, start):  # the story's own link may end in punctuation
            end = max(end, start + len(link))
        spans.append((start, end, "link", {"uri": text[start:end]}))
    spans += [(*tag.span(), "tag", {"tag": tag[1]}) for tag in _TAG.finditer(text) if graphemes(tag[1]) <= LONGEST_TAG]
    return [
        {
            "index": {"byteStart": len(text[:start].encode()), "byteEnd": len(text[:end].encode())},
            "features": [{"$type": f"app.bsky.richtext.facet#{kind}", **feature}],
        }
        for start, end, kind, feature in sorted(spans, key=lambda span: span[0])
    ]


def make_record(
    draft: Draft, at: datetime, thumb: Record | None, blobs: Sequence[Record], reply: Record | None
) -> Record:
    """`blobs` are the draft's images, and `reply` names the posts above it."""
    created = at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    record: Record = {"$type": COLLECTION, "text": draft.text, "createdAt": created}
    if found := facets(draft.text, draft.link, draft.mentions):
        record["facets"] = found
    primary, dash, rest = (draft.rules.language or "").replace("_", "-").partition("-")
    if _LANGUAGE.fullmatch(language := primary.lower() + dash + rest):  # a malformed tag gets the whole post refused
        record["langs"] = [language]
    if reply:
        record["reply"] = reply
    if draft.images:
        images = [
            {"image": blob, "alt": image.alt, "aspectRatio": {"width": image.width, "height": image.height}}
            for image, blob in zip(draft.images, blobs, strict=True)
        ]
        record["embed"] = {"$type": "app.bsky.embed.images", "images": images}
    elif card := draft.card:
        external = {"uri": draft.link, "title": card.title, "description": card.description}
        record["embed"] = {
            "$type": "app.bsky.embed.external",
            "external": external | ({"thumb": thumb} if thumb else {}),
        }
    return record


def has_thumb(record: Record) -> bool:
    return bool(dig(record, "embed", "external", "thumb"))


def without_thumb(record: Record) -> Record:
    if "thumb" not in (external := record.get("embed", {}).get("external", {})):
        return record
    kept = {name: value for name, value in external.items() if name != "thumb"}
    return record | {"embed": record["embed"] | {"external": kept}}


def shows(record: Record, draft: Draft) -> bool:
    """Whether it has the draft's text and images."""
    approved = [(blob_name(image.digest), image.alt) for image in draft.images]
    return record.get("text") == draft.text and _images_in(record) == approved


def says_the_same(one: Record, other: Record) -> bool:
    """Another copy of the database would have written its own time, which also changes the CID of a parent."""
    return _gist(one) == _gist(other)


def _gist(record: Record) -> Record:
    above = [dig(record, "reply", place, "uri") for place in ("root", "parent")]
    embed = _images_in(record) or without_thumb(record).get("embed")
    return record | {"createdAt": None, "reply": above, "embed": embed}


def _images_in(record: Record) -> list[tuple[str, str]]:
    return [(dig(each, "image", "ref", "$link"), each.get("alt")) for each in dig(record, "embed", "images") or ()]
