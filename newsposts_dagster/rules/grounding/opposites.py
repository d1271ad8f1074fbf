"""A word where the source, among the same words, has its opposite: "rose" for "fell", "legal" for "illegal"."""

from collections.abc import Iterator
from functools import cache

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.negation import is_negated
from newsposts_dagster.rules.grounding.vocabulary import OPPOSITES
from newsposts_dagster.rules.grounding.words import Prose, Word, agreement, stems

_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non")
# Too common to compare by context alone.
_EVERYDAY = stems("minute hour day week month year decade century man woman")
_SHARED_CONTEXT = 2  # content words that must surround both


@cache
def _sides() -> dict[str, list[tuple[frozenset[str], frozenset[str]]]]:
    """For each stem and each contrast that it is part of: its own side, and the rest."""
    found: dict[str, list[tuple[frozenset[str], frozenset[str]]]] = {}
    for line in OPPOSITES.splitlines():
        sides = [stems(side) for side in line.split("|")]
        for side in sides:
            for member in side:
                found.setdefault(member, []).append((side, frozenset().union(*sides) - side))
    return found


def _contrasts(word: Word) -> Iterator[tuple[frozenset[str], frozenset[str]]]:
    yield from _sides().get(word.stem, ())
    forms = {prefix + word.stem for prefix in _PREFIXES} | {word.stem.removeprefix(prefix) for prefix in _PREFIXES}
    if len(word.folded) > 3 and word.is_content:
        yield frozenset({word.stem}), frozenset(form for form in forms if len(form) > 3) - {word.stem}


def _best(draft: Prose, word: Word, source: Prose, wanted: frozenset[str]) -> tuple[int, Word | None]:
    """The place of any wanted stem that shares most context with the word. The same neighbour counts once more."""
    context, scored = draft.context(word, 5), []
    for place in (place for member in sorted(wanted) for place in source.places.get(member, ())):
        sides = ((draft.before(word, 1), source.before(place, 1)), (draft.after(word, 1), source.after(place, 1)))
        neighbours = sum(bool(a and b and a[0].stem == b[0].stem) for a, b in sides)
        scored.append((len(context & source.context(place, 5)) + neighbours, place))
    return max(scored, key=lambda pair: pair[0], default=(0, None))


def check_opposites(draft: Prose, source: Prose) -> Iterator[Finding]:
    for word in draft.words:
        for side, others in _contrasts(word):
            score, opposite = _best(draft, word, source, others)
            if not opposite or score < _SHARED_CONTEXT or is_negated(draft, word) != is_negated(source, opposite):
                continue
            own, ally = _best(draft, word, source, side)
            if word.stem in _EVERYDAY and (ally or not agreement(draft.before(word, 1), source.before(opposite, 1))):
                continue
            has_both = any(other.stem in others for other in draft.sentences[word.sentence])
            if score >= own + (3 if has_both else 2):
                yield Finding(f'the source says "{opposite.text}" here, not "{word.text}"', word.start, word.end)
