"""Whether a post says what an earlier one did, as a platform's rule on repeated text would see it."""

import functools

from newsposts_dagster.rules.links import find_links
from newsposts_dagster.rules.links_and_mentions import blank

ALIKE = 90  # percent of characters


def is_repeat(text: str, earlier: str) -> bool:
    from rapidfuzz import fuzz

    return bool(fuzz.ratio(_words(text), _words(earlier), score_cutoff=ALIKE))


@functools.lru_cache(maxsize=1024)  # each draft in a list is compared with the same posts
def _words(text: str) -> str:
    """Links do not count: their campaign tags differ, and platforms shorten them."""
    return " ".join(blank(text, find_links(text)).casefold().split())
