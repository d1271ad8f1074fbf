"""Puts a draft's own link back into a text that an editor has typed."""

from collections.abc import Callable
from urllib.parse import parse_qs, urlsplit

from newsposts_dagster.rules.links import absolute, canonical_url, find_links


def replace_links(text: str, replacement: Callable[[str], str]) -> str:
    for start, end in reversed(find_links(text)):
        if typed := absolute(text[start:end]):
            text = text[:start] + replacement(typed) + text[end:]
    return text


def with_story_link(text: str, link: str) -> str:
    """A pasted link to the story has lost the channel's tags, or has picked up a newsletter's."""

    def own(typed: str) -> str:
        retagged = _source(link) and _source(typed) == _source(link)  # the editor has changed its other tags
        if retagged or canonical_url(typed) != canonical_url(link):
            return typed
        fragment = typed.partition("#")[2]
        return f"{link.partition('#')[0]}#{fragment}" if fragment else link

    # `find_links` leaves out punctuation, with which a link can end.
    return replace_links(text, own) if link and link not in text.split() else text


def _source(link: str) -> list[str] | None:
    return parse_qs(urlsplit(link).query).get("utm_source")
