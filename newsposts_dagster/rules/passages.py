"""Whether words that a model quotes are really in a text, and where."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u2e80-\u9fff"  # scripts without spaces, matched a character at a time
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)*|(?=\w)[{_UNSPACED}]|[^\W\d{_UNSPACED}]+")
_GAP = re.compile(r"\.{3,}")


def _words(text: str) -> str:
    return "".join(f" {token} " for token in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()))


def _pieces(passage: str) -> list[str]:
    return list(filter(None, map(_words, _GAP.split(passage.replace("…", "...")))))


def is_in_source(passage: str, source: str) -> bool:
    """The same words in the same order. Case, spacing and punctuation may differ, and an ellipsis skips words."""
    rest = _words(source)
    for piece in _pieces(passage):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return True


def locate(passage: str, text: str) -> tuple[int, int] | None:
    """Where the text first has the passage, by the rule of `is_in_source`. A passage with no word is nowhere."""
    if not _words(passage) or not is_in_source(passage, text):
        return None
    tokens = list(_TOKEN.finditer(text))
    folded = [_words(token[0]) for token in tokens]
    starts, words = [0, *accumulate(map(len, folded))], "".join(folded)
    first, at = None, 0
    for piece in _pieces(passage):
        if (at := words.find(piece, at)) < 0:  # normalising the whole text joined what are separate tokens here
            return 0, len(text)
        first, at = at if first is None else first, at + len(piece)
    return tokens[bisect_right(starts, first or 0) - 1].start(), tokens[bisect_left(starts, at) - 1].end()
