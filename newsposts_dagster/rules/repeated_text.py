"""Whether a post says what an earlier one did, as a platform's rule on repeated text would see it."""

from newsposts_dagster.rules.links import find_links
from newsposts_dagster.rules.links_and_mentions import blank

ALIKE = 90  # percent of characters


def is_repeat(text: str, earlier: str) -> bool:
    """Links do not count: their campaign tags differ, and platforms shorten them."""
    from rapidfuzz import fuzz

    one, other = (" ".join(blank(each, find_links(each)).casefold().split()) for each in (text, earlier))
    return bool(fuzz.ratio(one, other, score_cutoff=ALIKE))
