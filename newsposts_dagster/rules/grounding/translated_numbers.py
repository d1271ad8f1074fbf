"""Numbers in a translation. Words for scales, units and times differ by language, so the digits decide."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.numbers import HEDGED_ROUNDING, check_numbers, known_amounts
from newsposts_dagster.rules.grounding.quantities import Quantity, quantities
from newsposts_dagster.rules.grounding.words import Prose

_MOST_SPELLED = 2  # significant digits. A number as round as this may be in words in the source
_LEAST_SCALE = 500  # the least that a word such as "thousand" sets two figures apart, after rounding
_MOST_COMPARED = 100  # amounts. In a table, some figure is near any other
_DATE_OR_TIME = re.compile(r"\d\d?(?:[.:]\d\d?){1,2}")
_YEAR = re.compile(r"(?:19|20)\d\d")


@lru_cache(maxsize=4096)
def _significant(value: float) -> str:
    """Both 1.2 billion and 120 crore give "12"."""
    return f"{abs(value):.9e}".partition("e")[0].replace(".", "").rstrip("0")


def _rounds(value: float, exact: float) -> bool:
    """Whatever their scales."""
    digits = _significant(value)
    ours, theirs = float(f"0.{digits}"), float(f"0.{_significant(exact)}")
    return abs(ours - theirs) < min(0.999 * 10 ** -len(digits), theirs * HEDGED_ROUNDING)


def _may_be(ours: Quantity, theirs: Quantity) -> bool:
    """Two large scales that were both understood must agree: "1,2 Billionen" is not "1.2 billion"."""
    one_unread = min(ours.scale, theirs.scale) < 1e6
    ratios = (max(a / b, b / a) for a in ours.values for b in theirs.values if a > 0 and b > 0 and _rounds(a, b))
    return any(ratio < 1 + HEDGED_ROUNDING or (one_unread and ratio > _LEAST_SCALE) for ratio in ratios)


def _parts(amount: Quantity, text: str) -> list[float]:
    """Of a time or a date in digits, which another language may write apart, as in "19 h 30"."""
    written = text[amount.start : amount.end]
    is_compound = amount.unit == "time" or _DATE_OR_TIME.fullmatch(written)
    return [float(run) for run in re.findall(r"\d+", written)] if is_compound else []


def check_translated_numbers(draft: Prose, source: Prose, from_english: bool) -> Iterator[Finding]:
    stated, drafted = quantities(source.text, from_english), quantities(draft.text, False)
    known = {value for amount in known_amounts(source, from_english) for value in amount.values}
    for parts in filter(None, (_parts(amount, source.text) for amount in stated)):
        known |= {*parts, parts[0] % 12, parts[0] % 12 + 12}
    is_table = len(stated) > _MOST_COMPARED
    left_over = [] if is_table else [x for x in stated if not any(_may_be(ours, x) for ours in drafted)]
    by_start = {amount.start: amount for amount in drafted}
    for finding in check_numbers(draft, source, english=False):
        if (ours := by_start.get(finding.start)) is None:
            continue
        if _YEAR.fullmatch(draft.text[ours.start : ours.end]):
            yield finding
            continue
        parts = _parts(ours, draft.text)
        if parts and all(not part or {part, part + 12} & known for part in parts):
            continue
        if not known.isdisjoint(ours.values) or any(_may_be(ours, theirs) for theirs in stated):
            continue
        # Only English number words are read, so elsewhere a round number needs a figure that it could have replaced.
        may_be_spelled = not from_english and min(len(_significant(x)) for x in ours.values) <= _MOST_SPELLED
        if not may_be_spelled or any(_could_replace(ours, theirs) for theirs in left_over):
            yield finding


def _could_replace(ours: Quantity, theirs: Quantity) -> bool:
    return ours.unit == theirs.unit and math.isclose(ours.values[0], theirs.values[0], rel_tol=0.5)
