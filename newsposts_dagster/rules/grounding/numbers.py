"""Each amount in a draft must be one of the source's, or a fair rounding of one, and count the same thing."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.dates import months
from newsposts_dagster.rules.grounding.measures import other_measure
from newsposts_dagster.rules.grounding.quantities import Quantity, implied_quantities, quantities
from newsposts_dagster.rules.grounding.words import Prose, Word, agreement, content
from newsposts_dagster.rules.links_and_mentions import blank

# List and thread markers, keycap emoji, idioms, centuries, and fractions in words.
_NOT_AMOUNTS = re.compile(
    r"(?m)^\W{0,3}\d{1,2}(?:[.)](?=\s)|/\d{0,2}(?=\s))|\(\d/\d\)|\b\d/\d\W*$|\d\ufe0f?\u20e3|\b24/7\b|(?i:(?<=covid)-19)"
    r"|(?i:\b[a-z]+(?:[ -](?:thirds?|quarters|fifths?|sixths?|eighths?|tenths?)"
    r"| (?:in|out of) (?:three|four|five|ten))\b)"
    r"|(?i:\b\d\d?(?:st|nd|rd|th)[ -]century)"
    r"|(?i:\b(?:\d|two|three|four|five) (?=(?:key |quick |big )?(?:things|takeaways|points|reasons|facts)\b))"
)
_NAME = r"[A-Z][\w'’-]{0,30}(?: [A-Z][\w'’-]{0,30}){0,3}"
_LISTED_NAMES = re.compile(rf"\b{_NAME}(?:, {_NAME}){{0,8}},? and (?=[A-Z])")
_MAGNITUDES = {"hundreds": 1e2, "thousands": 1e3, "millions": 1e6, "billions": 1e9, "trillions": 1e12}
_PLAIN_ROUNDING = 0.05  # the most that a fair rounding moves an amount
HEDGED_ROUNDING = 0.2
_NEIGHBOURS = 8
_BETTER_FIT = 3  # words
_MOST_RIVALS = 100  # a source with more amounts is a table, and is searched only for the amount itself


def _last_place(value: float) -> float:
    """The place of the last digit that is not zero: 100 for 1,200."""
    digits, _, exponent = f"{value:.9e}".partition("e")
    return 10.0 ** (int(exponent) - len(digits.rstrip("0").partition(".")[2]))


def _rounds(ours: Quantity, value: float, exact: float) -> bool:
    is_year = not ours.unit and 1800 < value < 2200 and ours.end - ours.start == 4
    if value <= 0 or exact <= 0 or is_year or ours.unit == "time":
        return False
    gap, place = abs(value - exact), _last_place(value)
    if not ours.hedge:
        is_measure = bool(ours.unit) or value >= 1000
        return is_measure and gap <= place / 2 and gap <= exact * _PLAIN_ROUNDING
    right_side = {"over": exact > value, "about": True}.get(ours.hedge, exact < value)
    reach = place * 5 if f"{value:e}".partition("e")[0].rstrip("0.").endswith("5") and value > 10 else place
    return right_side and gap < reach and gap <= exact * HEDGED_ROUNDING


def _same_amount(ours: Quantity, theirs: Quantity) -> bool:
    if (ours.unit == "time") != (theirs.unit == "time"):  # "7pm" and "at 7"
        return any(a <= 24 and b <= 24 and a % 12 == b % 12 for a in ours.values for b in theirs.values)
    return any(math.isclose(a, b) or _rounds(ours, a, b) for a in ours.values for b in theirs.values)


def _same_unit(ours: Quantity, theirs: Quantity) -> bool:
    return ours.unit == theirs.unit or not ours.unit or (not theirs.unit and ours.unit != "%")


def _contradicts(ours: Quantity, theirs: Quantity) -> bool:
    """As "over 50" does "fewer than 50"."""
    return ours.values == theirs.values and {ours.hedge, theirs.hedge} in ({"over", "under"}, {"over", "nearly"})


def _counted(text: Prose, amount: Quantity, amounts: Sequence[Quantity]) -> list[Word]:
    """The first content words after an amount, up to the end of its clause or the next amount."""
    following = bisect_left(amounts, amount.end, key=lambda other: other.start)
    limit = amounts[following].start if following < len(amounts) else len(text.text)
    last = text.word_at(amount.end - 1)
    counted = []
    for word in text.after(last, 4):
        if word.clause != last.clause or word.end > limit or word.folded in ("and", "but", "or", "in", "on", "to"):
            break
        counted += [word] if word.is_content else []
    return counted


def _fit(draft: Prose, ours: Quantity, source: Prose, theirs: Quantity) -> list[Word]:
    """The words in a row, on both sides, that are the same around two amounts."""
    before = [text.before(text.word_at(x.start), 6) for text, x in ((draft, ours), (source, theirs))]
    after = [text.after(text.word_at(x.end - 1), 6) for text, x in ((draft, ours), (source, theirs))]
    return [*agreement(*before), *agreement(*after)]


def _misplaced(draft: Prose, source: Prose, ours: Quantity, matches: list[Quantity]) -> Finding | None:
    """An amount that the source has, but for something else, while it gives this thing another."""
    stated, drafted = quantities(source.text, True), quantities(draft.text, True)
    counted = content(_counted(draft, ours, drafted))
    theirs = content(word for match in matches for word in _counted(source, match, stated))
    own = max(len(_fit(draft, ours, source, match)) for match in matches)
    for other in stated:
        if other.unit != ours.unit or any(x.start < other.end and other.start < x.end for x in matches):
            continue
        if ours.hedge and math.isclose(ours.values[0], other.values[0], rel_tol=HEDGED_ROUNDING):
            continue
        its = content(_counted(source, other, stated))
        exchanged = counted & its - theirs and any(
            x.values == other.values and content(_counted(draft, x, drafted)) & theirs - its for x in drafted
        )
        fit = _fit(draft, ours, source, other)
        if exchanged or (len(fit) >= own + _BETTER_FIT and content(fit)):
            right, wrong = source.text[other.start : other.end], draft.text[ours.start : ours.end]
            return Finding(f"the source has {right} here, not {wrong}", ours.start, ours.end)
    return None


def _counts_a_list(draft: Prose, source: Prose, ours: Quantity) -> bool:
    """As "two" may count "Walker and Williams", where the source gives no other number of the same thing."""
    lengths = {names.count(", ") - names.endswith(", and ") + 2 for names in _LISTED_NAMES.findall(source.text)}
    if not ours.spelled or ours.unit or ours.values[0] not in lengths:
        return False
    stated, counted = quantities(source.text, True), content(_counted(draft, ours, quantities(draft.text, True))[:1])
    return not any(counted & content(_counted(source, other, stated)) for other in stated)


class _Amounts:
    """A source's amounts. Of a table's, only those near a value are worth comparing with it."""

    def __init__(self, known: list[Quantity]) -> None:
        self._known = known
        kinds = {(value, x.unit, x.hedge): x for x in known for value in x.values}
        self._sorted = sorted(((key[0], x) for key, x in kinds.items()), key=lambda pair: pair[0])

    def near(self, forms: Sequence[Quantity]) -> list[Quantity]:
        if len(self._known) <= 5 * _MOST_RIVALS:
            return self._known
        values = {x for form in forms for value in form.values for x in (value, value % 12, value % 12 + 12)}
        places = (bisect_left(self._sorted, value, key=lambda pair: pair[0]) for value in values)
        return [x for at in places for _, x in self._sorted[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]]


def known_amounts(source: Prose, english: bool) -> list[Quantity]:
    """Those that it states or implies, and its months as numbers."""
    stated = quantities(source.text, english)
    dates = (Quantity((month,), word.start, word.end) for month, word in months(source))
    return [*stated, *implied_quantities(source.text, stated), *dates]


def check_magnitudes(draft: Prose, source: Prose) -> Iterator[Finding]:
    """A word such as "millions" needs that word in the source, or an amount of that size."""
    for word in draft.words:
        if (size := _MAGNITUDES.get(word.folded)) and f" {word.folded[:-1]}" not in source.phrase:
            values = (value for amount in quantities(source.text, True) for value in amount.values)
            if not any(size <= value < size * 1000 for value in values):
                yield Finding(f"the source has no amount in the {word.folded}", word.start, word.end)


def check_numbers(draft: Prose, source: Prose, english: bool) -> Iterator[Finding]:
    stated, known = quantities(source.text, english), known_amounts(source, english)
    text = blank(draft.text, (match.span() for match in _NOT_AMOUNTS.finditer(draft.text)))
    amounts = quantities(text, english)
    starts = {amount.start for amount in amounts}
    joined = [x for x in implied_quantities(text, amounts) if x.start in starts]
    index = _Amounts(known)
    for ours in amounts:
        if ours.spelled and (ours.values[0] < 2 or not english):  # "no one", "zero chance"
            continue
        written = text[ours.start : ours.end]
        forms = [ours, *(x for x in joined if x.start <= ours.start < x.end and (x.start == ours.start or not english))]
        equal = [theirs for theirs in index.near(forms) if any(_same_amount(form, theirs) for form in forms)]
        matches = [theirs for theirs in equal if _same_unit(ours, theirs) and not _contradicts(ours, theirs)]
        if not matches:
            if _counts_a_list(draft, source, ours):
                continue
            near = next((x for x in equal if _contradicts(ours, x)), None)
            message = (
                f"the source says {near.hedge} {written}" if near else f"the number {written} is not in the source"
            )
            yield Finding(message, ours.start, ours.end)
        elif (english and (finding := other_measure(text, ours, source.text, matches))) or (
            english
            and 0 < len(stated) <= _MOST_RIVALS
            and source.words
            and (finding := _misplaced(draft, source, ours, matches))
        ):
            yield finding
