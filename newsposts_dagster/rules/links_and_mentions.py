"""Finds whatever any platform might turn into a link or a mention."""

import functools
import re
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path

from newsposts_dagster.rules.links import find_links

Span = tuple[int, int]

SILENCER = "\u2060"  # a word joiner: after an @ it shows nothing, and no platform reads a mention there

# X reads "RT@name" as a mention too.
_HANDLE = re.compile(rf"(?:(?<![A-Za-z0-9_])|(?<=\b[Rr][Tt]))[@＠]{SILENCER}?\w(?:[\w.@-]*\w)?")
_OTHER_SCHEME = re.compile(r"(?<![a-z])(?:[a-z]+://|(?:mailto|tel|sms|magnet|xmpp):)\S+", re.IGNORECASE)
_DOTTED = re.compile(r"(?<![\w-])[\w-]+(?:\.[\w-]+)+(/\S*)?")
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_UNLISTED = {"example", "test", "invalid", "localhost", "local", "internal", "onion"}


@functools.cache
def top_level_domains() -> frozenset[str]:
    """From the Public Suffix List that `tld` ships. Its own loader is not used, since that may download."""
    listing = distribution("tld").locate_file("tld/res/effective_tld_names_public_only.dat.txt")
    return frozenset(re.findall(r"^(?!//)(?:\S+\.)?([^.\s]+)$", Path(str(listing)).read_text("utf-8"), re.MULTILINE))


def _is_address(match: re.Match[str]) -> bool:
    host = match[0].partition("/")[0].lower()
    # Platforms end a link where the Latin letters end, whatever follows.
    endings = [re.sub(r"(?<=[a-z])[^a-z].*", "", label) for label in host.split(".")[1:]]
    if _IPV4.fullmatch(host) or host.startswith(("www.", "xn--")) or ".xn--" in host:
        return True
    return any(end in _UNLISTED or end in top_level_domains() for end in endings)


def blank(text: str, spans: Iterable[Span]) -> str:
    """Spaces in place of the spans, so that offsets still hold."""
    letters = list(text)
    for start, end in spans:
        letters[start:end] = " " * (end - start)
    return "".join(letters)


def find_links_and_mentions(text: str, own_link: str) -> tuple[list[Span], list[Span]]:
    """The links other than the story's own, bare domains included, and the mentions."""
    text = re.sub(rf"{re.escape(own_link)}(?!\S)", lambda own: " " * len(own[0]), text)
    links = find_links(text)
    links += [match.span() for match in _OTHER_SCHEME.finditer(blank(text, links))]
    mentions = [match.span() for match in _HANDLE.finditer(blank(text, links))]
    links += [match.span() for match in _DOTTED.finditer(blank(text, links + mentions)) if _is_address(match)]
    return sorted(span for span in links if text[slice(*span)] != own_link), mentions
