"""Finds a configured word or phrase in text: as whole words, in any case."""

import unicodedata
from functools import cache

import regex

# A word's edge shows only in scripts that put spaces between words. Korean joins its particles to the noun.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[{_UNSPACED}]]"
_PLAIN = str.maketrans({"’": "'", "‘": "'", "‐": "-", "‑": "-"})
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    visible = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return visible.translate(_PLAIN).casefold().replace("i\u0307", "i")


@cache
def _pattern(phrase: str) -> regex.Pattern[str]:
    folded = fold(phrase).strip()
    before, after = (regex.match(_LETTER, edge, regex.V1) for edge in (folded[:1], folded[-1:]))
    body = "[ -]+".join(map(regex.escape, regex.split(r"(?<=\w)-(?=\w)|\s+", folded))) or "(?!)"
    return regex.compile(f"{f'(?<!{_LETTER})' if before else ''}{body}{f'(?!{_LETTER})' if after else ''}", regex.V1)


def has_phrase(folded: str, phrase: str) -> bool:
    """`folded` comes from `fold`. A phrase does not run over the end of a line."""
    return bool(_pattern(phrase).search(folded))
