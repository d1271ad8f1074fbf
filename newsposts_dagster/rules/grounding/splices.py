"""A sentence put together from the source's own phrases, which the source never joins.

A reworded sentence draws on many places as a matter of course, so only one made wholly of copied words is judged.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.words import FILLER_STEMS, Prose, Word, agreement, content

SEAMS = 4  # between copied pieces; drawing on two sentences, and joining distant words, each count as one more
_NEAR = 6  # words
_SHORT_SOURCE = 100  # words; a summary's few sentences are about one thing, and a post may fairly merge them


def _pieces(sentence: Sequence[Word], source: Prose) -> Iterator[Sequence[Word]]:
    """The sentence, cut into the longest runs that the source has too."""
    while sentence:
        runs = (source.words[x.index : x.index + len(sentence)] for x in source.places.get(sentence[0].stem, ()))
        length = max((len(agreement(sentence, run)) for run in runs), default=1)
        yield sentence[:length]
        sentence = sentence[length:]


def _is_telling(word: Word) -> bool:
    return word.is_content and word.stem not in FILLER_STEMS


def _distance(source: Prose, one: Word, other: Word) -> int:
    return min(abs(a.index - b.index) for a in source.places[one.stem] for b in source.places[other.stem])


def check_splices(draft: Prose, source: Prose) -> Iterator[Finding]:
    if len(source.words) < _SHORT_SOURCE:
        return
    for sentence in draft.sentences:
        if any(f" {word.folded} " not in source.phrase for word in sentence if word.text.isalpha()):
            continue
        pieces = list(_pieces(sentence, source))
        held = [word for word in sentence if word.stem in source.places]
        joins = [(_distance(source, a, b), a, b) for a, b in pairwise(filter(_is_telling, held))]
        if not joins or len(sentence) < 2 * len(pieces):
            continue
        distance, first, last = max(joins, key=lambda join: join[0])
        seams = sum(not x[0].text[0].isdigit() and (len(x) > 1 or _is_telling(x[0])) for x in pieces) - 1
        scattered = not any(content(held) <= content(theirs) for theirs in source.sentences)
        if seams + scattered + (distance > _NEAR) >= SEAMS:
            words = draft.words[first.index : last.index + 1]
            yield Finding(
                f'"{draft.span(words)}" joins words from different parts of the source', first.start, last.end
            )
