"""The keys that name a story, and when two links or two titles belong together."""

import re
import unicodedata
from hashlib import sha256

SIMILAR = 0.6  # share of two titles' words
RESEMBLING = 0.4

_MIRROR = re.compile(r"^(?:m|amp|mobile|feeds?|rss)\.(?=.+\.)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# Scripts without spaces are read as overlapping pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|({_NUMBER.pattern}|[^\s\d!-/:-@\[-`{{-¿\u2000-\u206f{_UNSPACED}]+)")


def link_key(canonical: str) -> str:
    return sha256(canonical.encode()).hexdigest()[:32]


def other_key(*parts: str) -> str:
    """No canonical URL holds a line break, so this is never a link's key."""
    return link_key("\n".join(parts))


def link_keys(link: str, canonical: str) -> list[str]:
    """The most exact first: where stories share a page, a fragment names one of them."""
    fragment = link.partition("#")[2]
    return [other_key("fragment", canonical, fragment), link_key(canonical)] if fragment else [link_key(canonical)]


def same_site(one: str, other: str) -> bool:
    """Whether two canonical URLs have one host, or one's host is under the other's."""
    short, long = sorted((_MIRROR.sub("", url.split("/")[2].partition("?")[0]) for url in (one, other)), key=len)
    return long == short or long.endswith(f".{short}")


def words_of(title: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", title).casefold()
    return [pair or word for pair, word in _WORD.findall(folded)] or folded.split()


def _matched(one: list[str], other: list[str]) -> int:
    """How many words the two have in common, allowing a longer word one slip of the finger."""
    from rapidfuzz.distance import OSA

    left = list(other)
    for word in one:
        near = (w for w in left if max(len(w), len(word)) > 4 and w.isalpha() and OSA.distance(w, word) == 1)
        if twin := word if word in left else next(near, None):
            left.remove(twin)
    return len(other) - len(left)


def respelled(one: str, other: str) -> bool:
    """The same words, but for case, punctuation and typing slips."""
    a, b = words_of(one), words_of(other)
    return len(a) == len(b) == _matched(a, b)


def extended(one: str, other: str) -> bool:
    """One title is the other with words added."""
    a, b = words_of(one), words_of(other)
    return _matched(a, b) == min(len(a), len(b)) > 1


def overlap(one: str, other: str) -> float:
    a, b = words_of(one), words_of(other)
    return 2 * _matched(a, b) / (len(a) + len(b)) if a and b else 0


def similar(one: str, other: str, *, same_date: bool = False) -> bool:
    """Another number makes another story ("Widget 4.2"), unless it is a count corrected under the same date."""
    a, b = (set(_NUMBER.findall(title)) for title in (one, other))
    if a - b and b - a and (not same_date or any("." in number for number in a ^ b)):
        return False
    return overlap(one, other) >= SIMILAR or extended(one, other)
