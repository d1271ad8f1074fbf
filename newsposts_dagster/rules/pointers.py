"""Words that send a reader elsewhere: whatever any platform might turn into a link or a mention."""

import re

from newsposts_dagster.rules.links import find_links

Span = tuple[int, int]

_HANDLE = re.compile(r"(?<![A-Za-z0-9_])[@＠]\w(?:[\w.@-]*\w)?")
_OTHER_SCHEME = re.compile(r"(?<![a-z])(?:[a-z]+://|(?:mailto|tel|sms|magnet|xmpp):)\S+", re.IGNORECASE)
_DOTTED = re.compile(r"(?<![\w-])[\w-]+(?:\.[\w-]+)+(/\S*)?")
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_UNLISTED = {"example", "test", "invalid", "localhost", "local", "internal", "onion"}


def _is_address(match: re.Match[str]) -> bool:
    from tld import get_tld

    host = match[0].partition("/")[0].lower()
    # Platforms end a link where the Latin letters end, whatever follows.
    endings = [re.sub(r"(?<=[a-z])[^a-z].*", "", label) for label in host.split(".")[1:]]
    if _IPV4.fullmatch(host) or host.startswith(("www.", "xn--")) or ".xn--" in host:
        return True
    return any(end in _UNLISTED or get_tld(f"http://a.{end}", fail_silently=True) for end in endings if end.isalpha())


def _blank(text: str, spans: list[Span]) -> str:
    for start, end in spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def find_pointers(text: str, own_link: str) -> tuple[list[Span], list[Span]]:
    """The links other than the story's own, bare domains included, and the mentions."""
    text = re.sub(rf"{re.escape(own_link)}(?!\S)", lambda own: " " * len(own[0]), text)
    links = find_links(text)
    links += [match.span() for match in _OTHER_SCHEME.finditer(_blank(text, links))]
    mentions = [match.span() for match in _HANDLE.finditer(_blank(text, links))]
    links += [match.span() for match in _DOTTED.finditer(_blank(text, links + mentions)) if _is_address(match)]
    return sorted(span for span in links if text[slice(*span)] != own_link), mentions
