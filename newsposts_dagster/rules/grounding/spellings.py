"""Tells a name that only looks like another, as Johnston does Johnson, from a form of the same name."""

import re

from rapidfuzz.distance import Levenshtein

SHORTEST = 5  # letters. Shorter names are all near each other
MOST_CHANGES = 2  # letters

# British and American spellings, and the endings that transliterations disagree on.
_VARIANTS = {r"(?<=[iy])z": "s", r"our": "or", r"re(?=s?$)": "er", r"(?<=en)ce": "se", r"mme": "m", r"[iy]+$": "i"}
_ENDINGS = re.compile(r"(?:i?an|ia|ese|er|i|ish|ic|ist|ism|ite|al|ed|ing|ie|e(?=s))?s?")


def _plain(name: str) -> str:
    for variant, plain in _VARIANTS.items():
        name = re.sub(variant, plain, name)
    return name


def _roots(name: str) -> set[str]:
    """What is left without an ending that makes a plural, a people or an adjective."""
    return {name[:cut] for cut in range(3, len(name)) if _ENDINGS.fullmatch(name, cut)}


def _is_form_of(name: str, other: str) -> bool:
    """As "Indian" is of "India", and "Indiana" is not."""
    return not _roots(name).isdisjoint({other, other.rstrip("aeious"), *_roots(other)})


def only_look_alike(one: str, other: str) -> bool:
    """Both are folded."""
    if min(len(one), len(other)) < SHORTEST or Levenshtein.distance(one, other) > MOST_CHANGES:
        return False
    one, other = _plain(one), _plain(other)
    return one != other and not _is_form_of(one, other) and not _is_form_of(other, one)
