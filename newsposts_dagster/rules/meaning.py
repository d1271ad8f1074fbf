"""Tells a change of meaning from a mended typo, in any language and with no dictionary. Doubt counts as a change."""

import unicodedata
from collections.abc import Collection

import regex
from rapidfuzz.distance import Prefix

SHORTEST_SWAPPED = 3
SHORTEST_DOUBLED = 4
SHORTEST_MISSPELT = 5
SHORTEST_WITH_WRONG_VOWEL = 8  # below it, too many words differ by one vowel: exports and experts

_VOWELS = frozenset("aeiouy")
_NEGATING_INFIX = frozenset("mм")  # Turkic verbs: geliyor, gelmiyor
_THOUSANDS = regex.compile(r"(?<=\d)[,\p{Zs}](?=\d{3}(?!\d))")
# A number with its sign, a word, or a symbol such as € or %. All else is spacing and punctuation.
_TOKEN = regex.compile(
    r"(?:(?<![\w%])[-\u2212\u2013])?(?:(?<![\w.])\.)?\p{N}+(?:[.,]\p{N}+)*|[\p{L}\p{M}]+|[[\p{S}%‰]--[`´|^]]", regex.V1
)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_THOUSANDS.sub("", unicodedata.normalize("NFC", text)))


def _folded(token: str) -> str:
    return token.casefold().replace("\u2212", "-").replace("\u2013", "-")


def _unaccented(word: str) -> str:
    return regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", word))


def _is_slip(one: str, other: str) -> bool:
    """One slip of the finger, away from a word's ends, which is where languages put negation, tense and number."""
    short, long = sorted((one, other), key=len)
    at = Prefix.similarity(short, long)
    if len(long) == len(short) + 1 and long[at + 1 :] == short[at:]:
        if at and long[at] == long[at - 1]:
            return long[1:] != short and len(long) >= SHORTEST_DOUBLED
        return 0 < at < len(short) and len(long) >= SHORTEST_MISSPELT and long[at] not in _NEGATING_INFIX
    if len(long) != len(short):
        return False
    if _unaccented(short) == _unaccented(long):
        return len(long) >= SHORTEST_MISSPELT
    if short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]:
        return at > 0 and len(long) >= SHORTEST_SWAPPED
    one_vowel = short[at + 1 :] == long[at + 1 :] and {short[at], long[at]} <= _VOWELS
    return one_vowel and 0 < at < len(long) - 1 and len(long) >= SHORTEST_WITH_WRONG_VOWEL


def _is_typo(old: str, new: str, common: Collection[str]) -> bool:
    """A word may be a name unless the story has it in lower case, which a script without case never does."""
    ordinary = (old.islower() and new.islower()) or _folded(new) in common
    return ordinary and old.isalpha() and new.isalpha() and _is_slip(_folded(old), _folded(new))


def _respaced(old: list[str], new: list[str], i: int, j: int) -> tuple[int, int] | None:
    """Where the same letters end on both sides, however they are split into words. Numbers never run together."""
    left, right = old[i], new[j]
    while left != right:
        if right.startswith(left) and i + 1 < len(old) and old[i + 1].isalpha():
            left += old[i := i + 1]
        elif left.startswith(right) and j + 1 < len(new) and new[j + 1].isalpha():
            right += new[j := j + 1]
        else:
            return None
    return i + 1, j + 1


def _stutters(tokens: list[str], at: int) -> bool:
    return 0 < at < len(tokens) and tokens[at].islower() and tokens[at] == tokens[at - 1]


def changes_meaning(old: str, new: str, story: str = "") -> bool:
    """False only if they differ by case, spacing, punctuation or typos. `story` is any other text of the same story."""
    if old == new:
        return False
    before, after = _tokens(old), _tokens(new)
    folded = [_folded(token) for token in before], [_folded(token) for token in after]
    common = {_folded(token) for token in (*after, *_tokens(story)) if token.islower()}
    i = j = 0
    while i < len(before) or j < len(after):
        both = i < len(before) and j < len(after)
        if both and (ends := _respaced(*folded, i, j)):
            i, j = ends
        elif both and _is_typo(before[i], after[j], common):
            i, j = i + 1, j + 1
        elif _stutters(before, i):
            i += 1
        else:
            return True
    return False
