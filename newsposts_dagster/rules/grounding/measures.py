"""What a bare number leaves out: the unit of a length of time, and a temperature's side of zero."""

import re
from collections.abc import Sequence

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.quantities import Quantity

_DURATION = re.compile(r"[ -](second|minute|hour|day|week|month|year|decade)s?\b", re.IGNORECASE)
_TEMPERATURE = re.compile(r" ?(?:° ?[CF]?|[CF]\b|degrees?\b)(?: (?i:celsius|fahrenheit|[CF])\b)?( below\b)?")
_MINUS = re.compile(r"(?:(?<![\w°])[-−–]|(?i:\b(?:minus|negative)[ -]))$")


def _measure(text: str, amount: Quantity) -> tuple[str, str, int, int] | None:
    """What kind of thing it measures, in what way, and where the text says so."""
    if unit := _DURATION.match(text, amount.end):
        return "duration", unit[1].lower(), amount.start, unit.end()
    if unit := _TEMPERATURE.match(text, amount.end):
        minus = _MINUS.search(text, max(0, amount.start - 10), amount.start)
        return "temperature", "-" if minus or unit[1] else "+", minus.start() if minus else amount.start, unit.end()
    return None


def other_measure(draft: str, ours: Quantity, source: str, matches: Sequence[Quantity]) -> Finding | None:
    """Where the source has this number only as another measure of the same kind: "8 months" for "8 years"."""
    if not (measure := _measure(draft, ours)):
        return None
    kind, way, start, end = measure
    stated = [_measure(source, match) for match in matches]
    others = [source[each[2] : each[3]] for each in stated if each and each[0] == kind and each[1] != way]
    if len(others) < len(stated):
        return None
    return Finding(f"the source has {others[0]} here, not {draft[start:end]}", start, end)
