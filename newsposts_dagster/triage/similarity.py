"""Whether two headlines look like the same event."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz, process, utils

THRESHOLD = 65

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def closest(title: str, earlier: Sequence[str]) -> tuple[int, float] | None:
    """The index and score of the most alike earlier headline. Different numbers mean different events."""
    numbers = set(_NUMBER.findall(title))
    for other, score, index in process.extract(
        title, earlier, scorer=fuzz.token_set_ratio, processor=utils.default_process, score_cutoff=THRESHOLD
    ):
        theirs = set(_NUMBER.findall(other))
        if numbers <= theirs or theirs <= numbers:
            return index, score
    return None
