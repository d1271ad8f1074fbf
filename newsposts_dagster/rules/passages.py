"""Whether a passage that a model cites is really in the source."""

import re
import unicodedata

_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u2e80-\u9fff"  # scripts without spaces, matched a character at a time
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)*|(?=\w)[{_UNSPACED}]|[^\W\d{_UNSPACED}]+")
_GAP = re.compile(r"\.{3,}")


def _words(text: str) -> str:
    return "".join(f" {token} " for token in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()))


def is_in_source(passage: str, source: str) -> bool:
    """The same words in the same order. Case, spacing and punctuation may differ, and an ellipsis skips words."""
    rest = _words(source)
    for piece in filter(None, map(_words, _GAP.split(passage.replace("…", "...")))):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return True
