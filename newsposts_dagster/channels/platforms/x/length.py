"""How X weighs a text: the rules of twitter-text, version 3."""

import unicodedata
from collections.abc import Iterator

import regex

from newsposts_dagster.core.text import without_spare_signs
from newsposts_dagster.rules.links_and_mentions import top_level_domains

LINK_WEIGHT = 23
LONGEST_LINK = 4096
LONGEST_LABEL = 63

_ACCENTS = r"\xc0-\xd6\xd8-\xf6\xf8-\u024f\u0300-\u036f\u1e00-\u1eff"
_ANY_LABEL = r"(?:[\w-]|[^\x00-\x7f\s\u202a-\u202e\u2066-\u2069\u200e\u200f\u061c\ufeff\ufffe\uffff])++"
_HOST = regex.compile(
    rf"(?<![a-z0-9@＠$#＃])(?P<scheme>https?://)(?P<host>{_ANY_LABEL}(?:\.{_ANY_LABEL})*+)"
    rf"|(?<![a-z0-9{_ACCENTS}@＠$#＃_./-])(?P<host>(?:[a-z0-9{_ACCENTS}-]++\.)++[\w-]++)",
    regex.IGNORECASE,
)
_IN_PATH = rf"[a-z0-9\u0400-\u04ff{_ACCENTS}!*';:=+,.$/%#\[\]\u2013_~@|&-]"
_BRACKETED = rf"\((?:{_IN_PATH}|\({_IN_PATH}++\))++\)"
_AFTER_HOST = regex.compile(
    rf"(?::[0-9]+)?(?:/(?:{_IN_PATH}|{_BRACKETED})*(?<=[a-z0-9\u0400-\u04ff{_ACCENTS}=_#/+)-]))?"
    r"(?:\?[a-z0-9!?*'@();:&=+$/%#\[\]_.,~|-]*[a-z0-9_&=#/-])?",
    regex.IGNORECASE,
)
_ENDS_DOMAIN = regex.compile(r"(?![a-zA-Z0-9@+-])")
_PICTURE = r"\p{Extended_Pictographic}\ufe0f?\p{Emoji_Modifier}?[\U000e0020-\U000e007f]*"
# A bare © or ® is a letter; with the emoji selector it is a picture.
_EMOJI = regex.compile(rf"[#*0-9]\ufe0f?\u20e3|\p{{RI}}{{2}}|(?![©®](?!\ufe0f)){_PICTURE}(?:\u200d{_PICTURE})*")
_HEAVY = regex.compile(r"[^\x00-\u10ff\u2000-\u200d\u2010-\u201f\u2032-\u2037]")
_MENTION = regex.compile(r"(?<![A-Za-z0-9_!#$%&*@＠])[@＠][A-Za-z0-9_]{1,20}+(?![@＠\p{Latin}]|://)")
_CASHTAG = regex.compile(r"(?<!\S)\$[A-Za-z]{1,6}(?:[._][A-Za-z]{1,2})?(?![\w$])")


def _domain_end(text: str, found: regex.Match[str]) -> int | None:
    """Where the last top-level domain in this host ends. Japanese text may follow one without a space."""
    end, labels = found.end(), found["host"].split(".")
    for label in reversed(labels[1:]):
        start = end - len(label)
        for stop in range(min(end, start + LONGEST_LABEL), start + 1, -1):
            name = text[start:stop].lower()
            if _ENDS_DOMAIN.match(text, stop) and (name in top_level_domains() or name.startswith("xn--")):
                return stop
        end = start - 1
    return found.end() if found["scheme"] and found["host"].isascii() else None


def _fits_dns(label: str) -> bool:
    return len(label) <= LONGEST_LABEL and (label.isascii() or len(b"xn--" + label.encode("punycode")) <= LONGEST_LABEL)


def _links(text: str) -> Iterator[tuple[int, int]]:
    at = 0
    while found := _HOST.search(text, at):
        at = found.end()
        if (end := _domain_end(text, found)) and all(map(_fits_dns, text[found.start("host") : end].split("."))):
            rest = _AFTER_HOST.match(text, end)
            at = rest.end() if rest else end
            if at - found.start() <= LONGEST_LINK:
                yield found.start(), at


def _between_links(text: str) -> list[str]:
    edges = [0, *(edge for span in _links(text) for edge in span), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def weight(text: str) -> int:
    pieces = _between_links(unicodedata.normalize("NFC", text))
    words = _EMOJI.sub("xx", ("x" * LINK_WEIGHT).join(pieces))
    return len(words) + len(_HEAVY.findall(words))


def mentions(text: str) -> list[str]:
    return _MENTION.findall(" ".join(_between_links(text)))


def with_one_cashtag(text: str) -> str:
    return without_spare_signs(text, _CASHTAG, 1)


def cashtags(text: str) -> list[str]:
    return _CASHTAG.findall(text)
