"""A source's `include` and `exclude` words."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import regex

from newsposts_dagster.core.text import one_line
from newsposts_dagster.store.item_reasons import Reason, ReasonCode

# A word's edge shows only in scripts that put spaces between words. Korean joins its particles to the noun.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[{_UNSPACED}]]"
_PLAIN = str.maketrans({"’": "'", "‘": "'", "‐": "-", "‑": "-", "\u00ad": None, "\u200b": None})


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).translate(_PLAIN).casefold().replace("i\u0307", "i")


@cache
def _pattern(phrase: str) -> regex.Pattern[str]:
    folded = _fold(phrase).strip()
    before, after = (regex.match(_LETTER, edge, regex.V1) for edge in (folded[:1], folded[-1:]))
    body = "[ -]+".join(map(regex.escape, regex.split(r"(?<=\w)-(?=\w)|\s+", folded))) or "(?!)"
    return regex.compile(f"{f'(?<!{_LETTER})' if before else ''}{body}{f'(?!{_LETTER})' if after else ''}", regex.V1)


def filter_reason(
    include: Sequence[str],
    exclude: Sequence[str],
    title: str,
    summary: str,
    author: str | None = None,
    categories: Sequence[str] | None = None,
) -> Reason | None:
    """Why these phrases stop an entry, if they do. One that starts `category:` or `author:` looks only there."""
    if not (include or exclude):
        return None
    parts = {"category": _fold("\n".join(categories or ())), "author": _fold(author or "")}
    everything = "\n".join([_fold(f"{title}\n{summary}"), *parts.values()])

    def is_found(phrase: str) -> bool:
        part, _, words = phrase.partition(":")
        if words and part.lower() in parts:
            return bool(_pattern(words).search(parts[part.lower()]))
        return bool(_pattern(phrase).search(everything))

    if found := next(filter(is_found, exclude), None):
        return ReasonCode.EXCLUDED_WORD.worded(word=one_line(found))
    if include and not any(map(is_found, include)):
        return ReasonCode.NO_INCLUDED_WORD.worded(words=", ".join(f'"{one_line(phrase)}"' for phrase in include))
    return None
