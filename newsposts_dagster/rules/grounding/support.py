"""Statements whose words have no counterpart in the source."""

from collections.abc import Iterator
from functools import cache

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.vocabulary import OPPOSITES, SERIOUS
from newsposts_dagster.rules.grounding.words import FILLER_STEMS, Prose, Word, stems

_UNSUPPORTED_WORDS = 4
_UNSUPPORTED_SHARE = 0.7  # of a sentence's content words
_ROOT = 5  # letters; "celebrate" and "celebratory" meet


@cache
def _serious() -> dict[str, frozenset[str]]:
    lines = (line.partition(":") for line in SERIOUS.splitlines())
    return {claim: stems(f"{claims} {more}") for claims, _, more in lines for claim in stems(claims)}


@cache
def _synonyms() -> list[frozenset[str]]:
    return [*(stems(side) for line in OPPOSITES.splitlines() for side in line.split("|")), *_serious().values()]


def check_serious_claims(draft: Prose, source: Prose) -> Iterator[Finding]:
    """A death, an arrest or a resignation needs some word for it in the source."""
    for word in draft.words:
        support = _serious().get(word.stem)
        if support and support.isdisjoint(source.places) and not draft.addresses_reader(draft.sentences[word.sentence]):
            yield Finding(f'nothing in the source says "{word.text}"', word.start, word.end)


def _is_supported(word: Word, source: Prose) -> bool:
    if word.stem in source.places or word.stem in FILLER_STEMS or f" {word.stem[:_ROOT]}" in source.phrase:
        return True
    return any(word.stem in group and not group.isdisjoint(source.places) for group in _synonyms())


def check_support(draft: Prose, source: Prose) -> Iterator[Finding]:
    for sentence in draft.sentences:
        words = [word for word in sentence if word.is_content and word.text.isalpha() and len(word.text) > 2]
        new = [word for word in words if not _is_supported(word, source)]
        enough = max(_UNSUPPORTED_WORDS, _UNSUPPORTED_SHARE * len(words))
        if len(new) >= enough and not draft.addresses_reader(sentence):
            listed = ", ".join(f'"{word.text}"' for word in new[:6])
            yield Finding(f"nothing in the source matches {listed}", new[0].start, new[-1].end)
